/* Goes on training a trained dense net, from a replay buffer of pairs that are cut from footage. */
#pragma once

#include "learners/adaptation/jump.h"
#include "learners/dense/trainer.h"

enum { PS_TUNER_BATCH = 4 };

_Static_assert(2 * PS_TUNER_BATCH <= 8, "`absent_from` has a bit for each view");

typedef struct {
    int replay; /* pairs */
    float rate;
    ps_isa isa;
} ps_tuner_config;

/* A trainer for batches of that size. Batch norm keeps its statistics, which one scene would
 * narrow, and rivals are sought. */
int ps_tuning_trainer_create(ps_dense_trainer **trainer, ps_dense_model *model, float rate,
                             ps_thread_pool *pool, ps_error *error);

typedef struct ps_tuner ps_tuner;

/* The model and the pool are borrowed. */
int ps_tuner_create(ps_tuner **tuner, ps_dense_model *model, ps_tuner_config config,
                    ps_thread_pool *pool, ps_error *error);
void ps_tuner_destroy(ps_tuner *tuner);

/* The features of a rehearsed pair are drawn toward those that this model gives it, with this
 * weight, and its matches are not used. */
int ps_tuner_rehearse(ps_tuner *tuner, const ps_dense_model *teacher, float weight,
                      ps_error *error);

/* Sources share the buffer as in reservoir.h. */
int ps_tuner_add(ps_tuner *tuner, const ps_dense_pair *pair, int64_t source, ps_random *random,
                 ps_error *error);
int ps_tuner_pairs(const ps_tuner *tuner);

/* One update, from a buffer that is not empty, and from `rehearsed` too unless that is NULL.
 * Returns as ps_dense_trainer_step does. */
int ps_tuner_update(ps_tuner *tuner, const ps_dense_pair *rehearsed, float rate_share,
                    ps_random *random, ps_error *error);

/* After the caller has put older weights in the model. */
void ps_tuner_forget(ps_tuner *tuner);

/* Of ps_crop; to store or to restore. */
ps_reservoir *ps_tuner_replay(const ps_tuner *tuner);
