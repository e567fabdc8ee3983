/* All that the tracker's steps know of the frame in hand; private to this folder. tracker.c sets it
 * up, and tells the order of the steps. */
#pragma once

#include "matchers/alignment/overlays.h"
#include "matchers/matcher.h"
#include "matchers/tracking/detections.h"
#include "matchers/tracking/store.h"

/* A frame that has been reported, and that later ones are matched against. */
typedef struct {
    const ps_pyramid *pyramid; /* NULL if nothing is aligned */
    ps_held_features features;
    ps_track **tracks; /* of each keypoint */
    size_t capacity;
    ps_camera camera;
    int64_t area; /* in pixels */
    bool has_rotation;
    ps_matrix3 rotation; /* that its frame came with */
} ps_reference;

static inline ps_view ps_reference_view(const ps_reference *reference)
{
    return (ps_view){reference->pyramid, reference->features.keypoints, reference->features.count};
}

typedef struct {
    const ps_frame *frame;
    const ps_pyramid *pyramid; /* the frame's one pyramid, or NULL if nothing is aligned */
    float pixel;               /* of detection, in the frame's own */
    bool is_regular;           /* a photograph, or at the interval; see needs_keyframe */
    bool is_due;               /* a keyframe in any case, and detected and described whole */
    ps_matcher_config config;  /* with this frame's cameras, and the tolerance in its pixels */
    uint64_t seed;
    /* Each may be NULL. The anchor is a reference that lasts: the first frame of a video, or a
     * given picture. If there is one, the frame's matches are with it. */
    const ps_reference *previous, *anchor;

    ps_track_store *store;
    ps_detections *detections;
    ps_matcher *matcher;
    ps_dense_search *search; /* stepped to this frame, if the tracks are to use it; or NULL */

    /* What the steps find, beside what they note in each track. */
    ps_field *motion; /* from the keypoints of the previous frame */
    ps_geometry geometry;
} ps_step;

/* The settings for a step that leaves geometry to the neighbours, or to a later step. */
static inline ps_matcher_config ps_without_geometry(ps_matcher_config config)
{
    config.geometry = PS_GEOMETRY_NONE;
    return config;
}
