/* Compares models by their matches between far-apart frames of a clip. */
#pragma once

#include "learners/paired.h"
#include "matchers/tracking/tracker.h"

typedef struct {
    int max_gap;
    float overlap;
} ps_far_frames_config;

typedef struct {
    ps_far_frames_config config;
    ps_detector_config detector;
    ps_matcher_setup matcher; /* of which the type and the patch side are each model's own */
    const ps_mask *mask;      /* borrowed, as the models are; or NULL */
    ps_model *const *models;
    int model_count;
} ps_clip_setup;

typedef struct {
    ps_point from, to;
    bool correct;
} ps_judged_match;

/* The first pair of frames that was scored, to be shown. */
typedef struct {
    int64_t frames[2];
    ps_image pictures[2];
    ps_bytes pixels[2]; /* only the first model's result has the pictures */
    ps_bytes matches;   /* of ps_judged_match */
} ps_clip_example;

void ps_clip_example_free(ps_clip_example *example);

/* Means for a pair of frames. */
typedef struct {
    const char *clip, *model; /* names, for the caller to set */
    int frame_pairs;
    double gap; /* in frames */
    double matches, correct;
    double difference, low, high; /* in correct matches from the first model, with a 95% interval */
    ps_clip_example example;      /* for the caller to free */
} ps_clip_result;

typedef struct ps_clip_scorer ps_clip_scorer;

int ps_clip_scorer_create(ps_clip_scorer **scorer, const ps_clip_setup *setup, ps_error *error);
void ps_clip_scorer_destroy(ps_clip_scorer *scorer);

int ps_clip_scorer_push(ps_clip_scorer *scorer, const ps_image *picture, bool still,
                        ps_error *error);

/* After the last frame; gives a result for each model. */
int ps_clip_scorer_finish(ps_clip_scorer *scorer, ps_clip_result *results, ps_error *error);
