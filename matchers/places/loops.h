/* Notices when a stream comes back to a place that it has left. */
#pragma once

#include "matchers/places/verifier.h"

/* The most frames of a video between two that are searched for a loop. */
enum { PS_LOOP_INTERVAL = 6 };

typedef struct {
    int places, gap, min_matches;
    float min_share, max_zoom;
} ps_loops_config;

typedef struct {
    ps_loops_config config;
    ps_matcher_setup matcher;
    int keypoints; /* the most in a frame */
} ps_loops_setup;

typedef struct {
    int64_t number;
    bool still;
    ps_place_extent extent;
    ps_features detections; /* best first, all described by one version of the weights */
    /* The keypoints that are reported for the frame, and that a loop's matches index. */
    const ps_keypoint *keypoints;
    const int64_t *tracks;
    int count;
    ps_camera camera; /* may be unknown */
} ps_loop_frame;

typedef struct {
    int64_t frame; /* the earlier one, or -1 */
    const ps_match *matches;
    int count;
    ps_geometry geometry;
} ps_loop;

typedef struct ps_loop_finder ps_loop_finder;

/* The places are kept in memory of this size, which is touched only as it fills. */
size_t ps_loop_memory_size(const ps_loops_setup *setup);

/* The memory is borrowed. It is either zeroed, or as an earlier finder left it, even one that was
 * killed. This finder then goes on from there, less what came of the frames from `next_frame` on.
 */
int ps_loop_finder_create(ps_loop_finder **finder, const ps_loops_setup *setup, void *memory,
                          int64_t next_frame, ps_error *error);
void ps_loop_finder_destroy(ps_loop_finder *finder);

/* Whether a frame is so unlike the last that was pushed that it should be too. It need have no
 * detections yet. */
bool ps_loop_view_has_changed(const ps_loop_finder *finder, const ps_loop_frame *frame);

/* Frames come in rising order, but need not be consecutive. The loop's matches are valid until the
 * next one. */
int ps_loop_finder_push(ps_loop_finder *finder, const ps_loop_frame *frame, ps_loop *loop,
                        ps_error *error);
