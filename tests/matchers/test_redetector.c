/* The tracker without alignment. Points with made-up descriptors drift across the frames, and the
 * last of them can be hidden. */
#include "api/models.h"
#include "tests/support/pictures.h"

enum { POINTS = 100, HIDDEN = 10, LENGTH = 128 };

static ps_tracker *begin_with(const ps_model *model, ps_reference_mode mode)
{
    ps_tracker *tracker;
    ps_tracker_setup setup =
        ps_tracker_setup_for(config_with("tracker.align=no", NULL), model, NULL);
    setup.mode = mode;
    setup.keeps_patches = true;
    OK(ps_tracker_create(&tracker, &setup, &problem));
    return tracker;
}

static ps_tracker *begin(ps_reference_mode mode)
{
    static ps_model *model;
    if (!model)
        OK(ps_model_open(&model, "sift", &problem));
    return begin_with(model, mode);
}

static ps_frame_result push_features(ps_tracker *tracker, int number, ps_features features)
{
    ps_frame_result result;
    const ps_frame frame = {number, .picture = {.width = 640, .height = 480},
                            .features = &features};
    OK(ps_tracker_push(tracker, &frame, &result, &problem));
    return result;
}

static ps_frame_result push(ps_tracker *tracker, int frame, int count)
{
    ps_random fixed = {1}, changing = {100 + (uint64_t)frame};
    ps_keypoint keypoints[POINTS];
    float *descriptors = random_floats((size_t)POINTS * LENGTH, 1, &fixed);
    for (int i = 0; i < POINTS * LENGTH; i++)
        descriptors[i] += ps_random_within(&changing, 0.05f);
    for (int i = 0; i < POINTS; i++) {
        keypoints[i] =
            (ps_keypoint){.x = 400 * ps_random_unit(&fixed) + 9 * (float)frame, .sigma = 2};
        keypoints[i].y = 300 * ps_random_unit(&fixed) + (float)(frame * frame);
    }
    return push_features(tracker, frame, (ps_features){count, keypoints, descriptors, NULL});
}

TEST(an_id_survives_three_missed_frames_and_not_four)
{
    for (int missed = 1; missed <= 4; missed++) {
        ps_tracker *tracker = begin(PS_REFERENCE_PREVIOUS);
        push(tracker, 0, POINTS);
        for (int frame = 1; frame <= missed; frame++)
            assert_int_equal(push(tracker, frame, POINTS - HIDDEN).match_count, POINTS - HIDDEN);
        const ps_frame_result back = push(tracker, missed + 1, POINTS);
        assert_int_equal(back.reference, missed);
        for (int i = 0; i < POINTS; i++)
            assert_int_equal(back.tracks[i], i < POINTS - HIDDEN || missed <= 3 ? i : i + HIDDEN);
        ps_tracker_destroy(tracker);
    }
}

TEST(a_restart_forgets_all_but_a_fixed_reference)
{
    const int64_t references[3][5] = {{-1, 0, 1, -1, 3}, {-1, 0, 0, -1, 3}, {-1, 0, 0, 0, 0}};
    for (int mode = 0; mode < 3; mode++) {
        ps_tracker *tracker = begin((ps_reference_mode)mode);
        for (int frame = 0; frame < 5; frame++) {
            if (frame == 3)
                ps_tracker_restart(tracker);
            const ps_frame_result result = push(tracker, frame, POINTS);
            assert_int_equal(result.reference, references[mode][frame]);
            assert_int_equal(result.tracks[5],
                             frame >= 3 && mode != PS_REFERENCE_FIXED ? POINTS + 5 : 5);
        }
        ps_tracker_destroy(tracker);
    }
}

TEST(a_point_that_the_first_frame_lacks_still_keeps_its_id)
{
    ps_tracker *tracker = begin(PS_REFERENCE_FIRST);
    push(tracker, 0, POINTS - HIDDEN);
    for (int frame = 1; frame < 8; frame++)
        assert_int_equal(push(tracker, frame, POINTS).tracks[POINTS - 1], POINTS - 1);
    ps_tracker_destroy(tracker);
}

TEST(new_weights_are_never_compared_with_old)
{
    const ps_config *config = config_with("detector.keypoints=60", NULL);
    const ps_image picture = dead_leaves(200, 200, 1);
    const detection found = detect_in(&picture, config);
    float descriptors[60][128];
    const ps_features features = {found.count, found.keypoints, descriptors,
                                  patches_of(&picture, found, 32)};
    enum { MODELS = 3 };
    ps_model *models[MODELS];
    ps_tracker *tracker = NULL;
    for (int frame = 0; frame < MODELS; frame++) {
        ps_describer *describer;
        ps_start_config start = ps_config_start(config);
        start.seed = (uint64_t)frame;
        OK(ps_model_start(&models[frame], "random", start, false, &problem));
        OK(ps_describer_create(&describer, models[frame], ps_config_arithmetic(config), &problem));
        ps_describe(describer, features.patches, features.count, descriptors);
        ps_describer_destroy(describer);
        if (frame)
            OK(ps_tracker_adopt(tracker, models[frame], NULL, &problem));
        else
            tracker = begin_with(models[frame], PS_REFERENCE_FIRST);
        assert_int_equal(push_features(tracker, frame, features).match_count, frame ? 60 : 0);
    }
    ps_tracker_destroy(tracker);
    for (int i = 0; i < MODELS; i++)
        ps_model_destroy(models[i]);
}

TEST_MAIN(CASE(an_id_survives_three_missed_frames_and_not_four),
          CASE(a_restart_forgets_all_but_a_fixed_reference),
          CASE(a_point_that_the_first_frame_lacks_still_keeps_its_id),
          CASE(new_weights_are_never_compared_with_old))
