/* What a dense search holds; private to search.c, which keeps it, and passes.c, which moves it on.
 */
#pragma once

#include "matchers/dense/seeker.h"
#include "matchers/grid.h"

/* A point, and what the frame in hand has made of it. */
typedef struct {
    ps_dense_point point;
    ps_finding finding;
    ps_point expected;
    int order; /* of its birth */
} ps_dense_entry;

/* A point that was found in two frames running. */
typedef struct {
    ps_point from, by, before; /* the last is its motion in the frame before */
} ps_dense_neighbour;

typedef struct ps_dense_search ps_dense_search;

struct ps_dense_search {
    ps_isa isa;
    ps_dense_net *net;
    ps_seeker seeker;
    ps_dense_frame frame;
    bool loaded;  /* `now` holds that frame */
    bool follows; /* and it follows the last */
    ps_dense_picture now, last;
    uint8_t *rgb; /* the reduced frame */
    size_t rgb_capacity, score_capacity;
    ps_dense_origin *origin; /* of the points that were born in this frame, or NULL */
    float continuity;
    ps_point scene_motion, last_scene_motion;

    ps_dense_entry **entries, **missing; /* the first are in the order of their births */
    ps_dense_neighbour *neighbours;
    ps_point_grid grid;
    int count, visible;
    size_t capacity, missing_capacity, neighbour_capacity;
};

/* Finds all the points in the frame that is loaded. */
int ps_dense_passes(ps_dense_search *search, ps_error *error);
