/* Views of pictures, and points in them.
 *
 * (0, 0) is the centre of the top left pixel and y points down. Angles are radians from +x
 * toward +y. */
#ifndef PS_CORE_IMAGE_H
#define PS_CORE_IMAGE_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "core/basics.h"

enum {
    PS_MAX_SIDE = 32768,
    PS_MAX_PIXELS = 1 << 26, /* twice 8K */
    PS_MAX_KEYPOINTS = 50000,
};

/* Borrowed bytes: full-range grey, unless a function says RGB. The stride is in bytes. */
typedef struct {
    const uint8_t *pixels;
    int width, height;
    ptrdiff_t stride;
} ps_image;

/* Borrowed floats, on the same 0 to 255 scale. The stride is in floats. */
typedef struct {
    float *pixels;
    int width, height;
    ptrdiff_t stride;
} ps_plane;

typedef struct {
    float x, y;
} ps_point;

typedef struct {
    float x, y, sigma; /* in pixels of the picture at its full size */
    float angle;       /* of the dominant gradient, in [0, 2 pi) */
    float response;    /* magnitude of the difference of Gaussians, for pixels in [0, 1] */
} ps_keypoint;

/* a - b, in [-pi, pi]. */
static inline float ps_angle_difference(float a, float b)
{
    return remainderf(a - b, 2 * PS_PI);
}

#endif
