/* What a tracker is made from. */
#pragma once

#include "detectors/detector.h"
#include "matchers/places/loops.h"
#include "matchers/stereo/stereo.h"
#include "matchers/targets/list.h"
#include "matchers/tracking/frame.h"
#include "matchers/tracking/track.h"

typedef struct {
    bool align;
    int keyframe_interval;
    float refill, rig_refill, memory;
    bool simulate;
    bool despeckle;
    bool dense;
    /* These are not settings, but the caller's choice. */
    bool seeks_loops;
    bool lends_detections; /* through ps_tracker_detections */
    bool targets_only; /* no keypoints are wanted, and frames may then be numbered backward too */
    ps_rig rig;        /* of a left and a right camera; it may be unknown */
} ps_tracker_config;

/* Whether every keyframe is detected whole, and not only in the gaps between tracks. */
static inline bool ps_tracker_detects_all(const ps_tracker_config *config)
{
    return config->seeks_loops || config->lends_detections;
}

typedef enum {
    PS_REFERENCE_PREVIOUS,
    PS_REFERENCE_FIRST, /* the first frame since the last restart */
    PS_REFERENCE_FIXED, /* the very first frame, through every restart */
} ps_reference_mode;

/* What it points to is borrowed for the tracker's life. */
typedef struct {
    ps_tracker_config config;
    ps_matcher_config matcher;
    ps_detector_config detector;
    ps_loops_config loops;
    ps_arithmetic arithmetic;
    uint64_t seed;
    const ps_model *model;
    const ps_model *rbm;           /* scores the matches, unless it is NULL */
    const ps_ranking_net *ranking; /* of detections; NULL leaves it to the model in use */
    void *places; /* of ps_tracker_places_size, to outlast the tracker; NULL gives it its own */
    const ps_dense_model *dense;   /* NULL if there are no targets, and tracker.dense is off */
    const ps_target_list *targets; /* or NULL; between frames, it may get queries for later ones */
    ps_reference_mode mode;
    bool keeps_patches;     /* so that the weights can change; features then have patches */
    bool describes;         /* the caller wants a descriptor for each keypoint of each frame */
    bool gives_covariances; /* without this, they are not fitted to the video */
    bool chooses_views;     /* for a reconstruction, as far apart as `view_motion` */
    float view_motion, view_gap;
} ps_tracker_setup;
