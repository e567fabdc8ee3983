/* The mean-covariance RBM (Ranzato and Hinton, 2010). u is v brought to a mean square of one, so
 * that the covariance units g answer to structure and not to contrast; h are the mean units.
 *
 *     E(v, g, h) = -g' (P (C u)^2 + c) - h' (W v + b) + |v|^2 / 2 - a' v,      P <= 0
 *     p(g | v)   = Bernoulli(sigmoid(P (C u)^2 + c)),      p(h | v) = Bernoulli(sigmoid(W v + b))
 *
 * The descriptor is p(g | v). To draw v given the units would invert a matrix for each patch, so
 * the samples of contrastive divergence come from hybrid Monte Carlo on the free energy.
 *
 * The rows of C share one length, and each row of P sums to -1/2. P starts as a diagonal, or as
 * overlapping squares on a torus of factors, and is held still until the filters have formed. */
#include "learners/encoder/method.h"

#include <string.h>

#include "descriptors/logistic.h"
#include "descriptors/normalise.h"
#include "learners/encoder/hmc.h"
#include "learners/matrix.h"

enum { FACTORS, COVARIANCE, MEANS, VISIBLE };

#define POOLED 0.5f
#define FIRST_BIAS 2.f

static int plan(const ps_encoder_sizes *sizes, ps_encoder_plan *plan)
{
    ps_plan_add(plan, sizes->visible, sizes->factors, PS_UNITS_SQUARED);
    ps_plan_add(plan, sizes->factors, sizes->units[0], PS_UNITS_LOGISTIC);
    ps_plan_add(plan, sizes->visible, sizes->means, PS_UNITS_LOGISTIC);
    ps_plan_add(plan, 0, sizes->visible, PS_UNITS_LINEAR);
    return COVARIANCE + 1;
}

static void sizes_of(const ps_encoder_plan *plan, ps_encoder_sizes *sizes)
{
    sizes->factors = plan->tiers[FACTORS].outputs;
    sizes->units[0] = plan->tiers[COVARIANCE].outputs;
    sizes->means = plan->tiers[MEANS].outputs;
}

static void constrain(const ps_encoder *encoder)
{
    const int factors = encoder->plan.tiers[FACTORS].outputs;
    ps_rows_level(ps_tier_weights(encoder, FACTORS), factors, encoder->whitening.visible, INFINITY);
    memset(ps_tier_biases(encoder, FACTORS), 0, sizeof(float) * factors);
    for (float *row = ps_tier_weights(encoder, COVARIANCE);
         row < ps_tier_biases(encoder, COVARIANCE); row += factors) {
        for (int f = 0; f < factors; f++)
            row[f] = PS_MIN(row[f], 0);
        ps_scale_to_unit(row, factors, PS_NORMALISE_L1);
        for (int f = 0; f < factors; f++)
            row[f] *= POOLED;
    }
}

static int start(const ps_encoder *encoder, const ps_encoder_shape *shape, ps_error *error)
{
    const int factors = shape->factors, units = encoder->plan.tiers[COVARIANCE].outputs,
              reach = shape->neighbourhood;
    const int side = (int)lrint(sqrt(factors)), across = (int)lrint(sqrt(units));
    if (reach && (side * side != factors || across * across != units))
        return PS_REFUSE(
            error, "with encoder.neighbourhood, encoder.factors and encoder.units must be squares");
    float *row = memset(ps_tier_weights(encoder, COVARIANCE), 0, sizeof(float) * factors * units);
    for (int k = 0; k < units; k++, row += factors) {
        for (int i = 0; i < reach * reach; i++)
            row[(k / across * side / across + i / reach) % side * side +
                (k % across * side / across + i % reach) % side] = -1;
        for (int f = k % factors; !reach && f < factors; f += units)
            row[f] = -1;
        ps_tier_biases(encoder, COVARIANCE)[k] = FIRST_BIAS;
    }
    for (float *w = ps_tier_weights(encoder, MEANS); w < ps_tier_weights(encoder, VISIBLE); w++)
        *w = w < ps_tier_biases(encoder, MEANS) ? *w / 2 : -FIRST_BIAS;
    constrain(encoder);
    return PS_OK;
}

/* Sums a tier of binary units out of the energy. */
static void marginalise(ps_pass *pass, int tier, const float *input, double *energies)
{
    const int width = pass->encoder->plan.tiers[tier].outputs;
    float *on = ps_pass_sum(pass, tier, input), *slopes = pass->slopes[tier];
    for (int i = 0; energies && i < pass->count; i++)
        energies[i] -= ps_sum_of_softplus(on + i * width, width);
    ps_logistic(on, pass->count * width);
    for (int i = 0, total = pass->count * width; i < total; i++)
        slopes[i] = -on[i];
}

/* Leaves u in the first spare rows, and the squares where the factors' slopes will go. */
static void infer(ps_pass *pass, const float *v, double *energies)
{
    const int length = pass->visible,
              total = pass->count * pass->encoder->plan.tiers[FACTORS].outputs;
    float *u = memcpy(pass->spare[0], v, sizeof(float) * pass->count * length);
    ps_rows_equalise(u, pass->count, length);
    const float *responses = ps_pass_sum(pass, FACTORS, u);
    float *squares = pass->slopes[FACTORS];
    for (int i = 0; i < total; i++)
        squares[i] = responses[i] * responses[i];
    marginalise(pass, COVARIANCE, squares, energies);
    marginalise(pass, MEANS, v, energies);
    for (int i = 0; energies && i < pass->count; i++, v += length)
        energies[i] += ps_dot(v, v, (size_t)length) / 2 -
                       ps_dot(v, ps_tier_biases(pass->encoder, VISIBLE), (size_t)length);
}

/* Puts the factors' slopes in the place of their squares. */
static void back_to_factors(ps_pass *pass)
{
    const float *responses = pass->outputs[FACTORS];
    float *slopes = pass->slopes[FACTORS];
    ps_pass_back(pass, COVARIANCE, slopes);
    for (int i = 0, total = pass->count * pass->encoder->plan.tiers[FACTORS].outputs; i < total;
         i++)
        slopes[i] *= 2 * responses[i];
}

static double free_energy(ps_pass *pass, const float *v, float weight)
{
    infer(pass, v, memset(pass->energies, 0, sizeof(double) * pass->count));
    ps_pass_learn(pass, COVARIANCE, pass->slopes[FACTORS], weight);
    back_to_factors(pass);
    ps_pass_learn(pass, FACTORS, pass->spare[0], weight);
    ps_pass_learn(pass, MEANS, v, weight);
    ps_add_rows(ps_pass_bias_gradient(pass, VISIBLE), -weight, v, pass->count, pass->visible);
    double sum = 0;
    for (int i = 0; i < pass->count; i++)
        sum += pass->energies[i];
    return sum;
}

static void potential(void *context, const float *v, float *slopes, double *energies)
{
    ps_pass *pass = context;
    const size_t length = (size_t)pass->visible;
    const float *u = pass->spare[0], *against_u = pass->spare[1],
                *a = ps_tier_biases(pass->encoder, VISIBLE);
    infer(pass, v, energies);
    back_to_factors(pass);
    ps_pass_back(pass, FACTORS, pass->spare[1]);
    ps_pass_back(pass, MEANS, slopes);
    for (int i = 0; i < pass->count;
         i++, v += length, u += length, against_u += length, slopes += length) {
        /* Moving v along itself leaves u as it is. */
        const float gain = ps_equalising_gain(v, pass->visible),
                    along = ps_dot(against_u, u, length) / (float)length;
        for (size_t k = 0; k < length; k++)
            slopes[k] += gain * (against_u[k] - along * u[k]) + v[k] - a[k];
    }
}

static void sample(ps_pass *pass, const float *visible, float *samples)
{
    const ps_hmc hmc = {
        potential,      pass,           pass->count,   pass->visible, pass->config->leapfrogs,
        pass->spare[2], pass->spare[3], pass->energies};
    ps_hmc_move(&hmc, visible, samples, &pass->step, &pass->random);
}

static float pace(const ps_encoder_training *config, int tier, int64_t updates)
{
    return tier != COVARIANCE ? 1 : updates < config->pool_after ? 0 : config->pool_pace;
}

const ps_method ps_mcrbm = {.name = "mcrbm",
                            .equalised = true,
                            .first_length = 1,
                            .plan = plan,
                            .sizes_of = sizes_of,
                            .start = start,
                            .cost = free_energy,
                            .sample = sample,
                            .pace = pace,
                            .constrain = constrain};
