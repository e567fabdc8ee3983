/* The motion of a calibrated camera between two views. Points are in normalised coordinates, and
 * come with their derivatives. */
#pragma once

#include "matchers/geometry/solvers.h"

/* X in the first camera's frame is R X + t in the second's. Unless the scale is known, t has unit
 * length. */
typedef struct {
    ps_matrix3 rotation;
    double translation[3];
} ps_relative_pose;

/* [t]x R */
ps_matrix3 ps_essential_of(const ps_relative_pose *pose);

/* Of the four poses that an essential matrix stands for, the one that has the most points in front
 * of both cameras. Only those with an error under 1 count. */
ps_relative_pose ps_relative_pose_of(const ps_matrix3 *essential, const ps_point_pairs *pairs,
                                     const float *errors);

bool ps_is_in_front(const ps_relative_pose *pose, const ps_point_pairs *pairs, int index);

/* For a camera that only turns. It returns the number of solutions. */
int ps_rotation_from_2(const ps_point_pairs *pairs, const int *sample, ps_matrix3 *solution);

/* Each makes one step of weighted least squares. */
ps_matrix3 ps_rotation_improve(const ps_point_pairs *pairs, const float *weights,
                               const ps_matrix3 *rotation);
ps_matrix3 ps_essential_improve(const ps_point_pairs *pairs, const float *weights,
                                const ps_matrix3 *essential);
