/* Direct convolution, for each instruction set. It is a matrix product too, of one-row windows.
 *
 * Weights are packed in panels of 16 output channels, zero beyond the last channel:
 *
 *     floats   [panel][row][k][16]
 *     bytes    [panel][row][k / 4][16][4]
 *
 * With bytes, inputs are unsigned and weights signed. AVX2 adds two neighbouring
 * products in 16 bits, so for even k the caller keeps 255 w[k], 255 w[k + 1] and their sum within
 * that range; every kernel then gives the same integers.
 *
 * If a job is `grouped`, the caller keeps more within that range: of each 16 weights, the eight
 * with k % 4 < 2, and the eight others, whatever their inputs. AVX2 then widens a quarter as often.
 *
 * The narrow kernel goes on to add those in 16 bits, which saves a third of its instructions. Its
 * sums wrap around, so only the last one has to fit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/cpu.h"

enum {
    PS_PANEL = 16,
    PS_GROUP = 16,
    /* Kernels take several windows at a time. `starts` and `output` must have room for the count
     * rounded up to a multiple of this. */
    PS_WINDOW_TILE = 24,
};

typedef struct {
    const void *input;
    const int32_t *starts; /* of each window, in values */
    int count;
    int rows, run; /* a window is `rows` runs of `run` values; with bytes, a multiple of 4 */
    ptrdiff_t row_stride;
    const void *weights;
    const float *scales, *biases; /* whole panels; scales only with bytes */
    int channels;                 /* with bytes, a multiple of PS_PANEL */
    /* The output is [window][channel] floats. If `rectify`, negatives become zero, and the byte
     * kernel rounds its results to bytes. */
    bool rectify;
    void *output;
    bool grouped; /* then the run is a multiple of PS_GROUP */
} ps_conv_job;

/* Of `job`, the scales and biases are not used. Window w's channels go to output + places[w]. */
typedef struct {
    const int16_t *biases; /* added to the sums */
    /* If the job rectifies, a sum becomes the byte nearest to sum gain / 32768. If not, it is
     * stored as it is. */
    const int16_t *gains;
    const int32_t *places; /* as many as `starts` */
} ps_narrow_output;

/* The gradient in a convolution's weights: sums[k][c] += input[starts[w] + k] d_output[w][c] over
 * the windows w, for k below `run`. */
enum { PS_GRADIENT_TILE = 6 };
typedef struct {
    const float *input, *d_output;
    const int32_t *starts;
    int count;
    int run, channels; /* multiples of PS_GRADIENT_TILE and of PS_PANEL */
    float *sums;
} ps_conv_gradient_job;

typedef struct {
    void (*conv_f32)(const ps_conv_job *job);
    void (*conv_u8)(const ps_conv_job *job);
    void (*conv_narrow)(const ps_conv_job *job, const ps_narrow_output *to);
    void (*gradient_f32)(const ps_conv_gradient_job *job);
} ps_conv_kernels;

/* The best kernels that the processor runs, no higher than `limit`. */
void ps_conv_kernels_init(ps_conv_kernels *kernels, ps_isa limit);
void ps_conv_kernels_neon(ps_conv_kernels *kernels);
void ps_conv_kernels_dotprod(ps_conv_kernels *kernels); /* replaces those of bytes */
void ps_conv_kernels_avx2(ps_conv_kernels *kernels);
void ps_conv_kernels_avx512(ps_conv_kernels *kernels);

/* Where weight k of an output channel goes among packed floats, each channel having `depth`. */
static inline size_t ps_packed_f32(int channel, int k, int depth)
{
    return ((size_t)(channel / PS_PANEL) * depth + k) * PS_PANEL + channel % PS_PANEL;
}

static inline size_t ps_packed_u8(int channel, int k, int depth)
{
    return ps_packed_f32(channel, k / 4, depth / 4) * 4 + k % 4;
}
