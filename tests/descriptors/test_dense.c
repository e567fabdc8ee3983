/* The dense net in bytes, its pictures and its files. */
#include "descriptors/convnet/packing.h"
#include "descriptors/dense/maps.h"
#include "learners/convnet/backprop.h"
#include "matchers/dense/search.h"
#include "tests/support/dense.h"
#include "tests/support/pictures.h"

enum { SIDE = PS_DENSE_CROP };

static const ps_cells all = {0, 0, INT32_MAX, INT32_MAX};

typedef struct {
    ps_dense_net *net;
    ps_dense_maps *maps;
} features;

static uint8_t *colour_picture(ps_size size)
{
    const int pixels = size.width * size.height;
    uint8_t *rgb = scratch((size_t)pixels, 3);
    for (int c = 0; c < 3; c++) {
        const ps_image plane = dead_leaves(size.width, size.height, 1 + (uint64_t)c / 2);
        for (int i = 0; i < pixels; i++)
            rgb[3 * i + c] = plane.pixels[i];
    }
    return rgb;
}

static features begin(const ps_dense_model *model, ps_isa isa, ps_size size, const uint8_t *rgb)
{
    features f;
    OK(ps_dense_net_create(&f.net, model, isa, &problem));
    OK(ps_dense_maps_create(&f.maps, f.net, size, &problem));
    ps_dense_maps_load(f.maps, rgb);
    return f;
}

static void end(features f)
{
    ps_dense_maps_destroy(f.maps);
    ps_dense_net_destroy(f.net);
}

static void expect_same(features a, features b, int level, ps_cells cells)
{
    ps_dense_maps_need(a.maps, level, cells);
    cells = ps_dense_maps_need(b.maps, level, cells);
    const ps_dense_level *x = ps_dense_maps_level(a.maps, level),
                         *y = ps_dense_maps_level(b.maps, level);
    for (int row = cells.top; row < cells.bottom && cells.left < cells.right; row++) {
        const int at = (row * x->width + cells.left) * x->channels;
        assert_memory_equal(x->features + at, y->features + at,
                            sizeof(int16_t) * (cells.right - cells.left) * x->channels);
    }
}

TEST(bytes_give_nearly_the_features_of_floats)
{
    ps_dense_model *model;
    ps_thread_pool *pool;
    ps_backprop *floats;
    OK(ps_dense_model_open(&model, "dense", &problem));
    OK(ps_thread_pool_create(&pool, 1, &problem));
    OK(ps_backprop_create(&floats, &model->net, 1, pool, &problem));
    ps_backprop_freeze(floats);
    const uint8_t *rgb = colour_picture((ps_size){SIDE, SIDE});
    for (int i = 0; i < 3 * SIDE * SIDE; i++)
        ps_backprop_input(floats)[i] = (float)(rgb[i] - PS_INPUT_ZERO) / PS_INPUT_GAIN;
    ps_backprop_forward(floats, 0);
    const features f = begin(model, PS_ISA_AUTO, (ps_size){SIDE, SIDE}, rgb);
    for (int l = 0; l < PS_DENSE_LEVELS; l++) {
        ps_dense_maps_need(f.maps, l, all);
        const ps_dense_level *level = ps_dense_maps_level(f.maps, l);
        const int cells = level->width * level->height;
        double mean = 0;
        for (int i = 0; i < cells; i++) {
            const float *exact = ps_backprop_head(floats, model->heads[l]) + i * level->channels;
            double sum = 0;
            for (int c = 0; c < level->channels; c++)
                sum += (double)exact[c] * level->features[i * level->channels + c];
            mean +=
                sum / sqrtf(ps_dot(exact, exact, (size_t)level->channels)) / PS_DENSE_UNIT / cells;
        }
        printf("# level %d: %.4f\n", l, mean);
        BETWEEN(mean, 0.985, 1);
    }
    end(f);
    ps_backprop_destroy(floats);
    ps_thread_pool_destroy(pool);
    ps_dense_model_destroy(model);
}

TEST(parts_are_as_the_whole_and_cost_less)
{
    ps_dense_model *model;
    OK(ps_dense_model_open(&model, "dense", &problem));
    const ps_size size = {320, 176};
    const uint8_t *rgb = colour_picture(size);
    const features whole = begin(model, PS_ISA_AUTO, size, rgb),
                   parts = begin(model, PS_ISA_AUTO, size,
                                 scratch(3 * (size_t)size.width, (size_t)size.height));
    ps_dense_maps_need(parts.maps, PS_DENSE_FINE, all); /* nothing of this may stay */
    ps_dense_maps_load(parts.maps, rgb);
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        ps_dense_maps_need(whole.maps, level, all);
    expect_same(whole, parts, PS_DENSE_FINE, (ps_cells){80, 40, 82, 42});
    BETWEEN((double)ps_dense_maps_work(parts.maps) / (double)ps_dense_maps_work(whole.maps), 0.01,
            0.2);
    ps_random random = {1};
    for (int i = 0; i < 60; i++) {
        const int level = i % PS_DENSE_LEVELS,
                  x = ps_random_below(&random, size.width + 40) / ps_dense_stride(level) - 4,
                  y = ps_random_below(&random, size.height + 40) / ps_dense_stride(level) - 4;
        expect_same(whole, parts, level, (ps_cells){x, y, x + 1 + i % 7, y + 1 + i % 5});
    }
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        expect_same(whole, parts, level, all);
    CHECK(ps_dense_maps_work(parts.maps) == ps_dense_maps_work(whole.maps));
    end(whole);
    end(parts);
    ps_dense_model_destroy(model);
}

TEST(every_instruction_set_gives_the_same_features)
{
    ps_dense_model *model;
    OK(ps_dense_model_open(&model, "dense", &problem));
    const ps_size size = {48, 16};
    const uint8_t *rgb = colour_picture(size);
    const features plain = begin(model, PS_ISA_C, size, rgb),
                   fast = begin(model, PS_ISA_AUTO, size, rgb);
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        expect_same(plain, fast, level, all);
    end(plain);
    end(fast);
    ps_dense_model_destroy(model);
}

TEST(a_reduced_picture_keeps_places_and_greys)
{
    const ps_size sizes[] = {{1, 1}, {5, 700}, {200, 100}, {854, 480}};
    for (const ps_size *from = sizes; from < sizes + PS_COUNT(sizes); from++) {
        const ps_size to = ps_dense_size(from->width, from->height);
        CHECK(to.width % PS_DENSE_MULTIPLE == 0 && to.height % PS_DENSE_MULTIPLE == 0);
        BETWEEN(to.width * to.height, 1, 1.1 * PS_DENSE_AREA);
        uint8_t *ramp = scratch((size_t)from->width, (size_t)from->height),
                *rgb = scratch(3 * (size_t)to.width, (size_t)to.height);
        for (int i = 0; i < from->width * from->height; i++)
            ramp[i] = (uint8_t)PS_MIN(20 + i % from->width, 255);
        OK(ps_dense_reduce(&(ps_image){ramp, from->width, from->height, from->width}, 1, to, rgb,
                           &problem));
        for (int i = 0; i < 3 * to.width * to.height; i++) {
            const float x = ps_point_resized((ps_point){(float)(i / 3 % to.width), 0}, to, *from).x;
            NEAR(rgb[i], fmin(20 + ps_clampf(x, 0, (float)from->width - 1), 255), 0.8);
        }
    }
}

TEST(a_stored_model_gives_the_features_that_it_gave)
{
    ps_dense_model *model;
    OK(ps_dense_model_open(&model, source_path("tests/data/dense-1"), &problem));
    CHECK(model->updates == 2);
    ps_dense_search *search;
    OK(ps_dense_search_create(&search, model, PS_ISA_AUTO, &problem));
    ps_dense_search_destroy(search);
    uint8_t rgb[3 * 16 * 16];
    for (int i = 0; i < PS_COUNT(rgb); i++)
        rgb[i] = (uint8_t)(i * i / 7);
    const features f = begin(model, PS_ISA_AUTO, (ps_size){16, 16}, rgb);
    static const int wanted[PS_DENSE_LEVELS] = {-5689, 4820, 5390};
    for (int level = 0; level < PS_DENSE_LEVELS; level++) {
        ps_dense_maps_need(f.maps, level, all);
        NEAR(ps_dense_maps_level(f.maps, level)->features[50], wanted[level], 200);
    }
    end(f);
    ps_dense_model_destroy(model);
}

TEST(damaged_files_and_other_models_are_refused)
{
    size_t size;
    char *data = read_file(source_path("tests/data/dense-1"), &size);
    ps_dense_model *model;
    for (size_t at = 0; at < size; at += 97) {
        CHECK(ps_dense_model_decode(&model, data, at, &problem) < 0);
        data[at] ^= 4;
        CHECK(ps_dense_model_decode(&model, data, size, &problem) < 0);
        data[at] ^= 4;
    }
    FAILS(ps_dense_model_open(&model, "default", &problem), "patchstream-dense");
    FAILS(ps_model_open(&(ps_model *){NULL}, "dense", &problem), "patchstream-model");
    CHECK(ps_names_dense_model("dense") && !ps_names_dense_model("default") &&
          !ps_names_dense_model("missing"));
}

TEST(layers_that_cannot_run_are_refused)
{
    ps_dense_model *model;
    FAILS(ps_dense_model_create(&model, "conv 16 size=1", 1, &problem), "`fine`");
    FAILS(ps_dense_model_create(&model, "tanh, " SMALL_DENSE_NET, 1, &problem), "8 bits");
    FAILS(ps_dense_model_create(
              &model, "conv 16 size=1 stride=2, batchnorm, relu, " SMALL_DENSE_NET, 1, &problem),
          "stride 2");
}

TEST_MAIN(CASE(bytes_give_nearly_the_features_of_floats),
          CASE(parts_are_as_the_whole_and_cost_less),
          CASE(every_instruction_set_gives_the_same_features),
          CASE(a_reduced_picture_keeps_places_and_greys),
          CASE(a_stored_model_gives_the_features_that_it_gave),
          CASE(damaged_files_and_other_models_are_refused),
          CASE(layers_that_cannot_run_are_refused))
