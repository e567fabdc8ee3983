/* Runs the dense search through an invented video, and shows what it does beside the truth. */
#pragma once

#include "learners/dense/footage.h"
#include "matchers/dense/candidate.h"

/* `truth` is where the point is, and `visible` whether it shows there. */
typedef struct {
    void (*candidate)(void *context, const ps_candidate *candidate, ps_point truth, bool visible);
    void *context;
} ps_video_watcher;

/* The seed decides the video, and the points that are followed from its first frame. */
int ps_dense_video_follow(const ps_dense_model *model, const ps_footage *footage, ps_isa isa,
                          uint64_t seed, const ps_video_watcher *watcher, ps_error *error);
