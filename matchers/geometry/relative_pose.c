/* A point is seen along p = (x, y, 1) by the first camera and along q by the second. With depths
 * d and e, e q = d R p + t; so q' E p = 0, where E = [t]x R.
 *
 * From E, scaled to have singular values 1, 1, 0: t is its left null vector, and R = cof(E) -+
 * [t]x E (Horn, 1990). Both depths are positive if q lies between a = R p and t, that is if
 * (t x a).(t x q) > 0, which chooses R, and (a x q).(a x t) > 0, which chooses the sign of t.
 *
 * Gauss-Newton steps lower Sampson's distance q' E p / g, where g is the length of the gradient of
 * q' E p by the four coordinates in the pictures. R turns by a small vector w, and t moves by v at
 * right angles to itself. The distance then changes by (w.(a x (q x t)) + v.(a x q)) / g, if p and
 * q are first moved onto the constraint. Without that move the change of g would be left out, and t
 * would be drawn toward the middle of the picture. */
#include "matchers/geometry/relative_pose.h"

#include <stddef.h>

#include "core/blas.h"

enum { FREEDOMS = 5, VOTERS = 64 };

#define MAX_SWING 0.5 /* of t in one step */

ps_matrix3 ps_essential_of(const ps_relative_pose *pose)
{
    const ps_matrix3 cross = ps_matrix3_cross(pose->translation);
    return ps_matrix3_multiply(&cross, &pose->rotation);
}

/* `sense` is 1 or -1, for one rotation or the other. */
static ps_relative_pose decompose(const ps_matrix3 *essential, int sense)
{
    ps_matrix3 e = *essential;
    const double size =
        sqrt((ps_dot3(e.m, e.m) + ps_dot3(e.m + 3, e.m + 3) + ps_dot3(e.m + 6, e.m + 6)) / 2);
    for (int i = 0; i < 9; i++)
        e.m[i] /= size;
    /* Each row of the adjugate is a multiple of t. */
    const ps_matrix3 adjugate = ps_matrix3_adjugate(&e);
    const double *longest = adjugate.m;
    for (const double *row = adjugate.m + 3; row < adjugate.m + 9; row += 3)
        longest = ps_dot3(row, row) > ps_dot3(longest, longest) ? row : longest;
    ps_relative_pose pose = {ps_matrix3_transpose(&adjugate), {longest[0], longest[1], longest[2]}};
    ps_normalise3(pose.translation);
    const ps_matrix3 cross = ps_matrix3_cross(pose.translation),
                     product = ps_matrix3_multiply(&cross, &e);
    double *r = pose.rotation.m;
    for (int i = 0; i < 9; i++)
        r[i] -= sense * product.m[i];
    /* A minimal solution is not quite essential. */
    ps_normalise3(r);
    ps_cross3(r, r + 3, r + 6);
    ps_normalise3(r + 6);
    ps_cross3(r + 6, r, r + 3);
    return pose;
}

/* The two products that are positive for a point in front of both cameras. */
static void depth_signs(const ps_relative_pose *pose, const ps_point_pairs *pairs, int i,
                        double signs[2])
{
    const double q[3] = {pairs->u[i], pairs->v[i], 1}, *t = pose->translation;
    double a[3];
    ps_matrix3_apply(&pose->rotation, (double[]){pairs->x[i], pairs->y[i], 1}, a);
    const double aq = ps_dot3(a, q), at = ps_dot3(a, t), qt = ps_dot3(q, t);
    signs[0] = aq - at * qt;
    signs[1] = ps_dot3(a, a) * qt - at * aq;
}

bool ps_is_in_front(const ps_relative_pose *pose, const ps_point_pairs *pairs, int index)
{
    double signs[2];
    depth_signs(pose, pairs, index, signs);
    return signs[0] > 0 && signs[1] > 0;
}

static int vote(const ps_relative_pose *pose, const ps_point_pairs *pairs, const float *errors,
                int which)
{
    int balance = 0;
    for (int i = 0; i < pairs->count; i += 1 + pairs->count / VOTERS / 2) {
        double signs[2];
        if (!(errors[i] < 1))
            continue;
        depth_signs(pose, pairs, i, signs);
        balance += signs[which] > 0 ? 1 : -1;
    }
    return balance;
}

ps_relative_pose ps_relative_pose_of(const ps_matrix3 *essential, const ps_point_pairs *pairs,
                                     const float *errors)
{
    ps_relative_pose pose = decompose(essential, 1);
    if (vote(&pose, pairs, errors, 0) < 0)
        pose = decompose(essential, -1);
    if (vote(&pose, pairs, errors, 1) < 0)
        for (int k = 0; k < 3; k++)
            pose.translation[k] = -pose.translation[k];
    return pose;
}

/* Orthonormal rows: between two directions, across them, and at right angles to both. */
static bool axes_of(const float *x, const float *y, const int *sample, ps_matrix3 *axes)
{
    double a[3] = {x[sample[0]], y[sample[0]], 1}, b[3] = {x[sample[1]], y[sample[1]], 1};
    ps_normalise3(a);
    ps_normalise3(b);
    for (int k = 0; k < 3; k++) {
        axes->m[k] = a[k] + b[k];
        axes->m[3 + k] = a[k] - b[k];
    }
    const bool distinct = ps_normalise3(axes->m) > 1e-6 && ps_normalise3(axes->m + 3) > 1e-6;
    ps_cross3(axes->m, axes->m + 3, axes->m + 6);
    return distinct;
}

int ps_rotation_from_2(const ps_point_pairs *pairs, const int *sample, ps_matrix3 *solution)
{
    ps_matrix3 first, second;
    if (!axes_of(pairs->x, pairs->y, sample, &first) ||
        !axes_of(pairs->u, pairs->v, sample, &second))
        return 0;
    second = ps_matrix3_transpose(&second);
    *solution = ps_matrix3_multiply(&second, &first);
    return 1;
}

typedef struct {
    double left[FREEDOMS][FREEDOMS], right[FREEDOMS];
} normal_equations;

static inline void add_residual(normal_equations *e, int n, const double *slope, double residual,
                                double weight)
{
    for (int r = 0; r < n; r++) {
        e->right[r] -= weight * slope[r] * residual;
        for (int c = 0; c <= r; c++)
            e->left[r][c] += weight * slope[r] * slope[c];
    }
}

/* Leaves the step in `right`. Damping holds still what the points do not determine. */
static bool solve(normal_equations *e, int n)
{
    const double damping = 1e-12 * (e->left[0][0] + e->left[1][1]);
    for (int k = 0; k < n; k++)
        e->left[k][k] += damping;
    return ps_solve_positive(n, e->left[0], FREEDOMS, e->right);
}

ps_matrix3 ps_rotation_improve(const ps_point_pairs *pairs, const float *weights,
                               const ps_matrix3 *rotation)
{
    normal_equations equations = {0};
    for (int i = 0; i < pairs->count; i++) {
        if (!(weights[i] > 0))
            continue;
        /* The residual is the difference of two unit vectors, which suits a wide lens too. */
        double a[3], q[3] = {pairs->u[i], pairs->v[i], 1};
        ps_matrix3_apply(rotation, (double[]){pairs->x[i], pairs->y[i], 1}, a);
        ps_normalise3(a);
        ps_normalise3(q);
        const ps_matrix3 slopes = ps_matrix3_cross(a);
        for (int k = 0; k < 3; k++)
            add_residual(&equations, 3, slopes.m + 3 * k, q[k] - a[k], weights[i]);
    }
    return solve(&equations, 3) ? ps_matrix3_turn(rotation, equations.right) : *rotation;
}

/* The gradient of line.point by the picture's coordinates, as a move of the undistorted point.
 * Returns the gradient's squared length. */
static double steepest_move(const ps_undistorted *point, const double *line, double move[2])
{
    const double by_x = line[0] * point->by_x.x + line[1] * point->by_x.y,
                 by_y = line[0] * point->by_y.x + line[1] * point->by_y.y;
    move[0] = by_x * point->by_x.x + by_y * point->by_y.x;
    move[1] = by_x * point->by_x.y + by_y * point->by_y.y;
    return by_x * by_x + by_y * by_y;
}

ps_matrix3 ps_essential_improve(const ps_point_pairs *pairs, const float *weights,
                                const ps_matrix3 *essential)
{
    ps_relative_pose pose = decompose(essential, 1);
    const ps_matrix3 e = ps_essential_of(&pose), transposed = ps_matrix3_transpose(&e);
    double *t = pose.translation, across[2][3];
    ps_cross3(t, fabs(t[0]) < 0.7 ? (double[]){1, 0, 0} : (double[]){0, 1, 0}, across[0]);
    ps_normalise3(across[0]);
    ps_cross3(t, across[0], across[1]);

    normal_equations equations = {0};
    for (int i = 0; i < pairs->count; i++) {
        if (!(weights[i] > 0))
            continue;
        double p[3] = {pairs->x[i], pairs->y[i], 1}, q[3] = {pairs->u[i], pairs->v[i], 1};
        double lines[2][3], moves[2][2], a[3], normal[3], slope[FREEDOMS];
        ps_matrix3_apply(&transposed, q, lines[0]);
        ps_matrix3_apply(&e, p, lines[1]);
        const double residual = ps_dot3(q, lines[1]),
                     gain = 1 / (steepest_move(&pairs->first[i], lines[0], moves[0]) +
                                 steepest_move(&pairs->second[i], lines[1], moves[1]) + 1e-20);
        for (int k = 0; k < 2; k++) {
            p[k] -= residual * gain * moves[0][k];
            q[k] -= residual * gain * moves[1][k];
        }
        ps_matrix3_apply(&pose.rotation, p, a);
        ps_cross3(q, t, normal);
        ps_cross3(a, normal, slope);
        ps_cross3(a, q, normal);
        slope[3] = ps_dot3(normal, across[0]);
        slope[4] = ps_dot3(normal, across[1]);
        add_residual(&equations, FREEDOMS, slope, residual, weights[i] * gain);
    }
    if (!solve(&equations, FREEDOMS))
        return e;
    double *step = equations.right;
    const double share = fmin(1, MAX_SWING / hypot(step[3], step[4]));
    for (int k = 0; k < 3; k++) {
        step[k] *= share;
        t[k] += share * (step[3] * across[0][k] + step[4] * across[1][k]);
    }
    ps_normalise3(t);
    pose.rotation = ps_matrix3_turn(&pose.rotation, step);
    return ps_essential_of(&pose);
}
