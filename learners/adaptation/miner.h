/* Mines one video for pairs of frames: for the dense net to train on, for its gate, and for the
 * verdict. They are packed in bytes, which travel between stages as they are. */
#pragma once

#include "learners/adaptation/frame_pair.h"
#include "learners/dense/stretch.h"
#include "learners/pairs/reservoir.h"

typedef struct ps_frame_miner ps_frame_miner;

/* Unless `for_training`, it mines only the frames that are held out for the verdict. */
int ps_frame_miner_create(ps_frame_miner **miner, int64_t source, bool for_training, ps_isa isa,
                          ps_error *error);
void ps_frame_miner_destroy(ps_frame_miner *miner);

/* Takes the next frame, or NULL at the end. It uses the colours, if those have pixels. What it
 * gives is valid until the next call. */
int ps_frame_miner_push(ps_frame_miner *miner, const ps_image *grey, const ps_image *colour,
                        const ps_mask *mask, ps_span *packed, ps_error *error);

typedef struct {
    ps_frame_pair frames;
    int64_t source;
    ps_use use;
    int gap;        /* in frames */
    ps_span packed; /* this one alone */
} ps_mined_frames;

/* Checks the first of some packed pairs, and takes it off them. Its matches are in `storage`. */
int ps_mined_frames_next(ps_span *packed, ps_mined_frames *mined, ps_bytes *storage,
                         ps_error *error);
