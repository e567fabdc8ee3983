/* The points that a rig sees, and its motion from one time to another.
 *
 * A point is p / w in the frame of the left camera at the first time, where p = (x, y, 1). Its
 * inverse depth w has nearly Gaussian errors, and is 0 at infinity. With the rig's pose (S, b) and
 * the motion (R, t), the four views see it along
 *
 *     p,    S p + w b,    a = R p + w t,    S a + w b.
 *
 * The motion and all points together are moved to lower the squared errors in those pictures, in
 * pixels. A Gauss-Newton step turns a by a small vector and adds to t. With J and K the derivatives
 * of a point's errors r by the point and by the motion, and V = J'J, the point is eliminated:
 *
 *     sum of (K'K - K'J V^-1 J'K) step = sum of (K'r - K'J V^-1 J'r).
 *
 * What no move of the point explains, r'r - r'J V^-1 J'r, says whether it fits. RANSAC takes the
 * same steps on three points at a time, from the rotation that two of them show. */
#include "matchers/geometry/rig.h"

#include <string.h>

#include "core/blas.h"
#include "core/memory.h"
#include "matchers/geometry/ransac.h"

enum { VIEWS = 4, FREEDOMS = 6, UNKNOWNS = 3 + FREEDOMS, SAMPLE = 3, JUDGES = 50 };
enum { MIN_SAMPLES = 8, MAX_SAMPLES = 300, SAMPLE_STEPS = 4, FINAL_STEPS = 4 };

#define SOFTNESS 16 /* a point has half its weight at a quarter of the tolerance */

ps_rig ps_rig_rectified(const ps_camera *camera, double baseline)
{
    return (ps_rig){{*camera, *camera}, .right = {PS_IDENTITY, {-baseline, 0, 0}}};
}

static void triangulate(const ps_rig *rig, ps_point p, ps_point q, double point[3])
{
    double a[3];
    ps_matrix3_apply(&rig->right.rotation, (double[]){p.x, p.y, 1}, a);
    const double *b = rig->right.translation, x = b[0] - q.x * b[2], y = b[1] - q.y * b[2];
    point[0] = p.x;
    point[1] = p.y;
    point[2] = (x * (q.x * a[2] - a[0]) + y * (q.y * a[2] - a[1])) / (x * x + y * y);
}

void ps_rig_triangulate(const ps_rig *rig, ps_point left, ps_point right, double point[3])
{
    triangulate(rig, ps_camera_undistort(&rig->cameras[0], left, true).at,
                ps_camera_undistort(&rig->cameras[1], right, true).at, point);
}

typedef struct {
    ps_undistorted seen[VIEWS];
    int views;
    double place[3]; /* x, y, w */
} scene_point;

typedef struct {
    const ps_rig *rig;
    scene_point *points;
    int count;
    double tolerance;
} problem;

/* A row of [J K r], padded to whole vectors. Floats will do, since it only leads to a step. */
typedef struct {
    float of[12];
} row;

static inline void add_row(row *restrict sum, const row *term, float factor)
{
    for (int c = 0; c < PS_COUNT(sum->of); c++)
        sum->of[c] += factor * term->of[c];
}

/* A direction from a camera, and the derivatives of its three parts. */
typedef struct {
    double at[3];
    row slopes[3];
} direction;

/* Adds a view's two errors to [J K r]' [J K r]. Returns whether the point is in front of it. */
static bool add_view(row *restrict sums, const ps_undistorted *seen, const direction *d)
{
    const double z = 1 / d->at[2], x = d->at[0] * z, y = d->at[1] * z,
                 k = 1 / (seen->by_x.x * seen->by_y.y - seen->by_y.x * seen->by_x.y),
                 to_pixels[2][2] = {{k * seen->by_y.y, -k * seen->by_y.x},
                                    {-k * seen->by_x.y, k * seen->by_x.x}};
    for (int axis = 0; axis < 2; axis++) {
        const double *g = to_pixels[axis];
        row error = {.of[UNKNOWNS] = (float)(g[0] * (seen->at.x - x) + g[1] * (seen->at.y - y))};
        add_row(&error, &d->slopes[0], (float)(g[0] * z));
        add_row(&error, &d->slopes[1], (float)(g[1] * z));
        add_row(&error, &d->slopes[2], (float)(-(g[0] * x + g[1] * y) * z));
        for (int r = 0; r <= UNKNOWNS; r++)
            add_row(&sums[r], &error, error.of[r]);
    }
    return z > 0;
}

/* The direction from another camera, whose pose is taken to be fixed. */
static direction from_pose(const ps_relative_pose *pose, const direction *d, double w)
{
    direction moved = {0};
    for (int r = 0; r < 3; r++) {
        moved.at[r] = ps_dot3(pose->rotation.m + 3 * r, d->at) + w * pose->translation[r];
        moved.slopes[r].of[2] = (float)pose->translation[r];
        for (int k = 0; k < 3; k++)
            add_row(&moved.slopes[r], &d->slopes[k], (float)pose->rotation.m[3 * r + k]);
    }
    return moved;
}

/* Moves a point by one step, and leaves in `sums` what remains once it is eliminated. Returns its
 * squared error in tolerances; or NaN, and then the point is not moved. */
static double eliminate(const problem *p, const ps_relative_pose *motion, scene_point *point,
                        row sums[UNKNOWNS + 1])
{
    const double w = point->place[2];
    direction views[VIEWS];
    views[0] = (direction){{point->place[0], point->place[1], 1}, {{{1, 0}}, {{0, 1}}}};
    views[1] = from_pose(&p->rig->right, &views[0], w);
    views[2] = from_pose(motion, &views[0], w);
    const ps_matrix3 by_turn = ps_matrix3_cross(views[2].at);
    for (int r = 0; r < 3; r++) {
        for (int k = 0; k < 3; k++)
            views[2].slopes[r].of[3 + k] = (float)by_turn.m[3 * k + r];
        views[2].slopes[r].of[6 + r] = (float)w;
    }
    views[3] = from_pose(&p->rig->right, &views[2], w);
    memset(sums, 0, (UNKNOWNS + 1) * sizeof *sums);
    for (int v = 0; v < point->views; v++)
        if (!add_view(sums, &point->seen[v], &views[v]))
            return NAN;
    for (int k = 0; k < 3; k++) {
        const row pivot = sums[k];
        for (int r = k + 1; r <= UNKNOWNS; r++)
            add_row(&sums[r], &pivot, -pivot.of[r] / pivot.of[k]);
    }
    double step[3];
    const double error = sums[UNKNOWNS].of[UNKNOWNS] / (p->tolerance * p->tolerance);
    for (int k = 2; k >= 0 && isfinite(error); k--) {
        step[k] = sums[k].of[UNKNOWNS];
        for (int r = k + 1; r < 3; r++)
            step[k] -= sums[k].of[r] * step[r];
        point->place[k] += step[k] /= sums[k].of[k];
    }
    return error;
}

/* One step for the motion and these points. With `robust`, only those that fit have a say. Returns
 * how many did, or 0 if they determine no step. */
static int improve(const problem *p, ps_relative_pose *motion, scene_point *points, int count,
                   bool robust)
{
    double normal[FREEDOMS][FREEDOMS] = {0}, step[FREEDOMS] = {0};
    int fitting = 0;
    for (scene_point *point = points; point < points + count; point++) {
        row sums[UNKNOWNS + 1];
        const double error = eliminate(p, motion, point, sums),
                     weight = robust ? 1 / (1 + SOFTNESS * error) : 1;
        if (!(error < (robust ? 1 : INFINITY)))
            continue;
        fitting++;
        for (int r = 0; r < FREEDOMS; r++) {
            step[r] += weight * sums[3 + r].of[UNKNOWNS];
            for (int c = 0; c <= r; c++)
                normal[r][c] += weight * sums[3 + r].of[3 + c];
        }
    }
    if (fitting < SAMPLE || !ps_solve_positive(FREEDOMS, normal[0], FREEDOMS, step))
        return 0;
    const ps_matrix3 turn = ps_matrix3_turn(&PS_IDENTITY, step);
    ps_matrix3_apply(&turn, motion->translation, step);
    motion->rotation = ps_matrix3_multiply(&turn, &motion->rotation);
    for (int k = 0; k < 3; k++)
        motion->translation[k] = step[k] + step[3 + k];
    return fitting;
}

static bool motion_of_sample(const problem *p, ps_random *random, ps_relative_pose *motion)
{
    scene_point sample[SAMPLE];
    float ends[4][SAMPLE];
    for (int k = 0; k < SAMPLE; k++) {
        sample[k] = p->points[ps_random_below(random, p->count)];
        for (int end = 0; end < 4; end += 2) {
            ends[end][k] = sample[k].seen[end].at.x;
            ends[end + 1][k] = sample[k].seen[end].at.y;
        }
    }
    *motion = (ps_relative_pose){0};
    bool found =
        ps_rotation_from_2(&(ps_point_pairs){ends[0], ends[1], ends[2], ends[3], .count = 2},
                           (int[]){0, 1}, &motion->rotation);
    for (int step = 0; found && step < SAMPLE_STEPS; step++)
        found = improve(p, motion, sample, SAMPLE, false);
    return found;
}

/* About the share of the points that fit, by the truncated score of ransac.c. */
static double judge(const problem *p, const ps_relative_pose *motion)
{
    const int judges = PS_MIN(p->count, JUDGES);
    double sum = 0;
    for (int k = 0; k < judges; k++) {
        scene_point point = p->points[k * p->count / judges];
        const double error = eliminate(p, motion, &point, (row[UNKNOWNS + 1]){0});
        sum += error < 1 ? 1 - error : 0;
    }
    return sum / judges;
}

static int search(const problem *p, uint64_t seed, ps_relative_pose *motion)
{
    ps_random random = {seed};
    double best = 0;
    for (int round = 0; round < ps_clamp(ps_samples_needed(best, SAMPLE), MIN_SAMPLES, MAX_SAMPLES);
         round++) {
        ps_relative_pose tried;
        const double score = motion_of_sample(p, &random, &tried) ? judge(p, &tried) : 0;
        if (score > best) {
            best = score;
            *motion = tried;
        }
    }
    int fitting = best > 0;
    for (int step = 0; fitting && step < FINAL_STEPS; step++)
        fitting = improve(p, motion, p->points, p->count, true);
    return fitting;
}

int ps_rig_motion(const ps_rig *rig, const ps_rig_match *matches, int count, float tolerance,
                  uint64_t seed, ps_relative_pose *motion, ps_error *error)
{
    PS_TRY(ps_blas_load(error));
    PS_SCRATCH(scene_point, points, count, error);
    problem p = {rig, points, .tolerance = tolerance};
    for (const ps_rig_match *match = matches; match < matches + count; match++) {
        scene_point *point = &p.points[p.count];
        for (point->views = 0; point->views < VIEWS && !isnan(match->views[point->views].x);
             point->views++) {
            const int v = point->views;
            point->seen[v] = ps_camera_undistort(&rig->cameras[v % 2], match->views[v], true);
            if (isnan(point->seen[v].at.x))
                break;
        }
        triangulate(rig, point->seen[0].at, point->seen[1].at, point->place);
        p.count += point->views >= VIEWS - 1;
    }
    return p.count >= SAMPLE ? search(&p, seed, motion) : 0;
}
