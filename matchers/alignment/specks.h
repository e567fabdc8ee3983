/* Takes out of a video's frames the small bright marks that do not move with the scene: a
 * projector's dots, snow and rain. */
#pragma once

#include "matchers/alignment/pyramid.h"

/* Zero-initialise it. */
typedef struct {
    bool removes;
    int rest;            /* frames until the specks are looked at again */
    bool has_reference;  /* a frame with specks, that later ones are compared with */
    ps_pyramid views[4]; /* of that frame and of this one: each as it is, and without specks */
    int width, height;   /* of `last`, or 0 */
    ps_bytes last, cleaned[2], scratch;
} ps_speck_filter;

void ps_speck_filter_free(ps_speck_filter *filter);

/* The next frame starts another video. */
void ps_speck_filter_restart(ps_speck_filter *filter);

/* Replaces the picture with one that lasts until the next call, if specks are to be removed. If
 * that has changed since the frame before, `before` gets that frame as it now would be; otherwise
 * it has no pixels. `pixel` is as for a pyramid. */
int ps_filter_specks(ps_speck_filter *filter, ps_image *picture, float pixel, ps_isa isa,
                     ps_image *before, ps_error *error);
