/* Updates the dense net from batches of pairs, wherever those come from. */
#pragma once

#include "core/thread_pool.h"
#include "descriptors/dense/maps.h"
#include "learners/dense/pair.h"
#include "learners/optimizer.h"

typedef struct ps_dense_trainer ps_dense_trainer;

/* For `batch` pairs at a time. The model and the pool are borrowed. */
int ps_dense_trainer_create(ps_dense_trainer **trainer, ps_dense_model *model, int batch,
                            const ps_optimizer_config *optimizer, ps_thread_pool *pool,
                            ps_error *error);
void ps_dense_trainer_destroy(ps_dense_trainer *trainer);

/* From now on batch norm keeps its stored statistics, as it should for the last updates of a run,
 * and on narrow footage. */
void ps_dense_trainer_freeze(ps_dense_trainer *trainer);

/* Until it is called with NULL, the two views of a batch's first pair also cost `weight` times the
 * mean of 1 - correlation between their features and those of these maps, which are borrowed. */
void ps_dense_trainer_distil(ps_dense_trainer *trainer, ps_dense_maps *const teacher[2],
                             float weight);

/* Gives each level's mean loss for a match, and lends the gradient of their sum in the net's
 * parameters. It changes no weight. */
float *ps_dense_trainer_measure(ps_dense_trainer *trainer, const ps_dense_pair *pairs,
                                uint64_t seed, double losses[PS_DENSE_LEVELS]);

/* The same, and an update. If training diverges it returns PS_DIVERGED, with the weights as they
 * were. The result does not depend on the pool's size. */
int ps_dense_trainer_step(ps_dense_trainer *trainer, const ps_dense_pair *pairs, float rate_share,
                          uint64_t seed, double losses[PS_DENSE_LEVELS], ps_error *error);

/* From now on the pairs of a batch may show the same places. A match is then told only from its
 * rival in the views that it is `absent_from`. Call it once. */
int ps_dense_trainer_seek_rivals(ps_dense_trainer *trainer, ps_error *error);

/* To store, restore or reset. */
ps_optimizer *ps_dense_trainer_optimizer(ps_dense_trainer *trainer);
