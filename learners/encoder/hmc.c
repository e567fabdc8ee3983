/* Hybrid Monte Carlo (Neal, 2011). A row x gets a momentum p from Normal(0, I), and leapfrog steps
 * follow H = E(x) + |p|^2 / 2. The end is taken with probability min(1, exp(H before - H after)),
 * which makes exp(-E) the chain's distribution whatever the steps' error.
 *
 * The step drifts to where nine moves in ten are taken. Each move stretches it at random, or a path
 * that happened to last a whole period would always end where it began. */
#include "learners/encoder/hmc.h"

#include <string.h>

#define FIRST_STEP 0.02f
#define MIN_STEP 0.001f
#define MAX_STEP 0.5f
#define ACCEPTANCE 0.9f
#define DRIFT 1.02f
#define STRETCH 0.2f

static void kick(const ps_hmc *hmc, float step)
{
    for (int i = 0, total = hmc->count * hmc->length; i < total; i++)
        hmc->momenta[i] -= step * hmc->slopes[i];
}

static void add_kinetic(const ps_hmc *hmc, double *energies)
{
    const float *p = hmc->momenta;
    for (int i = 0; i < hmc->count; i++, p += hmc->length)
        energies[i] += ps_dot(p, p, (size_t)hmc->length) / 2;
}

void ps_hmc_move(const ps_hmc *hmc, const float *from, float *to, float *step, ps_random *random)
{
    const int total = hmc->count * hmc->length;
    const size_t row = sizeof(float) * hmc->length;
    const float usual = *step > 0 ? *step : FIRST_STEP,
                stride = usual * (1 + ps_random_within(random, STRETCH));
    double *before = hmc->energies, *after = before + hmc->count;
    memset(before, 0, 2 * sizeof(double) * hmc->count);
    memcpy(to, from, row * hmc->count);
    for (int i = 0; i < total; i++)
        hmc->momenta[i] = ps_random_normal(random);
    add_kinetic(hmc, before);
    hmc->potential(hmc->context, to, hmc->slopes, before);
    for (int leap = 1; leap <= hmc->leapfrogs; leap++) {
        kick(hmc, leap == 1 ? stride / 2 : stride);
        for (int i = 0; i < total; i++)
            to[i] += stride * hmc->momenta[i];
        hmc->potential(hmc->context, to, hmc->slopes, leap == hmc->leapfrogs ? after : NULL);
    }
    kick(hmc, stride / 2);
    add_kinetic(hmc, after);

    int taken = 0;
    for (int i = 0; i < hmc->count; i++)
        if (ps_random_unit(random) < exp(before[i] - after[i])) /* never with a NaN */
            taken++;
        else
            memcpy(to + i * hmc->length, from + i * hmc->length, row);
    *step = ps_clampf((float)taken > ACCEPTANCE * (float)hmc->count ? usual * DRIFT : usual / DRIFT,
                      MIN_STEP, MAX_STEP);
}
