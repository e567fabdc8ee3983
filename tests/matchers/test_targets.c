/* Following chosen points and boxes through generated video, whose motion is known. */
#include "api/models.h"
#include "tests/support/moving.h"

static ps_frame_result last;
static ps_target_list list; /* of the one target that each test has at a time */

static ps_query point_at(ps_point point, int frame)
{
    return (ps_query){frame, .corners = {point, point, point, point}};
}

static ps_query box_at(double x, double y, double width, double height, int frame)
{
    ps_query query;
    OK(ps_query_make(&query, (double[]){x, y, width, height}, 4, frame, &problem));
    return query;
}

static ps_tracker *make_tracker(bool with_keypoints)
{
    static ps_model *model;
    static ps_dense_model *dense;
    if (!model) {
        OK(ps_model_open(&model, "fast", &problem));
        OK(ps_dense_model_open(&dense, "dense", &problem));
    }
    ps_tracker_setup setup = ps_tracker_setup_for(config_with(NULL), model, NULL);
    setup.config.targets_only = !with_keypoints;
    setup.dense = dense;
    setup.targets = &list;
    ps_tracker *tracker;
    OK(ps_tracker_create(&tracker, &setup, &problem));
    return tracker;
}

static void choose(ps_query query)
{
    ps_targets_free(&list);
    OK(ps_targets_add(&list, "a", query, &problem));
}

static ps_tracker *tracker_of(ps_query query)
{
    choose(query);
    return make_tracker(false);
}

static ps_followed show(ps_tracker *tracker, ps_frame frame)
{
    OK(ps_tracker_push(tracker, &frame, &last, &problem));
    return *last.targets;
}

static ps_followed play(ps_tracker *tracker, int number, ps_image picture)
{
    return show(tracker, (ps_frame){number, .picture = picture});
}

static bool is_seen(ps_followed target)
{
    return ps_is_visible(&target);
}

static ps_image look_at(const ps_image *scene, ps_point centre, float zoom, float turn)
{
    const view v = {centre, {CLIP_WIDTH / 2.f, CLIP_HEIGHT / 2.f}, zoom, turn};
    return render(scene, &v, CLIP_WIDTH, CLIP_HEIGHT);
}

static ps_query box_on_card(float side)
{
    const ps_point centre = card_view(0).to;
    return box_at(centre.x - side / 2, centre.y - side / 2, side, side, 0);
}

/* With `restores`, a new tracker takes over after every so many frames. */
static void pass_the_screen(ps_query target, bool on_card, float tolerance, int restores)
{
    const float margin = target.kind == PS_BOX ? 34 : 18,
                side = target.corners[1].x - target.corners[0].x;
    ps_tracker *tracker = tracker_of(target);
    const ps_image first = moving_frame(0);
    int hidden = 0;
    ps_followed got = {0};
    for (int frame = 0; frame < MOVING_FRAMES; frame++) {
        const ps_image picture = moving_frame(frame);
        const ps_point truth =
            on_card ? card_view(frame).to : scene_point(target.corners[0], 0, frame);
        got = play(tracker, frame, picture);
        if (fabsf(screen_distance(truth, frame)) > margin &&
            is_seen(got) != (screen_distance(truth, frame) > 0))
            fail_at(__FILE__, __LINE__, "frame %d: a target %g wide is wrongly %s", frame, side,
                    is_seen(got) ? "visible" : "hidden");
        hidden += !is_seen(got);
        const bool clear = screen_distance(truth, frame) > margin;
        BETWEEN(ps_apart(got.centre, truth), 0,
                clear          ? tolerance
                : is_seen(got) ? 3
                : restores     ? 45
                               : 20);
        if (restores && frame % restores == 0) {
            ps_tracker *next = make_tracker(false);
            OK(ps_tracker_recall(next, &(ps_frame){.picture = first}, &problem));
            OK(ps_tracker_resume_targets(next, &got, false, &problem));
            OK(ps_tracker_restore(next, &(ps_frame){frame, .picture = picture}, NULL, &problem));
            OK(ps_tracker_resume_targets(next, &got, true, &problem));
            ps_tracker_destroy(tracker);
            tracker = next;
        }
    }
    AT_LEAST(hidden, 4);
    CHECK(is_seen(got));
    if (on_card && side > 0) {
        const view end = card_view(MOVING_FRAMES - 1);
        const ps_point top_right = {end.centre.x + side / 2, end.centre.y - side / 2};
        BETWEEN(ps_apart(got.corners[1], view_apply(&end, top_right)), 0, 3 * tolerance);
    }
    ps_tracker_destroy(tracker);
}

TEST(targets_hide_behind_a_screen_and_come_back_without_drift)
{
    const ps_query tight = box_on_card(CARD_SIDE), loose = box_on_card(1.4f * CARD_SIDE);
    /* The card all but touches this one. */
    pass_the_screen(point_at((ps_point){205, 165}, 0), false, 1, 0);
    pass_the_screen(point_at(card_view(0).to, 0), true, 0.4f, 0);
    pass_the_screen(tight, true, 0.4f, 0);
    pass_the_screen(loose, true, 2, 0);
}

TEST(a_restored_tracker_goes_on_even_with_a_hidden_target)
{
    const ps_query box = box_on_card(CARD_SIDE);
    pass_the_screen(point_at((ps_point){205, 165}, 0), false, 1, 3);
    pass_the_screen(box, true, 0.4f, 3);
}

TEST(a_point_on_a_blank_spot_is_followed_out_of_the_picture_and_back)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 4);
    for (int y = 325; y <= 375; y++)
        memset((uint8_t *)scene.pixels + y * WORLD + 325, 128, 51);
    const ps_query target = point_at((ps_point){CLIP_WIDTH / 2.f, CLIP_HEIGHT / 2.f}, 0);
    ps_tracker *tracker = tracker_of(target);
    for (int frame = 0; frame <= 60; frame++) {
        const float pan = 105 * (1 - cosf((float)frame * PS_PI / 30));
        const ps_point truth = {target.corners[0].x - pan, target.corners[0].y};
        const ps_followed got =
            play(tracker, frame, look_at(&scene, (ps_point){350 + pan, 350}, 1, 0));
        if (truth.x < -2 || truth.x > 25)
            CHECK(is_seen(got) == (truth.x > 0));
        BETWEEN(ps_apart(got.centre, truth), 0, truth.x > 50 ? 0.4f : 10);
    }
    ps_tracker_destroy(tracker);
}

TEST(a_target_is_hidden_in_other_scenes_and_found_anywhere_in_its_own)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 5), other = dead_leaves(WORLD, WORLD, 6);
    const ps_query targets[] = {point_at((ps_point){60, 50}, 2), box_at(35, 30, 50, 40, 2)};
    for (const ps_query *target = targets; target < targets + 2; target++) {
        ps_tracker *tracker = tracker_of(*target);
        int frame = 0;
        for (; frame < 4; frame++) {
            const ps_followed got =
                play(tracker, frame, look_at(&scene, (ps_point){350, 350}, 1, 0));
            CHECK(is_seen(got) == (frame >= 2) && got.started == is_seen(got));
            BETWEEN(ps_apart(got.centre, (ps_point){60, 50}), 0, 0.05);
        }
        for (; frame < 24; frame++) {
            const ps_point centre = {150 + 20 * (float)frame, 200 + 100 * (float)(frame % 4)};
            CHECK(!is_seen(play(tracker, frame, look_at(&other, centre, 1, 0))));
        }
        ps_followed got = {0};
        for (; frame < 28; frame++)
            got = play(tracker, frame, look_at(&scene, (ps_point){220, 270}, 1, 0));
        CHECK(is_seen(got));
        BETWEEN(ps_apart(got.centre, (ps_point){190, 130}), 0, 0.2);
        ps_tracker_destroy(tracker);
    }
}

TEST(a_covered_target_does_not_jump_to_its_twin)
{
    const ps_image picture = dead_leaves(CLIP_WIDTH, CLIP_HEIGHT, 7);
    uint8_t *pixels = (uint8_t *)picture.pixels;
    for (int y = 50; y < 130; y++)
        memcpy(pixels + y * CLIP_WIDTH + 140, pixels + y * CLIP_WIDTH + 20, 80);
    const ps_query target = box_at(40, 70, 40, 40, 0);
    ps_tracker *tracker = tracker_of(target);
    CHECK(is_seen(play(tracker, 0, picture)));
    for (int y = 50; y < 130; y++)
        memset(pixels + y * CLIP_WIDTH + 20, 90, 80);
    for (int frame = 1; frame < 6; frame++)
        CHECK(!is_seen(play(tracker, frame, picture)));
    ps_tracker_destroy(tracker);
}

TEST(tracks_lead_to_a_target_in_a_turned_photograph)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 8);
    const ps_point point = {140, 100};
    choose(point_at(point, 0));
    const view turned = {{120, 90}, {120, 90}, 1.3f, 2};
    ps_tracker *tracker = make_tracker(true);
    for (int frame = 0; frame < 2; frame++) {
        const ps_image picture =
            look_at(&scene, (ps_point){350, 350}, frame ? turned.zoom : 1, frame ? turned.turn : 0);
        const ps_followed got = show(tracker, (ps_frame){frame, .still = true, .picture = picture});
        CHECK(is_seen(got));
        BETWEEN(ps_apart(got.centre, frame ? view_apply(&turned, point) : point), 0, 0.3);
    }
    ps_tracker_destroy(tracker);
}

TEST(a_target_survives_a_change_of_size)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 9);
    const ps_query target = box_at(130, 40, 60, 50, 0);
    ps_tracker *tracker = tracker_of(target);
    play(tracker, 0, look_at(&scene, (ps_point){350, 350}, 1, 0));
    const view doubled = {{350, 350}, {CLIP_WIDTH, CLIP_HEIGHT}, 2, 0};
    const ps_followed got =
        play(tracker, 1, render(&scene, &doubled, 2 * CLIP_WIDTH, 2 * CLIP_HEIGHT));
    CHECK(is_seen(got));
    BETWEEN(ps_apart(got.corners[2], (ps_point){380, 180}), 0, 0.5);
    CHECK(!is_seen(play(tracker, 2, (ps_image){scene.pixels, 1, 1, 1})));
    ps_tracker_destroy(tracker);
}

TEST(a_correction_moves_a_target_to_another_point)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 10);
    ps_tracker *tracker = tracker_of(point_at((ps_point){60, 50}, 0));
    OK(ps_targets_add(&list, "a", point_at((ps_point){150, 120}, 3), &problem));
    for (int frame = 0; frame < 8; frame++) {
        const ps_followed got =
            play(tracker, frame, look_at(&scene, (ps_point){350 + 2.f * (float)frame, 350}, 1, 0));
        const ps_point truth = frame < 3 ? (ps_point){60, 50} : (ps_point){156, 120};
        CHECK(is_seen(got) && (got.confidence == 1) == (frame % 3 == 0 && frame < 6));
        BETWEEN(ps_apart(got.centre, (ps_point){truth.x - 2.f * (float)frame, truth.y}), 0, 0.3);
    }
    ps_tracker_destroy(tracker);
}

TEST(new_weights_lose_no_target_even_while_it_is_hidden)
{
    const ps_query targets[] = {point_at(card_view(0).to, 0), box_on_card(CARD_SIDE)};
    ps_dense_model *other;
    OK(ps_dense_model_open(&other, "dense", &problem));
    for (int i = 0; i < PS_COUNT(targets); i++) {
        ps_tracker *tracker = tracker_of(targets[i]);
        ps_followed got = {0};
        for (int frame = 0; frame < MOVING_FRAMES; frame++) {
            got = play(tracker, frame, moving_frame(frame));
            if (frame % 11 == 0)
                OK(ps_tracker_adopt_dense(tracker, other, &problem));
        }
        CHECK(is_seen(got));
        BETWEEN(ps_apart(got.centre, card_view(MOVING_FRAMES - 1).to), 0, 1);
        ps_tracker_destroy(tracker);
    }
    ps_dense_model_destroy(other);
}

TEST(bad_targets_and_states_are_refused)
{
    ps_targets_free(&list);
    OK(ps_targets_add_text(&list, "a=b@c=-2.5,3,40,50@7", 1, &problem));
    CHECK(list.queries->corners[0].x == -2.5f && list.queries->corners[2].y == 53 &&
          list.queries->frame == 7);
    assert_string_equal(list.targets->name, "a=b@c");
    static const char *const bad[] = {"",        "1",       "1,2,3", "1,2,3,4,5", "1,,2",
                                      "1,2,",    "a=",      "1,2@",  "nan,2",     "1,2@-1",
                                      "1,2@3@4", "1,2@1.5", "1e9,2"};
    for (int i = 0; i < PS_COUNT(bad); i++)
        FAILS(ps_targets_add_text(&list, bad[i], 0, &problem), "is not X,Y");
    FAILS(ps_targets_add_text(&list, "1,2,30,0", 0, &problem), "at least 4 pixels");
    FAILS(ps_targets_add_text(&list, "0,0,0,9,9,9,9,0", 0, &problem), "clockwise");
    FAILS(ps_targets_add_text(&list, "a=b@c=1,2", 0, &problem), "is a box, and cannot be a point");
    FAILS(ps_targets_add_text(&list, "a=b@c=1,2,9,9@7", 0, &problem), "two places in frame 7");
    FAILS(ps_targets_add_text(&list, "\xff=1,2", 0, &problem), "UTF-8");
    FAILS(ps_targets_add_grid(&list, "101", 0, &problem), "up to 100");
    FAILS(ps_targets_add_grid(&list, "100", 0, &problem), "at most 10000");

    ps_tracker *tracker = tracker_of(point_at((ps_point){100, 100}, 0));
    FAILS(
        ps_tracker_push(tracker, &(ps_frame){.picture = dead_leaves(90, 120, 1)}, &last, &problem),
        "outside frame 0, which is 90x120");
    const ps_followed sound = play(tracker, 0, moving_frame(0));
    ps_followed states[] = {sound, sound, sound, sound};
    states[0].kind = PS_PLANE;
    states[1].centre.x = NAN;
    states[2].corners[3].y = INFINITY;
    states[3].confidence = 2;
    for (int i = 0; i < PS_COUNT(states); i++)
        FAILS(ps_followed_check(&list, &states[i], &problem), "out of range");
    OK(ps_followed_check(&list, &sound, &problem));
    ps_tracker_destroy(tracker);
    ps_targets_free(&list);
}

TEST_MAIN(CASE(targets_hide_behind_a_screen_and_come_back_without_drift),
          CASE(a_restored_tracker_goes_on_even_with_a_hidden_target),
          CASE(a_point_on_a_blank_spot_is_followed_out_of_the_picture_and_back),
          CASE(a_target_is_hidden_in_other_scenes_and_found_anywhere_in_its_own),
          CASE(a_covered_target_does_not_jump_to_its_twin),
          CASE(tracks_lead_to_a_target_in_a_turned_photograph),
          CASE(a_target_survives_a_change_of_size),
          CASE(a_correction_moves_a_target_to_another_point),
          CASE(new_weights_lose_no_target_even_while_it_is_hidden),
          CASE(bad_targets_and_states_are_refused))
