/* A network's forward and backward pass over a batch, in training mode. */
#pragma once

#include "core/thread_pool.h"
#include "descriptors/convnet/convnet.h"
#include "learners/optimizer.h"

typedef struct ps_backprop ps_backprop;

/* The network and the pool are borrowed. Results do not depend on the pool's size. */
int ps_backprop_create(ps_backprop **backprop, const ps_convnet *net, int samples,
                       ps_thread_pool *pool, ps_error *error);
void ps_backprop_destroy(ps_backprop *backprop);

/* From now on batch norm uses the network's stored statistics, as inference does. */
void ps_backprop_freeze(ps_backprop *backprop);

/* Where the caller puts the normalised patches. */
float *ps_backprop_input(ps_backprop *backprop);

/* Returns the last layer's outputs, which are the decoder's if there is one. The seed drives
 * dropout and stochastic pooling. */
const float *ps_backprop_forward(ps_backprop *backprop, uint64_t seed);

/* From the gradient in the last outputs to that in the parameters, which is lent. */
float *ps_backprop_backward(ps_backprop *backprop, const float *d_outputs);

/* Of a network with several heads: one's outputs, and where the caller puts the gradient in them.
 * The last head's place is what ps_backprop_backward is then given. */
const float *ps_backprop_head(const ps_backprop *backprop, int map);
float *ps_backprop_head_gradient(ps_backprop *backprop, int map);

/* From now on the backward pass also finds the gradient in the input, which the second call lends.
 */
void ps_backprop_track_input(ps_backprop *backprop);
const float *ps_backprop_input_gradient(const ps_backprop *backprop);

/* The last batch's means and variances, laid out like the network's statistics. */
const float *ps_backprop_statistics(const ps_backprop *backprop);

/* Whether the last gradient and the last batch's statistics are fit to descend by. */
bool ps_backprop_is_finite(const ps_backprop *backprop);

/* Moves its network down the last gradient, which the caller may have added to, and moves the
 * network's statistics toward the batch's. `update` counts from 1. */
void ps_backprop_descend(const ps_backprop *backprop, ps_convnet *net, ps_optimizer *optimizer,
                         float rate_share, int64_t update);
