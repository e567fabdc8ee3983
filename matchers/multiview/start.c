/* COLMAP's mapper estimates the pose of one pair after another, and starts from the first that has
 * enough matches and seems to have enough parallax. If none does, it asks for less.
 *
 * Where the matches are near a plane, it takes either of the plane's two poses, unless one puts
 * points behind a camera. A walk forward and a turn have little parallax, but their false twin, a
 * step to the side, has much. So the mapper passes over all the pairs that it gets right, and
 * starts from one that it gets wrong. The model then registers every view with small errors, and is
 * bent by tens of degrees.
 *
 * So this finds the strictest of its demands that some sound pairs meet, and disarms the pairs
 * whose twin would meet that. If enough of a pair's matches are off the plane, it loses some of
 * those on it, so that the plane no longer decides. Otherwise it is left too few matches to be
 * tried. Little is lost, since the matches that go are the last, which other pairs imply. */
#include "matchers/multiview/start.h"

#include "core/basics.h"
#include "matchers/multiview/pair_pose.h"

enum { ENOUGH_STARTS = 2, PLENTY_OF_MATCHES = 200, JOINING_MATCHES = 100, PLANES = 3 };

#define MARGIN 1.15f            /* between our measures and the mapper's */
#define MOST_FORWARD 0.93       /* of a unit step, along the axis; the mapper allows 0.95 */
#define AS_FEASIBLE 0.85f       /* of the other pose's share in front */
#define SAME_POSE 1.5f          /* degrees */
#define HARMLESS_PARALLAX 0.25f /* of the true pose's */
#define MENDING_PARALLAX 2.f    /* with less, adjustment changes the lens and not the pose */
#define ON_FOR_EACH_OFF 1.3f    /* matches that stay on the plane */
#define LEAST_PARALLAX 0.5f
#define AMPLE_PARALLAX 16.f

typedef struct {
    int matches;
    float parallax;
} demand;

static const demand demands[] = {{100, 16}, {50, 16}, {50, 8}, {25, 8}, {25, 4}};

/* The most parallax that the pair may seem to have in a false pose that the mapper could take; or
 * 0. With `lasting`, a pose that its bundle adjustment would mend does not count. */
static float false_parallax(const ps_graph_pair *pair, bool lasting)
{
    float most = 0;
    for (int n = 0; n < 2 && pair->planar; n++) {
        const ps_pair_pose *pose = &pair->of_plane[n];
        const ps_matrix3 *rotation = lasting && pair->best.parallax >= MENDING_PARALLAX
                                         ? &pose->adjusted
                                         : &pose->pose.rotation;
        if (pose->in_front >= AS_FEASIBLE * pair->of_plane[!n].in_front &&
            (pair->disputed || ps_degrees_between(rotation, &pair->best.pose.rotation) > SAME_POSE))
            most = fmaxf(most, pose->parallax);
    }
    return most;
}

/* A false pose that shows far less parallax than the true one is refused by the mapper itself. */
static bool is_sound(const ps_graph_pair *pair)
{
    return pair->verdict == PS_PAIR_KEPT && pair->posed && !pair->disputed &&
           false_parallax(pair, true) <= HARMLESS_PARALLAX * pair->best.parallax;
}

static bool is_met(const ps_view_graph *g, demand asked)
{
    int starts = 0;
    for (const ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++)
        starts += is_sound(pair) && false_parallax(pair, true) == 0 &&
                  (float)pair->count >= MARGIN * (float)asked.matches &&
                  pair->best.parallax >= MARGIN * asked.parallax &&
                  fabs(pair->best.pose.translation[2]) < MOST_FORWARD;
    return starts >= ENOUGH_STARTS;
}

/* Moves to the front the matches that are off the plane, and the first of those on it. Returns how
 * many those are. */
static int favour_relief(ps_view_graph *g, const ps_graph_pair *pair)
{
    ps_graph_match *matches = g->matches + pair->first_match;
    int off = 0, kept = 0;
    for (int k = 0; k < pair->count; k++)
        off += !ps_is_on_plane(g, pair, k);
    for (int k = 0, on = 0; k < pair->count; k++)
        if (!ps_is_on_plane(g, pair, k) || (float)on++ < ON_FOR_EACH_OFF * (float)off) {
            const ps_graph_match match = matches[k];
            matches[k] = matches[kept];
            matches[kept++] = match;
        }
    return kept;
}

static int disarm(ps_view_graph *g, ps_graph_pair *pair, demand asked, ps_error *error)
{
    ps_graph_pair thinned = *pair;
    /* What is left may be near another plane. */
    for (int plane = 0; plane < PLANES; plane++) {
        thinned.count = favour_relief(g, &thinned);
        if (thinned.count < (pair->joins ? JOINING_MATCHES : asked.matches))
            break;
        PS_TRY(ps_estimate_pair_pose(g, &thinned, error));
        if (thinned.posed && !thinned.planar) {
            pair->count = thinned.count;
            return PS_OK;
        }
    }
    if (!pair->joins && MARGIN * false_parallax(pair, true) >= asked.parallax)
        pair->count = PS_MIN(pair->count, asked.matches - 1);
    return PS_OK;
}

int ps_thin_false_starts(ps_view_graph *g, ps_error *error)
{
    const demand *asked = demands;
    while (asked < demands + PS_COUNT(demands) - 1 && !is_met(g, *asked))
        asked++;
    const bool met = is_met(g, *asked);
    for (ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++) {
        if (pair->verdict == PS_PAIR_KEPT && pair->count >= asked->matches &&
            MARGIN * false_parallax(pair, false) >= asked->parallax)
            PS_TRY(disarm(g, pair, *asked, error));
        ps_graph_attend(g);
    }
    return met;
}

/* Depth is as exact as the parallax is large, and a pose as the root of its matches. */
static float merit_of(const ps_graph_pair *pair)
{
    return is_sound(pair) && pair->best.parallax >= LEAST_PARALLAX
               ? fminf(pair->best.parallax, AMPLE_PARALLAX) *
                     sqrtf((float)PS_MIN(pair->count, PLENTY_OF_MATCHES)) /
                     (pair->planar ? 2.f : 1.f)
               : 0;
}

static bool share_a_view(const ps_graph_pair *a, const ps_graph_pair *b)
{
    return a->views[0] == b->views[0] || a->views[0] == b->views[1] || a->views[1] == b->views[0] ||
           a->views[1] == b->views[1];
}

int ps_choose_starts(const ps_view_graph *g, const ps_graph_pair **starts, int most)
{
    for (int count = 0; count < most; count++) {
        float best = 0;
        for (const ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++) {
            bool better = merit_of(pair) > best;
            for (int n = 0; n < count; n++)
                better &= !share_a_view(pair, starts[n]);
            if (better) {
                best = merit_of(pair);
                starts[count] = pair;
            }
        }
        if (best == 0)
            return count;
    }
    return most;
}
