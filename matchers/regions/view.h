/* The pixels of a frame, and the part of them that a region keeps. A region keeps pixels and not
 * features, so that it can take them at any scale, and with any weights. */
#pragma once

#include "matchers/alignment/pyramid.h"
#include "matchers/regions/pose.h"

typedef struct {
    const ps_pyramid *grey;
    ps_image colour;   /* RGB, reduced */
    ps_warp to_colour; /* from pixels of the pyramid; upright */
} ps_region_picture;

/* Zero-initialise it, and do not move it. */
typedef struct {
    ps_region_picture picture; /* in pixels of its own; `grey` is NULL until it is taken */
    ps_matrix3 pose;           /* of the region in that */
    ps_pyramid grey;
    uint8_t *rgb;
    size_t rgb_capacity;
} ps_view;

/* Copies the region and its surroundings, with no detail much finer than `spacing` pixels. After a
 * failure the view is empty. */
int ps_view_take(ps_view *view, const ps_region_picture *from, const ps_matrix3 *pose,
                 ps_point half, float spacing, ps_error *error);
void ps_view_free(ps_view *view);

enum { PS_WINDOW_SIDE = 160 };

/* Resamples a window, which is a square of packed RGB. The warp takes its pixels to the picture's,
 * beyond which the border continues. */
void ps_window_cut(const ps_region_picture *picture, const ps_warp *warp, uint8_t *rgb);
