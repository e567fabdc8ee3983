/* Pairs from the far ends of tracks.
 *
 * A chain is the detections that have been linked to one track. Every link is an easy one, and the
 * hard pair comes from the chain: its first patch and a much later one. Both are cut at detections,
 * so a pair shows the errors of place, scale and angle that the detector really makes. A chain
 * offers a pair each time that its length doubles, and when it ends. It outlasts a gap in the
 * track, so a point that is found again is paired across what hid it.
 *
 * The change between two views is 1 - correlation. A pair is given only if it shows a change since
 * the last that was given. For a point that has moved, a little is enough. One that stands still
 * must have changed by much more than it does from frame to frame, which leaves out noise and
 * things that pass, and leaves the light. Its chain keeps its first patch for as long as that is
 * still recognisable, which may be hours.
 *
 * Easy pairs are better than none, so at the end of a clip that has given few, a point that has
 * moved needs much less change. */
#include "learners/pairs/chains.h"

#include <string.h>

#include "descriptors/normalise.h"
#include "detectors/patches.h"

enum { THUMBNAIL = 16, THUMBNAIL_AREA = THUMBNAIL * THUMBNAIL, LONG_TRACK = 10, FEW = 256 };

#define THUMBNAIL_SIGMAS 16.f
#define MAX_STEP 0.3f    /* of change, from one link to the next */
#define MAX_CHANGE 0.7f  /* of a point that stands still, before its chain starts again */
#define SHORT_FACTOR 4.f /* short tracks are many, and would swamp the long ones */
#define FEW_FACTOR 0.05f
#define NOISE_FACTOR 3.f
#define STEP_RATE 0.1f

/* The middle of a patch, small, to compare. */
typedef struct {
    uint8_t as_detected[THUMBNAIL_AREA], as_aligned[THUMBNAIL_AREA];
} thumbnails;

typedef struct {
    int64_t track, linked_at, given_at, due_at;
    ps_pair_origin origin;
    thumbnails last, given;
    uint8_t first[THUMBNAIL_AREA], linked[THUMBNAIL_AREA]; /* as aligned */
    float step;                                            /* a running mean */
    uint8_t patches[];                                     /* the first, then the last */
} chain;

struct ps_chains {
    ps_mining_config config;
    int side;
    float sigmas;
    size_t patch_size;
    int64_t source, given;
    bool lenient;
    chain **items; /* by track */
    size_t count, capacity;
    ps_bytes origins, patches;
};

int ps_chains_create(ps_chains **chains, const ps_mining_config *config, int network_side,
                     int64_t source, ps_error *error)
{
    PS_ALLOC(*chains, 1, error);
    const int side = ps_mined_side(network_side);
    **chains = (ps_chains){*config, side, PS_PATCH_SIGMAS * (float)side / (float)network_side,
                           (size_t)side * side, .source = source};
    return PS_OK;
}

void ps_chains_destroy(ps_chains *chains)
{
    if (!chains)
        return;
    for (size_t i = 0; i < chains->count; i++)
        free(chains->items[i]);
    free(chains->items);
    ps_bytes_free(&chains->origins);
    ps_bytes_free(&chains->patches);
    free(chains);
}

static float change(const uint8_t *a, const uint8_t *b)
{
    float first[THUMBNAIL_AREA], second[THUMBNAIL_AREA];
    ps_patch_normalise(a, THUMBNAIL_AREA, first);
    ps_patch_normalise(b, THUMBNAIL_AREA, second);
    return 1 - ps_dot(first, second, THUMBNAIL_AREA) / THUMBNAIL_AREA;
}

static bool has_moved(const ps_chains *chains, const chain *c)
{
    const ps_keypoint *ends = c->origin.keypoints;
    /* Detections of a large blob wander by themselves. */
    return hypotf(ends[1].x - ends[0].x, ends[1].y - ends[0].y) >=
           chains->config.min_motion * fmaxf(1, ends[0].sigma / 2);
}

static void offer(ps_chains *chains, chain *c)
{
    const ps_mining_config *config = &chains->config;
    const int64_t *frames = c->origin.frames, since = frames[1] - c->given_at;
    if (!since || frames[1] - frames[0] < config->min_gap)
        return;
    if (has_moved(chains, c)
            ? change(c->given.as_detected, c->last.as_detected) <
                  config->min_change * (since < LONG_TRACK ? SHORT_FACTOR : 1) *
                      (chains->lenient ? FEW_FACTOR : 1)
            : since < LONG_TRACK || change(c->given.as_aligned, c->last.as_aligned) <
                                        SHORT_FACTOR * config->min_change + NOISE_FACTOR * c->step)
        return;
    ps_bytes_append(&chains->origins, &c->origin, sizeof c->origin);
    ps_bytes_append(&chains->patches, c->patches, 2 * chains->patch_size);
    c->given = c->last;
    c->given_at = frames[1];
    chains->given++;
}

static void record_last(const ps_chains *chains, chain *c, const ps_sighted_frame *frame,
                        const ps_keypoint *key)
{
    c->origin.keypoints[1] = *key;
    c->origin.frames[1] = frame->number;
    memcpy(c->last.as_aligned, c->linked, THUMBNAIL_AREA);
    ps_cut_patch(frame->space, key, THUMBNAIL_SIGMAS, THUMBNAIL, c->last.as_detected);
    ps_cut_patch(frame->space, key, chains->sigmas, chains->side, c->patches + chains->patch_size);
}

static void start_from_last(const ps_chains *chains, chain *c)
{
    c->origin.keypoints[0] = c->origin.keypoints[1];
    c->origin.frames[0] = c->given_at = c->origin.frames[1];
    c->due_at = c->given_at + PS_MIN(2 * chains->config.min_gap, chains->config.max_gap);
    c->given = c->last;
    memcpy(c->first, c->last.as_aligned, THUMBNAIL_AREA);
    memcpy(c->patches, c->patches + chains->patch_size, chains->patch_size);
}

static chain *start(ps_chains *chains, const ps_sighted_frame *frame, const ps_sighting *seen)
{
    chain *c = malloc(sizeof *c + 2 * chains->patch_size);
    chains->patches.failed |= !c;
    if (!c)
        return NULL;
    *c = (chain){seen->track, frame->number,
                 .origin = {.track = seen->point, .source = chains->source}};
    ps_cut_patch(frame->space, &seen->aligned, THUMBNAIL_SIGMAS, THUMBNAIL, c->linked);
    record_last(chains, c, frame, seen->detected);
    start_from_last(chains, c);
    return c;
}

static void extend(ps_chains *chains, chain *c, const ps_sighted_frame *frame,
                   const ps_sighting *seen)
{
    const int64_t *frames = c->origin.frames, now = frame->number, length = now - frames[0],
                  max_gap = chains->config.max_gap;
    uint8_t thumbnail[THUMBNAIL_AREA];
    ps_cut_patch(frame->space, &seen->aligned, THUMBNAIL_SIGMAS, THUMBNAIL, thumbnail);
    /* A patch is wider than the tracker's template, and something may have come into its rim. */
    const float step = change(thumbnail, c->linked);
    if (step > MAX_STEP)
        return;
    memcpy(c->linked, thumbnail, THUMBNAIL_AREA);
    c->step += (step - c->step) * fmaxf(STEP_RATE, 1 / (float)length);
    c->linked_at = now;
    /* Any link may prove the last, but in a long track one a little earlier is as good. */
    if (now >= c->due_at || now - frames[1] > length / 8)
        record_last(chains, c, frame, seen->detected);
    if (now < c->due_at)
        return;
    offer(chains, c);
    c->due_at = length < max_gap ? frames[0] + PS_MIN(2 * length, max_gap) : now + max_gap;
    if (length >= max_gap && (has_moved(chains, c) || change(c->first, c->linked) > MAX_CHANGE))
        start_from_last(chains, c);
}

/* Past the border a patch has only streaks, which teach nothing about any scene. */
static bool is_inside(const ps_sighted_frame *frame, const ps_keypoint *key)
{
    const float reach = PS_PATCH_SIGMAS / 2 * key->sigma;
    return fminf(key->x, (float)frame->width - 1 - key->x) >= reach &&
           fminf(key->y, (float)frame->height - 1 - key->y) >= reach;
}

/* Returns the chain if it goes on. It ends with its track, so the tracker's limit on lost tracks
 * also bounds the chains' memory. */
static chain *keep_or_end(ps_chains *chains, chain *c, const ps_sighted_frame *frame)
{
    if (frame && frame->number - c->linked_at <= chains->config.coast &&
        ps_tracker_remembers(frame->tracker, c->track))
        return c;
    offer(chains, c);
    free(c);
    return NULL;
}

int ps_chains_push(ps_chains *chains, const ps_sighted_frame *frame, ps_mined_pairs *pairs,
                   ps_error *error)
{
    const int count = frame ? frame->count : 0;
    chains->origins.size = chains->patches.size = 0;
    chains->lenient = !frame && chains->given < FEW;
    if (!ps_grow(&chains->items, &chains->capacity, chains->count + count + 1, sizeof(chain *)))
        return PS_NO_MEMORY(error);
    /* Merges the chains with the sightings; both are in the order of their tracks. */
    chain **old = memmove(chains->items + count, chains->items, chains->count * sizeof(chain *)),
          **end = old + chains->count, **kept = chains->items;
    for (int i = 0; i < count; i++) {
        const ps_sighting *seen = &frame->sightings[i];
        while (old < end && (*old)->track < seen->track)
            kept += (*kept = keep_or_end(chains, *old++, frame)) != NULL;
        if (!seen->detected || !is_inside(frame, seen->detected))
            continue;
        if (old < end && (*old)->track == seen->track)
            extend(chains, *old, frame, seen);
        else
            kept += (*kept = start(chains, frame, seen)) != NULL;
    }
    while (old < end)
        kept += (*kept = keep_or_end(chains, *old++, frame)) != NULL;
    chains->count = (size_t)(kept - chains->items);
    pairs->count = (int)(chains->origins.size / sizeof(ps_pair_origin));
    pairs->origins = (const void *)chains->origins.data;
    pairs->patches = chains->patches.data;
    return chains->origins.failed || chains->patches.failed ? PS_NO_MEMORY(error) : PS_OK;
}
