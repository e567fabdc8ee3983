/* The store of tracks, which alone gives out ids and takes them back. Every track has one life:
 *
 *     started --> visible <--> lost --> forgotten
 *
 * Each frame begins with all tracks unseen. The tracker's steps see some of them, in whatever way
 * suits the frame, and start new ones. The rest then age. */
#pragma once

#include "matchers/features.h"
#include "matchers/tracking/track.h"

/* Zero-initialise all but the sizes. A track keeps its address until it is forgotten. */
typedef struct {
    size_t descriptor_size, patch_size; /* of each track's appearance; the second may be 0 */
    ps_track **tracks;                  /* by id; past `count`, spare ones */
    int count, allocated;
    size_t capacity;
    int64_t next_id; /* the least that was never used */
    struct ps_track_block *blocks;
} ps_track_store;

/* When a lost track is forgotten: once it has missed both so many frames and so many seconds, or
 * when there are more than `most` and it is among those that were seen least. */
typedef struct {
    int frames;
    double seconds;
    int most;
} ps_track_memory;

void ps_store_free(ps_track_store *store);

/* Starts a track on a described point, with a template unless the pyramid is NULL. An `id` of -1
 * asks for a new one. Returns NULL if there is no memory. */
ps_track *ps_store_start(ps_track_store *store, int64_t id, const ps_pyramid *pyramid,
                         const ps_held_features *features, int index);

/* The track with this id, or NULL. */
ps_track *ps_store_find(const ps_track_store *store, int64_t id);

void ps_store_begin_frame(ps_track_store *store);

/* A track that is `tolerance` pixels from its birthplace has moved. */
void ps_store_age(ps_track_store *store, double time, float tolerance);
void ps_store_forget(ps_track_store *store, double time, ps_track_memory memory);

/* Forgets every track; with `keeps_anchor`, all but those of the anchor. */
void ps_store_clear(ps_track_store *store, bool keeps_anchor);

/* Copy a descriptor and its patch from a point to a track, and back. */
void ps_track_take_appearance(ps_track *track, const ps_held_features *features, int index);
void ps_track_give_appearance(const ps_track *track, ps_held_features *features, int index);

/* Copies the last keypoints and the appearances of some tracks, for the matcher. */
int ps_store_gather(const ps_track_store *store, ps_track *const *tracks, int count,
                    ps_held_features *features, ps_error *error);
