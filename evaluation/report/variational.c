/* A variational model's filters, the patches that its decoder draws, and those that it rebuilds. */
#include "evaluation/report/figures.h"

#include "core/random.h"
#include "descriptors/convnet/inference.h"
#include "descriptors/logistic.h"
#include "descriptors/normalise.h"
#include "descriptors/variational/variational.h"
#include "evaluation/patches/scene.h"
#include "evaluation/report/page.h"

enum { TILES = 64, COLUMNS = 8, TILE_WIDTH = 64 };

/* Runs a network once. */
static int run(const ps_convnet *net, const float *inputs, int count, float *outputs,
               ps_error *error)
{
    ps_inference *inference;
    PS_TRY(ps_inference_create(&inference, net, PS_ISA_AUTO, false, error));
    ps_inference_run_floats(inference, inputs, count, outputs);
    ps_inference_destroy(inference);
    return PS_OK;
}

/* The expected pixels, normalised as a patch is. */
static int decode(const ps_variational *model, const float *latents, int count, float *patches,
                  ps_error *error)
{
    const int pixels = model->shape.input * model->shape.input;
    PS_TRY(run(&model->decoder, latents, count, patches, error));
    if (model->shape.likelihood == PS_LIKELIHOOD_BERNOULLI)
        ps_logistic(patches, count * pixels);
    for (int i = 0; i < count; i++)
        ps_values_normalise(patches + i * pixels, pixels, 1e-6f);
    return PS_OK;
}

static void put_tiles(ps_bytes *page, const ps_variational *model, const float *patches, int count,
                      int group, const char *caption)
{
    const int side = model->shape.input;
    ps_page_tiles(page,
                  &(ps_tiles){patches, count, side, side * side, 1, COLUMNS, TILE_WIDTH / side,
                              group, PS_TILES_SIGNED},
                  "%s", caption);
}

static int put_samples(ps_bytes *page, const ps_variational *model, ps_error *error)
{
    const int values = TILES * model->shape.latents, side = model->shape.input;
    PS_SCRATCH(float, latents, values, error);
    PS_SCRATCH(float, patches, TILES *side *side, error);
    ps_random random = {1};
    for (int i = 0; i < values; i++)
        latents[i] = ps_random_normal(&random);
    PS_TRY(decode(model, latents, TILES, patches, error));
    put_tiles(page, model, patches, TILES, 0,
              "Samples: what the decoder makes of random latent variables");
    return PS_OK;
}

static int put_filters(ps_bytes *page, const void *weights, ps_error *error)
{
    const ps_variational *model = weights;
    PS_TRY(ps_convnet_figures.filters(page, &model->encoder, error));
    return model->shape.latents ? put_samples(page, model, error) : PS_OK;
}

static int put_reconstructions(ps_bytes *page, const ps_variational *model, const uint8_t *patches,
                               int count, ps_error *error)
{
    const int side = model->shape.input, pixels = side * side;
    PS_SCRATCH(float, shown, 2 * count * pixels, error);
    for (int i = 0; i < count; i++) {
        uint8_t reduced[PS_SCENE_AREA];
        float outputs[PS_MAX_UNITS], *patch = shown + 2 * i * pixels;
        ps_patch_reduce(patches + i * PS_SCENE_AREA, PS_SCENE_SIDE, reduced, side);
        ps_patch_normalise(reduced, pixels, patch);
        PS_TRY(run(&model->encoder, patch, 1, outputs, error));
        PS_TRY(decode(model, outputs, 1, patch + pixels, error));
    }
    put_tiles(page, model, shown, 2 * count, 2,
              "Patches, each beside what the decoder makes of its means");
    return PS_OK;
}

static int put_examples(ps_bytes *page, const void *weights, const uint8_t *pairs, int count,
                        ps_error *error)
{
    const ps_variational *model = weights;
    ps_bytes_puts(page, "<div class=\"row\">");
    PS_TRY(put_filters(page, model, error));
    if (model->shape.latents && count)
        PS_TRY(put_reconstructions(page, model, pairs, PS_MIN(2 * count, TILES / 2), error));
    ps_bytes_puts(page, "</div>\n");
    return PS_OK;
}

const ps_figures ps_variational_figures = {put_filters, put_examples};
