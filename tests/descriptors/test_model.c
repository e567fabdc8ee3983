#include "descriptors/model.h"
#include "tests/support/pictures.h"

static const char layers[] =
    "network.layers=conv 3 size=3 stride=2, batchnorm affine, relu, dense 4";

static ps_model *small_model(void)
{
    ps_model *model;
    OK(ps_model_start(&model, "random",
                      ps_config_start(config_with("network.input=8", layers, NULL)), false,
                      &problem));
    model->version = 7;
    return model;
}

TEST(a_saved_model_comes_back_whole)
{
    ps_model *model = small_model(), *again;
    const ps_architecture *architecture = &ps_model_convnet(model)->architecture;
    ps_model_convnet(model)->statistics[1] = 0.5f;
    ps_bytes saved = {0};
    OK(ps_model_encode(model, &saved, &problem));
    OK(ps_file_replace("model", &(ps_span){saved.data, saved.size}, 1, &problem));
    ps_bytes_free(&saved);
    OK(ps_model_open(&again, "model", &problem));
    CHECK(again->version == 7);
    assert_string_equal(ps_model_convnet(again)->architecture.config.layers,
                        architecture->config.layers);
    assert_memory_equal(ps_model_convnet(again)->parameters, ps_model_convnet(model)->parameters,
                        sizeof(float) *
                            (architecture->parameter_count + architecture->statistic_count));
    ps_model_destroy(model);
    ps_model_destroy(again);
}

TEST(weights_are_stored_channel_first)
{
    ps_model *model = small_model();
    const ps_layer *dense = &ps_model_convnet(model)->architecture.layers[3];
    ps_bytes file = {0};
    ps_tensors *tensors;
    float stored[4][3][9];
    OK(ps_model_encode(model, &file, &problem));
    OK(ps_tensors_decode(&tensors, file.data, file.size, "patchstream-model", 1, &problem));
    OK(ps_tensors_get(tensors, (ps_tensor_spec){"layers.3.weight", 0, PS_F32, 2, {4, 27}}, stored,
                      &problem));
    CHECK(stored[2][1][5] ==
          ps_model_convnet(model)->parameters[dense->weights + 2 * 27 + 5 * 3 + 1]);
    ps_tensors_destroy(tensors);
    ps_bytes_free(&file);
    ps_model_destroy(model);
}

TEST(any_cut_or_flipped_byte_is_refused)
{
    ps_model *model = small_model(), *damaged;
    ps_bytes file = {0};
    OK(ps_model_encode(model, &file, &problem));
    for (size_t at = 0; at < file.size; at++) {
        CHECK(ps_model_decode(&damaged, file.data, at, &problem) == PS_FAILED);
        file.data[at] ^= 1;
        CHECK(ps_model_decode(&damaged, file.data, file.size, &problem) == PS_FAILED);
        file.data[at] ^= 1;
    }
    char *version = strstr((char *)file.data + 8, "\"format_version\":\"1\"");
    CHECK(version);
    version[18] = '9';
    FAILS(ps_model_decode(&damaged, file.data, file.size, &problem), "version 9 needs a newer");

    ps_model_convnet(model)->parameters[0] = NAN;
    file.size = 0;
    OK(ps_model_encode(model, &file, &problem));
    FAILS(ps_model_decode(&damaged, file.data, file.size, &problem), "NaN");
    ps_bytes_free(&file);
    ps_model_destroy(model);
}

TEST(wrong_layers_are_explained)
{
    const char *cases[][2] = {
        {"conv 8", "layer 1: size= is missing"},
        {"dense 8, rleu", "layer 2: there is no layer 'rleu'"},
        {"conv 8 size=40", "does not fit"},
        {"conv 8 size=3", "add a dense layer"},
        {"dense 8 pad=1", "not an option"},
        {"dense 9, maxout 2", "do not divide"},
        {"dense 0", "from 1 to"},
        {"maxpool 32", "parameters"},
        {"conv 4096 size=1", "limit"},
        {"dense 8, add x", "layer 2: no earlier layer is named 'x'"},
        {"dense 8, add", "expected the name"},
        {"dense 8, add input", "cannot join maps of 1x1x8 and 32x32x1"},
        {"a b: dense 8", "a name is"},
        {"dense 8, dense 8 from=input", "layer 1: no later layer reads"},
        {"a: dense 8, dense 8 share=a", "cannot share the weights of layer 1"},
        {"a: relu, dense 8 share=a", "no weights to share"},
        {"dense 8, reshape 3", "do not fill"},
        {"dense 8, slice 4 first=5", "only 8 channels"},
        {"upsample 64, dense 8", "limit"},
        {"upsample 32, repeat 64, relu, end, dense 1", "together pass the limit"},
        {"dense 8, repeat 2, relu", "no end"},
        {"dense 8, end", "no repeat"},
        {"repeat 2, repeat 2, dense 8, end, end", "cannot hold another"},
        {"dense 8, repeat 128, relu, end", "more than 128 layers"},
        {"descriptor: dense 8, dense 1024", "goes on after"},
    };
    for (int i = 0; i < PS_COUNT(cases); i++) {
        ps_model *model;
        FAILS(ps_model_start(
                  &model, "random",
                  ps_config_start(config_with(text("network.layers=%s", cases[i][0]), NULL)), false,
                  &problem),
              cases[i][1]);
    }
}

TEST_MAIN(CASE(a_saved_model_comes_back_whole), CASE(weights_are_stored_channel_first),
          CASE(any_cut_or_flipped_byte_is_refused), CASE(wrong_layers_are_explained))
