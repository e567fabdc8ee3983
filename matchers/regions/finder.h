/* Guesses where in a whole picture a lost region is, by its dense features. */
#pragma once

#include "descriptors/dense/maps.h"
#include "matchers/regions/view.h"

enum { PS_MAX_GUESSES = 2 };

/* A way in which the region may look now: as in a view, but so many times as large, and turned. */
typedef struct {
    const ps_view *view;
    ps_point half; /* of the region */
    ps_point part; /* the region's point around which it is compared */
    float zoom, turn;
} ps_likeness;

/* `whole` has the picture's features, and `window` is room for a window's. The likeliest guess
 * comes first. */
int ps_guess_poses(const ps_likeness *likeness, const ps_region_picture *picture,
                   ps_dense_maps *whole, ps_dense_maps *window, ps_matrix3 guesses[PS_MAX_GUESSES],
                   ps_error *error);
