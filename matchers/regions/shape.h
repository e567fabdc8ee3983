/* The size and the proportions of a box, from the mean of its features. */
#pragma once

#include "matchers/regions/filter.h"

/* It has the cells of the box's filter, and one more all round. */
enum { PS_MAX_SHAPE = PS_MAX_SUPPORT + 64 };

typedef struct {
    int columns, rows;
    float first[PS_MAX_SHAPE * PS_CHANNELS], mean[PS_MAX_SHAPE * PS_CHANNELS];
    float variance[PS_MAX_SHAPE];
} ps_shape_model;

/* A place takes the box's cells to the window's, both counted from their middles. */

/* Gives the box at that place a share of what is known. A share of 1 starts afresh. */
void ps_shape_learn(ps_shape_model *model, const ps_filter *filter, const ps_window *window,
                    const ps_warp *place, float share);

/* Improves the scale and the aspect of a place. */
void ps_shape_fit(const ps_shape_model *model, const ps_window *window, ps_warp *place);
