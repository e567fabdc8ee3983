/* The learning loop: takes mined pairs, makes updates within a budget, and publishes and saves the
 * weights when that is due. The learn stage, `learn --listen` and the library all run this one. */
#pragma once

#include "api/models.h"
#include "learners/adaptation/learner.h"
#include "learners/online/online.h"
#include "learners/verdict/assessor.h"

typedef struct {
    int64_t steps;              /* updates; with neither these nor minutes, learn.steps */
    double minutes, started;    /* from that time on the wall clock */
    int64_t used;               /* updates made already, by a learner that was killed */
    bool endless, reproducible; /* as in ps_pace */
    bool checkpoints;           /* save every learn.checkpoint_seconds */
    bool restarted;             /* it takes the place of a killed learner, within one run */
} ps_budget;

typedef struct {
    const ps_config *config;
    ps_budget budget;
    ps_online *learner;
    ps_dense_learner *dense; /* NULL unless the dense net learns */
    ps_assessor *assessor;
    ps_learning_verdict verdict;
    int64_t first_version; /* of the run */
    double dense_owed;     /* updates */
    ps_bytes matches;      /* room */
    size_t pair_size;      /* the bytes of a pair's two patches */
    double earned;         /* updates that learn.max_reuse allows for the pairs so far */
    double saved_at;
    bool unsaved;
    bool published; /* there is a new version; for the caller to clear */
} ps_learning;

/* The config and the models are borrowed. Close it after a failure too. */
int ps_learning_open(ps_learning *loop, const char *folder, const ps_models *models,
                     const ps_config *config, ps_budget budget, ps_error *error);

/* With `save`, keeps what was learned since the last checkpoint. */
int ps_learning_close(ps_learning *loop, bool save, ps_error *error);

/* Each camera's pairs get an equal share of the replay buffer; -1 stands for no camera. */
int ps_learning_add(ps_learning *loop, const ps_mined_pairs *pairs, int camera, ps_error *error);
int ps_learning_pairs(const ps_learning *loop);

/* Whether it has the pairs for an update, and learn.max_reuse allows one. */
bool ps_learning_is_ready(const ps_learning *loop);

/* Through the budget, from 0 to 1 and beyond. */
double ps_learning_progress(const ps_learning *loop);

/* One update, and the publishing and saving that are due after it. */
int ps_learning_update(ps_learning *loop, ps_error *error);

/* Publishes the weights, if they pass the gate, and writes the folder. */
int ps_learning_save(ps_learning *loop, ps_error *error);

/* Brings the verdict in the totals up to date. It takes about a second. */
int ps_learning_assess(ps_learning *loop, ps_error *error);
/* Judges the published models against `default` and the shipped dense one, on the same frames. */
int ps_learning_compare_with_default(ps_learning *loop, ps_learning_verdict *verdict,
                                     ps_error *error);
ps_online_totals ps_learning_totals(const ps_learning *loop);

/* The published dense model, or NULL if that does not learn. */
const ps_dense_model *ps_learning_dense(const ps_learning *loop);
