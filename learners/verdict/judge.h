/* The two measures of what a user gets from some models, on a pair of far-apart frames whose truth
 * is known: the points that the dense net holds, and the descriptor's correct matches. */
#pragma once

#include "descriptors/dense/model.h"
#include "detectors/detector.h"
#include "learners/paired.h"
#include "matchers/alignment/field.h"
#include "matchers/matcher.h"

enum { PS_JUDGED_SIDE = 4, PS_JUDGED_PARTS = PS_JUDGED_SIDE * PS_JUDGED_SIDE };

typedef struct {
    ps_detector_config detector;
    ps_matcher_setup matcher; /* of which the type and the patch side are each model's own */
    const ps_mask *mask;      /* borrowed; or NULL */
} ps_judge_setup;

typedef struct {
    ps_image greys[2];
    ps_image colours[2]; /* packed RGB, of the sizes that ps_dense_size gives */
    ps_field *truth;     /* indexed; from the first grey picture to the second */
} ps_judged_frames;

typedef struct {
    ps_point from, to;
    bool correct;
} ps_judged_match;

/* For each part of the first picture. */
typedef struct {
    int points[PS_JUDGED_PARTS], held[PS_JUDGED_PARTS], correct[PS_JUDGED_PARTS];
    int matches; /* in all */
} ps_judgement;

typedef struct ps_judge ps_judge;

/* The descriptor is borrowed. Without a dense model there are no points. */
int ps_judge_create(ps_judge **judge, const ps_judge_setup *setup, const ps_model *model,
                    const ps_dense_model *dense, ps_error *error);
void ps_judge_destroy(ps_judge *judge);
PS_SCOPE_POINTER(ps_judge, ps_judge_destroy)

/* Appends each ps_judged_match to `shown`, unless that is NULL. */
int ps_judge_frames(ps_judge *judge, const ps_judged_frames *frames, ps_judgement *judgement,
                    ps_bytes *shown, ps_error *error);

/* Of two models' judgements of the same frames. Zero-initialise it. */
typedef struct {
    ps_paired_sums held, correct;
} ps_judged_sums;

void ps_judged_sums_add(ps_judged_sums *sums, const ps_judgement *first,
                        const ps_judgement *second);

/* The share of the points that are held, and the correct matches for a pair of frames. `grain` is
 * as for ps_paired_finish. */
void ps_judged_sums_finish(const ps_judged_sums *sums, double grain, ps_paired_result *held,
                           ps_paired_result *correct);
