/* A correlation filter that learns to tell a box from its surroundings. */
#pragma once

#include "matchers/regions/channels.h"

enum {
    PS_BOX_CELLS = 10,               /* along the side of a square box */
    PS_MAX_SUPPORT = 160,            /* the most cells of a filter */
    PS_RESPONSE_SIDE = 2 * PS_CELLS, /* it has a value at every half cell */
};

/* Of a real grid, so half of the frequencies down are left out: [down][real, imaginary][across]. */
typedef struct {
    float at[PS_CELLS / 2 + 1][2][PS_CELLS][PS_CHANNELS];
} ps_spectrum;

/* What all filters work in. `now` is of the window in hand. */
typedef struct {
    ps_spectrum now, work, between;
    float tapered[PS_CELLS][PS_CELLS][PS_CHANNELS];
    float residual[PS_MAX_SUPPORT * PS_CHANNELS], direction[PS_MAX_SUPPORT * PS_CHANNELS],
        image[PS_MAX_SUPPORT * PS_CHANNELS];
} ps_filter_room;

typedef struct {
    ps_point half;     /* of the box, in cells */
    int columns, rows; /* of its support; both are odd */
    float weights[PS_MAX_SUPPORT * PS_CHANNELS];
    ps_spectrum mean, first;
    float variance[PS_CELLS / 2 + 1][PS_CELLS][PS_CHANNELS];
} ps_filter;

/* For a region of these proportions. It forgets all that it knew. OpenBLAS must be loaded. */
void ps_filter_start(ps_filter *filter, ps_point half);

/* Makes a window the one in hand. */
void ps_filter_take(ps_filter_room *room, const ps_window *window);

/* To the window in hand. It is about 1 where the box is, and 0 elsewhere. */
void ps_filter_respond(const ps_filter *filter, ps_filter_room *room,
                       float response[PS_RESPONSE_SIDE][PS_RESPONSE_SIDE]);

/* Learns that the box is so many cells from the middle of the window in hand, which it uses up.
 * That window gets a share of what it knows, and the weights take so many steps. */
void ps_filter_learn(ps_filter *filter, ps_filter_room *room, ps_point offset, float share,
                     int steps);
