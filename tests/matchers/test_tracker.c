/* The tracker on generated pictures and video, whose true motion is known. */
#include "api/models.h"
#include "tests/support/pictures.h"

enum { WIDTH = 320, HEIGHT = 240, POINTS = 300, RATE = 20 };

static struct {
    ps_model *model, *adopted;
    ps_tracker *tracker;
    int frames;
    bool still;
    ps_keypoint first[POINTS]; /* whose ids are their indices */
    int first_count;
    ps_frame_result last;
} run;

static ps_dense_model *dense; /* set only by the test that wants it */

static void end(void)
{
    ps_tracker_destroy(run.tracker);
    ps_model_destroy(run.adopted);
    ps_model_destroy(run.model);
    memset(&run, 0, sizeof run);
}

static void start_model(ps_model **model, const char *name)
{
    OK(ps_model_start(model, name,
                      ps_config_start(config_with(text("pipeline.seed=%d", run.frames), NULL)),
                      false, &problem));
}

static void begin_with(const char *model, const char *geometry, ps_reference_mode mode, bool still)
{
    end();
    start_model(&run.model, model);
    ps_tracker_setup setup =
        ps_tracker_setup_for(config_with(text("detector.keypoints=%d", POINTS),
                                         text("matcher.geometry=%s", geometry), NULL),
                             run.model, NULL);
    setup.mode = mode;
    setup.config.dense = (setup.dense = dense) != NULL;
    setup.keeps_patches = true;
    OK(ps_tracker_create(&run.tracker, &setup, &problem));
    run.still = still;
}

static void begin(const char *geometry, bool still)
{
    begin_with("default", geometry, PS_REFERENCE_PREVIOUS, still);
}

/* Returns the number of matches. */
static int push(ps_image picture)
{
    const ps_frame frame = {run.frames, (double)run.frames / RATE, run.still, .picture = picture};
    OK(ps_tracker_push(run.tracker, &frame, &run.last, &problem));
    BETWEEN(run.last.features.count, 0, POINTS);
    if (!run.frames++)
        memcpy(run.first, run.last.features.keypoints,
               (run.first_count = run.last.features.count) * sizeof *run.first);
    return run.last.match_count;
}

static const ps_image *scene(int seed)
{
    static ps_image scenes[40];
    if (!scenes[seed].pixels)
        scenes[seed] = dead_leaves(WORLD, WORLD, (uint64_t)seed);
    return &scenes[seed];
}

static view looking(float x, float zoom, float turn)
{
    return (view){{WORLD / 2.f + x, WORLD / 2.f}, {WIDTH / 2.f, HEIGHT / 2.f}, zoom, turn};
}

static ps_image shot(int seed, view v)
{
    return render(scene(seed), &v, WIDTH, HEIGHT);
}

/* Covers a box with the top left of another scene. */
static ps_image cover(ps_image picture, int seed, int left, int top, int width, int height)
{
    for (int y = 0; y < height; y++)
        for (int x = PS_MAX(0, -left); x < PS_MIN(width, picture.width - left); x++)
            ((uint8_t *)picture.pixels)[(top + y) * picture.stride + left + x] =
                scene(seed)->pixels[y * WORLD + x];
    return picture;
}

typedef struct {
    int in_view, held, wrong;
    float error; /* the median */
} outcome;

/* What has become of the first frame's points between two of its columns. */
static outcome judge(view first, view now, float left, float right)
{
    outcome o = {0};
    float *errors = scratch(POINTS, sizeof *errors);
    for (int id = 0; id < run.first_count; id++) {
        const ps_point truth =
            view_apply(&now, view_undo(&first, (ps_point){run.first[id].x, run.first[id].y}));
        if (run.first[id].x < left || run.first[id].x > right)
            continue;
        o.in_view += truth.x > 10 && truth.y > 10 && truth.x < WIDTH - 11 && truth.y < HEIGHT - 11;
        for (int j = 0; j < run.last.features.count; j++)
            if (run.last.tracks[j] == id) {
                const ps_keypoint *key = &run.last.features.keypoints[j];
                o.wrong += (errors[o.held++] = hypotf(key->x - truth.x, key->y - truth.y)) > 2;
            }
    }
    o.error = o.held ? ps_median(errors, o.held) : NAN;
    return o;
}

static void expect_held(outcome o, double share, double error)
{
    print_message("# %d of %d, %d wrong, %.3f px\n", o.held, o.in_view, o.wrong, o.error);
    AT_LEAST(o.in_view, 20);
    AT_LEAST(o.held, share * o.in_view);
    BETWEEN(o.wrong, 0, 0.02 * o.held + 1);
    BETWEEN(o.error, 0, error);
}

#define STRAIGHT looking(0, 1, 0)

TEST(two_views_are_refined_and_grown)
{
    begin("auto", true);
    const view v = looking(15, 0.8f, 0.6f);
    push(shot(1, STRAIGHT));
    push(shot(1, v));
    expect_held(judge(STRAIGHT, v, 0, WIDTH), 0.9, 0.12);
    assert_int_equal(run.last.geometry.kind, PS_GEOMETRY_HOMOGRAPHY);
}

/* The right third is another scene, at half the contrast. */
static ps_image with_faint_surface(view bright, view faint)
{
    const ps_image picture = shot(1, bright), other = shot(2, faint);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 2 * WIDTH / 3; x < WIDTH; x++)
            ((uint8_t *)picture.pixels)[y * picture.stride + x] =
                (uint8_t)(64 + other.pixels[y * other.stride + x] / 2);
    return picture;
}

TEST(a_faint_surface_at_another_depth_gets_seeds_of_its_own)
{
    begin("fundamental", true);
    const view far = looking(4, 1, 0), near = looking(-45, 1, 0);
    push(with_faint_surface(STRAIGHT, STRAIGHT));
    push(with_faint_surface(far, near));
    expect_held(judge(STRAIGHT, far, 0, 0.6f * WIDTH), 0.9, 0.1);
    expect_held(judge(STRAIGHT, near, 0.7f * WIDTH, WIDTH), 0.8, 0.15);
}

static int found(int how)
{
    int count = 0;
    for (int j = 0; j < run.last.features.count; j++)
        count += run.last.how_found[j] == how;
    return count;
}

TEST(each_keypoint_says_how_it_was_found)
{
    begin("auto", true);
    push(shot(1, STRAIGHT));
    assert_int_equal(found(PS_DETECTED), run.first_count);
    int matches = push(shot(1, looking(15, 0.8f, 0.6f)));
    assert_int_equal(found(PS_MATCHED) + found(PS_GROWN), matches);
    AT_LEAST(found(PS_MATCHED), 20);
    AT_LEAST(found(PS_GROWN), 20);

    begin("auto", false);
    push(shot(1, STRAIGHT));
    push(cover(shot(1, STRAIGHT), 2, 100, 0, 80, HEIGHT));
    matches = push(shot(1, STRAIGHT));
    assert_int_equal(found(PS_TRACKED), matches);
    assert_int_equal(found(PS_MATCHED) + found(PS_GROWN), 0);
    AT_LEAST(found(PS_FOUND_AGAIN), 20);
}

TEST(a_pair_at_a_sixteenth_of_the_brightness_matches)
{
    begin("auto", true);
    const view v = looking(15, 0.9f, 0.2f);
    for (int i = 0; i < 2; i++) {
        const ps_image picture = shot(1, i ? v : STRAIGHT);
        for (int k = 0; k < WIDTH * HEIGHT; k++)
            ((uint8_t *)picture.pixels)[k] = (uint8_t)((picture.pixels[k] + 8) / 16);
        push(picture);
    }
    expect_held(judge(STRAIGHT, v, 0, WIDTH), 0.8, 0.25);
}

TEST(tracks_do_not_drift_through_a_zoom_and_a_turn)
{
    begin("auto", false);
    view v = STRAIGHT;
    for (int f = 0; f < 60; f++)
        push(shot(1, v = looking(0.7f * (float)f, 1 + 0.01f * (float)f, 0.015f * (float)f)));
    expect_held(judge(STRAIGHT, v, 0, WIDTH), 0.85, 0.15);
    /* A keypoint's scale and angle follow too. */
    const ps_keypoint *key = run.last.features.keypoints, *then = &run.first[run.last.tracks[0]];
    NEAR(key->sigma / then->sigma, v.zoom, 0.1);
    NEAR(ps_angle_difference(key->angle, then->angle), v.turn, 0.1);
}

TEST(a_hidden_point_comes_back_within_two_seconds_and_not_later)
{
    for (int hidden = 35; hidden <= 45; hidden += 10) {
        begin("auto", false);
        view v = STRAIGHT;
        for (int f = 0; f < hidden + 8; f++) {
            const ps_image picture = shot(1, v = looking(0.3f * (float)f, 1, 0));
            push(f >= 3 && f < 3 + hidden ? cover(picture, 2, 100, 0, 110, HEIGHT) : picture);
        }
        const outcome o = judge(STRAIGHT, v, 135, 190);
        if (hidden < 2 * RATE)
            expect_held(o, 0.85, 0.15);
        else
            assert_int_equal(o.held, 0);
    }
}

TEST(a_point_that_left_the_picture_comes_back)
{
    begin("auto", false);
    for (int f = 0; f <= 32; f++)
        push(shot(1, looking(f < 28 ? 140 * sinf(PS_PI * (float)f / 28) : 0, 1, 0)));
    expect_held(judge(STRAIGHT, STRAIGHT, 0, 100), 0.8, 0.15);
}

TEST(the_descriptor_takes_over_after_a_jump_or_a_blackout)
{
    const view far = looking(40, 0.9f, 1.2f);
    for (int dark = 0; dark <= 3; dark += 3) {
        begin("auto", false);
        for (int f = 0; f < 3; f++)
            push(shot(1, STRAIGHT));
        for (int f = 0; f < dark; f++)
            assert_int_equal(push((ps_image){scratch(WIDTH, HEIGHT), WIDTH, HEIGHT, WIDTH}), 0);
        push(shot(1, far));
        expect_held(judge(STRAIGHT, far, 0, WIDTH), 0.8, 0.2);
    }
}

TEST(lost_tracks_are_described_again_when_the_weights_change)
{
    begin_with("random", "auto", PS_REFERENCE_PREVIOUS, false);
    push(shot(1, STRAIGHT));
    push((ps_image){scratch(WIDTH, HEIGHT), WIDTH, HEIGHT, WIDTH});
    start_model(&run.adopted, "random");
    OK(ps_tracker_adopt(run.tracker, run.adopted, NULL, &problem));
    push(shot(1, looking(40, 1, 0)));
    expect_held(judge(STRAIGHT, looking(40, 1, 0), 0, WIDTH), 0.8, 0.2);
}

TEST(memory_for_lost_tracks_is_bounded_and_no_id_crosses_a_cut)
{
    begin("none", false);
    for (int seed = 1; seed < 9; seed++) {
        const int64_t first_new = run.last.next_track;
        assert_int_equal(push(shot(seed, STRAIGHT)), 0);
        CHECK(run.last.tracks[0] == first_new);
    }
    int remembered = 0;
    for (int64_t id = 0; id < run.last.next_track; id++)
        remembered += ps_tracker_remembers(run.tracker, id);
    assert_int_equal(remembered, 3 * POINTS);
}

TEST(a_named_geometry_keeps_only_the_scene)
{
    for (int kept = 0; kept < 2; kept++) {
        begin(kept ? "none" : "homography", false);
        for (int f = 0; f < 12; f++)
            push(cover(shot(1, looking(2.f * (float)f, 1, 0)), 2, 20 + 6 * f, 0, 100, HEIGHT));
        const outcome o = judge(STRAIGHT, looking(-66, 1, 0), 35, 105);
        if (kept)
            expect_held(o, 0.85, 0.1);
        else
            assert_int_equal(o.held, 0);
    }
}

TEST(under_auto_a_passing_thing_goes_on_and_is_labelled)
{
    begin("auto", false);
    for (int f = 0; f < 12; f++)
        push(cover(shot(1, STRAIGHT), 2, 20 + 6 * f, 60, 100, 120));
    const ps_keypoint *keypoints = run.last.features.keypoints;
    int moving = 0;
    for (int j = 0; j < run.last.features.count; j++)
        if (run.last.how_found[j] == PS_MOVING && run.last.tracks[j] < run.first_count) {
            NEAR(keypoints[j].x - run.first[run.last.tracks[j]].x, 66, 1);
            moving++;
        }
    AT_LEAST(moving, 20);
    AT_LEAST(run.last.match_count, POINTS / 2.0);
    for (const ps_match *m = run.last.matches; m < run.last.matches + run.last.match_count; m++) {
        CHECK(run.last.how_found[m->j] != PS_MOVING);
        NEAR(keypoints[m->j].x, run.last.reference_keypoints[m->i].x, 3);
    }
}

/* Scales a picture's greys about black, adds a share of another, and then noise. */
static ps_image mixed(ps_image picture, float gain, const ps_image *other, float share, float noise)
{
    ps_random random = {(uint64_t)run.frames + 1};
    for (int y = 0; y < picture.height; y++)
        for (int x = 0; x < picture.width; x++) {
            uint8_t *pixel = (uint8_t *)picture.pixels + y * picture.stride + x;
            const float added = other ? share * (float)other->pixels[y * other->stride + x] : 0;
            *pixel = (uint8_t)lrintf(
                ps_clampf(gain * (float)*pixel + added + ps_random_within(&random, noise), 0, 255));
        }
    return picture;
}

TEST(a_slow_pan_does_not_jump_to_the_next_tile)
{
    for (int side = 14; side <= 24; side += 5) {
        uint8_t *pixels = scratch(WORLD, WORLD);
        for (int i = 0; i < WORLD * WORLD; i++)
            pixels[i] = i % WORLD % side < 4 || i / WORLD % side < 4 ? 60 : 190;
        const ps_image floor =
            mixed((ps_image){pixels, WORLD, WORLD, WORLD}, 1, scene(1), 0.05f, 0);
        begin("auto", false);
        view v = STRAIGHT;
        for (int f = 0; f < 10; f++) {
            v = looking(0.2f * (float)(side * f), 1, 0);
            push(mixed(render(&floor, &v, WIDTH, HEIGHT), 1, NULL, 0, 2));
        }
        expect_held(judge(STRAIGHT, v, 0, WIDTH), 0.85, 0.2);
    }
}

/* How far the frames' matrices, one after the other, miss a pan of this many pixels a frame. */
static float drift_of_pan(ps_image (*spoil)(ps_image), float step)
{
    enum { FRAMES = 20 };
    begin("similarity", false);
    ps_point at = {WIDTH / 2.f, HEIGHT / 2.f};
    for (int f = 0; f <= FRAMES; f++) {
        push(spoil(shot(1, looking(step * (float)f, 1, 0))));
        at = ps_geometry_nearest(&run.last.geometry, at, at);
    }
    return ps_apart(at, (ps_point){WIDTH / 2.f - FRAMES * step, HEIGHT / 2.f}) / (FRAMES * step);
}

static ps_image with_bonnet(ps_image picture)
{
    return cover(picture, 2, 0, HEIGHT * 7 / 10, WIDTH, HEIGHT * 3 / 10);
}

TEST(a_part_of_the_vehicle_does_not_hold_a_slow_pan_back)
{
    BETWEEN(drift_of_pan(with_bonnet, 2.3f), 0, 0.02);
    BETWEEN(drift_of_pan(with_bonnet, 0.8f), 0, 0.08);
}

/* Pale marks all over the picture. */
static ps_image watermarked(ps_image picture, float gain, float share, int side)
{
    uint8_t *marks = scratch(WIDTH, HEIGHT);
    const ps_image *pattern = scene(30);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            marks[y * WIDTH + x] = x % 64 < side && y % 60 < side &&
                                           pattern->pixels[2 * y % WORLD * WORLD + 2 * x] > 128
                                       ? 255
                                       : 0;
    return mixed(picture, gain, &(ps_image){marks, WIDTH, HEIGHT, WIDTH}, share, 0);
}

/* Broad, strong shapes with nothing between them, which leaves the marks in clear view. */
static ps_image plain_scene(int seed)
{
    ps_image picture = shot(seed, looking(0, 6, 0));
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            uint8_t *pixel = (uint8_t *)picture.pixels + y * picture.stride + x;
            *pixel = *pixel > 128 ? 255 : 0;
        }
    return picture;
}

TEST(a_watermark_is_no_still_camera)
{
    for (int still = 0; still < 2; still++) {
        begin("auto", still);
        for (int seed = 1; seed < 5; seed++) {
            assert_int_equal(push(watermarked(plain_scene(seed), 0.8f, 0.15f, 28)), 0);
            AT_LEAST(push(watermarked(plain_scene(seed), 0.8f, 0.15f, 28)), 100);
        }
    }
}

TEST(a_dim_noisy_video_is_tracked)
{
    begin("auto", false);
    view v = STRAIGHT;
    for (int f = 0; f < 10; f++)
        push(mixed(shot(1, v = looking(2.3f * (float)f, 1, 0)), 0.015f, NULL, 0, 1.2f));
    expect_held(judge(STRAIGHT, v, 0, WIDTH), 0.5, 0.5);
}

/* The picture ripples, by up to four pixels, so that no affine map fits a patch for long. */
static ps_point rippled(ps_point p, int frame)
{
    const float height = 4 * sinf(0.35f * (float)frame);
    return (ps_point){p.x + height * sinf(p.y / 7), p.y + height * sinf(p.x / 9)};
}

static int held_through_ripples(void)
{
    enum { FRAMES = 14 };
    begin("none", false);
    const ps_image flat = shot(1, STRAIGHT);
    for (int f = 0; f <= FRAMES; f++) {
        uint8_t *pixels = scratch(WIDTH, HEIGHT);
        for (int i = 0; i < WIDTH * HEIGHT; i++) {
            const int row = i / WIDTH;
            const ps_point from = rippled((ps_point){(float)(i % WIDTH), (float)row}, f);
            pixels[i] = flat.pixels[ps_clamp((int)lrintf(from.y), 0, HEIGHT - 1) * flat.stride +
                                    ps_clamp((int)lrintf(from.x), 0, WIDTH - 1)];
        }
        push((ps_image){pixels, WIDTH, HEIGHT, WIDTH});
    }
    int held = 0;
    for (int j = 0; j < run.last.features.count && run.last.tracks[j] < run.first_count; j++) {
        const ps_keypoint *now = &run.last.features.keypoints[j],
                          *then = &run.first[run.last.tracks[j]];
        held +=
            ps_apart(rippled((ps_point){now->x, now->y}, FRAMES), (ps_point){then->x, then->y}) < 3;
    }
    end();
    return held;
}

TEST(dense_features_hold_the_tracks_of_a_thing_that_bends)
{
    const int by_alignment = held_through_ripples();
    OK(ps_dense_model_open(&dense, "dense", &problem));
    const int by_both = held_through_ripples();
    ps_dense_model_destroy(dense);
    dense = NULL;
    print_message("# %d by alignment, %d with dense features\n", by_alignment, by_both);
    AT_LEAST(by_both, by_alignment + POINTS / 10.0);
}

static ps_image captioned(int seed, view v)
{
    return cover(cover(shot(seed, v), 30, 10, HEIGHT - 45, 300, 40), 31, 250, 5, 60, 40);
}

TEST(a_caption_links_no_frames_and_decides_no_geometry)
{
    for (int still = 0; still < 2; still++) {
        begin("auto", still);
        push(captioned(1, STRAIGHT));
        AT_LEAST(push(captioned(1, STRAIGHT)), 0.9 * POINTS); /* a camera that stands still */
        for (int f = 1; f < 4; f++) {
            AT_LEAST(push(captioned(1, looking(5.f * (float)f, 1, 0))), POINTS / 2.0);
            assert_int_equal(run.last.geometry.kind, PS_GEOMETRY_HOMOGRAPHY);
            NEAR(run.last.geometry.matrix[2], -5, 0.3);
        }
        for (int seed = 2; seed < 6; seed++) {
            const int64_t first_new = run.last.next_track;
            assert_int_equal(push(captioned(seed, STRAIGHT)), 0);
            CHECK(!run.last.geometry.kind && run.last.tracks[0] == first_new);
        }
    }
}

TEST(a_small_crop_is_found_in_its_clip)
{
    begin_with("default", "auto", PS_REFERENCE_FIXED, true);
    const ps_image whole = shot(1, STRAIGHT);
    push((ps_image){whole.pixels + 90 * whole.stride + 100, 76, 62, whole.stride});
    ps_tracker_restart(run.tracker);
    run.still = false;
    assert_int_equal(push(shot(2, STRAIGHT)), 0);
    for (int f = 0; f < 8; f++) {
        AT_LEAST(push(shot(1, looking(3.f * (float)f, 1, 0))), 20);
        const ps_point centre =
            ps_geometry_nearest(&run.last.geometry, (ps_point){38, 31}, (ps_point){0});
        CHECK(run.last.reference == 0 &&
              ps_apart(centre, (ps_point){138 - 3.f * (float)f, 121}) < 0.3f);
    }
}

/* 900 bright dots, which `v` moves as it does the scene. The picture is dimmed to make room. */
static ps_image with_dots(ps_image picture, view v)
{
    ps_random random = {1};
    uint8_t *pixels = (uint8_t *)picture.pixels;
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        pixels[i] /= 2;
    for (int k = 0; k < 900; k++) {
        const float *r = random_floats(2, 1, &random);
        const ps_point at =
            view_apply(&v, (ps_point){WORLD / 2.f + 190 * r[0], WORLD / 2.f + 120 * r[1]});
        for (int y = PS_MAX((int)at.y - 4, 0); y < PS_MIN((int)at.y + 5, HEIGHT); y++)
            for (int x = PS_MAX((int)at.x - 4, 0); x < PS_MIN((int)at.x + 5, WIDTH); x++) {
                const float away = ps_apart(at, (ps_point){(float)x, (float)y});
                pixels[y * WIDTH + x] = (uint8_t)fminf(255, (float)pixels[y * WIDTH + x] +
                                                                200 * expf(-away * away / 3));
            }
    }
    return picture;
}

TEST(a_projectors_dots_decide_no_geometry_and_dots_of_the_scene_stay)
{
    for (int projected = 0; projected < 2; projected++) {
        begin("auto", false);
        for (int f = 0; f < 8; f++) {
            const view v = looking(2.5f * (float)f, 1, 0);
            const int matches = push(with_dots(shot(1, v), projected ? looking(0, 1, 0) : v));
            if (!f)
                continue;
            AT_LEAST(matches, projected ? 100 : 250);
            const ps_point middle = {WIDTH / 2.f, HEIGHT / 2.f};
            NEAR(ps_geometry_nearest(&run.last.geometry, middle, middle).x, middle.x - 2.5, 0.3);
        }
        if (!projected)
            BETWEEN(judge(looking(0, 1, 0), looking(17.5f, 1, 0), 0, WIDTH).error, 0, 0.05);
    }
}

TEST_MAIN(CASE(two_views_are_refined_and_grown),
          CASE(a_faint_surface_at_another_depth_gets_seeds_of_its_own),
          CASE(a_projectors_dots_decide_no_geometry_and_dots_of_the_scene_stay),
          CASE(each_keypoint_says_how_it_was_found),
          CASE(a_pair_at_a_sixteenth_of_the_brightness_matches),
          CASE(tracks_do_not_drift_through_a_zoom_and_a_turn),
          CASE(a_hidden_point_comes_back_within_two_seconds_and_not_later),
          CASE(a_point_that_left_the_picture_comes_back),
          CASE(the_descriptor_takes_over_after_a_jump_or_a_blackout),
          CASE(lost_tracks_are_described_again_when_the_weights_change),
          CASE(memory_for_lost_tracks_is_bounded_and_no_id_crosses_a_cut),
          CASE(a_named_geometry_keeps_only_the_scene),
          CASE(under_auto_a_passing_thing_goes_on_and_is_labelled),
          CASE(a_slow_pan_does_not_jump_to_the_next_tile),
          CASE(a_part_of_the_vehicle_does_not_hold_a_slow_pan_back),
          CASE(a_watermark_is_no_still_camera), CASE(a_dim_noisy_video_is_tracked),
          CASE(dense_features_hold_the_tracks_of_a_thing_that_bends),
          CASE(a_caption_links_no_frames_and_decides_no_geometry),
          CASE(a_small_crop_is_found_in_its_clip))
