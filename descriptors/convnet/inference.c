/* Patches go through the network a small batch at a time: enough windows to fill the kernels'
 * tiles in the dense layers, and few enough that the feature maps stay in cache. */
#include "descriptors/convnet/inference.h"

#include <string.h>

#include "descriptors/convnet/layers.h"
#include "descriptors/convnet/packing.h"
#include "descriptors/kernels/pixels.h"

struct ps_inference {
    const ps_convnet *net;
    ps_conv_kernels kernels;
    ps_pixel_kernels pixel_kernels;
    bool bytes;
    ps_packed_conv packed[PS_MAX_LAYERS]; /* by layer */
    /* Each map's buffer. A chain has two, and the input is in the first. */
    int buffer_of[PS_MAX_LAYERS + 1];
    float *buffers[PS_MAX_LAYERS + 1];
};

int ps_inference_create(ps_inference **out, const ps_convnet *net, ps_isa isa, bool bytes,
                        ps_error *error)
{
    ps_inference *inference = ps_alloc(1, sizeof *inference);
    if (!inference)
        return PS_NO_MEMORY(error);
    inference->net = net;
    inference->bytes = bytes && ps_convnet_fits_bytes(net);
    ps_conv_kernels_init(&inference->kernels, isa);
    ps_pixel_kernels_init(&inference->pixel_kernels, isa);
    const ps_architecture *architecture = &net->architecture;
    int status = PS_OK, lengths[PS_MAX_LAYERS] = {0};
    for (int i = 0; i < architecture->layer_count; i++) {
        if (!status && i < architecture->depth && ps_layer_is_linear(&architecture->layers[i]))
            status = ps_conv_pack(&inference->packed[i], net, i, inference->bytes, error);
        lengths[i] = PS_MAX(inference->packed[i].layers, 1);
    }
    const int count = ps_architecture_buffers(architecture, lengths, inference->buffer_of);
    for (int i = 0; i < count && !status; i++)
        if (!(inference->buffers[i] =
                  ps_alloc((size_t)PS_PACKED_BATCH * architecture->largest_map, sizeof(float))))
            status = PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, inference, ps_inference_destroy, status);
}

void ps_inference_destroy(ps_inference *inference)
{
    if (!inference)
        return;
    for (int i = 0; i < PS_MAX_LAYERS; i++)
        ps_packed_conv_free(&inference->packed[i]);
    for (int i = 0; i <= PS_MAX_LAYERS; i++)
        free(inference->buffers[i]);
    free(inference);
}

static void normalise_to_bytes(const ps_pixel_kernels *kernels, const uint8_t *patch, int count,
                               uint8_t *out)
{
    float mean, gain;
    ps_patch_moments(kernels->sum(patch, count), count, &mean, &gain);
    gain *= PS_INPUT_GAIN;
    /* No pixel is more than 64 deviations from the mean, so 16 bits hold it. */
    kernels->rescale(out, patch, count, gain, PS_INPUT_ZERO + 0.5f - mean * gain);
}

/* Returns where the result is: in `out`, or already inside the next convolution's border. */
static void *convolve(const ps_inference *inference, int index, const void *in, int count,
                      void *out)
{
    const ps_layer *layer = &inference->net->architecture.layers[index];
    const ps_packed_conv *packed = &inference->packed[index];
    const size_t size = inference->bytes ? 1 : sizeof(float);
    for (int i = 0; packed->padded && in != packed->padded && i < count; i++)
        ps_layer_pad(
            layer, (const char *)in + size * i * ps_shape_size(layer->in),
            (char *)packed->padded + size * i * ps_shape_size(ps_layer_padded_input(layer)), size);
    ps_conv_job job = packed->job;
    job.input = packed->padded ? packed->padded : in;
    job.output = packed->narrow.places && packed[packed->layers].padded
                     ? packed[packed->layers].padded
                     : out;
    job.count = count * layer->out.side * layer->out.side;
    if (packed->narrow.places)
        inference->kernels.conv_narrow(&job, &packed->narrow);
    else
        (inference->bytes ? inference->kernels.conv_u8 : inference->kernels.conv_f32)(&job);
    return job.output;
}

/* For a batch norm that no convolution could take in. */
static void normalise_maps(const ps_convnet *net, const ps_layer *layer, const float *in, int count,
                           float *out)
{
    for (int c = 0; c < layer->in.channels; c++) {
        float gain, offset;
        ps_batchnorm_fold(net, layer, c, &gain, &offset);
        for (int i = c; i < count * ps_shape_size(layer->in); i += layer->in.channels)
            out[i] = gain * in[i] + offset;
    }
}

static void load_patches(ps_inference *inference, const uint8_t *patches, int count)
{
    const int pixels = ps_shape_size(inference->net->architecture.layers[0].in);
    float *in = inference->buffers[0];
    for (int i = 0; i < count; i++)
        if (inference->bytes)
            normalise_to_bytes(&inference->pixel_kernels, patches + i * pixels, pixels,
                               (uint8_t *)in + i * pixels);
        else
            ps_patch_normalise(patches + i * pixels, pixels, in + i * pixels);
}

static const float *run_batch(ps_inference *inference, int count, ps_map_watcher *watcher,
                              void *context)
{
    const ps_convnet *net = inference->net;
    const float *last = inference->buffers[0], *maps[PS_MAX_LAYERS + 1] = {last};
    for (int index = 0, map; index < net->architecture.depth; index = map) {
        const ps_layer *layer = &net->architecture.layers[index];
        map = index + PS_MAX(inference->packed[index].layers, 1);
        const float *in = maps[layer->from], *other = maps[layer->other];
        const int other_size = ps_shape_size(ps_map_shape(&net->architecture, layer->other));
        float *out = inference->buffers[inference->buffer_of[map]];
        if (ps_layer_is_linear(layer))
            out = convolve(inference, index, in, count, out);
        else if (layer->kind == PS_LAYER_BATCHNORM)
            normalise_maps(net, layer, in, count, out);
        else
            for (int i = 0; i < count; i++)
                ps_layer_forward(layer, net->parameters, in + i * ps_shape_size(layer->in),
                                 other + i * other_size, out + i * ps_shape_size(layer->out), NULL);
        if (watcher)
            watcher(context, map - 1, out);
        last = maps[map] = out;
    }
    return last;
}

void ps_inference_run(ps_inference *inference, const uint8_t *patches, int count, float *outputs)
{
    const ps_architecture *architecture = &inference->net->architecture;
    const size_t pixels = (size_t)ps_shape_size(architecture->layers[0].in);
    const size_t dimension = (size_t)architecture->dimension;
    for (int first = 0; first < count; first += PS_PACKED_BATCH) {
        const int batch = PS_MIN(PS_PACKED_BATCH, count - first);
        load_patches(inference, patches + first * pixels, batch);
        memcpy(outputs + first * dimension, run_batch(inference, batch, NULL, NULL),
               batch * dimension * sizeof(float));
    }
}

void ps_inference_run_floats(ps_inference *inference, const float *inputs, int count,
                             float *outputs)
{
    const ps_architecture *architecture = &inference->net->architecture;
    const size_t in = (size_t)ps_shape_size(architecture->layers[0].in),
                 out = (size_t)architecture->dimension;
    for (int first = 0; first < count; first += PS_PACKED_BATCH) {
        const int batch = PS_MIN(PS_PACKED_BATCH, count - first);
        memcpy(inference->buffers[0], inputs + first * in, batch * in * sizeof(float));
        memcpy(outputs + first * out, run_batch(inference, batch, NULL, NULL),
               batch * out * sizeof(float));
    }
}

void ps_inference_watch(ps_inference *inference, const uint8_t *patch, ps_map_watcher *watcher,
                        void *context)
{
    load_patches(inference, patch, 1);
    run_batch(inference, 1, watcher, context);
}
