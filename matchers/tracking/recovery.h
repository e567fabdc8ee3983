/* Finds lost tracks again. */
#pragma once

#include "matchers/tracking/step.h"

/* Working memory. Zero-initialise it. */
typedef struct {
    ps_field plane_sample; /* of the motion */
    ps_field unplaced;     /* from where such tracks were last to where they align */
    ps_field corrections;  /* from where others were expected to where the descriptor found them */
    ps_track **lost;
    size_t capacity;
    ps_held_features lost_features, gaps; /* the second are detections that no track lies on */
} ps_recovery;

void ps_recovery_free(ps_recovery *recovery);

/* Moves the tracks that have not been seen in this frame as step->motion has moved the scene. */
int ps_carry_tracks(ps_recovery *recovery, const ps_step *step, ps_error *error);

/* Looks for lost tracks where they have been carried. */
void ps_recover_by_prediction(const ps_step *step);

/* Looks for them among the described detections that are not taken. */
int ps_recover_by_descriptor(ps_recovery *recovery, const ps_step *step, ps_error *error);
