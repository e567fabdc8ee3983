/* Runs an RBM on byte patches. One thread uses a scorer at a time. */
#pragma once

#include "core/cpu.h"
#include "descriptors/rbm/rbm.h"

typedef struct ps_scorer ps_scorer;

/* Pair i is first[i] and second[i]. The side is a multiple of the RBM's, at most 64. */
typedef struct {
    const uint8_t *const *first, *const *second;
    int count, side;
} ps_patch_pairs;

/* Packs the weights as they are now; the RBM is borrowed. */
int ps_scorer_create(ps_scorer **scorer, const ps_rbm *rbm, ps_isa isa, ps_error *error);
void ps_scorer_destroy(ps_scorer *scorer);
PS_SCOPE_POINTER(ps_scorer, ps_scorer_destroy)
const ps_rbm *ps_scorer_rbm(const ps_scorer *scorer);

/* The semi-metric: 0 for a patch and itself, and higher the less one can be the other. */
void ps_score_pairs(ps_scorer *scorer, const ps_patch_pairs *pairs, float *scores);

/* The hidden units' probabilities, a row for each pair: a code for how one becomes the other. */
void ps_map_pairs(ps_scorer *scorer, const ps_patch_pairs *pairs, float *codes);
