/* The search for one model among matches of which many are false; private to this folder. */
#pragma once

#include "core/random.h"
#include "matchers/geometry/kinds.h"
#include "matchers/geometry/solvers.h"

/* Beside the kinds of geometry: the homography of a calibrated camera that only turns. */
enum { PS_MODEL_ROTATION = PS_GEOMETRY_AUTO + 1 };
enum { PS_MAX_SAMPLE = 7, PS_MAX_SOLUTIONS = 10, PS_MAX_REFITS = 4 };

typedef struct {
    int kind, inliers;
    float score;
    ps_matrix3 matrix;
} ps_hypothesis;

typedef struct {
    ps_point_pairs pairs; /* nearest match first */
    float tolerance;
    float *errors;  /* of the model that was judged last, in squared tolerances */
    float *weights; /* for the next fit */
    float *gains;   /* with a camera: from the square of that model's algebraic error to those */
    int *pool;      /* the matches that samples are drawn from */
    ps_random random;
} ps_ransac;

/* Each sets `errors`, and with a camera `gains`. A degenerate model gives NaN, which is never under
 * 1. */
void ps_measure_planar(ps_ransac *ransac, const ps_matrix3 *matrix);
void ps_measure_epipolar(ps_ransac *ransac, const ps_matrix3 *matrix);
void ps_measure_essential(ps_ransac *ransac, const ps_matrix3 *matrix);

ps_hypothesis ps_ransac_judge(ps_ransac *ransac, int kind, ps_matrix3 matrix);

/* Fits the model that was judged last again, by `weights`, and judges the result. */
ps_hypothesis ps_ransac_refit(ps_ransac *ransac, const ps_hypothesis *model);

/* Sets `weights` to favour the closest inliers of the model that was judged last. */
void ps_ransac_weigh(ps_ransac *ransac);

/* If the matrix scores better than the best, it takes its place, and is refitted. */
void ps_ransac_consider(ps_ransac *ransac, ps_hypothesis *best, ps_matrix3 matrix);

/* Pools the inliers of a model, or its outliers; with no model, every match. Returns how many. */
int ps_ransac_pool(ps_ransac *ransac, const ps_hypothesis *model, bool inliers);

void ps_ransac_draw(ps_ransac *ransac, int pool_size, int round, int size, int *sample);
int ps_samples_needed(double inlier_share, int size);

/* Models that fit less than `least_share` of the pool are not worth waiting for. */
ps_hypothesis ps_ransac_search(ps_ransac *ransac, int kind, int pool_size, double least_share);

/* Both choose among the models that explain the matches. `unmoved` of those have not moved, and
 * `motion` is their median length, in tolerances. The second also sets the geometry's pose. */
ps_hypothesis ps_choose_uncalibrated(ps_ransac *ransac, const ps_matcher_config *config,
                                     int unmoved, float motion);
ps_hypothesis ps_choose_essential(ps_ransac *ransac, const ps_matcher_config *config, int unmoved,
                                  ps_geometry *geometry);
