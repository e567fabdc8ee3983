/* Finds a frame's keypoints by aligning the tracks into it, and fills them up with new ones. */
#pragma once

#include "matchers/simulation/hard_pairs.h"
#include "matchers/tracking/recovery.h"

/* Zero-initialise all but the first six members. */
typedef struct {
    int budget;                    /* of tracks in view */
    int interval;                  /* as tracker.keyframe_interval */
    float refill;                  /* as tracker.refill */
    float mask_margin;             /* as detector.mask_margin */
    ps_hard_matcher *hard_matcher; /* for photographs, or NULL; it is freed with the aligner */
    bool detects_all;              /* in every keyframe, since a later step needs them */

    int waited;   /* frames since the last keyframe */
    int refilled; /* tracks in view after the last keyframe */
    ps_bytes
        overlays; /* the points at which their tracks have ended since the last regular keyframe */
    ps_recovery recovery;
    ps_field moving; /* links from the previous frame that do not fit the geometry */
    ps_field from_anchor;
    ps_held_features gathered;
    ps_point_grid grid;
    ps_bytes in_view;
} ps_aligner;

void ps_aligner_free(ps_aligner *aligner);

/* Gives each track that is in view its place, its index and its match, and sets the step's motion
 * and geometry. Returns how many there are. */
int ps_align_tracks(ps_aligner *aligner, ps_step *step, ps_error *error);
