/* Every setting, as plain data. config_keys.c has each one's name, default, range and meaning.
 * Choices are ints that hold the enums below. */
#ifndef PS_CORE_CONFIG_H
#define PS_CORE_CONFIG_H

#include "core/memory.h"

enum {
    PS_TEXT_SIZE = 2048,
    PS_MAX_CONFIG_BYTES = 1 << 20,
    PS_MAX_WORKERS = 32,
    PS_MAX_UNITS = 4096
};

enum { PS_BACKEND_SIMD, PS_BACKEND_VLFEAT };
enum { PS_PRECISION_INT8, PS_PRECISION_FLOAT };
enum { PS_GEOMETRY_NONE, PS_GEOMETRY_HOMOGRAPHY, PS_GEOMETRY_FUNDAMENTAL, PS_GEOMETRY_AUTO };
enum { PS_NEGATIVES_HARDEST, PS_NEGATIVES_RANDOM };
enum { PS_SCHEDULE_LINEAR, PS_SCHEDULE_CONSTANT };
enum { PS_OUTPUT_POINT, PS_OUTPUT_GAUSSIAN };
enum { PS_CODE_KEEP, PS_CODE_NONE, PS_CODE_MEDIAN, PS_CODE_FRAME };
enum { PS_DISTANCE_OWN = 4 }; /* the values below it are those of ps_metric */
enum { PS_NORMALISE_NONE, PS_NORMALISE_L1, PS_NORMALISE_L2 };

enum {
    PS_LOSS_TRIPLET,
    PS_LOSS_DRLIM,
    PS_LOSS_DRLIM_1, /* DrLim+ */
    PS_LOSS_DRLIM_2, /* DrLim++ */
    PS_LOSS_DRLIM_3, /* DrLim+++ */
    PS_LOSS_EXPONENTIAL,
    PS_LOSS_LOG,
    PS_LOSS_RANK,
    PS_LOSS_RANK_PULL, /* rank+ */
    PS_LOSS_COUNT,
};

enum {
    PS_OPTIMIZER_SGD,
    PS_OPTIMIZER_MOMENTUM,
    PS_OPTIMIZER_NESTEROV,
    PS_OPTIMIZER_RMSPROP,
    PS_OPTIMIZER_ADADELTA,
    PS_OPTIMIZER_ADADELTA_LAGGED,
    PS_OPTIMIZER_ADAM,
    PS_OPTIMIZER_COUNT,
};

enum { PS_HOLD_NO, PS_HOLD_YES, PS_HOLD_AUTO };
enum { PS_TRANSPORT_TCP, PS_TRANSPORT_UDP };

typedef struct {
    bool live, deinterlace;
    int every, stream, retries, transport;
    float rate, timeout;
    char start[PS_TEXT_SIZE], size[PS_TEXT_SIZE], format[PS_TEXT_SIZE], mask[PS_TEXT_SIZE];
} ps_source_config;

typedef struct {
    int seed, workers, window, restarts;
    float stall_seconds;
    bool split_extract;
    char address[PS_TEXT_SIZE], remote[PS_TEXT_SIZE];
    char key[PS_TEXT_SIZE], server_key[PS_TEXT_SIZE], clients[PS_TEXT_SIZE];
} ps_pipeline_config;

typedef struct {
    int backend, keypoints, orientations, double_below, reduce_above;
    float peak_threshold, edge_threshold, spread, scale_preference, mask_margin;
} ps_detector_config;

typedef struct {
    int geometry, min_inliers, track_gap;
    float ratio, tolerance, rbm_limit;
    bool rbm_score, rbm_veto;
} ps_matcher_config;

typedef struct {
    int min_gap, max_gap, coast;
    float min_change, min_motion;
} ps_mining_config;

typedef struct {
    int input, output;
    char layers[PS_TEXT_SIZE];
} ps_network_config;

typedef struct {
    int kind, negatives;
    float margin, pull, push, lookalike;
} ps_loss_config;

typedef struct {
    int kind, schedule;
    float rate, momentum, decay, weight_decay, clip;
} ps_optimizer_config;

typedef struct {
    bool flips;
    float rotation, zoom, stretch, shift, lighting, sunlight, blur, noise, compression;
} ps_augment_config;

typedef struct {
    int input, components, factors, hidden;
    bool tied, autoencoder;
} ps_rbm_shape;

typedef struct {
    int batch, sweeps;
    bool persistent;
    float share, negatives, rate, weight_decay, whitening, lighting, noise;
} ps_rbm_training;

typedef struct {
    int input, components, factors, means, neighbourhood, distance, normalise;
    char method[PS_TEXT_SIZE], units[PS_TEXT_SIZE];
} ps_encoder_shape;

typedef struct {
    int sample, leapfrogs, pool_after;
    float whitening, floor, sparsity, target, noise, pool_pace;
} ps_encoder_training;

typedef struct {
    struct {
        int isa, threads;
    } cpu;
    ps_pipeline_config pipeline;
    ps_source_config source;
    ps_detector_config detector;
    struct {
        char model[PS_TEXT_SIZE], rbm[PS_TEXT_SIZE];
        int precision;
    } describer;
    ps_matcher_config matcher;
    struct {
        float motion;
        int neighbours;
    } colmap;
    struct {
        int hold;
    } view;
    ps_mining_config mining;
    struct {
        int replay, warm_up, held_out, steps, publish_every;
        bool gate;
        float updates_per_frame, max_reuse, adapt_rate, adapt_lighting, max_drift, rehearsal,
            checkpoint_seconds;
    } learn;
    ps_network_config network;
    struct {
        int kind, bits;
    } code;
    struct {
        int batch, steps, validate_every, patience;
    } train;
    struct {
        int distance, normalise;
    } eval;
    ps_loss_config loss;
    ps_optimizer_config optimizer;
    ps_augment_config augment;
    ps_rbm_shape rbm;
    ps_rbm_training rbm_training;
    ps_encoder_shape encoder;
    ps_encoder_training encoder_training;
} ps_config;

void ps_config_defaults(ps_config *config);

/* Sets "section.key". Names and choices may be in any letter case. */
int ps_config_set(ps_config *config, const char *name, const char *value, ps_error *error);

/* Applies INI text, in which a first `preset = NAME` applies that preset. `origin` names the text
 * in errors, with the line. */
int ps_config_parse(ps_config *config, const char *text, size_t size, const char *origin,
                    ps_error *error);

/* Applies a file, or else the preset of that name. */
int ps_config_load(ps_config *config, const char *file_or_preset, ps_error *error);

/* Appends INI text that sets every key, each under its description. */
void ps_config_write(const ps_config *config, ps_bytes *text);

/* Whole-string conversions that refuse what is outside [low, high]. */
bool ps_parse_integer(const char *text, long long low, long long high, long long *value);
bool ps_parse_real(const char *text, double low, double high, double *value);

#endif
