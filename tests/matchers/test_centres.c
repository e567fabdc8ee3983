#include "matchers/search/centres.h"

#include "tests/support/check.h"

enum { BLOBS = 7, LENGTH = 9, STRIDE = 11, POINTS = 100 * BLOBS };

/* Point i is near 100 along axis i % BLOBS. What lies between the rows must not be read. */
static ps_rows blobs(void)
{
    float *values = scratch(POINTS, sizeof(float[STRIDE]));
    ps_random random = {1};
    for (int i = 0; i < POINTS; i++)
        for (int k = 0; k < STRIDE; k++)
            values[i * STRIDE + k] =
                k >= LENGTH ? NAN : ps_random_normal(&random) + (k == i % BLOBS ? 100.f : 0);
    return (ps_rows){values, POINTS, STRIDE};
}

TEST(each_blob_gets_a_centre_at_its_mean)
{
    const ps_rows points = blobs();
    ps_centres *centres;
    OK(ps_centres_create(&centres, BLOBS, LENGTH, PS_ISA_AUTO, &problem));
    OK(ps_centres_fit(centres, points, (ps_kmeans_config){BLOBS, 20, true}, &(ps_random){2},
                      &problem));
    int owners[POINTS];
    ps_centres_nearest(centres, points, 1, owners, NULL);
    for (int i = 0; i < POINTS; i++) {
        assert_int_equal(owners[i], owners[i % BLOBS]);
        NEAR(ps_centres_get(centres).values[owners[i] * LENGTH + i % BLOBS], 100, 0.5);
    }
    free(centres);
}

TEST(the_nearest_come_in_order_and_the_last_is_repeated)
{
    static const float values[] = {0, 10, 3}, point = 4;
    for (int vector = 0; vector < 2; vector++) {
        ps_centres *centres;
        OK(ps_centres_create(&centres, 40, 1, vector ? PS_ISA_AUTO : PS_ISA_C, &problem));
        ps_centres_set(centres, (ps_rows){values, 3, 1});
        int nearest[4];
        float distances[4];
        ps_centres_nearest(centres, (ps_rows){&point, 1, 1}, 4, nearest, distances);
        assert_memory_equal(nearest, ((int[]){2, 0, 1, 2}), sizeof nearest);
        NEAR(distances[0] + point * point, 1, 0);
        NEAR(distances[2] + point * point, 36, 0);
        AT_LEAST(distances[3], 1e30);
        free(centres);
    }
}

TEST(more_centres_than_distinct_points_are_all_at_points)
{
    static const float values[] = {5, 5, 5, 7};
    float centres[4];
    OK(ps_kmeans_find((ps_rows){values, 4, 1}, (ps_kmeans_config){4, 9, true}, 1, centres,
                      &problem));
    for (int i = 0; i < 4; i++)
        NEAR(fabsf(centres[i] - 6), 1, 0);
}

TEST_MAIN(CASE(each_blob_gets_a_centre_at_its_mean),
          CASE(the_nearest_come_in_order_and_the_last_is_repeated),
          CASE(more_centres_than_distinct_points_are_all_at_points))
