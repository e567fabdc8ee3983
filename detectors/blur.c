/* A band of rows is blurred down the columns, in strips narrow enough that the rows under the
 * kernel stay in the first cache, and then along each row. */
#include "detectors/blur.h"

enum { MAX_RADIUS = PS_MAX_BLUR_RADIUS, STRIP = 128 };

void ps_blur_plane(const ps_detector_kernels *kernels, const ps_plane *to, const ps_plane *from,
                   float sigma, int radius, float *scratch)
{
    float taps[MAX_RADIUS + 1], total = 0;
    for (int k = 0; k <= radius; k++) {
        taps[k] = expf(-0.5f * (float)(k * k) / (sigma * sigma));
        total += k ? 2 * taps[k] : taps[k];
    }
    for (int k = 0; k <= radius; k++)
        taps[k] /= total;

    const int width = to->width, pitch = PS_BLUR_SCRATCH(width) / PS_BLUR_BAND;
    const float *rows[2 * MAX_RADIUS + PS_BLUR_BAND];
    for (int top = 0; top < to->height; top += PS_BLUR_BAND) {
        const int band = PS_MIN(PS_BLUR_BAND, to->height - top);
        for (int left = 0; left < width; left += STRIP) {
            for (int k = -radius; k < radius + band; k++)
                rows[MAX_RADIUS + k] =
                    from->pixels + ps_clamp(top + k, 0, to->height - 1) * from->stride + left;
            for (int r = 0; r < band; r++)
                kernels->blur(scratch + r * pitch + MAX_RADIUS + left, rows + MAX_RADIUS + r, taps,
                              radius, PS_MIN(STRIP, width - left));
        }
        for (int r = 0; r < band; r++) {
            float *row = scratch + r * pitch + MAX_RADIUS;
            for (int k = 0; k <= radius; k++) {
                row[-k] = row[0];
                row[width - 1 + k] = row[width - 1];
                rows[MAX_RADIUS - k] = row - k;
                rows[MAX_RADIUS + k] = row + k;
            }
            kernels->blur(to->pixels + (top + r) * to->stride, rows + MAX_RADIUS, taps, radius,
                          width);
        }
    }
}
