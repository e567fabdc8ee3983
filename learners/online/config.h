/* What the online learner is told, and what it tells. */
#pragma once

#include "learners/paired.h"
#include "learners/trainer.h"

typedef struct {
    int replay, interleave, warm_up, held_out, steps, publish_every, dense_replay;
    bool gate;
    float updates_per_frame, max_reuse, adapt_rate, adapt_lighting, max_drift, rehearsal,
        checkpoint_seconds, dense_updates, dense_rate, max_forgetting;
} ps_learn_config;

typedef struct {
    ps_learn_config learn;
    ps_trainer_config trainer;
    int threads;
    uint64_t seed;
    bool rbm_in_use; /* it scores or vetoes matches */
} ps_online_config;

typedef struct ps_online ps_online;

typedef enum { PS_NOT_KNOWN, PS_HELPED, PS_NO_CHANGE, PS_HARMED, PS_MIXED } ps_learning_outcome;

/* The models that a run started with, and those that it has published, on held-out frames. */
typedef struct {
    int64_t outcome, frame_pairs;
    double gap;               /* the mean, in frames */
    ps_paired_result held;    /* shares of the points; the interval is infinite if there are none */
    ps_paired_result correct; /* matches, for a pair of frames */
} ps_learning_verdict;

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
    int64_t dense_updates, dense_published, dense_refused;
    int64_t changed; /* this run has published something */
    int64_t warm;    /* there are enough pairs to train on */
    int64_t paused;
    ps_learning_verdict verdict;
    /* Of ps_online_assess, for an RBM that learns alone: its errors, from 0 to 1. */
    int64_t rbm_pairs;
    ps_paired_result rbm_errors;
} ps_online_totals;
