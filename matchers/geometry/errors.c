/* How far each match is from a model.
 *
 * Under F or E the squared error is Sampson's: that of q' F p, over the squared length of its
 * gradient. Under H it is the mean of the two transfer errors, and the tolerance is doubled because
 * the error has two dimensions.
 *
 * With a camera, models apply to undistorted points, but errors are still in pixels of the pictures
 * as they were taken, through each point's derivative (Terekhov and Larsson, 2023). Undoing a
 * fisheye lens enlarges the rim many times, and the noise there with it.
 *
 * Under E, a point cannot be behind a camera. One that would be is measured from where it would lie
 * if it were infinitely far away. */
#include "matchers/geometry/ransac.h"
#include "matchers/geometry/relative_pose.h"

static float area_of(const ps_undistorted *point)
{
    return point->by_x.x * point->by_y.y - point->by_x.y * point->by_y.x;
}

/* The squared length in the picture of a small move of an undistorted point. */
static float in_picture(const ps_undistorted *point, float dx, float dy)
{
    const float x = dx * point->by_y.y - dy * point->by_y.x,
                y = dy * point->by_x.x - dx * point->by_x.y;
    return (x * x + y * y) / (area_of(point) * area_of(point));
}

/* The squared length in the picture of a gradient by an undistorted point. */
static float steepness(const ps_undistorted *point, float a, float b)
{
    const float x = a * point->by_x.x + b * point->by_x.y,
                y = a * point->by_y.x + b * point->by_y.y;
    return x * x + y * y;
}

/* `lens` is a constant at each call, so that the loop without one is vectorised. */
static inline __attribute__((always_inline)) void
measure_planar(ps_ransac *r, const ps_matrix3 *matrix, bool lens)
{
    const ps_matrix3 inverse = ps_matrix3_adjugate(matrix);
    float h[9], g[9], *restrict errors = r->errors;
    for (int i = 0; i < 9; i++) {
        h[i] = (float)matrix->m[i];
        g[i] = (float)inverse.m[i];
    }
    const float unit = 1 / (8 * r->tolerance * r->tolerance);
    const ps_point_pairs pairs = r->pairs;
    for (int i = 0; i < pairs.count; i++) {
        const float x = pairs.x[i], y = pairs.y[i], u = pairs.u[i], v = pairs.v[i];
        const float there = 1 / (h[6] * x + h[7] * y + h[8]),
                    back = 1 / (g[6] * u + g[7] * v + g[8]);
        const float du = (h[0] * x + h[1] * y + h[2]) * there - u,
                    dv = (h[3] * x + h[4] * y + h[5]) * there - v;
        const float dx = (g[0] * u + g[1] * v + g[2]) * back - x,
                    dy = (g[3] * u + g[4] * v + g[5]) * back - y;
        if (!lens) {
            errors[i] = (du * du + dv * dv + dx * dx + dy * dy) * unit;
            continue;
        }
        errors[i] =
            (in_picture(&pairs.second[i], du, dv) + in_picture(&pairs.first[i], dx, dy)) * unit;
        r->gains[i] = there * there / area_of(&pairs.second[i]);
    }
}

void ps_measure_planar(ps_ransac *r, const ps_matrix3 *matrix)
{
    if (r->pairs.first)
        measure_planar(r, matrix, true);
    else
        measure_planar(r, matrix, false);
}

static inline __attribute__((always_inline)) void
measure_epipolar(ps_ransac *r, const ps_matrix3 *matrix, bool lens)
{
    float f[9], *restrict errors = r->errors;
    for (int i = 0; i < 9; i++)
        f[i] = (float)matrix->m[i];
    const float unit = 1 / (r->tolerance * r->tolerance);
    const ps_point_pairs pairs = r->pairs;
    for (int i = 0; i < pairs.count; i++) {
        const float x = pairs.x[i], y = pairs.y[i], u = pairs.u[i], v = pairs.v[i];
        const float a = f[0] * x + f[1] * y + f[2], b = f[3] * x + f[4] * y + f[5];
        const float c = f[0] * u + f[3] * v + f[6], d = f[1] * u + f[4] * v + f[7];
        const float residual = a * u + b * v + f[6] * x + f[7] * y + f[8];
        if (!lens) {
            errors[i] = residual * residual * unit / (a * a + b * b + c * c + d * d);
            continue;
        }
        r->gains[i] = 1 / (steepness(&pairs.second[i], a, b) + steepness(&pairs.first[i], c, d));
        errors[i] = residual * residual * unit * r->gains[i];
    }
}

void ps_measure_epipolar(ps_ransac *r, const ps_matrix3 *matrix)
{
    if (r->pairs.first)
        measure_epipolar(r, matrix, true);
    else
        measure_epipolar(r, matrix, false);
}

void ps_measure_essential(ps_ransac *r, const ps_matrix3 *matrix)
{
    const ps_point_pairs *pairs = &r->pairs;
    ps_measure_epipolar(r, matrix);
    const ps_relative_pose pose = ps_relative_pose_of(matrix, pairs, r->errors);
    for (int i = 0; i < pairs->count; i++) {
        if (!(r->errors[i] < 1) || ps_is_in_front(&pose, pairs, i))
            continue;
        double far[3];
        ps_matrix3_apply(&pose.rotation, (double[]){pairs->x[i], pairs->y[i], 1}, far);
        r->errors[i] = in_picture(&pairs->second[i], (float)(far[0] / far[2]) - pairs->u[i],
                                  (float)(far[1] / far[2]) - pairs->v[i]) /
                       (2 * r->tolerance * r->tolerance);
    }
}
