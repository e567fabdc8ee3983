/* The backward pass of the layers in descriptors/convnet/layers.c. With y the output:
 *
 *     tanh      dx = dy (1 - y^2)
 *     sigmoid   dx = dy y (1 - y)
 *     unit      dx = (dy - y (y . dy)) / |x|
 *
 * Blur is a symmetric matrix, so it is its own backward pass. Maxout, lwta, and max and
 * stochastic pooling pass dy to the input that was chosen. */
#include "learners/convnet/gradients.h"

#include <string.h>

static void unpool(const ps_layer *layer, const float *restrict in, const float *restrict out,
                   const float *restrict d_out, float *restrict d_in)
{
    const int channels = layer->in.channels, area = layer->size * layer->size;
    float unclaimed[PS_MAX_DIMENSION];
    for (int pixel = 0; pixel < layer->out.side * layer->out.side; pixel++) {
        memcpy(unclaimed, d_out + pixel * channels, sizeof(float) * channels);
        for (int k = 0; k < area; k++) {
            const int at = ps_window_start(layer, pixel) + ps_window_offset(layer, k);
            if (layer->kind == PS_LAYER_AVGPOOL) {
                for (int c = 0; c < channels; c++)
                    d_in[at + c] += unclaimed[c] / (float)area;
                continue;
            }
            /* The first input that equals the output takes it all. */
            for (int c = 0; c < channels; c++) {
                const float offered = unclaimed[c];
                const float taken = in[at + c] == out[pixel * channels + c] ? offered : 0;
                d_in[at + c] += taken;
                unclaimed[c] = offered - taken;
            }
        }
    }
}

static void split(const ps_layer_pass *pass)
{
    const ps_layer *layer = pass->layer;
    const int count = ps_shape_size(layer->out);
    const float *d_out = pass->d_out;
    float *restrict d_in = pass->d_in;
    if (layer->kind == PS_LAYER_CONCAT) {
        const int first = pass->to_other ? layer->in.channels : 0,
                  own = pass->to_other ? layer->out.channels - first : layer->in.channels;
        for (int i = 0; i < count; i += layer->out.channels, d_in += own)
            memcpy(d_in, d_out + i + first, sizeof(float) * own);
    } else if (layer->kind == PS_LAYER_MULTIPLY) {
        const float *factor = pass->to_other ? pass->in : pass->other;
        for (int i = 0; i < count; i++)
            d_in[i] = factor[i] * d_out[i];
    } else {
        const float sign = layer->kind == PS_LAYER_SUBTRACT && pass->to_other ? -1 : 1;
        for (int i = 0; i < count; i++)
            d_in[i] = sign * d_out[i];
    }
}

static void sum_copies(const ps_layer *layer, const float *restrict d_out, float *restrict d_in)
{
    const int channels = layer->in.channels;
    memset(d_in, 0, sizeof(float) * ps_shape_size(layer->in));
    for (int pixel = 0; pixel < layer->out.side * layer->out.side; pixel++, d_out += channels) {
        const int from = ps_upsampled_from(layer, pixel);
        for (int c = 0; from >= 0 && c < channels; c++)
            d_in[from * channels + c] += d_out[c];
    }
}

/* Each input pixel gathers the 3 x 3 outputs that it had a share in. */
static void sum_shares(ps_shape in, const float *restrict d_out, float *restrict d_in)
{
    const int step = in.channels, row = 2 * in.side * step;
    for (int y = 0; y < in.side; y++)
        for (int x = 0; x < in.side; x++, d_in += step) {
            const float *middle = d_out + 2 * (y * row + x * step);
            const float above = y ? 0.5f : 0, before = x ? 0.5f : 0;
            const int up = y ? -row : 0, left = x ? -step : 0;
            for (int c = 0; c < step; c++) {
                const float *d = middle + c;
                d_in[c] = above * (before * d[up + left] + d[up] + 0.5f * d[up + step]) +
                          (before * d[left] + d[0] + 0.5f * d[step]) +
                          0.5f * (before * d[row + left] + d[row] + 0.5f * d[row + step]);
            }
        }
}

void ps_layer_backward(const ps_layer_pass *pass, ps_random *random)
{
    const ps_layer *layer = pass->layer;
    const float *in = pass->in, *out = pass->out, *d_out = pass->d_out;
    float *restrict d_in = pass->d_in;
    const int count = ps_shape_size(layer->in), group = layer->group;
    /* Of these layers, only a learned scale has weights: one for each channel. */
    for (int i = 0; layer->weight_count && i < count; i += layer->weight_count)
        for (int c = 0; c < layer->weight_count; c++)
            pass->d_parameters[layer->weights + c] += d_out[i + c] * in[i + c];
    if (!d_in)
        return;
    switch (layer->kind) {
    case PS_LAYER_RELU:
        for (int i = 0; i < count; i++) {
            const float passed = d_out[i];
            d_in[i] = in[i] > 0 ? passed : 0;
        }
        break;
    case PS_LAYER_TANH:
        for (int i = 0; i < count; i++)
            d_in[i] = d_out[i] * (1 - out[i] * out[i]);
        break;
    case PS_LAYER_SIGMOID:
        for (int i = 0; i < count; i++)
            d_in[i] = d_out[i] * out[i] * (1 - out[i]);
        break;
    case PS_LAYER_ABS:
        for (int i = 0; i < count; i++)
            d_in[i] = d_out[i] * copysignf(1, in[i]);
        break;
    case PS_LAYER_MAXOUT:
    case PS_LAYER_LWTA:
        memset(d_in, 0, sizeof(float) * count);
        for (int i = 0; i < count; i += group) {
            const int winner = i + ps_winner(in + i, group);
            d_in[winner] = d_out[layer->kind == PS_LAYER_LWTA ? winner : i / group];
        }
        break;
    case PS_LAYER_DROPOUT:
    case PS_LAYER_SCALE:
    case PS_LAYER_BLUR:
    case PS_LAYER_RESHAPE:
        ps_layer_forward(layer, pass->parameters, d_out, NULL, d_in, random);
        break;
    case PS_LAYER_ADD:
    case PS_LAYER_SUBTRACT:
    case PS_LAYER_MULTIPLY:
    case PS_LAYER_CONCAT:
        split(pass);
        break;
    case PS_LAYER_SLICE:
        memset(d_in, 0, sizeof(float) * count);
        for (int i = 0; i < count; i += layer->in.channels, d_out += layer->out.channels)
            memcpy(d_in + i + layer->first, d_out, sizeof(float) * layer->out.channels);
        break;
    case PS_LAYER_UPSAMPLE:
        if (layer->bilinear)
            sum_shares(layer->in, d_out, d_in);
        else
            sum_copies(layer, d_out, d_in);
        break;
    case PS_LAYER_UNIT: {
        const float along = ps_dot(out, d_out, (size_t)count);
        const float gain = 1 / sqrtf(ps_dot(in, in, (size_t)count) + PS_UNIT_EPSILON);
        for (int i = 0; i < count; i++)
            d_in[i] = gain * (d_out[i] - along * out[i]);
        break;
    }
    default:
        memset(d_in, 0, sizeof(float) * count);
        unpool(layer, in, out, d_out, d_in);
    }
}
