#include "learners/start.h"
#include "tests/support/gradient.h"
#include "tests/support/pictures.h"

enum { AREA = 8 * 8, UNITS = 5, PAIRS = 3 };

typedef struct {
    ps_model *model;
    ps_convnet *net;
    ps_thread_pool *pool;
    ps_trainer *trainer;
} trial;

static void draw(const void *patches, int count, ps_random *random, ps_batch *batch)
{
    (void)random;
    *batch = (ps_batch){batch->pairs, count, 8, 1};
    for (int i = 0; i < count; i++) {
        const uint8_t *pair = (const uint8_t *)patches + 2 * i * AREA;
        batch->pairs[i] = (ps_pair){{pair, pair + AREA}, i};
    }
}

/* With plain descent, so that a step shows the gradient. */
static trial begin(const char *step_layers)
{
    ps_config *config = config_with(NULL);
    OK(ps_settings_load(ps_config_settings(config), "hobbesian", &problem));
    const char *settings =
        text("[network]\ninput=8\nlayers=x: dense %d, h: scale 0, repeat 3\nlayers=%s\n"
             "layers=h: add h, end, descriptor: scale 1, dense %d\n[train]\nbatch=%d\n"
             "[optimizer]\nkind=sgd\nrate=0.01\nweight_decay=0\n[encoder_training]\nnoise=0.5",
             UNITS, step_layers, AREA, PAIRS);
    OK(ps_settings_parse(ps_config_settings(config), settings, strlen(settings), "test", &problem));
    trial t;
    OK(ps_model_start(&t.model, config->describer.model, ps_config_start(config), true, &problem));
    t.net = t.model->weights;
    OK(ps_thread_pool_create(&t.pool, 1, &problem));
    const ps_pair_source source = {draw, random_bytes((size_t)2 * PAIRS * AREA, &(ps_random){1})};
    OK(ps_trainer_create(&t.trainer, t.model, source, ps_config_trainer(config), t.pool, &problem));
    return t;
}

static void end(trial *t)
{
    ps_trainer_destroy(t->trainer);
    ps_thread_pool_destroy(t->pool);
    ps_model_destroy(t->model);
}

static double step(const trial *t, float rate_share)
{
    double loss;
    OK(ps_trainer_step(t->trainer, rate_share, 1, &loss, &problem));
    return loss;
}

static double cost(void *t)
{
    return step(t, 0);
}

/* A dense layer stands for `inhibit`, whose projection would hide the gradient. */
TEST(each_kind_of_step_descends_the_gradient_of_its_cost)
{
    const char *steps[] = {
        "dense 5, add x, tanh, subtract h, scale 0.3 learned",
        "dense 5, add x, size: sigmoid, dense 5 from=h, add x, tanh, subtract h, multiply size",
        ("q: dense 5, add x, tanh, subtract h, scale 0.15, m: add h, "
         "dense 5 share=q, add x, tanh, subtract m, scale 0.3")};
    for (int s = 0; s < PS_COUNT(steps); s++) {
        trial t = begin(steps[s]);
        const int count = t.net->architecture.parameter_count;
        float *before = scratch((size_t)count, 2 * sizeof(float)), *gradient = before + count;
        memcpy(before, t.net->parameters, sizeof(float) * count);
        step(&t, 1);
        for (int i = 0; i < count; i++) {
            gradient[i] = (before[i] - t.net->parameters[i]) / 0.01f;
            t.net->parameters[i] = before[i];
        }
        check_gradient(steps[s], cost, &t, t.net->parameters, gradient, count, 3);
        end(&t);
    }
}

TEST(inhibition_stays_negative_and_of_unit_length_as_the_cost_falls)
{
    trial t = begin("inhibit, add x, tanh, subtract h, scale 0.3");
    const float *q = t.net->parameters + t.net->architecture.layers[2].weights;
    float first[UNITS * UNITS];
    memcpy(first, q, sizeof first);
    const double before = cost(&t);
    for (int i = 0; i < 300; i++)
        step(&t, 5);
    BETWEEN(cost(&t), 0, before / 4);
    float moved = 0;
    for (int i = 0; i < UNITS * UNITS; i++) {
        BETWEEN(q[i], i % (UNITS + 1) ? -1.0001 : 0, 0);
        moved += fabsf(q[i] - first[i]);
    }
    AT_LEAST(moved, 0.1);
    for (int unit = 0; unit < UNITS; unit++)
        NEAR(ps_dot(q + unit * UNITS, q + unit * UNITS, UNITS), 1, 1e-5);
    end(&t);
}

TEST(a_row_of_inhibition_that_has_vanished_is_still_of_unit_length)
{
    trial t = begin("inhibit, add x, tanh, subtract h, scale 0.3");
    float *q = t.net->parameters + t.net->architecture.layers[2].weights;
    for (int k = 0; k < UNITS; k++)
        q[k] = 1;
    ps_convnet_constrain(t.net);
    for (int k = 0; k < UNITS; k++)
        NEAR(q[k], k ? -0.5 : 0, 1e-6);
    end(&t);
}

TEST_MAIN(CASE(each_kind_of_step_descends_the_gradient_of_its_cost),
          CASE(inhibition_stays_negative_and_of_unit_length_as_the_cost_falls),
          CASE(a_row_of_inhibition_that_has_vanished_is_still_of_unit_length))
