/* The kinds of region, what is given for a frame, and the results. */
#pragma once

#include "matchers/dense/search.h"

typedef enum {
    PS_REGION_BOX,   /* an object, which may change its form */
    PS_REGION_PLANE, /* a flat surface, whose corners move by a homography */
} ps_region_kind;

/* The results for the frame of the last step, in its pixels. A hidden region has an estimate. */
typedef struct {
    ps_point corners[4]; /* clockwise from the top left; they may leave the picture */
    ps_point centre;     /* where the diagonals cross */
    float confidence;    /* from 0 to 1; the region is visible from a half */
} ps_region;

/* All three must stay valid until the regions of this frame have been added and placed. */
typedef struct {
    const ps_pyramid *pyramid;
    const ps_pyramid *last; /* of the frame of the last step; NULL if this one does not follow it */
    ps_dense_search *search; /* stepped to this frame: it has the colours and the dense features */
} ps_region_frame;

typedef struct ps_regions ps_regions;
