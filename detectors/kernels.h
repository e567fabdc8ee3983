/* The inner loops of detection and sampling, for each instruction set.
 *
 * A kernel may read and write up to PS_ROW_SLACK floats past the `count` that it is given, so
 * rows and buffers carry that much spare room. */
#ifndef PS_DETECTORS_KERNELS_H
#define PS_DETECTORS_KERNELS_H

#include "core/cpu.h"
#include "core/image.h"

enum { PS_ROW_SLACK = 32, PS_ORIENTATION_BINS = 36 };

/* Sample (u, v) of a grid lies at corner + u across + v down. */
typedef struct {
    ps_point corner, across, down;
} ps_grid;

static inline void ps_grid_centre(ps_grid *grid, ps_point centre, int side)
{
    const float half = (float)(side - 1) / 2;
    grid->corner = (ps_point){centre.x - half * (grid->across.x + grid->down.x),
                              centre.y - half * (grid->across.y + grid->down.y)};
}

typedef struct {
    /* out[x] = sum over |k| <= radius of taps[|k|] rows[k][x]. Given rows of a picture this
     * blurs down the columns; given one row at successive offsets, along it. */
    void (*blur)(float *out, const float *const *rows, const float *taps, int radius, int count);

    void (*subtract)(float *out, const float *a, const float *b, int count);

    /* Lists the x in [1, count - 1) where rows[4][x] reaches the threshold in magnitude and is
     * strictly beyond its 26 neighbours; rows[3 level + row] are the nine rows around it. */
    int (*extrema)(int *found, const float *const rows[9], float threshold, int count);

    /* For each pixel x of a row: its gradient's direction in bins, in [0, 36], and its magnitude
     * times window[x] times scale. Reads the four neighbours of each. */
    void (*gradients)(float *bins, float *weights, const float *row, ptrdiff_t stride,
                      const float *window, float scale, int count);

    /* Bilinear samples on a side x side grid, rounded to bytes; the side is a multiple of 8.
     * Beyond the plane its border continues. Reads one row and column past the plane. */
    void (*sample)(uint8_t *patch, int side, const ps_plane *plane, const ps_grid *grid);
} ps_detector_kernels;

/* The best kernels that the processor runs, no higher than `limit`. */
void ps_detector_kernels_init(ps_detector_kernels *kernels, ps_isa limit);
void ps_detector_kernels_avx2(ps_detector_kernels *kernels);

/* atan(t) on [0, 1] as t (A1 + A3 t^2 + A5 t^4), in bins; the error is under 0.04 degrees. */
#define PS_ATAN_A1 (0.995354f * PS_ORIENTATION_BINS / (2 * PS_PI))
#define PS_ATAN_A3 (-0.288679f * PS_ORIENTATION_BINS / (2 * PS_PI))
#define PS_ATAN_A5 (0.079331f * PS_ORIENTATION_BINS / (2 * PS_PI))

#endif
