/* The loss of one level of the dense net on one pair. */
#pragma once

#include "learners/dense/rivals.h"

/* A level's map of one view, [y][x][channel], and the gradient in it. */
typedef struct {
    const float *features;
    float *gradient;
} ps_dense_map;

/* Scales each of `count` features to unit length; and turns a gradient in those into one in these.
 */
void ps_dense_normalise(const float *features, int count, int channels, float *units);
void ps_dense_normalise_backward(const float *features, int count, int channels, float *gradient);

/* What a pair's points must be told from, besides the other places of its own views. */
typedef struct {
    const ps_dense_map *stranger; /* the map of an unrelated picture, or NULL */
    const ps_rival (*rivals)[2];  /* of the matches; or NULL */
    const ps_dense_map *views;    /* of the batch, which those refer to */
} ps_dense_negatives;

/* Over unit features. Returns `weight` times the sum of the losses of the pair's matches, and adds
 * its gradient. */
double ps_dense_loss(const ps_dense_pair *pair, int level, int channels,
                     const ps_dense_map views[2], const ps_dense_negatives *negatives, float weight,
                     ps_random *random);
