/* What graphs of layers compute, beside values and equations worked out here. */
#include "descriptors/convnet/inference.h"
#include "descriptors/normalise.h"
#include "tests/support/models.h"
#include "tests/support/pictures.h"

TEST(layers_without_weights_give_their_known_values)
{
    static const float input[] = {16, 32, 48, 80};
    static const struct {
        const char *layers;
        int count;
        float wanted[16];
    } cases[] = {
        {"blur", 4, {29, 39, 47, 61}},
        {"upsample 2", 16, {16, 16, 32, 32, 16, 16, 32, 32, 48, 48, 80, 80, 48, 48, 80, 80}},
        {"upsample 2 perforated", 16, {16, 0, 32, 0, 0, 0, 0, 0, 48, 0, 80}},
        {"scale 3, add input", 4, {64, 128, 192, 320}},
        {"scale 3, subtract input", 4, {32, 64, 96, 160}},
        {"scale 0.125, multiply input", 4, {32, 128, 288, 800}},
        {"scale -1, concat input", 8, {-16, 16, -32, 32, -48, 48, -80, 80}},
        {"reshape 1, slice 2 first=1", 2, {32, 48}},
        {"h: scale 0, repeat 3, scale 2, h: add input, end", 4, {112, 224, 336, 560}},
    };
    for (int i = 0; i < PS_COUNT(cases); i++) {
        ps_architecture architecture;
        OK(ps_architecture_parse_graph(&architecture, text("%s, scale 1 learned", cases[i].layers),
                                       (ps_shape){2, 1}, "layers", &problem));
        assert_int_equal(architecture.dimension, cases[i].count);
        ps_convnet net;
        ps_convnet_init(&net, &architecture,
                        scratch(ps_convnet_floats(&architecture), sizeof(float)), 1);
        ps_inference *inference;
        OK(ps_inference_create(&inference, &net, PS_ISA_AUTO, false, &problem));
        float got[16];
        ps_inference_run_floats(inference, input, 1, got);
        for (int k = 0; k < cases[i].count; k++)
            NEAR(got[k], cases[i].wanted[k], 0);
        ps_inference_destroy(inference);
    }
}

static ps_model *preset_model(const char *preset)
{
    const ps_config *config = preset_with(preset, "");
    ps_model *model;
    OK(ps_model_start(&model, config->describer.model, ps_config_start(config), false, &problem));
    return model;
}

enum { UNITS = 196, PIXELS = 32 * 32 };

/* The layer of that kind with weights of its own, after skipping some. */
static const ps_layer *find_layer(const ps_convnet *net, ps_layer_kind kind, int skipped)
{
    const ps_layer *layers = net->architecture.layers;
    for (int i = 0; i < net->architecture.layer_count; i++)
        if (layers[i].kind == kind && layers[i].weight_count && layers[i].owner == i && !skipped--)
            return layers + i;
    fail_at(__FILE__, __LINE__, "no such %s", ps_layer_name(kind));
}

static float unit_sum(const ps_convnet *net, const ps_layer *layer, int unit, const float *in)
{
    const size_t inputs = (size_t)ps_layer_fan_in(layer);
    return ps_dot(net->parameters + layer->weights + unit * inputs, in, inputs) +
           (layer->bias_count ? net->parameters[layer->biases + unit] : 0);
}

/* tanh(W x + Q h + b) - h */
static float velocity(const ps_convnet *net, int unit, const float *x, const float *h)
{
    return tanhf(unit_sum(net, find_layer(net, PS_LAYER_DENSE, 0), unit, x) +
                 unit_sum(net, find_layer(net, PS_LAYER_INHIBIT, 0), unit, h)) -
           h[unit];
}

TEST(the_hobbesian_presets_solve_their_equation)
{
    enum { EULER, RATES, GATED, MIDPOINT };
    const char *presets[] = {"hobbesian", "hobbesian-rates", "hobbesian-gated",
                             "hobbesian-midpoint"};
    ps_random random = {1};
    const uint8_t *patch = random_bytes(PIXELS, &random);
    float x[PIXELS];
    ps_patch_normalise(patch, PIXELS, x);
    for (int rule = 0; rule < PS_COUNT(presets); rule++) {
        ps_model *model = preset_model(presets[rule]);
        const ps_convnet *net = model->weights;
        for (int i = 0; i < net->architecture.parameter_count; i++)
            net->parameters[i] += ps_random_within(&random, 0.02f);
        float h[UNITS] = {0}, at[UNITS], next[UNITS];
        for (int step = 0; step < 5; step++) {
            for (int u = 0; u < UNITS; u++)
                at[u] = h[u] + (rule == MIDPOINT ? 0.15f * velocity(net, u, x, h) : 0);
            for (int u = 0; u < UNITS; u++) {
                float size = 0.3f;
                if (rule == RATES)
                    size = net->parameters[find_layer(net, PS_LAYER_SCALE, 0)->weights + u];
                if (rule == GATED)
                    size = 1 / (1 + expf(-unit_sum(net, find_layer(net, PS_LAYER_DENSE, 1), u, x) -
                                         unit_sum(net, find_layer(net, PS_LAYER_DENSE, 2), u, h)));
                next[u] = h[u] + size * velocity(net, u, x, at);
            }
            memcpy(h, next, sizeof h);
        }
        const float *got = descriptors_of(model, patch, 1);
        for (int u = 0; u < UNITS; u++)
            NEAR(got[u], h[u], 1e-3);
        ps_model_destroy(model);
    }
}

typedef struct {
    const ps_architecture *architecture;
    int levels;
} watching;

/* A ramp has no detail, so its Laplacian levels are zero away from their borders. */
static void check_level(void *context, int index, const float *map)
{
    watching *w = context;
    const ps_layer *layer = &w->architecture->layers[index];
    if (layer->kind != PS_LAYER_SUBTRACT)
        return;
    const int side = layer->out.side;
    assert_int_equal(side, 32 << w->levels++);
    for (int i = 4; i < side - 4; i++)
        NEAR(map[side / 2 * side + i], 0, 1e-5);
    AT_LEAST(fabsf(map[0]), 0.01);
}

TEST(the_levels_of_the_pyramid_lie_on_one_another)
{
    ps_model *model = preset_model("pyramid");
    const ps_convnet *net = model->weights;
    uint8_t ramp[64 * 64];
    for (int i = 0; i < PS_COUNT(ramp); i++)
        ramp[i] = (uint8_t)(i / 64 + 2 * (i % 64));
    ps_inference *inference;
    OK(ps_inference_create(&inference, net, PS_ISA_AUTO, false, &problem));
    watching w = {&net->architecture, 0};
    ps_inference_watch(inference, ramp, check_level, &w);
    assert_int_equal(w.levels, 2);
    ps_inference_destroy(inference);
    ps_model_destroy(model);
}

TEST(more_looks_need_no_more_weights)
{
    ps_model *two = preset_model("attention"), *three = preset_model("attention-3");
    const ps_architecture *a = &ps_model_convnet(two)->architecture,
                          *b = &ps_model_convnet(three)->architecture;
    CHECK(a->parameter_count == b->parameter_count && a->multiply_adds < b->multiply_adds);
    ps_model_destroy(two);
    ps_model_destroy(three);
}

/* The values were computed from the files' tensors with NumPy. */
TEST(the_first_files_with_graphs_describe_as_they_did)
{
    static const struct {
        const char *path;
        float wanted[3];
    } files[] = {{"tests/data/graph-3", {0.08937f, -1.08625f, -1.23341f}},
                 {"tests/data/hobbesian-3", {-0.38142f, 0.33253f, -0.29520f}}};
    for (int i = 0; i < PS_COUNT(files); i++) {
        ps_model *model;
        OK(ps_model_open(&model, source_path(files[i].path), &problem));
        expect_stored_descriptor(files[i].path, files[i].wanted, 1e-3);
        ps_bytes saved = {0};
        OK(ps_model_encode(model, &saved, &problem));
        CHECK(strstr((char *)saved.data + 8, "\"format_version\":\"3\""));
        ps_bytes_free(&saved);
        ps_model_destroy(model);
    }
}

TEST_MAIN(CASE(layers_without_weights_give_their_known_values),
          CASE(the_hobbesian_presets_solve_their_equation),
          CASE(the_levels_of_the_pyramid_lie_on_one_another), CASE(more_looks_need_no_more_weights),
          CASE(the_first_files_with_graphs_describe_as_they_did))
