/* Where a picture holds only noise, and how strong an extremum must be to stand out from it. */
#pragma once

#include "detectors/backend.h"

typedef struct ps_noise_block ps_noise_block;

/* Zero-initialise it, and free() `blocks`. */
typedef struct {
    float exposure;    /* 1 for a picture of ordinary brightness, and less for a dark one */
    bool is_dim_scene; /* it is dark, and its faint structure is a scene's */
    int octave, columns, rows;
    ps_noise_block *blocks;
    size_t capacity;
} ps_noise_map;

/* The scale space was built, not imported, and has at least one octave. */
int ps_noise_measure(ps_noise_map *map, const ps_scale_space *space, ps_error *error);

/* Removes what noise explains, and in plain parts also every response under `plain_threshold`. */
void ps_noise_reject(const ps_noise_map *map, float plain_threshold, ps_extrema *extrema);
