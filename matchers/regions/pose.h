/* Where a region is. Its own coordinates run from -half to half, with half.x half.y = 1, and have
 * the proportions that it had at its birth. Its pose is the homography from those to pixels. */
#pragma once

#include <stdbool.h>

#include "matchers/alignment/warp.h"
#include "matchers/geometry/matrix3.h"

/* The region's coordinates of a corner, clockwise from the top left. */
static inline ps_point ps_corner_of(ps_point half, int corner)
{
    return (ps_point){corner % 3 ? half.x : -half.x, corner / 2 ? half.y : -half.y};
}

/* The affine map that agrees with a pose around one of the region's points. */
ps_warp ps_pose_near(const ps_matrix3 *pose, ps_point point);

static inline ps_warp ps_pose_middle(const ps_matrix3 *pose)
{
    return ps_pose_near(pose, (ps_point){0, 0});
}

ps_matrix3 ps_pose_of_warp(const ps_warp *warp);

/* The pose, and then a map of the picture. */
ps_matrix3 ps_pose_moved(const ps_matrix3 *pose, const ps_warp *map);
ps_matrix3 ps_pose_shifted(const ps_matrix3 *pose, ps_point by);

/* Whether they go clockwise round a convex shape, of a size and at a place that floats can hold. */
bool ps_corners_are_sound(const ps_point corners[4]);

/* These two take sound corners. */
ps_point ps_half_of_corners(const ps_point corners[4]);
ps_matrix3 ps_pose_of_corners(const ps_point corners[4], ps_point half);

void ps_pose_corners(const ps_matrix3 *pose, ps_point half, ps_point corners[4]);
bool ps_pose_is_usable(const ps_matrix3 *pose, ps_point half);

/* The map that undoes a warp. */
static inline ps_warp ps_warp_inverse(const ps_warp *warp)
{
    const ps_warp unit = ps_warp_upright((ps_point){0, 0}, 1);
    ps_warp back = ps_warp_between(warp, &unit);
    back.centre = ps_warp_vector(&back, (ps_point){-warp->centre.x, -warp->centre.y});
    return back;
}

/* `inner`, and then `outer`. */
static inline ps_warp ps_warp_then(const ps_warp *inner, const ps_warp *outer)
{
    ps_warp both = ps_warp_after(outer, inner);
    both.centre = ps_warp_point(outer, inner->centre);
    return both;
}

static inline ps_point ps_point_times(ps_point point, float factor)
{
    return (ps_point){factor * point.x, factor * point.y};
}
