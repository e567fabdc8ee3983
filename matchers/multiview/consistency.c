/* Pairs are taken in the order of trust: first the neighbours in a video, which the tracker has
 * followed from one to the other, and then the rest by their numbers of matches. A pair whose views
 * are not yet connected is kept. Any other must pass three checks against those kept before it.
 *
 *  1. Its rotation must agree with the product of the rotations along the shortest path between
 *     its views. That is a triplet where there is one, and a stretch of the video for a loop.
 *  2. The kept matches chain points into tracks. It must not join tracks that one view shows in
 *     different places, as a pair does that takes one window for the next.
 *  3. If it shares no tracks, nothing vouches for it, and it would close a loop. Then its matches
 *     must cover a fair share of what both views should show. Two copies of a poster match, but
 *     the walls around them do not. */
#include "matchers/multiview/consistency.h"

#include <string.h>

#include "core/basics.h"
#include "core/sort.h"
#include "matchers/multiview/pair_pose.h"
#include "matchers/multiview/rotations.h"

enum { NONE = -1, CELLS = 8, POINTS_IN_CELL = 3 };

#define CHAIN_TRUST 1e6f   /* in matches */
#define SAME_PLACE 8.f     /* in error units */
#define DOUBLED_SHARE 0.25 /* of the matches */
#define VOUCHED_SHARE 0.25 /* of the matches, that tracks must imply */
#define COVERED_SHARE 0.33f
#define TURN_MARGIN 5.f /* degrees, beyond the doubts */

typedef struct {
    int track; /* the point that stands for it */
    int next;  /* around a ring of the track's points */
    int view, length;
} point_state;

typedef struct {
    int group;      /* a view that is connected with it, and in the end stands for them all */
    int first_link; /* link 2 k + e leaves end e of pair k */
    int last_link;
    int search, reached_by; /* the last search that came here, and by which link */
    int shown;              /* a point of the track that was marked last, if that has one here */
} view_state;

typedef struct {
    ps_view_graph *graph;
    point_state *points;
    view_state *views;
    int *next_link, *queue;
    int searches;
} checker;

static int group_of(checker *c, int view)
{
    while (c->views[view].group != view)
        view = c->views[view].group = c->views[c->views[view].group].group;
    return view;
}

static void add_links(checker *c, int index)
{
    for (int end = 0; end < 2; end++) {
        view_state *view = &c->views[c->graph->pairs[index].views[end]];
        const int link = 2 * index + end;
        *(view->first_link == NONE ? &view->first_link : &c->next_link[view->last_link]) = link;
        view->last_link = link;
        c->next_link[link] = NONE;
    }
}

/* Breadth first, and so over the fewest pairs. Returns whether there is a path. */
static bool find_path(checker *c, int from, int to)
{
    const int search = c->views[from].search = ++c->searches;
    c->queue[0] = from;
    for (int head = 0, tail = 1; head < tail && c->views[to].search != search; head++)
        for (int link = c->views[c->queue[head]].first_link; link != NONE;
             link = c->next_link[link]) {
            const int other = c->graph->pairs[link / 2].views[1 - link % 2];
            if (c->views[other].search == search)
                continue;
            c->views[other].search = search;
            c->views[other].reached_by = link;
            c->queue[tail++] = other;
        }
    return c->views[to].search == search;
}

/* The rotation along the path that was found. An error of the focal length adds up along it, and
 * the others partly cancel, so the doubt is between the sum and the root of the sum of squares. */
static ps_matrix3 rotation_along(const checker *c, int from, int to, float *doubt)
{
    ps_matrix3 product = PS_NO_ROTATION;
    float sum = 0, squares = 0;
    while (to != from) {
        const int link = c->views[to].reached_by;
        const ps_graph_pair *pair = &c->graph->pairs[link / 2];
        const ps_matrix3 *forward = &pair->best.pose.rotation,
                         step = link % 2 ? ps_matrix3_transpose(forward) : *forward;
        product = ps_matrix3_multiply(&product, &step);
        sum += pair->doubt;
        squares += pair->doubt * pair->doubt;
        to = pair->views[link % 2];
    }
    *doubt = sqrtf(sum * sqrtf(squares));
    return product;
}

static float degrees_off(const ps_pair_pose *pose, const ps_matrix3 *rotation)
{
    return ps_degrees_between(&pose->pose.rotation, rotation);
}

static void choose_pose(ps_graph_pair *pair, const ps_matrix3 *expected)
{
    ps_pair_pose *two = pair->of_plane;
    if (!pair->planar)
        return;
    if (degrees_off(&two[1], expected) < degrees_off(&two[0], expected)) {
        const ps_pair_pose nearer = two[1];
        two[1] = two[0];
        two[0] = nearer;
    }
    if (degrees_off(&pair->best, expected) > pair->doubt + degrees_off(&two[0], expected)) {
        pair->best = two[0];
        pair->disputed = true;
    }
}

static bool turns_as_expected(checker *c, ps_graph_pair *pair)
{
    if (!pair->posed || pair->joins || !find_path(c, pair->views[0], pair->views[1]))
        return true;
    float doubt;
    const ps_matrix3 expected = rotation_along(c, pair->views[0], pair->views[1], &doubt);
    const float allowed = doubt + pair->doubt + TURN_MARGIN;
    if (degrees_off(&pair->best, &expected) > allowed)
        choose_pose(pair, &expected);
    return degrees_off(&pair->best, &expected) <= allowed;
}

/* Whether some view shows the tracks of two points in different places. */
static bool are_seen_apart(checker *c, int a, int b)
{
    const ps_view_graph *g = c->graph;
    int n = a;
    do {
        c->views[c->points[n].view].shown = n;
    } while ((n = c->points[n].next) != a);
    n = b;
    do {
        const int view = c->points[n].view, shown = c->views[view].shown;
        if (shown != NONE && c->points[shown].track == c->points[a].track &&
            hypotf(g->points[n].x - g->points[shown].x, g->points[n].y - g->points[shown].y) >
                SAME_PLACE * ps_error_unit(&g->cameras[g->views[view].camera]))
            return true;
    } while ((n = c->points[n].next) != b);
    return false;
}

static void join_tracks(checker *c, int a, int b)
{
    point_state *points = c->points;
    const bool a_is_longer = points[points[a].track].length >= points[points[b].track].length;
    const int kept = points[a_is_longer ? a : b].track, gone = points[a_is_longer ? b : a].track;
    for (int n = gone; points[n].track == gone; n = points[n].next)
        points[n].track = kept;
    const int next = points[kept].next;
    points[kept].next = points[gone].next;
    points[gone].next = next;
    points[kept].length += points[gone].length;
}

static int cell_of(const ps_graph_camera *camera, ps_point at)
{
    return ps_clamp((int)(at.y * CELLS) / camera->height, 0, CELLS - 1) * CELLS +
           ps_clamp((int)(at.x * CELLS) / camera->width, 0, CELLS - 1);
}

static bool lands_inside(const ps_matrix3 *h, const ps_graph_camera *from, ps_point at,
                         const ps_graph_camera *to)
{
    double ray[3];
    at = ps_camera_undistort(&from->lens, at, true).at;
    ps_matrix3_apply(h, (double[]){at.x, at.y, 1}, ray);
    const double reach = ray[2] / (2 * to->lens.parameters[0]);
    return fabs(ray[0]) < reach * to->width && fabs(ray[1]) < reach * to->height;
}

/* Of the cells of one view whose tracked points the other should show, the share with a match. */
static float coverage(const checker *c, const ps_graph_pair *pair, int end)
{
    const ps_view_graph *g = c->graph;
    const ps_graph_view *view = &g->views[pair->views[end]];
    const ps_graph_camera *camera = ps_pair_camera(g, pair, end);
    const ps_matrix3 h = end ? ps_matrix3_adjugate(&pair->homography) : pair->homography;
    int expected[CELLS * CELLS] = {0}, cells = 0, covered = 0;
    bool matched[CELLS * CELLS] = {0};
    for (int n = view->first_point; n < view->first_point + view->count; n++)
        expected[cell_of(camera, g->points[n])] +=
            c->points[n].next != n &&
            lands_inside(&h, camera, g->points[n], ps_pair_camera(g, pair, !end));
    for (int k = 0; k < pair->count; k++)
        matched[cell_of(camera, g->points[ps_pair_point(g, pair, k, end)])] = true;
    for (int cell = 0; cell < CELLS * CELLS; cell++) {
        cells += matched[cell] || expected[cell] >= POINTS_IN_CELL;
        covered += matched[cell];
    }
    return (float)covered / (float)cells;
}

static ps_pair_verdict verdict_on(checker *c, ps_graph_pair *pair)
{
    if (!turns_as_expected(c, pair))
        return PS_PAIR_TURNED;
    if (pair->joins)
        return PS_PAIR_KEPT;
    int implied = 0, doubled = 0;
    for (int k = 0; k < pair->count; k++) {
        const int a = ps_pair_point(c->graph, pair, k, 0), b = ps_pair_point(c->graph, pair, k, 1);
        if (c->points[a].track == c->points[b].track)
            implied++;
        else
            doubled += are_seen_apart(c, a, b);
    }
    if (doubled > implied && doubled > DOUBLED_SHARE * pair->count)
        return PS_PAIR_DOUBLED;
    /* A near thing may hide much from one of the views, so it is enough that either is covered. */
    return implied < VOUCHED_SHARE * pair->count &&
                   fmaxf(coverage(c, pair, 0), coverage(c, pair, 1)) < COVERED_SHARE
               ? PS_PAIR_PARTIAL
               : PS_PAIR_KEPT;
}

static void keep(checker *c, int index)
{
    const ps_graph_pair *pair = &c->graph->pairs[index];
    ps_graph_match *matches = c->graph->matches + pair->first_match;
    c->views[group_of(c, pair->views[1])].group = group_of(c, pair->views[0]);
    if (pair->posed)
        add_links(c, index);
    for (int k = 0, novel = 0; k < pair->count; k++) {
        const int a = ps_pair_point(c->graph, pair, k, 0), b = ps_pair_point(c->graph, pair, k, 1);
        if (c->points[a].track == c->points[b].track || are_seen_apart(c, a, b))
            continue;
        join_tracks(c, a, b);
        const ps_graph_match match = matches[k];
        matches[k] = matches[novel];
        matches[novel++] = match;
    }
}

static int check_in_order(checker *c, ps_ranked *order, ps_error *error)
{
    ps_view_graph *g = c->graph;
    for (int v = 0; v < g->view_count; v++) {
        c->views[v] = (view_state){.group = v, .first_link = NONE, .shown = NONE};
        for (int i = 0, n = g->views[v].first_point; i < g->views[v].count; i++, n++)
            c->points[n] = (point_state){n, n, v, 1};
    }
    for (int k = 0; k < g->pair_count; k++) {
        const int *views = g->pairs[k].views;
        const bool chained = views[1] == views[0] + 1 && g->views[views[1]].follows;
        order[k] = (ps_ranked){(float)g->pairs[k].count + (chained ? CHAIN_TRUST : 0), (uint32_t)k};
    }
    ps_sort_by_merit(order, (size_t)g->pair_count);
    for (int k = 0; k < g->pair_count; k++) {
        ps_graph_pair *pair = &g->pairs[order[k].index];
        PS_TRY(ps_estimate_pair_pose(g, pair, error));
        pair->joins = group_of(c, pair->views[0]) != group_of(c, pair->views[1]);
        pair->verdict = verdict_on(c, pair);
        if (pair->verdict == PS_PAIR_KEPT)
            keep(c, (int)order[k].index);
        ps_graph_attend(g);
    }
    PS_TRY(ps_average_rotations(g, error));
    for (ps_graph_pair *pair = g->pairs; pair < g->pairs + g->pair_count; pair++) {
        const ps_matrix3 expected = ps_rotation_between(&g->views[pair->views[0]].rotation,
                                                        &g->views[pair->views[1]].rotation);
        choose_pose(pair, &expected);
    }
    return PS_OK;
}

int ps_check_pairs(ps_view_graph *g, ps_error *error)
{
    PS_SCRATCH(point_state, points, g->point_count, error);
    PS_SCRATCH(view_state, views, g->view_count, error);
    PS_SCRATCH(int, next_link, 2 * (size_t)g->pair_count, error);
    PS_SCRATCH(int, queue, g->view_count, error);
    PS_SCRATCH(ps_ranked, order, 2 * (size_t)g->pair_count, error);
    return check_in_order(&(checker){g, points, views, next_link, .queue = queue}, order, error);
}
