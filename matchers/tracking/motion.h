/* Follows the tracks of one frame of a video into the next. */
#pragma once

#include "matchers/tracking/step.h"

/* Adds to step->motion the tracks of the previous frame that align, and that their neighbours
 * vouch for. The tracks themselves are not changed. */
int ps_measure_motion(const ps_step *step, ps_error *error);
