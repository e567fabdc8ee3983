/* Mines one video, with no labels: for positive pairs, and for the outcomes of keypoints. */
#pragma once

#include "learners/pairs/pair.h"
#include "matchers/tracking/tracker.h"

/* Whether a frame of a video is mined beside matching. A run's first frames all are, so that
 * training starts soon. The later ones come in unbroken runs, because tracks need small steps. */
static inline bool ps_mining_is_due(const ps_mining_config *config, int64_t frame)
{
    enum { FIRST_FRAMES = 300, RUN = 30 };
    return frame < FIRST_FRAMES || frame % (int64_t)lrintf(RUN / config->share) < RUN;
}

typedef struct ps_miner ps_miner;

/* `user` is the setup of the user's own tracker, whose model is the one that training starts from.
 * Detections are ranked by that model, which is borrowed, and patches are ps_mined_side of its own
 * wide. If it has a dense model, frames are mined for that to train on too. `source` is copied to
 * each pair's origin. */
int ps_miner_create(ps_miner **miner, const ps_mining_config *config, const ps_tracker_setup *user,
                    int64_t source, ps_error *error);
void ps_miner_destroy(ps_miner *miner);

/* Takes the next frame, whose number and time it ignores. Any keypoints that come with it must be
 * ranked as the miner would. What it gives is valid until the next call. */
int ps_miner_push(ps_miner *miner, const ps_frame *frame, ps_mined_pairs *pairs, ps_error *error);

/* Ends every track, as the end of the video does. */
int ps_miner_flush(ps_miner *miner, ps_mined_pairs *pairs, ps_error *error);
