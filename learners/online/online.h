/* The online learner: replay, a descriptor with its ranking, an RBM, the gate, and their folder. */
#pragma once

#include "learners/online/state.h"
#include "learners/pairs/replay.h"

/* Where an update falls in its run. */
typedef struct {
    double progress;   /* through the budget, from 0 to 1 */
    bool endless;      /* the rate stops falling at learn.adapt_rate */
    bool reproducible; /* the RBM's share is reckoned in multiply-adds, and not by the clock */
} ps_pace;

/* Trains a borrowed descriptor, which is a convnet or an encoder, and an RBM. Creates the folder,
 * locks it against other learners, and resumes from the state in it, if there is one. */
int ps_online_open(ps_online **learner, ps_model *model, ps_model *rbm, ps_online_config config,
                   const char *folder, ps_error *error);
void ps_online_destroy(ps_online *learner);

/* `patches` is the pair's two, as the miner cut them for this model. */
void ps_online_add(ps_online *learner, const ps_pair_origin *origin, const uint8_t *patches);
void ps_online_add_outcome(ps_online *learner, const ps_outcome *outcome);

/* The pairs that it trains on, which the held-out ones are not among. */
const ps_replay *ps_online_replay(const ps_online *learner);

/* Whether the replay buffer is full, or holds at least `least` and learn.warm_up pairs. */
bool ps_online_is_warm(const ps_online *learner, int least);

/* One update of the descriptor, and those that the RBM's share is then due. If that share is all,
 * one of the RBM. The replay buffer must not be empty. */
int ps_online_update(ps_online *learner, ps_pace pace, ps_error *error);
ps_online_totals ps_online_totals_of(const ps_online *learner);

/* Judges the updates since the last call, logs the verdict, and rolls back what is refused. Returns
 * 1 if the models have a new version. Only after it do they hold published weights. */
int ps_online_publish(ps_online *learner, ps_error *error);

/* If the RBM learns alone, compares its published weights with those that this run started from, on
 * tracks that neither training nor the gate has seen. The result is in the totals. */
int ps_online_assess(ps_online *learner, ps_error *error);

/* The descriptor and the RBM as they were last published. */
const ps_model *ps_online_published(const ps_online *learner);
const ps_model *ps_online_published_rbm(const ps_online *learner);

/* The model being trained: the published descriptor, or the RBM if rbm_training.share is 1. */
const ps_model *ps_online_subject(const ps_online *learner);

/* Gives the descriptor a version above one which is in use: after a crash, the learner may be
 * behind it. */
void ps_online_skip_version(ps_online *learner, int64_t version);

/* The frames bear the descriptor's version, so that must rise when another model has changed. */
void ps_online_raise_version(ps_online *learner);

ps_thread_pool *ps_online_pool(const ps_online *learner);
