/* Folding and quantisation.
 *
 * At inference batch norm is g x + h in each channel, so a convolution before it takes weights
 * g w and bias g b + h.
 *
 * Batch norm also tells the range of its output without any calibration data: mean beta and
 * deviation |gamma|. After the ReLU a channel is stored as a byte, x = q step, with
 *
 *     step = (beta + 8 |gamma|) / 255,
 *
 * and the next layer takes that step into its weights. Those are then scaled, for each output
 * channel, as far as the kernels' 16-bit pairs allow, and rounded. The last convolution gives
 * floats. */
#include "descriptors/convnet/packing.h"

#include <string.h>

#include "descriptors/convnet/layers.h"

#define RANGE_DEVIATIONS 8.f

static bool is_kind(const ps_convnet *net, int index, ps_layer_kind kind)
{
    return index < net->architecture.layer_count && net->architecture.layers[index].kind == kind;
}

/* The layers from `index` that one kernel call stands for. */
static int fused_length(const ps_convnet *net, int index, bool *rectify)
{
    int end = index + 1;
    end += is_kind(net, end, PS_LAYER_BATCHNORM);
    *rectify = is_kind(net, end, PS_LAYER_RELU);
    end += *rectify;
    while (is_kind(net, end, PS_LAYER_DROPOUT))
        end++;
    return end - index;
}

bool ps_convnet_fits_bytes(const ps_convnet *net)
{
    const ps_layer *layers = net->architecture.layers;
    int index = 0;
    for (bool rectify = true; rectify; index += fused_length(net, index, &rectify))
        if (index == net->architecture.layer_count || !ps_layer_is_linear(&layers[index]) ||
            !is_kind(net, index + 1, PS_LAYER_BATCHNORM) || layers[index].out.channels % PS_PANEL ||
            ps_layer_fan_in(&layers[index]) > INT32_MAX / INT16_MAX)
            return false;
    for (; index < net->architecture.layer_count; index++)
        if (ps_layer_is_linear(&layers[index]))
            return false;
    return true;
}

static float byte_step(const ps_convnet *net, const ps_layer *norm, int channel)
{
    float top = RANGE_DEVIATIONS;
    if (norm->weight_count)
        top = top * fabsf(net->parameters[norm->weights + channel]) +
              net->parameters[norm->biases + channel];
    return fmaxf(top, 1e-3f) / 255;
}

/* One output channel's weights as the kernel reads them, row by row. Returns its bias. */
static float fold_channel(const ps_convnet *net, int index, int channel, int run, float *row)
{
    const ps_layer *layer = &net->architecture.layers[index];
    float gain = 1, offset = layer->bias_count ? net->parameters[layer->biases + channel] : 0;
    if (is_kind(net, index + 1, PS_LAYER_BATCHNORM))
        ps_batchnorm_fold(net, layer + 1, channel, &gain, &offset);
    const int used = layer->size * layer->in.channels;
    const float *weights = net->parameters + layer->weights + channel * ps_layer_fan_in(layer);
    for (int y = 0; y < layer->size; y++)
        for (int k = 0; k < run; k++)
            row[y * run + k] = k < used ? gain * weights[y * used + k] : 0;
    return offset;
}

static void quantise_channel(const ps_convnet *net, int index, int channel, bool rectify, int depth,
                             float *row, int8_t *weights, float *scale, float *bias)
{
    const ps_layer *layer = &net->architecture.layers[index], *norm = layer;
    while (index && norm->kind != PS_LAYER_BATCHNORM)
        norm--;
    for (int k = 0; k < depth; k++)
        row[k] *= index ? byte_step(net, norm, k % layer->in.channels) : 1 / PS_INPUT_GAIN;
    float largest = 1e-20f;
    for (int k = 0; k < depth; k += 2)
        largest = fmaxf(fmaxf(largest, fabsf(row[k] + row[k + 1])),
                        fmaxf(fabsf(row[k]), fabsf(row[k + 1])));
    /* Rounding can carry a pair's sum to 128, and 128 x 255 still fits. */
    *scale = largest / 127;
    int sum = 0;
    for (int k = 0; k < depth; k++)
        sum += weights[ps_packed_u8(channel, k, depth)] = (int8_t)lrintf(row[k] / *scale);
    if (!index)
        *bias -= *scale * (float)(PS_INPUT_ZERO * sum);
    if (rectify) {
        *scale /= byte_step(net, layer + 1, channel);
        *bias /= byte_step(net, layer + 1, channel);
    }
}

static int lay_out_windows(ps_packed_conv *packed, const ps_layer *layer, size_t value_size,
                           int border, ps_error *error)
{
    const int pixels = layer->out.side * layer->out.side;
    const int sample = ps_shape_size(ps_layer_padded_input(layer));
    int32_t *starts = ps_alloc((size_t)PS_PACKED_BATCH * pixels, sizeof *starts);
    if (!(packed->job.starts = starts))
        return PS_NO_MEMORY(error);
    for (int i = 0; i < PS_PACKED_BATCH * pixels; i++)
        starts[i] = i / pixels * sample + ps_window_start(layer, i % pixels);
    if (!layer->pad)
        return PS_OK;
    const size_t size =
        ((size_t)PS_PACKED_BATCH * sample + 4) * value_size; /* runs round up to 4 */
    if (!(packed->padded = ps_alloc(size, 1)))
        return PS_NO_MEMORY(error);
    memset(packed->padded, border, size);
    return PS_OK;
}

int ps_conv_pack(ps_packed_conv *packed, const ps_convnet *net, int index, bool bytes,
                 ps_error *error)
{
    const ps_layer *layer = &net->architecture.layers[index];
    const int run = ps_round_up(layer->size * layer->in.channels, bytes ? 4 : 1);
    const int depth = layer->size * run;
    const size_t channels = (size_t)ps_round_up(layer->out.channels, PS_PANEL);
    const size_t value_size = bytes ? 1 : sizeof(float);
    void *weights = ps_alloc(channels * depth, value_size);
    float *scales = ps_alloc(channels, sizeof(float)), *biases = ps_alloc(channels, sizeof(float));
    float *row = ps_alloc((size_t)depth, sizeof(float));
    *packed = (ps_packed_conv){
        .job = {.rows = layer->size,
                .run = run,
                .row_stride = (ptrdiff_t)ps_layer_padded_input(layer).side * layer->in.channels,
                .weights = weights,
                .scales = scales,
                .biases = biases,
                .channels = layer->out.channels},
    };
    packed->layers = fused_length(net, index, &packed->job.rectify);
    const bool allocated = weights && scales && biases && row;
    for (int c = 0; allocated && c < layer->out.channels; c++) {
        biases[c] = fold_channel(net, index, c, run, row);
        if (bytes)
            quantise_channel(net, index, c, packed->job.rectify, depth, row, weights, &scales[c],
                             &biases[c]);
        else
            for (int k = 0; k < depth; k++)
                ((float *)weights)[ps_packed_f32(c, k, depth)] = row[k];
    }
    free(row);
    if (!allocated)
        return PS_NO_MEMORY(error);
    return lay_out_windows(packed, layer, value_size, bytes && !index ? PS_INPUT_ZERO : 0, error);
}

void ps_packed_conv_free(ps_packed_conv *packed)
{
    free((void *)packed->job.starts);
    free((void *)packed->job.weights);
    free((void *)packed->job.scales);
    free((void *)packed->job.biases);
    free(packed->padded);
}
