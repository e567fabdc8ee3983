/* The dense search with the shipped model, on generated grey video that it was not trained on. */
#include "matchers/dense/search.h"
#include "tests/support/dense.h"
#include "tests/support/moving.h"

enum { POINTS = 12, CLEAR = 12 /* pixels from an edge, beyond which the truth is plain */ };

typedef struct {
    ps_dense_model *model;
    ps_dense_search *search;
    ps_isa isa;
    ps_pyramid pyramids[2];
    int steps;
    ps_dense_point *points[POINTS];
} run;

static run *begin(ps_isa isa)
{
    run *r = scratch(1, sizeof *r);
    OK(ps_dense_model_open(&r->model, "dense", &problem));
    OK(ps_dense_search_create(&r->search, r->model, r->isa = isa, &problem));
    return r;
}

static void end(run *r)
{
    ps_dense_search_destroy(r->search);
    ps_dense_model_destroy(r->model);
    ps_pyramid_free(&r->pyramids[0]);
    ps_pyramid_free(&r->pyramids[1]);
}

static void step(run *r, ps_image picture, bool follows)
{
    ps_pyramid *now = &r->pyramids[r->steps % 2], *last = &r->pyramids[++r->steps % 2];
    OK(ps_pyramid_build(now, &picture, 1, r->isa, &problem));
    OK(ps_dense_search_step(r->search, &(ps_dense_frame){picture, 1, now, follows ? last : NULL},
                            &problem));
}

/* In frame 0, and well away from the card. */
static ps_point birthplace(int i)
{
    const int row = i / 3;
    return (ps_point){30 + 17 * (float)(i % 3), 60 + 23 * (float)row};
}

static ps_point truth(int i, int frame)
{
    return scene_point(birthplace(i), 0, frame);
}

static void add_points(run *r, ps_image picture, int frame)
{
    step(r, picture, false);
    for (int i = 0; i < POINTS; i++)
        OK(ps_dense_search_add(r->search, truth(i, frame), &r->points[i], &problem));
}

static bool holds(const ps_dense_point *point, ps_point place, float tolerance)
{
    return point->confidence >= PS_DENSE_VISIBLE && ps_apart(point->position, place) < tolerance;
}

static int count_held(const run *r, int frame)
{
    int held = 0;
    for (int i = 0; i < POINTS; i++)
        held += holds(r->points[i], truth(i, frame), 1);
    return held;
}

static void follow_behind_the_screen(int first, int last)
{
    run *r = begin(PS_ISA_AUTO);
    step(r, moving_frame(first), false);
    ps_point places[POINTS];
    for (int i = 0; i < POINTS; i++) {
        places[i] =
            ps_point_plus(birthplace(i), (ps_point){first < last ? 140 : 0, first < last ? 30 : 0});
        OK(ps_dense_search_add(r->search, places[i], &r->points[i], &problem));
    }
    int shown = 0, held = 0, covered = 0, claimed = 0;
    double error = 0;
    for (int frame = first; frame != last;) {
        frame += first < last ? 1 : -1;
        step(r, moving_frame(frame), true);
        for (int i = 0; i < POINTS; i++) {
            const ps_point place = scene_point(places[i], first, frame);
            const float distance = screen_distance(place, frame);
            covered += distance < -CLEAR;
            claimed += distance < -CLEAR && r->points[i]->confidence >= PS_DENSE_VISIBLE;
            const bool by_card = ps_apart(place, card_view(frame).to) < CARD_SIDE;
            if (distance < CLEAR || by_card || !ps_pyramid_holds(r->pyramids, place, CLEAR))
                continue;
            shown++;
            if (holds(r->points[i], place, 1)) {
                held++;
                error += ps_apart(r->points[i]->position, place);
            }
        }
    }
    printf("# held %d of %d to %.3f px; claimed %d of %d\n", held, shown, error / held, claimed,
           covered);
    AT_LEAST(covered, 5 * POINTS);
    AT_LEAST(held, 0.95 * shown);
    BETWEEN(claimed, 0, 0.05 * covered);
    BETWEEN(error / held, 0, 0.1);
    end(r);
}

TEST(points_are_exact_then_hidden_and_then_found_again)
{
    follow_behind_the_screen(0, 50);
}

TEST(so_they_are_in_reverse)
{
    follow_behind_the_screen(42, 0);
}

static ps_image shifted_scene(float x)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, 1);
    view camera = clip_view(0);
    camera.to.x += x;
    return render(&scene, &camera, CLIP_WIDTH, CLIP_HEIGHT);
}

TEST(a_cut_hides_them_and_only_helpers_stay_lost)
{
    enum { JUMP = 130 };
    for (int told = 0; told < 2; told++) {
        run *r = begin(PS_ISA_AUTO);
        add_points(r, shifted_scene(0), 0);
        step(r, dead_leaves(CLIP_WIDTH, CLIP_HEIGHT, 9), !told);
        int claimed = 0, found = 0;
        for (int i = 0; i < POINTS; i++)
            claimed += r->points[i]->confidence >= PS_DENSE_VISIBLE;
        step(r, shifted_scene(JUMP), !told);
        for (int i = 0; i < POINTS; i++)
            found += holds(r->points[i], ps_point_plus(birthplace(i), (ps_point){JUMP, 0}), 1);
        BETWEEN(claimed, 0, 1);
        AT_LEAST(found, POINTS - 2);
        end(r);
    }
    run *r = begin(PS_ISA_AUTO);
    const ps_point place = ps_point_plus(birthplace(4), (ps_point){JUMP, 0});
    step(r, shifted_scene(0), false);
    OK(ps_dense_search_add_helper(r->search, birthplace(4), r->points, &problem));
    step(r, shifted_scene(JUMP), false);
    CHECK(!holds(*r->points, place, 4));
    end(r);
}

TEST(a_point_goes_on_from_where_it_is_placed)
{
    run *r = begin(PS_ISA_AUTO);
    add_points(r, moving_frame(0), 0);
    step(r, moving_frame(5), false);
    OK(ps_dense_search_place(r->search, r->points[0], truth(7, 5), 1, &problem));
    OK(ps_dense_search_place(r->search, r->points[1], truth(1, 5), 0.9f, &problem));
    OK(ps_dense_search_place(r->search, r->points[2], (ps_point){-500, 0}, 0, &problem));
    CHECK(r->points[1]->confidence == 0.9f && r->points[2]->position.x == -500);
    FAILS(ps_dense_search_place(r->search, r->points[3], (ps_point){NAN, 0}, 1, &problem),
          "cannot be at");
    ps_dense_search_remove(r->points[4]);
    for (int frame = 6; frame < 9; frame++)
        step(r, moving_frame(frame), true);
    CHECK(holds(r->points[0], truth(7, 8), 0.5f));
    CHECK(holds(r->points[1], truth(1, 8), 0.5f) && holds(r->points[2], truth(2, 8), 0.5f));
    end(r);
}

TEST(new_weights_lose_no_point)
{
    run *r = begin(PS_ISA_AUTO);
    add_points(r, moving_frame(0), 0);
    /* Negated heads find as well, but nothing that was kept of the old features fits them. */
    ps_dense_model *other, *readerless;
    OK(ps_dense_model_open(&other, "dense", &problem));
    for (int level = 0; level < PS_DENSE_LEVELS; level++) {
        const ps_layer *head = &other->net.architecture.layers[other->heads[level] - 1];
        for (int i = 0; i < head->weight_count; i++)
            other->net.parameters[head->weights + i] *= -1;
        for (int i = 0; i < head->bias_count; i++)
            other->net.parameters[head->biases + i] *= -1;
    }
    OK(ps_dense_model_create(&readerless, SMALL_DENSE_NET, 1, &problem));
    FAILS(ps_dense_search_adopt(r->search, readerless, &problem), "needs a reader");
    OK(ps_dense_search_adopt(r->search, other, &problem));
    step(r, moving_frame(1), true);
    CHECK(count_held(r, 1) == POINTS);
    step(r, dead_leaves(CLIP_WIDTH, CLIP_HEIGHT, 9), false);
    OK(ps_dense_search_adopt(r->search, r->model, &problem));
    step(r, moving_frame(2), false);
    step(r, moving_frame(3), true);
    CHECK(count_held(r, 3) == POINTS);
    ps_dense_model_destroy(readerless);
    ps_dense_model_destroy(other);
    end(r);
}

TEST(frames_may_change_their_size)
{
    run *r = begin(PS_ISA_AUTO);
    const ps_image picture = moving_frame(0);
    const view larger = {{-0.5f, -0.5f}, {-0.5f, -0.5f}, 1.25f, 0};
    add_points(r, picture, 0);
    step(r, render(&picture, &larger, CLIP_WIDTH * 5 / 4, CLIP_HEIGHT * 5 / 4), true);
    int held = 0;
    for (int i = 0; i < POINTS; i++)
        held += holds(r->points[i], view_apply(&larger, birthplace(i)), 1);
    AT_LEAST(held, POINTS - 1);
    for (int side = 1; side < 40; side += 13) {
        step(r, (ps_image){picture.pixels, side, 40 - side, picture.stride}, true);
        OK(ps_dense_search_add(r->search, (ps_point){0, 0}, &(ps_dense_point *){NULL}, &problem));
    }
    step(r, picture, true);
    step(r, picture, true);
    AT_LEAST(count_held(r, 0), POINTS - 1);
    end(r);
}

static void count_candidate(void *count, const ps_dense_point *point, const ps_candidate *candidate)
{
    (void)point;
    (void)candidate;
    ++*(int *)count;
}

TEST(hidden_points_have_a_bounded_cost)
{
    enum { MANY = 2000 };
    run *r = begin(PS_ISA_AUTO);
    step(r, moving_frame(0), false);
    for (int i = 0; i < MANY; i++) {
        OK(ps_dense_search_add(r->search, birthplace(i % POINTS), r->points, &problem));
        OK(ps_dense_search_place(r->search, *r->points, birthplace(i % POINTS), 0, &problem));
    }
    int candidates = 0;
    ps_dense_search_watch(r->search, count_candidate, &candidates);
    step(r, dead_leaves(CLIP_WIDTH, CLIP_HEIGHT, 9), true);
    BETWEEN(candidates, 50, MANY / 2.0);
    end(r);
}

TEST(instruction_sets_agree_and_runs_repeat)
{
    enum { RUNS = 3 };
    run *runs[RUNS] = {begin(PS_ISA_AUTO), begin(PS_ISA_AUTO), begin(PS_ISA_C)};
    for (int k = 0; k < RUNS; k++) {
        add_points(runs[k], moving_frame(0), 0);
        step(runs[k], moving_frame(1), true);
    }
    for (int i = 0; i < POINTS; i++)
        for (int k = 1; k < RUNS; k++) {
            const ps_dense_point *a = runs[0]->points[i], *b = runs[k]->points[i];
            BETWEEN(ps_apart(a->position, b->position) + fabsf(a->confidence - b->confidence), 0,
                    0.01 * (k - 1));
        }
    for (int k = 0; k < RUNS; k++)
        end(runs[k]);
}

TEST_MAIN(CASE(points_are_exact_then_hidden_and_then_found_again), CASE(so_they_are_in_reverse),
          CASE(a_cut_hides_them_and_only_helpers_stay_lost),
          CASE(a_point_goes_on_from_where_it_is_placed), CASE(new_weights_lose_no_point),
          CASE(frames_may_change_their_size), CASE(hidden_points_have_a_bounded_cost),
          CASE(instruction_sets_agree_and_runs_repeat))
