#include "descriptors/logistic.h"

#include <math.h>
#include <stdint.h>

#include "core/basics.h"

/* exp(-t) for t >= 0, as 2^-n times a series. Unlike expf it vectorises; it is good to 1e-6,
 * and stops short of the denormals that a smaller result would lead to. */
static inline float decay(float t)
{
    const float held = PS_MIN(t, 30.f);
    const int32_t n = (int32_t)(held * 1.44269504f + 0.5f);
    const float r = (float)n * 0.693147181f - held;
    const union {
        int32_t bits;
        float value;
    } power = {(127 - n) << 23};
    return power.value *
           (1 +
            r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r / 720))))));
}

/* log(1 + exp z) is max(z, 0) + log(1 + exp -|z|), and one logarithm serves a product of many. */
double ps_sum_of_softplus(const float *z, int count)
{
    enum { RUN = 64, LANES = 8 };
    double sum = 0;
    for (int start = 0; start < count; start += RUN) {
        float rises[RUN] = {0}, tails[RUN] = {0}, rise[LANES] = {0},
              product[LANES] = {1, 1, 1, 1, 1, 1, 1, 1};
        for (int k = 0, length = PS_MIN(RUN, count - start); k < length; k++) {
            rises[k] = PS_MAX(z[start + k], 0);
            tails[k] = decay(fabsf(z[start + k]));
        }
        for (int k = 0; k < RUN; k++) {
            rise[k % LANES] += rises[k];
            product[k % LANES] *= 1 + tails[k];
        }
        double whole = 1;
        for (int k = 0; k < LANES; k++) {
            sum += rise[k];
            whole *= product[k];
        }
        sum += log(whole);
    }
    return sum;
}

void ps_logistic(float *z, int count)
{
    for (int i = 0; i < count; i++) {
        const float tail = decay(fabsf(z[i]));
        z[i] = (z[i] > 0 ? 1 : tail) / (1 + tail);
    }
}
