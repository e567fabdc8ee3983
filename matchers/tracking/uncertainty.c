/* A patch shows how noise moves its alignment. It cannot show what a video codec does, which moves
 * whole blocks by a fraction of a pixel and leaves them looking well: that makes variances up to
 * fifteen times larger. The geometry does show it.
 *
 * A fundamental matrix is fitted to a sample, since parallax would count against a homography. A
 * match misses it by r along a direction n, and its covariance C expects n'Cn for r^2. The ninth
 * decile of their ratio, over that of a Gaussian, is the frame's factor. A running mean of its
 * logarithm scales all covariances. */
#include "matchers/tracking/uncertainty.h"

enum { SAMPLE = 128, LEAST_MATCHES = 20, MEMORY = 6, REST_FRAMES = 3 };

#define GAUSSIAN_DECILE 2.71f /* of a square */
/* Errors that change slowly do not show between two frames. This was fitted to rendered video. */
#define UNSEEN_ERRORS 1.6f
#define LEAST_FACTOR 0.5f /* as of a frame that is repeated */
#define MAX_FACTOR 100.f

/* Leaves the factor at 0 if there are too few matches. */
static int measure_factor(const ps_matched_frame *f, const ps_covariance *covariances,
                          float *factor, ps_error *error)
{
    ps_match sample[SAMPLE];
    float ratios[SAMPLE];
    int wanted = PS_MIN(f->match_count, SAMPLE), count = 0;
    for (int k = 0; k < wanted; k++)
        sample[k] = f->matches[k * f->match_count / wanted];
    ps_matcher_config config = f->config;
    config.geometry = PS_GEOMETRY_FUNDAMENTAL;
    ps_geometry geometry;
    PS_TRY(wanted = ps_verify(&config, f->reference, f->keypoints, sample, wanted, f->seed,
                              &geometry, error));
    for (const ps_match *m = sample; m < sample + wanted; m++) {
        const ps_point p = {f->reference[m->i].x, f->reference[m->i].y},
                       q = {f->keypoints[m->j].x, f->keypoints[m->j].y},
                       r = ps_point_minus(q, ps_geometry_nearest(&geometry, p, q));
        const ps_covariance *c = &covariances[m->j];
        const float square = r.x * r.x + r.y * r.y,
                    expected = c->xx * r.x * r.x + 2 * c->xy * r.x * r.y + c->yy * r.y * r.y;
        ratios[count] = square * square / (expected + 1e-20f);
        count += isfinite(ratios[count]);
    }
    if (count < LEAST_MATCHES)
        return PS_OK;
    qsort(ratios, (size_t)count, sizeof *ratios, ps_ascending_floats);
    *factor = ps_clampf(UNSEEN_ERRORS * ratios[count * 9 / 10] / GAUSSIAN_DECILE, LEAST_FACTOR,
                        MAX_FACTOR);
    return PS_OK;
}

int ps_scale_covariances(ps_uncertainty *u, const ps_matched_frame *frame,
                         ps_covariance *covariances, ps_error *error)
{
    float seen = 0;
    if (u->rest)
        u->rest--;
    else
        PS_TRY(measure_factor(frame, covariances, &seen, error));
    if (seen > 0) {
        u->frames += u->frames < MEMORY;
        u->rest = u->frames == MEMORY ? REST_FRAMES : 0;
        u->log_factor += (logf(seen) - u->log_factor) / (float)u->frames;
    }
    const float factor = expf(u->log_factor);
    for (ps_covariance *c = covariances; c < covariances + frame->count; c++)
        *c = (ps_covariance){factor * c->xx, factor * c->xy, factor * c->yy};
    return PS_OK;
}
