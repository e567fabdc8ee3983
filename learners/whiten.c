/* With the patches' covariance E L E', the visible units are L^(-s/2) E' (patch - mean) over the
 * leading components. Full whitening, s = 1, gives the fine detail as much say as the coarse shape,
 * though it is what a change of view spoils first; a lower s keeps some of their order.
 *
 * If every component is kept, E turns them back into pixels: ZCA. */
#include "learners/whiten.h"

#include <math.h>

#include "core/basics.h"
#include "core/memory.h"
#include "learners/matrix.h"

int ps_whitening_fit(const ps_whitening *w, float *patches, int count, float strength,
                     float variance_floor, ps_error *error)
{
    PS_TRY(ps_blas_load(error));
    if (!w->matrix)
        return PS_OK;
    const int pixels = w->pixels;
    PS_SCRATCH(float, axes, pixels *pixels, error);
    PS_SCRATCH(float, variances, pixels, error);
    memset(w->mean, 0, sizeof(float) * pixels);
    ps_add_rows(w->mean, 1 / (float)count, patches, count, pixels);
    for (int i = 0; i < count; i++)
        ps_add_row(patches + (size_t)i * pixels, -1, w->mean, pixels);
    ps_gram(pixels, count, 1 / (float)count, (ps_factor){patches, pixels, true}, axes);
    PS_TRY(ps_symmetric_eigenvectors(pixels, axes, variances, error));
    memset(w->matrix, 0, sizeof(float) * w->visible * pixels);
    for (int k = 0; k < w->visible; k++) {
        const int rank = pixels - 1 - k; /* they come in rising order */
        const float gain = powf(fmaxf(variances[rank], 0) + variance_floor, -strength / 2);
        const float *axis = axes + rank * pixels;
        if (w->visible == pixels)
            ps_multiply(pixels, pixels, 1, gain, axis, false, axis, false, 1, w->matrix);
        else
            ps_add_row(w->matrix + k * pixels, gain, axis, pixels);
    }
    return PS_OK;
}

void ps_whiten(const ps_whitening *w, const float *patches, int stride, int count, float *visible)
{
    const int pixels = w->pixels, length = w->visible;
    if (w->matrix) {
        ps_multiply(1, length, pixels, -1, w->mean, false, w->matrix, true, 0, visible);
        ps_repeat_row(visible + length, count - 1, visible, length);
        ps_product(count, length, pixels, 1, (ps_factor){patches, stride, false},
                   (ps_factor){w->matrix, pixels, true}, 1, visible);
    } else {
        for (size_t i = 0; i < (size_t)count; i++)
            memcpy(visible + i * length, patches + i * stride, sizeof(float) * length);
    }
}

void ps_unwhiten(const ps_whitening *w, const float *visible, bool filter, float *pixels)
{
    const size_t count = (size_t)w->pixels;
    for (size_t p = 0; p < count; p++)
        pixels[p] = w->matrix ? 0 : visible[p];
    /* The rows are orthogonal, so dividing by their squared lengths inverts them. */
    for (int k = 0; w->matrix && k < w->visible; k++) {
        const float *row = w->matrix + k * count;
        ps_add_row(pixels, visible[k] / (filter ? 1 : ps_dot(row, row, count) + 1e-20f), row,
                   w->pixels);
    }
}
