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
 * channel, as far as the kernels' 16-bit pairs allow, and rounded. Half of each rounding error is
 * carried to the same input channel's next weight: neighbouring pixels are alike, so the errors
 * mostly cancel. The last convolution gives floats.
 *
 * A convolution of few inputs takes the narrow kernel, and is scaled so that a sum fits 16 bits out
 * to SUM_DEVIATIONS. Beyond that, one unit of a freak patch is wrong. */
#include "descriptors/convnet/packing.h"

#include <string.h>

#include "descriptors/convnet/layers.h"

#define RANGE_DEVIATIONS 8.f
#define CARRY 0.5f
#define SUM_DEVIATIONS 12.f

/* With more inputs than this, a narrow sum leaves too few bits for each weight. */
enum { MAX_NARROW_INPUTS = 600 };

/* Whether layer `index` is of that kind, and can be folded into the one before. */
static bool is_kind(const ps_convnet *net, int index, ps_layer_kind kind)
{
    const ps_layer *layers = net->architecture.layers;
    return layers[index - 1].feeds_next && layers[index].kind == kind;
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
    if (net->architecture.graph)
        return false;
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

/* A channel's mean, and `deviations` more. */
static float level_of(const ps_convnet *net, const ps_layer *norm, int channel, float deviations)
{
    return norm->weight_count ? deviations * fabsf(net->parameters[norm->weights + channel]) +
                                    net->parameters[norm->biases + channel]
                              : deviations;
}

static float byte_step(const ps_convnet *net, const ps_layer *norm, int channel)
{
    return fmaxf(level_of(net, norm, channel, RANGE_DEVIATIONS), 1e-3f) / 255;
}

/* The step of a channel of any map: that of the batch norm, or of the input, that it comes from. */
static float input_step(const ps_convnet *net, int map, int channel)
{
    while (map) {
        const ps_layer *layer = &net->architecture.layers[map - 1];
        if (layer->kind == PS_LAYER_BATCHNORM)
            return byte_step(net, layer, channel);
        const bool second = channel >= layer->in.channels; /* of a concatenation */
        map = second ? layer->other : layer->from;
        channel -= second ? layer->in.channels : 0;
    }
    return 1 / PS_INPUT_GAIN;
}

/* One output channel's weights as the kernel reads them, row by row. Returns its bias. */
static float fold_channel(const ps_convnet *net, int index, int channel, int run, float *row)
{
    const ps_layer *layer = &net->architecture.layers[index];
    float gain = 1, offset = 0;
    if (is_kind(net, index + 1, PS_LAYER_BATCHNORM))
        ps_batchnorm_fold(net, layer + 1, channel, &gain, &offset);
    const int used = layer->size * layer->in.channels;
    const float *weights = net->parameters + layer->weights + channel * ps_layer_fan_in(layer);
    for (int y = 0; y < layer->size; y++)
        for (int k = 0; k < run; k++)
            row[y * run + k] = k < used ? gain * weights[y * used + k] : 0;
    return layer->bias_count ? offset + gain * net->parameters[layer->biases + channel] : offset;
}

/* Returns the sum of the rounded weights. */
static int round_weights(const ps_layer *layer, const ps_conv_job *job, int channel,
                         const float *row, float scale)
{
    int8_t *weights = (int8_t *)job->weights;
    int sum = 0;
    for (int input = 0; input < layer->in.channels; input++) {
        float carried = 0;
        for (int y = 0; y < layer->size; y++)
            for (int x = 0; x < layer->size; x++) {
                /* Back and forth, so that the next weight is always a neighbour. */
                const int k =
                    y * job->run + (y % 2 ? layer->size - 1 - x : x) * layer->in.channels + input;
                /* The clamp bites only if a file's absurd weights overflowed when folded. */
                const float wanted = ps_clampf(row[k] / scale + CARRY * carried, -127, 127);
                const float rounded = rintf(wanted);
                carried = wanted - rounded;
                sum += weights[ps_packed_u8(channel, k, job->rows * job->run)] = (int8_t)rounded;
            }
    }
    return sum;
}

/* The least step of the weights that the kernels' sums in 16 bits allow. Those hold 128 x 255, and
 * rounding can carry a pair's sum 2 further, or a group's 6. */
static float finest_scale(const ps_conv_job *job, const float *row)
{
    const int depth = job->rows * job->run, span = job->grouped ? PS_GROUP : 4;
    float largest = 1e-20f;
    for (int first = 0; first < depth; first += span)
        for (int pair = first; pair < first + 4; pair += 2) {
            float rising = 0, falling = 0;
            for (int k = pair; k < first + span; k += 4) {
                rising += PS_MAX(row[k], 0) + PS_MAX(row[k + 1], 0);
                falling -= PS_MIN(row[k], 0) + PS_MIN(row[k + 1], 0);
            }
            largest = fmaxf(largest, PS_MAX(rising, falling));
        }
    return largest / (job->grouped ? 122.f : 126.f);
}

static void quantise_channel(const ps_convnet *net, int index, int channel, float *row,
                             const ps_packed_conv *packed)
{
    const ps_layer *layer = &net->architecture.layers[index];
    const ps_conv_job *job = &packed->job;
    const int depth = job->rows * job->run;
    for (int input = 0; input < layer->in.channels; input++) {
        const float step = input_step(net, layer->from, input);
        for (int k = input; k < depth; k += layer->in.channels)
            row[k] *= step;
    }
    float scale = finest_scale(job, row), bias = job->biases[channel];
    if (packed->narrow.gains)
        scale = fmaxf(scale, fmaxf(level_of(net, layer + 1, channel, SUM_DEVIATIONS),
                                   -level_of(net, layer + 1, channel, -SUM_DEVIATIONS)) /
                                 INT16_MAX);
    const int sum = round_weights(layer, job, channel, row, scale);
    if (!layer->from)
        bias -= scale * (float)(PS_INPUT_ZERO * sum);
    const float step = job->rectify ? byte_step(net, layer + 1, channel) : 1;
    ((float *)job->scales)[channel] = scale / step;
    ((float *)job->biases)[channel] = bias / step;
    if (packed->narrow.gains) {
        ((int16_t *)packed->narrow.biases)[channel] =
            (int16_t)lrintf(ps_clampf(bias / scale, -1e9f, 1e9f));
        ((int16_t *)packed->narrow.gains)[channel] =
            (int16_t)lrintf(ps_clampf(32768 * scale / step, 0, INT16_MAX));
    }
}

static bool lay_out_places(ps_packed_conv *packed, const ps_layer *layer)
{
    const ps_layer *next = layer + packed->layers;
    const int side = layer->out.side, pixels = side * side;
    const ps_shape padded = ps_layer_padded_input(next);
    int32_t *places = ps_alloc((size_t)PS_PACKED_BATCH * pixels, sizeof *places);
    packed->narrow.places = places;
    for (int i = 0; places && i < PS_PACKED_BATCH * pixels; i++)
        places[i] = i / pixels * ps_shape_size(padded) +
                    ((i % pixels / side + next->pad) * padded.side + i % side + next->pad) *
                        padded.channels;
    return places;
}

static int lay_out_windows(ps_packed_conv *packed, const ps_layer *layer, size_t value_size,
                           int border, ps_error *error)
{
    const int pixels = layer->out.side * layer->out.side;
    const int sample = ps_shape_size(ps_layer_padded_input(layer));
    int32_t *starts = ps_alloc((size_t)PS_PACKED_BATCH * pixels, sizeof *starts);
    if (!(packed->job.starts = starts) || (packed->narrow.gains && !lay_out_places(packed, layer)))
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

static int pack_weights(ps_packed_conv *packed, const ps_convnet *net, int index, bool bytes,
                        bool may_narrow, ps_error *error)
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
    const bool narrow = may_narrow && bytes && packed->job.rectify && depth <= MAX_NARROW_INPUTS;
    /* The last layers are small, and keep the finer weights. */
    packed->job.grouped = bytes && !narrow && packed->job.rectify && run % PS_GROUP == 0;
    if (narrow)
        packed->narrow = (ps_narrow_output){.biases = ps_alloc(channels, sizeof(int16_t)),
                                            .gains = ps_alloc(channels, sizeof(int16_t))};
    const bool allocated = weights && scales && biases && row &&
                           (!narrow || (packed->narrow.biases && packed->narrow.gains));
    for (int c = 0; allocated && c < layer->out.channels; c++) {
        biases[c] = fold_channel(net, index, c, run, row);
        if (bytes)
            quantise_channel(net, index, c, row, packed);
        else
            for (int k = 0; k < depth; k++)
                ((float *)weights)[ps_packed_f32(c, k, depth)] = row[k];
    }
    free(row);
    return allocated ? PS_OK : PS_NO_MEMORY(error);
}

int ps_conv_pack_bytes(ps_packed_conv *packed, const ps_convnet *net, int index, ps_error *error)
{
    return pack_weights(packed, net, index, true, false, error);
}

int ps_conv_pack(ps_packed_conv *packed, const ps_convnet *net, int index, bool bytes,
                 ps_error *error)
{
    PS_TRY(pack_weights(packed, net, index, bytes, true, error));
    return lay_out_windows(packed, &net->architecture.layers[index], bytes ? 1 : sizeof(float),
                           bytes && !index ? PS_INPUT_ZERO : 0, error);
}

void ps_packed_conv_free(ps_packed_conv *packed)
{
    free((void *)packed->job.starts);
    free((void *)packed->job.weights);
    free((void *)packed->job.scales);
    free((void *)packed->job.biases);
    free((void *)packed->narrow.biases);
    free((void *)packed->narrow.gains);
    free((void *)packed->narrow.places);
    free(packed->padded);
}
