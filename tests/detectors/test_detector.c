#include "detectors/extractor.h"
#include "tests/support/pictures.h"

static double share_found(detection of, detection in)
{
    int found = 0;
    for (const ps_keypoint *a = of.keypoints; a < of.keypoints + of.count; a++)
        for (const ps_keypoint *b = in.keypoints; b < in.keypoints + in.count; b++)
            if (fabsf(a->x - b->x) <= 0.5f && hypotf(a->x - b->x, a->y - b->y) <= 0.5f &&
                fabsf(a->sigma / b->sigma - 1) <= 0.05f &&
                fabsf(ps_angle_difference(a->angle, b->angle)) <= 5 * PS_PI / 180) {
                found++;
                break;
            }
    return (double)found / of.count;
}

static void expect_agreement(const char *name, const ps_image *picture, const char *isa)
{
    ps_config *config =
        config_with("detector.keypoints=50000", "detector.orientations=4", isa, NULL);
    const detection ours = detect_in(picture, config);
    config->detector.backend = PS_BACKEND_VLFEAT;
    const detection theirs = detect_in(picture, config);
    BETWEEN(theirs.count, 200, 49999);
    const double share = fmin(share_found(ours, theirs), share_found(theirs, ours));
    print_message("# %s: %.2f%% of %d keypoints agree\n", name, 100 * share, theirs.count);
    AT_LEAST(share, 0.95);
}

TEST(back_ends_agree_on_generated_pictures)
{
    const ps_image doubled = dead_leaves(201, 153, 1), plain = dead_leaves(517, 389, 2);
    expect_agreement("doubled", &doubled, NULL);
    expect_agreement("plain C", &plain, "cpu.isa=c");
}

TEST(back_ends_agree_on_photographs)
{
    const char *names[] = {"sequences/graf/1.png",        "sequences/boat/1.png",
                           "sequences/bikes/3.png",       "sequences/leuven/6.png",
                           "sequences/churchill/1.png",   "sequences/wormhole/1.png",
                           "multiview/fountain/0003.jpg", "multiview/castle/0007.jpg"};
    for (int i = 0; i < PS_COUNT(names); i++) {
        const ps_image picture = load_image(real_data(names[i]));
        expect_agreement(names[i], &picture, NULL);
    }
}

static bool is_on_the_left(void *width, ps_point place)
{
    return place.x < (float)*(const int *)width / 2;
}

TEST(gaps_get_the_keypoints_that_are_wanted_and_taken_places_none)
{
    ps_image picture = dead_leaves(400, 400, 3);
    PS_SCOPED(ps_extractor) extractor;
    OK(ps_extractor_open(&extractor, &config_with("detector.keypoints=300", NULL)->detector,
                         PS_ISA_AUTO, &problem));
    const ps_gaps gaps = {40, is_on_the_left, &picture.width};
    for (int whole = 0; whole < 2; whole++) {
        const ps_keypoint *keypoints;
        ps_detector_fill_gaps(extractor.detector, whole ? NULL : &gaps);
        const int count =
            ps_extractor_detect(&extractor, &picture, NULL, NULL, &keypoints, &problem);
        assert_int_equal(count, whole ? 300 : 40);
        int taken = 0;
        for (int i = 0; i < count; i++)
            taken += is_on_the_left(&picture.width, (ps_point){keypoints[i].x, keypoints[i].y});
        CHECK(whole ? taken > count / 3 : !taken);
    }
}

TEST(a_blob_is_found_in_place_whether_doubled_or_reduced)
{
    enum { SIDE = 256 };
    const ps_point centre = {120.3f, 135.6f};
    uint8_t *pixels = scratch(SIDE, SIDE);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            const float r = hypotf((float)x - centre.x, (float)y - centre.y) / 10;
            pixels[y * SIDE + x] = (uint8_t)(10.5f + 0.4f * (float)y + 130 * expf(-r * r / 2));
        }
    const char *sizes[] = {"detector.double_below=100000", "detector.reduce_above=100000",
                           "detector.reduce_above=20000", "detector.reduce_above=5000"};
    for (int i = 0; i < 2 * PS_COUNT(sizes); i++) {
        const char *backend = i % 2 ? "detector.backend=vlfeat" : "detector.backend=simd";
        const detection found =
            detect_in(&(ps_image){pixels, SIDE, SIDE, SIDE},
                      config_with("detector.double_below=0", sizes[i / 2], backend, NULL));
        AT_LEAST(found.count, 1);
        NEAR(found.keypoints->x, centre.x, 0.25);
        NEAR(found.keypoints->y, centre.y, 0.25);
        NEAR(found.keypoints->sigma, 9, 0.6);
        NEAR(found.keypoints->angle, PS_PI / 2, 0.3); /* the ramp brightens toward +y */
    }
}

static int count_on_right(const ps_image *picture, const char *spread)
{
    const detection found = detect_in(picture, config_with("detector.keypoints=300", spread, NULL));
    assert_int_equal(found.count, 300);
    int count = 0;
    for (int i = 0; i < found.count; i++)
        count += found.keypoints[i].x > 0.55f * (float)picture->width;
    return count;
}

TEST(a_dimmer_half_still_gets_keypoints)
{
    const ps_image picture = dead_leaves(600, 400, 3);
    uint8_t *pixels = (uint8_t *)picture.pixels;
    for (int i = 0; i < 600 * 400; i++)
        pixels[i] = i % 600 < 300 ? pixels[i] : (uint8_t)(51 + pixels[i] * 6 / 10);
    const int strongest = count_on_right(&picture, "detector.spread=0");
    AT_LEAST(count_on_right(&picture, NULL), strongest + 15);
    AT_LEAST(count_on_right(&picture, "detector.spread=4"), 100);
}

TEST(tiny_and_flat_pictures_have_no_keypoints)
{
    const int sizes[][2] = {{1, 1}, {2, 900}, {900, 5}, {7, 7}, {13, 40}, {100, 100}};
    for (int i = 0; i < 2 * PS_COUNT(sizes); i++) {
        const int width = sizes[i / 2][0], height = sizes[i / 2][1];
        const ps_image flat = {
            memset(scratch((size_t)width, (size_t)height), 77, (size_t)width * height), width,
            height, width};
        assert_int_equal(
            detect_in(&flat, config_with(i % 2 ? "detector.backend=vlfeat" : NULL, NULL)).count, 0);
    }
}

TEST_MAIN(CASE(back_ends_agree_on_generated_pictures), CASE(back_ends_agree_on_photographs),
          CASE(gaps_get_the_keypoints_that_are_wanted_and_taken_places_none),
          CASE(a_blob_is_found_in_place_whether_doubled_or_reduced),
          CASE(a_dimmer_half_still_gets_keypoints), CASE(tiny_and_flat_pictures_have_no_keypoints))
