/* An RBM's conditionals, sampling and gradient, over a batch of pairs of visible rows. */
#pragma once

#include "core/random.h"
#include "descriptors/rbm/rbm.h"

/* The [rbm_training] settings. */
typedef struct {
    int batch, sweeps;
    bool persistent;
    float share, negatives, rate, weight_decay, whitening, lighting, noise;
} ps_rbm_training;

/* View 0 is x and view 1 is y. The caller fills `visible`, and calls ps_chain_filter. */
typedef struct {
    const ps_rbm *rbm;
    int count;
    float *visible[2], *factors[2];
    float *hidden;           /* probabilities, or a sample */
    float *products, *gates; /* V x . W y, and U h */
} ps_chain;

int ps_chain_init(ps_chain *chain, const ps_rbm *rbm, int count, ps_error *error);
void ps_chain_free(ps_chain *chain);
PS_SCOPE_STRUCT(ps_chain, ps_chain_free)

/* From normalised patches, `stride` floats apart, to rows of visible units. */
void ps_rbm_see(const ps_rbm *rbm, const float *patches, int stride, int count, float *visible);

/* Brings a view's factors up to date with its visible rows. */
void ps_chain_filter(ps_chain *chain, int view);

/* Sets `hidden` to p(h | x, y), and returns the sum of the pairs' free energies. */
double ps_chain_infer(ps_chain *chain);

/* Writes a view's mean given `hidden` and the other view. It sets `gates`, and `products` to the
 * other view's factors times them. */
void ps_chain_predict(ps_chain *chain, int view, float *mean);

void ps_chain_set_products(ps_chain *chain, const float *a, const float *b);

/* After ps_chain_infer: samples h, and then x and y in random order. */
void ps_chain_sweep(ps_chain *chain, ps_random *random);

/* After ps_chain_infer: adds `weight` times the gradient of the sum of the free energies. */
void ps_chain_add_gradient(ps_chain *chain, float weight, float *gradient);

/* The same weights may be trained as a gated autoencoder (autoencoder.c). This gives the floats of
 * working room that a chain of this many pairs needs. */
size_t ps_gated_room(const ps_rbm *rbm, int count);

/* The chain's visible rows are what it sees, and `clean` what it must give back. Returns the summed
 * cost, and adds `weight` times its gradient. */
double ps_gated_cost(ps_chain *chain, const float *const clean[2], float *room, float weight,
                     float *gradient);
