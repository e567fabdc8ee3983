/* The objectives of the variational autoencoder and of RIM, as costs in nats for each patch. Both
 * read their own columns of the encoder's outputs, and write those of the gradient in them. */
#pragma once

#include "descriptors/variational/variational.h"
#include "learners/convnet/backprop.h"

typedef struct {
    float information, penalty;
} ps_variational_training;

typedef struct {
    double cost;                /* minus the lower bound on the log likelihood */
    float squared_error;        /* the mean over pixels, under a Gaussian likelihood */
    const ps_backprop *decoder; /* holds the cost's gradient in the decoder's parameters; lent */
} ps_bound_estimate;

typedef struct ps_bound ps_bound;

/* For batches of `count` patches. The model and the pool are borrowed. */
int ps_bound_create(ps_bound **bound, const ps_variational *model, int count, ps_thread_pool *pool,
                    ps_error *error);
void ps_bound_destroy(ps_bound *bound);

/* From one sample of each normalised patch's latent variables, which the seed draws. */
ps_bound_estimate ps_bound_evaluate(ps_bound *bound, const float *patches, const float *outputs,
                                    uint64_t seed, float *d_outputs);

/* Minus `weight` times the mutual information between `count` patches and their clusters. */
double ps_information_cost(const ps_variational_shape *shape, float weight, const float *outputs,
                           int count, float *d_outputs);

/* Half of `weight` times the sum of squares of the weights that no decoder gives a use to. Adds its
 * gradient to that in the encoder's parameters. */
double ps_clustering_penalty(const ps_variational *model, float weight, float *d_encoder);
