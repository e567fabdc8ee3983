#include "descriptors/kernels/conv.h"

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "core/basics.h"

#define UNROLLED _Pragma("GCC unroll 8")
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Hides a counter from the optimiser, which would keep a pointer for each window and add to all. */
#define OPAQUE(counter) __asm__("" : "+r"(counter))

static inline void tile_f32_6x16(const ps_conv_job *job, int window, int first)
{
    enum { TILE = 6 };
    const float *weights = (const float *)job->weights + (size_t)first * job->rows * job->run;
    const float *inputs[TILE];
    __m256 low[TILE], high[TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++) {
        inputs[t] = (const float *)job->input + job->starts[window + t];
        low[t] = _mm256_loadu_ps(job->biases + first);
        high[t] = _mm256_loadu_ps(job->biases + first + 8);
    }
    for (ptrdiff_t row = 0; row < job->rows; row++)
        for (ptrdiff_t k = row * job->row_stride, end = k + job->run; k < end; k++) {
            OPAQUE(k);
            const __m256 w0 = _mm256_loadu_ps(weights), w1 = _mm256_loadu_ps(weights + 8);
            weights += PS_PANEL;
            UNROLLED
            for (int t = 0; t < TILE; t++) {
                const __m256 value = _mm256_set1_ps(inputs[t][k]);
                low[t] = _mm256_fmadd_ps(value, w0, low[t]);
                high[t] = _mm256_fmadd_ps(value, w1, high[t]);
            }
        }
    const __m256 least = _mm256_set1_ps(job->rectify ? 0 : -INFINITY);
    const int channels = job->channels, left = channels - first;
    float *output = (float *)job->output + (size_t)window * channels + first;
    float partial[TILE][PS_PANEL];
    UNROLLED
    for (int t = 0; t < TILE; t++) {
        float *to = left < PS_PANEL ? partial[t] : output + t * channels;
        _mm256_storeu_ps(to, _mm256_max_ps(least, low[t]));
        _mm256_storeu_ps(to + 8, _mm256_max_ps(least, high[t]));
    }
    for (int t = 0; left < PS_PANEL && t < TILE; t++)
        memcpy(output + t * channels, partial[t], (size_t)left * sizeof(float));
}

static void conv_f32_avx2(const ps_conv_job *shared)
{
    const ps_conv_job job = *shared; /* a copy, which the stores cannot alias */
    for (int first = 0; first < job.channels; first += PS_PANEL)
        for (int window = 0; window < job.count; window += 6)
            tile_f32_6x16(&job, window, first);
}

static void gradient_f32_avx2(const ps_conv_gradient_job *shared)
{
    enum { TILE = PS_GRADIENT_TILE };
    const ps_conv_gradient_job job = *shared;
    for (int first = 0; first < job.channels; first += PS_PANEL)
        for (int k = 0; k < job.run; k += TILE) {
            float *sums = job.sums + k * job.channels + first;
            __m256 low[TILE], high[TILE];
            UNROLLED
            for (int t = 0; t < TILE; t++) {
                low[t] = _mm256_loadu_ps(sums + t * job.channels);
                high[t] = _mm256_loadu_ps(sums + t * job.channels + 8);
            }
            const float *d_output = job.d_output + first;
            for (int window = 0; window < job.count; window++, d_output += job.channels) {
                const float *input = job.input + k + job.starts[window];
                const __m256 d0 = _mm256_loadu_ps(d_output), d1 = _mm256_loadu_ps(d_output + 8);
                UNROLLED
                for (int t = 0; t < TILE; t++) {
                    const __m256 value = _mm256_set1_ps(input[t]);
                    low[t] = _mm256_fmadd_ps(value, d0, low[t]);
                    high[t] = _mm256_fmadd_ps(value, d1, high[t]);
                }
            }
            UNROLLED
            for (int t = 0; t < TILE; t++) {
                _mm256_storeu_ps(sums + t * job.channels, low[t]);
                _mm256_storeu_ps(sums + t * job.channels + 8, high[t]);
            }
        }
}

/* Sums are kept in these types: as __m256i, GCC 12 copies them about and spills some. */
typedef int32_t lanes __attribute__((vector_size(32)));
typedef uint16_t words __attribute__((vector_size(32)));

static inline lanes products(__m256i inputs, __m256i weights)
{
    return (lanes)_mm256_madd_epi16(_mm256_maddubs_epi16(inputs, weights), _mm256_set1_epi16(1));
}

/* No FMA here, so that the result is the C kernel's to the bit. */
static inline __m256 rescaled(const ps_conv_job *job, lanes sum, int channel)
{
    return _mm256_add_ps(
        _mm256_mul_ps(_mm256_cvtepi32_ps((__m256i)sum), _mm256_loadu_ps(job->scales + channel)),
        _mm256_loadu_ps(job->biases + channel));
}

static inline __m256i rounded_words(const ps_conv_job *job, lanes low, lanes high, int first)
{
    return _mm256_packs_epi32(_mm256_cvtps_epi32(rescaled(job, low, first)),
                              _mm256_cvtps_epi32(rescaled(job, high, first + 8)));
}

static ALWAYS_INLINE void store_u8_4x16(const ps_conv_job *job, int window, int first,
                                        const lanes *low, const lanes *high)
{
    enum { TILE = 4 };
    const size_t channels = (size_t)job->channels, at = window * channels + first;
    if (!job->rectify) {
        UNROLLED
        for (int t = 0; t < TILE; t++) {
            float *output = (float *)job->output + at + t * channels;
            _mm256_storeu_ps(output, rescaled(job, low[t], first));
            _mm256_storeu_ps(output + 8, rescaled(job, high[t], first + 8));
        }
        return;
    }
    UNROLLED
    for (int t = 0; t < TILE; t += 2) {
        const __m256i packed =
            _mm256_packus_epi16(rounded_words(job, low[t], high[t], first),
                                rounded_words(job, low[t + 1], high[t + 1], first));
        const __m256i bytes =
            _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
        uint8_t *output = (uint8_t *)job->output + at + t * channels;
        _mm256_storeu2_m128i((void *)(output + channels), (void *)output, bytes);
    }
}

static inline void tile_u8_4x16(const ps_conv_job *job, int window, int first)
{
    enum { TILE = 4 };
    const __m256i *weights =
        (const void *)((const int8_t *)job->weights + (size_t)first * job->rows * job->run);
    const uint8_t *inputs[TILE];
    lanes low[TILE], high[TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++) {
        inputs[t] = (const uint8_t *)job->input + job->starts[window + t];
        low[t] = high[t] = (lanes){0};
    }
    /* One loop over all rows, since a row may be a single step. */
    const __m256i *last = weights + job->rows * job->run / 2;
    for (ptrdiff_t k = 0, end = job->run; weights < last; weights += 2) {
        OPAQUE(k);
        const __m256i w0 = _mm256_loadu_si256(weights), w1 = _mm256_loadu_si256(weights + 1);
        UNROLLED
        for (int t = 0; t < TILE; t++) {
            const __m256i values = _mm256_broadcastd_epi32(_mm_loadu_si32(inputs[t] + k));
            low[t] += products(values, w0);
            high[t] += products(values, w1);
        }
        if ((k += 4) == end) {
            end += job->row_stride;
            k = end - job->run;
        }
    }
    store_u8_4x16(job, window, first, low, high);
}

/* Half a panel, whose four vectors of weights stay in registers for eight windows. */
static inline void sum_groups(const ps_conv_job *job, const uint8_t *const inputs[8],
                              const __m256i *weights, lanes sums[8])
{
    enum { TILE = 8 };
    lanes totals[TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++)
        totals[t] = (lanes){0};
    const __m256i *last = weights + job->rows * job->run / 2;
    for (ptrdiff_t k = 0, end = job->run; weights < last; weights += PS_GROUP / 2) {
        OPAQUE(k);
        const __m256i w[4] = {_mm256_loadu_si256(weights), _mm256_loadu_si256(weights + 2),
                              _mm256_loadu_si256(weights + 4), _mm256_loadu_si256(weights + 6)};
        UNROLLED
        for (int t = 0; t < TILE; t++) {
            words sum = {0};
            UNROLLED
            for (int s = 0; s < 4; s++)
                sum += (words)_mm256_maddubs_epi16(
                    _mm256_broadcastd_epi32(_mm_loadu_si32(inputs[t] + k + 4 * s)), w[s]);
            totals[t] += (lanes)_mm256_madd_epi16((__m256i)sum, _mm256_set1_epi16(1));
            __asm__ volatile("" : "+x"(totals[t])); /* one window at a time, or GCC spills */
        }
        if ((k += PS_GROUP) == end) {
            end += job->row_stride;
            k = end - job->run;
        }
    }
    UNROLLED
    for (int t = 0; t < TILE; t++)
        sums[t] = totals[t];
}

static inline void tile_grouped_8x16(const ps_conv_job *job, int window, int first)
{
    const __m256i *weights =
        (const void *)((const int8_t *)job->weights + (size_t)first * job->rows * job->run);
    const uint8_t *inputs[8];
    lanes halves[2][8];
    UNROLLED
    for (int t = 0; t < 8; t++)
        inputs[t] = (const uint8_t *)job->input + job->starts[window + t];
#pragma GCC unroll 1
    for (int half = 0; half < 2; half++)
        sum_groups(job, inputs, weights + half, halves[half]);
    store_u8_4x16(job, window, first, halves[0], halves[1]);
    store_u8_4x16(job, window + 4, first, halves[0] + 4, halves[1] + 4);
}

static void conv_u8_avx2(const ps_conv_job *shared)
{
    const ps_conv_job job = *shared;
    for (int first = 0; first < job.channels; first += PS_PANEL) {
        int window = 0;
        for (; job.grouped && window + 4 < job.count; window += 8)
            tile_grouped_8x16(&job, window, first);
        for (; window < job.count; window += 4)
            tile_u8_4x16(&job, window, first);
    }
}

/* A horizontal addition leaves the middle quarters of a panel swapped. */
static inline __m256i swap_quarters(__m256i panel)
{
    return _mm256_permute4x64_epi64(panel, 0xd8);
}

static ALWAYS_INLINE void tile_narrow_6x16(const ps_conv_job *job, const ps_narrow_output *to,
                                           int window, int first, __m256i bias, __m256i gain,
                                           int run)
{
    enum { TILE = 6 };
    const __m256i *weights =
        (const void *)((const int8_t *)job->weights + (size_t)first * job->rows * run);
    const uint8_t *inputs[TILE];
    words low[TILE], high[TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++) {
        inputs[t] = (const uint8_t *)job->input + job->starts[window + t];
        low[t] = high[t] = (words){0};
    }
    for (ptrdiff_t start = 0, row = job->rows; row; row--, start += job->row_stride)
        for (ptrdiff_t k = start, end = start + run; k < end; k += 4, weights += 2) {
            if (run > 4)
                OPAQUE(k);
            const __m256i w0 = _mm256_loadu_si256(weights), w1 = _mm256_loadu_si256(weights + 1);
            UNROLLED
            for (int t = 0; t < TILE; t++) {
                const __m256i values = _mm256_broadcastd_epi32(_mm_loadu_si32(inputs[t] + k));
                low[t] += (words)_mm256_maddubs_epi16(values, w0);
                high[t] += (words)_mm256_maddubs_epi16(values, w1);
            }
        }
    UNROLLED
    for (int t = 0; t < TILE; t += 2) {
        const __m256i a =
            _mm256_add_epi16(_mm256_hadd_epi16((__m256i)low[t], (__m256i)high[t]), bias);
        const __m256i b =
            _mm256_add_epi16(_mm256_hadd_epi16((__m256i)low[t + 1], (__m256i)high[t + 1]), bias);
        const int32_t *places = to->places + window + t;
        if (job->rectify) {
            uint8_t *output = (uint8_t *)job->output + first;
            const __m256i bytes =
                _mm256_packus_epi16(_mm256_mulhrs_epi16(a, gain), _mm256_mulhrs_epi16(b, gain));
            _mm256_storeu2_m128i(
                (void *)(output + places[1]), (void *)(output + places[0]),
                _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
        } else {
            int16_t *output = (int16_t *)job->output + first;
            _mm256_storeu_si256((void *)(output + places[0]), swap_quarters(a));
            _mm256_storeu_si256((void *)(output + places[1]), swap_quarters(b));
        }
    }
}

static void conv_narrow_avx2(const ps_conv_job *shared, const ps_narrow_output *shared_output)
{
    const ps_conv_job job = *shared;
    const ps_narrow_output to = *shared_output;
    /* A few windows meet every panel while their inputs are in the first cache. */
    for (int block = 0; block < job.count; block += 2 * PS_WINDOW_TILE)
        for (int first = 0; first < job.channels; first += PS_PANEL) {
            const __m256i bias =
                swap_quarters(_mm256_loadu_si256((const void *)(to.biases + first)));
            const __m256i gain =
                job.rectify ? swap_quarters(_mm256_loadu_si256((const void *)(to.gains + first)))
                            : bias;
            for (int window = block; window < PS_MIN(job.count, block + 2 * PS_WINDOW_TILE);
                 window += 6)
                if (job.run == 4) /* a first layer, whose rows are a single step */
                    tile_narrow_6x16(&job, &to, window, first, bias, gain, 4);
                else
                    tile_narrow_6x16(&job, &to, window, first, bias, gain, PS_MAX(job.run, 8));
        }
}

void ps_conv_kernels_avx2(ps_conv_kernels *kernels)
{
    *kernels = (ps_conv_kernels){conv_f32_avx2, conv_u8_avx2, conv_narrow_avx2, gradient_f32_avx2};
}
