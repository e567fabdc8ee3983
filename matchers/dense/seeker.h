/* Seeks one point in one frame; private to the search. */
#pragma once

#include "descriptors/convnet/inference.h"
#include "matchers/dense/candidate.h"

typedef struct {
    ps_inference *reader;
    float *scores; /* room for one for each middle cell */
    ps_candidate_watcher *watcher;
    void *context;
} ps_seeker;

/* The best of a point's candidates so far. Zero-initialise it. */
typedef struct {
    ps_point place;
    float confidence, precision, nearness;
    float merit; /* a sum of those, by which the best is chosen */
    float scores[PS_SCORES];
    bool aligned; /* its place is that of a patch of birth */
    ps_warp shape;
    ps_candidate_source source;
} ps_finding;

/* Each improves on the finding if it can. The trial has its point, pictures and expected and
 * predicted places. */
void ps_seek_by_flow(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding);
void ps_seek_nearby(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding);
void ps_seek_anywhere(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding);
