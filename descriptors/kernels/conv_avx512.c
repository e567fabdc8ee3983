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

/* Adds the products of a tile's windows and `panels` panels to `sums`. */
static ALWAYS_INLINE void sum_bytes(lanes sums[2][TILE], const ps_conv_job *job, int window,
                                    int first, int panels)
{
    const size_t depth = (size_t)job->rows * job->run;
    const int8_t *weights = (const int8_t *)job->weights + first * depth;
    const int8_t *last = weights + depth * PS_PANEL;
    const uint8_t *inputs[TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++)
        inputs[t] = (const uint8_t *)job->input + job->starts[window + t];
    /* One loop over all rows, since a row may be a single step. */
    ptrdiff_t k = 0, end = job->run;
    do {
        UNROLLED
        for (int t = 0; t < TILE; t++) {
            int32_t four;
            memcpy(&four, inputs[t] + k, sizeof four);
            for (int p = 0; p < panels; p++)
                sums[p][t] =
                    (lanes)_mm512_dpbusd_epi32((__m512i)sums[p][t], _mm512_set1_epi32(four),
                                               _mm512_loadu_si512(weights + p * depth * PS_PANEL));
        }
        if ((k += 4) == end) {
            end += job->row_stride;
            k = end - job->run;
        }
    } while ((weights += 4 * PS_PANEL) < last);
}

static ALWAYS_INLINE void tile_u8_8xn(const ps_conv_job *job, int window, int first, int panels)
{
    lanes sums[2][TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++)
        sums[0][t] = sums[1][t] = (lanes){0};
    sum_bytes(sums, job, window, first, panels);
    UNROLLED
    for (int t = 0; t < TILE; t++)
        for (int p = 0; p < panels; p++)
            store_rescaled(job, (__m512i)sums[p][t], window + t, first + p * PS_PANEL);
}

/* A word for each channel of two panels, or of one panel twice. */
static inline __m512i channel_words(const int16_t *words, int panels)
{
    if (panels == 2)
        return _mm512_loadu_si512(words);
    const __m256i panel = _mm256_loadu_si256((const void *)words);
    return _mm512_inserti64x4(_mm512_castsi256_si512(panel), panel, 1);
}

/* The low words of a's sums and then of b's. */
static inline __m512i low_words(lanes a, lanes b)
{
    const lanes even_words =
        0x20000 + 0x40004 * (lanes){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_permutex2var_epi16((__m512i)a, (__m512i)even_words, (__m512i)b);
}

/* Stores `windows` equal parts of a vector, each in its place. */
static ALWAYS_INLINE void scatter(void *output, size_t value_size, const int32_t *places,
                                  __m512i values, int windows)
{
    char *to = output;
    if (windows == 1) {
        _mm512_storeu_si512(to + value_size * places[0], values);
    } else if (windows == 2) {
        _mm256_storeu_si256((void *)(to + value_size * places[0]), _mm512_castsi512_si256(values));
        _mm256_storeu_si256((void *)(to + value_size * places[1]),
                            _mm512_extracti64x4_epi64(values, 1));
    } else {
        _mm_storeu_si128((void *)(to + value_size * places[0]), _mm512_castsi512_si128(values));
        _mm_storeu_si128((void *)(to + value_size * places[1]),
                         _mm512_extracti32x4_epi32(values, 1));
        _mm_storeu_si128((void *)(to + value_size * places[2]),
                         _mm512_extracti32x4_epi32(values, 2));
        _mm_storeu_si128((void *)(to + value_size * places[3]),
                         _mm512_extracti32x4_epi32(values, 3));
    }
}

/* VNNI sums in 32 bits at no cost, and the low words are what a narrow sum would be. */
static ALWAYS_INLINE void tile_narrow_8xn(const ps_conv_job *job, const ps_narrow_output *to,
                                          int window, int first, int panels)
{
    lanes sums[2][TILE];
    UNROLLED
    for (int t = 0; t < TILE; t++)
        sums[0][t] = sums[1][t] = (lanes){0};
    sum_bytes(sums, job, window, first, panels);

    const int windows = 2 / panels; /* in a vector of words */
    const __m512i biases = channel_words(to->biases + first, panels);
    __m512i words[TILE];
    UNROLLED
    for (int t = 0; t < TILE; t += windows)
        words[t] =
            _mm512_add_epi16(low_words(sums[0][t], sums[panels - 1][t + windows - 1]), biases);
    if (!job->rectify) {
        UNROLLED
        for (int t = 0; t < TILE; t += windows)
            scatter((int16_t *)job->output + first, 2, to->places + window + t, words[t], windows);
        return;
    }
    const __m512i gains = channel_words(to->gains + first, panels);
    UNROLLED
    for (int t = 0; t < TILE; t += 2 * windows) {
        const __m512i bytes = _mm512_packus_epi16(_mm512_mulhrs_epi16(words[t], gains),
                                                  _mm512_mulhrs_epi16(words[t + windows], gains));
        scatter((uint8_t *)job->output + first, 1, to->places + window + t,
                _mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), bytes),
                2 * windows);
    }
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
    kernels->conv_f32 = conv_f32_avx512;
    kernels->conv_u8 = conv_u8_avx512;
    kernels->conv_narrow = conv_narrow_avx512;
}
