/* Verifies matches. Their points are undistorted if there is a camera, and brought to a size at
 * which the solvers are accurate; a model is chosen (uncalibrated.c, essential.c), and is put back
 * into pixels. An essential matrix stays in normalised coordinates throughout. */
#include "matchers/geometry/geometry.h"

#include <string.h>

#include "core/blas.h"
#include "core/sort.h"
#include "matchers/geometry/ransac.h"

ps_point ps_geometry_nearest(const ps_geometry *geometry, ps_point p, ps_point q)
{
    if (!geometry->kind)
        return q;
    const bool normalised = geometry->kind == PS_GEOMETRY_ESSENTIAL;
    p = ps_camera_undistort(&geometry->cameras[0], p, normalised).at;
    const double *m = geometry->matrix, a = m[0] * p.x + m[1] * p.y + m[2],
                 b = m[3] * p.x + m[4] * p.y + m[5], c = m[6] * p.x + m[7] * p.y + m[8];
    if (ps_geometry_is_planar(geometry->kind))
        return ps_camera_distort(&geometry->cameras[1], (ps_point){(float)(a / c), (float)(b / c)});
    /* Through a lens the epipolar line is a curve, and this is its tangent. */
    const ps_undistorted u = ps_camera_undistort(&geometry->cameras[1], q, normalised);
    const double x = a * u.by_x.x + b * u.by_x.y, y = a * u.by_y.x + b * u.by_y.y,
                 off = (a * u.at.x + b * u.at.y + c) / (x * x + y * y);
    return (ps_point){(float)(q.x - off * x), (float)(q.y - off * y)};
}

float ps_geometry_error(const ps_geometry *geometry, ps_point p, ps_point q)
{
    const ps_point nearest = ps_geometry_nearest(geometry, p, q);
    return hypotf(q.x - nearest.x, q.y - nearest.y) /
           (ps_geometry_is_planar(geometry->kind) ? 2 : sqrtf(2));
}

typedef struct {
    ps_ransac ransac;
    ps_ranked *order;       /* of the points, as places among the caller's matches */
    ps_undistorted *points; /* with a camera: those of the first view, and then of the second */
    ps_matrix3 first_to_unit, second_to_unit;
    int unmoved;
    float motion;
} problem;

/* Leaves out the matches that a camera's model does not cover. */
static void load_points(problem *p, const ps_camera cameras[2], bool normalised,
                        const ps_keypoint *first, const ps_keypoint *second,
                        const ps_match *matches, int count)
{
    ps_ransac *r = &p->ransac;
    for (int k = 0; k < count; k++) {
        const ps_keypoint *a = &first[matches[k].i], *b = &second[matches[k].j];
        r->errors[k] = sqrtf((a->x - b->x) * (a->x - b->x) + (a->y - b->y) * (a->y - b->y));
        p->unmoved += r->errors[k] < r->tolerance / 6;
        p->order[k] = (ps_ranked){-matches[k].distance, (uint32_t)k};
    }
    p->motion = ps_median(r->errors, count) / r->tolerance;
    ps_sort_by_merit(p->order, (size_t)count);
    for (int k = 0; k < count; k++) {
        const ps_match *m = &matches[p->order[k].index];
        const ps_undistorted a = ps_camera_undistort(
                                 &cameras[0], (ps_point){first[m->i].x, first[m->i].y}, normalised),
                             b = ps_camera_undistort(&cameras[1],
                                                     (ps_point){second[m->j].x, second[m->j].y},
                                                     normalised);
        if (isnan(a.at.x + b.at.x))
            continue;
        const int n = r->pairs.count++;
        p->order[n] = p->order[k];
        r->pairs.x[n] = a.at.x;
        r->pairs.y[n] = a.at.y;
        r->pairs.u[n] = b.at.x;
        r->pairs.v[n] = b.at.y;
        if (p->points) {
            p->points[n] = a;
            p->points[count + n] = b;
        }
    }
}

/* Centres each view's points, and scales both alike, so that one tolerance serves both. */
static void scale_points(problem *p)
{
    const ps_point_pairs *pairs = &p->ransac.pairs;
    const int count = pairs->count;
    float *axes[4] = {pairs->x, pairs->y, pairs->u, pairs->v};
    double mean[4] = {0}, variance = 1e-6;
    for (int axis = 0; axis < 4; axis++)
        for (int k = 0; k < count; k++)
            mean[axis] += (double)axes[axis][k] / count;
    for (int axis = 0; axis < 4; axis++)
        for (int k = 0; k < count; k++)
            variance += (axes[axis][k] - mean[axis]) * (axes[axis][k] - mean[axis]) / (4 * count);
    const double scale = 1 / sqrt(variance);
    for (int axis = 0; axis < 4; axis++)
        for (int k = 0; k < count; k++)
            axes[axis][k] = (float)((axes[axis][k] - mean[axis]) * scale);
    p->ransac.tolerance *= (float)scale;
    p->first_to_unit =
        (ps_matrix3){{scale, 0, -scale * mean[0], 0, scale, -scale * mean[1], 0, 0, 1}};
    p->second_to_unit =
        (ps_matrix3){{scale, 0, -scale * mean[2], 0, scale, -scale * mean[3], 0, 0, 1}};
}

static ps_matrix3 in_pixels(const problem *p, const ps_hypothesis *model)
{
    const ps_matrix3 left = ps_geometry_is_planar(model->kind)
                                ? ps_matrix3_adjugate(&p->second_to_unit)
                                : ps_matrix3_transpose(&p->second_to_unit);
    ps_matrix3 matrix = ps_matrix3_multiply(&model->matrix, &p->first_to_unit);
    matrix = ps_matrix3_multiply(&left, &matrix);
    double size = 0;
    for (int i = 0; i < 9; i++)
        size = hypot(size, matrix.m[i]);
    if (ps_geometry_is_planar(model->kind) && fabs(matrix.m[8]) > 1e-12 * size)
        size = matrix.m[8];
    for (int i = 0; i < 9; i++)
        matrix.m[i] /= size;
    return matrix;
}

/* Returns how many matches are kept. */
static int solve(problem *p, const ps_matcher_config *config, ps_match *matches, int count,
                 ps_geometry *geometry)
{
    ps_ransac *r = &p->ransac;
    const bool essential = config->geometry == PS_GEOMETRY_ESSENTIAL;
    if (r->pairs.count < config->min_inliers)
        return 0;
    if (!essential)
        scale_points(p);
    const ps_hypothesis best = essential ? ps_choose_essential(r, config, p->unmoved, geometry)
                                         : ps_choose_uncalibrated(r, config, p->unmoved, p->motion);
    if (best.inliers < config->min_inliers)
        return 0;
    const ps_matrix3 matrix = essential ? best.matrix : in_pixels(p, &best);
    geometry->kind = best.kind;
    memcpy(geometry->matrix, matrix.m, sizeof matrix.m);
    ps_ransac_judge(r, best.kind, best.matrix);
    memset(r->pool, 0, count * sizeof *r->pool);
    for (int k = 0; k < r->pairs.count; k++)
        r->pool[p->order[k].index] = r->errors[k] < 1;
    int kept = 0;
    for (int k = 0; k < count; k++)
        if (r->pool[k])
            matches[kept++] = matches[k];
    return kept;
}

int ps_verify(const ps_matcher_config *config, const ps_keypoint *first, const ps_keypoint *second,
              ps_match *matches, int count, uint64_t seed, ps_geometry *geometry, ps_error *error)
{
    const ps_camera *cameras = config->cameras;
    const bool essential = config->geometry == PS_GEOMETRY_ESSENTIAL,
               undistorts =
                   essential || ps_camera_has_lens(&cameras[0]) || ps_camera_has_lens(&cameras[1]);
    *geometry = (ps_geometry){.kind = PS_GEOMETRY_NONE};
    if (config->geometry == PS_GEOMETRY_NONE)
        return count;
    if (essential && !(cameras[0].count && cameras[1].count))
        return PS_FAIL(error, "an essential matrix needs the calibration of both pictures, and a "
                              "reference image of another size has none");
    if (count < config->min_inliers)
        return 0;
    if (essential)
        PS_TRY(ps_blas_load(error));
    const size_t n = (size_t)count;
    float *floats = ps_alloc(7 * n, sizeof *floats);
    problem p = {.order = ps_alloc(2 * n, sizeof *p.order),
                 .points = undistorts ? ps_alloc(2 * n, sizeof *p.points) : NULL};
    int *pool = ps_alloc(n, sizeof *pool);
    int kept = floats && pool && p.order && (p.points || !undistorts) ? 0 : PS_NO_MEMORY(error);
    if (!kept) {
        p.ransac = (ps_ransac){.pairs = {floats, floats + n, floats + 2 * n, floats + 3 * n, 0,
                                         p.points, undistorts ? p.points + n : NULL},
                               .tolerance = config->tolerance,
                               .errors = floats + 4 * n,
                               .weights = floats + 5 * n,
                               .gains = floats + 6 * n,
                               .pool = pool,
                               .random = {seed}};
        if (undistorts)
            memcpy(geometry->cameras, cameras, sizeof geometry->cameras);
        load_points(&p, geometry->cameras, essential, first, second, matches, count);
        if (!(kept = solve(&p, config, matches, count, geometry)))
            *geometry = (ps_geometry){.kind = PS_GEOMETRY_NONE};
    }
    free(floats);
    free(pool);
    free(p.order);
    free(p.points);
    return kept;
}
