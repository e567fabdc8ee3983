/* It keeps a few stretches of the clip, around frames in which targets were given, so its cost does
 * not grow with the clip. The search labels each with tracks (labels.c), most of which start near a
 * target. The rest start anywhere, so that the net also knows what a target must be told from.
 * In each later round the net that has learned so far labels them again, and some tracks then start
 * where the last ones had got to.
 *
 * A pair is the more likely to be drawn, the less sure the search was of its exact places. Half of
 * the pairs have the frame in which their track started, since a target is compared with that. Two
 * positions that the user gave for one target are a pair that needs no track, and one of those is
 * in each update. */
#include "learners/adaptation/adapter.h"

#include "learners/adaptation/labels.h"
#include "learners/adaptation/tuner.h"

enum {
    LENGTH = 48, /* of a stretch, in frames */
    MAX_STRETCHES = 4,
    ROUNDS = 3,
    ROUND_UPDATES = 100, /* for which a round gets all of these tracks, and else fewer */
    NEAR_TRACKS = 360,
    FAR_TRACKS = 120,
    MIN_TRACKS = 64, /* of a stretch */
    MIN_GAP = 3,     /* between the frames of a pair */
    MAX_DRAWS = 1 << 14,
    MAX_CORRECTIONS = 16,
    CORRECTION_WEIGHT = 8, /* in tracks */
    WARM_UP = 8,           /* updates */
};

#define SCATTER 20.f     /* around a target, in pixels of the reduced picture */
#define LATER_SHARE 0.3f /* of a later round's near tracks, which start on those of the last */
#define NEAR_SHARE 0.85f /* of the pairs, which are cut around a near track for certain */
#define LEAST_CHANCE 0.1f

typedef struct {
    int64_t start, first; /* as planned, and of its frames */
    ps_reduced_frames frames;
    ps_size full;
    ps_labels labels;
    int near; /* its first tracks */
} stretch;

/* Where a pair of the batch is from. */
typedef struct {
    stretch *from; /* NULL for a correction */
    int times[2];
    ps_cut cut;
} drawn_pair;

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
    ps_dense_trainer *trainer;
    ps_random random;
    int64_t next;
    stretch stretches[MAX_STRETCHES];
    int stretch_count, correction_count, updates;
    correction corrections[MAX_CORRECTIONS];
    ps_dense_pair batch[PS_TUNER_BATCH];
    drawn_pair drawn[PS_TUNER_BATCH];
};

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
                a->stretches[a->stretch_count++] =
                    (stretch){end - LENGTH, end - LENGTH, .frames = {LENGTH, .isa = a->setup.isa}};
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

static int64_t first_wanted(const ps_adapter *a, int64_t from)
{
    int64_t least = INT64_MAX;
    for (int i = 0; i < a->stretch_count; i++)
        if (from - a->stretches[i].start < LENGTH)
            least = PS_MIN(least, PS_MAX(a->stretches[i].start, from));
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
    return ps_tuning_trainer_create(&a->trainer, s->model, s->config.rate, a->pool, error);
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
    for (int i = 0; i < a->stretch_count; i++) {
        ps_reduced_frames_free(&a->stretches[i].frames);
        ps_labels_free(&a->stretches[i].labels);
    }
    ps_dense_trainer_destroy(a->trainer);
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

/* Returns how many there are in the frames that it has. */
static int queries_in(const ps_adapter *a, const stretch *s, const ps_query **queries)
{
    const ps_target_list *list = a->setup.targets;
    const ps_query *first = list->queries, *end = first + list->query_count;
    while (first < end && first->frame < s->first)
        first++;
    while (end > first && end[-1].frame >= s->first + s->frames.count)
        end--;
    *queries = first;
    return (int)(end - first);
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

/* A stretch in which the picture changes its size keeps the first part that has a target. */
static int keep_for_stretch(const ps_adapter *a, stretch *s, const ps_image *picture, int channels,
                            ps_size size, ps_error *error)
{
    if (a->next != s->first + s->frames.count || a->next >= s->start + LENGTH)
        return PS_OK;
    const ps_query *queries;
    if (s->frames.count && (picture->width != s->full.width || picture->height != s->full.height)) {
        if (queries_in(a, s, &queries))
            return PS_OK;
        s->first = a->next;
        s->frames.count = 0;
    }
    s->full = (ps_size){picture->width, picture->height};
    return ps_reduced_frames_add(&s->frames, picture, channels, size, error);
}

int ps_adapter_push(ps_adapter *a, const ps_image *picture, int channels, ps_error *error)
{
    if (!picture) {
        a->next = -1;
        return PS_OK;
    }
    const ps_size size = ps_dense_size(picture->width, picture->height);
    PS_TRY(keep_for_corrections(a, picture, channels, size, error));
    for (stretch *s = a->stretches; s < a->stretches + a->stretch_count; s++)
        PS_TRY(keep_for_stretch(a, s, picture, channels, size, error));
    a->next = first_wanted(a, a->next + 1);
    return PS_OK;
}

static ps_point between(ps_point a, ps_point b, float share)
{
    return (ps_point){a.x + share * (b.x - a.x), a.y + share * (b.y - a.y)};
}

/* The first tracks of a stretch start on its queries exactly, if there are enough for that. */
static ps_seed choose_seed(ps_adapter *a, const stretch *s, int track, const ps_query *queries,
                           int count)
{
    ps_random *random = &a->random;
    const ps_size size = s->frames.size;
    const int which = count > s->near ? ps_random_below(random, count) : track % count;
    const ps_followed given = reduced_place(&queries[which], s->full, size);
    const float across = ps_random_unit(random), down = ps_random_unit(random);
    ps_seed seed = {between(between(given.corners[0], given.corners[1], across),
                            between(given.corners[3], given.corners[2], across), down),
                    (int)(queries[which].frame - s->first)};
    if (track >= s->near) {
        seed.place = (ps_point){across * (float)size.width, down * (float)size.height};
    } else if (track >= count) {
        if (s->labels.count && ps_random_unit(random) < LATER_SHARE) {
            seed.frame = ps_random_below(random, s->frames.count);
            seed.place = ps_label_at(&s->labels, which, seed.frame).place;
        }
        const float reach = SCATTER * ps_random_unit(random),
                    turn = ps_random_within(random, PS_PI);
        seed.place = ps_point_plus(seed.place, (ps_point){reach * cosf(turn), reach * sinf(turn)});
    }
    seed.place.x = ps_clampf(seed.place.x, 1, (float)size.width - 2);
    seed.place.y = ps_clampf(seed.place.y, 1, (float)size.height - 2);
    return seed;
}

static int label_stretch(ps_adapter *a, stretch *s, ps_error *error)
{
    enum { MOST = NEAR_TRACKS + FAR_TRACKS };
    const ps_query *queries;
    const int count = queries_in(a, s, &queries),
              earned =
                  MOST * PS_MIN(a->setup.config.updates / ROUNDS, ROUND_UPDATES) / ROUND_UPDATES,
              tracks = PS_MAX(earned / a->stretch_count, MIN_TRACKS);
    if (!count || s->frames.count < 2)
        return PS_OK;
    ps_seed seeds[MOST];
    s->near = tracks * NEAR_TRACKS / MOST;
    for (int track = 0; track < tracks; track++)
        seeds[track] = choose_seed(a, s, track, queries, count);
    return ps_labels_make(&s->labels, &s->frames, a->setup.model, seeds, tracks, error);
}

/* Returns false if the stretches have next to no pairs. */
static bool draw_pair(ps_adapter *a, drawn_pair *drawn, ps_dense_pair *pair)
{
    ps_random *random = &a->random;
    for (int draws = 0; a->stretch_count && draws < MAX_DRAWS; draws++) {
        stretch *s = drawn->from = &a->stretches[ps_random_below(random, a->stretch_count)];
        const int length = s->frames.count;
        if (!s->labels.count)
            continue;
        const int track = ps_random_below(
            random, ps_random_unit(random) < NEAR_SHARE ? s->near : s->labels.count);
        int *times = drawn->times;
        times[0] = ps_random_below(random, 2) ? ps_labels_seed(&s->labels, track).frame
                                              : ps_random_below(random, length);
        times[1] = ps_random_below(random, length);
        const ps_label one = ps_label_at(&s->labels, track, times[0]),
                       other = ps_label_at(&s->labels, track, times[1]);
        if (abs(times[0] - times[1]) < PS_MIN(MIN_GAP, length - 1) || !one.confirmed ||
            !other.confirmed ||
            ps_random_unit(random) > LEAST_CHANCE + 1 - one.precision * other.precision)
            continue;
        ps_labels_cut(&s->labels, &s->frames, track, times, pair, &drawn->cut, random);
        return true;
    }
    return false;
}

static bool is_inside(ps_point place, ps_size size)
{
    return place.x >= 0 && place.y >= 0 && place.x < (float)size.width &&
           place.y < (float)size.height;
}

/* Returns false if the one that it drew cannot be used. */
static bool cut_correction(ps_adapter *a, ps_dense_pair *pair)
{
    const correction *c = &a->corrections[ps_random_below(&a->random, a->correction_count)];
    const int corner = ps_random_below(&a->random, 4);
    ps_dense_match matches[CORRECTION_WEIGHT] = {0};
    ps_frame_pair frames = {.matches = matches, CORRECTION_WEIGHT};
    for (int v = 0; v < 2; v++) {
        const ps_size size = c->sizes[v];
        if (!c->pixels[v] || !is_inside(c->places[v].corners[corner], size))
            return false;
        frames.views[v] =
            (ps_image){c->pixels[v], size.width, size.height, 3 * (ptrdiff_t)size.width};
        for (int i = 0; i < CORRECTION_WEIGHT; i++)
            matches[i].places[v] = c->places[v].corners[corner];
    }
    ps_frame_pair_cut(&frames, 0, pair, &a->random);
    return true;
}

/* A track that is lost in a frame may be anywhere in it, unless it has left the picture. */
static bool is_absent(const drawn_pair *other, int view, int track)
{
    const stretch *s = other->from;
    const ps_label label = ps_label_at(&s->labels, track, other->times[view]);
    return (label.confirmed || !is_inside(label.place, s->frames.size)) &&
           ps_cut_leaves_out(&other->cut, view, label.place);
}

static void note_absences(ps_adapter *a, int pair)
{
    const drawn_pair *own = &a->drawn[pair];
    for (int view = 0; own->from && view < 2 * PS_TUNER_BATCH; view++) {
        const drawn_pair *other = &a->drawn[view / 2];
        for (int i = 0; other != own && other->from == own->from && i < a->batch[pair].count; i++)
            a->batch[pair].matches[i].absent_from |=
                (uint8_t)(is_absent(other, view % 2, own->cut.sources[i]) << view);
    }
}

int ps_adapter_update(ps_adapter *a, ps_error *error)
{
    const int updates = a->setup.config.updates;
    if (a->updates == updates)
        return 0;
    for (int i = 0; a->updates % ((updates + ROUNDS - 1) / ROUNDS) == 0 && i < a->stretch_count;
         i++)
        PS_TRY(label_stretch(a, &a->stretches[i], error));
    const bool corrected = a->correction_count && cut_correction(a, a->batch);
    a->drawn->from = NULL;
    for (int i = corrected; i < PS_TUNER_BATCH; i++)
        if (!draw_pair(a, &a->drawn[i], &a->batch[i]))
            return 0;
    for (int i = 0; i < PS_TUNER_BATCH; i++)
        note_absences(a, i);
    const float share =
        fminf((float)(a->updates + 1) / WARM_UP, 1 - (float)a->updates / (float)updates);
    a->updates++;
    double losses[PS_DENSE_LEVELS];
    const int status = ps_dense_trainer_step(a->trainer, a->batch, share,
                                             ps_random_bits(&a->random), losses, error);
    if (status == PS_DIVERGED)
        return PS_FAIL(error, "adapting to the clip diverged; lower adapt.rate");
    return status ? status : 1;
}
