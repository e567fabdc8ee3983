/* A convnet's filters, and one patch's feature maps layer by layer. */
#include "evaluation/report/figures.h"

#include "descriptors/convnet/inference.h"
#include "descriptors/normalise.h"
#include "evaluation/patches/scene.h"
#include "evaluation/report/page.h"

enum { MAX_TILES = 64, MAX_FILTERS = 16, PICTURE_WIDTH = 500 };

/* Lays tiles out about as wide as a plot. */
static ps_tiles fitted(ps_tiles tiles)
{
    tiles.columns = tiles.columns ? tiles.columns : tiles.side > 16 ? 8 : tiles.side > 1 ? 16 : 32;
    tiles.zoom = PS_MAX(1, (PICTURE_WIDTH + 60) / (tiles.columns * (tiles.side + 1)));
    return tiles;
}

static int put_layer(ps_bytes *page, const ps_convnet *net, int index, ps_error *error)
{
    const ps_layer *layer = &net->architecture.layers[index];
    const int area = layer->size * layer->size, inputs = PS_MIN(layer->in.channels, MAX_FILTERS);
    const int filters = PS_MIN(layer->out.channels, inputs == 1 ? MAX_TILES : MAX_FILTERS / 2);
    PS_SCRATCH(float, values, filters *inputs *area, error);
    for (int i = 0; i < filters * inputs * area; i++) {
        const int filter = i / area / inputs, input = i / area % inputs;
        values[i] = net->parameters[layer->weights +
                                    (filter * area + i % area) * layer->in.channels + input];
    }
    const ps_tiles tiles =
        fitted((ps_tiles){.values = values,
                          .count = filters * inputs,
                          .side = layer->size,
                          .tile_step = area,
                          .pixel_step = 1,
                          .columns = inputs > 1      ? inputs
                                     : filters <= 32 ? 8
                                                     : 0,
                          .scale = inputs == 1 ? PS_TILES_SIGNED : PS_TILES_SHARED});
    ps_page_tiles(page, &tiles, "Layer %d: %d of %d filters, %dx%d%s", index, filters,
                  layer->out.channels, layer->size, layer->size,
                  inputs == 1 ? "" : "; a row for each, over its first input channels");
    return PS_OK;
}

static int put_filters(ps_bytes *page, const void *weights, ps_error *error)
{
    const ps_convnet *net = weights;
    const ps_architecture *architecture = &net->architecture;
    for (int i = 0; i < architecture->layer_count; i++)
        if (ps_layer_is_linear(&architecture->layers[i]) && architecture->layers[i].size > 1 &&
            architecture->layers[i].owner == i)
            PS_TRY(put_layer(page, net, i, error));
    return PS_OK;
}

typedef struct {
    ps_bytes *page;
    const ps_architecture *architecture;
} watching;

static void put_maps(void *context, int index, const float *maps)
{
    const watching *w = context;
    const ps_layer *layer = &w->architecture->layers[index];
    const ps_shape out = layer->out;
    const ps_tiles tiles =
        fitted((ps_tiles){.values = maps,
                          .count = PS_MIN(out.channels, out.side > 1 ? MAX_TILES : 8 * MAX_TILES),
                          .side = out.side,
                          .tile_step = 1,
                          .pixel_step = out.channels,
                          .scale = PS_TILES_SHARED});
    ps_page_tiles(w->page, &tiles, "After layer %d, %s: %dx%dx%d", index,
                  ps_layer_name(layer->kind), out.side, out.side, out.channels);
}

static int put_examples(ps_bytes *page, const void *weights, const uint8_t *pairs, int count,
                        ps_error *error)
{
    const ps_convnet *net = weights;
    (void)count;
    const ps_architecture *architecture = &net->architecture;
    ps_page_element(page, "p", "%s; %d parameters.", architecture->config.layers,
                    architecture->parameter_count);
    ps_bytes_puts(page, "<h3>Filters</h3><div class=\"row\">");
    PS_TRY(put_filters(page, net, error));

    ps_bytes_puts(page, "</div><h3>One patch, layer by layer</h3><div class=\"row\">");
    const int side = architecture->config.input;
    uint8_t input[PS_SCENE_AREA];
    float shown[PS_SCENE_AREA];
    ps_patch_reduce(pairs, PS_SCENE_SIDE, input, side);
    ps_patch_normalise(input, side * side, shown);
    ps_page_tiles(
        page, &(ps_tiles){shown, 1, side, 0, 1, 1, 2 * PS_SCENE_SIDE / side, 0, PS_TILES_SHARED},
        "The input, %dx%d", side, side);
    ps_inference *inference;
    PS_TRY(ps_inference_create(&inference, net, PS_ISA_AUTO, false, error));
    ps_inference_watch(inference, input, put_maps, &(watching){page, architecture});
    ps_inference_destroy(inference);
    ps_bytes_puts(page, "</div>\n");
    return PS_OK;
}

const ps_figures ps_convnet_figures = {put_filters, put_examples};
