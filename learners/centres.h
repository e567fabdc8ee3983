/* k-means, by VLFeat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/error.h"

typedef struct {
    int k, iterations;
    uint64_t seed;
    bool plain; /* Lloyd's algorithm from points drawn evenly, and not Elkan's from k-means++ */
} ps_centres_config;

/* Writes `k` centres of at least as many points. */
int ps_find_centres(const float *points, int count, int length, ps_centres_config config,
                    float *centres, ps_error *error);
