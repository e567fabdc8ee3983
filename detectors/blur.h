/* Gaussian blur. */
#ifndef PS_DETECTORS_BLUR_H
#define PS_DETECTORS_BLUR_H

#include "detectors/kernels.h"

enum { PS_MAX_BLUR_RADIUS = 16, PS_BLUR_SCRATCH = 2 * PS_MAX_BLUR_RADIUS + PS_ROW_SLACK };

/* Between two planes of one size, with the border continued outward. Each row goes down the
 * columns into `scratch`, which has PS_BLUR_SCRATCH floats more than a row, and then along it. */
void ps_blur_plane(const ps_detector_kernels *kernels, const ps_plane *to, const ps_plane *from,
                   float sigma, int radius, float *scratch);

#endif
