#include "detectors/blur.h"

enum { MAX_RADIUS = PS_MAX_BLUR_RADIUS };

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

    float *row = scratch + MAX_RADIUS;
    const float *rows[2 * MAX_RADIUS + 1], *shifts[2 * MAX_RADIUS + 1];
    for (int k = -radius; k <= radius; k++)
        shifts[MAX_RADIUS + k] = row + k;
    for (int y = 0; y < to->height; y++) {
        for (int k = -radius; k <= radius; k++)
            rows[MAX_RADIUS + k] = from->pixels + ps_clamp(y + k, 0, to->height - 1) * from->stride;
        kernels->blur(row, rows + MAX_RADIUS, taps, radius, to->width);
        for (int k = 1; k <= radius; k++) {
            row[-k] = row[0];
            row[to->width - 1 + k] = row[to->width - 1];
        }
        kernels->blur(to->pixels + y * to->stride, shifts + MAX_RADIUS, taps, radius, to->width);
    }
}
