/* The tracker's insides, shared by its files:
 *
 *     tracker.c    the order of the steps, and what is reported
 *     motion.c     following tracks from one frame of a video to the next
 *     keyframe.c   detections: matching across a jump, and starting tracks
 *     recovery.c   lost tracks */
#pragma once

#include "matchers/alignment/growth.h"
#include "matchers/tracking/sequence.h"
#include "matchers/tracking/track.h"

/* A frame that later ones are matched against. */
typedef struct {
    ps_pyramid pyramid;
    ps_held_features features; /* as they were reported */
    ps_track **tracks;         /* of each keypoint */
    size_t capacity;
    bool valid;
} ps_reference;

/* The detections of the frame in hand. */
typedef struct {
    bool detected, has_space; /* the second: the extractor holds this frame's scale space */
    ps_held_features features;
    bool *described;
    size_t capacity;
} ps_keyframe;

/* Enough for a block to get huge pages. With small ones, nearly every track would miss the TLB. */
enum { PS_BLOCK_TRACKS = 576 };

/* The tracks' looks follow it in memory. */
typedef struct ps_track_block {
    struct ps_track_block *next;
    ps_track tracks[PS_BLOCK_TRACKS];
} ps_track_block;

struct ps_tracker {
    ps_tracker_setup setup;
    ps_sequence *sequence; /* does all the work without alignment */
    size_t descriptor_size, patch_size;
    ps_extractor extractor;
    ps_matcher *matcher;
    ps_describer *describer;
    bool scores;

    ps_track_block *blocks;
    ps_track **tracks;              /* by id; past `count`, spare ones */
    int count, allocated, refilled; /* the last: those in view after the last keyframe */
    size_t capacity;
    int64_t next_track;
    ps_reference now, previous, anchor;
    struct {
        ps_camera camera;
        int64_t area;
    } last_reference; /* of the frame that the next is matched against */

    /* Of the frame in hand. */
    const ps_frame *frame;
    ps_matcher_config config; /* with the tolerance in its pixels */
    uint64_t seed;
    ps_keyframe keyframe;
    ps_field field, other; /* from the previous frame, by its keypoints; and scratch */
    ps_field returned;     /* from where tracks were expected to where the descriptor found them */
    ps_geometry geometry;
    ps_point_grid grid;
    ps_bytes scratch, matches, how_found;
};

static inline ps_view ps_reference_view(const ps_reference *reference)
{
    return (ps_view){&reference->pyramid, reference->features.keypoints, reference->features.count};
}

/* The settings for a step that leaves geometry to the neighbours, or to a later step. */
static inline ps_matcher_config ps_without_geometry(ps_matcher_config config)
{
    config.geometry = PS_GEOMETRY_NONE;
    return config;
}

/* Fills tracker->field and tracker->geometry by optical flow and alignment. */
int ps_follow_tracks(ps_tracker *tracker, const ps_matcher_config *config, ps_error *error);

/* Detects keypoints, unless that has been done. */
int ps_keyframe_detect(ps_tracker *tracker, ps_error *error);

/* Adds to a field from a reference what the descriptor and growth can find. */
int ps_keyframe_match(ps_tracker *tracker, const ps_reference *reference,
                      const ps_matcher_config *config, ps_field *field, ps_geometry *geometry,
                      ps_error *error);

/* Marks the detections that a visible track lies on as `continued`, and describes the others. */
int ps_keyframe_find_gaps(ps_tracker *tracker, ps_error *error);

/* Starts tracks on those others, up to the budget. */
int ps_keyframe_fill_gaps(ps_tracker *tracker, int visible, ps_error *error);

/* Describes some of a frame's points, those that are not yet `done`, from the frame in hand. */
int ps_describe_missing(ps_tracker *tracker, ps_held_features *features, const bool *done,
                        ps_error *error);

/* A new track, last in the list, with the appearance of a described point; or NULL. */
ps_track *ps_add_track(ps_tracker *tracker, int64_t id, const ps_held_features *features,
                       int index);

/* Copies the descriptors of tracks, and their patches, for the matcher. */
int ps_gather_tracks(ps_tracker *tracker, ps_track *const *tracks, int count, ps_features *features,
                     ps_error *error);

/* Moves the tracks with the scene, by tracker->field, before that is applied to them. */
int ps_carry_tracks(ps_tracker *tracker, ps_error *error);

/* Looks for lost tracks where they should be; and among the gaps of a keyframe. */
void ps_recover_by_prediction(ps_tracker *tracker);
int ps_recover_by_descriptor(ps_tracker *tracker, ps_error *error);

/* Drops the lost tracks that are too old, or too many. */
void ps_forget_tracks(ps_tracker *tracker);
