/* A panel is one vector here, so a tile spans two panels wherever two are left. */
#include "descriptors/kernels/conv.h"

/* The tests also build this file on SIMDe, to run it on processors without AVX-512. */
#ifndef PS_EMULATE_AVX512
#include <immintrin.h>
#endif
#include <math.h>
#include <string.h>

#define UNROLLED _Pragma("GCC unroll 8")
#define ALWAYS_INLINE inline __attribute__((always_inline))

enum { TILE = 8 };

/* Sums are kept in this type: as __m512i, GCC 12 copies them about and spills some. */
typedef int32_t lanes __attribute__((vector_size(64)));

static inline void store_f32(float *output, __m512 values, int count)
{
    if (count >= PS_PANEL) {
        _mm512_storeu_ps(output, values);
    } else {
        float partial[PS_PANEL];
        _mm512_storeu_ps(partial, values);
        memcpy(output, partial, (size_t)count * sizeof(float));
    }
}

static ALWAYS_INLINE void tile_f32_8xn(const ps_conv_job *job, int window, int first, int panels)
{
    const size_t depth = (size_t)job->rows * job->run;
    const float *weights = (const float *)job->weights + first * depth, *inputs[TILE];
    __m512 sums[2][TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++) {
        inputs[t] = (const float *)job->input + job->starts[window + t];
        for (int p = 0; p < panels; p++)
            sums[p][t] = _mm512_loadu_ps(job->biases + first + p * PS_PANEL);
    }
    for (ptrdiff_t row = 0; row < job->rows; row++)
        for (ptrdiff_t k = row * job->row_stride, end = k + job->run; k < end; k++) {
            UNROLLED
            for (int t = 0; t < TILE; t++)
                for (int p = 0; p < panels; p++)
                    sums[p][t] = _mm512_fmadd_ps(_mm512_set1_ps(inputs[t][k]),
                                                 _mm512_loadu_ps(weights + p * depth * PS_PANEL),
                                                 sums[p][t]);
            weights += PS_PANEL;
        }
    const __m512 least = _mm512_set1_ps(job->rectify ? 0 : -INFINITY);
    UNROLLED
    for (int t = 0; t < TILE; t++)
        for (int p = 0; p < panels; p++) {
            const int channel = first + p * PS_PANEL;
            store_f32((float *)job->output + (size_t)(window + t) * job->channels + channel,
                      _mm512_max_ps(least, sums[p][t]), job->channels - channel);
        }
}

/* No FMA here, so that the result is the C kernel's to the bit. */
static inline void store_rescaled(const ps_conv_job *job, __m512i sum, int window, int channel)
{
    const size_t at = (size_t)window * job->channels + channel;
    const __m512 values = _mm512_add_ps(
        _mm512_mul_ps(_mm512_cvtepi32_ps(sum), _mm512_loadu_ps(job->scales + channel)),
        _mm512_loadu_ps(job->biases + channel));
    if (job->rectify) {
        const __m512i rounded = _mm512_cvtps_epi32(_mm512_max_ps(values, _mm512_setzero_ps()));
        _mm_storeu_si128((void *)((uint8_t *)job->output + at), _mm512_cvtusepi32_epi8(rounded));
    } else {
        _mm512_storeu_ps((float *)job->output + at, values);
    }
}

static inline __m512i pair_products(const uint8_t *inputs, const int8_t *weights)
{
    int32_t four;
    memcpy(&four, inputs, sizeof four);
    return _mm512_maddubs_epi16(_mm512_set1_epi32(four), _mm512_loadu_si512(weights));
}

static ALWAYS_INLINE void tile_u8_8xn(const ps_conv_job *job, int window, int first, int panels)
{
    const size_t depth = (size_t)job->rows * job->run;
    const int8_t *weights = (const int8_t *)job->weights + first * depth;
    const uint8_t *inputs[TILE];
    lanes sums[2][TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++) {
        inputs[t] = (const uint8_t *)job->input + job->starts[window + t];
        sums[0][t] = sums[1][t] = (lanes){0};
    }
    for (ptrdiff_t row = 0; row < job->rows; row++)
        for (ptrdiff_t k = row * job->row_stride, end = k + job->run; k < end; k += 4) {
            UNROLLED
            for (int t = 0; t < TILE; t++)
                for (int p = 0; p < panels; p++)
                    sums[p][t] += (lanes)_mm512_madd_epi16(
                        pair_products(inputs[t] + k, weights + p * depth * PS_PANEL),
                        _mm512_set1_epi16(1));
            weights += 4 * PS_PANEL;
        }
    UNROLLED
    for (int t = 0; t < TILE; t++)
        for (int p = 0; p < panels; p++)
            store_rescaled(job, (__m512i)sums[p][t], window + t, first + p * PS_PANEL);
}

typedef uint16_t words __attribute__((vector_size(64)));

/* A channel's sum is in two neighbouring words, and the shift adds them in the high one. */
static inline void store_narrow(const ps_conv_job *job, const ps_narrow_output *to, __m512i halves,
                                int window, int channel)
{
    const lanes whole = (lanes)_mm512_add_epi32(halves, _mm512_slli_epi32(halves, 16));
    const __m256i sums = _mm256_add_epi16(_mm512_cvtsepi32_epi16((__m512i)(whole >> 16)),
                                          _mm256_loadu_si256((const void *)(to->biases + channel)));
    const int at = to->places[window] + channel;
    if (job->rectify) {
        const __m256i scaled =
            _mm256_mulhrs_epi16(sums, _mm256_loadu_si256((const void *)(to->gains + channel)));
        _mm_storeu_si128(
            (void *)((uint8_t *)job->output + at),
            _mm_packus_epi16(_mm256_castsi256_si128(scaled), _mm256_extracti128_si256(scaled, 1)));
    } else {
        _mm256_storeu_si256((void *)((int16_t *)job->output + at), sums);
    }
}

static ALWAYS_INLINE void tile_narrow_8xn(const ps_conv_job *job, const ps_narrow_output *to,
                                          int window, int first, int panels)
{
    const size_t depth = (size_t)job->rows * job->run;
    const int8_t *weights = (const int8_t *)job->weights + first * depth;
    const uint8_t *inputs[TILE];
    words sums[2][TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++) {
        inputs[t] = (const uint8_t *)job->input + job->starts[window + t];
        sums[0][t] = sums[1][t] = (words){0};
    }
    for (ptrdiff_t row = 0; row < job->rows; row++)
        for (ptrdiff_t k = row * job->row_stride, end = k + job->run; k < end; k += 4) {
            UNROLLED
            for (int t = 0; t < TILE; t++)
                for (int p = 0; p < panels; p++)
                    sums[p][t] +=
                        (words)pair_products(inputs[t] + k, weights + p * depth * PS_PANEL);
            weights += 4 * PS_PANEL;
        }
    UNROLLED
    for (int t = 0; t < TILE; t++)
        for (int p = 0; p < panels; p++)
            store_narrow(job, to, (__m512i)sums[p][t], window + t, first + p * PS_PANEL);
}

static void conv_f32_avx512(const ps_conv_job *shared)
{
    const ps_conv_job job = *shared; /* a copy, which the stores cannot alias */
    for (int first = 0; first < job.channels; first += 2 * PS_PANEL)
        for (int window = 0; window < job.count; window += TILE)
            if (job.channels - first > PS_PANEL)
                tile_f32_8xn(&job, window, first, 2);
            else
                tile_f32_8xn(&job, window, first, 1);
}

static void conv_u8_avx512(const ps_conv_job *shared)
{
    const ps_conv_job job = *shared;
    for (int first = 0; first < job.channels; first += 2 * PS_PANEL)
        for (int window = 0; window < job.count; window += TILE)
            if (job.channels - first > PS_PANEL)
                tile_u8_8xn(&job, window, first, 2);
            else
                tile_u8_8xn(&job, window, first, 1);
}

static void conv_narrow_avx512(const ps_conv_job *shared, const ps_narrow_output *shared_output)
{
    const ps_conv_job job = *shared;
    const ps_narrow_output to = *shared_output;
    for (int first = 0; first < job.channels; first += 2 * PS_PANEL)
        for (int window = 0; window < job.count; window += TILE)
            if (job.channels - first > PS_PANEL)
                tile_narrow_8xn(&job, &to, window, first, 2);
            else
                tile_narrow_8xn(&job, &to, window, first, 1);
}

void ps_conv_kernels_avx512(ps_conv_kernels *kernels)
{
    *kernels = (ps_conv_kernels){conv_f32_avx512, conv_u8_avx512, conv_narrow_avx512};
}
