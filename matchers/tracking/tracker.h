/* The tracker: takes one frame after another, and gives the whole result of each. The match stage,
 * the library, the miner and the live page all call this. */
#pragma once

#include "matchers/tracking/setup.h"

/* A keyframe is a frame in which keypoints are detected. It is due if it is sure to be detected and
 * described whole, so that its features can be made in advance. The tracker adds others itself. */
bool ps_keyframe_is_due(const ps_tracker_config *config, int64_t number, bool still);

/* Its arrays are valid until the next frame. */
typedef struct {
    ps_features features; /* descriptors and patches are NULL unless the setup calls for them */
    const int64_t *tracks;
    const uint8_t *how_found;         /* for each keypoint */
    const ps_covariance *covariances; /* likewise; NaN if nothing is aligned */
    int64_t next_track;               /* the least id that was never used */

    int64_t reference; /* or -1 */
    const ps_keypoint *reference_keypoints;
    const ps_match *matches;
    int match_count;
    ps_geometry geometry;
    ps_stereo_result stereo;

    const ps_followed *targets; /* by id */
    int target_count;
    ps_loop loop;
    bool is_view; /* it was chosen, and so is described */
} ps_frame_result;

typedef struct ps_tracker ps_tracker;

size_t ps_tracker_places_size(const ps_tracker_setup *setup);

int ps_tracker_create(ps_tracker **tracker, const ps_tracker_setup *setup, ps_error *error);
void ps_tracker_destroy(ps_tracker *tracker);

int ps_tracker_push(ps_tracker *tracker, const ps_frame *frame, ps_frame_result *result,
                    ps_error *error);

/* Takes other weights of the same shapes, which are borrowed until the next. What the tracker holds
 * is described again, so that two versions are never compared. It must keep patches. After a
 * failure it has the weights that it had. */
int ps_tracker_adopt(ps_tracker *tracker, const ps_model *model, const ps_model *rbm,
                     ps_error *error);

/* Likewise for the dense model, of a tracker that has one. */
int ps_tracker_adopt_dense(ps_tracker *tracker, const ps_dense_model *dense, ps_error *error);

/* The next frame starts another video. Track ids are not reused, and targets are sought again. */
void ps_tracker_restart(ps_tracker *tracker);

/* Lends the detections of the frame that was pushed last, keyframe or not, and its scale space.
 * That frame must still be valid, and the config must say `lends_detections`. Returns their number.
 */
int ps_tracker_detections(ps_tracker *tracker, const ps_keypoint **keypoints,
                          const ps_scale_space **space, ps_error *error);

/* Whether a track is in view, or is lost and may yet come back. */
bool ps_tracker_remembers(const ps_tracker *tracker, int64_t track);

/* The rest take up an interrupted sequence. No id under `next_track` is given from now on. */
void ps_tracker_skip_to(ps_tracker *tracker, int64_t next_track);

/* First come the frames that had queries, of which only the number and the pictures are used. */
int ps_tracker_recall(ps_tracker *tracker, const ps_frame *frame, ps_error *error);

/* In place of pushing a frame that was reported before: first the anchor, if there is one, with no
 * `tracks`; and then the last frame, whose `features` are the keypoints that it had, with their
 * tracks. */
int ps_tracker_restore(ps_tracker *tracker, const ps_frame *frame, const int64_t *tracks,
                       ps_error *error);

/* Puts the targets where they were last reported. `exactly` says that this was in the frame that
 * has just been restored; otherwise they are hidden until they are found. */
int ps_tracker_resume_targets(ps_tracker *tracker, const ps_followed *states, bool exactly,
                              ps_error *error);
