/* Every setting, gathered from the modules that read them. config.c has each one's name, default,
 * range and meaning. The layers below this one are given only their own parts. */
#pragma once

#include "descriptors/describer.h"
#include "descriptors/normalise.h"
#include "evaluation/training/offline.h"
#include "learners/adaptation/adapter.h"
#include "learners/dense/run.h"
#include "learners/online/online.h"
#include "learners/pairs/miner.h"
#include "matchers/places/loops.h"
#include "matchers/tracking/tracker.h"
#include "media/input.h"

enum { PS_MAX_WORKERS = 32 };
enum { PS_HOLD_NO, PS_HOLD_YES, PS_HOLD_AUTO };

typedef struct {
    int seed, workers, window, restarts;
    float stall_seconds;
    bool split_extract, direct;
    char address[PS_TEXT_SIZE], remote[PS_TEXT_SIZE];
    char key[PS_TEXT_SIZE], server_key[PS_TEXT_SIZE], clients[PS_TEXT_SIZE];
} ps_pipeline_config;

typedef struct {
    struct {
        int isa, threads;
    } cpu;
    ps_pipeline_config pipeline;
    ps_source_config source;
    ps_detector_config detector;
    struct {
        char model[PS_TEXT_SIZE], rbm[PS_TEXT_SIZE], dense[PS_TEXT_SIZE];
        int precision;
    } describer;
    struct {
        char calibration[PS_TEXT_SIZE], rig[PS_TEXT_SIZE];
        float baseline;
    } camera;
    ps_matcher_config matcher;
    ps_tracker_config tracker;
    struct {
        int min_matches, shortlist;
    } places;
    ps_loops_config loops;
    struct {
        float motion, gap;
        int neighbours, similar;
    } colmap;
    struct {
        int hold;
    } view;
    ps_mining_config mining;
    ps_learn_config learn;
    ps_adapt_config adapt;
    ps_network_config network;
    struct {
        int kind, bits;
    } code;
    struct {
        int batch, steps, validate_every, patience;
        char teacher[PS_TEXT_SIZE];
        float distillation;
    } train;
    struct {
        int distance, normalise, max_gap, window, stride;
        float overlap, cost;
    } eval;
    ps_loss_config loss;
    ps_optimizer_config optimizer;
    ps_augment_config augment;
    ps_rbm_shape rbm;
    ps_rbm_training rbm_training;
    ps_encoder_shape encoder;
    ps_encoder_training encoder_training;
    ps_variational_shape variational;
    ps_variational_training variational_training;
    ps_dense_training dense_training;
} ps_config;

void ps_config_defaults(ps_config *config);

/* Once all is set: gives the matcher its cameras and the tracker its rig, and refuses a geometry
 * that lacks them. */
int ps_config_read_camera(ps_config *config, ps_error *error);

/* For the functions of core/settings.h. */
ps_settings ps_config_settings(ps_config *config);

/* For a tracker that follows targets alone, and detects no keypoints. */
static inline void ps_config_for_track(ps_config *config)
{
    config->tracker =
        (ps_tracker_config){.align = true, .keyframe_interval = 1, .targets_only = true};
    config->matcher.geometry = PS_GEOMETRY_NONE;
    config->matcher.rbm_score = config->matcher.rbm_veto = false;
    config->pipeline.workers = 1;
}

static inline ps_arithmetic ps_config_arithmetic(const ps_config *config)
{
    return (ps_arithmetic){(ps_isa)config->cpu.isa, config->describer.precision};
}

/* The parts that learners/ takes. The last borrows from the config. */
ps_trainer_config ps_config_trainer(const ps_config *config);
ps_start_config ps_config_start(const ps_config *config);
ps_eval_config ps_config_eval(const ps_config *config);
ps_online_config ps_config_online(const ps_config *config);
ps_offline_config ps_config_offline(const ps_config *config);
