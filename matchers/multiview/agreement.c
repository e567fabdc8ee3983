/* A mapper's own errors say little, since it drops whatever does not fit. So its cameras are held
 * against each kept pair as a whole. They contradict a pair if they miss its rotation by more than
 * that is in doubt, or if most of its matches are far from their epipolar lines.
 *
 * Single pairs err too. The cameras are wrong if they are bent, which shows in several views whose
 * pairs they mostly contradict; or if they are torn, which shows in the matches of a pair that is
 * among the most trusted. */
#include "matchers/multiview/agreement.h"

#include "core/basics.h"

enum { LEAST_PAIRS = 3, BENT_VIEWS = 3 };

#define TURN_MARGIN 2.f /* degrees, beyond a pair's doubt */
#define FAR 4.f         /* in error units */

typedef struct {
    int pairs, contradicted;
} tally;

static float median_error(const ps_view_graph *g, const ps_graph_pair *pair,
                          const ps_placed_view *a, const ps_placed_view *b)
{
    ps_relative_pose pose = {.rotation = ps_rotation_between(&a->rotation, &b->rotation)};
    ps_matrix3_apply(&pose.rotation, a->translation, pose.translation);
    for (int k = 0; k < 3; k++)
        pose.translation[k] = b->translation[k] - pose.translation[k];
    const ps_matrix3 essential = ps_essential_of(&pose);
    ps_match_sample sample;
    float errors[PS_SAMPLED_MATCHES] = {0};
    ps_sample_matches(&sample, g, pair, &a->lens, &b->lens, PS_SAMPLED_MATCHES);
    for (int k = 0; k < sample.taken; k++)
        errors[k] = k < sample.pairs.count ? ps_sample_error(&sample, k, &essential) : INFINITY;
    return ps_median(errors, sample.taken);
}

int ps_measure_agreement(const ps_view_graph *g, const ps_placed_view *views, ps_agreement *result,
                         ps_error *error)
{
    PS_SCRATCH(tally, tallies, g->view_count, error);
    *result = (ps_agreement){0};
    float worst = 1;
    for (const ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++) {
        const ps_placed_view *a = &views[pair->views[0]], *b = &views[pair->views[1]];
        if (pair->verdict != PS_PAIR_KEPT || !a->placed || !b->placed)
            continue;
        const ps_matrix3 turn = ps_rotation_between(&a->rotation, &b->rotation);
        const float degrees =
                        pair->posed ? ps_degrees_between(&turn, &pair->best.pose.rotation) : 0,
                    pixels = median_error(g, pair, a, b),
                    torn = pixels / (FAR * ps_error_unit(ps_pair_camera(g, pair, 1))),
                    excess =
                        fmaxf(torn, pair->disputed ? 0 : degrees / (pair->doubt + TURN_MARGIN));
        result->wrong |= pair->joins && torn > 1;
        result->compared++;
        result->contradicted += excess > 1;
        for (int end = 0; end < 2; end++) {
            tallies[pair->views[end]].pairs++;
            tallies[pair->views[end]].contradicted += excess > 1;
        }
        if (excess > worst) {
            worst = excess;
            result->worst[0] = pair->views[0];
            result->worst[1] = pair->views[1];
            result->degrees = degrees;
            result->pixels = pixels;
        }
    }
    int bent = 0;
    for (int v = 0; v < g->view_count; v++) {
        result->placed += views[v].placed;
        bent += tallies[v].pairs >= LEAST_PAIRS && 2 * tallies[v].contradicted > tallies[v].pairs;
    }
    result->wrong |= bent >= BENT_VIEWS;
    return PS_OK;
}
