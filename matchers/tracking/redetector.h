/* Takes a frame's detections as its keypoints, and gives them tracks by their descriptors alone. */
#pragma once

#include "matchers/tracking/step.h"

/* Working memory. Zero-initialise it. */
typedef struct {
    ps_held_features gathered;
    ps_point_grid grid;
    ps_bytes distances;
} ps_redetector;

void ps_redetector_free(ps_redetector *redetector);

/* As ps_align_tracks. A track's index is that of its detection. */
int ps_redetect_tracks(ps_redetector *redetector, ps_step *step, ps_error *error);
