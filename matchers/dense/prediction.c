/* While a point is sure, it notes its companions: the points near it that move as it does, and
 * their offsets p from it. Once it is in doubt, the notes stay as they are. With the companions now
 * at q, as complex numbers, it is then at the z that minimises
 *
 *     sum w |z + a p - q|^2 + k |a - 1|^2,
 *
 * where a is the turn and zoom of the group. The weights w are lowered for those that fit badly.
 * This does not drift, however long the point is hidden.
 *
 * Its companions may be hidden with it. So it is also carried from frame to frame, by a mean of the
 * motions of its neighbours, of the scene, and of its own. The scene's motion is the same kind of
 * fit, to the flow at a grid of places. */
#include "matchers/dense/prediction.h"

#include <float.h>

#include "descriptors/normalise.h"
#include "matchers/alignment/flow.h"

enum {
    NEIGHBOURS = 12,
    REFITS = 4,
    SCENE_COLUMNS = 8,
    SCENE_ROWS = 6,
    MIN_PAIRS = 6,
    MAX_PAIRS = SCENE_COLUMNS * SCENE_ROWS,
    CONTINUITY_SAMPLES = 24, /* across and down */
};

#define NEIGHBOURHOOD 50.f /* the distance at which a neighbour counts a half */
#define OWN_WEIGHT 0.05f   /* of a hidden point's own motion, beside a near neighbour's */
#define SCENE_WEIGHT 2.f   /* of the scene's, if the point has kept still in that */
#define SLOWING 0.96f      /* of its own motion, in each frame */
#define SCENE_REACH 20.f   /* of the scene's flow */
#define SCENE_SCORE 0.7f   /* the correlation with which a flow counts */
#define SCENE_MISFIT 1.f   /* the error at which it counts a quarter */
#define KEEPING 1.5f       /* how much more support another motion needs than the last frame's */
#define TOO_NEAR 8.f       /* a companion that sees much the same pixels makes the same mistakes */
#define STIFFNESS 400.f    /* k, over the sum of the weights */
#define MISFIT 6.f         /* the error at which a companion counts a quarter */

/* The correlation of two pictures' greens, on a coarse grid. It falls at a cut. */
static float continuity_of(ps_image a, ps_image b)
{
    enum { SIDE = CONTINUITY_SAMPLES };
    float greens[2][SIDE * SIDE], means[2] = {0};
    for (int i = 0; i < SIDE * SIDE; i++) {
        const ptrdiff_t at = (2 * (i / SIDE) + 1) * a.height / (2 * SIDE) * a.stride +
                             (2 * (i % SIDE) + 1) * a.width / (2 * SIDE) * 3 + 1;
        means[0] += greens[0][i] = a.pixels[at];
        means[1] += greens[1][i] = b.pixels[at];
    }
    for (int k = 0; k < 2; k++) {
        for (int i = 0; i < SIDE * SIDE; i++)
            greens[k][i] -= means[k] / (SIDE * SIDE);
        ps_scale_to_unit(greens[k], SIDE * SIDE, PS_NORMALISE_L2);
    }
    return ps_dot(greens[0], greens[1], (size_t)SIDE * SIDE);
}

/* 1 at no distance, and a half at `half`. */
static float nearness(float distance, float half)
{
    return 1 / (1 + distance * distance / (half * half));
}

static ps_point times(ps_point a, ps_point b)
{
    return (ps_point){a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

static ps_point scaled(ps_point a, float factor)
{
    return (ps_point){factor * a.x, factor * a.y};
}

/* Places p, and where they have gone. */
typedef struct {
    ps_point p[MAX_PAIRS], q[MAX_PAIRS];
    float priors[MAX_PAIRS], weights[MAX_PAIRS];
    int count;
} pairs;

static void add_pair(pairs *s, ps_point p, ps_point q, float weight)
{
    s->p[s->count] = p;
    s->q[s->count] = q;
    s->priors[s->count] = s->weights[s->count] = weight;
    s->count++;
}

static float misfit_of(const pairs *s, int i, const ps_warp *map)
{
    return ps_apart(ps_warp_point(map, s->p[i]), s->q[i]);
}

/* Returns the sum of the weights. */
static float weigh(pairs *s, const ps_warp *map, float half)
{
    float total = 0;
    for (int i = 0; i < s->count; i++) {
        const float share = nearness(misfit_of(s, i, map), half);
        total += s->weights[i] = s->priors[i] * share * share;
    }
    return total;
}

/* With next to no weight, it leaves the map as it is. */
static void fit(const pairs *s, ps_warp *map)
{
    ps_point mean_p = {0, 0}, mean_q = {0, 0};
    float total = 0;
    for (int i = 0; i < s->count; i++) {
        total += s->weights[i];
        mean_p = ps_point_plus(mean_p, scaled(s->p[i], s->weights[i]));
        mean_q = ps_point_plus(mean_q, scaled(s->q[i], s->weights[i]));
    }
    if (!(total > FLT_EPSILON))
        return;
    mean_p = scaled(mean_p, 1 / total);
    mean_q = scaled(mean_q, 1 / total);
    ps_point a = {STIFFNESS * total, 0};
    float norm = a.x;
    for (int i = 0; i < s->count; i++) {
        const ps_point d = ps_point_minus(s->p[i], mean_p);
        a = ps_point_plus(a, times(scaled((ps_point){d.x, -d.y}, s->weights[i]),
                                   ps_point_minus(s->q[i], mean_q)));
        norm += s->weights[i] * (d.x * d.x + d.y * d.y);
    }
    a = scaled(a, 1 / norm);
    *map = (ps_warp){ps_point_minus(mean_q, times(a, mean_p)), a, {-a.y, a.x}};
}

/* Returns the support for the result. */
static float refine(pairs *s, ps_warp *map)
{
    for (int round = 0; round < REFITS; round++) {
        weigh(s, map, SCENE_MISFIT * (float)(REFITS - round));
        fit(s, map);
    }
    return weigh(s, map, 2 * SCENE_MISFIT);
}

/* Tries the last frame's motion, and that shifted to agree with each of some of the pairs. */
static ps_warp fit_scene(pairs *s, ps_warp last)
{
    ps_warp best = last;
    float most = KEEPING * refine(s, &best);
    for (int i = 0; i < s->count; i += 3) {
        ps_warp trial = last;
        trial.centre = ps_point_minus(s->q[i], ps_warp_vector(&last, s->p[i]));
        const float support = refine(s, &trial);
        best = support > most ? trial : best;
        most = fmaxf(most, support);
    }
    return best;
}

static void measure_scene(ps_dense_search *search)
{
    const ps_dense_picture *now = &search->now, *last = &search->last;
    if (!search->follows) {
        search->scene = ps_warp_upright((ps_point){0, 0}, 1);
        search->continuity = 0;
        return;
    }
    search->continuity =
        continuity_of(ps_dense_maps_picture(last->maps), ps_dense_maps_picture(now->maps));
    const float scale = ps_dense_scale(now);
    pairs s;
    s.count = 0;
    for (int row = 0; row < SCENE_ROWS; row++)
        for (int column = 0; column < SCENE_COLUMNS; column++) {
            const ps_point place = {((float)column + 0.5f) * (float)now->size.width / SCENE_COLUMNS,
                                    ((float)row + 0.5f) * (float)now->size.height / SCENE_ROWS},
                           from = ps_point_resized(place, now->size, now->full);
            ps_point motion = scaled(ps_predict_scene(search, place), scale);
            if (ps_flow(last->pyramid, now->pyramid, from, scale, SCENE_REACH * scale, &motion) >
                SCENE_SCORE)
                add_pair(&s, place,
                         ps_point_resized(ps_point_plus(from, motion), now->full, now->size), 1);
        }
    search->scene =
        s.count < MIN_PAIRS ? ps_warp_upright((ps_point){0, 0}, 1) : fit_scene(&s, search->scene);
}

ps_point ps_predict_scene(const ps_dense_search *search, ps_point place)
{
    return ps_point_minus(ps_warp_point(&search->scene, place), place);
}

/* Whether two points have moved alike of late. */
static float likeness(const ps_dense_point *a, const ps_dense_point *b)
{
    const float alike = nearness(ps_apart(a->trend, b->trend), 1);
    return alike * alike;
}

static void choose_companions(ps_dense_search *search, ps_dense_entry *e)
{
    const ps_dense_point *point = &e->point;
    const int count = ps_point_grid_nearest(&search->grid, point->place, NEIGHBOURS);
    e->companion_count = 0;
    for (int i = 0; i < count; i++) {
        const ps_dense_entry *other = search->neighbours[search->grid.found[i]].entry;
        const ps_point offset = ps_point_minus(other->point.place, point->place);
        const float weight = other->point.confidence * likeness(point, &other->point) *
                             nearness(ps_length(offset), NEIGHBOURHOOD / 2) *
                             (1 - nearness(ps_length(offset), TOO_NEAR));
        if (other == e || (e->companion_count == PS_COMPANIONS &&
                           weight <= e->companions[PS_COMPANIONS - 1].weight))
            continue;
        int rank = e->companion_count < PS_COMPANIONS ? e->companion_count++ : PS_COMPANIONS - 1;
        for (; rank && e->companions[rank - 1].weight < weight; rank--)
            e->companions[rank] = e->companions[rank - 1];
        e->companions[rank] = (ps_companion){other, offset, weight};
    }
}

int ps_predict_start(ps_dense_search *search, ps_error *error)
{
    if (!ps_grow(&search->neighbours, &search->neighbour_capacity, (size_t)search->count,
                 sizeof *search->neighbours))
        return PS_NO_MEMORY(error);
    measure_scene(search);
    search->neighbour_count = 0;
    for (int i = 0; i < search->count; i++)
        if (!search->entries[i]->point.hidden)
            search->neighbours[search->neighbour_count++] =
                (ps_dense_neighbour){search->entries[i]->point.place, search->entries[i]};
    if (!search->neighbour_count)
        return PS_OK;
    PS_TRY(ps_point_grid_build(&search->grid, search->neighbours, sizeof *search->neighbours,
                               search->neighbour_count, error));
    for (int i = 0; i < search->count; i++)
        if (search->entries[i]->point.confidence >= PS_DENSE_SURE)
            choose_companions(search, search->entries[i]);
    return PS_OK;
}

static float stillness(const ps_dense_point *point)
{
    const float still = nearness(ps_length(point->straying), 1);
    return still * still * still;
}

ps_point ps_predict_visible(const ps_dense_search *search, const ps_dense_point *point)
{
    const float still = stillness(point);
    return ps_point_plus(scaled(ps_warp_point(&search->scene, point->in_scene), still),
                         scaled(ps_point_plus(point->place, point->velocity), 1 - still));
}

ps_point ps_predict_motion(ps_dense_search *search, const ps_dense_point *point)
{
    if (!search->follows)
        return (ps_point){0, 0};
    const float scene = SCENE_WEIGHT * stillness(point);
    ps_point sum = ps_point_plus(scaled(point->trend, OWN_WEIGHT * SLOWING),
                                 scaled(ps_predict_scene(search, point->place), scene));
    float total = OWN_WEIGHT + scene;
    const int count = search->neighbour_count
                          ? ps_point_grid_nearest(&search->grid, point->place, NEIGHBOURS)
                          : 0;
    for (int i = 0; i < count; i++) {
        const ps_dense_entry *n = search->neighbours[search->grid.found[i]].entry;
        if (n->finding.confidence < PS_DENSE_VISIBLE)
            continue;
        const float weight = likeness(point, &n->point) *
                             nearness(ps_apart(n->point.place, point->place), NEIGHBOURHOOD);
        sum = ps_point_plus(sum, scaled(ps_point_minus(n->finding.place, n->point.place), weight));
        total += weight;
    }
    return scaled(sum, 1 / total);
}

ps_prediction ps_predict_place(const ps_dense_entry *e)
{
    pairs s;
    s.count = 0;
    for (const ps_companion *c = e->companions; c < e->companions + e->companion_count; c++)
        if (c->entry->finding.confidence >= PS_DENSE_VISIBLE)
            add_pair(&s, c->offset, c->entry->finding.place,
                     c->weight * c->entry->finding.confidence);
    ps_warp map = ps_warp_upright(e->expected, 1);
    ps_prediction result = {0};
    for (int round = 0; round < REFITS; round++) {
        fit(&s, &map);
        result.support = weigh(&s, &map, MISFIT);
    }
    result.place = map.centre;
    for (int i = 0; i < s.count; i++)
        result.misfit += s.weights[i] * misfit_of(&s, i, &map) / fmaxf(result.support, FLT_EPSILON);
    return result;
}
