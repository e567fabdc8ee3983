/* The forward pass of all layers but convolutions and batch norm, for inference and training. */
#pragma once

#include "core/random.h"
#include "descriptors/convnet/architecture.h"

#define PS_UNIT_EPSILON 1e-10f

/* One sample through one layer, given the whole network's parameters. `other` is the second map of
 * a layer that joins two. `random` drives dropout and stochastic pooling, and is NULL at inference,
 * where both give their expected value. */
void ps_layer_forward(const ps_layer *layer, const float *parameters, const float *in,
                      const float *other, float *restrict out, ps_random *random);

/* The pixel of its input that a pixel of an upsampling's output copies, or -1 if that is zero. */
static inline int ps_upsampled_from(const ps_layer *layer, int pixel)
{
    const int y = pixel / layer->out.side, x = pixel % layer->out.side;
    if (layer->perforated && (y % layer->size || x % layer->size))
        return -1;
    return y / layer->size * layer->in.side + x / layer->size;
}

/* Where the window of an output pixel starts in the layer's (padded) input. */
static inline int ps_window_start(const ps_layer *layer, int pixel)
{
    const int y = pixel / layer->out.side, x = pixel % layer->out.side;
    return (y * ps_layer_padded_input(layer).side + x) * layer->stride * layer->in.channels;
}

/* Where pixel `k` of a pooling window lies, from the window's start. */
static inline int ps_window_offset(const ps_layer *layer, int k)
{
    return (k / layer->size * layer->in.side + k % layer->size) * layer->in.channels;
}

/* The index of the first largest of `count` values. */
static inline int ps_winner(const float *values, int count)
{
    int winner = 0;
    for (int k = 1; k < count; k++)
        winner = values[k] > values[winner] ? k : winner;
    return winner;
}

/* Copies one sample into the middle of the layer's padded input. Values are `size` bytes. */
void ps_layer_pad(const ps_layer *layer, const void *in, void *padded, size_t size);
