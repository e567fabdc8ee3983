/* Predicts tracks by the rotation that a gyroscope has measured. */
#pragma once

#include "matchers/tracking/step.h"

/* What a rotation of the camera does around a point of its picture; NaN if that goes out of sight.
 */
ps_warp ps_rotation_near(const ps_camera *camera, const ps_matrix3 *rotation, ps_point point);

/* For a frame with a rotation: gives the previous frame's tracks the velocities that it implies. */
void ps_apply_gyroscope(const ps_step *step);
