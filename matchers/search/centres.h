/* k-means, and the search for the nearest of its centres. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/cpu.h"
#include "core/error.h"
#include "core/random.h"

/* Borrowed points, each `stride` floats after the one before. */
typedef struct {
    const float *values;
    int count;
    size_t stride;
} ps_rows;

typedef struct ps_centres ps_centres;

/* Room for `most` centres of this length, which free() releases. There are none yet. */
int ps_centres_create(ps_centres **centres, int most, int length, ps_isa isa, ps_error *error);
void ps_centres_set(ps_centres *centres, ps_rows values);
ps_rows ps_centres_get(const ps_centres *centres);

typedef struct {
    int count, iterations; /* the most of them: it stops once no centre moves */
    bool spread;           /* start from k-means++, and not from points drawn evenly */
} ps_kmeans_config;

/* Finds the centres of at least one point. */
int ps_centres_fit(ps_centres *centres, ps_rows points, ps_kmeans_config config, ps_random *random,
                   ps_error *error);

/* The same in one call, from packed rows of points to those of centres. */
int ps_kmeans_find(ps_rows points, ps_kmeans_config config, uint64_t seed, float *centres,
                   ps_error *error);

/* Writes each point's `wanted` nearest centres, the nearest first; and, unless `distances` is NULL,
 * their squared distances less the point's squared length. If there are too few centres, the last
 * is repeated at a vast distance. One thread may search at a time. */
void ps_centres_nearest(ps_centres *centres, ps_rows points, int wanted, int *nearest,
                        float *distances);
