/* The factored three-way RBM's weights, as its trainer and the model file see them. */
#pragma once

#include "descriptors/model.h"
#include "descriptors/whitening.h"

typedef struct {
    int input, components, factors, hidden;
    bool tied, autoencoder;
} ps_rbm_shape;

/* Views of one array, of weights or of their gradient. With tied filters w is v, and b is a. */
typedef struct {
    float *v, *w; /* [factors][visible] */
    float *u;     /* [factors][hidden] */
    float *a, *b, *c;
} ps_rbm_parts;

typedef struct {
    ps_rbm_shape shape;
    int pixels, visible;
    int parameter_count;
    size_t floats; /* the parameters, and the whitening after them */
    float *parameters;
    ps_rbm_parts parts;
    ps_whitening whitening;
    float unrelated; /* the mean score of unrelated patches: the scale of its scores */
} ps_rbm;

/* With random weights, and its whitening yet to be fitted. Release it with free(). */
int ps_rbm_create(ps_rbm **rbm, const ps_rbm_shape *shape, uint64_t seed, ps_error *error);

/* NULL if the model is of another kind. */
static inline ps_rbm *ps_model_rbm(const ps_model *model)
{
    return model->kind == &ps_rbm_kind ? model->weights : NULL;
}

/* What to call it in a sentence. */
static inline const char *ps_rbm_name(const ps_rbm *rbm)
{
    return rbm->shape.autoencoder ? "gated autoencoder" : "RBM";
}

ps_rbm_parts ps_rbm_parts_of(const ps_rbm *rbm, float *array);
