/* Updates a model of any kind from batches of pairs, wherever those come from. */
#ifndef PS_LEARNERS_TRAINER_H
#define PS_LEARNERS_TRAINER_H

#include "core/random.h"
#include "core/team.h"
#include "descriptors/model.h"
#include "learners/pairs/pair.h"

/* A replay buffer, or labelled scenes. */
typedef struct {
    void (*draw)(const void *context, int count, ps_random *random, ps_batch *batch);
    const void *context;
} ps_pair_source;

typedef struct ps_trainer ps_trainer;

/* The model, the source and the team are borrowed. Holds OpenBLAS to one thread for each caller. */
int ps_trainer_create(ps_trainer **trainer, ps_model *model, ps_pair_source source,
                      const ps_config *config, ps_team *team, ps_error *error);
void ps_trainer_destroy(ps_trainer *trainer);

/* The result depends only on the weights, the trainer's stored state, the source and the arguments.
 * Fails, leaving the weights as they were, if training has diverged. */
int ps_trainer_step(ps_trainer *trainer, float rate_share, uint64_t seed, double *loss,
                    ps_error *error);

/* Makes the model fit for use: centres its binary code, if it has one, on `patches` of the source.
 */
int ps_trainer_settle(ps_trainer *trainer, int patches, ps_error *error);

/* The trainer's own state; the model is stored apart. */
void ps_trainer_store(const ps_trainer *trainer, ps_tensors *tensors);
int ps_trainer_restore(ps_trainer *trainer, const ps_tensors *tensors, ps_error *error);

#endif
