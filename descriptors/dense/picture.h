/* The reduced colour picture that the dense net takes. */
#pragma once

#include "core/error.h"
#include "core/image.h"

enum {
    PS_DENSE_AREA = 512 * 288, /* about the most pixels that it has */
    PS_DENSE_MULTIPLE = 16,    /* of its sides: the net's largest stride */
};

typedef struct {
    int width, height;
} ps_size;

/* For a picture of any size. A small one keeps its size, but for the rounding. */
ps_size ps_dense_size(int width, int height);

/* Resamples a picture of 1 or 3 channels to packed RGB of that size. The edges of the two pictures
 * coincide, and each new pixel is the mean over its area. */
int ps_dense_reduce(const ps_image *picture, int channels, ps_size size, uint8_t *rgb,
                    ps_error *error);

/* Where a point is after such a resampling. */
static inline ps_point ps_point_resized(ps_point point, ps_size from, ps_size to)
{
    return (ps_point){(point.x + 0.5f) * (float)to.width / (float)from.width - 0.5f,
                      (point.y + 0.5f) * (float)to.height / (float)from.height - 0.5f};
}
