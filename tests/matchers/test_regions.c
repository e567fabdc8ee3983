/* Following boxes and planes through generated video, whose motion is known. */
#include "matchers/regions/pose.h"
#include "matchers/regions/region.h"
#include "matchers/targets/list.h"
#include "tests/support/moving.h"

enum { WIDTH = CLIP_WIDTH, HEIGHT = CLIP_HEIGHT };

typedef struct {
    ps_dense_search *search;
    ps_regions *regions;
    ps_pyramid pyramids[2];
    int frames;
} player;

static const ps_dense_model *shipped(void)
{
    static ps_dense_model *model;
    if (!model)
        OK(ps_dense_model_open(&model, "dense", &problem));
    return model;
}

static player *open_player(void)
{
    player *p = scratch(1, sizeof *p);
    OK(ps_dense_search_create(&p->search, shipped(), PS_ISA_AUTO, &problem));
    OK(ps_regions_create(&p->regions, shipped(), PS_ISA_AUTO, &problem));
    return p;
}

static void close_player(player *p)
{
    ps_regions_destroy(p->regions);
    ps_dense_search_destroy(p->search);
    ps_pyramid_free(&p->pyramids[0]);
    ps_pyramid_free(&p->pyramids[1]);
}

static void show(player *p, ps_image grey, ps_image colour, int channels, bool follows)
{
    ps_pyramid *now = &p->pyramids[p->frames % 2];
    const ps_pyramid *last = p->frames++ && follows ? &p->pyramids[p->frames % 2] : NULL;
    OK(ps_pyramid_build(now, &grey, 1, PS_ISA_AUTO, &problem));
    OK(ps_dense_search_step(p->search, &(ps_dense_frame){colour, channels, now, last}, &problem));
    OK(ps_regions_step(p->regions, &(ps_region_frame){now, last, p->search}, &problem));
}

static void play(player *p, ps_image grey)
{
    show(p, grey, grey, 1, true);
}

static const ps_region *add(player *p, ps_region_kind kind, const ps_point corners[4])
{
    const ps_region *region;
    OK(ps_regions_add(p->regions, kind, corners, &region, &problem));
    return region;
}

typedef struct {
    ps_point corners[4];
} quad;

/* Of a square around a point of a scene, in a view of that. */
static quad square_in(view v, ps_point centre, float side)
{
    quad q;
    for (int k = 0; k < 4; k++)
        q.corners[k] =
            view_apply(&v, ps_point_plus(centre, ps_corner_of((ps_point){side / 2, side / 2}, k)));
    return q;
}

static quad card_in(int frame)
{
    return square_in(card_view(frame), card_view(frame).centre, CARD_SIDE);
}

static float worst_corner(const ps_region *region, quad truth)
{
    float worst = 0;
    for (int k = 0; k < 4; k++)
        worst = fmaxf(worst, ps_apart(region->corners[k], truth.corners[k]));
    return worst;
}

static bool is_visible(const ps_region *region)
{
    return region->confidence >= 0.5f;
}

static view facing(ps_point centre, float zoom, float turn)
{
    return (view){centre, {WIDTH / 2.f, HEIGHT / 2.f}, zoom, turn};
}

static void play_view(player *p, const ps_image *scene, view v)
{
    play(p, render(scene, &v, WIDTH, HEIGHT));
}

enum { POSTER_FRAMES = 60, ROOM_WIDTH = 400, ROOM_HEIGHT = 300, POST_WIDTH = 50 };

/* From the poster's pixels, counted from its middle, to the picture. */
static ps_matrix3 poster_pose(int frame)
{
    const double phase = 2 * M_PI * frame / POSTER_FRAMES, turn = 50 * M_PI / 180 * sin(phase);
    const ps_matrix3 camera = {{400, 0, ROOM_WIDTH / 2., 0, 400, ROOM_HEIGHT / 2., 0, 0, 1}},
                     placed = {{cos(turn), 0, 25 * sin(2 * phase), 0, 1, 10 * sin(phase), sin(turn),
                                0, 440}};
    return ps_matrix3_multiply(&camera, &placed);
}

static ps_image poster_frame(int frame, ps_point half)
{
    static ps_image wall, poster, post;
    if (!wall.pixels) {
        wall = dead_leaves(ROOM_WIDTH, ROOM_HEIGHT, 11);
        poster = dead_leaves(2 * (int)half.x, 2 * (int)half.y, 12);
        post = dead_leaves(POST_WIDTH, ROOM_HEIGHT, 13);
    }
    const ps_matrix3 pose = poster_pose(frame), back = ps_matrix3_adjugate(&pose);
    const float light = 0.85f + 0.15f * cosf((float)frame / 5);
    uint8_t *pixels = scratch(ROOM_WIDTH, ROOM_HEIGHT);
    ps_random random = {(uint64_t)frame};
    for (int y = 0, i = 0; y < ROOM_HEIGHT; y++)
        for (int x = 0; x < ROOM_WIDTH; x++, i++) {
            float grey = 0;
            for (int k = 0; k < 4; k++) {
                const ps_point within = ps_corner_of((ps_point){0.25f, 0.25f}, k),
                               on = ps_point_plus(
                                   ps_pose_near(
                                       &back, (ps_point){(float)x + within.x, (float)y + within.y})
                                       .centre,
                                   half);
                const bool hit = on.x >= 0 && on.x < 2 * half.x && on.y >= 0 && on.y < 2 * half.y;
                grey += hit ? light * (float)poster.pixels[(int)on.y * poster.stride + (int)on.x]
                            : (float)wall.pixels[i];
            }
            const int column = x - 20 - 5 * frame;
            pixels[i] = (uint8_t)ps_clamp((column >= 0 && column < POST_WIDTH
                                               ? post.pixels[y * POST_WIDTH + column]
                                               : (int)(grey / 4)) +
                                              ps_random_below(&random, 9) - 4,
                                          0, 255);
        }
    return (ps_image){pixels, ROOM_WIDTH, ROOM_HEIGHT, ROOM_WIDTH};
}

TEST(a_poster_that_turns_behind_a_post_is_held_to_half_a_pixel)
{
    const ps_point half = {120, 85};
    player *p = open_player();
    const ps_region *plane = NULL;
    float errors[POSTER_FRAMES];
    for (int frame = 0; frame < POSTER_FRAMES; frame++) {
        const ps_matrix3 pose = poster_pose(frame);
        quad truth;
        ps_pose_corners(&pose, half, truth.corners);
        play(p, poster_frame(frame, half));
        plane = plane ? plane : add(p, PS_REGION_PLANE, truth.corners);
        CHECK(is_visible(plane));
        BETWEEN(errors[frame] = worst_corner(plane, truth), 0, 2);
        BETWEEN(ps_apart(plane->centre, ps_pose_middle(&pose).centre), 0, 0.5);
    }
    const float median = ps_median(errors, POSTER_FRAMES);
    qsort(errors, POSTER_FRAMES, sizeof *errors, ps_ascending_floats);
    printf("# the worst corner is off by %.2f px in the median frame, and %.2f at most\n", median,
           errors[POSTER_FRAMES - 1]);
    BETWEEN(median, 0, 0.5);
    close_player(p);
}

TEST(a_plane_is_followed_out_of_the_picture_and_back)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 4);
    const ps_point centre = {250, 350};
    player *p = open_player();
    const ps_region *plane = NULL;
    for (int frame = 0; frame <= 40; frame++) {
        const float pan = 110 * (1 - cosf((float)frame * PS_PI / 20));
        const view v = facing((ps_point){centre.x + pan, centre.y}, 1, 0);
        const quad truth = square_in(v, centre, 100);
        play_view(p, &scene, v);
        plane = plane ? plane : add(p, PS_REGION_PLANE, truth.corners);
        const float shown = truth.corners[1].x;
        if (shown < 0 || shown > 45)
            CHECK(is_visible(plane) == (shown > 0));
        BETWEEN(worst_corner(plane, truth), 0, shown > 100 ? 0.2 : shown > 45 ? 1.5 : 10);
    }
    close_player(p);
}

TEST(a_plane_is_held_from_four_times_as_near_to_three_times_as_far)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 14);
    const ps_point centre = {350, 350};
    player *p = open_player();
    const ps_region *plane = NULL;
    for (int frame = 0; frame <= 60; frame++) {
        const float wave = sinf((float)frame * PS_PI / 30), zoom = powf(wave > 0 ? 4 : 3, wave);
        const view v = facing(centre, zoom, (float)frame / 20);
        play_view(p, &scene, v);
        plane = plane ? plane : add(p, PS_REGION_PLANE, square_in(v, centre, 120).corners);
        CHECK(is_visible(plane));
        BETWEEN(worst_corner(plane, square_in(v, centre, 120)), 0,
                zoom < 2.5f ? 0.5 : 3); /* by then the corners are far outside the picture */
    }
    close_player(p);
}

/* With `resumes`, a new set takes over in that frame, as after a crash. */
static void pass_the_screen(ps_region_kind kind, int resumes)
{
    player *p = open_player();
    const ps_region *region = NULL;
    int hidden = 0;
    for (int frame = 0; frame < MOVING_FRAMES; frame++) {
        play(p, moving_frame(frame));
        region = region ? region : add(p, kind, card_in(0).corners);
        if (frame && frame == resumes) {
            const ps_region last = *region;
            close_player(p);
            play(p = open_player(), moving_frame(0));
            region = add(p, kind, card_in(0).corners);
            show(p, moving_frame(frame), moving_frame(frame), 1, false);
            OK(ps_regions_place(p->regions, region, last.corners, last.confidence, &problem));
        }
        const float clear = screen_distance(card_view(frame).to, frame);
        if (fabsf(clear) > 34 && is_visible(region) != (clear > 0))
            fail_at(__FILE__, __LINE__, "frame %d has the confidence %g", frame,
                    region->confidence);
        hidden += !is_visible(region);
        BETWEEN(worst_corner(region, card_in(frame)), 0,
                clear > 34           ? 1
                : is_visible(region) ? 8
                                     : 30);
    }
    AT_LEAST(hidden, 4);
    close_player(p);
}

TEST(a_card_hides_behind_a_screen_and_comes_back_without_drift)
{
    pass_the_screen(PS_REGION_BOX, 0);
    pass_the_screen(PS_REGION_PLANE, 0);
}

TEST(a_hidden_region_is_resumed_from_its_birth_and_its_last_place)
{
    pass_the_screen(PS_REGION_BOX, 35);
    pass_the_screen(PS_REGION_PLANE, 35);
}

/* A reddish blob that swells, flattens and swirls, over a greenish scene. Returns its half size. */
static ps_point play_blob(player *p, int frame, ps_point centre)
{
    static ps_image scene, skin;
    if (!scene.pixels) {
        scene = dead_leaves(WIDTH, HEIGHT, 15);
        skin = dead_leaves(128, 128, 16);
    }
    const float t = (float)frame;
    const ps_point half = {20 + t / 4, 24 - 6 * sinf(t / 20)};
    uint8_t *rgb = scratch((size_t)WIDTH * HEIGHT, 3), *grey = scratch(WIDTH, HEIGHT);
    for (int y = 0, i = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++, i++) {
            const float u = ((float)x - centre.x) / half.x, v = ((float)y - centre.y) / half.y;
            const bool inside = u * u + v * v < 1;
            grey[i] = !inside ? scene.pixels[i]
                              : skin.pixels[(int)(64 + 24 * v + 8 * sinf(4 * u + t / 3)) * 128 +
                                            (int)(64 + 24 * u + 8 * sinf(4 * v - t / 4))];
            rgb[3 * i] = (uint8_t)ps_clamp(grey[i] + (inside ? 40 : -20), 0, 255);
            rgb[3 * i + 1] = (uint8_t)ps_clamp(grey[i] + (inside ? -20 : 10), 0, 255);
            rgb[3 * i + 2] = grey[i];
        }
    show(p, (ps_image){grey, WIDTH, HEIGHT, WIDTH},
         (ps_image){rgb, WIDTH, HEIGHT, 3 * (ptrdiff_t)WIDTH}, 3, true);
    return half;
}

TEST(a_box_follows_what_changes_its_form)
{
    player *p = open_player();
    const ps_region *box = NULL;
    for (int frame = 0; frame < 50; frame++) {
        const ps_point centre = {50 + 3 * (float)frame, 90 + 40 * sinf((float)frame / 7)},
                       half = play_blob(p, frame, centre);
        quad truth;
        for (int k = 0; k < 4; k++)
            truth.corners[k] = ps_point_plus(centre, ps_corner_of(half, k));
        box = box ? box : add(p, PS_REGION_BOX, truth.corners);
        CHECK(is_visible(box));
        BETWEEN(worst_corner(box, truth), 0, half.x / 2);
        if (frame == 30) { /* a frame of something else, as in a flash or a dropout */
            play(p, dead_leaves(WIDTH, HEIGHT, 17));
            CHECK(!is_visible(box));
        }
    }
    close_player(p);
}

static const ps_point landmark = {300, 320};

/* Starts a box and a plane on the landmark. */
static player *open_on(const ps_image *scene, const ps_region *both[2])
{
    const view v = facing((ps_point){350, 350}, 1, 0);
    player *p = open_player();
    play_view(p, scene, v);
    both[0] = add(p, PS_REGION_BOX, square_in(v, landmark, 50).corners);
    both[1] = add(p, PS_REGION_PLANE, square_in(v, landmark, 50).corners);
    return p;
}

static void check_found(const ps_region *both[2], view v)
{
    for (int k = 0; k < 2; k++) {
        CHECK(is_visible(both[k]));
        BETWEEN(worst_corner(both[k], square_in(v, landmark, 50)), 0, 1);
    }
}

TEST(hidden_regions_keep_their_size_and_are_found_after_a_cut_and_other_weights)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 5), other = dead_leaves(WORLD, WORLD, 6);
    const ps_region *both[2];
    player *p = open_on(&scene, both);
    for (int frame = 0; frame < 24; frame++) {
        play_view(p, &other, facing((ps_point){350, 350}, powf(1.04f, (float)frame), 0));
        for (int k = 0; k < 2; k++) {
            CHECK(!is_visible(both[k]));
            NEAR(ps_apart(both[k]->corners[0], both[k]->corners[1]), 50, 0.01);
        }
    }
    OK(ps_regions_adopt(p->regions, shipped(), &problem));
    const view back = facing((ps_point){240, 280}, 1.1f, 0.1f);
    for (int frame = 0; frame < 4; frame++)
        play_view(p, &scene, back);
    check_found(both, back);
    close_player(p);
}

TEST(regions_are_found_in_a_turned_photograph_and_at_another_size)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 8);
    const ps_region *both[2];
    player *p = open_on(&scene, both);
    const view turned = facing((ps_point){320, 330}, 1.15f, 2),
               doubled = {turned.centre, {WIDTH, HEIGHT}, 2 * turned.zoom, turned.turn};
    const ps_image photograph = render(&scene, &turned, WIDTH, HEIGHT);
    show(p, photograph, photograph, 1, false);
    check_found(both, turned);
    play(p, render(&scene, &doubled, 2 * WIDTH, 2 * HEIGHT));
    check_found(both, doubled);
    play(p, (ps_image){scene.pixels, 1, 1, 1});
    CHECK(!is_visible(both[0]) && !is_visible(both[1]));
    play(p, photograph);
    check_found(both, turned);
    close_player(p);
}

TEST(a_covered_box_does_not_jump_to_its_twin_until_it_is_put_there)
{
    const ps_image picture = dead_leaves(WIDTH, HEIGHT, 7);
    const view same = {.zoom = 1};
    uint8_t *pixels = (uint8_t *)picture.pixels;
    for (int y = 50; y < 130; y++)
        memcpy(pixels + y * WIDTH + 140, pixels + y * WIDTH + 20, 80);
    player *p = open_player();
    play(p, picture);
    const ps_region *box = add(p, PS_REGION_BOX, square_in(same, (ps_point){60, 90}, 40).corners);
    for (int y = 50; y < 130; y++)
        memset(pixels + y * WIDTH + 20, 90, 80);
    for (int frame = 1; frame < 8; frame++) {
        play(p, picture);
        CHECK(!is_visible(box));
    }
    const quad twin = square_in(same, (ps_point){180, 90}, 40);
    OK(ps_regions_place(p->regions, box, twin.corners, 1, &problem));
    play(p, picture);
    CHECK(is_visible(box));
    BETWEEN(worst_corner(box, twin), 0, 0.5);
    close_player(p);
}

TEST(a_corrected_region_keeps_its_new_corners)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 10);
    const ps_point moved = {landmark.x + 3, landmark.y - 2};
    const ps_region *both[2];
    player *p = open_on(&scene, both);
    for (int frame = 1; frame < 6; frame++) {
        const view v = facing((ps_point){350 - 3 * (float)frame, 350}, 1, 0);
        const quad wanted = square_in(v, moved, 54);
        play_view(p, &scene, v);
        for (int k = 0; k < 2; k++) {
            if (frame == 1)
                OK(ps_regions_place(p->regions, both[k], wanted.corners, 1, &problem));
            BETWEEN(worst_corner(both[k], wanted), 0, 0.5);
        }
    }
    close_player(p);
}

TEST(odd_corners_are_followed_and_bad_ones_refused)
{
    static const quad bad[] = {{{{10, 10}, {10, 50}, {50, 50}, {50, 10}}},
                               {{{10, 10}, {50, 10}, {10, 50}, {50, 50}}},
                               {{{10, 10}, {50, 10}, {20, 20}, {10, 50}}},
                               {{{10, 10}, {50, 10}, {50, 10}, {10, 10}}},
                               {{{10, 10}, {50, 10}, {50, NAN}, {10, 50}}},
                               {{{10, 10}, {1e30f, 10}, {50, 50}, {10, 50}}}},
                      odd[] = {{{{10, 10}, {11, 10}, {11, 11}, {10, 11}}},
                               {{{0, 80}, {240, 80}, {240, 82}, {0, 82}}},
                               {{{-9e4f, -9e4f}, {9e4f, -9e4f}, {9e4f, 9e4f}, {-9e4f, 9e4f}}},
                               {{{500, 500}, {550, 500}, {550, 550}, {500, 550}}},
                               {{{100, 20}, {102, 20}, {230, 170}, {-30, 170}}}};
    enum { COUNT = 2 * PS_COUNT(odd) };
    const ps_region *regions[COUNT];
    player *p = open_player();
    play(p, moving_frame(0));
    for (int i = 0; i < COUNT; i++)
        regions[i] = add(p, i % 2 ? PS_REGION_PLANE : PS_REGION_BOX, odd[i / 2].corners);
    for (int i = 0; i < PS_COUNT(bad); i++) {
        FAILS(ps_regions_add(p->regions, PS_REGION_PLANE, bad[i].corners, regions, &problem),
              "convex");
        FAILS(ps_regions_place(p->regions, *regions, bad[i].corners, 1, &problem), "convex");
    }
    for (int frame = 1; frame < COUNT; frame++) {
        play(p, moving_frame(frame));
        for (int i = 0; i <= COUNT - frame; i++) {
            CHECK(ps_corners_are_sound(regions[i]->corners));
            BETWEEN(regions[i]->confidence, 0, 1);
        }
        ps_regions_remove(p->regions, regions[COUNT - frame]);
    }
    close_player(p);
}

TEST(there_is_a_limit_on_boxes_and_planes)
{
    ps_target_list list = {0};
    ps_query box, point;
    OK(ps_query_make(&box, (double[]){10, 10, 20, 20}, 4, 0, &problem));
    OK(ps_query_make(&point, (double[]){10, 10}, 2, 0, &problem));
    for (int i = 0; i < PS_MAX_REGIONS; i++)
        OK(ps_targets_add(&list, NULL, box, &problem));
    FAILS(ps_targets_add(&list, NULL, box, &problem), "at most 1000 boxes and planes");
    OK(ps_targets_add(&list, NULL, point, &problem));
    ps_targets_free(&list);
}

TEST_MAIN(CASE(a_poster_that_turns_behind_a_post_is_held_to_half_a_pixel),
          CASE(a_plane_is_followed_out_of_the_picture_and_back),
          CASE(a_plane_is_held_from_four_times_as_near_to_three_times_as_far),
          CASE(a_card_hides_behind_a_screen_and_comes_back_without_drift),
          CASE(a_hidden_region_is_resumed_from_its_birth_and_its_last_place),
          CASE(a_box_follows_what_changes_its_form),
          CASE(hidden_regions_keep_their_size_and_are_found_after_a_cut_and_other_weights),
          CASE(regions_are_found_in_a_turned_photograph_and_at_another_size),
          CASE(a_covered_box_does_not_jump_to_its_twin_until_it_is_put_there),
          CASE(a_corrected_region_keeps_its_new_corners),
          CASE(odd_corners_are_followed_and_bad_ones_refused),
          CASE(there_is_a_limit_on_boxes_and_planes))
