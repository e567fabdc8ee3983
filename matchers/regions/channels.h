/* The features of a window, on a grid of cells. Cell (x, y) lies at its pixel (x, y) PS_CELL. */
#pragma once

#include "descriptors/dense/maps.h"
#include "matchers/regions/view.h"

enum {
    PS_CELL = 4,
    PS_CELLS = PS_WINDOW_SIDE / PS_CELL, /* across and down */
    PS_CHANNELS = 64,
};

typedef struct {
    uint8_t rgb[PS_WINDOW_SIDE * PS_WINDOW_SIDE * 3];
    float cells[PS_CELLS][PS_CELLS][PS_CHANNELS]; /* each channel has a mean of 0 */
} ps_window;

/* Computes the cells from the pixels. The maps are of the window's size. */
void ps_window_describe(ps_window *window, ps_dense_maps *maps);

/* Reads a grid of cells bilinearly. The warp takes offsets from its middle to the window's cells.
 */
void ps_window_read(const ps_window *window, const ps_warp *warp, int columns, int rows,
                    float *out);
