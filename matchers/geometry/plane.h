/* Two motions fit two calibrated views of one plane. This finds the second from the first, and
 * chooses between them by the frames before. */
#pragma once

#include "matchers/geometry/kinds.h"
#include "matchers/geometry/relative_pose.h"

/* Fits a plane to the points with an error under 1, and gives the other pose that shows it alike,
 * up to the sign of its translation. `normals` get the plane's under this pose and under that one,
 * in the first camera's frame. */
ps_relative_pose ps_other_pose(const ps_relative_pose *pose, const ps_point_pairs *pairs,
                               const float *errors, double normals[2][3]);

/* What each of the two motions has made of the plane lately. Zero-initialise it. */
typedef struct {
    struct ps_plane_record {
        double normal[3], drift[3], scatter;
    } motions[2];
    int frames;
    int lead; /* of the first motion over the second, in frames that have favoured it */
} ps_plane_history;

/* Takes note of a frame's geometry, and resolves it if it is ambiguous and the history can tell.
 * With `advances`, the next frame's reference is this frame, and otherwise the same as now. */
void ps_plane_history_apply(ps_plane_history *history, ps_geometry *geometry, bool advances);

/* What may be reported. An ambiguous geometry keeps only its rotation, if the two motions nearly
 * agree on that, and otherwise nothing. */
ps_geometry ps_geometry_without_doubt(const ps_geometry *geometry);
