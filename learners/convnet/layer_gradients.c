/* The backward pass of the layers in descriptors/convnet/layers.c. With y the output:
 *
 *     tanh      dx = dy (1 - y^2)
 *     sigmoid   dx = dy y (1 - y)
 *     unit      dx = (dy - y (y . dy)) / |x|
 *
 * Maxout, lwta, and max and stochastic pooling pass dy to the input that was chosen. */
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

void ps_layer_backward(const ps_layer *layer, const float *restrict in, const float *restrict out,
                       const float *restrict d_out, float *restrict d_in, ps_random *random)
{
    const int count = ps_shape_size(layer->in), group = layer->group;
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
        ps_layer_forward(layer, d_out, d_in, random);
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
