/* What a dense search holds; private to it. */
#pragma once

#include "matchers/dense/seeker.h"
#include "matchers/grid.h"

enum { PS_COMPANIONS = 6 };

typedef struct ps_dense_entry ps_dense_entry;

typedef struct {
    const ps_dense_entry *entry;
    ps_point offset; /* of it from the point */
    float weight;
} ps_companion;

/* A point, and what the frame in hand has made of it. */
struct ps_dense_entry {
    ps_dense_point point;
    ps_finding finding;
    ps_point expected;
    ps_companion companions[PS_COMPANIONS];
    int companion_count;
    int order; /* of its birth */
};

/* A point that was visible in the last frame. */
typedef struct {
    ps_point place;
    const ps_dense_entry *entry;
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
    ps_warp scene; /* takes a place of it in the last frame to this one */

    ps_dense_entry **entries, **missing; /* the first are in the order of their births */
    ps_dense_neighbour *neighbours;
    ps_point_grid grid;
    int count, neighbour_count;
    size_t capacity, missing_capacity, neighbour_capacity;
};
