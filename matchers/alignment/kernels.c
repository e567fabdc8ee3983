/* The plain C kernels, which define what the vectorised ones must compute. */
#include "matchers/alignment/kernels.h"

enum { SIDE = PS_TEMPLATE_SIDE, BITS = PS_FRACTION_BITS };

static void smooth_c(uint8_t *restrict out, const uint8_t *const rows[3], int gain, int count)
{
    const uint8_t *a = rows[0], *b = rows[1], *c = rows[2];
    for (int x = 0; x < count; x++) {
        const int sum = a[x - 1] + a[x + 1] + c[x - 1] + c[x + 1] +
                        2 * (a[x] + b[x - 1] + b[x + 1] + c[x]) + 4 * b[x];
        out[x] = (uint8_t)((uint16_t)(sum * gain + 128) >> 8);
    }
}

static void sample_c(float samples[PS_TEMPLATE_AREA], const ps_paired_plane *plane,
                     const ps_fixed_grid *grid, const ps_template_patch *soon)
{
    for (int v = 0; v < SIDE; v++) {
        ps_prefetch_row(soon, v);
        for (int u = 0; u < SIDE; u++) {
            const int x = ps_clamp(grid->x[0] + u * grid->x[1] + v * grid->x[2], 0,
                                   (plane->width - 1) << BITS),
                      y = ps_clamp(grid->y[0] + u * grid->y[1] + v * grid->y[2], 0,
                                   (plane->height - 1) << BITS);
            const uint16_t *at = plane->pairs + (y >> BITS) * plane->stride + (x >> BITS);
            const int right = x >> (BITS - 6) & 63, below = y >> (BITS - 6) & 63;
            const int first = (at[0] & 255) * (64 - below) + (at[0] >> 8) * below,
                      second = (at[1] & 255) * (64 - below) + (at[1] >> 8) * below;
            *samples++ = (float)(first * (64 - right) + second * right) / 4096 - 128;
        }
    }
}

static void moments_c(ps_moments *sums, const float samples[PS_TEMPLATE_AREA],
                      const ps_template_patch *patch, const float window[PS_TEMPLATE_AREA])
{
    static const float inside[SIDE] = {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0};
    /* Column by column first, so that the loops vectorise. */
    float columns[8][SIDE] = {0};
    for (int row = 0; row < SIDE; row++) {
        const float v = (float)row - (SIDE - 1) / 2.f;
        const ptrdiff_t next = row > 0 && row < SIDE - 1;
#pragma GCC unroll 1
        for (int c = 0; c < SIDE; c++) {
            const int i = row * SIDE + c;
            const float s = samples[i], weighted = window[i] * s, *at = patch->values + i,
                        half = weighted * inside[c] * inside[row] / 2,
                        across = half * (at[next] - at[-next]),
                        down = half * (at[next * SIDE] - at[-next * SIDE]);
            columns[0][c] += weighted;
            columns[1][c] += weighted * v;
            columns[2][c] += *at * weighted;
            columns[3][c] += across;
            columns[4][c] += down;
            columns[5][c] += across * v;
            columns[6][c] += down * v;
            columns[7][c] += weighted * s;
        }
    }
    float plain[8] = {0}, by_u[8] = {0};
    for (int k = 0; k < 8; k++)
        for (int c = 0; c < SIDE; c++) {
            plain[k] += columns[k][c];
            by_u[k] += columns[k][c] * ((float)c - (SIDE - 1) / 2.f);
        }
    *sums = (ps_moments){{plain[0], by_u[0], plain[1], plain[2]},
                         {plain[3], plain[4], by_u[3], plain[5], by_u[4], plain[6]},
                         plain[7]};
}

void ps_alignment_kernels_init(ps_alignment_kernels *kernels, ps_isa limit)
{
    *kernels = (ps_alignment_kernels){smooth_c, sample_c, moments_c};
#ifdef __x86_64__
    if (ps_cpu_isa(limit) >= PS_ISA_AVX2)
        ps_alignment_kernels_avx2(kernels);
#elif defined __aarch64__
    if (ps_cpu_isa(limit) >= PS_ISA_NEON)
        ps_alignment_kernels_neon(kernels);
#else
    (void)limit;
#endif
}
