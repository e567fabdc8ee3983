/* Seeks one point in one frame; private to the search. */
#pragma once

#include "descriptors/convnet/inference.h"
#include "matchers/dense/candidate.h"

typedef struct {
    ps_inference *reader;
    float *scores; /* room for one for each coarse cell */
    ps_candidate_watcher *watcher;
    void *context;
} ps_seeker;

/* The best of a point's candidates so far. Zero-initialise it. */
typedef struct {
    ps_point place;
    float confidence, precision;
    ps_warp shape;
    bool far; /* it was found by a search of the whole picture */
} ps_finding;

/* Each improves on the finding if it can. The trial has its point, pictures and expected place. */
void ps_seek_nearby(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding);
void ps_seek_anywhere(const ps_seeker *seeker, ps_dense_trial *trial, ps_finding *finding);
