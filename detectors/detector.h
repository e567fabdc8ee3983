/* Oriented difference-of-Gaussian keypoints. */
#pragma once

#include "detectors/mask.h"
#include "detectors/ranking.h"

typedef struct ps_detector ps_detector;

int ps_detector_create(ps_detector **detector, const ps_detector_config *config, ps_error *error);
void ps_detector_destroy(ps_detector *detector);

/* The mask is borrowed, and may be NULL. What it keeps out takes none of the N places. */
void ps_detector_mask(ps_detector *detector, const ps_mask *mask);

/* Likewise borrowed, and may be NULL. It helps to choose when there are more points than places. */
void ps_detector_rank(ps_detector *detector, const ps_ranking_net *ranking);

/* For a picture that has most of its points already. */
typedef struct {
    int wanted; /* in place of config.keypoints, if it is fewer */
    bool (*is_taken)(void *context, ps_point place);
    void *context;
} ps_gaps;

/* Likewise. A place that is taken gets no keypoint, but still counts toward the spread. */
void ps_detector_fill_gaps(ps_detector *detector, const ps_gaps *gaps);

/* Returns the number of keypoints, at most config.keypoints, or a failure. They come best first,
 * with those that config.fill adds after the others, and are valid until the next call. */
int ps_detect(ps_detector *detector, const ps_scale_space *space, const ps_keypoint **keypoints,
              ps_error *error);
