#include "descriptors/normalise.h"
#include "tests/support/pictures.h"

enum { SIDE = 32, AREA = SIDE * SIDE };

static double correlation(const uint8_t *a, const uint8_t *b)
{
    float first[AREA], second[AREA];
    ps_patch_normalise(a, AREA, first);
    ps_patch_normalise(b, AREA, second);
    return ps_dot(first, second, AREA) / AREA;
}

TEST(a_small_patch_is_the_large_one_reduced)
{
    const ps_image picture = dead_leaves(500, 400, 1);
    const detection found = detect_in(&picture, config_with(NULL));
    const uint8_t *small = patches_of(&picture, found, SIDE),
                  *large = patches_of(&picture, found, 2 * SIDE);
    double mean = 0;
    for (int i = 0; i < found.count; i++) {
        uint8_t reduced[AREA];
        ps_patch_reduce(large + 4 * AREA * i, 2 * SIDE, reduced, SIDE);
        AT_LEAST(correlation(small + AREA * i, reduced), 0.95);
        mean += correlation(small + AREA * i, reduced) / found.count;
    }
    AT_LEAST(mean, 0.99);
}

TEST(patches_follow_a_turn_and_a_zoom)
{
    const ps_image scene = dead_leaves(500, 400, 2);
    const view v = {{250, 200}, {240, 210}, 1.5f, 1};
    const ps_image moved = render(&scene, &v, 500, 400);
    for (int sigma = 2; sigma < 9; sigma++) {
        const ps_point to = view_apply(&v, (ps_point){255, 195});
        ps_keypoint before = {255, 195, (float)sigma, 0.3f, 1},
                    after = {to.x, to.y, 1.5f * (float)sigma, 1.3f, 1};
        AT_LEAST(correlation(patches_of(&scene, (detection){&before, 1}, SIDE),
                             patches_of(&moved, (detection){&after, 1}, SIDE)),
                 0.98);
    }
}

TEST(a_patch_is_24_sigma_wide_with_its_angle_along_x)
{
    uint8_t *ramp = scratch(256, 800);
    for (int i = 0; i < 256 * 800; i++)
        ramp[i] = (uint8_t)(i / 800);
    ps_keypoint key = {400, 128, 4, PS_PI / 2, 1};
    const uint8_t *patch = patches_of(&(ps_image){ramp, 800, 256, 800}, (detection){&key, 1}, SIDE);
    for (int i = 0; i < AREA; i++)
        NEAR(patch[i], 128 + 3 * (i % SIDE - 15.5), 0.51);
}

TEST(fine_stripes_do_not_alias)
{
    uint8_t *stripes = scratch(500, 500);
    for (int i = 0; i < 500 * 500; i++)
        stripes[i] = i % 500 / 2 % 2 ? 255 : 0;
    ps_keypoint key = {250, 250, 5.5f, 0.1f, 1}; /* samples 4.1 pixels apart, stripes 4 */
    const uint8_t *patch =
        patches_of(&(ps_image){stripes, 500, 500, 500}, (detection){&key, 1}, SIDE);
    for (int i = 0; i < AREA; i++)
        NEAR(patch[i], 127.5, 3);
}

TEST_MAIN(CASE(a_small_patch_is_the_large_one_reduced), CASE(patches_follow_a_turn_and_a_zoom),
          CASE(a_patch_is_24_sigma_wide_with_its_angle_along_x), CASE(fine_stripes_do_not_alias))
