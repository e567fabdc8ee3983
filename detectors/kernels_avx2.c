#include "detectors/kernels.h"

#include <float.h>
#include <immintrin.h>

static void blur_avx2(float *out, const float *const *rows, const float *taps, int radius,
                      int count)
{
    for (int x = 0; x < count; x += 32) {
        __m256 sum[4];
        for (int v = 0; v < 4; v++)
            sum[v] = _mm256_mul_ps(_mm256_set1_ps(taps[0]), _mm256_loadu_ps(rows[0] + x + 8 * v));
        for (int k = 1; k <= radius; k++) {
            const __m256 tap = _mm256_set1_ps(taps[k]);
            const float *before = rows[-k] + x, *after = rows[k] + x;
            for (int v = 0; v < 4; v++) {
                const __m256 both =
                    _mm256_add_ps(_mm256_loadu_ps(before + 8 * v), _mm256_loadu_ps(after + 8 * v));
                sum[v] = _mm256_fmadd_ps(tap, both, sum[v]);
            }
        }
        for (int v = 0; v < 4; v++)
            _mm256_storeu_ps(out + x + 8 * v, sum[v]);
    }
}

static void subtract_avx2(float *out, const float *a, const float *b, int count)
{
    for (int x = 0; x < count; x += 8)
        _mm256_storeu_ps(out + x, _mm256_sub_ps(_mm256_loadu_ps(a + x), _mm256_loadu_ps(b + x)));
}

static inline __m256 sign_bits(__m256 value)
{
    return _mm256_and_ps(value, _mm256_set1_ps(-0.f));
}

static inline __m256 magnitude(__m256 value)
{
    return _mm256_andnot_ps(_mm256_set1_ps(-0.f), value);
}

/* Neighbours take the centre's sign, so that one maximum serves peaks and pits alike. */
static inline __m256 signed_at(const float *at, __m256 sign)
{
    return _mm256_xor_ps(_mm256_loadu_ps(at), sign);
}

static inline __m256 highest_of_three(const float *at, __m256 sign)
{
    return _mm256_max_ps(_mm256_max_ps(signed_at(at - 1, sign), signed_at(at + 1, sign)),
                         signed_at(at, sign));
}

static int extrema_avx2(int *found, const float *const rows[9], float threshold, int count)
{
    int total = 0;
    for (int x = 1; x < count - 1; x += 8) {
        const __m256 centre = _mm256_loadu_ps(rows[4] + x);
        const __m256 sign = sign_bits(centre), peak = magnitude(centre);
        __m256 rival =
            _mm256_max_ps(signed_at(rows[4] + x - 1, sign), signed_at(rows[4] + x + 1, sign));
        rival = _mm256_max_ps(rival, highest_of_three(rows[3] + x, sign));
        rival = _mm256_max_ps(rival, highest_of_three(rows[5] + x, sign));
        rival = _mm256_max_ps(
            rival, _mm256_max_ps(signed_at(rows[1] + x, sign), signed_at(rows[7] + x, sign)));
        unsigned alive = (unsigned)_mm256_movemask_ps(
            _mm256_and_ps(_mm256_cmp_ps(peak, rival, _CMP_GT_OQ),
                          _mm256_cmp_ps(peak, _mm256_set1_ps(threshold), _CMP_GE_OQ)));
        if (!alive)
            continue;
        for (int row = 0; row < 3; row++)
            rival = _mm256_max_ps(rival, _mm256_max_ps(highest_of_three(rows[row] + x, sign),
                                                       highest_of_three(rows[row + 6] + x, sign)));
        alive &= (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(peak, rival, _CMP_GT_OQ));
        for (; alive; alive &= alive - 1)
            if (x + __builtin_ctz(alive) < count - 1)
                found[total++] = x + __builtin_ctz(alive);
    }
    return total;
}

/* Where `a < b`, the bin mirrored to `about - bin`. */
static inline __m256 mirror_if_less(__m256 bin, float about, __m256 a, __m256 b)
{
    return _mm256_blendv_ps(bin, _mm256_sub_ps(_mm256_set1_ps(about), bin),
                            _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

static void gradients_avx2(float *bins, float *weights, const float *row, ptrdiff_t stride,
                           const float *window, float scale, int count)
{
    const float turn = PS_ORIENTATION_BINS;
    for (int x = 0; x < count; x += 8) {
        const float *at = row + x;
        const __m256 dx = _mm256_sub_ps(_mm256_loadu_ps(at + 1), _mm256_loadu_ps(at - 1));
        const __m256 dy = _mm256_sub_ps(_mm256_loadu_ps(at + stride), _mm256_loadu_ps(at - stride));
        const __m256 across = magnitude(dx), down = magnitude(dy);
        const __m256 t =
            _mm256_div_ps(_mm256_min_ps(across, down),
                          _mm256_add_ps(_mm256_max_ps(across, down), _mm256_set1_ps(FLT_MIN)));
        const __m256 t2 = _mm256_mul_ps(t, t);
        __m256 bin = _mm256_fmadd_ps(t2, _mm256_set1_ps(PS_ATAN_A5), _mm256_set1_ps(PS_ATAN_A3));
        bin = _mm256_mul_ps(t, _mm256_fmadd_ps(t2, bin, _mm256_set1_ps(PS_ATAN_A1)));
        bin = mirror_if_less(bin, turn / 4, across, down);
        bin = mirror_if_less(bin, turn / 2, dx, _mm256_setzero_ps());
        _mm256_storeu_ps(bins + x, mirror_if_less(bin, turn, dy, _mm256_setzero_ps()));
        const __m256 length = _mm256_sqrt_ps(_mm256_fmadd_ps(dx, dx, _mm256_mul_ps(dy, dy)));
        const __m256 weight = _mm256_mul_ps(_mm256_loadu_ps(window + x), _mm256_set1_ps(scale));
        _mm256_storeu_ps(weights + x, _mm256_mul_ps(length, weight));
    }
}

static inline __m256 pair_everywhere(const float *at)
{
    return _mm256_castsi256_ps(_mm256_broadcastq_epi64(_mm_loadu_si64(at)));
}

/* The pixel pairs at offsets 0, 1, 4 and 5. Broadcasts and blends beat a gather on AMD cores, and
 * on Intel ones whose microcode slows gathers. */
static inline __m256 four_pairs(const float *pixels, const int32_t *offsets)
{
    const __m256 low = _mm256_blend_ps(pair_everywhere(pixels + offsets[0]),
                                       pair_everywhere(pixels + offsets[1]), 0x0c);
    const __m256 high = _mm256_blend_ps(pair_everywhere(pixels + offsets[4]),
                                        pair_everywhere(pixels + offsets[5]), 0xc0);
    return _mm256_blend_ps(low, high, 0xf0);
}

static inline __m256 along_row(const float *pixels, const int32_t *offsets, __m256 fraction)
{
    const __m256 a = four_pairs(pixels, offsets), b = four_pairs(pixels, offsets + 2);
    const __m256 left = _mm256_shuffle_ps(a, b, 0x88), right = _mm256_shuffle_ps(a, b, 0xdd);
    return _mm256_fmadd_ps(fraction, _mm256_sub_ps(right, left), left);
}

static inline __m256 clamped(__m256 value, int high)
{
    return _mm256_min_ps(_mm256_max_ps(value, _mm256_setzero_ps()), _mm256_set1_ps((float)high));
}

static void sample_avx2(uint8_t *patch, int side, const ps_plane *source, const ps_grid *place)
{
    enum { RUN = 256 };
    const ps_plane plane = *source; /* copies, which the byte stores cannot alias */
    const ps_grid grid = *place;
    const __m256 lanes = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7);
    /* Positions first and pixels afterwards, so that no load waits for its address. */
    for (int done = 0, u = 0, v = 0; done < side * side; done += RUN) {
        _Alignas(32) int32_t offsets[RUN];
        __m256 fx[RUN / 8], fy[RUN / 8];
        const int vectors = PS_MIN(RUN, side * side - done) / 8;
        for (int i = 0; i < vectors; i++) {
            const __m256 us = _mm256_add_ps(lanes, _mm256_set1_ps((float)u));
            const __m256 x =
                clamped(_mm256_fmadd_ps(us, _mm256_set1_ps(grid.across.x),
                                        _mm256_set1_ps(grid.corner.x + (float)v * grid.down.x)),
                        plane.width - 1);
            const __m256 y =
                clamped(_mm256_fmadd_ps(us, _mm256_set1_ps(grid.across.y),
                                        _mm256_set1_ps(grid.corner.y + (float)v * grid.down.y)),
                        plane.height - 1);
            const __m256i left = _mm256_cvttps_epi32(x), top = _mm256_cvttps_epi32(y);
            fx[i] = _mm256_sub_ps(x, _mm256_cvtepi32_ps(left));
            fy[i] = _mm256_sub_ps(y, _mm256_cvtepi32_ps(top));
            const __m256i rows = _mm256_mullo_epi32(top, _mm256_set1_epi32((int)plane.stride));
            _mm256_store_si256((__m256i *)offsets + i, _mm256_add_epi32(rows, left));
            if ((u += 8) == side) {
                u = 0;
                v++;
            }
        }
        for (int i = 0; i < vectors; i++, patch += 8) {
            const __m256 upper = along_row(plane.pixels, offsets + 8 * i, fx[i]);
            const __m256 lower = along_row(plane.pixels + plane.stride, offsets + 8 * i, fx[i]);
            const __m256i value =
                _mm256_cvtps_epi32(_mm256_fmadd_ps(fy[i], _mm256_sub_ps(lower, upper), upper));
            const __m128i words =
                _mm_packs_epi32(_mm256_castsi256_si128(value), _mm256_extracti128_si256(value, 1));
            _mm_storeu_si64(patch, _mm_packus_epi16(words, words));
        }
    }
}

void ps_detector_kernels_avx2(ps_detector_kernels *kernels)
{
    *kernels =
        (ps_detector_kernels){blur_avx2, subtract_avx2, extrema_avx2, gradients_avx2, sample_avx2};
}
