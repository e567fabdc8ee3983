/* Sorting by a float, several times as fast as qsort for a frame's thousands of items. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    float merit;
    uint32_t index;
} ps_ranked;

/* A stable sort, highest merit first. `items` has room for twice `count`. */
void ps_sort_by_merit(ps_ranked *items, size_t count);
