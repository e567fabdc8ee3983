/* A frame has three passes. The points that were visible are sought near where their speed takes
 * them. The others move with those of their neighbours that were found, and are sought near there.
 * Those that are still missing are sought over the whole picture.
 *
 * The last two passes have a budget, so hidden points add a bounded cost however many they are. The
 * most recently hidden come first in the second, and in the third they take turns. */
#include "matchers/dense/passes.h"

#include "descriptors/normalise.h"
#include "matchers/alignment/flow.h"

enum {
    NEARBY_BUDGET = 128, /* hidden points, and one more for each that is visible */
    ANYWHERE_BUDGET = 48,
    CUT_BUDGET = 256, /* likewise at a cut, and one more for each point that it has hidden */
    NEIGHBOURS = 8,
    CONTINUITY_SAMPLES = 24, /* across and down */
};

#define LIKELY 0.25f       /* a less sure finding is a worse guess than the neighbours' motion */
#define MEAN_PACE 0.2f     /* the share of a new view in the mean */
#define SUREST 0.999f      /* 1 is kept for what the user gives */
#define NEIGHBOURHOOD 50.f /* the distance at which a neighbour counts a half */
#define OWN_WEIGHT 0.05f   /* of a hidden point's own motion, beside a near neighbour's */
#define SCENE_WEIGHT 0.1f  /* of the whole picture's */
#define SLOWING 0.92f      /* of its own motion against the picture's, in each frame */

typedef ps_dense_entry entry;
typedef ps_dense_neighbour neighbour;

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

static void measure_scene(ps_dense_search *search)
{
    const ps_dense_picture *now = &search->now, *last = &search->last;
    search->last_scene_motion = search->scene_motion;
    search->scene_motion = (ps_point){0, 0};
    search->continuity = 0;
    if (!search->follows)
        return;
    search->continuity =
        continuity_of(ps_dense_maps_picture(last->maps), ps_dense_maps_picture(now->maps));
    const ps_point middle = {(float)now->full.width / 2, (float)now->full.height / 2};
    const float spacing = fminf(middle.x, middle.y) / PS_TEMPLATE_SIDE;
    ps_point motion = {0, 0};
    ps_flow(last->pyramid, now->pyramid, middle, spacing, 0, &motion);
    search->scene_motion = (ps_point){motion.x * (float)now->size.width / (float)now->full.width,
                                      motion.y * (float)now->size.height / (float)now->full.height};
}

static ps_dense_trial *start_trial(const ps_dense_search *search, const entry *e,
                                   ps_dense_trial *trial)
{
    trial->point = &e->point;
    trial->now = &search->now;
    trial->last = search->follows ? &search->last : NULL;
    trial->continuity = search->continuity;
    trial->expected = e->expected;
    return trial;
}

typedef struct {
    ps_point sum;
    float total;
} mean_motion;

/* A motion counts if it was like the point's own in the frame before. */
static void add_motion(mean_motion *mean, float weight, ps_point by, ps_point before, ps_point own)
{
    const float unlike = ps_apart(before, own), share = 1 / (1 + unlike * unlike);
    weight *= share * share;
    mean->sum = (ps_point){mean->sum.x + weight * by.x, mean->sum.y + weight * by.y};
    mean->total += weight;
}

static ps_point carried_motion(ps_dense_search *search, const ps_dense_point *point)
{
    if (!search->follows)
        return (ps_point){0, 0};
    const ps_point own = point->velocity, scene = search->scene_motion,
                   against = ps_point_minus(own, search->last_scene_motion);
    mean_motion mean = {0};
    add_motion(&mean, OWN_WEIGHT,
               (ps_point){scene.x + SLOWING * against.x, scene.y + SLOWING * against.y}, own, own);
    add_motion(&mean, SCENE_WEIGHT, scene, search->last_scene_motion, own);
    const int count =
        search->visible ? ps_point_grid_nearest(&search->grid, point->place, NEIGHBOURS) : 0;
    for (int i = 0; i < count; i++) {
        const neighbour *n = &search->neighbours[search->grid.found[i]];
        const float distance = ps_apart(n->from, point->place) / NEIGHBOURHOOD;
        add_motion(&mean, 1 / (1 + distance * distance), n->by, n->before, own);
    }
    return (ps_point){mean.sum.x / mean.total, mean.sum.y / mean.total};
}

/* The first pass. Returns how many points are missing. */
static int seek_visible(ps_dense_search *search)
{
    int missing = search->visible = 0;
    for (int i = 0; i < search->count; i++) {
        entry *e = search->entries[i];
        ps_dense_trial trial;
        e->finding = (ps_finding){0};
        e->expected =
            search->follows ? ps_point_plus(e->point.place, e->point.velocity) : e->point.place;
        if (!e->point.hidden)
            ps_seek_nearby(&search->seeker, start_trial(search, e, &trial), &e->finding);
        if (e->finding.confidence < PS_DENSE_VISIBLE)
            search->missing[missing++] = e;
        else
            search->neighbours[search->visible++] =
                (neighbour){e->point.place, ps_point_minus(e->finding.place, e->point.place),
                            e->point.velocity};
    }
    return missing;
}

static int by_hiding(const void *a, const void *b)
{
    const entry *x = *(entry *const *)a, *y = *(entry *const *)b;
    return x->point.hidden != y->point.hidden ? x->point.hidden - y->point.hidden
                                              : x->order - y->order;
}

static int by_waiting(const void *a, const void *b)
{
    const entry *x = *(entry *const *)a, *y = *(entry *const *)b;
    return x->point.waited != y->point.waited ? y->point.waited - x->point.waited
                                              : x->order - y->order;
}

static bool is_near_picture(ps_point place, ps_size size)
{
    return place.x > -NEIGHBOURHOOD && place.x < (float)size.width + NEIGHBOURHOOD &&
           place.y > -NEIGHBOURHOOD && place.y < (float)size.height + NEIGHBOURHOOD;
}

static void seek_missing(ps_dense_search *search, int count)
{
    ps_dense_trial trial;
    int newly_hidden = 0;
    qsort(search->missing, (size_t)count, sizeof(entry *), by_hiding);
    for (int i = 0, budget = NEARBY_BUDGET + search->visible; i < count; i++) {
        entry *e = search->missing[i];
        e->expected = ps_point_plus(e->point.place, carried_motion(search, &e->point));
        newly_hidden += !e->point.hidden;
        if (e->point.hidden &&
            (e->point.guessed || (is_near_picture(e->expected, search->now.size) && budget-- > 0)))
            ps_seek_nearby(&search->seeker, start_trial(search, e, &trial), &e->finding);
    }
    qsort(search->missing, (size_t)count, sizeof(entry *), by_waiting);
    /* A photograph may be the only one of its kind, so there few points wait for the next. */
    int budget = search->follows ? ANYWHERE_BUDGET : CUT_BUDGET + newly_hidden;
    for (int i = 0; i < count && budget; i++) {
        entry *e = search->missing[i];
        if (e->point.helper || e->finding.confidence >= PS_DENSE_VISIBLE)
            continue;
        ps_seek_anywhere(&search->seeker, start_trial(search, e, &trial), &e->finding);
        e->point.waited = 0;
        budget--;
    }
}

/* A point that has left the picture is carried no farther than the picture's own size. */
static ps_point within_reach(ps_point place, ps_size size)
{
    return (ps_point){ps_clampf(place.x, (float)-size.width, 2 * (float)size.width),
                      ps_clampf(place.y, (float)-size.height, 2 * (float)size.height)};
}

static void settle(const ps_dense_search *search, entry *e)
{
    const ps_dense_picture *now = &search->now;
    const ps_finding *found = &e->finding;
    ps_dense_point *point = &e->point;
    const bool visible = found->confidence >= PS_DENSE_VISIBLE,
               taken = visible || (found->confidence >= LIKELY && !found->far);
    const bool steady = search->follows && visible && !point->hidden && !found->far;
    point->velocity = ps_point_minus(steady ? found->place : e->expected, point->place);
    point->place = taken ? found->place : within_reach(e->expected, now->size);
    point->guessed = false;
    point->position = ps_point_resized(point->place, now->size, now->full);
    /* The point cannot be both there and where it was expected. */
    const bool here = ps_apart(found->place, point->place) < PS_DENSE_TOLERANCE;
    point->confidence = here ? fminf(found->confidence, SUREST) : 0;
    point->precision = taken ? found->precision : 0;
    point->hidden = visible ? 0 : PS_MIN(point->hidden, INT32_MAX - 1) + 1;
    point->age = PS_MIN(point->age, INT32_MAX - 1) + 1;
    point->waited = PS_MIN(point->waited, INT32_MAX - 1) + 1;
    if (!visible)
        return;
    point->shape = found->shape;
    ps_dense_point_see(point, now->maps, MEAN_PACE * found->confidence);
}

int ps_dense_passes(ps_dense_search *search, ps_error *error)
{
    const size_t count = (size_t)search->count;
    if (!ps_grow(&search->missing, &search->missing_capacity, count, sizeof(entry *)) ||
        !ps_grow(&search->neighbours, &search->neighbour_capacity, count, sizeof(neighbour)))
        return PS_NO_MEMORY(error);
    measure_scene(search);
    const int missing = seek_visible(search);
    if (missing && search->visible)
        PS_TRY(ps_point_grid_build(&search->grid, search->neighbours, sizeof(neighbour),
                                   search->visible, error));
    if (missing)
        seek_missing(search, missing);
    for (int i = 0; i < search->count; i++)
        settle(search, search->entries[i]);
    return PS_OK;
}
