/* The online learner's struct, shared by online.c, which trains, publish.c, which judges, and
 * state.c, which saves. */
#pragma once

#include "learners/online/config.h"
#include "learners/online/gate.h"
#include "learners/pairs/replay.h"
#include "learners/ranking/trainer.h"

/* One of the two models that learn. */
typedef struct {
    ps_model *model;
    ps_model *published, *origin; /* copies: in use, and as learning began */
    ps_trainer *trainer;
    float first_share, share; /* of the rate */
    double cost;              /* of its updates so far */
    int unpublished;          /* updates */
    bool from_scratch;        /* it began untrained, and its rate has not yet run down */
    bool diverged;            /* since it was last judged */
    ps_gate *gate;            /* NULL until it is needed */
    /* What the gate has measured on the held-out pairs, unless more have come since. */
    bool measured;
    ps_held_out_error published_error, origin_error;
    char path[PS_PATH_SIZE];
} ps_trained_model;

struct ps_online {
    ps_online_config config;
    ps_trained_model descriptor, rbm; /* the first is a convnet or an encoder */
    ps_model *first_rbm;              /* as this run began, if it learns alone */
    ps_ranking_trainer *ranking;
    bool uncentred; /* the descriptor's new binary code has yet to be centred */
    bool recoded;   /* that has been done, and ps_online_publish has yet to report it */
    ps_thread_pool *pool;
    ps_replay replays[PS_USES];
    ps_random random;
    ps_online_totals totals;
    int lock;
    char state_path[PS_PATH_SIZE], journal_path[PS_PATH_SIZE];
};

static inline bool ps_is_gated(const ps_online *learner, const ps_trained_model *trained)
{
    return learner->config.learn.gate && !trained->from_scratch;
}

/* Whether the RBM is all that learns. */
static inline bool ps_is_rbm_alone(const ps_online *learner)
{
    return learner->config.trainer.rbm.share >= 1;
}

/* Does nothing unless the descriptor has just been given a binary code. */
int ps_online_centre_code(ps_online *learner, ps_error *error);
