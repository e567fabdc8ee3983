/* Choosing views, and linking them, on generated pictures whose true motion is known. */
#include "api/models.h"
#include "matchers/multiview/linker.h"
#include "matchers/multiview/selection.h"
#include "tests/support/pictures.h"

enum { WIDTH = 320, HEIGHT = 240, POINTS = 200, VIEWS = 4 };

static view view_at(int n)
{
    return (view){{WORLD / 2.f + 18 * (float)n, WORLD / 2.f},
                  {WIDTH / 2.f, HEIGHT / 2.f},
                  1 + 0.04f * (float)n,
                  0.1f * (float)n};
}

static struct {
    ps_model *model;
    ps_describer *describer;
    ps_linker *linker;
    ps_linked_view views[VIEWS];
    int count;
    bool is_video;
} run;

static void begin(bool align)
{
    const ps_config *config = config_with(NULL);
    OK(ps_model_open(&run.model, "default", &problem));
    const ps_matcher_setup setup = ps_matcher_setup_for(config, run.model, false);
    OK(ps_describer_create(&run.describer, run.model, setup.arithmetic, &problem));
    OK(ps_linker_create(&run.linker, &setup, align, NULL, &problem));
}

static void end(void)
{
    for (int n = 0; n < run.count; n++)
        ps_linked_view_free(&run.views[n]);
    ps_linker_destroy(run.linker);
    ps_describer_destroy(run.describer);
    ps_model_destroy(run.model);
    memset(&run, 0, sizeof run);
}

/* Links a view of a scene with all before it, and returns what it shares with the last. */
static int add_view(uint64_t seed, const ps_mask *mask)
{
    const ps_config *config = config_with(text("detector.keypoints=%d", POINTS), NULL);
    const ps_image scene = dead_leaves(WORLD, WORLD, seed);
    const view v = view_at(run.count);
    const ps_image picture = render(&scene, &v, WIDTH, HEIGHT);
    const detection found = detect_in(&picture, config);
    ps_linked_view *added = &run.views[run.count];
    *added = (ps_linked_view){.id = ++run.count, .still = !run.is_video};
    OK(ps_features_hold(&added->features, &(ps_features){found.count, found.keypoints, NULL, NULL},
                        ps_descriptor_size(ps_model_descriptor_type(run.model)), 0, &problem));
    for (int j = 0; j < found.count; j++)
        added->features.tracks[j] = run.count * POINTS + j;
    ps_describe(run.describer, patches_of(&picture, found, ps_model_patch_side(run.model)),
                found.count, added->features.descriptors);
    OK(ps_pyramid_build(&added->pyramid, &picture, 1, PS_ISA_AUTO, &problem));
    ps_linker_begin(run.linker, added);
    int with_last = 0;
    for (int n = run.count - 2; n >= 0; n--) {
        const int shared = ps_linker_add(run.linker, &run.views[n], &problem);
        AT_LEAST(shared, 0);
        with_last = n == run.count - 2 ? shared : with_last;
    }
    OK(ps_linker_finish(run.linker, mask, 0, &problem));
    return with_last;
}

static ps_point in_scene(int n, int observation)
{
    const view v = view_at(n);
    return view_undo(&v, run.views[n].observations[observation].shape.centre);
}

TEST(a_point_is_one_exact_observation_in_each_view_that_shows_it)
{
    begin(true);
    for (int n = 0; n < VIEWS; n++)
        AT_LEAST(add_view(1, NULL), n ? POINTS / 2.0 : 0);
    const ps_linked_view *last = &run.views[VIEWS - 1];
    for (int k = 0; k < VIEWS - 1; k++) {
        ps_linked_pair pair;
        OK(ps_linker_pair(run.linker, k, &pair, &problem));
        const int n = VIEWS - 2 - k;
        assert_int_equal(pair.id, n + 1);
        AT_LEAST(pair.views.count, POINTS / 2.0);
        float *errors = scratch((size_t)pair.views.count, sizeof *errors);
        int same_point = 0;
        for (int c = 0; c < pair.views.count; c++) {
            const ps_match *m = &pair.views.matches[c];
            errors[c] = ps_apart(in_scene(n, m->i), in_scene(VIEWS - 1, m->j));
            BETWEEN(errors[c], 0, 1);
            same_point += run.views[n].observations[m->i].point == last->observations[m->j].point;
        }
        BETWEEN(ps_median(errors, pair.views.count), 0, 0.1);
        AT_LEAST(same_point, 0.9 * pair.views.count);
    }
    for (int i = 0; i < last->count; i++)
        for (int j = 0; j < i; j++)
            CHECK(last->observations[i].point != last->observations[j].point);
    end();
}

TEST(a_video_pair_has_the_matches_that_the_views_between_imply)
{
    begin(true);
    run.is_video = true;
    add_view(1, NULL);
    add_view(1, NULL);
    /* Nothing of the first view aligns with the third. */
    const ps_image other = dead_leaves(WIDTH, HEIGHT, 2);
    OK(ps_pyramid_build(&run.views[0].pyramid, &other, 1, PS_ISA_AUTO, &problem));
    add_view(1, NULL);
    ps_linked_pair pair;
    OK(ps_linker_pair(run.linker, 1, &pair, &problem));
    AT_LEAST(pair.views.count, POINTS / 2.0);
    for (const ps_match *m = pair.views.matches; m < pair.views.matches + pair.views.count; m++)
        BETWEEN(ps_apart(in_scene(0, m->i), in_scene(2, m->j)), 0, 1);
    end();
}

TEST(views_of_different_scenes_share_nothing)
{
    begin(true);
    add_view(1, NULL);
    assert_int_equal(add_view(2, NULL), 0);
    ps_linked_pair pair;
    OK(ps_linker_pair(run.linker, 0, &pair, &problem));
    CHECK(!pair.views.count && !pair.views.geometry.kind);
    end();
}

TEST(no_point_is_carried_into_the_mask)
{
    uint8_t halves[2] = {0, 255};
    ps_mask *mask;
    OK(ps_mask_create(&mask, &(ps_image){halves, 2, 1, 2}, &problem));
    begin(true);
    add_view(1, NULL);
    add_view(1, mask);
    const ps_linked_view *masked = &run.views[1];
    AT_LEAST(masked->count, masked->features.count + 10);
    for (int i = masked->features.count; i < masked->count; i++)
        AT_LEAST(masked->observations[i].shape.centre.x, WIDTH / 2.0 - 1);
    ps_mask_destroy(mask);
    end();
}

TEST(without_alignment_the_observations_are_the_features)
{
    begin(false);
    add_view(1, NULL);
    AT_LEAST(add_view(1, NULL), POINTS / 4.0);
    assert_int_equal(run.views[1].count, run.views[1].features.count);
    ps_linked_pair pair;
    OK(ps_linker_pair(run.linker, 0, &pair, &problem));
    int right = 0;
    for (const ps_match *m = pair.views.matches; m < pair.views.matches + pair.views.count; m++)
        right += ps_apart(in_scene(0, m->i), in_scene(1, m->j)) < 2;
    AT_LEAST(right, PS_MAX(POINTS / 4.0, 0.9 * pair.views.count));
    end();
}

static struct {
    ps_view_selector selector;
    int64_t frames;
    float gap;
    ps_image picture;
} choice;

/* Whether the next frame is a view, if it has these tracks at this distance from the left. */
static bool is_view(int first_track, int count, float x, bool still)
{
    ps_held_features features = {.count = count,
                                 .keypoints = scratch((size_t)count, sizeof(ps_keypoint)),
                                 .tracks = scratch((size_t)count, sizeof(int64_t))};
    for (int j = 0; j < count; j++) {
        features.keypoints[j].x = x;
        features.tracks[j] = first_track + j;
    }
    const ps_view_candidate frame = {choice.frames++, still, &features, &choice.picture};
    const int chosen =
        ps_select_view(&choice.selector, &frame, (ps_view_rule){10, 8, choice.gap}, &problem);
    AT_LEAST(chosen, 0);
    return chosen;
}

static void start_choosing(float gap)
{
    memset(&choice, 0, sizeof choice);
    choice.gap = gap;
}

TEST(a_frame_is_a_view_when_the_tracks_have_moved_or_the_next_would_have_too_few)
{
    start_choosing(1);
    CHECK(!is_view(0, 7, 0, false));
    CHECK(is_view(0, 40, 0, false));
    CHECK(!is_view(0, 40, 9, false));
    CHECK(is_view(0, 40, 10, false));
    CHECK(!is_view(20, 40, 10, false));
    CHECK(!is_view(24, 40, 10, false));
    CHECK(is_view(28, 40, 10, false));
    CHECK(is_view(49, 40, 10, false));
    CHECK(is_view(49, 40, 10, true));
    ps_view_selector_free(&choice.selector);
}

TEST(a_gap_spaces_the_views_unless_they_would_not_overlap)
{
    start_choosing(2.5f);
    for (int n = 0; n < 11; n++)
        assert_int_equal(is_view(0, 40, 10.f * (float)n, n % 2), n % 5 == 0 || n % 5 == 3);
    CHECK(is_view(30, 40, 110, false));
    ps_view_selector_free(&choice.selector);
}

TEST(a_blurred_frame_is_passed_over_but_not_for_long)
{
    const ps_image sharp = dead_leaves(WIDTH, HEIGHT, 1);
    uint8_t *smeared = scratch(WIDTH, HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        int sum = 0;
        for (int k = 0; k < 8; k++)
            sum += sharp.pixels[i / WIDTH * sharp.stride + (i + k) % WIDTH];
        smeared[i] = (uint8_t)(sum / 8);
    }
    start_choosing(1);
    choice.picture = sharp;
    CHECK(is_view(0, 40, 0, false));
    choice.picture = (ps_image){smeared, WIDTH, HEIGHT, WIDTH};
    CHECK(!is_view(0, 40, 12, false));
    CHECK(is_view(0, 40, 15, false));
    CHECK(!is_view(0, 40, 26, false));
    choice.picture = sharp;
    CHECK(is_view(0, 40, 27, false));
    ps_view_selector_free(&choice.selector);
}

TEST_MAIN(CASE(a_point_is_one_exact_observation_in_each_view_that_shows_it),
          CASE(a_video_pair_has_the_matches_that_the_views_between_imply),
          CASE(views_of_different_scenes_share_nothing), CASE(no_point_is_carried_into_the_mask),
          CASE(without_alignment_the_observations_are_the_features),
          CASE(a_frame_is_a_view_when_the_tracks_have_moved_or_the_next_would_have_too_few),
          CASE(a_gap_spaces_the_views_unless_they_would_not_overlap),
          CASE(a_blurred_frame_is_passed_over_but_not_for_long))
