#include "tests/support/gradient.h"
#include "tests/support/models.h"
#include "tests/support/pictures.h"

enum { AREA = 8 * 8, UNITS = 5, PAIRS = 3 };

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
static training begin(const char *step_layers)
{
    const char *settings =
        text("[network]\ninput=8\nlayers=x: dense %d, h: scale 0, repeat 3\nlayers=%s\n"
             "layers=h: add h, end, descriptor: scale 1, dense %d\n[train]\nbatch=%d\n"
             "[optimizer]\nkind=sgd\nrate=0.01\nweight_decay=0\n[encoder_training]\nnoise=0.5",
             UNITS, step_layers, AREA, PAIRS);
    const ps_config *config = preset_with("hobbesian", settings);
    const ps_pair_source source = {draw, random_bytes((size_t)2 * PAIRS * AREA, &(ps_random){1})};
    return begin_training(config->describer.model, config, source, 1);
}

static double cost(void *t)
{
    return train_once(t, 0, 1);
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
        training t = begin(steps[s]);
        ps_convnet *net = t.model->weights;
        const int count = net->architecture.parameter_count;
        float *before = scratch((size_t)count, 2 * sizeof(float)), *gradient = before + count;
        memcpy(before, net->parameters, sizeof(float) * count);
        train_once(&t, 1, 1);
        for (int i = 0; i < count; i++) {
            gradient[i] = (before[i] - net->parameters[i]) / 0.01f;
            net->parameters[i] = before[i];
        }
        check_gradient(steps[s], cost, &t, net->parameters, gradient, count, 3);
        end_training(&t);
    }
}

TEST(inhibition_stays_negative_and_of_unit_length_as_the_cost_falls)
{
    training t = begin("inhibit, add x, tanh, subtract h, scale 0.3");
    ps_convnet *net = t.model->weights;
    const float *q = net->parameters + net->architecture.layers[2].weights;
    float first[UNITS * UNITS];
    memcpy(first, q, sizeof first);
    const double before = cost(&t);
    for (int i = 0; i < 300; i++)
        train_once(&t, 5, 1);
    BETWEEN(cost(&t), 0, before / 4);
    float moved = 0;
    for (int i = 0; i < UNITS * UNITS; i++) {
        BETWEEN(q[i], i % (UNITS + 1) ? -1.0001 : 0, 0);
        moved += fabsf(q[i] - first[i]);
    }
    AT_LEAST(moved, 0.1);
    for (int unit = 0; unit < UNITS; unit++)
        NEAR(ps_dot(q + unit * UNITS, q + unit * UNITS, UNITS), 1, 1e-5);
    end_training(&t);
}

TEST(a_row_of_inhibition_that_has_vanished_is_still_of_unit_length)
{
    training t = begin("inhibit, add x, tanh, subtract h, scale 0.3");
    ps_convnet *net = t.model->weights;
    float *q = net->parameters + net->architecture.layers[2].weights;
    for (int k = 0; k < UNITS; k++)
        q[k] = 1;
    ps_convnet_constrain(net);
    for (int k = 0; k < UNITS; k++)
        NEAR(q[k], k ? -0.5 : 0, 1e-6);
    end_training(&t);
}

TEST_MAIN(CASE(each_kind_of_step_descends_the_gradient_of_its_cost),
          CASE(inhibition_stays_negative_and_of_unit_length_as_the_cost_falls),
          CASE(a_row_of_inhibition_that_has_vanished_is_still_of_unit_length))
