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
            for (int t = 0; t < TILE; t++) {
                int32_t four;
                memcpy(&four, inputs[t] + k, sizeof four);
                for (int p = 0; p < panels; p++) {
                    const __m512i pairs =
                        _mm512_maddubs_epi16(_mm512_set1_epi32(four),
                                             _mm512_loadu_si512(weights + p * depth * PS_PANEL));
                    sums[p][t] += (lanes)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
                }
            }
            weights += 4 * PS_PANEL;
        }
    UNROLLED
    for (int t = 0; t < TILE; t++)
        for (int p = 0; p < panels; p++)
            store_rescaled(job, (__m512i)sums[p][t], window + t, first + p * PS_PANEL);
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

void ps_conv_kernels_avx512(ps_conv_kernels *kernels)
{
    *kernels = (ps_conv_kernels){conv_f32_avx512, conv_u8_avx512};
}
