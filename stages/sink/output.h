/* What the sink's writers are given. */
#ifndef PS_STAGES_SINK_OUTPUT_H
#define PS_STAGES_SINK_OUTPUT_H

#include "stages/messages.h"

typedef struct {
    int64_t number;
    const ps_frame_info *info;
    ps_span source;
    const ps_keypoint *keypoints;
    const int64_t *tracks;
    const ps_match *matches;
    bool scored;
} ps_output_frame;

typedef struct {
    int64_t frames, expected, keypoints, matches, damaged;
    double wall_seconds, seconds[PS_STAGE_COUNT];
    ps_learner_report learner;
} ps_totals;

#endif
