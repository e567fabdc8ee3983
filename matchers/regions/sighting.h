/* What boxes and planes are asked in a frame, and what they answer. */
#pragma once

#include "matchers/regions/patches.h"

#define PS_CLEAR_CONFIDENCE 0.94f /* a view that is less sure may show something in front */

typedef struct {
    const ps_region_picture *picture;
    ps_matrix3 guess;
    /* If the region was visible in the frame before: that frame, and its pose there. Or NULL. */
    const ps_pyramid *last;
    const ps_matrix3 *last_pose;
    bool after_cut; /* the picture is of another scene than that in which it was last visible */
} ps_region_query;

typedef struct {
    ps_matrix3 pose;
    float evidence; /* the log of the odds that it is the region, if that was expected there */
    ps_patch_fit fit;
} ps_region_sighting;

static inline float ps_chance_of(float evidence)
{
    return 1 / (1 + expf(-evidence));
}
