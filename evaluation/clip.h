/* Compares models by the points that they hold and their matches, between far-apart frames of a
 * clip. */
#pragma once

#include "learners/verdict/judge.h"
#include "matchers/tracking/tracker.h"

typedef struct {
    int max_gap;
    float overlap;
} ps_far_frames_config;

typedef struct {
    ps_far_frames_config config;
    ps_judge_setup judge;
    ps_model *const *models; /* borrowed, as is a dense one for each */
    ps_dense_model *const *dense;
    int model_count;
} ps_clip_setup;

/* The first pair of frames that was scored, to be shown. */
typedef struct {
    int64_t frames[2]; /* as the caller numbered them */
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
    double held, held_difference, held_low, held_high; /* likewise, in percent of the points */
    bool beaten; /* another model is clearly better by one measure, and not worse by the other */
    ps_clip_example example; /* for the caller to free */
} ps_clip_result;

typedef struct ps_clip_scorer ps_clip_scorer;

int ps_clip_scorer_create(ps_clip_scorer **scorer, const ps_clip_setup *setup, ps_error *error);
void ps_clip_scorer_destroy(ps_clip_scorer *scorer);

int ps_clip_scorer_push(ps_clip_scorer *scorer, int64_t number, const ps_image *picture,
                        const ps_image *rgb, bool still, ps_error *error);

/* After the last frame; gives a result for each model. */
int ps_clip_scorer_finish(ps_clip_scorer *scorer, ps_clip_result *results, ps_error *error);
