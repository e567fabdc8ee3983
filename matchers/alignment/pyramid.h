/* A picture at halving sizes, laid out for alignment. */
#pragma once

#include "core/memory.h"
#include "matchers/alignment/kernels.h"

enum { PS_PYRAMID_LEVELS = 12 };

/* Pixel p of level l lies at p 2^l in the picture. Zero-initialise it. */
typedef struct {
    int width, height; /* of the picture; 0 until there is one */
    int first, last;   /* the levels that are kept */
    float pixel; /* of detection, which is that of the first level unless finer ones are kept */
    bool keeps_finer_levels; /* for the owner to set */
    ps_paired_plane levels[PS_PYRAMID_LEVELS];
    ps_alignment_kernels kernels;
    float window[PS_TEMPLATE_AREA]; /* the weights of a template's samples, which sum to 1 */
    float spread;                   /* the root of their mean of u^2 */
    uint16_t *memory;
    uint8_t *scratch;
    size_t capacity, scratch_capacity;
} ps_pyramid;

/* Levels finer than `pixel`, a power of two, are kept only on request. Memory is reused. */
int ps_pyramid_build(ps_pyramid *pyramid, const ps_image *picture, float pixel, ps_isa isa,
                     ps_error *error);
void ps_pyramid_free(ps_pyramid *pyramid);

/* Frees what only building needs, which is as large as the picture at its full size. */
void ps_pyramid_trim(ps_pyramid *pyramid);

/* Whether a point is at least `margin` pixels inside the picture. */
static inline bool ps_pyramid_holds(const ps_pyramid *pyramid, ps_point point, float margin)
{
    return point.x >= margin && point.y >= margin &&
           point.x <= (float)pyramid->width - 1 - margin &&
           point.y <= (float)pyramid->height - 1 - margin;
}
