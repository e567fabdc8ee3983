/* Fits the size of the tracks' covariances to the video in hand. */
#pragma once

#include "matchers/alignment/template.h"
#include "matchers/geometry/geometry.h"

/* Zero-initialise it. */
typedef struct {
    float log_factor;
    int frames, rest;
} ps_uncertainty;

typedef struct {
    const ps_keypoint *reference, *keypoints;
    const ps_match *matches;
    int match_count, count;
    ps_matcher_config config;
    uint64_t seed;
} ps_matched_frame;

/* Takes note of a frame, and then scales its keypoints' covariances. */
int ps_scale_covariances(ps_uncertainty *uncertainty, const ps_matched_frame *frame,
                         ps_covariance *covariances, ps_error *error);
