/* Locally optimised RANSAC (Chum, Matas and Kittler, 2003) with a truncated quadratic score.
 *
 * With e a match's squared error (errors.c) and t the tolerance, a model scores the sum of
 * max(0, 1 - e / t^2). Every other sample is drawn from the nearest matches only, a pool that
 * widens as the search goes on, and each new best model is refitted to its inliers. */
#include "matchers/geometry/ransac.h"

#include "matchers/geometry/relative_pose.h"

enum { MAX_SAMPLES = 3000, LANES = 8 };

#define MISS_CHANCE 0.002
#define MIN_GAIN 0.001f /* of the score, for a refit to be followed by another */

typedef struct {
    const char *name;
    int sample_size;
    int (*solve)(const ps_point_pairs *pairs, const int *sample, ps_matrix3 *solutions);
    void (*measure)(ps_ransac *ransac, const ps_matrix3 *matrix);
    /* A model has one of these two: a linear fit, or a step from the last. */
    ps_matrix3 (*fit)(const ps_point_pairs *pairs, const float *weights);
    ps_matrix3 (*improve)(const ps_point_pairs *pairs, const float *weights,
                          const ps_matrix3 *last);
} model_type;

static const model_type models[] = {
    [PS_GEOMETRY_NONE] = {.name = "none"},
    [PS_GEOMETRY_HOMOGRAPHY] = {"homography", 4, ps_homography_from_4, ps_measure_planar,
                                .fit = ps_homography_fit},
    [PS_GEOMETRY_FUNDAMENTAL] = {"fundamental", 7, ps_fundamental_from_7, ps_measure_epipolar,
                                 .fit = ps_fundamental_fit},
    [PS_GEOMETRY_SIMILARITY] = {"similarity", 2, ps_similarity_from_2, ps_measure_planar,
                                .fit = ps_similarity_fit},
    [PS_GEOMETRY_AFFINE] = {"affine", 3, ps_affine_from_3, ps_measure_planar, .fit = ps_affine_fit},
    [PS_GEOMETRY_ESSENTIAL] = {"essential", 5, ps_essential_from_5, ps_measure_essential,
                               .improve = ps_essential_improve},
    [PS_GEOMETRY_AUTO] = {.name = "auto"},
    [PS_MODEL_ROTATION] = {"rotation", 2, ps_rotation_from_2, ps_measure_planar,
                           .improve = ps_rotation_improve},
};

const char *ps_geometry_name(int kind)
{
    return models[kind].name;
}

ps_hypothesis ps_ransac_judge(ps_ransac *r, int kind, ps_matrix3 matrix)
{
    models[kind].measure(r, &matrix);
    ps_hypothesis judged = {.kind = kind, .matrix = matrix};
    /* In lanes, as one long sum would wait on each addition. */
    float scores[LANES] = {0};
    const int count = r->pairs.count, whole = count / LANES * LANES;
    for (int i = 0; i < whole; i += LANES)
#pragma GCC unroll 1
        for (int k = 0; k < LANES; k++)
            scores[k] += ps_clampf(1 - r->errors[i + k], 0, 1);
    for (int k = 0; k < LANES; k++)
        judged.score +=
            scores[k] + (whole + k < count ? ps_clampf(1 - r->errors[whole + k], 0, 1) : 0);
    for (int i = 0; i < count; i++)
        judged.inliers += r->errors[i] < 1;
    return judged;
}

ps_hypothesis ps_ransac_refit(ps_ransac *r, const ps_hypothesis *model)
{
    const model_type *type = &models[model->kind];
    for (int i = 0; type->fit && r->pairs.first && i < r->pairs.count; i++)
        r->weights[i] *= r->weights[i] > 0 ? r->gains[i] : 0;
    return ps_ransac_judge(r, model->kind,
                           type->fit ? type->fit(&r->pairs, r->weights)
                                     : type->improve(&r->pairs, r->weights, &model->matrix));
}

void ps_ransac_weigh(ps_ransac *r)
{
    for (int i = 0; i < r->pairs.count; i++)
        r->weights[i] = r->errors[i] < 1 ? 1 / (1 + 8 * r->errors[i]) : 0;
}

void ps_ransac_consider(ps_ransac *r, ps_hypothesis *best, ps_matrix3 matrix)
{
    ps_hypothesis candidate = ps_ransac_judge(r, best->kind, matrix);
    for (int refits = 0; candidate.score > best->score; refits++) {
        const bool settled = refits && candidate.score < (1 + MIN_GAIN) * best->score;
        *best = candidate;
        if (settled || refits == PS_MAX_REFITS || candidate.inliers < 10)
            break;
        ps_ransac_weigh(r);
        candidate = ps_ransac_refit(r, best);
    }
}

void ps_ransac_draw(ps_ransac *r, int pool_size, int round, int size, int *sample)
{
    const int reach = round % 2 ? pool_size : PS_MIN(pool_size, 4 * size + round / 8);
    for (int k = 0; k < size;) {
        sample[k] = r->pool[ps_random_below(&r->random, reach)];
        int same = 0;
        while (sample[same] != sample[k])
            same++;
        k += same == k;
    }
}

int ps_samples_needed(double inlier_share, int size)
{
    const double clean = pow(fmin(inlier_share, 0.99), size);
    return clean < 1e-6 ? MAX_SAMPLES
                        : (int)fmin(MAX_SAMPLES, 4 + log(MISS_CHANCE) / log1p(-clean));
}

ps_hypothesis ps_ransac_search(ps_ransac *r, int kind, int pool_size, double least_share)
{
    const int size = models[kind].sample_size;
    ps_hypothesis best = {.kind = kind};
    for (int round = 0;
         pool_size >= size &&
         round < ps_samples_needed(fmax(least_share, (double)best.inliers / pool_size), size);
         round++) {
        int sample[PS_MAX_SAMPLE];
        ps_matrix3 solutions[PS_MAX_SOLUTIONS];
        ps_ransac_draw(r, pool_size, round, size, sample);
        const int count = models[kind].solve(&r->pairs, sample, solutions);
        for (int k = 0; k < count; k++)
            ps_ransac_consider(r, &best, solutions[k]);
    }
    return best;
}

int ps_ransac_pool(ps_ransac *r, const ps_hypothesis *model, bool inliers)
{
    if (model)
        ps_ransac_judge(r, model->kind, model->matrix);
    int size = 0;
    for (int i = 0; i < r->pairs.count; i++)
        if (!model || (r->errors[i] < 1) == inliers)
            r->pool[size++] = i;
    return size;
}
