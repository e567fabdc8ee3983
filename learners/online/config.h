/* What the online learner is told, and what it tells. */
#pragma once

#include "learners/paired.h"
#include "learners/trainer.h"

typedef struct {
    int replay, interleave, warm_up, held_out, steps, publish_every;
    bool gate;
    float updates_per_frame, max_reuse, adapt_rate, adapt_lighting, max_drift, rehearsal,
        checkpoint_seconds;
} ps_learn_config;

typedef struct {
    ps_learn_config learn;
    ps_trainer_config trainer;
    int threads;
    uint64_t seed;
    bool rbm_in_use; /* it scores or vetoes matches */
} ps_online_config;

typedef struct ps_online ps_online;

/* Totals since the learner was opened. The struct has no padding, and is sent between stages. */
typedef struct {
    int64_t updates, published, refused;
    int64_t rbm_updates, rbm_published, rbm_refused, rollbacks;
    int64_t rankings;   /* published */
    double loss;        /* the mean over recent updates */
    double rbm_seconds; /* of CPU */
    /* At the last judgement: the pairs held out, and the percentage of them that the published
     * weights get wrong, and that those which learning started from did. */
    int64_t held_out;
    double error, origin_error;
    /* Of ps_online_assess: the errors of the starting and of the published weights, from 0 to 1. */
    int64_t verdict_pairs;
    ps_paired_result verdict;
} ps_online_totals;
