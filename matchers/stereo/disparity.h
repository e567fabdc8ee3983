/* Finds the points of a left picture in the right one. */
#pragma once

#include "matchers/alignment/overlays.h"
#include "matchers/geometry/rig.h"

typedef struct {
    ps_view left;
    const ps_pyramid *right;
    const ps_rig *rig;        /* which may be unknown */
    ps_matcher_config config; /* with the tolerance in the pictures' pixels */
    uint64_t seed;
} ps_stereo_pair;

/* Fills the field with at most one link for each keypoint, by its index. */
int ps_find_disparities(const ps_stereo_pair *pair, ps_field *field, ps_error *error);
