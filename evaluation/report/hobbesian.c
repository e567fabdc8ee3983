/* A Hobbesian network's filters, and its reconstructions of patches. */
#include "evaluation/report/figures.h"

#include "descriptors/convnet/inference.h"
#include "descriptors/normalise.h"
#include "evaluation/patches/scene.h"
#include "evaluation/report/page.h"

enum { MAX_FILTERS = 256, MAX_EXAMPLES = 24 };

/* Of a matrix whose filters are `side` squared pixels. */
static void put_matrix(ps_bytes *page, const float *values, int filters, int side, bool in_columns,
                       const char *caption)
{
    const int count = PS_MIN(filters, MAX_FILTERS);
    ps_page_tiles(page,
                  &(ps_tiles){values, count, side, in_columns ? 1 : side * side,
                              in_columns ? filters : 1, (int)ceil(sqrt(count)),
                              PS_MAX(1, 32 / side), 0, PS_TILES_SIGNED},
                  "%s: %d of %d", caption, count, filters);
}

static int put_filters(ps_bytes *page, const void *weights, ps_error *error)
{
    const ps_convnet *net = weights;
    const ps_architecture *architecture = &net->architecture;
    const ps_layer *first = architecture->layers, *last = first + architecture->layer_count - 1;
    if (first->kind != PS_LAYER_DENSE || last->kind != PS_LAYER_DENSE)
        return ps_convnet_figures.filters(page, weights, error);
    put_matrix(page, net->parameters + first->weights, first->out.channels, first->in.side, false,
               "Filters");
    put_matrix(page, net->parameters + last->weights, ps_layer_fan_in(last), first->in.side, true,
               "What each unit adds to the reconstruction");
    return PS_OK;
}

static int put_reconstructions(ps_bytes *page, const ps_convnet *net, const uint8_t *pairs,
                               int count, ps_error *error)
{
    const int side = net->architecture.config.input, area = side * side;
    ps_convnet whole = *net;
    whole.architecture.depth = whole.architecture.layer_count;
    whole.architecture.dimension = area;
    PS_SCRATCH(float, tiles, 2 * count * area, error);
    ps_inference *inference;
    PS_TRY(ps_inference_create(&inference, &whole, PS_ISA_AUTO, false, error));
    for (int i = 0; i < count; i++) {
        uint8_t patch[PS_SCENE_AREA];
        ps_patch_reduce(pairs + 2 * i * PS_SCENE_AREA, PS_SCENE_SIDE, patch, side);
        ps_patch_normalise(patch, area, tiles + 2 * i * area);
        ps_inference_run(inference, patch, 1, tiles + (2 * i + 1) * area);
    }
    ps_inference_destroy(inference);
    ps_page_tiles(
        page,
        &(ps_tiles){tiles, 2 * count, side, area, 1, 8, PS_SCENE_SIDE / side, 2, PS_TILES_SHARED},
        "Patches, each beside its reconstruction");
    return PS_OK;
}

static int put_examples(ps_bytes *page, const void *weights, const uint8_t *pairs, int count,
                        ps_error *error)
{
    const ps_convnet *net = weights;
    ps_page_element(page, "p", "%s; %d parameters.", net->architecture.config.layers,
                    net->architecture.parameter_count);
    ps_bytes_puts(page, "<div class=\"row\">");
    PS_TRY(put_filters(page, net, error));
    PS_TRY(put_reconstructions(page, net, pairs, PS_MIN(count, MAX_EXAMPLES), error));
    ps_bytes_puts(page, "</div>\n");
    return PS_OK;
}

const ps_figures ps_hobbesian_figures = {put_filters, put_examples};
