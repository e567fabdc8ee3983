/* The dense features of a picture, computed in 8 bits, and only where they are asked for. */
#pragma once

#include "descriptors/dense/model.h"
#include "descriptors/dense/picture.h"
#include "descriptors/kernels/correlate.h"

/* A model's net, packed for the kernels. It keeps nothing of the model. */
typedef struct ps_dense_net ps_dense_net;

int ps_dense_net_create(ps_dense_net **net, const ps_dense_model *model, ps_isa isa,
                        ps_error *error);
void ps_dense_net_destroy(ps_dense_net *net);

/* One level's features, [y][x][channel]. */
typedef struct {
    const int16_t *features;
    int width, height, channels, stride; /* the stride is the level's, in pixels */
    ps_correlate *correlate;
} ps_dense_level;

/* Of cells, from the first of each pair up to the second. */
typedef struct {
    int left, top, right, bottom;
} ps_cells;

static inline ps_cells ps_cells_clipped(ps_cells c, int width, int height)
{
    return (ps_cells){PS_MAX(c.left, 0), PS_MAX(c.top, 0), PS_MIN(c.right, width),
                      PS_MIN(c.bottom, height)};
}

typedef struct ps_dense_maps ps_dense_maps;

/* For pictures of a size that ps_dense_size gives. The net is borrowed. */
int ps_dense_maps_create(ps_dense_maps **maps, const ps_dense_net *net, ps_size size,
                         ps_error *error);
void ps_dense_maps_destroy(ps_dense_maps *maps);

/* Copies a picture of packed RGB, and forgets all that was computed. */
void ps_dense_maps_load(ps_dense_maps *maps, const uint8_t *rgb);
ps_image ps_dense_maps_picture(const ps_dense_maps *maps);

/* A level, of which only the cells that have been asked for mean anything. */
const ps_dense_level *ps_dense_maps_level(const ps_dense_maps *maps, int level);

/* Computes those of the cells that are new, with no more of each layer than they depend on, and
 * returns the cells that exist. The result does not depend on what was asked before. */
ps_cells ps_dense_maps_need(ps_dense_maps *maps, int level, ps_cells cells);

/* The multiply-adds since the picture was loaded. */
int64_t ps_dense_maps_work(const ps_dense_maps *maps);
