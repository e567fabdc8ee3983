/* A pair of the views a and b says that R_b = R R_a. The rotations start from a spanning tree. Then
 * each is replaced, many times over, by the mean of what its pairs say of it, weighted by the
 * inverse of how far off they are. That is Weiszfeld's way to a median, so a few wrong pairs are
 * outvoted. Views far apart converge slowly, but only views that share a pair are ever compared. */
#include "matchers/multiview/rotations.h"

#include "core/basics.h"

enum { SWEEPS = 200 };

#define CLOSE 1.f /* degrees, within which a pair's weight grows no more */

typedef struct {
    ps_matrix3 sum;
    bool placed;
} tally;

static bool counts(const ps_graph_pair *pair)
{
    return pair->posed && pair->verdict == PS_PAIR_KEPT;
}

/* What a pair says of the view at one of its ends. */
static ps_matrix3 said_of(const ps_view_graph *g, const ps_graph_pair *pair, int end)
{
    const ps_matrix3 *forward = &pair->best.pose.rotation,
                     step = end ? *forward : ps_matrix3_transpose(forward);
    return ps_matrix3_multiply(&step, &g->views[pair->views[!end]].rotation);
}

/* Returns whether it placed a view. */
static bool spread(ps_view_graph *g, tally *tallies, bool by_any_pair)
{
    bool any = false;
    for (const ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++) {
        const int end = tallies[pair->views[0]].placed;
        if (!(by_any_pair || pair->joins) || !counts(pair) || end == tallies[pair->views[1]].placed)
            continue;
        g->views[pair->views[end]].rotation = said_of(g, pair, end);
        any = tallies[pair->views[end]].placed = true;
        if (by_any_pair)
            break;
    }
    return any;
}

static void sweep(ps_view_graph *g, tally *tallies)
{
    for (int v = 0; v < g->view_count; v++)
        tallies[v].sum = (ps_matrix3){0};
    for (const ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++)
        for (int end = 0; end < 2 && counts(pair); end++) {
            const ps_matrix3 said = said_of(g, pair, end),
                             *now = &g->views[pair->views[end]].rotation;
            const double weight = sqrt(pair->count) / fmaxf(ps_degrees_between(&said, now), CLOSE);
            /* The view's own share keeps two views from merely changing places. */
            for (int i = 0; i < 9; i++)
                tallies[pair->views[end]].sum.m[i] += weight * (said.m[i] + now->m[i] / 4);
        }
    for (int v = 0; v < g->view_count; v++)
        if (ps_dot3(tallies[v].sum.m, tallies[v].sum.m) > 0)
            g->views[v].rotation = ps_axes_along(tallies[v].sum.m, tallies[v].sum.m + 3);
}

int ps_average_rotations(ps_view_graph *g, ps_error *error)
{
    PS_SCRATCH(tally, tallies, g->view_count, error);
    for (int v = 0; v < g->view_count; v++) {
        if (tallies[v].placed)
            continue;
        g->views[v].rotation = PS_NO_ROTATION;
        tallies[v].placed = true;
        while (spread(g, tallies, false) || spread(g, tallies, true))
            ps_graph_attend(g);
    }
    for (int n = 0; n < SWEEPS; n++) {
        sweep(g, tallies);
        ps_graph_attend(g);
    }
    return PS_OK;
}
