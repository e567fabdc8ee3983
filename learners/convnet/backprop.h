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

/* From now on the backward pass also finds the gradient in the input, which the second call lends.
 */
void ps_backprop_track_input(ps_backprop *backprop);
const float *ps_backprop_input_gradient(const ps_backprop *backprop);

/* The last batch's means and variances, laid out like the network's statistics. */
const float *ps_backprop_statistics(const ps_backprop *backprop);

/* Moves the network's statistics toward those `seen` in its update number `updates`, from 1. */
void ps_convnet_track_statistics(ps_convnet *net, const float *seen, float rate_share,
                                 int64_t updates);

/* One update of a model that is this network alone, from the gradient of the last backward pass. */
int ps_convnet_descend(ps_model *model, const ps_backprop *backprop, ps_optimizer *optimizer,
                       float *gradient, float rate_share, ps_error *error);
