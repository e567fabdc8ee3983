/* The arithmetic under the scores of labelled pictures; tests/witness has the scores themselves. */
#include "core/blas.h"
#include "core/random.h"
#include "evaluation/transfer/neighbours.h"
#include "evaluation/transfer/stretch.h"
#include "evaluation/transfer/windows.h"
#include "tests/support/check.h"

TEST(a_stretched_ramp_keeps_its_slope_and_centre)
{
    static const int sizes[][2] = {{28, 28}, {64, 64}, {17, 100}, {120, 33}};
    for (int s = 0; s < PS_COUNT(sizes); s++) {
        const int width = sizes[s][0], height = sizes[s][1], stride = width + 3;
        uint8_t *pixels = scratch((size_t)stride, (size_t)height), patch[64][64];
        for (int i = 0; i < stride * height; i++)
            pixels[i] = (uint8_t)(i % stride < width ? i % stride + i / stride : 255);
        ps_stretch(&(ps_image){pixels, width, height, stride}, *patch);
        for (int y = 2; y < 62; y++)
            for (int x = 2; x < 62; x++)
                NEAR(patch[y][x], (x + 0.5) * width / 64 + (y + 0.5) * height / 64 - 1, 0.65);
    }
}

TEST(stretching_does_not_alias_and_takes_a_single_pixel)
{
    enum { SIDE = 333 };
    uint8_t *pixels = scratch(SIDE, SIDE), patch[PS_SCENE_AREA];
    for (int i = 0; i < SIDE * SIDE; i++)
        pixels[i] = i % 2 * 200;
    ps_stretch(&(ps_image){pixels, SIDE, SIDE, SIDE}, patch);
    for (int i = 0; i < PS_SCENE_AREA; i++)
        NEAR(patch[i], 100, 2);
    ps_stretch(&(ps_image){(uint8_t[]){255}, 1, 1, 1}, patch);
    for (int i = 0; i < PS_SCENE_AREA; i++)
        CHECK(patch[i] == 255);
}

/* Small whole numbers make every distance exact, and many of them equal. */
TEST(neighbours_are_in_order_across_tiles)
{
    enum { LENGTH = 5, GALLERY = 1100, QUERIES = 530, K = 3 };
    float *points = scratch(GALLERY + QUERIES, sizeof(float) * LENGTH);
    int *found = scratch(QUERIES, sizeof(int) * K);
    ps_random random = {1};
    for (int i = 0; i < (GALLERY + QUERIES) * LENGTH; i++)
        points[i] = (float)ps_random_below(&random, 5);
    ps_descriptor_table gallery = ps_points_table(points, GALLERY, LENGTH),
                        queries = ps_points_table(points + GALLERY * LENGTH, QUERIES, LENGTH);
    OK(ps_blas_prepare(1, &problem));
    for (ps_metric metric = PS_METRIC_L2; metric <= PS_METRIC_L1; metric++) {
        gallery.type.metric = queries.type.metric = metric;
        OK(ps_find_neighbours(&gallery, &queries, K, found, &problem));
        for (int i = 0; i < QUERIES * K; i++) {
            const float *query = points + (GALLERY + i / K) * LENGTH;
            const float own = ps_distance(gallery.type, query, points + found[i] * LENGTH);
            int before = 0;
            for (int g = 0; g < GALLERY; g++) {
                const float distance = ps_distance(gallery.type, query, points + g * LENGTH);
                before += distance < own || (distance == own && g < found[i]);
            }
            CHECK(before == i % K);
        }
    }
}

enum { WIDTH = 195, HEIGHT = 135, STRIDE = 8, ACROSS = 17, DOWN = 9 };

/* Each window's `raw` descriptor is that of the pixels where it should lie. */
static int check_windows(void *context, int picture, int first, const ps_descriptor_table *table,
                         ps_error *error)
{
    (void)picture, (void)error;
    ps_pictures *set = context;
    for (int i = 0; i < table->rows; i++) {
        const int left = 1 + (first + i) % ACROSS * STRIDE, top = 3 + (first + i) / ACROSS * STRIDE;
        const uint8_t *pixels = set->idx.values.data + top * WIDTH + left;
        const float *values = (const float *)(const void *)table->data + i * PS_SCENE_AREA;
        for (int k = 1; k < PS_SCENE_AREA; k++)
            CHECK((values[k] > values[0]) == (pixels[k / 64 * WIDTH + k % 64] > pixels[0]));
        ++*set->labels;
    }
    return PS_OK;
}

TEST(windows_lie_on_a_centred_grid)
{
    int seen = 0;
    ps_pictures set = {
        .count = 1,
        .labels = &seen,
        .places = (int[]){0},
        .idx = {{1, HEIGHT, WIDTH}, {.data = scratch(WIDTH, HEIGHT), (size_t)WIDTH * HEIGHT}}};
    ps_random random = {1};
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        set.idx.values.data[i] = (uint8_t)ps_random_below(&random, 256);
    ps_model *raw;
    OK(ps_model_open(&raw, "raw", &problem));
    ps_describing how = {raw, ps_config_eval(config_with(NULL)), NULL};
    OK(ps_thread_pool_create(&how.pool, 1, &problem));
    OK(ps_describe_windows(&how, &set, (ps_windows){64, STRIDE, 0}, check_windows, &set, &problem));
    CHECK(seen == ACROSS * DOWN);
    ps_thread_pool_destroy(how.pool);
    ps_model_destroy(raw);
}

TEST_MAIN(CASE(a_stretched_ramp_keeps_its_slope_and_centre),
          CASE(stretching_does_not_alias_and_takes_a_single_pixel),
          CASE(neighbours_are_in_order_across_tiles), CASE(windows_lie_on_a_centred_grid))
