/* A vector holds sixteen channels of each of two cells, which are four apart. */
#include "descriptors/kernels/correlate.h"

/* The tests also build this file on SIMDe, to run it on processors without AVX-512. */
#ifndef PS_EMULATE_AVX512
#include <immintrin.h>
#endif

#include "core/basics.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

static inline __m512i both(const int16_t *low, const int16_t *high)
{
    return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const void *)low)),
                              _mm256_loadu_si256((const void *)high), 1);
}

static ALWAYS_INLINE __m512i products(const int16_t *cell, const __m512i *feature, int vectors)
{
    __m512i sum = _mm512_setzero_si512();
    for (int v = 0; v < vectors; v++, cell += 16)
        sum = _mm512_add_epi32(sum, _mm512_madd_epi16(both(cell, cell + 64 * vectors), feature[v]));
    return sum;
}

static inline __m512i interleaved_sums(__m512i a, __m512i b)
{
    return _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
}

/* The last eight cells may overlap those before. */
static ALWAYS_INLINE void correlate(float *scores, const int16_t *cells, int count,
                                    const int16_t *feature, int vectors)
{
    __m512i own[4];
    for (int v = 0; v < vectors; v++)
        own[v] = both(feature + 16 * v, feature + 16 * v);
    for (int i = 0, step = 16 * vectors; i < count; i += 8) {
        const int first = PS_MIN(i, count - 8);
        const int16_t *at = cells + first * step;
        const __m512i a = interleaved_sums(products(at, own, vectors),
                                           products(at + step, own, vectors)),
                      b = interleaved_sums(products(at + 2 * step, own, vectors),
                                           products(at + 3 * step, own, vectors)),
                      quarters = _mm512_add_epi32(_mm512_unpacklo_epi64(a, b),
                                                  _mm512_unpackhi_epi64(a, b)),
                      sorted = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 1, 4, 5, 2, 3, 6, 7),
                                                        quarters);
        const __m256i sums =
            _mm256_add_epi32(_mm512_castsi512_si256(sorted), _mm512_extracti64x4_epi64(sorted, 1));
        _mm256_storeu_ps(scores + first, _mm256_mul_ps(_mm256_cvtepi32_ps(sums),
                                                       _mm256_set1_ps(PS_TO_CORRELATION)));
    }
}

void ps_correlate_avx512(float *scores, const int16_t *cells, int count, const int16_t *feature,
                         int channels)
{
    if (count < 8)
        ps_correlate_for(PS_ISA_AVX2)(scores, cells, count, feature, channels);
    else if (channels == 16)
        correlate(scores, cells, count, feature, 1);
    else if (channels == 32)
        correlate(scores, cells, count, feature, 2);
    else if (channels == 48)
        correlate(scores, cells, count, feature, 3);
    else
        correlate(scores, cells, count, feature, 4);
}
