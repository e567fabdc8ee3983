/* Tracking, masks and the caller's own keypoints through the public header. That the tracker agrees
 * with the command is tested in tests/witness/test_python.py. */
#include "api/patchstream.h"
#include "tests/support/pictures.h"

#define SETTINGS "detector.keypoints = 150\ndetector.double_below = 0\n"

static ps_message why;
#define WORKS(call) ((call) ? fail_at(__FILE__, __LINE__, "%s", why.text) : (void)0)
#define REFUSED(call, words)                                                                       \
    ((call) == -1 && strstr(why.text, words)                                                       \
         ? (void)0                                                                                 \
         : fail_at(__FILE__, __LINE__, "not about '%s': '%s'", words, why.text))

static const ps_grey_image *frame(int index)
{
    static ps_image world;
    world = world.pixels ? world : dead_leaves(WORLD, WORLD, 1);
    const view v = clip_view(index);
    const ps_image image = render(&world, &v, CLIP_WIDTH, CLIP_HEIGHT);
    ps_grey_image *made = scratch(1, sizeof *made);
    *made = (ps_grey_image){image.pixels, image.width, image.height, image.stride};
    return made;
}

static float miss(int from, float x, float y, int to, float to_x, float to_y)
{
    const view views[] = {clip_view(from), clip_view(to)};
    const ps_point truth = view_apply(views + 1, view_undo(views, (ps_point){x, y}));
    return hypotf(truth.x - to_x, truth.y - to_y);
}

static float median_miss(const ps_match_set *set, int from, int to)
{
    AT_LEAST(set->count, 40);
    float *misses = scratch((size_t)set->count, sizeof *misses);
    for (int k = 0; k < set->count; k++)
        misses[k] =
            miss(from, set->first[k].x, set->first[k].y, to, set->second[k].x, set->second[k].y);
    return ps_median(misses, set->count);
}

static const ps_grey_image right_half = {(const uint8_t[]){0, 255}, 2, 1, 2};

TEST(the_tracker_matches_each_frame_with_its_reference)
{
    const int options[] = {0, PS_TRACK_FROM_FIRST, PS_TRACK_FROM_IMAGE | PS_TRACK_DESCRIPTORS,
                           PS_TRACK_STILLS};
    for (int i = 0; i < 2 * PS_COUNT(options); i++) {
        ps_point_tracker *tracker;
        const ps_tracked_frame *result;
        WORKS(ps_point_tracker_open(&tracker, "fast",
                                    i % 2 ? SETTINGS "tracker.align = no" : SETTINGS,
                                    options[i / 2], &why));
        for (int n = 0; n < 3; n++)
            WORKS(ps_point_tracker_track(tracker, frame(n), n / 25.0, &result, &why));
        const int reference = options[i / 2] & (PS_TRACK_FROM_FIRST | PS_TRACK_FROM_IMAGE) ? 0 : 1;
        CHECK(result->number == 2 && result->reference == reference);
        CHECK(!result->features->descriptors == !(options[i / 2] & PS_TRACK_DESCRIPTORS));
        BETWEEN(median_miss(result->matches, reference, 2), 0, 0.3);
        WORKS(ps_point_tracker_restart(tracker, &why) ||
              ps_point_tracker_track(tracker, frame(3), 0, &result, &why));
        assert_int_equal(result->reference, options[i / 2] & PS_TRACK_FROM_IMAGE ? 0 : -1);
        ps_point_tracker_close(tracker);
    }
}

TEST(a_clip_is_taken_there_and_back)
{
    ps_clip_tracker *tracker;
    const ps_clip_paths *paths;
    REFUSED(ps_clip_tracker_open(&tracker, NULL, NULL, 0, &why), "0 frames");
    WORKS(ps_clip_tracker_open(&tracker, NULL, NULL, 5, &why));
    REFUSED(ps_clip_tracker_follow(tracker, "a", 5, (double[]){120, 90}, 2, &why),
            "after the last");
    REFUSED(ps_clip_tracker_follow(tracker, "a", 4, (double[]){120, 90, 5}, 3, &why), "2, 4 or 8");
    WORKS(ps_clip_tracker_follow(tracker, "a", 4, (double[]){120, 90}, 2, &why));
    WORKS(ps_clip_tracker_follow(tracker, NULL, 2, (double[]){80, 60, 160, 60, 160, 120, 80, 120},
                                 8, &why));
    REFUSED(ps_clip_tracker_paths(tracker, &paths, &why), "has not been through");
    int steps = 0;
    for (int64_t number; (number = ps_clip_tracker_next(tracker)) >= 0; steps++) {
        const ps_grey_image grey = *frame((int)number);
        const ps_colour_image picture = {grey.pixels, grey.width, grey.height, grey.stride, 1, 0};
        WORKS(ps_clip_tracker_push(tracker, &picture, &why));
    }
    REFUSED(ps_clip_tracker_follow(tracker, "b", 0, (double[]){9, 9}, 2, &why), "before the first");
    WORKS(ps_clip_tracker_paths(tracker, &paths, &why));
    CHECK(steps == 9 && paths->frames == 5 && paths->targets == 2 && paths->confidences[0] > 0.5f);
    BETWEEN(miss(4, 120, 90, 0, paths->points[0], paths->points[1]), 0, 0.5);
    BETWEEN(miss(2, 160, 60, 0, paths->corners[8 + 2], paths->corners[8 + 3]), 0, 0.5);
    ps_clip_tracker_close(tracker);
}

TEST(targets_join_at_any_frame_and_a_bad_one_costs_no_frame)
{
    ps_point_tracker *tracker;
    const ps_tracked_frame *result;
    WORKS(ps_point_tracker_open(&tracker, "fast", SETTINGS, 0, &why));
    WORKS(ps_point_tracker_follow(tracker, 120, 90, 0, 0, &why));
    REFUSED(ps_point_tracker_follow(tracker, 120, 90, 2, 9, &why), "a box must");
    for (int n = 0; n < 6; n++) {
        if (n == 2) {
            WORKS(ps_point_tracker_follow(tracker, 20, 500, 0, 0, &why));
            REFUSED(ps_point_tracker_track(tracker, frame(n), 0, &result, &why), "outside frame 2");
            WORKS(ps_point_tracker_follow(tracker, 80, 60, 40, 30, &why));
        }
        WORKS(ps_point_tracker_track(tracker, frame(n), n / 25.0, &result, &why));
    }
    const ps_followed_target *t = result->targets;
    CHECK(result->number == 5 && result->target_count == 2 && t[0].visible && !t[0].is_box &&
          t[1].is_box);
    BETWEEN(miss(0, 120, 90, 5, t[0].x, t[0].y), 0, 0.5);
    BETWEEN(miss(2, 120, 60, 5, t[1].corners[2], t[1].corners[3]), 0, 1);
    for (int i = 2; i < 10000; i++)
        WORKS(ps_point_tracker_follow(tracker, 9, 9, 0, 0, &why));
    REFUSED(ps_point_tracker_follow(tracker, 9, 9, 0, 0, &why), "at most 10000");
    ps_point_tracker_close(tracker);
}

TEST(two_photographs_get_more_and_better_matches_than_their_descriptors)
{
    ps_engine *engine;
    ps_feature_set *a, *b;
    ps_match_set *plain, *aligned;
    WORKS(ps_engine_open(&engine, "fast", SETTINGS "matcher.rbm_score = yes", &why));
    WORKS(ps_engine_extract(engine, frame(0), &a, &why));
    WORKS(ps_engine_extract(engine, frame(8), &b, &why));
    WORKS(ps_engine_match(engine, a, b, &plain, &why));
    WORKS(ps_engine_match_images(engine, frame(0), frame(8), &aligned, &why));
    AT_LEAST(aligned->count, plain->count + 1);
    BETWEEN(median_miss(aligned, 0, 8), 0, median_miss(plain, 0, 8));
    CHECK(plain->scores[0] > 0 && aligned->scores[0] > 0 && aligned->matches[9].second == 9);
    ps_match_set_free(plain);
    ps_match_set_free(aligned);
    ps_feature_set_free(a);
    ps_feature_set_free(b);
    ps_engine_close(engine);
}

static float leftmost(const ps_feature_set *set)
{
    float x = INFINITY;
    AT_LEAST(set->count, 20);
    for (int i = 0; i < set->count; i++)
        x = fminf(x, set->features[i].x);
    return x;
}

TEST(masks_keep_keypoints_out)
{
    ps_engine *engine;
    ps_point_tracker *tracker;
    ps_feature_set *set;
    const ps_tracked_frame *result;
    WORKS(ps_engine_open(&engine, "fast", SETTINGS, &why));
    WORKS(ps_engine_mask(engine, &right_half, &why));
    REFUSED(ps_engine_mask(engine, &(ps_grey_image){right_half.pixels, 1, 1, 1}, &why),
            "dark all over");
    for (int masked = 1; masked >= 0; masked--) {
        WORKS(ps_engine_extract(engine, frame(0), &set, &why));
        CHECK((leftmost(set) > CLIP_WIDTH / 2.0) == masked);
        ps_feature_set_free(set);
        WORKS(ps_engine_mask(engine, NULL, &why));
    }
    ps_engine_close(engine);
    WORKS(ps_point_tracker_open(&tracker, "fast", SETTINGS, 0, &why));
    for (int masked = 0; masked <= 1; masked++) {
        WORKS(ps_point_tracker_track(tracker, frame(masked), 0, &result, &why));
        CHECK((leftmost(result->features) > CLIP_WIDTH / 2.0) == masked);
        WORKS(ps_point_tracker_mask(tracker, &right_half, &why));
    }
    ps_point_tracker_close(tracker);
}

TEST(given_keypoints_are_described_as_detected_ones_are)
{
    ps_engine *engine;
    ps_feature_set *found, *given;
    const ps_grey_image *image = frame(0);
    WORKS(ps_engine_open(&engine, "fast", SETTINGS, &why));
    WORKS(ps_engine_extract(engine, image, &found, &why));
    WORKS(ps_engine_describe(engine, image, found->features, found->count, &given, &why));
    assert_memory_equal(found->descriptors, given->descriptors,
                        sizeof(float) * found->count * found->dimension);
    ps_feature_set_free(given);

    ps_feature *bare = scratch((size_t)found->count, sizeof *bare);
    for (int i = 0; i < found->count; i++) {
        bare[i] = found->features[i];
        bare[i].angle = NAN;
    }
    WORKS(ps_engine_describe(engine, image, bare, found->count, &given, &why));
    int agreeing = 0;
    for (int i = 0; i < found->count; i++)
        agreeing +=
            fabsf(ps_angle_difference(given->features[i].angle, found->features[i].angle)) < 0.2f;
    AT_LEAST(agreeing, 0.85 * found->count);
    ps_feature_set_free(given);
    ps_feature_set_free(found);

    const ps_feature extreme[] = {{-1, -1, 0.1f, NAN, 0},
                                  {CLIP_WIDTH, CLIP_HEIGHT, 4096, NAN, 0},
                                  {0, CLIP_HEIGHT, 4096, 1e30f, 0}};
    WORKS(ps_engine_describe(engine, image, extreme, PS_COUNT(extreme), &given, &why));
    CHECK(isfinite(given->features[0].angle) && isfinite(given->features[1].angle));
    ps_feature_set_free(given);
    REFUSED(ps_engine_describe(engine, image, &(ps_feature){NAN, 5, 2, 0, 0}, 1, &given, &why),
            "outside");
    REFUSED(ps_engine_describe(engine, image, &(ps_feature){5, 5, 0, 0, 0}, 1, &given, &why),
            "sigma");
    REFUSED(ps_engine_describe(engine, image, bare, 50001, &given, &why), "50000");
    ps_engine_close(engine);
}

TEST(arrays_of_any_length_are_matched)
{
    enum { COUNT = 37 };
    const int dimensions[] = {1, 7, 32, 96, 130, 256, 4096};
    ps_engine *engine;
    ps_random random = ps_random_stream(1, 0);
    WORKS(ps_engine_open(&engine, "fast", "matcher.geometry = none", &why));
    for (int i = 0; i < 2 * PS_COUNT(dimensions); i++) {
        const int dimension = dimensions[i / 2], binary = i % 2;
        float *values = random_floats((size_t)COUNT * dimension, 300, &random);
        ps_feature_arrays arrays = {COUNT, scratch(COUNT, sizeof(ps_feature)), dimension, binary,
                                    .descriptors = values};
        ps_feature_set *all, *rest;
        ps_match_set *set;
        if (binary && dimension % 32) {
            REFUSED(ps_feature_set_create(&arrays, &all, &why), "multiple of 32");
            continue;
        }
        WORKS(ps_feature_set_create(&arrays, &all, &why));
        arrays.count--;
        arrays.descriptors = values + (binary ? dimension / 32 : dimension);
        WORKS(ps_feature_set_create(&arrays, &rest, &why));
        WORKS(ps_engine_match(engine, all, rest, &set, &why));
        AT_LEAST(set->count, dimension > 1 ? COUNT - 1 : COUNT / 2);
        for (int k = 0; k < set->count; k++)
            assert_int_equal(set->matches[k].first, set->matches[k].second + 1);
        ps_match_set_free(set);
        ps_feature_set_free(rest);
        ps_feature_set_free(all);
        values[dimension] = NAN;
        if (!binary)
            REFUSED(ps_feature_set_create(&arrays, &all, &why), "descriptor 0 holds nan");
    }
    ps_engine_close(engine);
}

TEST(a_tracker_keeps_its_tracks_through_new_weights)
{
    ps_learner *learner;
    ps_point_tracker *tracker, *other;
    const ps_tracked_frame *result;
    WORKS(ps_learner_open(&learner, "run", "fast", "rbm_training.share = 0\nlearn.replay = 100",
                          &why));
    WORKS(ps_point_tracker_open(&tracker, "fast", SETTINGS, PS_TRACK_STILLS, &why));
    WORKS(ps_point_tracker_track(tracker, frame(0), 0, &result, &why));
    WORKS(ps_point_tracker_adopt(tracker, learner, &why));
    WORKS(ps_point_tracker_track(tracker, frame(5), 0, &result, &why));
    BETWEEN(median_miss(result->matches, 0, 5), 0, 0.3);
    WORKS(ps_point_tracker_open(&other, "sift", NULL, 0, &why));
    REFUSED(ps_point_tracker_adopt(other, learner, &why), "another shape");
    ps_point_tracker_close(other);
    ps_point_tracker_close(tracker);
    ps_learner_close(learner);
}

TEST(an_index_keeps_what_was_added_before_it_closed)
{
    ps_place_index *index;
    const ps_place_answer *answers;
    int count;
    REFUSED(ps_place_index_open(&index, NULL, NULL, NULL, 1, &why), "is NULL");
    REFUSED(ps_place_index_add(NULL, frame(0), "clip", 0, &why), "is NULL");
    REFUSED(ps_place_index_locate(NULL, frame(0), 1, &answers, &count, &why), "is NULL");
    WORKS(ps_place_index_open(&index, "places.db", "fast", SETTINGS, 1, &why));
    REFUSED(ps_place_index_add(index, frame(0), "clip", -1, &why), "a number from 0");
    WORKS(ps_place_index_add(index, frame(0), "clip", 7, &why));
    ps_place_index_close(index);
    WORKS(ps_place_index_open(&index, "places.db", NULL, SETTINGS, 0, &why));
    WORKS(ps_place_index_mask(index, &right_half, &why));
    WORKS(ps_place_index_locate(index, frame(2), 3, &answers, &count, &why));
    CHECK(count == 1 && !strcmp(answers->source, "clip") && answers->source_frame == 7 &&
          answers->verified);
    ps_place_index_close(index);
}

TEST(settings_of_the_command_are_refused)
{
    ps_engine *engine;
    ps_point_tracker *tracker;
    ps_learner *learner;
    REFUSED(ps_engine_open(&engine, "raw", "source.mask = m.png", &why), "source.mask");
    REFUSED(ps_point_tracker_open(&tracker, "raw", "source.every = 2", 0, &why), "source.every");
    REFUSED(ps_learner_open(&learner, "run", NULL, "source.live = yes", &why), "source.live");
    ps_bytes all = {0};
    ps_settings_write(ps_config_settings(config_with("pipeline.workers=2", NULL)), &all);
    WORKS(ps_engine_open(&engine, "raw", (const char *)all.data, &why));
    ps_engine_close(engine);
    ps_bytes_free(&all);
}

TEST(null_is_an_error)
{
    ps_engine *engine;
    ps_point_tracker *tracker;
    ps_feature_set *set, *made;
    ps_match_set *matches;
    const ps_tracked_frame *result;
    const ps_engine_model *model;
    const ps_grey_image *image = &right_half;
    uint8_t bytes[2];
    WORKS(ps_engine_open(&engine, "raw", NULL, &why));
    WORKS(ps_point_tracker_open(&tracker, "raw", NULL, 0, &why));
    WORKS(ps_engine_extract(engine, image, &set, &why));
#define NULL_IN(call) (*why.text = 0, REFUSED(call, "is NULL"))
    NULL_IN(ps_engine_open(NULL, NULL, NULL, &why));
    NULL_IN(ps_engine_mask(NULL, image, &why));
    NULL_IN(ps_engine_get_model(NULL, &model, &why));
    NULL_IN(ps_engine_extract(NULL, image, &made, &why));
    NULL_IN(ps_engine_extract(engine, image, NULL, &why));
    NULL_IN(ps_engine_describe(NULL, image, NULL, 0, &made, &why));
    NULL_IN(ps_engine_describe(engine, image, NULL, 1, &made, &why));
    NULL_IN(ps_engine_describe_patches(NULL, bytes, 0, bytes, &why));
    NULL_IN(ps_engine_describe_patches(engine, NULL, 1, bytes, &why));
    NULL_IN(ps_feature_set_create(NULL, &made, &why));
    NULL_IN(ps_engine_match(NULL, set, set, &matches, &why));
    NULL_IN(ps_engine_match(engine, NULL, set, &matches, &why));
    NULL_IN(ps_engine_match(engine, set, NULL, &matches, &why));
    NULL_IN(ps_engine_match(engine, set, set, NULL, &why));
    NULL_IN(ps_engine_match_images(NULL, image, image, &matches, &why));
    NULL_IN(ps_engine_adopt(engine, NULL, &why));
    NULL_IN(ps_engine_adopt(NULL, NULL, &why));
    NULL_IN(ps_colour_to_grey(NULL, bytes, &why));
    NULL_IN(ps_point_tracker_open(NULL, NULL, NULL, 0, &why));
    NULL_IN(ps_point_tracker_mask(NULL, image, &why));
    NULL_IN(ps_point_tracker_follow(NULL, 0, 0, 0, 0, &why));
    NULL_IN(ps_point_tracker_restart(NULL, &why));
    NULL_IN(ps_point_tracker_track(NULL, image, 0, &result, &why));
    NULL_IN(ps_point_tracker_track(tracker, image, 0, NULL, &why));
    NULL_IN(ps_point_tracker_adopt(tracker, NULL, &why));
    NULL_IN(ps_learner_open(NULL, "run", NULL, NULL, &why));
    NULL_IN(ps_learner_mask(NULL, image, &why));
    NULL_IN(ps_learner_feed(NULL, image, &why));
    NULL_IN(ps_learner_train(NULL, 1, &why));
    NULL_IN(ps_learner_save(NULL, &why));
    assert_int_equal(ps_learner_pairs(NULL), -1);
    REFUSED(ps_point_tracker_track(tracker, NULL, 0, &result, &why), "no pixels");
    REFUSED(ps_point_tracker_track(tracker, &(ps_grey_image){bytes, 0, 0, 0}, 0, &result, &why),
            "limits");
    for (int i = 0; i < 2; i++)
        WORKS(ps_point_tracker_track(tracker, image, 0, &result, &why));
    REFUSED(ps_engine_match(engine, set, result->features, &matches, &why), "no descriptors");
    ps_feature_set_free(set);
    ps_point_tracker_close(tracker);
    ps_engine_close(engine);
}

TEST_MAIN(CASE(the_tracker_matches_each_frame_with_its_reference),
          CASE(a_clip_is_taken_there_and_back),
          CASE(targets_join_at_any_frame_and_a_bad_one_costs_no_frame),
          CASE(two_photographs_get_more_and_better_matches_than_their_descriptors),
          CASE(masks_keep_keypoints_out), CASE(given_keypoints_are_described_as_detected_ones_are),
          CASE(arrays_of_any_length_are_matched),
          CASE(a_tracker_keeps_its_tracks_through_new_weights),
          CASE(an_index_keeps_what_was_added_before_it_closed),
          CASE(settings_of_the_command_are_refused), CASE(null_is_an_error))
