/* Each row is blurred down the columns, and then along itself. */
#include "detectors/blur.h"

enum { MAX_RADIUS = PS_MAX_BLUR_RADIUS, BAND = 32 };

ps_blur ps_blur_make(float sigma, int radius)
{
    float shape[MAX_RADIUS + 1], total = 1;
    for (int k = 1; k <= radius; k++)
        total += 2 * (shape[k] = expf(-0.5f * (float)(k * k) / (sigma * sigma)));
    /* The centre takes what rounding leaves, so that a flat picture stays so. Going down it counts
     * twice, and the taps are doubled, which gives the rows in between a bit more. */
    ps_blur blur = {.radius = radius};
    int down = 32768, along = 32768;
    for (int k = 1; k <= radius; k++) {
        down -= blur.down[k] = (int16_t)lrintf(65536 * shape[k] / total);
        along -= 2 * (blur.along[radius - k] = blur.along[radius + k] =
                          (int16_t)lrintf(32768 * shape[k] / total));
    }
    blur.down[0] = (int16_t)PS_MIN(down, INT16_MAX);
    blur.along[radius] = (int16_t)PS_MIN(along, INT16_MAX);
    return blur;
}

void ps_blur_rows(const ps_detector_kernels *kernels, const ps_blur *blur, const ps_plane *to,
                  int16_t *fine, const ps_plane *from, int top, int bottom, int16_t *scratch)
{
    const int width = to->width, radius = blur->radius;
    int16_t *row = scratch + MAX_RADIUS, *unwanted = row + width + MAX_RADIUS + PS_ROW_SLACK;
    const int16_t *rows[2 * MAX_RADIUS + BAND];
    for (int y = top; y < bottom; y++) {
        const int turn = (y - top) % BAND;
        for (int k = -radius; !turn && k < radius + BAND; k++)
            rows[MAX_RADIUS + k] = from->pixels + ps_clamp(y + k, 0, to->height - 1) * from->stride;
        kernels->blur_down(row, rows + MAX_RADIUS + turn, blur->down, radius, width);
        const int16_t first = row[0], last = row[width - 1];
        for (int k = 0; k < MAX_RADIUS; k++)
            scratch[k] = first;
        for (int k = 0; k < MAX_RADIUS; k++)
            row[width + k] = last;
        kernels->blur_along(to->pixels + y * to->stride, fine ? fine + y * to->stride : unwanted,
                            row - radius, blur->along, radius + 1, width);
    }
}
