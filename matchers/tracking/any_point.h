/* With tracker.dense, each track is a point of the dense search too, which holds it where its patch
 * no longer aligns. */
#pragma once

#include "matchers/tracking/step.h"

/* Sees the tracks that alignment has not, where the search has them. They get new templates. */
void ps_recover_by_dense_features(const ps_step *step);

/* After the frame's tracks are known: gives the new ones to the search, and corrects it by those
 * that were aligned. */
int ps_update_dense_points(const ps_step *step, ps_error *error);
