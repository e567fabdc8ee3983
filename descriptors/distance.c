/* Distances between descriptors.
 *
 *     Jensen-Shannon   sum of (a log(a / m) + b log(b / m)) / 2, with m = (a + b) / 2
 *     Gaussian         (KL(A, B) + KL(B, A)) / 2 of diagonal Gaussians with means m and log
 *                      variances s, which is the sum over dimensions of
 *                      (e^(s_a - s_b) + e^(s_b - s_a) - 2 + (m_a - m_b)^2 (e^-s_a + e^-s_b)) / 4 */
#include "descriptors/distance.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

const char *ps_metric_name(ps_metric metric)
{
    static const char *const names[] = {"l2", "l1", "hamming", "jensen-shannon", "gaussian"};
    return names[metric];
}

/* Summed in lanes, like ps_dot. */
static inline float sum_of_differences(const float *a, const float *b, int length, bool squared)
{
    float lane[8] = {0}, sum = 0;
    int i = 0;
    for (; i + 8 <= length; i += 8)
#pragma GCC unroll 1
        for (int k = 0; k < 8; k++) {
            const float difference = a[i + k] - b[i + k];
            lane[k] += squared ? difference * difference : fabsf(difference);
        }
    for (; i < length; i++)
        sum += squared ? (a[i] - b[i]) * (a[i] - b[i]) : fabsf(a[i] - b[i]);
    for (int k = 0; k < 8; k++)
        sum += lane[k];
    return sum;
}

static float hamming(const uint32_t *a, const uint32_t *b, int bits)
{
    int count = 0;
    for (int i = 0; i < bits / 32; i++)
        count += __builtin_popcount(a[i] ^ b[i]);
    return (float)count;
}

static float jensen_shannon(const float *a, const float *b, int length)
{
    float sum = 0;
    for (int i = 0; i < length; i++) {
        const float mean = (a[i] + b[i]) / 2;
        sum +=
            (a[i] > 0 ? a[i] * logf(a[i] / mean) : 0) + (b[i] > 0 ? b[i] * logf(b[i] / mean) : 0);
    }
    return fmaxf(sum / 2, 0);
}

static float symmetric_kl(const float *a, const float *b, int dimensions)
{
    float sum = 0;
    for (int i = 0; i < dimensions; i++) {
        const float precision_a = expf(-a[dimensions + i]), precision_b = expf(-b[dimensions + i]);
        const float apart = a[i] - b[i], unlike = precision_a - precision_b;
        sum += unlike * unlike / (precision_a * precision_b) +
               apart * apart * (precision_a + precision_b);
    }
    return sum / 4;
}

float ps_distance(ps_descriptor_type type, const void *a, const void *b)
{
    switch (type.metric) {
    case PS_METRIC_L1:
        return sum_of_differences(a, b, type.length, false);
    case PS_METRIC_HAMMING:
        return hamming(a, b, type.length);
    case PS_METRIC_JENSEN_SHANNON:
        return jensen_shannon(a, b, type.length);
    case PS_METRIC_GAUSSIAN:
        return symmetric_kl(a, b, type.length / 2);
    default:
        return sqrtf(sum_of_differences(a, b, type.length, true));
    }
}
