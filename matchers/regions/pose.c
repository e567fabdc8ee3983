#include "matchers/regions/pose.h"

#define MIN_SIDE 0.5f /* in pixels, and the least that a corner stands off its neighbours' line */
#define MAX_PLACE (32.f * PS_MAX_SIDE)

ps_warp ps_pose_near(const ps_matrix3 *pose, ps_point point)
{
    const double *m = pose->m;
    double q[3];
    ps_matrix3_apply(pose, (double[]){point.x, point.y, 1}, q);
    const double k = 1 / q[2], x = k * q[0], y = k * q[1];
    return (ps_warp){{(float)x, (float)y},
                     {(float)(k * (m[0] - x * m[6])), (float)(k * (m[3] - y * m[6]))},
                     {(float)(k * (m[1] - x * m[7])), (float)(k * (m[4] - y * m[7]))}};
}

ps_matrix3 ps_pose_of_warp(const ps_warp *w)
{
    return (ps_matrix3){
        {w->across.x, w->down.x, w->centre.x, w->across.y, w->down.y, w->centre.y, 0, 0, 1}};
}

ps_matrix3 ps_pose_moved(const ps_matrix3 *pose, const ps_warp *map)
{
    const ps_matrix3 outer = ps_pose_of_warp(map);
    return ps_matrix3_multiply(&outer, pose);
}

ps_matrix3 ps_pose_shifted(const ps_matrix3 *pose, ps_point by)
{
    const ps_warp shift = ps_warp_upright(by, 1);
    return ps_pose_moved(pose, &shift);
}

/* Twice the area of the triangle of a corner and its two neighbours. */
static float area_at(const ps_point corners[4], int k)
{
    return ps_warp_area(&(ps_warp){.across = ps_point_minus(corners[(k + 1) % 4], corners[k]),
                                   .down = ps_point_minus(corners[(k + 3) % 4], corners[k])});
}

bool ps_corners_are_sound(const ps_point corners[4])
{
    for (int k = 0; k < 4; k++)
        if (!(ps_length(corners[k]) < MAX_PLACE &&
              area_at(corners, k) >
                  MIN_SIDE / 2 * ps_apart(corners[(k + 1) % 4], corners[(k + 3) % 4])))
            return false;
    return true;
}

ps_point ps_half_of_corners(const ps_point c[4])
{
    const float x = sqrtf((ps_apart(c[0], c[1]) + ps_apart(c[3], c[2])) /
                          (ps_apart(c[0], c[3]) + ps_apart(c[1], c[2])));
    return (ps_point){x, 1 / x};
}

/* In homogeneous coordinates, each corner times the area at the opposite one makes a
 * parallelogram, which is a linear image of the region's rectangle. */
ps_matrix3 ps_pose_of_corners(const ps_point corners[4], ps_point half)
{
    ps_matrix3 pose = {0};
    const double total = 2 * ((double)area_at(corners, 0) + area_at(corners, 2));
    for (int k = 0; k < 4; k++) {
        const ps_point own = ps_corner_of(half, k);
        const double weight = area_at(corners, (k + 2) % 4) / total,
                     to[3] = {corners[k].x, corners[k].y, 1}, from[3] = {1 / own.x, 1 / own.y, 1};
        for (int i = 0; i < 9; i++)
            pose.m[i] += weight * to[i / 3] * from[i % 3];
    }
    return pose;
}

void ps_pose_corners(const ps_matrix3 *pose, ps_point half, ps_point corners[4])
{
    for (int k = 0; k < 4; k++)
        corners[k] = ps_pose_near(pose, ps_corner_of(half, k)).centre;
}

bool ps_pose_is_usable(const ps_matrix3 *pose, ps_point half)
{
    ps_point corners[4];
    ps_pose_corners(pose, half, corners);
    return ps_corners_are_sound(corners);
}
