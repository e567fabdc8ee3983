/* The dense model's labels, gradients and runs. */
#include "core/blas.h"
#include "learners/dense/animation.h"
#include "learners/dense/reader.h"
#include "learners/dense/rivals.h"
#include "learners/dense/run.h"
#include "tests/support/dense.h"
#include "tests/support/gradient.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"

enum { FRAMES = 7, BATCH = 2, AREA = PS_DENSE_CROP * PS_DENSE_CROP };

static ps_footage *generated_footage(void)
{
    ps_footage *footage;
    OK(ps_footage_create(&footage, PS_ISA_AUTO, &problem));
    const ps_image scene = dead_leaves(WORLD, WORLD, 1);
    uint8_t *rgb = scratch(3 * (size_t)CLIP_WIDTH, CLIP_HEIGHT);
    for (int frame = 0; frame < FRAMES; frame++) {
        const view camera = clip_view(frame);
        const ps_image grey = render(&scene, &camera, CLIP_WIDTH, CLIP_HEIGHT);
        for (int i = 0; i < 3 * CLIP_WIDTH * CLIP_HEIGHT; i++)
            rgb[i] = grey.pixels[i / 3];
        CHECK(ps_footage_next(footage));
        OK(ps_footage_add(footage,
                          &(ps_image){rgb, CLIP_WIDTH, CLIP_HEIGHT, 3 * (ptrdiff_t)CLIP_WIDTH},
                          &problem));
    }
    OK(ps_footage_end_clip(footage, &problem));
    return footage;
}

TEST(chains_that_close_a_cycle_are_true)
{
    ps_footage *footage = generated_footage();
    const ps_frame_pair *pairs = ps_footage_draw(footage, &(ps_random){1})->pairs;
    const ps_size full = {CLIP_WIDTH, CLIP_HEIGHT}, size = ps_dense_size(CLIP_WIDTH, CLIP_HEIGHT);
    const view starts[] = {clip_view(0), clip_view((FRAMES - 1) / 3)}, last = clip_view(FRAMES - 1);
    for (int v = 0; v < PS_COUNT(starts); v++) {
        AT_LEAST(pairs[v].count, 100);
        for (int i = 0; i < pairs[v].count; i++) {
            const ps_point *places = pairs[v].matches[i].places;
            const ps_point end =
                view_apply(&last, view_undo(&starts[v], ps_point_resized(places[0], size, full)));
            BETWEEN(ps_apart(end, ps_point_resized(places[1], size, full)), 0, 1.5);
        }
    }
    ps_footage_destroy(footage);
}

TEST(a_mark_is_located_on_what_was_drawn_in_front)
{
    ps_footage *footage = generated_footage();
    ps_animation *animation = scratch(1, sizeof *animation);
    float *canvas = scratch(AREA, sizeof(float) * PS_CANVAS_FLOATS);
    uint8_t *rgb = scratch(AREA, 3), *fronts = scratch(AREA, 2);
    ps_random random = {1};
    int inside = 0, agreed = 0, hidden = 0;
    for (int round = 0; round < 20; round++) {
        ps_animation_invent(animation, footage, (ps_size){PS_DENSE_CROP, PS_DENSE_CROP}, 30,
                            &random);
        ps_animation_draw(animation, 9, canvas, rgb, fronts + AREA);
        ps_animation_draw(animation, 0, canvas, rgb, fronts);
        for (int i = 0; i < 40; i++) {
            const ps_mark mark = ps_animation_pick(animation, 0, rgb, fronts, &random);
            ps_point at;
            const bool shows = ps_animation_locate(animation, mark, 9, &at);
            if (fminf(at.x, at.y) < 0 || fmaxf(at.x, at.y) > PS_DENSE_CROP - 1)
                continue;
            inside++;
            hidden += !shows;
            agreed += shows ==
                      (fronts[AREA + lrintf(at.y) * PS_DENSE_CROP + lrintf(at.x)] == mark.sprite);
        }
    }
    AT_LEAST(hidden, 0.08 * inside);
    AT_LEAST(agreed, 0.97 * inside);
    ps_footage_destroy(footage);
}

typedef struct {
    ps_dense_model *model;
    ps_thread_pool *pool;
    ps_dense_trainer *trainer;
    ps_dense_pair pairs[BATCH];
    const float *gradient;
} training;

static training *begin(int threads)
{
    training *t = scratch(1, sizeof *t);
    const ps_optimizer_config adam = {
        .kind = PS_OPTIMIZER_ADAM, .rate = 0.02f, .momentum = 0.9f, .decay = 0.99f};
    OK(ps_dense_model_create(&t->model, SMALL_DENSE_NET, 1, &problem));
    OK(ps_thread_pool_create(&t->pool, threads, &problem));
    OK(ps_dense_trainer_create(&t->trainer, t->model, BATCH, &adam, t->pool, &problem));
    ps_footage *footage = generated_footage();
    ps_random random = {2};
    for (int i = 0; i < BATCH; i++) {
        ps_dense_pair_invent(&t->pairs[i], footage, i,
                             scratch(AREA, sizeof(float) * PS_CANVAS_FLOATS), &random);
        AT_LEAST(t->pairs[i].count, 20);
        t->pairs[i].count = 20;
    }
    t->pairs->matches->hidden[0] = false;
    t->pairs->matches->hidden[1] = true;
    ps_footage_destroy(footage);
    return t;
}

static void end(training *t)
{
    ps_dense_trainer_destroy(t->trainer);
    ps_thread_pool_destroy(t->pool);
    ps_dense_model_destroy(t->model);
}

static double loss_of(void *context)
{
    training *t = context;
    double losses[PS_DENSE_LEVELS];
    t->gradient = ps_dense_trainer_measure(t->trainer, t->pairs, 1, losses);
    return losses[0] + losses[1] + losses[2];
}

static void check_net_gradient(training *t)
{
    const ps_architecture *architecture = &t->model->net.architecture;
    const size_t size = sizeof(float) * architecture->parameter_count;
    loss_of(t);
    const float *gradient = memcpy(scratch(size, 1), t->gradient, size);
    for (int i = 0; i < architecture->layer_count; i++) {
        const ps_layer *layer = &architecture->layers[i];
        if (layer->weight_count)
            check_gradient(text("layer %d", i), loss_of, t,
                           t->model->net.parameters + layer->weights, gradient + layer->weights,
                           layer->weight_count, layer->weight_count / 3 | 1);
    }
    end(t);
}

TEST(the_net_has_the_gradient_of_finite_differences)
{
    check_net_gradient(begin(1));
}

TEST(rivals_add_to_the_loss_and_have_their_gradient)
{
    training *t = begin(1);
    OK(ps_dense_trainer_seek_rivals(t->trainer, &problem));
    const double without = loss_of(t);
    t->pairs[0].matches[1].absent_from = 1 << 2 | 1 << 3;
    t->pairs[1].matches[0].absent_from = 1 << 1;
    CHECK(loss_of(t) > without);
    check_net_gradient(t);
}

TEST(a_rival_is_the_likest_place_of_the_views_that_do_not_show_the_point)
{
    enum { SIDE = PS_DENSE_CROP / 8, CELLS = SIDE * SIDE, CHANNELS = 16 };
    ps_dense_pair *pairs = scratch(2, sizeof *pairs);
    float *units = scratch((size_t)4 * CELLS * CHANNELS, sizeof *units);
    ps_rivals rivals[2];
    pairs->count = 2;
    pairs->matches[0] = pairs->matches[1] = (ps_dense_match){.places = {{16, 8}}};
    pairs->matches[0].absent_from = 1 << 3;
    units[(SIDE + 2) * CHANNELS] = units[(2 * CELLS + 7) * CHANNELS] = 1;
    units[(3 * CELLS + 3 * SIDE + 5) * CHANNELS] = 0.5f;
    OK(ps_blas_prepare(1, &problem));
    ps_dense_find_rivals(pairs, 2, units, CHANNELS, rivals);
    const ps_rival found = rivals[0][0][0];
    CHECK(found.view == 3 && found.place.x == 40 && found.place.y == 24);
    assert_int_equal(rivals[0][1][0].view, -1);
}

TEST(updates_lower_the_loss_alike_on_any_threads)
{
    training *one = begin(1), *three = begin(3);
    const double before = loss_of(one);
    for (int i = 0; i < 10; i++) {
        double losses[PS_DENSE_LEVELS];
        OK(ps_dense_trainer_step(one->trainer, one->pairs, 1, 1, losses, &problem));
        OK(ps_dense_trainer_step(three->trainer, three->pairs, 1, 1, losses, &problem));
    }
    BETWEEN(loss_of(one), 0, 0.85 * before);
    CHECK(loss_of(one) == loss_of(three));
    end(one);
    end(three);
}

typedef struct {
    ps_reader_example example;
    float *readings;
} reading;

static double reader_loss(void *context)
{
    const reading *r = context;
    return ps_reader_loss(&r->example, r->readings, (float[PS_READINGS]){0});
}

TEST(so_has_the_loss_of_the_reader)
{
    ps_random random = {1};
    for (int round = 0; round < 8; round++) {
        reading r = {{.truth = {3 * (float)round, 0.5f}, .visible = round % 2},
                     random_floats(PS_READINGS, 2, &random)};
        memcpy(r.example.offsets, random_floats((size_t)2 * PS_ESTIMATES, 4, &random),
               sizeof r.example.offsets);
        float gradient[PS_READINGS];
        ps_reader_loss(&r.example, r.readings, gradient);
        check_gradient("reader", reader_loss, &r, r.readings, gradient, PS_READINGS, 1);
    }
}

static void advance(const ps_dense_run_config *config, const ps_footage *footage, int from, int to,
                    const char *path)
{
    ps_dense_run *run;
    OK(ps_dense_run_open(&run, config, footage, "checkpoint", &problem));
    CHECK(ps_dense_run_tell(run).step == from);
    for (int step = from; step < to; step++)
        OK(ps_dense_run_advance(run, &problem));
    OK(path ? ps_dense_run_finish(run, path, &problem) : ps_dense_run_checkpoint(run, &problem));
    ps_dense_run_destroy(run);
}

TEST(a_resumed_run_ends_as_an_unbroken_one)
{
    ps_footage *footage = generated_footage();
    ps_dense_run_config config = {
        {.layers = SMALL_DENSE_NET, .batch = 1, .videos = 1, .rate = 0.01f, .real = 1},
        .steps = 10,
        .isa = PS_ISA_AUTO,
        .threads = 1};
    advance(&config, footage, 0, 10, "whole");
    advance(&config, footage, 0, 4, NULL);
    config.seed++;
    FAILS(ps_dense_run_open(&(ps_dense_run *){NULL}, &config, footage, "checkpoint", &problem),
          "other footage or settings");
    config.seed--;
    advance(&config, footage, 4, 10, "resumed");
    CHECK(same_contents("whole", "resumed") && !ps_file_exists("checkpoint"));
    ps_footage_destroy(footage);
}

TEST(the_command_trains_a_model_that_it_knows)
{
    save_clip("clip.y4m", 4, 1);
    expect_status(
        0,
        "patchstream train clip.y4m --config dense-model --out m --steps 1 "
        "--set dense_training.videos=1 --set dense_training.batch=1 && patchstream model info m");
    CHECK(strstr(read_file("out.txt", NULL), "48 numbers at stride 8"));
    expect_refusal(2, "--config dense-model",
                   "patchstream train clip.y4m --from random-dense --out n");
    expect_refusal(
        2, "outputs",
        "patchstream train clip.y4m --from m --out n --set 'dense_training.reader=dense 3'");
    expect_refusal(2, "for scenes", "patchstream train clip.y4m --from m --out n --validate scene");
}

TEST_MAIN(CASE(chains_that_close_a_cycle_are_true),
          CASE(a_mark_is_located_on_what_was_drawn_in_front),
          CASE(the_net_has_the_gradient_of_finite_differences),
          CASE(rivals_add_to_the_loss_and_have_their_gradient),
          CASE(a_rival_is_the_likest_place_of_the_views_that_do_not_show_the_point),
          CASE(updates_lower_the_loss_alike_on_any_threads), CASE(so_has_the_loss_of_the_reader),
          CASE(a_resumed_run_ends_as_an_unbroken_one),
          CASE(the_command_trains_a_model_that_it_knows))
