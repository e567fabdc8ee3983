#include "core/assets.h"
#include "descriptors/convnet/inference.h"
#include "descriptors/normalise.h"
#include "learners/convnet/backprop.h"
#include "learners/convnet/rehearsal.h"
#include "tests/support/gradient.h"
#include "tests/support/pictures.h"

/* Each stands between a convolution, whose gradient passes through it, and a dense layer. */
static const char *const middles[] = {
    "relu",
    "tanh",
    "sigmoid",
    "abs",
    "maxout 2",
    "lwta 2",
    "maxpool 2",
    "maxpool 3 stride=2",
    "avgpool 2",
    "avgpool 3 stride=2",
    "stochpool 2",
    "dropout 0.3",
    "unit",
    "batchnorm",
    "batchnorm affine",
    "tanh, batchnorm affine",
    "conv 3 size=2",
    "conv 5 size=3 stride=2 pad=1",
    "conv 2 size=4 stride=3 pad=2",
    "conv 3 size=1",
    "batchnorm, relu, dense 6, batchnorm, unit",
    "scale -2",
    "scale 0.5 learned",
    "upsample 2",
    "upsample 3 perforated",
    "upsample 2 bilinear",
    /* These are large enough for the direct kernels. */
    "upsample 2, conv 16 size=3 pad=1, avgpool 4",
    "upsample 4, conv 16 size=3 pad=1 stride=2, avgpool 4",
    "blur",
    "reshape 4, conv 3 size=2",
    "inhibit",
    "a: tanh, b: slice 2, slice 2 first=1 from=a, multiply b",
    "a: tanh, conv 4 size=1, add a",
    "a: tanh, conv 4 size=1, subtract a",
    "a: tanh, conv 4 size=1, multiply a",
    "a: tanh, multiply a",
    "a: tanh, conv 3 size=1, concat a",
    "a: relu, b: conv 2 size=3 pad=1 from=input, concat b from=a",
    "a: conv 4 size=3 pad=1, tanh, conv 4 size=3 stride=2 share=a",
    /* Neither the batch norm nor the ReLU may be folded into a map that another layer reads. */
    "a: conv 4 size=1, b: batchnorm, relu, add a, multiply b",
    "h: tanh, repeat 3, conv 4 size=1, batchnorm affine, tanh, scale 0.5 learned, h: add h, end",
};

typedef struct {
    ps_convnet *net;
    ps_thread_pool *pool;
    ps_backprop *backprop;
    int samples, outputs;
    uint8_t *patches;
    float *weights; /* the objective is these times the outputs */
} trial;

static trial begin(const ps_network_config *config, int samples, int threads)
{
    trial t = {.samples = samples};
    ps_random random = {1};
    OK(ps_convnet_create(&t.net, config, 1, &problem));
    OK(ps_thread_pool_create(&t.pool, threads, &problem));
    OK(ps_backprop_create(&t.backprop, t.net, samples, t.pool, &problem));
    for (int i = 0; i < t.net->architecture.parameter_count; i++) /* biases must not all be zero */
        t.net->parameters[i] += ps_random_within(&random, 0.02f);
    const int area = config->input * config->input;
    t.patches = random_bytes((size_t)samples * area, &random);
    for (int i = 0; i < samples; i++)
        ps_patch_normalise(t.patches + i * area, area, ps_backprop_input(t.backprop) + i * area);
    t.outputs = samples * t.net->architecture.dimension;
    t.weights = random_floats((size_t)t.outputs, 1, &random);
    return t;
}

static trial begin_around(const char *middle, int threads)
{
    const char *layers = text("network.layers=conv 4 size=3 pad=1, %s, dense 3", middle);
    return begin(&config_with("network.input=8", layers, NULL)->network, 11, threads);
}

static void end(trial *t)
{
    ps_backprop_destroy(t->backprop);
    ps_thread_pool_destroy(t->pool);
    free(t->net);
}

static double weighted_outputs(void *context)
{
    const trial *t = context;
    const float *outputs = ps_backprop_forward(t->backprop, 5);
    double sum = 0;
    for (int i = 0; i < t->outputs; i++)
        sum += (double)t->weights[i] * outputs[i];
    return sum;
}

static const float *gradient_of(trial *t)
{
    const size_t size = sizeof(float) * t->net->architecture.parameter_count;
    weighted_outputs(t);
    return memcpy(scratch(size, 1), ps_backprop_backward(t->backprop, t->weights), size);
}

/* Checks about `each` of every layer's weights, and of its biases. */
static void check_layers(trial *t, const char *name, int each)
{
    const float *gradient = gradient_of(t);
    for (int i = 0; i < t->net->architecture.layer_count; i++) {
        const ps_layer *layer = &t->net->architecture.layers[i];
        const int parts[2][2] = {{layer->weights, layer->weight_count},
                                 {layer->biases, layer->bias_count}};
        for (int k = 0; k < 2; k++)
            if (parts[k][1] && layer->owner == i)
                check_gradient(text("%s, layer %d", name, i), weighted_outputs, t,
                               t->net->parameters + parts[k][0], gradient + parts[k][0],
                               parts[k][1], parts[k][1] / each | 1);
    }
}

TEST(every_layer_has_the_gradient_of_finite_differences)
{
    for (int m = 0; m < PS_COUNT(middles); m++) {
        trial t = begin_around(middles[m], 1);
        check_layers(&t, middles[m], 200);
        end(&t);
    }
}

TEST(so_has_frozen_batch_norm)
{
    trial t = begin_around("tanh, batchnorm affine, dense 5, batchnorm", 1);
    for (int i = 0; i < t.net->architecture.statistic_count; i++)
        t.net->statistics[i] += 0.1f * (float)i;
    ps_backprop_freeze(t.backprop);
    check_layers(&t, "frozen", 200);
    end(&t);
}

TEST(so_has_the_default_network)
{
    trial t = begin(&config_with(NULL)->network, 4, 1);
    check_layers(&t, "default", 12);
    end(&t);
}

TEST(so_has_every_preset_network)
{
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        ps_config *config = config_with(NULL);
        OK(ps_settings_load(ps_config_settings(config), preset->name, &problem));
        /* Stochastic pooling has no slope where a draw changes, and in a large network one always
         * does. */
        if (strcmp(config->describer.model, "random") != 0 ||
            strstr(config->network.layers, "stochpool"))
            continue;
        trial t = begin(&config->network, strstr(config->network.layers, "batchnorm") ? 4 : 1, 2);
        check_layers(&t, preset->name, t.net->architecture.graph ? 1 : 3);
        if (!strcmp(preset->name, "l4"))
            CHECK(t.net->architecture.parameter_count == 132864 &&
                  t.net->architecture.dimension == 32);
        end(&t);
    }
}

TEST(so_has_the_input)
{
    trial t = begin_around("tanh, b: conv 1 size=1, blur from=input, multiply b, add input", 1);
    ps_backprop_track_input(t.backprop);
    gradient_of(&t);
    check_gradient("input", weighted_outputs, &t, ps_backprop_input(t.backprop),
                   ps_backprop_input_gradient(t.backprop), t.samples * 64, 5);
    end(&t);
}

static double rehearsed(void *rehearsal)
{
    float unused[1024] = {0};
    return ps_rehearse(rehearsal, 1, unused);
}

TEST(so_has_rehearsal)
{
    trial t = begin_around("batchnorm, tanh", 1), origin = begin_around("batchnorm, tanh", 1);
    const ps_trainer_config config = ps_config_trainer(config_with("train.batch=16", NULL));
    ps_rehearsal *rehearsal;
    OK(ps_rehearsal_create(&rehearsal, t.net, origin.net, &config, t.pool, &problem));
    CHECK(rehearsed(rehearsal) == 0);
    float gradient[1024] = {0};
    const int count = t.net->architecture.parameter_count;
    for (int i = 0; i < count; i++)
        t.net->parameters[i] += 0.02f * sinf((float)i);
    AT_LEAST(ps_rehearse(rehearsal, 1, gradient), 1e-3);
    check_gradient("rehearsal", rehearsed, rehearsal, t.net->parameters, gradient, count, 7);
    ps_rehearsal_destroy(rehearsal);
    end(&t);
    end(&origin);
}

TEST(threads_do_not_change_the_gradient)
{
    trial one = begin_around("batchnorm, dropout 0.2", 1),
          three = begin_around("batchnorm, dropout 0.2", 3);
    assert_memory_equal(gradient_of(&one), gradient_of(&three),
                        sizeof(float) * one.net->architecture.parameter_count);
    end(&one);
    end(&three);
}

TEST(inference_computes_what_training_does)
{
    for (int m = 0; m < PS_COUNT(middles); m++) {
        if (strstr(middles[m], "stochpool") || strstr(middles[m], "dropout"))
            continue;
        trial t = begin_around(middles[m], 1);
        const float *wanted = ps_backprop_forward(t.backprop, 0);
        memcpy(t.net->statistics, ps_backprop_statistics(t.backprop),
               sizeof(float) * t.net->architecture.statistic_count);
        ps_inference *inference;
        OK(ps_inference_create(&inference, t.net, PS_ISA_AUTO, false, &problem));
        float *got = scratch((size_t)t.outputs, sizeof *got);
        ps_inference_run(inference, t.patches, t.samples, got);
        for (int i = 0; i < t.outputs; i++)
            NEAR(got[i], wanted[i], 1e-4);
        ps_inference_destroy(inference);
        end(&t);
    }
}

TEST(random_layers_average_to_their_inference)
{
    enum { ROUNDS = 4000 };
    const char *names[] = {"stochpool 2", "dropout 0.3"};
    for (int m = 0; m < PS_COUNT(names); m++) {
        trial t = begin(
            &config_with("network.input=8", text("network.layers=%s, dense 2", names[m]), NULL)
                 ->network,
            1, 1);
        ps_inference *inference;
        OK(ps_inference_create(&inference, t.net, PS_ISA_AUTO, false, &problem));
        float expected[2];
        ps_inference_run(inference, t.patches, 1, expected);
        double mean = 0, square = 0;
        for (uint64_t seed = 0; seed < ROUNDS; seed++) {
            const double deviation = *ps_backprop_forward(t.backprop, seed) - expected[0];
            mean += deviation / ROUNDS;
            square += deviation * deviation / ROUNDS;
        }
        AT_LEAST(square, 1e-4);
        NEAR(mean, 0, 4 * sqrt(square / ROUNDS));
        ps_inference_destroy(inference);
        end(&t);
    }
}

TEST_MAIN(CASE(every_layer_has_the_gradient_of_finite_differences), CASE(so_has_frozen_batch_norm),
          CASE(so_has_the_default_network), CASE(so_has_every_preset_network),
          CASE(so_has_the_input), CASE(so_has_rehearsal), CASE(threads_do_not_change_the_gradient),
          CASE(inference_computes_what_training_does),
          CASE(random_layers_average_to_their_inference))
