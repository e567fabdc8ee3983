/* Mines one video, with no labels: for positive pairs, and for the outcomes of keypoints. */
#pragma once

#include "learners/pairs/pair.h"
#include "matchers/tracking/tracker.h"

typedef struct {
    int min_gap, max_gap, coast;
    float min_change, min_motion, share;
} ps_mining_config;

/* Whether a frame of a video is mined beside matching. A run's first frames all are, so that
 * training starts soon. The later ones come in unbroken runs, because tracks need small steps. */
static inline bool ps_mining_is_due(const ps_mining_config *config, int64_t frame)
{
    enum { FIRST_FRAMES = 300, RUN = 30 };
    return frame < FIRST_FRAMES || frame % (int64_t)lrintf(RUN / config->share) < RUN;
}

typedef struct ps_miner ps_miner;

typedef struct {
    ps_mining_config config;
    ps_tracker_setup tracker; /* of which the miner uses the sizes, the tolerance and the seed */
} ps_miner_setup;

/* Patches are ps_mined_side(tracker.matcher.patch_side) wide. `source` is copied to each pair's
 * origin. */
int ps_miner_create(ps_miner **miner, const ps_miner_setup *setup, int64_t source, ps_error *error);
void ps_miner_destroy(ps_miner *miner);

/* Takes the next frame, with its scale space and the keypoints that were detected in it. What it
 * gives is valid until the next call. */
int ps_miner_push(ps_miner *miner, const ps_image *picture, const ps_scale_space *space,
                  const ps_keypoint *keypoints, int count, ps_mined_pairs *pairs, ps_error *error);

/* Ends every track, as the end of the video does. */
int ps_miner_flush(ps_miner *miner, ps_mined_pairs *pairs, ps_error *error);
