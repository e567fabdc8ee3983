/* Gaussian blur. */
#ifndef PS_DETECTORS_BLUR_H
#define PS_DETECTORS_BLUR_H

#include "detectors/kernels.h"

/* The words of scratch for a plane of this width. */
#define PS_BLUR_SCRATCH(width) ((width) + 2 * PS_MAX_BLUR_RADIUS + PS_ROW_SLACK)

typedef struct {
    int radius;
    int16_t taps[PS_MAX_BLUR_RADIUS + 1];
} ps_blur;

ps_blur ps_blur_make(float sigma, int radius);

/* Makes rows [top, bottom) of a plane from another of its size, with the border continued
 * outward. */
void ps_blur_rows(const ps_detector_kernels *kernels, const ps_blur *blur, const ps_plane *to,
                  const ps_plane *from, int top, int bottom, int16_t *scratch);

#endif
