/* The hardest negatives of a batch: for each match, the place in another pair that is most like it.
 */
#pragma once

#include "learners/dense/pair.h"

typedef struct {
    int view; /* of the batch, or -1 if there is none */
    ps_point place;
} ps_rival;

/* For each match of a pair, as it looks in each view. */
typedef ps_rival ps_rivals[PS_DENSE_MATCHES][2];

/* `units` are the coarse unit features of all the views of the batch. Only those views are searched
 * that a match is `absent_from`. */
void ps_dense_find_rivals(const ps_dense_pair *pairs, int batch, const float *units, int channels,
                          ps_rivals *rivals);
