/* The inner loops of alignment, for each instruction set. */
#pragma once

#include "core/cpu.h"
#include "core/image.h"

enum { PS_TEMPLATE_SIDE = 16, PS_TEMPLATE_AREA = PS_TEMPLATE_SIDE * PS_TEMPLATE_SIDE };
enum { PS_FRACTION_BITS = 14 };

/* Each word has a pixel in its low byte and the one below in its high byte, so that one load of 32
 * bits fetches the four pixels of a bilinear sample. A row has a readable word after it. */
typedef struct {
    uint16_t *pairs;
    int width, height;
    ptrdiff_t stride; /* in words */
} ps_paired_plane;

/* Sample (column, row) lies at x[0] + column x[1] + row x[2], and likewise in y; in fixed point. */
typedef struct {
    int32_t x[3], y[3];
} ps_fixed_grid;

/* A template's values. Its gradients are their central differences, and 0 on the rim: taking those
 * anew costs less than fetching them from memory would. */
typedef struct {
    float values[PS_TEMPLATE_AREA];
} ps_template_patch;

/* A frame's templates do not stay in cache, and asking for a whole one at once stalls the
 * processor. So each row of sampling asks for that row. */
static inline void ps_prefetch_row(const ps_template_patch *patch, int row)
{
    __builtin_prefetch(patch->values + row * PS_TEMPLATE_SIDE);
}

/* Sums over the samples s, with (u, v) measured from the middle and w the window. */
typedef struct {
    float basis[4];    /* of w s, w u s, w v s, and w value s */
    float gradient[6]; /* of w s times across, down, across u, across v, down u and down v */
    float square;      /* of w s s */
} ps_moments;

typedef struct {
    /* Smooths a row by [1 2 1] / 4 each way, times gain / 16, from rows that are readable at -1 and
     * at `count`. The result must not pass 255. It may go on for 32 values past `count`. */
    void (*smooth)(uint8_t *out, const uint8_t *const rows[3], int gain, int count);

    /* Bilinear samples, as grey less 128. Beyond the plane its border continues. `soon` is
     * the patch that they are for, which is fetched into cache meanwhile. */
    void (*sample)(float samples[PS_TEMPLATE_AREA], const ps_paired_plane *plane,
                   const ps_fixed_grid *grid, const ps_template_patch *soon);

    /* The window is the product of one line of weights with itself. */
    void (*moments)(ps_moments *sums, const float samples[PS_TEMPLATE_AREA],
                    const ps_template_patch *patch, const float window[PS_TEMPLATE_AREA]);
} ps_alignment_kernels;

/* The best kernels that the processor runs, no higher than `limit`. */
void ps_alignment_kernels_init(ps_alignment_kernels *kernels, ps_isa limit);
void ps_alignment_kernels_neon(ps_alignment_kernels *kernels);
void ps_alignment_kernels_avx2(ps_alignment_kernels *kernels);
