#include "learners/encoder/pass.h"

#include "learners/matrix.h"

#define LEAST_ACTIVITY 1e-4 /* keeps the penalty of a dead or a stuck unit finite */

int ps_pass_init(ps_pass *pass, const ps_encoder *encoder, const ps_encoder_training *config,
                 int count, ps_error *error)
{
    PS_TRY(ps_blas_load(error));
    const ps_encoder_plan *plan = &encoder->plan;
    *pass = (ps_pass){.encoder = encoder,
                      .config = config,
                      .count = count,
                      .visible = encoder->whitening.visible};
    const size_t rows = (size_t)count, parameters = (size_t)ps_encoder_parameter_count(encoder);
    size_t width = (size_t)PS_SPARE_ROWS * pass->visible;
    for (int i = 0; i < plan->tier_count; i++)
        width += 2 * (size_t)plan->tiers[i].outputs;
    PS_ALLOC(pass->gradient, parameters + rows * width, error);
    PS_ALLOC(pass->energies, 2 * rows, error);
    float *next = pass->gradient + parameters;
    for (int k = 0; k < PS_SPARE_ROWS; k++, next += rows * pass->visible)
        pass->spare[k] = next;
    for (int i = 0; i < plan->tier_count; i++) {
        pass->outputs[i] = next;
        pass->slopes[i] = next + rows * plan->tiers[i].outputs;
        next += 2 * rows * plan->tiers[i].outputs;
    }
    return PS_OK;
}

void ps_pass_free(ps_pass *pass)
{
    free(pass->gradient);
    free(pass->energies);
}

float *ps_pass_sum(ps_pass *pass, int index, const float *input)
{
    const ps_tier *tier = &pass->encoder->plan.tiers[index];
    float *sums = pass->outputs[index];
    if (!tier->inputs)
        return memcpy(sums, input, sizeof(float) * pass->count * tier->outputs);
    ps_repeat_row(sums, pass->count, ps_tier_biases(pass->encoder, index), tier->outputs);
    ps_multiply(pass->count, tier->outputs, tier->inputs, 1, input, false,
                ps_tier_weights(pass->encoder, index), true, 1, sums);
    return sums;
}

float *ps_pass_forward(ps_pass *pass, int tier, const float *input)
{
    ps_tier_activate(pass->encoder, tier, ps_pass_sum(pass, tier, input), pass->count);
    return pass->outputs[tier];
}

float *ps_pass_bias_gradient(const ps_pass *pass, int tier)
{
    return pass->gradient + (ps_tier_biases(pass->encoder, tier) - pass->encoder->parameters);
}

void ps_pass_learn(ps_pass *pass, int index, const float *input, float weight)
{
    const ps_tier *tier = &pass->encoder->plan.tiers[index];
    if (tier->inputs)
        ps_multiply(tier->outputs, tier->inputs, pass->count, weight, pass->slopes[index], true,
                    input, false, 1, pass->gradient + pass->encoder->starts[index]);
    ps_add_rows(ps_pass_bias_gradient(pass, index), weight, pass->slopes[index], pass->count,
                tier->outputs);
}

void ps_pass_back(const ps_pass *pass, int index, float *input_slopes)
{
    const ps_tier *tier = &pass->encoder->plan.tiers[index];
    ps_multiply(pass->count, tier->inputs, tier->outputs, 1, pass->slopes[index], false,
                ps_tier_weights(pass->encoder, index), false, 0, input_slopes);
}

double ps_pass_sparsify(ps_pass *pass, int tier)
{
    const double strength = pass->config->sparsity, target = pass->config->target;
    if (strength == 0)
        return 0;
    const int width = pass->encoder->plan.tiers[tier].outputs;
    const float *on = pass->outputs[tier];
    float pulls[PS_MAX_UNITS] = {0}, *slopes = pass->slopes[tier];
    double penalty = 0;
    ps_add_rows(pulls, 1 / (float)pass->count, on, pass->count, width);
    for (int k = 0; k < width; k++) {
        const double q = LEAST_ACTIVITY + (1 - 2 * LEAST_ACTIVITY) * pulls[k];
        penalty += target * log(target / q) + (1 - target) * log((1 - target) / (1 - q));
        pulls[k] = (float)(strength * (1 - 2 * LEAST_ACTIVITY) * (q - target) / (q * (1 - q)));
    }
    for (int i = 0; i < pass->count; i++, on += width, slopes += width)
        for (int k = 0; k < width; k++)
            slopes[k] += pulls[k] * on[k] * (1 - on[k]);
    return pass->count * strength * penalty;
}
