/* Photographs that match only after simulation, through the tracker. */
#include "api/models.h"
#include "matchers/simulation/rendering.h"
#include "tests/support/pictures.h"

enum { WIDTH = 400, HEIGHT = 300, CAPTION = 50, SUBSAMPLES = 8 };

static struct {
    ps_model *model;
    ps_tracker *tracker;
    ps_mask *mask;
    int frames;
    bool is_video;
    ps_frame_result last;
} run;

static void end(void)
{
    ps_tracker_destroy(run.tracker);
    ps_model_destroy(run.model);
    ps_mask_destroy(run.mask);
    memset(&run, 0, sizeof run);
}

static void begin_with(const char *setting, ps_reference_mode mode, bool chooses_views)
{
    end();
    OK(ps_model_open(&run.model, "default", &problem));
    ps_tracker_setup setup = ps_tracker_setup_for(
        config_with("detector.keypoints=300", "detector.double_below=0", setting, NULL), run.model,
        NULL);
    setup.mode = mode;
    setup.chooses_views = chooses_views;
    OK(ps_tracker_create(&run.tracker, &setup, &problem));
}

static void begin(const char *setting)
{
    begin_with(setting, PS_REFERENCE_PREVIOUS, false);
}

/* Returns the number of matches. */
static int push(ps_image picture)
{
    const ps_frame frame = {run.frames++, 0, !run.is_video, picture, .mask = run.mask};
    OK(ps_tracker_push(run.tracker, &frame, &run.last, &problem));
    return run.last.match_count;
}

static int match(ps_image first, ps_image second)
{
    push(first);
    return push(second);
}

static ps_image scene(int seed)
{
    return dead_leaves(WIDTH, HEIGHT, (uint64_t)seed);
}

/* Keeps the middle in place, shortens one direction by `tilt`, and turns. */
static ps_warp slant(float tilt, float direction, float turn)
{
    const ps_warp along = ps_warp_of(&(ps_keypoint){.sigma = 1, .angle = direction}),
                  back = ps_warp_of(&(ps_keypoint){.sigma = 1, .angle = turn - direction}),
                  shortened = ps_warp_after(&(ps_warp){{0, 0}, {1 / tilt, 0}, {0, 1}}, &along);
    const ps_point middle = {WIDTH / 2.f, HEIGHT / 2.f};
    ps_warp map = ps_warp_after(&back, &shortened);
    map.centre = ps_point_minus(middle, ps_warp_vector(&map, middle));
    return map;
}

static int same(int grey)
{
    return grey;
}

static int negative(int grey)
{
    return 255 - grey;
}

/* As for another sensor, one surface's grey says nothing of whether it is now the brighter. */
static int shuffled(int grey)
{
    return 30 + 5 * abs(grey % 80 - 40);
}

/* Each pixel is the mean over its area. What lies around the picture is grey. */
static ps_image seen(ps_image picture, const ps_warp *map, int (*tone)(int))
{
    const ps_warp back = ps_map_inverse(map);
    uint8_t *pixels = scratch(WIDTH, HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        const int column = i % WIDTH, row = i / WIDTH;
        int sum = 0;
        for (int v = 0; v < SUBSAMPLES; v++)
            for (int u = 0; u < SUBSAMPLES; u++) {
                const ps_point at = ps_warp_point(
                    &back, (ps_point){(float)column + ((float)u + 0.5f) / SUBSAMPLES - 0.5f,
                                      (float)row + ((float)v + 0.5f) / SUBSAMPLES - 0.5f});
                const int x = (int)floorf(at.x + 0.5f), y = (int)floorf(at.y + 0.5f);
                sum += x >= 0 && x < WIDTH && y >= 0 && y < HEIGHT
                           ? tone(picture.pixels[y * picture.stride + x])
                           : 128;
            }
        pixels[i] = (uint8_t)(sum / (SUBSAMPLES * SUBSAMPLES));
    }
    return (ps_image){pixels, WIDTH, HEIGHT, WIDTH};
}

/* Of the last frame's matches, the share that is within so many pixels of the truth. */
static float share_within(const ps_warp *map, float pixels)
{
    int right = 0;
    for (const ps_match *m = run.last.matches; m < run.last.matches + run.last.match_count; m++) {
        const ps_keypoint *a = &run.last.reference_keypoints[m->i],
                          *b = &run.last.features.keypoints[m->j];
        right +=
            ps_apart(ps_warp_point(map, (ps_point){a->x, a->y}), (ps_point){b->x, b->y}) < pixels;
    }
    return (float)right / (float)run.last.match_count;
}

static void expect_only_by_simulation(ps_image first, ps_image second, const ps_warp *map,
                                      int least, float pixels)
{
    begin("tracker.simulate=no");
    assert_int_equal(match(first, second), 0);
    begin(NULL);
    AT_LEAST(match(first, second), least);
    CHECK(run.last.geometry.kind);
    AT_LEAST(share_within(map, pixels), 0.95);
    end();
}

TEST(a_steep_view_matches_a_frontal_one)
{
    const ps_warp map = slant(6, 0.4f, 1);
    expect_only_by_simulation(scene(1), seen(scene(1), &map, same), &map, 100, 1);
}

TEST(two_views_that_are_steep_in_other_directions_match)
{
    const ps_warp first = slant(3, 0.2f, 0), second = slant(3, 1.7f, 2),
                  back = ps_map_inverse(&first), map = ps_map_after(&second, &back);
    expect_only_by_simulation(seen(scene(2), &first, same), seen(scene(2), &second, same), &map,
                              100, 2);
}

TEST(reversed_and_shuffled_tones_match)
{
    const ps_warp map = slant(1.1f, 0, 0.1f);
    expect_only_by_simulation(scene(3), seen(scene(3), &map, negative), &map, 150, 1);
    expect_only_by_simulation(scene(3), seen(scene(3), &map, shuffled), &map, 50, 2);
}

TEST(video_and_views_for_a_reconstruction_are_not_simulated)
{
    const ps_warp map = slant(1, 0, 0.1f);
    const ps_image first = scene(3), second = seen(first, &map, negative);
    begin(NULL);
    run.is_video = true;
    assert_int_equal(match(first, second), 0);
    begin_with(NULL, PS_REFERENCE_PREVIOUS, true);
    assert_int_equal(match(first, second), 0);
    end();
}

/* The picture with the lowest rows of another. */
static ps_image with_rows(ps_image picture, ps_image other, int rows)
{
    uint8_t *pixels = scratch(WIDTH, HEIGHT);
    for (int y = 0; y < HEIGHT; y++) {
        const ps_image *from = y < HEIGHT - rows ? &picture : &other;
        memcpy(pixels + y * WIDTH, from->pixels + y * from->stride, WIDTH);
    }
    return (ps_image){pixels, WIDTH, HEIGHT, WIDTH};
}

TEST(a_caption_joins_no_scenes_and_hides_no_steep_view)
{
    const ps_warp map = slant(6, 0.4f, 1);
    const ps_image caption = scene(4), first = with_rows(scene(1), caption, CAPTION);
    begin(NULL);
    assert_int_equal(match(with_rows(scene(5), caption, CAPTION), first), 0);
    AT_LEAST(push(with_rows(seen(scene(1), &map, same), caption, CAPTION)), 60);
    AT_LEAST(share_within(&map, 1), 0.95);
    end();
}

/* The masked part is the larger, and matches in an earlier round. */
TEST(what_is_masked_proposes_nothing)
{
    enum { MASKED = 170 };
    const ps_warp map = slant(1, 0, 0.05f), other = slant(1, 0, -0.5f);
    uint8_t *kept = scratch(WIDTH, HEIGHT);
    memset(kept, 255, (size_t)WIDTH * (HEIGHT - MASKED));
    begin("matcher.geometry=homography");
    OK(ps_mask_create(&run.mask, &(ps_image){kept, WIDTH, HEIGHT, WIDTH}, &problem));
    AT_LEAST(match(with_rows(scene(3), scene(4), MASKED),
                   with_rows(seen(scene(3), &map, negative), seen(scene(4), &other, same), MASKED)),
             60);
    AT_LEAST(share_within(&map, 1), 0.95);
    end();
}

TEST(views_are_kept_only_for_the_picture_that_they_show)
{
    const ps_warp map = slant(1, 0, 0.1f);
    const ps_image first = scene(3), second = seen(first, &map, negative),
                   third = seen(scene(6), &map, negative);
    begin_with(NULL, PS_REFERENCE_FIXED, false);
    assert_int_equal(match(first, third), 0);
    AT_LEAST(push(second), 150);
    begin(NULL);
    AT_LEAST(match(first, second), 150);
    ps_tracker_restart(run.tracker);
    run.frames = 0;
    AT_LEAST(match(scene(6), third), 150);
    end();
}

TEST(a_long_picture_gets_no_vast_window)
{
    const ps_pyramid strip = {.width = 30000, .height = 60};
    const ps_window window =
        ps_window_around(&strip, &(ps_warp){{0, 0}, {0.7f, 0.7f}, {-0.7f, 0.7f}});
    BETWEEN((double)window.width * window.height / (strip.width * strip.height), 1, 3.1);
    begin(NULL);
    assert_int_equal(match(dead_leaves(1500, 24, 1), dead_leaves(20, 900, 2)), 0);
    end();
}

TEST_MAIN(CASE(a_steep_view_matches_a_frontal_one),
          CASE(two_views_that_are_steep_in_other_directions_match),
          CASE(reversed_and_shuffled_tones_match),
          CASE(video_and_views_for_a_reconstruction_are_not_simulated),
          CASE(a_caption_joins_no_scenes_and_hides_no_steep_view),
          CASE(what_is_masked_proposes_nothing),
          CASE(views_are_kept_only_for_the_picture_that_they_show),
          CASE(a_long_picture_gets_no_vast_window))
