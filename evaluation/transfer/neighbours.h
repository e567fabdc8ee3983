/* The k nearest of each query, found exactly. */
#pragma once

#include "evaluation/patches/table.h"

enum { PS_MAX_NEIGHBOURS = 100 };

/* Writes `k` rows of the gallery for each query, nearest first; of equals, the earlier. The tables
 * are of one type, and the gallery has at least `k` rows. Call ps_blas_prepare first. */
int ps_find_neighbours(const ps_descriptor_table *gallery, const ps_descriptor_table *queries,
                       int k, int *found, ps_error *error);

/* Borrows points for that. */
static inline ps_descriptor_table ps_points_table(float *points, int count, int length)
{
    return (ps_descriptor_table){
        .type = {PS_METRIC_L2, length}, .rows = count, .data = (uint8_t *)points};
}
