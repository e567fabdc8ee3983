/* The points X of a plane have m.X = 1, and a motion (R, t) takes them to H X, with H = R + t m'.
 * Then
 *
 *     H'H = I + a m' + m a',    where a = R't + m / 2 and |t| = 1.
 *
 * That is symmetric in a and m, so the plane at right angles to a gives the same pictures under
 * another motion (Longuet-Higgins, 1986). Its rotation agrees with H on that plane's directions,
 * and its translation is along what the two differ by on a.
 *
 * A real plane keeps its normal in the world, and the false one does not: it swings with the
 * direction of travel, and fails to turn as its own rotations say. So each motion's normal is
 * carried from frame to frame by that motion's rotation, as a running mean. Each frame's normal
 * misses that mean by a vector. The *drift* is a fading sum of those vectors, and the *scatter* one
 * of their squares. Noise leaves the square of the drift under the scatter, and a steady swing
 * raises it to MEMORY times that. A frame favours a motion if it rules the other out by itself, or
 * if the other has drifted. That is remembered for as long as the two normals can be told apart. */
#include "matchers/geometry/plane.h"

#include <stdlib.h>
#include <string.h>

enum { PLANE_STEPS = 6, MEMORY = 12, DECISIVE_LEAD = 2, MAX_LEAD = 6 };

#define NOISE 3e-4          /* radians; a miss under this is weighed as by least squares */
#define STEADY 4            /* the square of a drift that is not noise, in scatters */
#define LEAST_DRIFT 0.2     /* radians; a bias of the tracks may cause less */
#define CLEARLY 4           /* the ratio of two squares, of which one is clearly the smaller */
#define SAME_ROTATION 0.017 /* radians */

static double squared_distance(const double *a, const double *b)
{
    return ps_dot3(a, a) - 2 * ps_dot3(a, b) + ps_dot3(b, b);
}

/* One step toward the least sum of the lengths of q x H p. Their squares would give too much say to
 * a false match that lies on its epipolar line. */
static void improve_plane(const ps_relative_pose *pose, const ps_point_pairs *pairs,
                          const float *errors, double m[3])
{
    ps_matrix3 normal = {0};
    double side[3] = {0};
    for (int i = 0; i < pairs->count; i++) {
        if (!(errors[i] < 1))
            continue;
        const double p[3] = {pairs->x[i], pairs->y[i], 1}, q[3] = {pairs->u[i], pairs->v[i], 1};
        double a[3], qt[3], qa[3];
        ps_matrix3_apply(&pose->rotation, p, a);
        ps_cross3(q, pose->translation, qt);
        ps_cross3(q, a, qa);
        const double along = ps_dot3(qt, qt) * ps_dot3(m, p) + ps_dot3(qt, qa),
                     weight = 1 / (fabs(along) / sqrt(ps_dot3(qt, qt) + 1e-12) + NOISE);
        for (int k = 0; k < 9; k++)
            normal.m[k] += weight * ps_dot3(qt, qt) * p[k / 3] * p[k % 3];
        for (int k = 0; k < 3; k++)
            side[k] -= weight * ps_dot3(qt, qa) * p[k];
    }
    const ps_matrix3 adjugate = ps_matrix3_adjugate(&normal);
    const double determinant = ps_dot3(normal.m, adjugate.m);
    ps_matrix3_apply(&adjugate, side, m);
    for (int k = 0; k < 3; k++)
        m[k] /= determinant;
}

ps_relative_pose ps_other_pose(const ps_relative_pose *pose, const ps_point_pairs *pairs,
                               const float *errors, double normals[2][3])
{
    double *m = normals[0], *a = normals[1];
    const double *t = pose->translation;
    const ps_matrix3 back = ps_matrix3_transpose(&pose->rotation);
    memset(m, 0, 3 * sizeof *m);
    for (int step = 0; step < PLANE_STEPS; step++)
        improve_plane(pose, pairs, errors, m);
    ps_matrix3_apply(&back, t, a);
    ps_matrix3 h = pose->rotation, before, after;
    for (int k = 0; k < 9; k++)
        h.m[k] += t[k / 3] * m[k % 3];
    for (int k = 0; k < 3; k++)
        a[k] += m[k] / 2;
    ps_normalise3(m);
    ps_normalise3(a);

    /* Rows: two directions in the other plane, and its normal. */
    ps_cross3(a, fabs(a[0]) < 0.7 ? (double[]){1, 0, 0} : (double[]){0, 1, 0}, before.m);
    ps_normalise3(before.m);
    ps_cross3(a, before.m, before.m + 3);
    memcpy(before.m + 6, a, 3 * sizeof *a);
    ps_matrix3_apply(&h, before.m, after.m);
    ps_matrix3_apply(&h, before.m + 3, after.m + 3);
    ps_cross3(after.m, after.m + 3, after.m + 6);
    const ps_matrix3 columns = ps_matrix3_transpose(&after);
    ps_relative_pose other = {.rotation = ps_matrix3_multiply(&columns, &before)};
    ps_matrix3_apply(&h, a, other.translation);
    for (int k = 0; k < 3; k++)
        other.translation[k] -= after.m[6 + k];
    ps_normalise3(other.translation);
    return other;
}

static void carry(double normal[3], const double rotation[9])
{
    const double before[3] = {normal[0], normal[1], normal[2]};
    for (int r = 0; r < 3; r++)
        normal[r] = ps_dot3(rotation + 3 * r, before);
}

/* A normal's sign means nothing. Returns the squared distance, with the sign that is nearer. */
static double miss(const double *a, const double *b)
{
    return 2 - 2 * fabs(ps_dot3(a, b));
}

static void take_other_motion(ps_geometry *g)
{
    ps_relative_pose pose;
    memcpy(pose.rotation.m, g->plane.rotation, sizeof g->rotation);
    memcpy(pose.translation, g->plane.translation, sizeof g->translation);
    memcpy(g->rotation, g->plane.rotation, sizeof g->rotation);
    memcpy(g->translation, g->plane.translation, sizeof g->translation);
    memcpy(g->matrix, ps_essential_of(&pose).m, sizeof g->matrix);
}

/* Returns the square of the drift. */
static double note_normal(struct ps_plane_record *record, const double seen[3], int frames)
{
    const double sign = copysign(1, ps_dot3(record->normal, seen));
    record->scatter -= record->scatter / MEMORY;
    for (int c = 0; c < 3; c++) {
        const double off = sign * seen[c] - record->normal[c], counted = frames > 1 ? off : 0;
        record->normal[c] += off / frames;
        record->drift[c] += counted - record->drift[c] / MEMORY;
        record->scatter += counted * counted;
    }
    ps_normalise3(record->normal);
    return ps_dot3(record->drift, record->drift);
}

/* Returns which of the history's two motions the geometry's own continues. */
static int note_frame(ps_plane_history *h, const ps_geometry *g)
{
    const double(*seen)[3] = g->plane.normals;
    double misses[2], drifts[2];
    for (int k = 0; k < 2; k++)
        misses[k] = miss(h->motions[k].normal, seen[0]) + miss(h->motions[!k].normal, seen[1]);
    if (CLEARLY * fmin(misses[0], misses[1]) > fmax(misses[0], misses[1]))
        *h = (ps_plane_history){0};
    const int own = misses[1] < misses[0];
    h->frames += h->frames < MEMORY;
    for (int k = 0; k < 2; k++)
        drifts[k] = note_normal(&h->motions[k], seen[k ^ own], h->frames);
    const int worse = drifts[1] > drifts[0];
    if (!g->plane.ambiguous)
        h->lead += own ? -1 : 1;
    else if (drifts[worse] > fmax(STEADY * h->motions[worse].scatter,
                                  fmax(CLEARLY * drifts[!worse], LEAST_DRIFT * LEAST_DRIFT)))
        h->lead += worse ? 1 : -1;
    h->lead = ps_clamp(h->lead, -MAX_LEAD, MAX_LEAD);
    return own;
}

void ps_plane_history_apply(ps_plane_history *h, ps_geometry *g, bool advances)
{
    if (g->kind != PS_GEOMETRY_ESSENTIAL) {
        *h = (ps_plane_history){0};
        return;
    }
    const bool has_plane = ps_dot3(g->plane.normals[0], g->plane.normals[0]) > 0;
    const int own = has_plane && note_frame(h, g);
    for (int k = 0; k < 2 && advances; k++)
        carry(h->motions[k].normal, has_plane && k != own ? g->plane.rotation : g->rotation);
    if (!g->plane.ambiguous || abs(h->lead) < DECISIVE_LEAD)
        return;
    g->plane.ambiguous = false;
    if ((h->lead < 0) != own)
        take_other_motion(g);
}

ps_geometry ps_geometry_without_doubt(const ps_geometry *g)
{
    double apart = 0; /* twice the square of the angle */
    for (int r = 0; r < 9; r += 3)
        apart += squared_distance(g->rotation + r, g->plane.rotation + r);
    ps_geometry sure = *g;
    if (g->plane.ambiguous)
        memset(sure.translation, 0, sizeof sure.translation);
    return !g->plane.ambiguous || apart < 2 * SAME_ROTATION * SAME_ROTATION ? sure
                                                                            : (ps_geometry){0};
}
