/* A fundamental matrix has seven freedoms and a relative pose five. So only with the right focal
 * length f does a pose fit a pair's matches as closely as that matrix does.
 *
 * The cost of a camera is the mean of log(1 + (e / s)^2) over the matches of some of its pairs,
 * where e is Sampson's distance from the best pose for that camera, and s the usual noise. First f
 * is scanned. Then it is refined together with the radial distortion, which would otherwise bias
 * it. The distortion is measured as the share by which it moves a corner of the picture.
 *
 * A camera that only slides, or sees only one plane, fits any f. So the estimate counts only if the
 * cost rises clearly on both sides of it. */
#include "matchers/multiview/calibration.h"

#include "core/basics.h"
#include "core/blas.h"

enum { MOST_PAIRS = 48, LEAST_PAIRS = 3, MATCHES = 100, LEAST_MATCHES = 30, STEPS = 3 };
enum { SCANNED = 13, REFINEMENTS = 16 };

#define SHORTEST 0.3   /* focal length that is scanned, in the picture's longer sides */
#define SCAN_STEP 1.26 /* three to an octave */
#define BEND_STEP 0.04 /* the first step of the distortion */
#define SLIGHT_BEND 0.03
#define NOISE 0.3f     /* in error units */
#define WORST_COST 5.f /* of one match */
#define CLEAR_RISE 0.1 /* of the cost, as a share, where f is wrong by a step of the scan */

typedef struct {
    double focal_length, bend, cost;
    ps_matrix3 essentials[MOST_PAIRS];
} trial;

typedef struct {
    const ps_view_graph *graph;
    const ps_graph_camera *camera;
    const ps_graph_pair *pairs[MOST_PAIRS];
    int count;
} problem;

static ps_camera lens_of(const problem *p, const trial *t)
{
    ps_camera lens = ps_camera_guess(p->camera->width, p->camera->height, t->focal_length);
    const double corner = hypot(p->camera->width, p->camera->height) / 2 / t->focal_length;
    lens.parameters[3] = t->bend / (corner * corner);
    return lens;
}

/* Improves the matrix, and returns its cost. */
static double fit(const ps_match_sample *sample, float noise, ps_matrix3 *essential)
{
    float weights[MATCHES];
    for (int k = 0; k < sample->pairs.count; k++)
        weights[k] = 1;
    double cost = 0;
    for (int step = 0; step < STEPS; step++) {
        *essential = ps_essential_improve(&sample->pairs, weights, essential);
        cost = WORST_COST * (float)(sample->taken - sample->pairs.count);
        for (int k = 0; k < sample->pairs.count; k++) {
            const float e = ps_sample_error(sample, k, essential) / noise;
            weights[k] = 1 / (1 + e * e);
            cost += step == STEPS - 1 ? fminf(log1pf(e * e), WORST_COST) : 0;
        }
    }
    return cost / sample->taken;
}

static ps_matrix3 essential_from(const ps_matrix3 *fundamental, const ps_camera *lens)
{
    const double *c = lens->parameters;
    const ps_matrix3 k = {{c[0], 0, c[1], 0, c[0], c[2], 0, 0, 1}},
                     transposed = ps_matrix3_transpose(&k),
                     product = ps_matrix3_multiply(fundamental, &k);
    return ps_matrix3_multiply(&transposed, &product);
}

/* Each pose starts from its fundamental matrix, and from that of another trial if there is one. */
static trial try_camera(const problem *p, double focal_length, double bend, const trial *near)
{
    trial t = {.focal_length = focal_length, .bend = bend};
    const ps_camera lens = lens_of(p, &t);
    const float noise = NOISE * ps_error_unit(p->camera);
    for (int n = 0; n < p->count; n++) {
        ps_match_sample sample;
        ps_sample_matches(&sample, p->graph, p->pairs[n], &lens, &lens, MATCHES);
        t.essentials[n] = essential_from(&p->pairs[n]->fundamental, &lens);
        const double cost = fit(&sample, noise, &t.essentials[n]);
        ps_matrix3 other = near ? near->essentials[n] : t.essentials[n];
        const double other_cost = fit(&sample, noise, &other);
        if (other_cost < cost)
            t.essentials[n] = other;
        t.cost += fmin(cost, other_cost) / p->count;
    }
    ps_graph_attend(p->graph);
    return t;
}

static trial scan(const problem *p)
{
    const double shortest = SHORTEST * PS_MAX(p->camera->width, p->camera->height);
    trial best = try_camera(p, shortest, 0, NULL), last = best;
    for (int k = 1; k < SCANNED; k++) {
        last = try_camera(p, last.focal_length * SCAN_STEP, 0, &last);
        best = last.cost < best.cost ? last : best;
    }
    return best;
}

/* A compass search, whose steps halve whenever none of the four is better. */
static trial refine(const problem *p, trial best)
{
    double size = 1;
    for (int round = 0; round < REFINEMENTS && size > 0.1; round++) {
        const double before = best.cost;
        for (int way = 0; way < 4; way++) {
            const double step = way % 2 ? size : -size;
            const trial t =
                way < 2
                    ? try_camera(p, best.focal_length, best.bend + step * BEND_STEP, &best)
                    : try_camera(p, best.focal_length * pow(SCAN_STEP, step / 2), best.bend, &best);
            best = t.cost < best.cost ? t : best;
        }
        size /= best.cost < 0.999 * before ? 1 : 2;
    }
    return best;
}

static bool is_usable(const problem *p, const ps_graph_pair *pair)
{
    return pair->count >= LEAST_MATCHES && ps_pair_camera(p->graph, pair, 0) == p->camera &&
           ps_pair_camera(p->graph, pair, 1) == p->camera;
}

int ps_calibrate_camera(ps_view_graph *g, int index, ps_error *error)
{
    ps_graph_camera *camera = &g->cameras[index];
    problem p = {.graph = g, .camera = camera};
    int64_t usable = 0, seen = 0;
    for (int k = 0; k < g->pair_count; k++)
        usable += is_usable(&p, &g->pairs[k]);
    for (int k = 0; k < g->pair_count; k++)
        if (is_usable(&p, &g->pairs[k]) && seen++ * MOST_PAIRS >= p.count * usable)
            p.pairs[p.count++] = &g->pairs[k];
    if (p.count < LEAST_PAIRS)
        return PS_OK;
    PS_TRY(ps_blas_load(error));
    const trial best = refine(&p, scan(&p));
    const double beside =
        fmin(try_camera(&p, best.focal_length * SCAN_STEP, best.bend, &best).cost,
             try_camera(&p, best.focal_length / SCAN_STEP, best.bend, &best).cost);
    if (beside > (1 + CLEAR_RISE) * best.cost) {
        camera->lens = lens_of(&p, &best);
        camera->known = camera->estimated = true;
    }
    return PS_OK;
}

void ps_drop_slight_distortion(ps_graph_camera *camera)
{
    const double *p = camera->lens.parameters, corner = hypot(p[1], p[2]) / p[0];
    if (camera->estimated && fabs(p[3]) * corner * corner < SLIGHT_BEND)
        camera->lens = ps_camera_pinhole(camera->width, camera->height, p[0]);
}
