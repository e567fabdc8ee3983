#include "descriptors/kernels/pixels.h"

#include <immintrin.h>

static inline int32_t sum_of_lanes(__m256i values)
{
    __m128i sum =
        _mm_add_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
    sum = _mm_add_epi32(sum, _mm_srli_si128(sum, 8));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_srli_si128(sum, 4)));
}

static ps_pixel_sums sum_avx2(const uint8_t *pixels, int count)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i sum = zero, squares = zero;
    for (int i = 0; i < count; i += 32) {
        const __m256i bytes = _mm256_loadu_si256((const void *)(pixels + i));
        const __m256i low = _mm256_unpacklo_epi8(bytes, zero),
                      high = _mm256_unpackhi_epi8(bytes, zero);
        sum = _mm256_add_epi32(sum, _mm256_sad_epu8(bytes, zero));
        squares = _mm256_add_epi32(
            squares, _mm256_add_epi32(_mm256_madd_epi16(low, low), _mm256_madd_epi16(high, high)));
    }
    return (ps_pixel_sums){sum_of_lanes(sum), sum_of_lanes(squares)};
}

/* No FMA here, so that the result is the C kernel's to the bit. */
static inline __m256i rescale_eight(const uint8_t *pixels, __m256 gain, __m256 offset)
{
    const __m256 values =
        _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)pixels)));
    return _mm256_cvttps_epi32(_mm256_add_ps(_mm256_mul_ps(values, gain), offset));
}

static void rescale_avx2(uint8_t *out, const uint8_t *pixels, int count, float gain, float offset)
{
    const __m256 gains = _mm256_set1_ps(gain), offsets = _mm256_set1_ps(offset);
    for (int i = 0; i < count; i += 32) {
        const __m256i bytes =
            _mm256_packus_epi16(_mm256_packs_epi32(rescale_eight(pixels + i, gains, offsets),
                                                   rescale_eight(pixels + i + 8, gains, offsets)),
                                _mm256_packs_epi32(rescale_eight(pixels + i + 16, gains, offsets),
                                                   rescale_eight(pixels + i + 24, gains, offsets)));
        _mm256_storeu_si256(
            (void *)(out + i),
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
}

void ps_pixel_kernels_avx2(ps_pixel_kernels *kernels)
{
    *kernels = (ps_pixel_kernels){sum_avx2, rescale_avx2};
}
