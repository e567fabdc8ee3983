/* Keeps a point of a rigid thing exact while something covers a part of its patch. */
#pragma once

#include "matchers/dense/search.h"

enum { PS_FLANKS = 4 };

typedef struct {
    ps_template sides[PS_FLANKS];
    ps_warp shape; /* of the point's own patch, when that last aligned */
    int unaligned; /* frames since then in which the point was visible */
    bool hidden;   /* in the last frame */
} ps_flanks;

/* In the frame in which the point was started or corrected. */
void ps_flanks_cut(ps_flanks *flanks, const ps_dense_point *point, const ps_pyramid *pyramid);

/* Once in each later frame. May change what is reported of the point. */
void ps_flanks_place(ps_flanks *flanks, const ps_dense_point *point, const ps_pyramid *pyramid,
                     ps_point *position, float *confidence);

/* After a restart, when it is not known whether the point was rigid. */
static inline void ps_flanks_resume(ps_flanks *flanks, const ps_dense_point *point)
{
    flanks->shape = point->shape;
    flanks->unaligned = 0;
    flanks->hidden = point->confidence < PS_DENSE_VISIBLE;
}
