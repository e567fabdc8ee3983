/* The dense net's part of the online learner: its replay, its gate, and its files in the folder. */
#pragma once

#include "learners/adaptation/miner.h"
#include "learners/online/config.h"

#define PS_DENSE_FILE "dense.safetensors" /* once new weights have been published */
#define PS_DENSE_STATE_FILE "dense-state.safetensors"

typedef struct ps_dense_learner ps_dense_learner;

/* Resumes from a folder that the caller has claimed, or else starts from a copy of the model. The
 * pool is borrowed. */
int ps_dense_learner_open(ps_dense_learner **learner, const ps_dense_model *model,
                          const ps_online_config *config, ps_thread_pool *pool, const char *folder,
                          ps_error *error);
void ps_dense_learner_destroy(ps_dense_learner *learner);

/* Takes a pair for training or for the gate. */
int ps_dense_learner_add(ps_dense_learner *learner, const ps_mined_frames *mined, ps_error *error);

/* Makes an update, if it has pairs to train on and enough to judge the result by. */
int ps_dense_learner_update(ps_dense_learner *learner, float rate_share, ps_error *error);

/* Judges the updates since the last time, if there are at least so many, and rolls back what is
 * refused. Returns 1 if it has published new weights. */
int ps_dense_learner_publish(ps_dense_learner *learner, int least, ps_error *error);
const ps_dense_model *ps_dense_learner_published(const ps_dense_learner *learner);

/* Sets the totals that are its own. */
void ps_dense_learner_count(const ps_dense_learner *learner, ps_online_totals *totals);

int ps_dense_learner_save(const ps_dense_learner *learner, ps_error *error);

/* Returns 1 if the folder's dense net started from this model. */
int ps_dense_learner_started_from(const char *folder, const ps_dense_model *model, ps_error *error);
