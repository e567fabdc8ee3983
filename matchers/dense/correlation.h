/* Correlates one place's dense features with the cells of a picture. Places are in pixels of the
 * reduced picture. */
#pragma once

#include "descriptors/dense/maps.h"
#include "matchers/alignment/warp.h"

/* What a place looks like: a unit feature at each level. */
typedef struct {
    int16_t levels[PS_DENSE_LEVELS][PS_DENSE_MAX_CHANNELS];
} ps_dense_feature;

/* Read bilinearly. Beyond the picture, its border continues. */
void ps_feature_read(ps_dense_feature *feature, ps_dense_maps *maps, ps_point place);

/* Moves it by a share of the way toward another, and keeps it of unit length. */
void ps_feature_blend(ps_dense_feature *feature, const ps_dense_feature *other, float share);

float ps_feature_correlation(const ps_dense_feature *a, const ps_dense_feature *b, int level);

typedef struct {
    ps_point place;
    float correlation;
} ps_peak;

/* The local maxima among those cells, the best first; returns how many, up to `wanted`. The level
 * must have the cells computed. `scores` is room for one for each cell. */
int ps_find_peaks(const ps_dense_level *level, const int16_t *feature, ps_cells cells,
                  float *scores, ps_peak *peaks, int wanted);

/* The best of those cells; its correlation is -1 if there are none. */
ps_peak ps_find_best(const ps_dense_level *level, const int16_t *feature, ps_cells cells);

/* Computes the cells of a level within `reach` of them from a place, and returns those. */
ps_cells ps_cells_around(ps_dense_maps *maps, int level, ps_point place, int reach);

/* Where a feature lies, to a fraction of a cell, given that it is near a guess. */
typedef struct {
    ps_point place;
    float correlation; /* of the cells that it is likely to be at */
    float spread;      /* the deviation of its place, in cells */
} ps_location;

ps_location ps_locate(ps_dense_maps *maps, int level, const ps_dense_feature *feature,
                      ps_point guess);
