#include "detectors/kernels.h"

#include <immintrin.h>

#define UNROLLED _Pragma("GCC unroll 9")
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Sums are kept in this type: as __m256i, GCC 12 copies them about. */
typedef int32_t lanes __attribute__((vector_size(32)));

static inline __m256i load(const int16_t *at)
{
    return _mm256_loadu_si256((const void *)at);
}

static inline __m256i pair_everywhere(const int16_t *at)
{
    return _mm256_castps_si256(_mm256_broadcast_ss((const float *)(const void *)at));
}

static ALWAYS_INLINE void down_vectors(int16_t *out, const int16_t *const *rows,
                                       const int16_t *taps, int radius, ptrdiff_t x, int vectors)
{
    lanes low[4], high[4];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        low[v] = high[v] = (lanes){0} + 16384;
    for (ptrdiff_t k = 0; k <= radius; k += 2) {
        const ptrdiff_t next = PS_MIN(k + 1, radius);
        const __m256i both = pair_everywhere(taps + k);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            const ptrdiff_t at = x + 16 * v;
            const __m256i inner = _mm256_add_epi16(load(rows[-k] + at), load(rows[k] + at)),
                          outer = _mm256_add_epi16(load(rows[-next] + at), load(rows[next] + at));
            low[v] += (lanes)_mm256_madd_epi16(_mm256_unpacklo_epi16(inner, outer), both);
            high[v] += (lanes)_mm256_madd_epi16(_mm256_unpackhi_epi16(inner, outer), both);
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        _mm256_storeu_si256((void *)(out + x + 16 * v),
                            _mm256_packs_epi32((__m256i)(low[v] >> 15), (__m256i)(high[v] >> 15)));
}

static void blur_down_avx2(int16_t *out, const int16_t *const *rows, const int16_t *taps,
                           int radius, int count)
{
    int x = 0;
    for (; x + 32 < count; x += 64)
        down_vectors(out, rows, taps, radius, x, 4);
    if (x < count)
        down_vectors(out, rows, taps, radius, x, 2);
}

/* Neighbours in memory are the multiplier's pairs, so even and odd pixels are summed apart. */
static ALWAYS_INLINE void along_vectors(int16_t *out, int16_t *fine, const int16_t *row,
                                        const int16_t *taps, int pairs, int vectors)
{
    lanes even[6], odd[6];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        even[v] = odd[v] = (lanes){0} + 32768;
    for (const int16_t *end = taps + 2 * pairs; taps < end; taps += 2, row += 2) {
        const __m256i both = pair_everywhere(taps);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            even[v] += (lanes)_mm256_madd_epi16(both, load(row + 16 * v));
            odd[v] += (lanes)_mm256_madd_epi16(both, load(row + 16 * v + 1));
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        _mm256_storeu_si256((void *)(out + 16 * v),
                            _mm256_blend_epi16((__m256i)(even[v] >> 16), (__m256i)odd[v], 0xaa));
        _mm256_storeu_si256((void *)(fine + 16 * v),
                            _mm256_blend_epi16((__m256i)(even[v] >> 14),
                                               _mm256_slli_epi32((__m256i)odd[v], 2), 0xaa));
    }
}

static void blur_along_avx2(int16_t *out, int16_t *fine, const int16_t *row, const int16_t *taps,
                            int pairs, int count)
{
    int x = 0;
    for (; x + 64 < count; x += 96)
        along_vectors(out + x, fine + x, row + x, taps, pairs, 6);
    if (x + 32 < count)
        along_vectors(out + x, fine + x, row + x, taps, pairs, 4);
    else if (x < count)
        along_vectors(out + x, fine + x, row + x, taps, pairs, 2);
}

static void subtract_avx2(int16_t *out, const int16_t *a, const int16_t *b, int count)
{
    for (int x = 0; x < count; x += 16)
        _mm256_storeu_si256((void *)(out + x), _mm256_sub_epi16(load(a + x), load(b + x)));
}

/* Neighbours take the centre's sign, so that one maximum serves peaks and pits alike. */
static inline __m256i signed_at(const int16_t *at, __m256i sign)
{
    return _mm256_xor_si256(load(at), sign);
}

static inline __m256i highest_of_three(const int16_t *at, __m256i sign)
{
    return _mm256_max_epi16(_mm256_max_epi16(signed_at(at - 1, sign), signed_at(at + 1, sign)),
                            signed_at(at, sign));
}

/* Two bits for each lane that is above what comes earlier, and not under what comes later. */
static inline unsigned winners(__m256i peak, __m256i earlier, __m256i later)
{
    return (unsigned)_mm256_movemask_epi8(
        _mm256_andnot_si256(_mm256_cmpgt_epi16(later, peak), _mm256_cmpgt_epi16(peak, earlier)));
}

static int extrema_avx2(int *found, const int16_t *const rows[9], int16_t threshold, int count)
{
    int total = 0;
    for (int x = 1; x < count - 1; x += 16) {
        /* Complementing is -v - 1, which keeps the order; the threshold is moved to suit. */
        const __m256i sign = _mm256_srai_epi16(load(rows[4] + x), 15);
        const __m256i peak = signed_at(rows[4] + x, sign);
        __m256i earlier = _mm256_add_epi16(_mm256_set1_epi16(threshold), sign);
        earlier = _mm256_max_epi16(earlier, signed_at(rows[4] + x - 1, sign));
        earlier = _mm256_max_epi16(earlier, signed_at(rows[3] + x, sign));
        earlier = _mm256_max_epi16(earlier, signed_at(rows[1] + x, sign));
        __m256i later =
            _mm256_max_epi16(signed_at(rows[4] + x + 1, sign), signed_at(rows[5] + x, sign));
        later = _mm256_max_epi16(later, signed_at(rows[7] + x, sign));
        if (!winners(peak, earlier, later))
            continue;
        UNROLLED
        for (int row = 0; row < 4; row++) {
            earlier = _mm256_max_epi16(earlier, highest_of_three(rows[row] + x, sign));
            later = _mm256_max_epi16(later, highest_of_three(rows[5 + row] + x, sign));
        }
        for (unsigned alive = winners(peak, earlier, later) & 0x55555555; alive; alive &= alive - 1)
            if (x + __builtin_ctz(alive) / 2 < count - 1)
                found[total++] = x + __builtin_ctz(alive) / 2;
    }
    return total;
}

static inline __m256 difference(const int16_t *at, ptrdiff_t step)
{
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_sub_epi16(
        _mm_loadu_si128((const void *)(at + step)), _mm_loadu_si128((const void *)(at - step)))));
}

static inline float sum_of_lanes(__m256 values)
{
    __m128 sum = _mm_add_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    sum = _mm_add_ps(sum, _mm_movehl_ps(sum, sum));
    return _mm_cvtss_f32(_mm_add_ss(sum, _mm_movehdup_ps(sum)));
}

/* Both w cos(m t) and w sin(m t) follow Chebyshev's u(m + 1) = 2 cos(t) u(m) - u(m - 1). */
static ALWAYS_INLINE void sum_series(float *sums, const __m256 *zeroth, const __m256 *first,
                                     const __m256 *twice_cosine, int count)
{
    __m256 totals[PS_HARMONICS + 1];
    UNROLLED
    for (int m = 0; m <= PS_HARMONICS; m++)
        totals[m] = _mm256_setzero_ps();
    for (int i = 0; i < count; i++) {
        __m256 term = zeroth ? zeroth[i] : _mm256_setzero_ps(), next = first[i];
        UNROLLED
        for (int m = 0; m <= PS_HARMONICS; m++) {
            const __m256 after = _mm256_fmsub_ps(twice_cosine[i], next, term);
            totals[m] = _mm256_add_ps(totals[m], term);
            term = next;
            next = after;
        }
    }
    UNROLLED
    for (int m = 0; m <= PS_HARMONICS; m++)
        sums[m] = sum_of_lanes(totals[m]);
}

static void harmonics_avx2(float sums[2][PS_HARMONICS + 1], const ps_gradient_window *window)
{
    enum { MOST = PS_MAX_WINDOW_SIDE * PS_MAX_WINDOW_SIDE / 8 };
    __m256 lengths[MOST], along_x[MOST], along_y[MOST], twice_cosine[MOST];
    const __m256 least = _mm256_set1_ps(window->least);
    int count = 0;
    for (int x = 0; x < window->columns; x += 8) {
        const __m256 across = _mm256_loadu_ps(window->across + x);
        const int16_t *at = window->corner + x;
        for (int y = 0; y < window->rows; y++, at += window->stride) {
            __m256 weight = _mm256_mul_ps(across, _mm256_set1_ps(window->down[y]));
            const __m256 counts = _mm256_cmp_ps(weight, least, _CMP_GT_OQ);
            weight = _mm256_and_ps(weight, counts);
            const __m256 dx = difference(at, 1), dy = difference(at, window->stride);
            const __m256 length = _mm256_sqrt_ps(_mm256_fmadd_ps(dx, dx, _mm256_mul_ps(dy, dy)));
            lengths[count] = _mm256_mul_ps(weight, length);
            along_x[count] = _mm256_mul_ps(weight, dx);
            along_y[count] = _mm256_mul_ps(weight, dy);
            twice_cosine[count] =
                _mm256_div_ps(_mm256_add_ps(dx, dx), _mm256_max_ps(length, _mm256_set1_ps(1)));
            count += _mm256_movemask_ps(counts) != 0;
        }
    }
    sum_series(sums[0], lengths, along_x, twice_cosine, count);
    sum_series(sums[1], NULL, along_y, twice_cosine, count);
}

/* The pairs of pixels at eight offsets. Broadcasts and blends beat a gather on AMD cores, and on
 * Intel ones whose microcode slows gathers. */
static inline __m256i eight_pairs(const int16_t *pixels, const uint32_t *offsets)
{
#define TWO(k, mask)                                                                               \
    _mm256_blend_epi32(pair_everywhere(pixels + offsets[k]),                                       \
                       pair_everywhere(pixels + offsets[(k) + 1]), mask)
    return _mm256_blend_epi32(_mm256_blend_epi32(TWO(0, 0x02), TWO(2, 0x08), 0x0c),
                              _mm256_blend_epi32(TWO(4, 0x20), TWO(6, 0x80), 0xc0), 0xf0);
#undef TWO
}

/* From coordinates in 128ths of a pixel. */
static inline __m256i place_on(__m256 coordinates, int side)
{
    return _mm256_cvtps_epi32(_mm256_min_ps(_mm256_max_ps(coordinates, _mm256_setzero_ps()),
                                            _mm256_set1_ps(128 * (float)(side - 1))));
}

/* `fractions` holds x's in its low word and y's in its high one. */
static inline __m256i interpolate(const ps_plane *plane, const uint32_t *offsets, __m256i fractions)
{
    const __m256i above = eight_pairs(plane->pixels, offsets),
                  below = eight_pairs(plane->pixels + plane->stride, offsets);
    const __m256i first = _mm256_setr_epi32(0, 0x04040404, 0x08080808, 0x0c0c0c0c, 0, 0x04040404,
                                            0x08080808, 0x0c0c0c0c);
    /* Each lane becomes (256 fy, 256 fy), and (128 - fx, fx). */
    const __m256i down =
        _mm256_shuffle_epi8(fractions, _mm256_add_epi8(first, _mm256_set1_epi32(0x02010201)));
    const __m256i fx =
        _mm256_shuffle_epi8(fractions, _mm256_add_epi8(first, _mm256_set1_epi32(0x01000100)));
    const __m256i across = _mm256_abs_epi16(_mm256_sub_epi16(fx, _mm256_set1_epi32(128)));
    const __m256i pair =
        _mm256_add_epi16(above, _mm256_mulhrs_epi16(_mm256_sub_epi16(below, above), down));
    /* Black is -127.5 greys, so adding 128 also rounds. */
    return _mm256_srai_epi32(_mm256_madd_epi16(pair, across), 14);
}

static void sample_avx2(uint8_t *patch, int side, const ps_plane *source, const ps_grid *place)
{
    enum { RUN = 256 };
    const ps_plane plane = *source; /* copies, which the byte stores cannot alias */
    const ps_grid grid = *place;
    const __m256 first_us = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7);
    __m256 us = first_us, vs = _mm256_setzero_ps();
    /* Positions first and pixels afterwards, so that no load waits for its address. */
    for (int done = 0, u = 0; done < side * side; done += RUN) {
        _Alignas(32) uint32_t offsets[RUN];
        __m256i fractions[RUN / 8];
        const int vectors = PS_MIN(RUN, side * side - done) / 8;
        for (int i = 0; i < vectors; i++) {
            const __m256i x =
                place_on(_mm256_fmadd_ps(us, _mm256_set1_ps(128 * grid.across.x),
                                         _mm256_fmadd_ps(vs, _mm256_set1_ps(128 * grid.down.x),
                                                         _mm256_set1_ps(128 * grid.corner.x))),
                         plane.width);
            const __m256i y =
                place_on(_mm256_fmadd_ps(us, _mm256_set1_ps(128 * grid.across.y),
                                         _mm256_fmadd_ps(vs, _mm256_set1_ps(128 * grid.down.y),
                                                         _mm256_set1_ps(128 * grid.corner.y))),
                         plane.height);
            fractions[i] = _mm256_and_si256(_mm256_blend_epi16(x, _mm256_slli_epi32(y, 16), 0xaa),
                                            _mm256_set1_epi16(127));
            const __m256i rows =
                _mm256_mullo_epi32(_mm256_srli_epi32(y, 7), _mm256_set1_epi32((int)plane.stride));
            _mm256_store_si256((__m256i *)offsets + i,
                               _mm256_add_epi32(rows, _mm256_srli_epi32(x, 7)));
            us = _mm256_add_ps(us, _mm256_set1_ps(8));
            if ((u += 8) == side) {
                u = 0;
                us = first_us;
                vs = _mm256_add_ps(vs, _mm256_set1_ps(1));
            }
        }
        for (int i = 0; i < vectors; i += 4, patch += 32) {
            __m256i values[4];
            UNROLLED
            for (int k = 0; k < 4; k++)
                values[k] = interpolate(&plane, offsets + 8 * (i + k), fractions[i + k]);
            const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(values[0], values[1]),
                                                     _mm256_packs_epi32(values[2], values[3]));
            _mm256_storeu_si256((void *)patch, _mm256_permutevar8x32_epi32(
                                                   _mm256_xor_si256(bytes, _mm256_set1_epi8(-128)),
                                                   _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
        }
    }
}

void ps_detector_kernels_avx2(ps_detector_kernels *kernels)
{
    *kernels = (ps_detector_kernels){blur_down_avx2, blur_along_avx2, subtract_avx2,
                                     extrema_avx2,   harmonics_avx2,  sample_avx2};
}
