#include "descriptors/kernels/correlate.h"

#include <immintrin.h>

#include "core/basics.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE __m256i products(const int16_t *cell, const __m256i *feature, int vectors)
{
    __m256i sum = _mm256_setzero_si256();
    for (int v = 0; v < vectors; v++)
        sum = _mm256_add_epi32(
            sum, _mm256_madd_epi16(_mm256_loadu_si256((const __m256i *)cell + v), feature[v]));
    return sum;
}

/* Unpacking and adding is quicker than the horizontal addition. */
static inline __m256i interleaved_sums(__m256i a, __m256i b)
{
    return _mm256_add_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
}

/* The last four cells may overlap those before. */
static ALWAYS_INLINE void correlate(float *scores, const int16_t *cells, int count,
                                    const int16_t *feature, int vectors)
{
    __m256i own[4];
    for (int v = 0; v < vectors; v++)
        own[v] = _mm256_loadu_si256((const __m256i *)feature + v);
    for (int i = 0, step = 16 * vectors; i < count; i += 4) {
        const int first = PS_MIN(i, count - 4);
        const int16_t *at = cells + first * step;
        const __m256i a = interleaved_sums(products(at, own, vectors),
                                           products(at + step, own, vectors)),
                      b = interleaved_sums(products(at + 2 * step, own, vectors),
                                           products(at + 3 * step, own, vectors)),
                      halves = _mm256_add_epi32(_mm256_unpacklo_epi64(a, b),
                                                _mm256_unpackhi_epi64(a, b));
        const __m128i sums =
            _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
        _mm_storeu_ps(scores + first,
                      _mm_mul_ps(_mm_cvtepi32_ps(sums), _mm_set1_ps(PS_TO_CORRELATION)));
    }
}

void ps_correlate_avx2(float *scores, const int16_t *cells, int count, const int16_t *feature,
                       int channels)
{
    if (count < 4)
        ps_correlate_c(scores, cells, count, feature, channels);
    else if (channels == 16)
        correlate(scores, cells, count, feature, 1);
    else if (channels == 32)
        correlate(scores, cells, count, feature, 2);
    else if (channels == 48)
        correlate(scores, cells, count, feature, 3);
    else
        correlate(scores, cells, count, feature, 4);
}
