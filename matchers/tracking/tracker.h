/* Follows points through a sequence of frames, and matches each frame with its reference. */
#pragma once

#include "detectors/extractor.h"
#include "matchers/matcher.h"

typedef struct {
    bool align;
    int keyframe_interval;
    float refill, memory;
} ps_tracker_config;

/* Whether a frame is sure to be a keyframe, so that its features can be made in advance. */
static inline bool ps_keyframe_is_due(const ps_tracker_config *config, int64_t number, bool still)
{
    return !config->align || still || number % config->keyframe_interval == 0;
}

typedef enum {
    PS_REFERENCE_PREVIOUS,
    PS_REFERENCE_FIRST, /* the first frame since the last restart */
    PS_REFERENCE_FIXED, /* the very first frame, through every restart */
} ps_reference_mode;

typedef struct {
    ps_tracker_config config;
    /* Its patch_side is the model's. */
    ps_matcher_setup matcher;
    ps_detector_config detector;
    ps_reference_mode mode;
    bool keeps_patches; /* the weights may change, or an RBM scores; features then have patches */
    bool describes;     /* the caller wants a descriptor and a patch for each keypoint */
} ps_tracker_setup;

typedef struct {
    int64_t number;
    double time;      /* in seconds */
    bool still;       /* it is a photograph, and may be far from the last */
    ps_image picture; /* without alignment, only its size is used */
    const ps_mask *mask;
    /* What the extractor and the describer make of the picture, for a keyframe that is due; or
     * NULL, which leaves that work to the tracker. Without alignment every frame needs them.
     * With `space`, the picture's scale space, they need have only keypoints. */
    const ps_features *features;
    int turns; /* the right angles, clockwise, by which the picture was turned to be upright */
    const ps_scale_space *space;
} ps_frame;

/* How a keypoint came to be in its frame. */
enum {
    PS_DETECTED, /* it starts a track */
    PS_MATCHED,  /* by its descriptor */
    PS_GROWN,    /* aligned from where the matches around it put it */
    PS_TRACKED,  /* aligned from the frame before */
    PS_FOUND_AGAIN,
    PS_WAYS_FOUND
};

/* Its arrays are valid until the next frame. */
typedef struct {
    int64_t reference;    /* or -1 */
    ps_features features; /* with descriptors and patches only if the setup asks for them */
    const int64_t *tracks;
    const ps_match *matches;
    int match_count;
    ps_geometry geometry;
    int64_t next_track;       /* the least id that was never used */
    const uint8_t *how_found; /* for each keypoint */
} ps_frame_matches;

typedef struct ps_tracker ps_tracker;

int ps_tracker_create(ps_tracker **tracker, const ps_tracker_setup *setup, ps_error *error);
void ps_tracker_destroy(ps_tracker *tracker);

/* Both are borrowed, and the scorer may be NULL. If the weights have `changed`, what the tracker
 * holds is described again, so that two versions are never compared. */
void ps_tracker_use(ps_tracker *tracker, ps_describer *describer, ps_scorer *scorer, bool changed);

/* The next frame starts another video. Track ids are not reused. */
void ps_tracker_restart(ps_tracker *tracker);

int ps_tracker_push(ps_tracker *tracker, const ps_frame *frame, ps_frame_matches *result,
                    ps_error *error);

/* Whether a track is in view, or is lost and may yet come back. Only with alignment. */
bool ps_tracker_remembers(const ps_tracker *tracker, int64_t track);

/* These two take up an interrupted sequence. No id under `next_track` is given from now on. */
void ps_tracker_skip_to(ps_tracker *tracker, int64_t next_track);

/* In place of pushing the last frame that was reported: gives it the points that it had. */
int ps_tracker_restore(ps_tracker *tracker, const ps_frame *frame, const ps_keypoint *keypoints,
                       const int64_t *tracks, int count, ps_error *error);
