/* Drawing on a picture, with cairo. Points are as in core/image.h, and lengths are in pixels.
 * Whatever falls outside is clipped. */
#pragma once

#include "core/error.h"
#include "core/image.h"

typedef struct ps_canvas ps_canvas;

typedef struct {
    uint8_t rgb[3];
    float opacity;
} ps_ink;

/* Starts a black picture. `*canvas` is NULL at first, and is kept for the next picture. */
int ps_canvas_start(ps_canvas **canvas, int width, int height, ps_error *error);
void ps_canvas_destroy(ps_canvas *canvas);

/* Ends the picture, and reports any failure in drawing it. `rgb` lasts until the next is started.
 */
int ps_canvas_finish(ps_canvas *canvas, ps_image *rgb, ps_error *error);

/* It must fit, at the top. */
void ps_draw_picture(ps_canvas *canvas, const ps_image *rgb, int left);

void ps_draw_line(ps_canvas *canvas, const ps_point *points, int count, float thickness,
                  ps_ink ink);
void ps_draw_ring(ps_canvas *canvas, ps_point centre, float radius, float thickness, ps_ink ink);

/* A line of white text on a box of that height, which has its top left corner at `at`, or as near
 * as keeps it in the picture. Any bytes will do for text. */
void ps_draw_label(ps_canvas *canvas, ps_point at, float height, const char *text, ps_ink box);
