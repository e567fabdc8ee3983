/* The colours of an object and of its surroundings. Places are in points of a filter's response,
 * which are two pixels of a window apart. */
#pragma once

#include "matchers/regions/view.h"

enum { PS_COLOUR_BINS = 16 * 16 * 16, PS_COLOUR_SIDE = PS_WINDOW_SIDE / 2 };

typedef struct {
    float object[PS_COLOUR_BINS], surroundings[PS_COLOUR_BINS];
} ps_colours;

typedef struct {
    uint16_t bins[PS_COLOUR_SIDE][PS_COLOUR_SIDE];
    /* Of the chance that a point is the object's, over those above and to the left. */
    float sums[PS_COLOUR_SIDE + 1][PS_COLOUR_SIDE + 1];
} ps_colour_map;

void ps_colours_map(const ps_colours *colours, const uint8_t *rgb, ps_colour_map *map);

/* The mean chance in an upright box, less that in a band around it: from -1 to 1. */
float ps_colours_contrast(const ps_colour_map *map, ps_point centre, ps_point half);

/* The mean chance alone. */
float ps_colours_inside(const ps_colour_map *map, ps_point centre, ps_point half);

/* Where the edges of that box would have the most contrast. */
typedef struct {
    float outward[4]; /* in half sides: the left, the top, the right and the bottom */
    float contrast;   /* the most that was found */
} ps_colour_edges;

ps_colour_edges ps_colours_edges(const ps_colour_map *map, ps_point centre, ps_point half);

/* Gives the colours in and around that box a share of what is known. */
void ps_colours_learn(ps_colours *colours, const ps_colour_map *map, ps_point centre, ps_point half,
                      float share);
