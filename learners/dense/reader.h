/* Trains the dense model's reader on what the search itself meets in invented videos. */
#pragma once

#include "core/thread_pool.h"
#include "learners/dense/footage.h"
#include "matchers/dense/candidate.h"

/* A candidate, and the truth about it. */
typedef struct {
    float evidence[PS_EVIDENCE];
    ps_point offsets[PS_ESTIMATES], truth; /* from its seed */
    bool visible;
} ps_reader_example;

/* Returns the loss of the reader's outputs for one example, and sets its gradient in them. */
float ps_reader_loss(const ps_reader_example *example, const float readings[PS_READINGS],
                     float gradient[PS_READINGS]);

typedef struct ps_reader_trainer ps_reader_trainer;

/* The model, which has a reader, the footage and the pool are borrowed. */
int ps_reader_trainer_create(ps_reader_trainer **trainer, ps_dense_model *model,
                             const ps_footage *footage, ps_isa isa, ps_thread_pool *pool,
                             ps_error *error);
void ps_reader_trainer_destroy(ps_reader_trainer *trainer);

/* Follows points through one more video with the reader as it is, and then updates the reader from
 * that and the earlier ones. Gives the mean loss of those updates. */
int ps_reader_trainer_step(ps_reader_trainer *trainer, float rate_share, uint64_t seed,
                           double *loss, ps_error *error);
