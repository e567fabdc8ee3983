/* The evidence lower bound of a variational autoencoder (Kingma and Welling, 2014; the thesis's
 * equations 2.393 to 2.399).
 *
 * The prior of the latent variables h is N(0, I). The encoder gives the means m and log variances s
 * of q(h | x), and the decoder gives y from h = m + exp(s / 2) e, with e drawn from N(0, I). Then
 *
 *     -log p(x) <= E[-log p(x | h)] + KL,    KL = sum of (m^2 + exp s - 1 - s) / 2,
 *
 * and for each pixel, -log p(x | h) is
 *
 *     Gaussian    ((y - x)^2 / v + log 2 pi v) / 2, where all pixels have the one variance v
 *     Bernoulli   log(1 + exp y) - t y, where t is x stretched so that the patch spans 0 to 1.
 *
 * With g the gradient that the decoder passes back to h,
 *
 *     dm = g + m,    ds = (g (h - m) + exp s - 1) / 2. */
#include "learners/variational/objectives.h"

#include <string.h>

#include "core/random.h"
#include "descriptors/logistic.h"

struct ps_bound {
    const ps_variational *model;
    ps_backprop *decoder;
    int count, pixels;
    float *d_decoded;
};

int ps_bound_create(ps_bound **out, const ps_variational *model, int count, ps_thread_pool *pool,
                    ps_error *error)
{
    const int pixels = model->shape.input * model->shape.input;
    float *d_decoded;
    ps_bound *bound = ps_alloc_with_floats(sizeof *bound, (size_t)count * pixels, &d_decoded);
    if (!bound)
        return PS_NO_MEMORY(error);
    *bound = (ps_bound){model, NULL, count, pixels, d_decoded};
    const int status = ps_backprop_create(&bound->decoder, &model->decoder, count, pool, error);
    if (!status)
        ps_backprop_track_input(bound->decoder);
    PS_RETURN_NEW(out, bound, ps_bound_destroy, status);
}

void ps_bound_destroy(ps_bound *bound)
{
    if (bound)
        ps_backprop_destroy(bound->decoder);
    free(bound);
}

/* These two set `errors` to the expected pixels less the real ones. */
static double squared_error(const float *x, const float *y, int pixels, float *restrict errors)
{
    for (int i = 0; i < pixels; i++)
        errors[i] = y[i] - x[i];
    return ps_dot(errors, errors, (size_t)pixels);
}

static double cross_entropy(const float *x, const float *y, int pixels, float *restrict errors)
{
    float low = x[0], high = x[0];
    for (int i = 1; i < pixels; i++) {
        low = PS_MIN(low, x[i]);
        high = PS_MAX(high, x[i]);
    }
    const float gain = high > low ? 1 / (high - low) : 0;
    double cost = ps_sum_of_softplus(y, pixels);
    ps_logistic(memcpy(errors, y, sizeof(float) * pixels), pixels);
    for (int i = 0; i < pixels; i++) {
        const float target = (x[i] - low) * gain;
        cost -= target * y[i];
        errors[i] -= target;
    }
    return cost;
}

/* The mean of -log p(x | h), and its gradient in the decoder's outputs. */
static ps_bound_estimate compare(const ps_bound *bound, const float *patches, const float *decoded)
{
    const bool gaussian = bound->model->shape.likelihood == PS_LIKELIHOOD_GAUSSIAN;
    const float variance = gaussian ? bound->model->variance : 1;
    const size_t total = (size_t)bound->count * bound->pixels;
    double sum = 0;
    for (size_t at = 0; at < total; at += bound->pixels)
        sum += (gaussian ? squared_error : cross_entropy)(patches + at, decoded + at, bound->pixels,
                                                          bound->d_decoded + at);
    const float gain = 1 / (variance * (float)bound->count);
    for (size_t i = 0; i < total; i++)
        bound->d_decoded[i] *= gain;
    const double mean = sum / bound->count;
    if (!gaussian)
        return (ps_bound_estimate){.cost = mean};
    return (ps_bound_estimate){
        .cost = (mean / variance + bound->pixels * log(2.0 * PS_PI * variance)) / 2,
        .squared_error = (float)(mean / bound->pixels)};
}

ps_bound_estimate ps_bound_evaluate(ps_bound *bound, const float *patches, const float *outputs,
                                    uint64_t seed, float *d_outputs)
{
    const int latents = bound->model->shape.latents,
              stride = ps_variational_outputs(&bound->model->shape);
    ps_random random = {seed};
    float *h = ps_backprop_input(bound->decoder);
    for (int i = 0; i < bound->count; i++) {
        const float *m = outputs + i * stride, *s = m + latents;
        for (int k = 0; k < latents; k++)
            h[i * latents + k] = m[k] + expf(s[k] / 2) * ps_random_normal(&random);
    }
    ps_bound_estimate estimate =
        compare(bound, patches, ps_backprop_forward(bound->decoder, ps_random_bits(&random)));
    ps_backprop_backward(bound->decoder, bound->d_decoded);
    estimate.decoder = bound->decoder;

    const float *g = ps_backprop_input_gradient(bound->decoder), each = 1 / (float)bound->count;
    for (int i = 0; i < bound->count; i++, g += latents, h += latents) {
        const float *m = outputs + i * stride, *s = m + latents;
        float *dm = d_outputs + i * stride, *ds = dm + latents;
        for (int k = 0; k < latents; k++) {
            const float excess = expm1f(s[k]);
            estimate.cost += each * (m[k] * m[k] + excess - s[k]) / 2;
            dm[k] = g[k] + each * m[k];
            ds[k] = (g[k] * (h[k] - m[k]) + each * excess) / 2;
        }
    }
    return estimate;
}
