/* The plain C kernels, which define what the vectorised ones must compute. */
#include "detectors/kernels.h"

#include <float.h>
#include <stdbool.h>

static void blur_c(float *restrict out, const float *const *rows, const float *taps, int radius,
                   int count)
{
    for (int x = 0; x < count; x++)
        out[x] = taps[0] * rows[0][x];
    for (int k = 1; k <= radius; k++)
        for (int x = 0; x < count; x++)
            out[x] += taps[k] * (rows[-k][x] + rows[k][x]);
}

static void subtract_c(float *out, const float *a, const float *b, int count)
{
    for (int x = 0; x < count; x++)
        out[x] = a[x] - b[x];
}

static bool is_extremum(const float *const rows[9], int x)
{
    const float sign = rows[4][x] > 0 ? 1.f : -1.f, peak = sign * rows[4][x];
    for (int i = 0; i < 9; i++) {
        const int row = (i + 4) % 9; /* its own row first: that rejects most */
        for (int dx = -1; dx <= 1; dx++)
            if ((row != 4 || dx) && sign * rows[row][x + dx] >= peak)
                return false;
    }
    return true;
}

static int extrema_c(int *found, const float *const rows[9], float threshold, int count)
{
    int total = 0;
    for (int x = 1; x < count - 1; x++)
        if (fabsf(rows[4][x]) >= threshold && is_extremum(rows, x))
            found[total++] = x;
    return total;
}

static void gradients_c(float *bins, float *weights, const float *row, ptrdiff_t stride,
                        const float *window, float scale, int count)
{
    const float turn = PS_ORIENTATION_BINS;
    for (int x = 0; x < count; x++) {
        const float dx = row[x + 1] - row[x - 1], dy = row[x + stride] - row[x - stride];
        const float across = fabsf(dx), down = fabsf(dy);
        const float t = PS_MIN(across, down) / (PS_MAX(across, down) + FLT_MIN);
        float bin = t * (PS_ATAN_A1 + t * t * (PS_ATAN_A3 + t * t * PS_ATAN_A5));
        bin = down > across ? turn / 4 - bin : bin;
        bin = dx < 0 ? turn / 2 - bin : bin;
        bins[x] = dy < 0 ? turn - bin : bin;
        weights[x] = sqrtf(dx * dx + dy * dy) * window[x] * scale;
    }
}

static void sample_c(uint8_t *patch, int side, const ps_plane *plane, const ps_grid *grid)
{
    for (int v = 0; v < side; v++)
        for (int u = 0; u < side; u++) {
            const float x =
                ps_clampf(grid->corner.x + (float)v * grid->down.x + (float)u * grid->across.x, 0,
                          (float)(plane->width - 1));
            const float y =
                ps_clampf(grid->corner.y + (float)v * grid->down.y + (float)u * grid->across.y, 0,
                          (float)(plane->height - 1));
            const int left = (int)x, top = (int)y;
            const float *above = plane->pixels + top * plane->stride + left;
            const float *below = above + plane->stride;
            const float fx = x - (float)left, fy = y - (float)top;
            const float upper = above[0] + fx * (above[1] - above[0]);
            const float lower = below[0] + fx * (below[1] - below[0]);
            *patch++ = (uint8_t)ps_clampf(upper + fy * (lower - upper) + 0.5f, 0, 255);
        }
}

void ps_detector_kernels_init(ps_detector_kernels *kernels, ps_isa limit)
{
    *kernels = (ps_detector_kernels){blur_c, subtract_c, extrema_c, gradients_c, sample_c};
#ifdef __x86_64__
    if (ps_cpu_isa(limit) >= PS_ISA_AVX2)
        ps_detector_kernels_avx2(kernels);
#else
    (void)limit;
#endif
}
