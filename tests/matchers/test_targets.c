/* Following chosen points and boxes through generated video, whose motion is known. */
#include "api/models.h"
#include "tests/support/moving.h"

static ps_frame_result last;

static ps_tracker *tracker_of(const ps_target *target)
{
    static ps_model *model;
    if (!model)
        OK(ps_model_open(&model, "fast", &problem));
    ps_tracker_setup setup = ps_tracker_setup_for(config_with(NULL), model, NULL);
    setup.targets_only = true;
    ps_tracker *tracker;
    OK(ps_tracker_create(&tracker, &setup, &problem));
    OK(ps_tracker_follow(tracker, target, &problem));
    return tracker;
}

static ps_followed show(ps_tracker *tracker, const ps_target *target, ps_frame frame)
{
    OK(ps_tracker_push(tracker, &frame, &last, &problem));
    return ps_target_report(target, last.targets);
}

static ps_followed play(ps_tracker *tracker, const ps_target *target, int number, ps_image picture)
{
    return show(tracker, target, (ps_frame){number, .picture = picture});
}

static ps_image look_at(const ps_image *scene, ps_point centre, float zoom, float turn)
{
    const view v = {centre, {CLIP_WIDTH / 2.f, CLIP_HEIGHT / 2.f}, zoom, turn};
    return render(scene, &v, CLIP_WIDTH, CLIP_HEIGHT);
}

static ps_target box_on_card(float side)
{
    const ps_point centre = card_view(0).to;
    return (ps_target){{centre.x - side / 2, centre.y - side / 2}, {side, side}, 0};
}

/* With `restores`, a new tracker takes over after every so many frames. */
static void pass_the_screen(const ps_target *target, bool on_card, float tolerance, int restores)
{
    const float margin = ps_target_is_box(target) ? 34 : 18;
    ps_tracker *tracker = tracker_of(target);
    int hidden = 0;
    ps_followed got = {0};
    for (int frame = 0; frame < MOVING_FRAMES; frame++) {
        const ps_image picture = moving_frame(frame);
        const ps_point truth =
            on_card ? card_view(frame).to : scene_point(ps_target_centre(target), 0, frame);
        got = play(tracker, target, frame, picture);
        if (fabsf(screen_distance(truth, frame)) > margin &&
            got.visible != (screen_distance(truth, frame) > 0))
            fail_at(__FILE__, __LINE__, "frame %d: a target %g wide is wrongly %s", frame,
                    target->size.x, got.visible ? "visible" : "hidden");
        hidden += !got.visible;
        const bool clear = screen_distance(truth, frame) > margin;
        BETWEEN(ps_apart(got.centre, truth), 0,
                clear         ? tolerance
                : got.visible ? 3
                : restores    ? 45
                              : 20);
        if (restores && frame % restores == 0) {
            ps_tracker *next = tracker_of(target);
            OK(ps_tracker_restore(next, &(ps_frame){frame, .picture = picture}, NULL, last.targets,
                                  &problem));
            ps_tracker_destroy(tracker);
            tracker = next;
        }
    }
    AT_LEAST(hidden, 4);
    CHECK(got.visible);
    if (on_card && ps_target_is_box(target)) {
        const view end = card_view(MOVING_FRAMES - 1);
        const ps_point top_right = {end.centre.x + target->size.x / 2,
                                    end.centre.y - target->size.y / 2};
        BETWEEN(ps_apart(got.corners[1], view_apply(&end, top_right)), 0, 3 * tolerance);
    }
    ps_tracker_destroy(tracker);
}

TEST(targets_hide_behind_a_screen_and_come_back_without_drift)
{
    const ps_target tight = box_on_card(CARD_SIDE), loose = box_on_card(1.4f * CARD_SIDE);
    /* The card all but touches this one. */
    pass_the_screen(&(ps_target){.corner = {205, 165}}, false, 1, 0);
    pass_the_screen(&(ps_target){.corner = card_view(0).to}, true, 0.4f, 0);
    pass_the_screen(&tight, true, 0.4f, 0);
    pass_the_screen(&loose, true, 2, 0);
}

TEST(a_restored_tracker_goes_on_even_with_a_hidden_target)
{
    const ps_target box = box_on_card(CARD_SIDE);
    pass_the_screen(&(ps_target){.corner = {205, 165}}, false, 1, 3);
    pass_the_screen(&box, true, 0.4f, 3);
}

TEST(a_point_on_a_blank_spot_is_followed_out_of_the_picture_and_back)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 4);
    for (int y = 325; y <= 375; y++)
        memset((uint8_t *)scene.pixels + y * WORLD + 325, 128, 51);
    const ps_target target = {.corner = {CLIP_WIDTH / 2.f, CLIP_HEIGHT / 2.f}};
    ps_tracker *tracker = tracker_of(&target);
    for (int frame = 0; frame <= 60; frame++) {
        const float pan = 105 * (1 - cosf((float)frame * PS_PI / 30));
        const ps_point truth = {target.corner.x - pan, target.corner.y};
        const ps_followed got =
            play(tracker, &target, frame, look_at(&scene, (ps_point){350 + pan, 350}, 1, 0));
        if (truth.x < -2 || truth.x > 25)
            CHECK(got.visible == (truth.x > 0));
        BETWEEN(ps_apart(got.centre, truth), 0, truth.x > 50 ? 0.4f : 10);
    }
    ps_tracker_destroy(tracker);
}

TEST(a_target_is_hidden_in_other_scenes_and_found_anywhere_in_its_own)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 5), other = dead_leaves(WORLD, WORLD, 6);
    const ps_target targets[] = {{{60, 50}, {0, 0}, 2}, {{35, 30}, {50, 40}, 2}};
    for (const ps_target *target = targets; target < targets + 2; target++) {
        ps_tracker *tracker = tracker_of(target);
        int frame = 0;
        for (; frame < 4; frame++) {
            const ps_followed got =
                play(tracker, target, frame, look_at(&scene, (ps_point){350, 350}, 1, 0));
            CHECK(got.visible == (frame >= 2) && got.started == got.visible);
            BETWEEN(ps_apart(got.centre, (ps_point){60, 50}), 0, 0.05);
        }
        for (; frame < 24; frame++) {
            const ps_point centre = {150 + 20 * (float)frame, 200 + 100 * (float)(frame % 4)};
            CHECK(!play(tracker, target, frame, look_at(&other, centre, 1, 0)).visible);
        }
        ps_followed got = {0};
        for (; frame < 28; frame++)
            got = play(tracker, target, frame, look_at(&scene, (ps_point){220, 270}, 1, 0));
        CHECK(got.visible);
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
    const ps_target target = {{40, 70}, {40, 40}, 0};
    ps_tracker *tracker = tracker_of(&target);
    CHECK(play(tracker, &target, 0, picture).visible);
    for (int y = 50; y < 130; y++)
        memset(pixels + y * CLIP_WIDTH + 20, 90, 80);
    for (int frame = 1; frame < 6; frame++)
        CHECK(!play(tracker, &target, frame, picture).visible);
    ps_tracker_destroy(tracker);
}

TEST(tracks_lead_to_a_target_in_a_turned_photograph)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 8);
    const ps_target target = {.corner = {140, 100}};
    const view turned = {{120, 90}, {120, 90}, 1.3f, 2};
    ps_tracker *tracker = tracker_of(&target);
    for (int frame = 0; frame < 2; frame++) {
        const ps_image picture =
            look_at(&scene, (ps_point){350, 350}, frame ? turned.zoom : 1, frame ? turned.turn : 0);
        const ps_followed got =
            show(tracker, &target, (ps_frame){frame, .still = true, .picture = picture});
        CHECK(got.visible);
        BETWEEN(ps_apart(got.centre, frame ? view_apply(&turned, target.corner) : target.corner), 0,
                0.3);
    }
    ps_tracker_destroy(tracker);
}

TEST(a_target_survives_a_change_of_size)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 9);
    const ps_target target = {{130, 40}, {60, 50}, 0};
    ps_tracker *tracker = tracker_of(&target);
    play(tracker, &target, 0, look_at(&scene, (ps_point){350, 350}, 1, 0));
    const view doubled = {{350, 350}, {CLIP_WIDTH, CLIP_HEIGHT}, 2, 0};
    const ps_followed got =
        play(tracker, &target, 1, render(&scene, &doubled, 2 * CLIP_WIDTH, 2 * CLIP_HEIGHT));
    CHECK(got.visible);
    BETWEEN(ps_apart(got.corners[2], (ps_point){380, 180}), 0, 0.5);
    CHECK(!play(tracker, &target, 2, (ps_image){scene.pixels, 1, 1, 1}).visible);
    ps_tracker_destroy(tracker);
}

TEST(bad_targets_and_states_are_refused)
{
    ps_target target;
    OK(ps_target_parse(&target, "-2.5,3,40,50@7", 1, &problem));
    CHECK(target.corner.x == -2.5f && target.size.y == 50 && target.frame == 7);
    static const char *const bad[] = {"",     "1",     "1,2,3",  "1,2,3,4,5", "1,,2",    "1,2,",
                                      "1,2@", "nan,2", "1,2@-1", "1,2@3@4",   "1,2@1.5", "1e9,2"};
    for (int i = 0; i < PS_COUNT(bad); i++)
        FAILS(ps_target_parse(&target, bad[i], 0, &problem), "is not X,Y");
    FAILS(ps_target_parse(&target, "1,2,30,0", 0, &problem), "at least 4 pixels");

    OK(ps_target_parse(&target, "100,100", 0, &problem));
    ps_tracker *tracker = tracker_of(&target);
    FAILS(
        ps_tracker_push(tracker, &(ps_frame){.picture = dead_leaves(90, 120, 1)}, &last, &problem),
        "outside frame 0, which is 90x120");
    const ps_frame frame = {.picture = moving_frame(0)};
    show(tracker, &target, frame);
    ps_target_state states[5];
    for (int i = 0; i < PS_COUNT(states); i++)
        states[i] = *last.targets;
    states[0].phase = 9;
    states[1].pose.centre.x = NAN;
    states[2].thumbnail_pose.across.x = 0;
    states[3].extent.spacing = INFINITY;
    for (int i = 0; i < 4; i++)
        FAILS(ps_tracker_restore(tracker, &frame, NULL, &states[i], &problem), "out of range");
    OK(ps_tracker_restore(tracker, &frame, NULL, &states[4], &problem));
    ps_tracker_destroy(tracker);
}

TEST_MAIN(CASE(targets_hide_behind_a_screen_and_come_back_without_drift),
          CASE(a_restored_tracker_goes_on_even_with_a_hidden_target),
          CASE(a_point_on_a_blank_spot_is_followed_out_of_the_picture_and_back),
          CASE(a_target_is_hidden_in_other_scenes_and_found_anywhere_in_its_own),
          CASE(a_covered_target_does_not_jump_to_its_twin),
          CASE(tracks_lead_to_a_target_in_a_turned_photograph),
          CASE(a_target_survives_a_change_of_size), CASE(bad_targets_and_states_are_refused))
