/* Two calibrated cameras that are fixed to each other. */
#pragma once

#include "matchers/geometry/relative_pose.h"

#define PS_MIN_BASELINE 1e-6 /* metres */
#define PS_MAX_BASELINE 1e6

typedef struct {
    ps_camera cameras[2];   /* left and right; unknown, if there is no calibration */
    int sizes[2][2];        /* the width and height that each is for, or zeros */
    ps_relative_pose right; /* from the left camera's frame to the right one's, in metres */
} ps_rig;

static inline bool ps_rig_is_known(const ps_rig *rig)
{
    return rig->cameras[0].count;
}

/* Two like cameras, of which the second is `baseline` metres along the first one's x axis. */
ps_rig ps_rig_rectified(const ps_camera *camera, double baseline);

/* Reads cam0 and cam1 of Kalibr's camchain file. */
int ps_rig_read(ps_rig *rig, const char *path, ps_error *error);

/* The point that these two pixels show, as (x, y, w): it lies at (x, y, 1) / w in the left camera's
 * frame. Noise may give a distant point a w of zero or less. All are NaN where a lens's model ends.
 */
void ps_rig_triangulate(const ps_rig *rig, ps_point left, ps_point right, double point[3]);

/* One point's pixels at two times: left and right at the first, and then at the second. The last
 * may be NaN. */
typedef struct {
    ps_point views[4];
} ps_rig_match;

/* Finds how the left camera has moved, in metres. Returns how many matches fit that to `tolerance`
 * pixels, or a failure. The result depends only on the arguments. */
int ps_rig_motion(const ps_rig *rig, const ps_rig_match *matches, int count, float tolerance,
                  uint64_t seed, ps_relative_pose *motion, ps_error *error);
