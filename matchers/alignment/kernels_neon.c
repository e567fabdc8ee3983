#include "matchers/alignment/kernels.h"

#include <stdbool.h>

#include "core/neon.h"

enum { SIDE = PS_TEMPLATE_SIDE, BITS = PS_FRACTION_BITS };

static inline uint16x8_t smooth_along(const uint8_t *at)
{
    return vmlal_u8(vaddl_u8(vld1_u8(at - 1), vld1_u8(at + 1)), vld1_u8(at), vdup_n_u8(2));
}

static void smooth_neon(uint8_t *out, const uint8_t *const rows[3], int gain, int count)
{
    const uint8_t *a = rows[0], *b = rows[1], *c = rows[2];
    for (int x = 0; x < count; x += 8) {
        const uint16x8_t sum = vmlaq_n_u16(vaddq_u16(smooth_along(a + x), smooth_along(c + x)),
                                           smooth_along(b + x), 2);
        vst1_u8(out + x, vrshrn_n_u16(vmulq_n_u16(sum, (uint16_t)gain), 8));
    }
}

/* Eight samples. Of `first` and `second`, the pixels left and right of them, val[0] is the row
 * above and val[1] the row below. The fractions are 64ths. */
static inline void store_bilinear(float *samples, uint8x8x2_t first, uint8x8x2_t second,
                                  uint16x8_t right, uint8x8_t below)
{
    const uint8x8_t above = vsub_u8(vdup_n_u8(64), below);
    const uint16x8_t left = vsubq_u16(vdupq_n_u16(64), right),
                     a = vmlal_u8(vmull_u8(first.val[0], above), first.val[1], below),
                     b = vmlal_u8(vmull_u8(second.val[0], above), second.val[1], below);
    const uint32x4_t low = vmlal_u16(vmull_u16(vget_low_u16(a), vget_low_u16(left)),
                                     vget_low_u16(b), vget_low_u16(right)),
                     high = vmlal_high_u16(vmull_high_u16(a, left), b, right);
    vst1q_f32(samples, vsubq_f32(vcvtq_n_f32_u32(low, 12), vdupq_n_f32(128)));
    vst1q_f32(samples + 4, vsubq_f32(vcvtq_n_f32_u32(high, 12), vdupq_n_f32(128)));
}

/* Flow's windows are pixels side by side, which need no gathering. */
static bool sample_shifted(float *samples, const ps_paired_plane *plane, const ps_fixed_grid *grid)
{
    const int x = grid->x[0] >> BITS, y = grid->y[0] >> BITS;
    if (grid->x[1] != 1 << BITS || grid->y[2] != 1 << BITS || grid->x[2] || grid->y[1] || x < 0 ||
        y < 0 || x + SIDE >= plane->width || y + SIDE >= plane->height)
        return false;
    const uint16x8_t right = vdupq_n_u16(grid->x[0] >> (BITS - 6) & 63);
    const uint8x8_t below = vdup_n_u8(grid->y[0] >> (BITS - 6) & 63);
    for (int i = 0; i < PS_TEMPLATE_AREA; i += 8) {
        const uint8_t *at =
            (const uint8_t *)(plane->pairs + (y + i / SIDE) * plane->stride + x + i % SIDE);
        store_bilinear(samples + i, vld2_u8(at), vld2_u8(at + 2), right, below);
    }
    return true;
}

/* Where four samples from (u, v) on lie on one axis of `side` pixels. */
static inline uint32x4_t place_on(const int32_t axis[3], int u, int v, int side)
{
    const int32x4_t places = vmlaq_n_s32(vdupq_n_s32(axis[0] + u * axis[1] + v * axis[2]),
                                         (int32x4_t){0, 1, 2, 3}, axis[1]);
    return vreinterpretq_u32_s32(
        vminq_s32(vmaxq_s32(places, vdupq_n_s32(0)), vdupq_n_s32((side - 1) << BITS)));
}

/* The six bits after the point. */
static inline uint16x8_t fractions(const uint32x4_t places[2])
{
    return vandq_u16(vshrn_high_n_u32(vshrn_n_u32(places[0], BITS - 6), places[1], BITS - 6),
                     vdupq_n_u16(63));
}

static inline uint8x8x2_t rows_apart(uint16x8_t pairs)
{
    return (uint8x8x2_t){{vmovn_u16(pairs), vshrn_n_u16(pairs, 8)}};
}

static void sample_neon(float samples[PS_TEMPLATE_AREA], const ps_paired_plane *plane,
                        const ps_fixed_grid *grid, const ps_template_patch *soon)
{
    if (sample_shifted(samples, plane, grid))
        return;
    for (int i = 0; i < PS_TEMPLATE_AREA; i += 8) {
        ps_prefetch_row(soon, i / SIDE);
        uint32x4_t x[2], y[2];
        uint16x8_t pixels[2];
        UNROLLED
        for (int h = 0; h < 2; h++) {
            x[h] = place_on(grid->x, i % SIDE + 4 * h, i / SIDE, plane->width);
            y[h] = place_on(grid->y, i % SIDE + 4 * h, i / SIDE, plane->height);
            uint32_t offsets[4];
            vst1q_u32(offsets, vmlaq_n_u32(vshrq_n_u32(x[h], BITS), vshrq_n_u32(y[h], BITS),
                                           (uint32_t)plane->stride));
            pixels[h] = vreinterpretq_u16_u32(ps_gather_pairs(plane->pairs, offsets));
        }
        store_bilinear(samples + i, rows_apart(vuzp1q_u16(pixels[0], pixels[1])),
                       rows_apart(vuzp2q_u16(pixels[0], pixels[1])), fractions(x),
                       vmovn_u16(fractions(y)));
    }
}

/* The sum of each of four vectors. */
static inline float32x4_t totals(float32x4_t a, float32x4_t b, float32x4_t c, float32x4_t d)
{
    return vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d));
}

static void moments_neon(ps_moments *sums, const float samples[PS_TEMPLATE_AREA],
                         const ps_template_patch *patch, const float window[PS_TEMPLATE_AREA])
{
    float32x4_t basis = vdupq_n_f32(0), first = basis, second = basis;
    for (int left = 0; left < SIDE; left += 4) {
        float32x4_t level = vdupq_n_f32(0), level_v = level, value = level, square = level,
                    across = level, across_v = level, down = level, down_v = level;
        for (int row = 0, i = left; row < SIDE; row++, i += SIDE) {
            const float v = (float)row - (SIDE - 1) / 2.f, *at = patch->values + i;
            const float32x4_t s = vld1q_f32(samples + i), ws = vmulq_f32(vld1q_f32(window + i), s),
                              wsv = vmulq_n_f32(ws, v);
            level = vaddq_f32(level, ws);
            level_v = vaddq_f32(level_v, wsv);
            square = vfmaq_f32(square, ws, s);
            value = vfmaq_f32(value, vld1q_f32(at), ws);
            if (row == 0 || row == SIDE - 1)
                continue;
            const float32x4_t a = vsubq_f32(vld1q_f32(at + 1), vld1q_f32(at - 1)),
                              d = vsubq_f32(vld1q_f32(at + SIDE), vld1q_f32(at - SIDE));
            across = vfmaq_f32(across, a, ws);
            across_v = vfmaq_f32(across_v, a, wsv);
            down = vfmaq_f32(down, d, ws);
            down_v = vfmaq_f32(down_v, d, wsv);
        }
        const float32x4_t half = {left ? 0.5f : 0, 0.5f, 0.5f, left < SIDE - 4 ? 0.5f : 0};
        across = vmulq_f32(across, half);
        across_v = vmulq_f32(across_v, half);
        down = vmulq_f32(down, half);
        down_v = vmulq_f32(down_v, half);
        const float32x4_t u =
            vaddq_f32((float32x4_t){0, 1, 2, 3}, vdupq_n_f32((float)left - (SIDE - 1) / 2.f));
        basis = vaddq_f32(basis, totals(level, vmulq_f32(level, u), level_v, value));
        first = vaddq_f32(first, totals(across, down, vmulq_f32(across, u), across_v));
        second = vaddq_f32(second, totals(vmulq_f32(down, u), down_v, square, square));
    }
    vst1q_f32(sums->basis, basis);
    vst1q_f32(sums->gradient, first);
    vst1_f32(sums->gradient + 4, vget_low_f32(second));
    sums->square = vgetq_lane_f32(second, 2);
}

void ps_alignment_kernels_neon(ps_alignment_kernels *kernels)
{
    kernels->smooth = smooth_neon;
    kernels->sample = sample_neon;
    kernels->moments = moments_neon;
}
