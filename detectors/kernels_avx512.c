/* The kernels that gain from wider vectors or from multiplying and adding in one step. */
#include "detectors/kernels.h"

/* The tests also build this file on SIMDe, to run it on processors without AVX-512. */
#ifndef PS_EMULATE_AVX512
#include <immintrin.h>
#endif
#include <string.h>

#define UNROLLED _Pragma("GCC unroll 9")
#define ALWAYS_INLINE inline __attribute__((always_inline))

enum { WORDS = 32, GROUP = 4 };

/* Sums are kept in this type: as __m512i, GCC 12 copies them about. */
typedef int32_t lanes __attribute__((vector_size(64)));

static inline __m512i load(const int16_t *at)
{
    return _mm512_loadu_si512(at);
}

static inline __m512i pair_everywhere(const int16_t *at)
{
    int32_t pair;
    memcpy(&pair, at, sizeof pair);
    return _mm512_set1_epi32(pair);
}

static inline lanes add_products(lanes sum, __m512i a, __m512i b)
{
    return (lanes)_mm512_dpwssd_epi32((__m512i)sum, a, b);
}

static ALWAYS_INLINE void down_vectors(int16_t *out, const int16_t *const *rows,
                                       const int16_t *taps, int radius, ptrdiff_t x, int vectors)
{
    lanes low[GROUP], high[GROUP];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        low[v] = high[v] = (lanes){0} + 16384;
    for (ptrdiff_t k = 0; k <= radius; k += 2) {
        const ptrdiff_t next = PS_MIN(k + 1, radius);
        const __m512i both = pair_everywhere(taps + k);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            const ptrdiff_t at = x + WORDS * v;
            const __m512i inner = _mm512_add_epi16(load(rows[-k] + at), load(rows[k] + at)),
                          outer = _mm512_add_epi16(load(rows[-next] + at), load(rows[next] + at));
            low[v] = add_products(low[v], _mm512_unpacklo_epi16(inner, outer), both);
            high[v] = add_products(high[v], _mm512_unpackhi_epi16(inner, outer), both);
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        _mm512_storeu_si512(out + x + WORDS * v,
                            _mm512_packs_epi32((__m512i)(low[v] >> 15), (__m512i)(high[v] >> 15)));
}

static void blur_down_avx512(int16_t *out, const int16_t *const *rows, const int16_t *taps,
                             int radius, int count)
{
    int x = 0;
    for (; x + (GROUP - 1) * WORDS < count; x += GROUP * WORDS)
        down_vectors(out, rows, taps, radius, x, GROUP);
    if (x + 2 * WORDS < count)
        down_vectors(out, rows, taps, radius, x, 3);
    else if (x + WORDS < count)
        down_vectors(out, rows, taps, radius, x, 2);
    else if (x < count)
        down_vectors(out, rows, taps, radius, x, 1);
}

/* Even pixels take the high words of `even`, and odd ones those of `odd`. */
static inline __m512i high_words(lanes even, lanes odd)
{
    return _mm512_mask_blend_epi16(0xaaaaaaaa, (__m512i)(even >> 16), (__m512i)odd);
}

/* Neighbours in memory are the multiplier's pairs, so even and odd pixels are summed apart. A load
 * here straddles two cache lines, so both sums share it: the even ones with the taps as they are,
 * and the odd ones with the taps moved on by one. */
static ALWAYS_INLINE void along_vectors(int16_t *out, int16_t *fine, const int16_t *row,
                                        const int16_t *taps, int pairs, int vectors)
{
    lanes even[GROUP], odd[GROUP];
    UNROLLED
    for (int v = 0; v < vectors; v++)
        even[v] = odd[v] = (lanes){0} + 32768;
    for (int k = 0; k < 2 * pairs; k += 2) {
        const __m512i both = pair_everywhere(taps + k),
                      moved = k ? pair_everywhere(taps + k - 1) : _mm512_slli_epi32(both, 16);
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            const __m512i pixels = load(row + k + WORDS * v);
            even[v] = add_products(even[v], pixels, both);
            odd[v] = add_products(odd[v], pixels, moved);
        }
    }
    UNROLLED
    for (int v = 0; v < vectors; v++) {
        _mm512_storeu_si512(out + WORDS * v, high_words(even[v], odd[v]));
        _mm512_storeu_si512(fine + WORDS * v,
                            high_words((lanes)_mm512_slli_epi32((__m512i)even[v], 2),
                                       (lanes)_mm512_slli_epi32((__m512i)odd[v], 2)));
    }
}

static void blur_along_avx512(int16_t *out, int16_t *fine, const int16_t *row, const int16_t *taps,
                              int pairs, int count)
{
    int x = 0;
    for (; x + (GROUP - 1) * WORDS < count; x += GROUP * WORDS)
        along_vectors(out + x, fine + x, row + x, taps, pairs, GROUP);
    if (x + 2 * WORDS < count)
        along_vectors(out + x, fine + x, row + x, taps, pairs, 3);
    else if (x + WORDS < count)
        along_vectors(out + x, fine + x, row + x, taps, pairs, 2);
    else if (x < count)
        along_vectors(out + x, fine + x, row + x, taps, pairs, 1);
}

void ps_detector_kernels_avx512(ps_detector_kernels *kernels)
{
    kernels->blur_down = blur_down_avx512;
    kernels->blur_along = blur_along_avx512;
}
