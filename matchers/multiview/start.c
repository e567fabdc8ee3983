/* COLMAP's mapper estimates the pose of one pair after another, and starts from the first that has
 * enough matches and seems to have enough parallax. If none does, it asks for less.
 *
 * Where the matches are near a plane, it takes either of the plane's two poses, unless one puts
 * points behind a camera. A walk forward and a turn have little parallax, but their false twin, a
 * step to the side, has much. So the mapper passes over all the pairs that it gets right, and
 * starts from one that it gets wrong. The model then registers every view with small errors, and is
 * bent by tens of degrees.
 *
 * So this finds the strictest of its demands that some sound pairs meet, and leaves the pairs with
 * a dangerous twin too few matches for that demand. Little is lost, since the matches that go are
 * the last, which other pairs imply. */
#include "matchers/multiview/start.h"

#include "core/basics.h"

enum { ENOUGH_STARTS = 2, PLENTY_OF_MATCHES = 200 };

#define MARGIN 1.15f            /* between our measures and the mapper's */
#define MOST_FORWARD 0.93       /* of a unit step, along the axis; the mapper allows 0.95 */
#define AS_FEASIBLE 0.85f       /* of the other pose's share in front */
#define SAME_POSE 1.5f          /* degrees */
#define HARMLESS_PARALLAX 0.25f /* of the true pose's */
#define AMPLE_PARALLAX 16.f

typedef struct {
    int matches;
    float parallax;
} demand;

static const demand demands[] = {{100, 16}, {50, 16}, {50, 8}, {25, 8}, {25, 4}};

/* The most parallax that the pair may seem to have in a false pose, which the mapper could take
 * and which its bundle adjustment would not mend; or 0. */
static float false_parallax(const ps_graph_pair *pair)
{
    float most = 0;
    for (int n = 0; n < 2 && pair->planar; n++) {
        const ps_pair_pose *pose = &pair->of_plane[n];
        if (pose->in_front >= AS_FEASIBLE * pair->of_plane[!n].in_front &&
            (pair->disputed ||
             ps_degrees_between(&pose->adjusted, &pair->best.pose.rotation) > SAME_POSE))
            most = fmaxf(most, pose->parallax);
    }
    return most;
}

/* A false pose that shows far less parallax than the true one is refused by the mapper itself. */
static bool is_sound(const ps_graph_pair *pair)
{
    return pair->verdict == PS_PAIR_KEPT && pair->posed && !pair->disputed &&
           false_parallax(pair) <= HARMLESS_PARALLAX * pair->best.parallax;
}

static bool is_met(const ps_view_graph *g, demand asked)
{
    int starts = 0;
    for (const ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++)
        starts += is_sound(pair) && false_parallax(pair) == 0 &&
                  (float)pair->count >= MARGIN * (float)asked.matches &&
                  pair->best.parallax >= MARGIN * asked.parallax &&
                  fabs(pair->best.pose.translation[2]) < MOST_FORWARD;
    return starts >= ENOUGH_STARTS;
}

void ps_thin_false_starts(ps_view_graph *g)
{
    const demand *asked = demands;
    while (asked < demands + PS_COUNT(demands) - 1 && !is_met(g, *asked))
        asked++;
    for (int k = 0; k < g->pair_count; k++) {
        ps_graph_pair *pair = &g->pairs[k];
        if (!pair->joins && MARGIN * false_parallax(pair) >= asked->parallax)
            pair->count = PS_MIN(pair->count, asked->matches - 1);
    }
}

/* Depth is as exact as the parallax is large, and a pose as the root of its matches. */
static float merit_of(const ps_graph_pair *pair)
{
    return is_sound(pair) ? fminf(pair->best.parallax, AMPLE_PARALLAX) *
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
