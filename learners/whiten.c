/* With the patches' covariance E L E', the visible units are L^(-s/2) E' (patch - mean) over the
 * leading components. Full whitening, s = 1, gives the fine detail as much say as the coarse shape,
 * though it is what a change of view spoils first; a lower s keeps some of their order.
 *
 * If every component is kept, E turns them back into pixels: ZCA. */
#include "learners/whiten.h"

#include <math.h>

#include "core/basics.h"
#include "learners/matrix.h"

/* LAPACK's symmetric eigensolver. OpenBLAS has it, but Debian's package has no header for it. The
 * last two arguments are the lengths of the two strings. */
void ssyev_(const char *job, const char *triangle, const int *size, float *matrix,
            const int *stride, float *values, float *work, const int *work_size, int *info,
            size_t job_length, size_t triangle_length);

int ps_whitening_fit(const ps_whitening *w, float *patches, int count, float strength,
                     float variance_floor, ps_error *error)
{
    if (!w->matrix)
        return PS_OK;
    const int pixels = w->pixels, work_size = 66 * pixels;
    float *axes = ps_alloc((size_t)pixels * (pixels + 1) + work_size, sizeof(float));
    if (!axes)
        return PS_NO_MEMORY(error);
    float *variances = axes + pixels * pixels;
    memset(w->mean, 0, sizeof(float) * pixels);
    ps_add_rows(w->mean, 1 / (float)count, patches, count, pixels);
    for (int i = 0; i < count; i++)
        cblas_saxpy(pixels, -1, w->mean, 1, patches + (size_t)i * pixels, 1);
    cblas_ssyrk(CblasColMajor, CblasUpper, CblasNoTrans, pixels, count, 1 / (float)count, patches,
                pixels, 0, axes, pixels);
    int info;
    ssyev_("V", "U", &pixels, axes, &pixels, variances, variances + pixels, &work_size, &info, 1,
           1);
    memset(w->matrix, 0, sizeof(float) * w->visible * pixels);
    for (int k = 0; !info && k < w->visible; k++) {
        const int rank = pixels - 1 - k; /* they come in rising order */
        const float gain = powf(fmaxf(variances[rank], 0) + variance_floor, -strength / 2);
        const float *axis = axes + rank * pixels;
        if (w->visible == pixels)
            cblas_sger(CblasRowMajor, pixels, pixels, gain, axis, 1, axis, 1, w->matrix, pixels);
        else
            cblas_saxpy(pixels, gain, axis, 1, w->matrix + k * pixels, 1);
    }
    free(axes);
    return info ? PS_FAIL(error, "the principal components of the patches could not be found")
                : PS_OK;
}

void ps_whiten(const ps_whitening *w, const float *patches, int stride, int count, float *visible)
{
    const int pixels = w->pixels, length = w->visible;
    if (w->matrix) {
        cblas_sgemv(CblasRowMajor, CblasNoTrans, length, pixels, -1, w->matrix, pixels, w->mean, 1,
                    0, visible, 1);
        ps_repeat_row(visible + length, count - 1, visible, length);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, length, pixels, 1, patches,
                    stride, w->matrix, pixels, 1, visible, length);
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
        cblas_saxpy(w->pixels, visible[k] / (filter ? 1 : ps_dot(row, row, count) + 1e-20f), row, 1,
                    pixels, 1);
    }
}
