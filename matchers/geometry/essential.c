/* The essential matrix of two calibrated views, and whether it shows a direction of travel.
 *
 * RANSAC finds the inliers, but between near views it says little of the pose: a step sideways
 * looks much like a turn, a plane allows two poses, and all of them fit within the tolerance. So
 * the tolerance is brought down to the noise of the inliers, and several starts with different
 * directions of travel are each improved until they settle. The best is kept.
 *
 * That is then compared with the best pure rotation. A point shows parallax if it misses the
 * rotation by more than noise would. If few do, the direction of travel is not reported. If hardly
 * any do, or if most points have not moved at all, the rotation is that of the simpler model.
 *
 * A pose with parallax is last compared, point by point, with the other one that a plane would
 * allow (plane.c). A point that lies clearly behind a camera counts as a misfit. Unless one pose is
 * better by more than chance and by a good margin, the geometry is marked as ambiguous. */
#include <string.h>

#include "matchers/geometry/plane.h"
#include "matchers/geometry/ransac.h"

enum { SAMPLES = 12, MAX_STARTS = 6, TRIAL_MATCHES = 200, STEPS = 12 };

#define NOISE_TOLERANCE 8.f /* times the median error */
#define MIN_TOLERANCE 0.1f  /* of the one that was given */
#define SAME_DIRECTION 0.95 /* the cosine between two directions of travel */
#define PROMISING 0.6f      /* of the best score, for a start */
#define SETTLED 1e-4f       /* the least gain of a step, as a share of the score */
#define LEAST_PARALLAX 0.1f /* of the inliers; with fewer, the camera is taken only to turn */
#define CLEAR_PARALLAX 0.25f
#define PARALLAX_ERROR 0.25f /* squared, in the doubled tolerances of a homography */
#define SIGNIFICANT 3.f      /* standard errors */
#define CLEAR_MARGIN 0.5f    /* of the better pose's squared errors */

static ps_hypothesis settle(ps_ransac *r, int kind, ps_matrix3 matrix)
{
    ps_hypothesis best = ps_ransac_judge(r, kind, matrix), latest = best;
    for (int step = 0; step < STEPS; step++) {
        const float before = latest.score;
        ps_ransac_weigh(r);
        latest = ps_ransac_refit(r, &latest);
        best = latest.score > best.score ? latest : best;
        if (fabsf(latest.score - before) <= SETTLED * before)
            break;
    }
    return best;
}

/* The share of the tolerance that the model's inliers need. */
static float noise_share(ps_ransac *r, const ps_hypothesis *model)
{
    const int count = ps_ransac_pool(r, model, true);
    for (int k = 0; k < count; k++)
        r->weights[k] = r->errors[r->pool[k]];
    return count
               ? ps_clampf(NOISE_TOLERANCE * sqrtf(ps_median(r->weights, count)), MIN_TOLERANCE, 1)
               : 1;
}

typedef struct {
    ps_matrix3 matrices[MAX_STARTS];
    double directions[MAX_STARTS][3];
    int count;
} starts;

/* The matrix must be the one that was judged last. */
static void add_start(starts *s, const ps_ransac *r, const ps_matrix3 *matrix)
{
    const ps_relative_pose pose = ps_relative_pose_of(matrix, &r->pairs, r->errors);
    for (int k = 0; k < s->count; k++)
        if (fabs(ps_dot3(pose.translation, s->directions[k])) > SAME_DIRECTION)
            return;
    memcpy(s->directions[s->count], pose.translation, sizeof pose.translation);
    s->matrices[s->count++] = *matrix;
}

static void find_starts(ps_ransac *r, const ps_hypothesis *model, starts *s)
{
    const int pool_size = ps_ransac_pool(r, model, true);
    add_start(s, r, &model->matrix);
    for (int round = 0; round < SAMPLES && s->count < MAX_STARTS && pool_size >= 5; round++) {
        int sample[5];
        ps_matrix3 solutions[PS_MAX_SOLUTIONS];
        ps_ransac_draw(r, pool_size, 1, 5, sample);
        const int count = ps_essential_from_5(&r->pairs, sample, solutions);
        for (int k = 0; k < count && s->count < MAX_STARTS; k++)
            if (ps_ransac_judge(r, model->kind, solutions[k]).score > PROMISING * model->score)
                add_start(s, r, &solutions[k]);
    }
}

/* Leaves the tolerance at the noise. */
static ps_hypothesis best_pose(ps_ransac *r, ps_hypothesis model)
{
    const float given = r->tolerance;
    const int count = r->pairs.count;
    starts s = {0};
    find_starts(r, &model, &s);
    const float tight = given * noise_share(r, &model);
    ps_hypothesis best = {.score = -1};
    for (int k = 0; k < s.count; k++) {
        r->tolerance = given;
        r->pairs.count = PS_MIN(count, TRIAL_MATCHES);
        model = settle(r, model.kind, s.matrices[k]);
        r->tolerance = tight;
        model = settle(r, model.kind, model.matrix);
        r->pairs.count = count;
        model = ps_ransac_judge(r, model.kind, model.matrix);
        best = model.score > best.score ? model : best;
    }
    return settle(r, best.kind, best.matrix);
}

/* The share of the inliers that show it. */
static float parallax(ps_ransac *r, const ps_hypothesis *essential, const ps_hypothesis *turn)
{
    const int count = ps_ransac_pool(r, essential, true);
    ps_ransac_judge(r, turn->kind, turn->matrix);
    int shown = 0;
    for (int k = 0; k < count; k++)
        shown += !(r->errors[r->pool[k]] < PARALLAX_ERROR);
    return (float)shown / (float)PS_MAX(count, 1);
}

static ps_relative_pose pose_of(ps_ransac *r, const ps_matrix3 *essential)
{
    ps_ransac_judge(r, PS_GEOMETRY_ESSENTIAL, *essential);
    return ps_relative_pose_of(essential, &r->pairs, r->errors);
}

/* Sets `errors` to those under the pose, of at most 1. */
static void measure_pose(ps_ransac *r, const ps_relative_pose *pose)
{
    ps_ransac_judge(r, PS_MODEL_ROTATION, pose->rotation);
    for (int i = 0; i < r->pairs.count; i++)
        r->pool[i] = r->errors[i] > PARALLAX_ERROR && !ps_is_in_front(pose, &r->pairs, i);
    ps_ransac_judge(r, PS_GEOMETRY_ESSENTIAL, ps_essential_of(pose));
    for (int i = 0; i < r->pairs.count; i++)
        r->errors[i] = r->errors[i] < 1 && !r->pool[i] ? r->errors[i] : 1;
}

/* Leaves the better of the two in `pose`, and the other in the geometry. */
static void compare_with_other_pose(ps_ransac *r, ps_relative_pose *pose, ps_geometry *geometry)
{
    double normals[2][3];
    ps_ransac_judge(r, PS_GEOMETRY_ESSENTIAL, ps_essential_of(pose));
    ps_relative_pose poses[2] = {*pose, ps_other_pose(pose, &r->pairs, r->errors, normals)};
    if (!isfinite(ps_dot3(poses[1].translation, normals[0])))
        return;
    ps_matrix3 other = ps_essential_of(&poses[1]);
    const ps_matrix3 settled = settle(r, PS_GEOMETRY_ESSENTIAL, other).matrix;
    /* With little parallax, it may slide all the way to the first. */
    if (fabs(ps_dot3(pose_of(r, &settled).translation, poses[1].translation)) > SAME_DIRECTION)
        other = settled;
    poses[1] = pose_of(r, &other);

    measure_pose(r, &poses[0]);
    memcpy(r->weights, r->errors, r->pairs.count * sizeof *r->errors);
    measure_pose(r, &poses[1]);
    float sums[2] = {0}, squares = 0;
    for (int i = 0; i < r->pairs.count; i++) {
        if (r->weights[i] + r->errors[i] == 2)
            continue;
        sums[0] += r->weights[i];
        sums[1] += r->errors[i];
        squares += (r->weights[i] - r->errors[i]) * (r->weights[i] - r->errors[i]);
    }
    const bool distinct = ps_dot3(poses[0].translation, poses[1].translation) < SAME_DIRECTION;
    const int better = distinct && sums[1] < sums[0];
    geometry->plane.ambiguous =
        distinct && sums[!better] - sums[better] <=
                        fmaxf(SIGNIFICANT * sqrtf(squares), CLEAR_MARGIN * sums[better]);
    *pose = poses[better];
    memcpy(geometry->plane.rotation, poses[!better].rotation.m, sizeof pose->rotation);
    memcpy(geometry->plane.translation, poses[!better].translation, sizeof pose->translation);
    for (int k = 0; k < 2; k++)
        memcpy(geometry->plane.normals[k], normals[k ^ better], sizeof *normals);
}

ps_hypothesis ps_choose_essential(ps_ransac *r, const ps_matcher_config *config, int unmoved,
                                  ps_geometry *geometry)
{
    const float given = r->tolerance;
    const int count = ps_ransac_pool(r, NULL, true);
    ps_hypothesis turn = ps_ransac_search(r, PS_MODEL_ROTATION, count, 0.2),
                  best = {.kind = PS_GEOMETRY_ESSENTIAL};
    /* Five points that show no parallax have no solution. */
    if (turn.inliers >= config->min_inliers)
        ps_ransac_consider(r, &best, ps_essential_of(&(ps_relative_pose){turn.matrix, {0, 0, 1}}));
    const ps_hypothesis found = ps_ransac_search(r, best.kind, count, (double)best.inliers / count);
    best = found.score > best.score ? found : best;
    /* Among matches that are all false, some fit by chance. */
    if (best.inliers < config->min_inliers + (turn.inliers < config->min_inliers) * count / 32)
        return (ps_hypothesis){0};

    best = best_pose(r, best);
    ps_relative_pose pose = pose_of(r, &best.matrix);
    float shown = 1;
    if (turn.inliers >= config->min_inliers) {
        turn = settle(r, turn.kind, turn.matrix);
        shown = 2 * unmoved > best.inliers ? 0 : parallax(r, &best, &turn);
    }
    if (shown < LEAST_PARALLAX)
        pose.rotation = turn.matrix;
    if (shown >= CLEAR_PARALLAX) {
        compare_with_other_pose(r, &pose, geometry);
        memcpy(geometry->translation, pose.translation, sizeof pose.translation);
    }
    memcpy(geometry->rotation, pose.rotation.m, sizeof pose.rotation);
    r->tolerance = given;
    return ps_ransac_judge(r, best.kind, ps_essential_of(&pose));
}
