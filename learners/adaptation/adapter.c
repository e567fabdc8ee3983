/* It reads a few stretches of the clip, around frames in which targets were given, so its cost does
 * not grow with the clip. Most pairs are cut near a target, at any time in the stretch: the chains
 * around the target carry it there, which is near enough to choose a crop. The rest are cut
 * anywhere, so that the net also knows what a target must be told from. Two positions that the user
 * gave for one target are a pair that needs no chain, and one of those is in each update. */
#include "learners/adaptation/adapter.h"

#include "learners/adaptation/stretch.h"
#include "learners/adaptation/tuner.h"
#include "matchers/alignment/warp.h"

enum {
    LENGTH = 48, /* of a stretch, in frames */
    MAX_STRETCHES = 4,
    SPACING = 8,
    MAX_PAIRS = 1024,
    PAIRS_AN_UPDATE = 3,
    MAX_CORRECTIONS = 16,
    CORRECTION_WEIGHT = 8, /* in chains */
    WARM_UP = 8,           /* updates */
};

#define TARGET_SHARE 0.8f
#define SCATTER 10.f /* around a target, in pixels of the reduced picture */

/* A target in two frames. */
typedef struct {
    const ps_query *queries[2];
    uint8_t *pixels[2];
    ps_size sizes[2];
    ps_followed places[2]; /* in the reduced pictures */
} correction;

struct ps_adapter {
    ps_adapter_setup setup;
    ps_thread_pool *pool;
    ps_tuner *tuner;
    ps_stretch *stretch;
    ps_random random;
    int64_t starts[MAX_STRETCHES], next, first; /* the last is that of the stretch in hand */
    int stretch_count, correction_count, updates;
    ps_size full, reduced; /* of that stretch */
    correction corrections[MAX_CORRECTIONS];
    ps_dense_pair pair;
};

static int pairs_wanted(const ps_adapter *a)
{
    return PS_MIN(PAIRS_AN_UPDATE * a->setup.config.updates, MAX_PAIRS);
}

/* Of the stretches that would cover all queries, an even sample. */
static void plan_stretches(ps_adapter *a)
{
    const ps_target_list *list = a->setup.targets;
    for (int pass = 0, needed = 0; pass < 2; pass++) {
        int count = 0;
        int64_t end = 0;
        for (const ps_query *q = list->queries; q < list->queries + list->query_count; q++) {
            if (q->frame < end)
                continue;
            end = PS_MAX(q->frame - LENGTH / 2, end) + LENGTH;
            if (pass && count * MAX_STRETCHES >= a->stretch_count * needed &&
                a->stretch_count < MAX_STRETCHES)
                a->starts[a->stretch_count++] = end - LENGTH;
            count++;
        }
        needed = count;
    }
}

/* An even sample too. A box's corners are not points of the thing in it. */
static int plan_corrections(ps_adapter *a, ps_error *error)
{
    const ps_target_list *list = a->setup.targets;
    PS_SCRATCH(ptrdiff_t, latest, list->count, error); /* each target's query, from 1 */
    int seen = 0;
    for (const ps_query *q = list->queries; q < list->queries + list->query_count; q++) {
        if (latest[q->target] && q->kind != PS_BOX) {
            const int slot = seen < MAX_CORRECTIONS ? seen : ps_random_below(&a->random, seen + 1);
            if (slot < MAX_CORRECTIONS)
                a->corrections[slot] =
                    (correction){.queries = {list->queries + latest[q->target] - 1, q}};
            seen++;
        }
        latest[q->target] = q - list->queries + 1;
    }
    a->correction_count = PS_MIN(seen, MAX_CORRECTIONS);
    return PS_OK;
}

static bool is_in_a_stretch(const ps_adapter *a, int64_t frame)
{
    for (int i = 0; i < a->stretch_count; i++)
        if (frame >= a->starts[i] && frame - a->starts[i] < LENGTH)
            return true;
    return false;
}

static int64_t first_wanted(const ps_adapter *a, int64_t from)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < a->stretch_count; i++)
        if (from - a->starts[i] < LENGTH)
            least = PS_MIN(least, PS_MAX(a->starts[i], from));
    for (int i = 0; i < 2 * a->correction_count; i++) {
        const int64_t frame = a->corrections[i / 2].queries[i % 2]->frame;
        least = frame >= from ? PS_MIN(least, frame) : least;
    }
    return least == INT64_MAX ? -1 : least;
}

static int assemble(ps_adapter *a, ps_error *error)
{
    const ps_adapter_setup *s = &a->setup;
    plan_stretches(a);
    PS_TRY(plan_corrections(a, error));
    a->next = first_wanted(a, 0);
    PS_TRY(ps_thread_pool_create(&a->pool, s->threads, error));
    PS_TRY(ps_stretch_create(&a->stretch, LENGTH, SPACING, s->isa, error));
    return ps_tuner_create(&a->tuner, s->model,
                           (ps_tuner_config){pairs_wanted(a), s->config.rate, s->isa}, a->pool,
                           error);
}

int ps_adapter_create(ps_adapter **out, const ps_adapter_setup *setup, ps_error *error)
{
    ps_adapter *a;
    PS_ALLOC(a, 1, error);
    a->setup = *setup;
    a->random = (ps_random){setup->seed};
    PS_RETURN_NEW(out, a, ps_adapter_destroy, assemble(a, error));
}

void ps_adapter_destroy(ps_adapter *a)
{
    if (!a)
        return;
    for (int i = 0; i < 2 * a->correction_count; i++)
        free(a->corrections[i / 2].pixels[i % 2]);
    ps_stretch_destroy(a->stretch);
    ps_tuner_destroy(a->tuner);
    ps_thread_pool_destroy(a->pool);
    free(a);
}

int64_t ps_adapter_next(const ps_adapter *a)
{
    return a->next;
}

static ps_followed reduced_place(const ps_query *query, ps_size full, ps_size reduced)
{
    ps_followed place = ps_query_place(query, full.width, full.height);
    for (int k = 0; k < 4; k++)
        place.corners[k] = ps_point_resized(place.corners[k], full, reduced);
    return place;
}

static ps_point between(ps_point a, ps_point b, float share)
{
    return (ps_point){a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
}

/* A place in a frame of the stretch: mostly on or beside one of these queries' targets. */
static ps_point choose_place(ps_adapter *a, int frame, const ps_query *queries, int count)
{
    ps_random *random = &a->random;
    const float across = ps_random_unit(random), down = ps_random_unit(random);
    if (!count || ps_random_unit(random) > TARGET_SHARE)
        return (ps_point){across * (float)a->reduced.width, down * (float)a->reduced.height};
    const ps_query *query = &queries[ps_random_below(random, count)];
    const ps_followed given = reduced_place(query, a->full, a->reduced);
    ps_point place = between(between(given.corners[0], given.corners[1], across),
                             between(given.corners[3], given.corners[2], across), down);
    place = ps_stretch_carry(a->stretch, place, (int)(query->frame - a->first), frame);
    place.x += ps_random_within(random, SCATTER);
    place.y += ps_random_within(random, SCATTER);
    return place;
}

static int nearest_match(const ps_frame_pair *frames, ps_point place)
{
    int best = 0;
    for (int i = 1; i < frames->count; i++)
        if (ps_apart(frames->matches[i].places[0], place) <
            ps_apart(frames->matches[best].places[0], place))
            best = i;
    return best;
}

static int cut_pairs(ps_adapter *a, ps_error *error)
{
    const int length = ps_stretch_length(a->stretch);
    if (!length)
        return PS_OK;
    PS_TRY(ps_stretch_close(a->stretch, error));
    const ps_target_list *list = a->setup.targets;
    const ps_query *first = list->queries, *end = first + list->query_count;
    while (first < end && first->frame < a->first)
        first++;
    while (end > first && end[-1].frame >= a->first + length)
        end--;
    for (int left = length > 1 ? pairs_wanted(a) / a->stretch_count + 1 : 0; left; left--) {
        const int from = ps_random_below(&a->random, length);
        const ps_stretch_chain chain =
            ps_stretch_nearest(a->stretch, from, choose_place(a, from, first, (int)(end - first)));
        const int to = from - chain.first > chain.last - from ? chain.first : chain.last;
        const ps_frame_pair frames = ps_stretch_pair(a->stretch, from, to);
        if (!frames.count)
            continue;
        ps_frame_pair_cut(&frames, nearest_match(&frames, chain.place), &a->pair, &a->random);
        PS_TRY(ps_tuner_add(a->tuner, &a->pair, 0, &a->random, error));
    }
    ps_stretch_clear(a->stretch);
    return PS_OK;
}

static int keep_for_corrections(ps_adapter *a, const ps_image *picture, int channels, ps_size size,
                                ps_error *error)
{
    for (correction *c = a->corrections; c < a->corrections + a->correction_count; c++)
        for (int v = 0; v < 2; v++) {
            if (c->queries[v]->frame != a->next)
                continue;
            PS_ALLOC(c->pixels[v], 3 * size.width * size.height, error);
            PS_TRY(ps_dense_reduce(picture, channels, size, c->pixels[v], error));
            c->sizes[v] = size;
            c->places[v] =
                reduced_place(c->queries[v], (ps_size){picture->width, picture->height}, size);
        }
    return PS_OK;
}

int ps_adapter_push(ps_adapter *a, const ps_image *picture, int channels, ps_error *error)
{
    if (!picture) {
        a->next = -1;
        return cut_pairs(a, error);
    }
    const ps_size size = ps_dense_size(picture->width, picture->height);
    PS_TRY(keep_for_corrections(a, picture, channels, size, error));
    if (is_in_a_stretch(a, a->next)) {
        if (!ps_stretch_takes(a->stretch, size) ||
            a->next != a->first + ps_stretch_length(a->stretch))
            PS_TRY(cut_pairs(a, error));
        a->first = a->next - ps_stretch_length(a->stretch);
        a->full = (ps_size){picture->width, picture->height};
        a->reduced = size;
        PS_TRY(ps_stretch_add(a->stretch, picture, channels, size, NULL, error));
    }
    a->next = first_wanted(a, a->next + 1);
    return a->next < 0 ? cut_pairs(a, error) : PS_OK;
}

static bool is_inside(ps_point place, ps_size size)
{
    return place.x >= 0 && place.y >= 0 && place.x < (float)size.width &&
           place.y < (float)size.height;
}

/* Returns NULL if the one that it drew cannot be used. */
static const ps_dense_pair *cut_correction(ps_adapter *a)
{
    const correction *c = &a->corrections[ps_random_below(&a->random, a->correction_count)];
    const int corner = ps_random_below(&a->random, 4);
    ps_dense_match matches[CORRECTION_WEIGHT] = {0};
    ps_frame_pair frames = {.matches = matches, CORRECTION_WEIGHT};
    for (int v = 0; v < 2; v++) {
        const ps_size size = c->sizes[v];
        if (!c->pixels[v] || !is_inside(c->places[v].corners[corner], size))
            return NULL;
        frames.views[v] =
            (ps_image){c->pixels[v], size.width, size.height, 3 * (ptrdiff_t)size.width};
        for (int i = 0; i < CORRECTION_WEIGHT; i++)
            matches[i].places[v] = c->places[v].corners[corner];
    }
    ps_frame_pair_cut(&frames, 0, &a->pair, &a->random);
    return &a->pair;
}

int ps_adapter_update(ps_adapter *a, ps_error *error)
{
    const int updates = a->setup.config.updates;
    if (a->updates == updates || !ps_tuner_pairs(a->tuner))
        return 0;
    const float share =
        fminf((float)(a->updates + 1) / WARM_UP, 1 - (float)a->updates / (float)updates);
    const ps_dense_pair *corrected = cut_correction(a);
    a->updates++;
    const int status = ps_tuner_update(a->tuner, corrected, share, &a->random, error);
    if (status == PS_DIVERGED)
        return PS_FAIL(error, "adapting to the clip diverged; lower adapt.rate");
    return status ? status : 1;
}
