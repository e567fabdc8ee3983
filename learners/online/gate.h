/* The two tests that new weights must pass to be published: held-out error, and drift. */
#pragma once

#include "descriptors/model.h"
#include "learners/paired.h"
#include "learners/pairs/pair.h"

typedef struct ps_gate ps_gate;

typedef struct {
    double error; /* the share of pairs whose second patch is not the first's nearest */
    double soft;  /* the same with near misses counted in part, which is steadier */
} ps_held_out_error;

/* Drift is measured from `origin`, which need not outlive the call. */
int ps_gate_create(ps_gate **gate, const ps_model *origin, int most_pairs, float lookalike,
                   ps_isa isa, ps_error *error);
void ps_gate_destroy(ps_gate *gate);

/* Takes the pairs that models are measured on from now; at most `most_pairs`. */
int ps_gate_hold(ps_gate *gate, const ps_batch *held_out, ps_error *error);
int ps_gate_error(ps_gate *gate, const ps_model *model, ps_held_out_error *result, ps_error *error);

/* The errors of two models, with an interval that allows for several pairs of one point. */
int ps_gate_compare(ps_gate *gate, const ps_model *first, const ps_model *second,
                    ps_paired_result *result, ps_error *error);

/* How far the model's outputs on generated patches lie from the origin's, as a share of the
 * distance between unrelated ones. */
int ps_gate_drift(ps_gate *gate, const ps_model *model, double *drift, ps_error *error);
