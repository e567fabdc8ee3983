/* Gaussian blur. */
#ifndef PS_DETECTORS_BLUR_H
#define PS_DETECTORS_BLUR_H

#include "detectors/kernels.h"

enum { PS_MAX_BLUR_RADIUS = 16, PS_BLUR_BAND = 8 };

/* The floats of scratch for a plane of this width. */
#define PS_BLUR_SCRATCH(width)                                                                     \
    (PS_BLUR_BAND * (((width) + 2 * PS_MAX_BLUR_RADIUS + PS_ROW_SLACK) / 16 * 16))

/* Between two planes of one size, with the border continued outward. */
void ps_blur_plane(const ps_detector_kernels *kernels, const ps_plane *to, const ps_plane *from,
                   float sigma, int radius, float *scratch);

#endif
