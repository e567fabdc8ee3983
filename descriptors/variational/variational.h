/* A variational autoencoder, a clustering network (RIM), or both on one encoder (vaeRIM).
 *
 * The encoder ends in a dense layer that is added to the layers of the settings. Its outputs are
 * the latent variables' means, then their log variances, then the clusters' logits. The descriptor
 * is the clusters' probabilities if there are clusters, and otherwise the means and log variances.
 * The decoder turns latent variables into a patch, and exists only if there are some. */
#pragma once

#include "descriptors/convnet/convnet.h"

/* Model files hold these numbers. */
enum { PS_LIKELIHOOD_GAUSSIAN, PS_LIKELIHOOD_BERNOULLI };

typedef struct {
    int input, latents, clusters, likelihood;
    char encoder[PS_TEXT_SIZE], decoder[PS_TEXT_SIZE];
} ps_variational_shape;

typedef struct {
    ps_variational_shape shape;
    ps_convnet encoder, decoder; /* the first's parameters start all `floats` of both */
    size_t floats;
    float variance; /* of each pixel about the decoder's output, under a Gaussian likelihood */
} ps_variational;

/* With random weights. Release it with free(). */
int ps_variational_create(ps_variational **model, const ps_variational_shape *shape, uint64_t seed,
                          ps_error *error);

static inline int ps_variational_outputs(const ps_variational_shape *shape)
{
    return 2 * shape->latents + shape->clusters;
}

void ps_softmax(const float *logits, int count, float *probabilities);
