/* A frame has four passes. The points that were visible are tried where flow takes them, which
 * settles most. The rest of those are sought nearby, with the help of the ones that are settled.
 * Then the hidden points move with their neighbours, and are sought near there. Those that are
 * still in doubt are sought over the whole picture.
 *
 * The last two passes have a budget, so hidden points add a bounded cost however many they are. In
 * each, they take turns. */
#include "matchers/dense/passes.h"

#include "matchers/dense/prediction.h"

enum {
    NEARBY_BUDGET = 64, /* hidden points, and one more for every few that were visible */
    FEW = 4,
    ANYWHERE_BUDGET = 24,
    CUT_BUDGET = 256, /* likewise at a cut, and one more for each point that was visible */
    MARGIN = 24,      /* beyond the picture, within which a point is sought nearby */
};

#define SETTLED 0.95f      /* a confidence after which no other place is tried */
#define DOUBTFUL 0.85f     /* one below which the whole picture is tried too */
#define LIKELY 0.3f        /* one with which a place gives the point's last view */
#define PLAUSIBLE 0.15f    /* below which a prediction is the better guess */
#define EVEN_SUPPORT 0.03f /* of companions that count as much as the carried motion */
#define RETURNING 0.6f     /* the confidence that it takes for a lost point to be seen again */
#define JUMPING 0.75f      /* and for a jump */
#define CUTTING 0.85f   /* and for a cut, after which the companions are as unsure as the point */
#define CONTINUOUS 0.3f /* the correlation of two frames that no cut divides */
#define STRAYING 10.f   /* pixels a frame, from its prediction */
#define SUREST 0.999f   /* 1 is kept for what the user gives */
#define UNSEEN 0.499f   /* the most for a place that is not taken */
#define MEAN_PACE 0.2f  /* the share of a new view in the mean */
#define TREND_PACE 0.3f /* and that of a new velocity in the trend */

typedef ps_dense_entry entry;

static ps_dense_trial *start_trial(const ps_dense_search *search, const entry *e,
                                   ps_dense_trial *trial)
{
    trial->point = &e->point;
    trial->now = &search->now;
    trial->last = search->follows ? &search->last : NULL;
    trial->continuity = search->continuity;
    trial->expected = e->expected;
    trial->predicted = ps_predict_place(e);
    return trial;
}

static void seek_visible(ps_dense_search *search)
{
    ps_dense_trial trial;
    entry **all = search->entries, **end = all + search->count;
    for (entry **e = all; e < end; e++) {
        const ps_dense_point *point = &(*e)->point;
        (*e)->finding = (ps_finding){0};
        (*e)->expected = search->follows ? ps_predict_visible(search, point) : point->place;
    }
    for (entry **e = all; search->follows && e < end; e++)
        if (!(*e)->point.hidden)
            ps_seek_by_flow(&search->seeker, start_trial(search, *e, &trial), &(*e)->finding);
    for (entry **e = all; e < end; e++)
        if (!(*e)->point.hidden && (*e)->finding.confidence < SETTLED) {
            (*e)->finding = (ps_finding){0};
            ps_seek_nearby(&search->seeker, start_trial(search, *e, &trial), &(*e)->finding);
        }
}

/* The longer that a point has been hidden, the more rarely its turn comes. */
static int by_turn(const entry *x, const entry *y, int pass)
{
    const int64_t lead = (int64_t)(x->point.waited[pass] + 1) * (y->point.hidden + FEW) -
                         (int64_t)(y->point.waited[pass] + 1) * (x->point.hidden + FEW);
    return lead ? (lead < 0) - (lead > 0) : x->order - y->order;
}

static int by_nearby_turn(const void *a, const void *b)
{
    return by_turn(*(entry *const *)a, *(entry *const *)b, PS_NEARBY);
}

static int by_anywhere_turn(const void *a, const void *b)
{
    return by_turn(*(entry *const *)a, *(entry *const *)b, PS_ANYWHERE);
}

static bool is_within(ps_point place, ps_size size, float margin)
{
    return place.x > -margin && place.x < (float)size.width - 1 + margin && place.y > -margin &&
           place.y < (float)size.height - 1 + margin;
}

static void seek_hidden(ps_dense_search *search, int count)
{
    ps_dense_trial trial;
    qsort(search->missing, (size_t)count, sizeof(entry *), by_nearby_turn);
    for (int i = 0, budget = NEARBY_BUDGET + search->neighbour_count / FEW; i < count; i++) {
        entry *e = search->missing[i];
        if (e->finding.confidence < PS_DENSE_VISIBLE)
            e->expected = ps_point_plus(e->point.place, ps_predict_motion(search, &e->point));
        if (!e->point.hidden)
            continue;
        start_trial(search, e, &trial);
        const bool near = is_within(e->expected, search->now.size, MARGIN) ||
                          is_within(trial.predicted.place, search->now.size, 0);
        if (near && budget-- > 0) {
            ps_seek_nearby(&search->seeker, &trial, &e->finding);
            e->point.waited[PS_NEARBY] = 0;
        }
    }
}

static void seek_anywhere(ps_dense_search *search, int count)
{
    ps_dense_trial trial;
    qsort(search->missing, (size_t)count, sizeof(entry *), by_anywhere_turn);
    /* A photograph may be the only one of its kind, so there few points wait for the next. */
    int budget = search->follows ? ANYWHERE_BUDGET : CUT_BUDGET + search->neighbour_count;
    for (int i = 0; i < count && budget; i++) {
        entry *e = search->missing[i];
        if (e->point.helper || e->finding.confidence >= DOUBTFUL)
            continue;
        ps_seek_anywhere(&search->seeker, start_trial(search, e, &trial), &e->finding);
        e->point.waited[PS_ANYWHERE] = 0;
        budget--;
    }
}

/* A point that has left the picture is carried no farther than the picture's own size. */
static ps_point within_reach(ps_point place, ps_size size)
{
    return (ps_point){ps_clampf(place.x, (float)-size.width, 2 * (float)size.width),
                      ps_clampf(place.y, (float)-size.height, 2 * (float)size.height)};
}

static void count_frame(int *frames)
{
    *frames = PS_MIN(*frames + 1, 1 << 30);
}

static ps_point toward(ps_point from, ps_point to, float share)
{
    return (ps_point){from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

static void settle(const ps_dense_search *search, entry *e)
{
    const ps_dense_picture *now = &search->now;
    const ps_finding *found = &e->finding;
    ps_dense_point *point = &e->point;
    const ps_prediction predicted = ps_predict_place(e);
    const ps_point guess = toward(e->expected, predicted.place,
                                  predicted.support / (predicted.support + EVEN_SUPPORT));
    /* A jump gives up the prediction for good, and so does a lost point that settles on what covers
     * it. So those take more confidence than going on does. */
    const bool flowed = found->source == PS_FROM_FLOW && point->confidence >= PLAUSIBLE,
               cut = search->continuity < CONTINUOUS && !found->aligned,
               jumps = !flowed && ps_apart(found->place, guess) > PS_DENSE_NEAR;
    /* With no cut, a point cannot be just anywhere so soon. */
    const bool too_far = search->continuity >= CONTINUOUS && !found->aligned &&
                         ps_apart(found->place, guess) > STRAYING * (float)(point->hidden + FEW);
    const float needed = cut                             ? CUTTING
                         : jumps                         ? JUMPING
                         : point->confidence < PLAUSIBLE ? RETURNING
                                                         : PLAUSIBLE;
    const bool taken = found->confidence >= needed && !too_far,
               likely = taken && found->confidence >= LIKELY,
               visible = taken && found->confidence >= PS_DENSE_VISIBLE;
    const bool steady =
        search->follows && likely &&
        (found->source == PS_FROM_FLOW || (!point->hidden && found->source != PS_FROM_ANYWHERE));
    point->velocity = ps_point_minus(steady ? found->place : e->expected, point->place);
    const float share = point->age ? TREND_PACE : 1;
    point->trend = toward(point->trend, point->velocity, share);
    if (steady && found->confidence >= PS_DENSE_SURE)
        point->straying =
            toward(point->straying,
                   ps_point_minus(point->velocity, ps_predict_scene(search, point->place)),
                   share * found->precision);
    point->place = taken ? found->place : within_reach(guess, now->size);
    const bool here = taken || (found->confidence < RETURNING &&
                                ps_apart(found->place, point->place) < PS_DENSE_TOLERANCE);
    point->in_scene = toward(ps_warp_point(&search->scene, point->in_scene), point->place,
                             steady && !found->aligned ? TREND_PACE : 1);
    point->position = ps_point_resized(point->place, now->size, now->full);
    point->confidence = here ? fminf(found->confidence, taken ? SUREST : UNSEEN) : 0;
    point->precision = here ? found->precision : 0;
    point->nearness = here ? found->nearness : 0;
    const float pace = *point->usual > 0 ? MEAN_PACE * found->confidence : 1;
    count_frame(&point->hidden);
    count_frame(&point->age);
    count_frame(&point->waited[PS_NEARBY]);
    count_frame(&point->waited[PS_ANYWHERE]);
    if (likely)
        ps_dense_point_see(point, now->maps, MEAN_PACE * found->confidence);
    if (!visible)
        return;
    point->hidden = 0;
    point->shape = found->shape;
    for (int i = 0; i < PS_SCORES; i++)
        point->usual[i] += pace * (found->scores[i] - point->usual[i]);
}

int ps_dense_passes(ps_dense_search *search, ps_error *error)
{
    if (!ps_grow(&search->missing, &search->missing_capacity, (size_t)search->count,
                 sizeof(entry *)))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_predict_start(search, error));
    seek_visible(search);
    int missing = 0;
    for (int i = 0; i < search->count; i++)
        if (search->entries[i]->finding.confidence < DOUBTFUL)
            search->missing[missing++] = search->entries[i];
    seek_hidden(search, missing);
    seek_anywhere(search, missing);
    for (int i = 0; i < search->count; i++)
        settle(search, search->entries[i]);
    return PS_OK;
}
