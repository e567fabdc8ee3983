/* The best pose is that of the essential matrix. But if most matches are near one plane, a second
 * pose fits them almost as well, and a mapper with a wide tolerance cannot tell the two apart.
 *
 * The plane's homography is H = R + t n', when it is scaled to a middle singular value of 1. Let
 * H'H have the eigenvalues a >= 1 >= c and the eigenvectors v1, v2, v3. H keeps the lengths of v2
 * and of the two unit vectors u along sqrt(1 - c) v1 +- sqrt(a - 1) v3, so for either u the plane
 * may be that of v2 and u. Then n = v2 x u, R takes v2 and u where H does, and t = (H - R) n
 * (Ma, Soatto, Kosecka and Sastry, 2004). */
#include "matchers/multiview/pair_pose.h"

#include <string.h>

#include "core/basics.h"
#include "core/blas.h"
#include "matchers/geometry/geometry.h"

enum { LEAST_INLIERS = 10, ADJUSTMENTS = 12 };

#define TOLERANCE 1.5f /* in error units */
/* COLMAP's mapper takes a pose from the homography if 80% of the matches are within 4 pixels of it.
 * Its search is random, so this leaves a margin. A homography's tolerance is half its distance. */
#define PLANE_TOLERANCE 2.f
#define PLANAR_SHARE 0.65f
#define LEAST_DOUBT 2.f    /* degrees */
#define KNOWN_DOUBT 0.15f  /* of the turn, which is wrong by as much as the focal length is */
#define GUESSED_DOUBT 0.5f /* likewise */

/* Chooses the sign of the translation. */
static ps_pair_pose judge(const ps_point_pairs *pairs, ps_relative_pose pose)
{
    ps_relative_pose opposite = pose;
    for (int k = 0; k < 3; k++)
        opposite.translation[k] = -pose.translation[k];
    float angles[PS_SAMPLED_MATCHES] = {0};
    int ahead = 0, behind = 0;
    for (int k = 0; k < pairs->count; k++) {
        double p[3], q[3] = {pairs->u[k], pairs->v[k], 1}, across[3];
        ps_matrix3_apply(&pose.rotation, (double[]){pairs->x[k], pairs->y[k], 1}, p);
        ps_cross3(p, q, across);
        angles[k] = (float)atan2(sqrt(ps_dot3(across, across)), ps_dot3(p, q)) * 180 / PS_PI;
        ahead += ps_is_in_front(&pose, pairs, k);
        behind += ps_is_in_front(&opposite, pairs, k);
    }
    return (ps_pair_pose){ahead >= behind ? pose : opposite, ps_median(angles, pairs->count),
                          (float)PS_MAX(ahead, behind) / (float)pairs->count, pose.rotation};
}

static void adjust(const ps_point_pairs *pairs, ps_pair_pose *pose)
{
    float weights[PS_SAMPLED_MATCHES];
    const float errors[PS_SAMPLED_MATCHES] = {0};
    for (int k = 0; k < pairs->count; k++)
        weights[k] = 1;
    ps_matrix3 essential = ps_essential_of(&pose->pose);
    for (int step = 0; step < ADJUSTMENTS; step++)
        essential = ps_essential_improve(pairs, weights, &essential);
    pose->adjusted = ps_relative_pose_of(&essential, pairs, errors).rotation;
}

static ps_relative_pose pose_for_plane(const ps_matrix3 *h, const double *v, const double *u)
{
    double hv[3], hu[3], hn[3];
    const ps_matrix3 before = ps_axes_along(v, u);
    ps_matrix3_apply(h, v, hv);
    ps_matrix3_apply(h, u, hu);
    ps_matrix3_apply(h, before.m + 6, hn);
    const ps_matrix3 after = ps_axes_along(hv, hu), back = ps_matrix3_transpose(&after);
    ps_relative_pose pose = {.rotation = ps_matrix3_multiply(&back, &before)};
    for (int k = 0; k < 3; k++)
        pose.translation[k] = hn[k] / sqrt(ps_dot3(hv, hv)) - after.m[6 + k];
    ps_normalise3(pose.translation);
    return pose;
}

/* Fails for a camera that only turns, whose homography has no plane. */
static bool decompose(const ps_matrix3 *h, const ps_point_pairs *pairs, ps_pair_pose poses[2])
{
    const ps_matrix3 transposed = ps_matrix3_transpose(h);
    ps_matrix3 square = ps_matrix3_multiply(&transposed, h), vectors;
    double imaginary[3], values[3];
    if (!ps_eigenvectors(3, square.m, imaginary, vectors.m))
        return false;
    int high = 0, low = 0;
    for (int k = 0; k < 3; k++) {
        double image[3];
        ps_normalise3(vectors.m + 3 * k);
        ps_matrix3_apply(h, vectors.m + 3 * k, image);
        values[k] = ps_dot3(image, image);
        high = values[k] > values[high] ? k : high;
        low = values[k] < values[low] ? k : low;
    }
    if (high == low || !(values[high] > (1 + 1e-4) * values[low]))
        return false;
    const int middle = 3 - high - low;
    for (int n = 0; n < 2; n++) {
        double u[3];
        for (int k = 0; k < 3; k++)
            u[k] = sqrt(values[middle] - values[low]) * vectors.m[3 * high + k] +
                   (n ? 1 : -1) * sqrt(values[high] - values[middle]) * vectors.m[3 * low + k];
        poses[n] = judge(pairs, pose_for_plane(h, vectors.m + 3 * middle, u));
        adjust(pairs, &poses[n]);
    }
    return true;
}

/* Fits a model to the sample as a camera without a lens would show it, with its centre at 0. */
static int fit(const ps_point_pairs *pairs, float focal_length, int kind, float tolerance,
               ps_geometry *geometry, ps_error *error)
{
    ps_keypoint first[PS_SAMPLED_MATCHES], second[PS_SAMPLED_MATCHES];
    ps_match matches[PS_SAMPLED_MATCHES];
    for (int k = 0; k < pairs->count; k++) {
        first[k] = (ps_keypoint){.x = focal_length * pairs->x[k], focal_length * pairs->y[k]};
        second[k] = (ps_keypoint){.x = focal_length * pairs->u[k], focal_length * pairs->v[k]};
        matches[k] = (ps_match){k, k, 0, 0};
    }
    const ps_camera plain = ps_camera_guess(1, 1, focal_length);
    const ps_matcher_config config = {kind, LEAST_INLIERS, .tolerance = tolerance,
                                      .cameras = {plain, plain}};
    return ps_verify(&config, first, second, matches, pairs->count, 1, geometry, error);
}

/* In normalised coordinates, and with the sign that keeps the matches before the second camera. */
static ps_matrix3 normalised_homography(const double *m, double f, const ps_point_pairs *pairs)
{
    ps_matrix3 h = {{m[0], m[1], m[2] / f, m[3], m[4], m[5] / f, m[6] * f, m[7] * f, m[8]}};
    int balance = 0;
    for (int k = 0; k < pairs->count; k++)
        balance += ps_dot3(h.m + 6, (double[]){pairs->x[k], pairs->y[k], 1}) > 0 ? 1 : -1;
    for (int i = 0; balance < 0 && i < 9; i++)
        h.m[i] = -h.m[i];
    return h;
}

int ps_estimate_pair_pose(const ps_view_graph *g, ps_graph_pair *pair, ps_error *error)
{
    const ps_graph_camera *first = ps_pair_camera(g, pair, 0), *second = ps_pair_camera(g, pair, 1);
    const float f = (float)second->lens.parameters[0];
    ps_match_sample sample;
    ps_geometry essential, plane;
    ps_sample_matches(&sample, g, pair, &first->lens, &second->lens, PS_SAMPLED_MATCHES);
    const ps_point_pairs *pairs = &sample.pairs;
    const int fitting =
        fit(pairs, f, PS_GEOMETRY_ESSENTIAL, TOLERANCE * ps_error_unit(second), &essential, error);
    PS_TRY(fitting);
    const int on_plane = fit(pairs, f, PS_GEOMETRY_HOMOGRAPHY, PLANE_TOLERANCE, &plane, error);
    PS_TRY(on_plane);
    if (on_plane)
        pair->homography = normalised_homography(plane.matrix, f, pairs);
    pair->posed = 2 * fitting > sample.taken;
    if (!pair->posed)
        return PS_OK;
    ps_relative_pose pose;
    memcpy(pose.rotation.m, essential.rotation, sizeof essential.rotation);
    memcpy(pose.translation, essential.translation, sizeof essential.translation);
    pair->best = judge(pairs, pose);
    pair->planar = (float)on_plane >= PLANAR_SHARE * (float)pairs->count &&
                   decompose(&pair->homography, pairs, pair->of_plane);
    pair->doubt = LEAST_DOUBT + (first->known && second->known ? KNOWN_DOUBT : GUESSED_DOUBT) *
                                    ps_degrees_between(&pose.rotation, &PS_NO_ROTATION);
    return PS_OK;
}

bool ps_is_on_plane(const ps_view_graph *g, const ps_graph_pair *pair, int k)
{
    ps_point ends[2];
    double ray[3];
    for (int end = 0; end < 2; end++)
        ends[end] = ps_camera_undistort(&ps_pair_camera(g, pair, end)->lens,
                                        g->points[ps_pair_point(g, pair, k, end)], true)
                        .at;
    ps_matrix3_apply(&pair->homography, (double[]){ends[0].x, ends[0].y, 1}, ray);
    return hypot(ray[0] / ray[2] - ends[1].x, ray[1] / ray[2] - ends[1].y) *
               ps_pair_camera(g, pair, 1)->lens.parameters[0] <
           2 * PLANE_TOLERANCE;
}
