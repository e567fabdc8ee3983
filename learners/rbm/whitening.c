/* With the patches' covariance E L E', the visible units are L^(-s/2) E' (patch - mean) over the
 * leading components. Full whitening, s = 1, gives the fine detail as much say as the coarse shape,
 * though it is what a change of view spoils first; a lower s keeps some of their order. */
#include "learners/rbm/whitening.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

#include "core/basics.h"

/* LAPACK's symmetric eigensolver. OpenBLAS has it, but Debian's package has no header for it. The
 * last two arguments are the lengths of the two strings. */
void ssyev_(const char *job, const char *triangle, const int *size, float *matrix,
            const int *stride, float *values, float *work, const int *work_size, int *info,
            size_t job_length, size_t triangle_length);

int ps_whitening_fit(ps_rbm *rbm, float *patches, int count, float strength, ps_error *error)
{
    if (!rbm->whitening)
        return PS_OK;
    const int pixels = rbm->pixels, work_size = 66 * pixels;
    float *covariance = ps_alloc((size_t)pixels * (pixels + 1) + work_size, sizeof(float));
    if (!covariance)
        return PS_NO_MEMORY(error);
    float *variances = covariance + pixels * pixels;
    memset(rbm->mean, 0, sizeof(float) * pixels);
    for (int i = 0; i < count; i++)
        cblas_saxpy(pixels, 1 / (float)count, patches + (size_t)i * pixels, 1, rbm->mean, 1);
    for (int i = 0; i < count; i++)
        cblas_saxpy(pixels, -1, rbm->mean, 1, patches + (size_t)i * pixels, 1);
    cblas_ssyrk(CblasColMajor, CblasUpper, CblasNoTrans, pixels, count, 1 / (float)count, patches,
                pixels, 0, covariance, pixels);
    int info;
    ssyev_("V", "U", &pixels, covariance, &pixels, variances, variances + pixels, &work_size, &info,
           1, 1);
    for (int k = 0; !info && k < rbm->visible; k++) {
        const int rank = pixels - 1 - k; /* they come in rising order */
        const float gain = powf(fmaxf(variances[rank], 0) + 1e-3f, -strength / 2);
        for (int p = 0; p < pixels; p++)
            rbm->whitening[k * pixels + p] = gain * covariance[rank * pixels + p];
    }
    free(covariance);
    return info ? PS_FAIL(error, "the principal components of the patches could not be found")
                : PS_OK;
}

void ps_whiten(const ps_rbm *rbm, const float *patches, int stride, int count, float *visible)
{
    const int pixels = rbm->pixels, length = rbm->visible;
    if (rbm->whitening) {
        cblas_sgemv(CblasRowMajor, CblasNoTrans, length, pixels, -1, rbm->whitening, pixels,
                    rbm->mean, 1, 0, visible, 1);
        for (int i = 1; i < count; i++)
            memcpy(visible + i * length, visible, sizeof(float) * length);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, count, length, pixels, 1, patches,
                    stride, rbm->whitening, pixels, 1, visible, length);
    } else {
        for (int i = 0; i < count; i++)
            memcpy(visible + i * length, patches + i * stride, sizeof(float) * length);
    }
    ps_rbm_equalise(rbm, visible, count);
}

void ps_unwhiten(const ps_rbm *rbm, const float *visible, bool filter, float *pixels)
{
    const size_t count = (size_t)rbm->pixels;
    for (size_t p = 0; p < count; p++)
        pixels[p] = rbm->whitening ? 0 : visible[p];
    /* The rows are orthogonal, so dividing by their squared lengths inverts them. */
    for (int k = 0; rbm->whitening && k < rbm->visible; k++) {
        const float *row = rbm->whitening + k * count;
        cblas_saxpy(rbm->pixels, visible[k] / (filter ? 1 : ps_dot(row, row, count) + 1e-20f), row,
                    1, pixels, 1);
    }
}
