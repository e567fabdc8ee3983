/* The plain C kernels, which define what the vectorised ones must compute. */
#include "descriptors/kernels/conv.h"

#include <math.h>

#include "core/basics.h"

static void conv_f32_c(const ps_conv_job *job)
{
    for (int first = 0; first < job->channels; first += PS_PANEL)
        for (int window = 0; window < job->count; window++) {
            const float *weights =
                (const float *)job->weights + (size_t)first * job->rows * job->run;
            const float *input = (const float *)job->input + job->starts[window];
            float sums[PS_PANEL];
            for (int c = 0; c < PS_PANEL; c++)
                sums[c] = job->biases[first + c];
            for (int row = 0; row < job->rows; row++, input += job->row_stride)
                for (int k = 0; k < job->run; k++, weights += PS_PANEL)
#pragma GCC unroll 1 /* leaves this loop, rather than the one around it, to be vectorised */
                    for (int c = 0; c < PS_PANEL; c++)
                        sums[c] += input[k] * weights[c];
            float *output = (float *)job->output + (size_t)window * job->channels + first;
            for (int c = 0; c < PS_MIN(PS_PANEL, job->channels - first); c++)
                output[c] = job->rectify && sums[c] < 0 ? 0 : sums[c];
        }
}

static inline void sum_bytes(const ps_conv_job *job, int window, int first, int32_t sums[PS_PANEL])
{
    const int8_t *weights = (const int8_t *)job->weights + (size_t)first * job->rows * job->run;
    const uint8_t *input = (const uint8_t *)job->input + job->starts[window];
    for (int row = 0; row < job->rows; row++, input += job->row_stride)
        for (int k = 0; k < job->run; k += 4, weights += 4 * PS_PANEL)
            for (int c = 0; c < PS_PANEL; c++)
                for (int j = 0; j < 4; j++)
                    sums[c] += (int16_t)(input[k + j] * weights[4 * c + j]);
}

static void conv_u8_c(const ps_conv_job *job)
{
    for (int first = 0; first < job->channels; first += PS_PANEL)
        for (int window = 0; window < job->count; window++) {
            int32_t sums[PS_PANEL] = {0};
            sum_bytes(job, window, first, sums);
            const size_t at = (size_t)window * job->channels + first;
            for (int c = 0; c < PS_PANEL; c++) {
                const float value =
                    (float)sums[c] * job->scales[first + c] + job->biases[first + c];
                if (job->rectify)
                    ((uint8_t *)job->output)[at + c] = (uint8_t)lrintf(ps_clampf(value, 0, 255));
                else
                    ((float *)job->output)[at + c] = value;
            }
        }
}

static void conv_narrow_c(const ps_conv_job *job, const ps_narrow_output *to)
{
    for (int first = 0; first < job->channels; first += PS_PANEL)
        for (int window = 0; window < job->count; window++) {
            int32_t sums[PS_PANEL] = {0};
            sum_bytes(job, window, first, sums);
            for (int c = 0, at = to->places[window] + first; c < PS_PANEL; c++, at++) {
                const int16_t sum = (int16_t)(sums[c] + to->biases[first + c]);
                if (job->rectify)
                    ((uint8_t *)job->output)[at] =
                        (uint8_t)ps_clamp((sum * to->gains[first + c] + 16384) >> 15, 0, 255);
                else
                    ((int16_t *)job->output)[at] = sum;
            }
        }
}

static void gradient_f32_c(const ps_conv_gradient_job *job)
{
    for (int first = 0; first < job->channels; first += PS_PANEL)
        for (int k = 0; k < job->run; k += 2) {
            float sums[2][PS_PANEL] = {0};
            for (int window = 0; window < job->count; window++) {
                const float *input = job->input + job->starts[window] + k;
                const float *d_output = job->d_output + (size_t)window * job->channels + first;
#pragma GCC unroll 1
                for (int c = 0; c < PS_PANEL; c++) {
                    sums[0][c] += input[0] * d_output[c];
                    sums[1][c] += input[1] * d_output[c];
                }
            }
            for (int t = 0; t < 2; t++)
                for (int c = 0; c < PS_PANEL; c++)
                    job->sums[(k + t) * job->channels + first + c] += sums[t][c];
        }
}

void ps_conv_kernels_init(ps_conv_kernels *kernels, ps_isa limit)
{
    *kernels = (ps_conv_kernels){conv_f32_c, conv_u8_c, conv_narrow_c, gradient_f32_c};
#ifdef __x86_64__
    if (ps_cpu_isa(limit) >= PS_ISA_AVX2)
        ps_conv_kernels_avx2(kernels);
    if (ps_cpu_isa(limit) >= PS_ISA_AVX512)
        ps_conv_kernels_avx512(kernels);
#elif defined __aarch64__
    if (ps_cpu_isa(limit) >= PS_ISA_NEON)
        ps_conv_kernels_neon(kernels);
    if (ps_cpu_isa(limit) >= PS_ISA_DOTPROD)
        ps_conv_kernels_dotprod(kernels);
#else
    (void)limit;
#endif
}
