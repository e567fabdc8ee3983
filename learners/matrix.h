/* Products of matrices whose rows are packed. Call ps_blas_prepare first. */
#pragma once

#include <string.h>

#include "core/blas.h"

/* out = alpha op(a) op(b) + beta out; op(a) is rows x depth. */
static inline void ps_multiply(int rows, int columns, int depth, float alpha, const float *a,
                               bool turn_a, const float *b, bool turn_b, float beta, float *out)
{
    ps_product(rows, columns, depth, alpha, (ps_factor){a, turn_a ? rows : depth, turn_a},
               (ps_factor){b, turn_b ? depth : columns, turn_b}, beta, out);
}

static inline void ps_repeat_row(float *rows, int count, const float *row, int length)
{
    for (int i = 0; i < count; i++)
        memcpy(rows + (size_t)i * length, row, sizeof(float) * length);
}

static inline void ps_add_row(float *restrict sum, float weight, const float *restrict row,
                              int length)
{
    for (int i = 0; i < length; i++)
        sum[i] += weight * row[i];
}

/* Adds `weight` times each row to `sum`. */
static inline void ps_add_rows(float *sum, float weight, const float *rows, int count, int length)
{
    for (int i = 0; i < count; i++)
        ps_add_row(sum, weight, rows + (size_t)i * length, length);
}
