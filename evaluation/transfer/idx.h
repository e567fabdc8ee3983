/* The IDX files in which MNIST and its likes are published. */
#pragma once

#include "core/memory.h"

enum { PS_MAX_IDX_BYTES = 1 << 30 };

/* Zero-initialise it, and free `values` after a failure too. */
typedef struct {
    int sizes[3]; /* the count; and for pictures, their height and width */
    ps_bytes values;
} ps_idx;

/* Reads unsigned bytes in 1 or 3 dimensions, from a file that may be gzipped. */
int ps_idx_read(ps_idx *idx, const char *path, int dimensions, ps_error *error);
