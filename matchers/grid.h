/* Finds the points near a place without looking at them all. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

/* Zero-initialise it. */
typedef struct {
    struct ps_grid_entry {
        ps_point at;
        int index;
    } * entries; /* cell by cell */
    int *starts, *found;
    size_t entry_capacity, start_capacity, found_capacity;
    ps_point corner;
    float cell, density; /* the side of a cell, and its inverse */
    int side, count;
} ps_point_grid;

/* Each of the `count` items is `stride` bytes, and starts with its x and y as floats. */
int ps_point_grid_build(ps_point_grid *grid, const void *items, size_t stride, int count,
                        ps_error *error);
void ps_point_grid_free(ps_point_grid *grid);

/* Lists in grid->found the items within `radius`, and returns their number. */
int ps_point_grid_within(ps_point_grid *grid, ps_point centre, float radius);

/* Lists the `wanted` nearest, or all if there are fewer, nearest first. At most 16. */
int ps_point_grid_nearest(ps_point_grid *grid, ps_point centre, int wanted);
