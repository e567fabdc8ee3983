/* Each row is blurred down the columns, and then along itself. */
#include "detectors/blur.h"

enum { MAX_RADIUS = PS_MAX_BLUR_RADIUS };

ps_blur ps_blur_make(float sigma, int radius)
{
    float shape[MAX_RADIUS + 1], total = 1;
    for (int k = 1; k <= radius; k++)
        total += 2 * (shape[k] = expf(-0.5f * (float)(k * k) / (sigma * sigma)));
    /* The centre counts twice, and takes what rounding leaves, so that a flat picture stays so. */
    ps_blur blur = {.radius = radius};
    int left = 32768;
    for (int k = 1; k <= radius; k++)
        left -= blur.taps[k] = (int16_t)lrintf(65536 * shape[k] / total);
    blur.taps[0] = (int16_t)PS_MIN(left, INT16_MAX);
    return blur;
}

void ps_blur_rows(const ps_detector_kernels *kernels, const ps_blur *blur, const ps_plane *to,
                  const ps_plane *from, int top, int bottom, int16_t *scratch)
{
    const int width = to->width, radius = blur->radius;
    int16_t *row = scratch + MAX_RADIUS;
    const int16_t *down[2 * MAX_RADIUS + 1], *along[2 * MAX_RADIUS + 1];
    for (int k = -radius; k <= radius; k++)
        along[MAX_RADIUS + k] = row + k;
    for (int y = top; y < bottom; y++) {
        for (int k = -radius; k <= radius; k++)
            down[MAX_RADIUS + k] = from->pixels + ps_clamp(y + k, 0, to->height - 1) * from->stride;
        kernels->blur(row, down + MAX_RADIUS, blur->taps, radius, width);
        const int16_t first = row[0], last = row[width - 1];
        for (int k = 0; k < MAX_RADIUS; k++) {
            scratch[k] = first;
            row[width + k] = last;
        }
        kernels->blur(to->pixels + y * to->stride, along + MAX_RADIUS, blur->taps, radius, width);
    }
}
