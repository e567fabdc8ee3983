/* The keypoints that are detected in the frame in hand. Detecting and describing are dear, so each
 * is done only when a step asks for it, and only for what did not come with the frame. */
#pragma once

#include "descriptors/describer.h"
#include "detectors/extractor.h"
#include "matchers/tracking/frame.h"

/* Zero-initialise it, open its extractor, and set the members down to `patch_size`. */
typedef struct {
    ps_extractor extractor;
    ps_describer *describer;       /* borrowed */
    const ps_ranking_net *ranking; /* likewise */
    int patch_side;
    size_t descriptor_size, patch_size; /* the second is 0 if patches are not kept */

    const ps_frame *frame;
    bool detected, has_space;
    ps_held_features features; /* the best first */
    ps_held_features sample;   /* a copy of some */
    bool *described, *taken;   /* of each; it is taken if no new track may start on it */
    ps_bytes flags, scratch;
} ps_detections;

void ps_detections_free(ps_detections *detections);

/* The frame is borrowed until the next. */
void ps_detections_begin(ps_detections *detections, const ps_frame *frame);

/* Fills `features` with keypoints, unless that has been done. */
int ps_detections_find(ps_detections *detections, ps_error *error);

/* Likewise, but only those that fill the gaps, unless all are at hand already. */
int ps_detections_find_gaps(ps_detections *detections, const ps_gaps *gaps, ps_error *error);

/* Finds them, and describes all. */
int ps_detections_describe(ps_detections *detections, ps_error *error);

/* Once they are found, this describes those that are not taken. */
int ps_detections_describe_gaps(ps_detections *detections, ps_error *error);

/* Once they are found, this describes the best in each of about so many cells of the picture, and
 * copies those to `sample`. The best of all might lie on one bright surface. */
int ps_detections_sample(ps_detections *detections, int cells, ps_error *error);

/* Makes the extractor hold the frame's scale space. */
int ps_detections_build_space(ps_detections *detections, ps_error *error);

/* Describes any points of the frame, but for those that are `done`. */
int ps_describe_points(ps_detections *detections, ps_held_features *points, const bool *done,
                       ps_error *error);
