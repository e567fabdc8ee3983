/* A stage's models, kept at the version of the weights that each frame is stamped
 * with. */
#pragma once

#include "stages/runtime/stage.h"

/* Zero-initialise it. */
typedef struct {
    ps_model *fetched, *fetched_rbm; /* NULL while the run's first ones are in use */
    const ps_model *model, *rbm;     /* the second is NULL unless matches are scored */
    ps_dense_model *dense;           /* fetched for a match stage that searches densely; or NULL */
    int64_t version;
} ps_weights;

/* Fetches the version from the coordinator, unless it is at hand. Returns 1; or 0 if the frame is
 * no longer needed, because the stage is quitting or the coordinator has had it acknowledged. */
int ps_weights_use(ps_weights *weights, ps_stage *stage, int64_t version, ps_error *error);
void ps_weights_free(ps_weights *weights);
