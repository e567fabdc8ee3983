/* Cuts what the dense net trains on from two frames of real footage. */
#pragma once

#include "learners/dense/pair.h"
#include "learners/pairs/reservoir.h"
#include "matchers/alignment/warp.h"

/* How a pair was cut. */
typedef struct {
    ps_warp warps[2];              /* from each view, with its middle as the origin, to its frame */
    int sources[PS_DENSE_MATCHES]; /* of its matches, among those of the frames */
} ps_cut;

/* Whether a place in a view's frame lies well outside that view. */
bool ps_cut_leaves_out(const ps_cut *cut, int view, ps_point place);

/* Cuts a pair to train on around one of the matches, with as many of those nearest to it as fit. */
ps_cut ps_frame_pair_cut(const ps_frame_pair *frames, int match, ps_dense_pair *pair,
                         ps_random *random);

static inline ps_frame_pair ps_frame_pair_of(const ps_dense_pair *pair)
{
    enum { SIDE = PS_DENSE_CROP, STRIDE = 3 * SIDE };
    return (ps_frame_pair){
        {{pair->views[0], SIDE, SIDE, STRIDE}, {pair->views[1], SIDE, SIDE, STRIDE}},
        pair->matches,
        pair->count};
}

/* For one that comes from outside. */
int ps_frame_pair_check(const ps_frame_pair *frames, ps_error *error);

/* A cut pair as a reservoir holds it, and as a learner's folder stores it. */
typedef struct {
    ps_dense_pair pair;
    float error; /* as ps_jump_error gave it when it came */
} ps_crop;

_Static_assert(sizeof(ps_crop) == 100552, "another layout needs another version of the format");

int ps_crops_create(ps_reservoir **crops, int capacity, ps_error *error);
int ps_crops_restore(ps_reservoir *crops, const ps_tensors *tensors, const char *prefix,
                     ps_random *random, ps_error *error);
