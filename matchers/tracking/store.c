#include "matchers/tracking/store.h"

#include <string.h>

/* Enough for a block to get huge pages. With small ones, nearly every track would miss the TLB. */
enum { BLOCK_TRACKS = 1280, CACHE_LINE = 64 };
/* A rank for each power of two of sightings, between those of ended and of lasting tracks. */
enum { ENDED = 0, LASTING = 32 };

/* The tracks' looks follow it in memory. */
struct ps_track_block {
    struct ps_track_block *next;
    _Alignas(CACHE_LINE) ps_track tracks[BLOCK_TRACKS];
};

void ps_store_free(ps_track_store *s)
{
    for (struct ps_track_block *block = s->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(s->tracks);
}

static bool add_block(ps_track_store *s)
{
    const size_t look_size = (size_t)ps_round_up(
        (int)(sizeof(ps_track_look) + s->descriptor_size + s->patch_size), CACHE_LINE);
    struct ps_track_block *block;
    if (!ps_grow(&s->tracks, &s->capacity, (size_t)s->allocated + BLOCK_TRACKS,
                 sizeof(ps_track *)) ||
        !(block = ps_alloc(1, sizeof *block + BLOCK_TRACKS * look_size)))
        return false;
    block->next = s->blocks;
    s->blocks = block;
    for (int k = 0; k < BLOCK_TRACKS; k++) {
        block->tracks[k].look = (void *)((char *)(block + 1) + k * look_size);
        s->tracks[s->allocated++] = &block->tracks[k];
    }
    return true;
}

/* How many tracks have a lower id. */
static int position_of(const ps_track_store *s, int64_t id)
{
    int low = 0;
    for (int high = s->count; low < high;) {
        const int middle = (low + high) / 2;
        if (s->tracks[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ps_track *ps_store_find(const ps_track_store *s, int64_t id)
{
    const int at = position_of(s, id);
    return at < s->count && s->tracks[at]->id == id ? s->tracks[at] : NULL;
}

ps_track *ps_store_start(ps_track_store *s, int64_t id, const ps_pyramid *pyramid,
                         const ps_held_features *features, int index)
{
    if (s->count == s->allocated && !add_block(s))
        return NULL;
    ps_track *track = s->tracks[s->count];
    const int at = id < 0 ? s->count : position_of(s, id);
    memmove(s->tracks + at + 1, s->tracks + at, (s->count++ - at) * sizeof(ps_track *));
    s->tracks[at] = track;
    const ps_keypoint *key = &features->keypoints[index];
    *track = (ps_track){id < 0 ? s->next_id++ : id, track->look, .birthplace = {key->x, key->y},
                        .how_found = PS_DETECTED,   .index = -1, .match.i = -1};
    ps_track_put(track, pyramid, key);
    ps_track_take_appearance(track, features, index);
    return track;
}

void ps_store_begin_frame(ps_track_store *s)
{
    for (int i = 0; i < s->count; i++) {
        ps_track *track = s->tracks[i];
        track->visible = false;
        track->how_found = PS_FOUND_AGAIN; /* unless the step that sees it knows better */
        track->match.i = -1;
    }
}

void ps_store_age(ps_track_store *s, double time, float tolerance)
{
    for (int i = 0; i < s->count; i++) {
        ps_track *track = s->tracks[i];
        if (!track->visible) {
            track->missed += track->missed < INT32_MAX;
            track->index = -1;
            continue;
        }
        track->has_velocity &= !track->missed;
        track->has_moved |= ps_apart(track->warp.centre, track->birthplace) >= tolerance;
        track->sightings += track->sightings < INT32_MAX / 2;
        track->seen_at = time;
        track->missed = 0;
        track->carried = 0;
        track->unplaced = track->ended = false;
    }
}

/* Tracks that were seen longer are forgotten last. */
static int rank_of(const ps_track *track)
{
    if (track->visible || track->anchored)
        return LASTING;
    return track->ended ? ENDED : ilogb(1.0 + track->sightings);
}

/* Drops so many tracks of each rank, the oldest first. Their memory becomes spare. */
static void drop(ps_track_store *s, int counts[LASTING + 1])
{
    int kept = 0;
    for (int i = 0; i < s->count; i++) {
        ps_track *track = s->tracks[i];
        if (counts[rank_of(track)]-- > 0) {
            if (track->dense)
                ps_dense_search_remove(track->dense);
            continue;
        }
        s->tracks[i] = s->tracks[kept];
        s->tracks[kept++] = track;
    }
    s->count = kept;
}

void ps_store_forget(ps_track_store *s, double time, ps_track_memory memory)
{
    int counts[LASTING + 1] = {0}, room = memory.most;
    for (int i = 0; i < s->count; i++) {
        ps_track *track = s->tracks[i];
        track->ended |= track->missed > memory.frames && time - track->seen_at > memory.seconds;
        counts[rank_of(track)]++;
    }
    counts[LASTING] = 0;
    for (int rank = LASTING - 1; rank > ENDED; rank--) {
        const int kept = PS_MIN(counts[rank], room);
        counts[rank] -= kept;
        room -= kept;
    }
    drop(s, counts);
}

void ps_store_clear(ps_track_store *s, bool keeps_anchor)
{
    for (int i = 0; i < s->count; i++) {
        ps_track *track = s->tracks[i];
        track->anchored &= keeps_anchor;
        track->ended = track->unplaced = true;
        track->visible = false;
    }
    drop(s, (int[LASTING + 1]){[ENDED] = s->count});
}

void ps_track_take_appearance(ps_track *track, const ps_held_features *features, int index)
{
    memcpy(mempcpy(track->look->appearance, ps_descriptor_at(features, index),
                   features->descriptor_size),
           ps_patch_at(features, index), features->patch_size);
}

void ps_track_give_appearance(const ps_track *track, ps_held_features *features, int index)
{
    const uint8_t *appearance = track->look->appearance;
    memcpy(ps_descriptor_at(features, index), appearance, features->descriptor_size);
    memcpy(ps_patch_at(features, index), appearance + features->descriptor_size,
           features->patch_size);
}

int ps_store_gather(const ps_track_store *s, ps_track *const *tracks, int count,
                    ps_held_features *features, ps_error *error)
{
    PS_TRY(ps_features_hold(features, &(ps_features){.count = count}, s->descriptor_size,
                            s->patch_size, error));
    for (int i = 0; i < count; i++) {
        features->keypoints[i] = tracks[i]->key;
        ps_track_give_appearance(tracks[i], features, i);
    }
    return PS_OK;
}
