/* What the miner knows of one frame; private to the miner's files. */
#pragma once

#include "matchers/tracking/tracker.h"

/* A track that is in view. */
typedef struct {
    int64_t track;
    int64_t point; /* the oldest track in its place, such as another orientation's */
    ps_keypoint aligned;
    const ps_keypoint *detected; /* the detection that best agrees with it, or NULL */
} ps_sighting;

typedef struct {
    int64_t number;
    int width, height;
    const ps_scale_space *space;
    const ps_tracker *tracker;
    const ps_sighting *sightings; /* in the order of their tracks */
    int count;
    bool refilled; /* the detections have been given tracks, and the frame is not held out */
} ps_sighted_frame;
