/* Positive pairs: two views of one point. */
#pragma once

#include "core/file.h"
#include "detectors/ranking.h"

typedef struct {
    int min_gap, max_gap, coast;
    float min_change, min_motion, share;
} ps_mining_config;

/* Mined patches are this much wider than the network's, at the same resolution, so that
 * augmentation has real pixels to turn and shift into view. */
#define PS_MINED_SPAN 1.75f

static inline int ps_mined_side(int network_side)
{
    return ps_round_up((int)(PS_MINED_SPAN * (float)network_side), 8);
}

/* Where a mined pair came from. It has no padding, and travels between stages as it is. */
typedef struct {
    int64_t track, source;
    int64_t frames[2];
    ps_keypoint keypoints[2];
} ps_pair_origin;

/* What became of a keypoint. It has no padding either. */
typedef struct {
    int64_t track, source;
    float inputs[PS_RANKING_INPUTS];
    float value; /* what ps_ranking_score should have said */
} ps_outcome;

/* Borrowed. */
typedef struct {
    int count;
    const ps_pair_origin *origins;
    const uint8_t *patches; /* two for each pair */
    int outcome_count;
    const ps_outcome *outcomes;
    ps_span frames; /* pairs of them, packed as in learners/adaptation/miner.h */
} ps_mined_pairs;

/* A pair as a trainer takes it. Pairs of one `point` are never each other's negatives. */
typedef struct {
    const uint8_t *patches[2];
    int64_t point;
} ps_pair;

typedef struct {
    ps_pair *pairs;
    int count;
    int side;   /* of the patches */
    float span; /* their width, in standard patches */
} ps_batch;

/* The pixels that a standard patch spans. */
static inline int ps_batch_width(const ps_batch *batch)
{
    return (int)lrintf((float)batch->side / batch->span);
}
