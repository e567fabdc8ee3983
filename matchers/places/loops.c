/* The places form a queue, the oldest first:
 *
 *     forgotten | left behind | still in view
 *             first          left            end
 *
 * A frame is matched with some of the places that are in view, and those up to one that it no
 * longer shows are left behind. Only these can close a loop, so a camera that stands still, or
 * drives at a far landmark, closes none. The frame is then matched with the few of them that rank
 * best. Lastly it becomes a place itself, unless the newest one is much the same.
 *
 * The view has changed if most of a frame's tracks are new, or far from where they were in the last
 * frame that was searched. So frames are searched at the pace of the camera, whatever the rate at
 * which they were filmed.
 *
 * A place has the detections that lie on one of the frame's reported keypoints, each at that
 * keypoint's position. So it needs no descriptors but those that the frame came with. */
#include "matchers/places/loops.h"

#include <stdatomic.h>
#include <string.h>

#include "matchers/grid.h"
#include "matchers/id_table.h"
#include "matchers/limits.h"
#include "matchers/places/ranker.h"

enum { MAX_POINTS = 1000, CANDIDATES = 3, MAX_LEAVING = 3, IN_VIEW_MATCHES = 10 };

#define FAR_SHARE 0.03f    /* of the diagonal, beyond which a track has not stayed */
#define STEP_SHARE 0.5f    /* of a frame's tracks, that stay through a small step */
#define STAYING_SHARE 0.1f /* through several; lower, since such frames cost less than a search */
#define SAME_SHARE 0.35f   /* of a frame's points, for it to add nothing to the newest place */

/* A number here moves only when the slots that it takes in are complete. */
typedef struct {
    atomic_llong first, left, end;
} queue;

/* Its place follows it. */
typedef struct {
    int64_t frame, left_at;
    ps_camera camera;
} slot;

struct ps_loop_finder {
    ps_loops_setup setup;
    queue *queue;
    ps_ranker *ranker;
    int64_t base; /* the place that is the ranker's first */
    int64_t last; /* the frame that was pushed last */
    ps_id_table last_tracks;
    ps_bytes last_keypoints;
    ps_verifier *verifier;
    ps_point_grid grid;
    ps_held_features chosen; /* each one's keypoint is its track */
    ps_bytes place, taken, matches;
};

static size_t slot_size(const ps_loops_setup *setup)
{
    return sizeof(slot) + ps_place_size(ps_round_up(PS_MIN(setup->keypoints, MAX_POINTS), 2));
}

size_t ps_loop_memory_size(const ps_loops_setup *setup)
{
    return sizeof(queue) + setup->config.places * slot_size(setup);
}

static slot *slot_at(const ps_loop_finder *f, int64_t number)
{
    return (void *)((char *)(f->queue + 1) +
                    number % f->setup.config.places * slot_size(&f->setup));
}

static ps_place *place_at(const ps_loop_finder *f, int64_t number)
{
    return (void *)(slot_at(f, number) + 1);
}

static int resume(ps_loop_finder *f, int64_t next_frame, ps_error *error)
{
    const ps_matcher_setup *matcher = &f->setup.matcher;
    queue *q = f->queue;
    while (q->left > q->first && slot_at(f, q->left - 1)->left_at >= next_frame)
        q->left--;
    while (q->end > q->left && slot_at(f, q->end - 1)->frame >= next_frame)
        q->end--;
    f->base = q->first;
    PS_TRY(ps_ranker_create(&f->ranker, matcher->arithmetic.isa, matcher->seed, error));
    for (int64_t number = q->first; number < q->end; number++)
        PS_TRY(ps_ranker_add(f->ranker, place_at(f, number), error));
    return ps_verifier_create(&f->verifier, matcher, f->setup.config.min_matches, error);
}

int ps_loop_finder_create(ps_loop_finder **out, const ps_loops_setup *setup, void *memory,
                          int64_t next_frame, ps_error *error)
{
    ps_loop_finder *f = ps_alloc(1, sizeof *f);
    if (!f)
        return PS_NO_MEMORY(error);
    f->setup = *setup;
    f->queue = memory;
    PS_RETURN_NEW(out, f, ps_loop_finder_destroy, resume(f, next_frame, error));
}

void ps_loop_finder_destroy(ps_loop_finder *f)
{
    if (!f)
        return;
    ps_ranker_destroy(f->ranker);
    ps_verifier_destroy(f->verifier);
    ps_id_table_free(&f->last_tracks);
    ps_bytes_free(&f->last_keypoints);
    ps_point_grid_free(&f->grid);
    ps_held_features_free(&f->chosen);
    ps_bytes_free(&f->place);
    ps_bytes_free(&f->taken);
    ps_bytes_free(&f->matches);
    free(f);
}

bool ps_loop_view_has_changed(const ps_loop_finder *f, const ps_loop_frame *frame)
{
    const ps_keypoint *then = (const void *)f->last_keypoints.data;
    const float far = FAR_SHARE * hypotf((float)frame->extent.width, (float)frame->extent.height);
    int stayed = 0;
    for (int j = 0; f->last_tracks.count && j < frame->count; j++) {
        const int i = ps_id_table_find(&f->last_tracks, frame->tracks[j]);
        stayed += i >= 0 && hypotf(frame->keypoints[j].x - then[i].x,
                                   frame->keypoints[j].y - then[i].y) < far;
    }
    const float least = frame->number == f->last + 1 ? STEP_SHARE : STAYING_SHARE;
    return (float)stayed < least * (float)frame->count;
}

static int keep_tracks(ps_loop_finder *f, const ps_loop_frame *frame, ps_error *error)
{
    f->last = frame->number;
    f->last_tracks.count = 0;
    f->last_keypoints.size = 0;
    ps_bytes_append(&f->last_keypoints, frame->keypoints, frame->count * sizeof *frame->keypoints);
    PS_TRY(ps_bytes_status(&f->last_keypoints, error));
    return ps_id_table_build(&f->last_tracks, frame->tracks, sizeof *frame->tracks, frame->count,
                             error);
}

/* The nearest keypoint on the detection's spot that is not taken, or -1. */
static int keypoint_under(ps_loop_finder *f, const ps_loop_frame *frame,
                          const ps_keypoint *detection)
{
    float least = PS_SAME_SPOT_PIXELS * frame->extent.pixel;
    int nearest = -1;
    const int count = ps_point_grid_within(&f->grid, (ps_point){detection->x, detection->y}, least);
    for (const int *j = f->grid.found; j < f->grid.found + count; j++) {
        const float apart =
            hypotf(frame->keypoints[*j].x - detection->x, frame->keypoints[*j].y - detection->y);
        if (!f->taken.data[*j] && apart < least) {
            least = apart;
            nearest = *j;
        }
    }
    return nearest;
}

static int make_place(ps_loop_finder *f, const ps_loop_frame *frame, ps_place **place,
                      ps_error *error)
{
    const size_t size = ps_descriptor_size(f->setup.matcher.type);
    const int most = PS_MIN(f->setup.keypoints, MAX_POINTS);
    ps_held_features *chosen = &f->chosen;
    PS_TRY(ps_features_hold(chosen, &(ps_features){.count = most}, size, 0, error));
    PS_TRY(ps_point_grid_build(&f->grid, frame->keypoints, sizeof *frame->keypoints, frame->count,
                               error));
    f->taken.size = 0;
    if (!ps_bytes_extend(&f->taken, (size_t)frame->count))
        return PS_NO_MEMORY(error);
    memset(f->taken.data, 0, f->taken.size);
    chosen->count = 0;
    for (int d = 0; d < frame->detections.count && chosen->count < most; d++) {
        ps_keypoint key = frame->detections.keypoints[d];
        const int j = keypoint_under(f, frame, &key);
        if (j < 0)
            continue;
        f->taken.data[j] = true;
        key.x = frame->keypoints[j].x;
        key.y = frame->keypoints[j].y;
        memcpy(chosen->descriptors + chosen->count * size,
               (const char *)frame->detections.descriptors + d * size, size);
        chosen->keypoints[chosen->count] = key;
        chosen->tracks[chosen->count++] = j;
    }
    const ps_features features = ps_features_lend(chosen);
    PS_TRY(ps_place_pack(place, &f->place, &features, f->setup.matcher.type, frame->extent, error));
    for (int k = 0; k < chosen->count; k++)
        (*place)->points[k].index = (uint16_t)chosen->tracks[k];
    return PS_OK;
}

/* If a place is out of view, the camera has been elsewhere since all before it. Leaves those
 * behind, and returns the place's number of matches. */
static int leave_up_to(ps_loop_finder *f, int64_t number, int64_t frame, ps_error *error)
{
    queue *q = f->queue;
    const int matches = ps_verifier_match(f->verifier, place_at(f, number), error);
    for (; matches >= 0 && matches < IN_VIEW_MATCHES && q->left <= number; q->left++)
        slot_at(f, q->left)->left_at = frame;
    return matches;
}

/* Returns the number of matches with the newest place. */
static int leave_behind(ps_loop_finder *f, int64_t frame, ps_error *error)
{
    const queue *q = f->queue;
    const int newest = q->left < q->end ? leave_up_to(f, q->end - 1, frame, error) : 0;
    PS_TRY(newest);
    /* In a small room a wide view stays in sight while the camera goes there and back. */
    if (q->end - q->left > 2)
        PS_TRY(leave_up_to(f, (q->left + q->end) / 2, frame, error));
    for (int k = 0, matches = 0;
         k < MAX_LEAVING && matches < IN_VIEW_MATCHES && q->left < q->end - 1; k++)
        PS_TRY(matches = leave_up_to(f, q->left, frame, error));
    return newest;
}

/* Makes the loop one to this place, if that is better than what it is. */
static int try_place(ps_loop_finder *f, const ps_loop_frame *frame, int64_t number, ps_loop *loop,
                     ps_error *error)
{
    const ps_loops_config *config = &f->setup.config;
    const float points = (float)PS_MIN(f->chosen.count, place_at(f, number)->count);
    const int needed = PS_MAX(PS_MAX(config->min_matches, loop->count + 1),
                              (int)ceilf(config->min_share * points));
    const int matches = ps_verifier_match(f->verifier, place_at(f, number), error);
    if (matches < needed)
        return PS_MIN(matches, PS_OK);
    ps_verification verdict;
    PS_TRY(ps_verifier_fit(f->verifier, (ps_camera[]){slot_at(f, number)->camera, frame->camera},
                           &verdict, error));
    if (!verdict.verified || verdict.count < needed ||
        fmaxf(verdict.zoom, 1 / verdict.zoom) > config->max_zoom)
        return PS_OK;
    f->matches.size = 0;
    ps_bytes_append(&f->matches, verdict.matches, verdict.count * sizeof *verdict.matches);
    *loop = (ps_loop){slot_at(f, number)->frame, (const void *)f->matches.data, verdict.count,
                      verdict.geometry};
    return ps_bytes_status(&f->matches, error);
}

static int by_second(const void *a, const void *b)
{
    return ((const ps_match *)a)->j - ((const ps_match *)b)->j;
}

static int find_loop(ps_loop_finder *f, const ps_loop_frame *frame, const ps_place *place,
                     ps_loop *loop, ps_error *error)
{
    int64_t end = f->queue->left;
    while (!frame->still && end > f->queue->first &&
           frame->number - slot_at(f, end - 1)->frame < f->setup.config.gap)
        end--;
    ps_ranked best[CANDIDATES];
    const int count = ps_ranker_rank(f->ranker, place, end - f->base, best, CANDIDATES, error);
    PS_TRY(count);
    for (int k = 0; k < count; k++)
        PS_TRY(try_place(f, frame, f->base + best[k].place, loop, error));
    if (loop->count)
        qsort(f->matches.data, (size_t)loop->count, sizeof *loop->matches, by_second);
    return PS_OK;
}

static int remember(ps_loop_finder *f, const ps_loop_frame *frame, const ps_place *place,
                    ps_error *error)
{
    queue *q = f->queue;
    if (q->end - q->first == f->setup.config.places) {
        q->left = PS_MAX(q->left, q->first + 1);
        ps_ranker_forget(f->ranker, ++q->first - f->base);
    }
    *slot_at(f, q->end) = (slot){frame->number, .camera = frame->camera};
    memcpy(place_at(f, q->end), place, ps_place_size(place->count));
    q->end++;
    return ps_ranker_add(f->ranker, place, error);
}

int ps_loop_finder_push(ps_loop_finder *f, const ps_loop_frame *frame, ps_loop *loop,
                        ps_error *error)
{
    *loop = (ps_loop){.frame = -1};
    ps_place *place;
    PS_TRY(keep_tracks(f, frame, error));
    PS_TRY(make_place(f, frame, &place, error));
    PS_TRY(ps_verifier_ask(f->verifier, place, error));
    const int shared = leave_behind(f, frame->number, error);
    PS_TRY(shared);
    if (place->count < f->setup.config.min_matches)
        return PS_OK;
    PS_TRY(find_loop(f, frame, place, loop, error));
    return (float)shared < SAME_SHARE * (float)place->count ? remember(f, frame, place, error)
                                                            : PS_OK;
}
