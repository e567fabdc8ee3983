/* k-means, by VLFeat. */
#pragma once

#include <stdint.h>

#include "core/error.h"

/* Writes `k` centres of at least as many points, starting from points drawn at random. */
int ps_find_centres(const float *points, int count, int length, int k, int iterations,
                    uint64_t seed, float *centres, ps_error *error);
