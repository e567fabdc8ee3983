#include "descriptors/normalise.h"

#include <math.h>

#include "core/basics.h"

void ps_patch_moments(const uint8_t *patch, int count, float *mean, float *gain)
{
    int32_t sum = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        const int16_t pixel = patch[i];
        sum += pixel;
        squares += pixel * pixel;
    }
    const double average = (double)sum / count;
    *mean = (float)average;
    *gain = 1 / ((float)sqrt(fmax((double)squares / count - average * average, 0)) +
                 PS_DEVIATION_FLOOR);
}

void ps_patch_normalise(const uint8_t *restrict patch, int count, float *restrict out)
{
    float mean, gain;
    ps_patch_moments(patch, count, &mean, &gain);
    for (int i = 0; i < count; i++)
        out[i] = ((float)patch[i] - mean) * gain;
}

void ps_values_normalise(float *values, int count, float deviation_floor)
{
    float lane[8] = {0}, mean = 0;
    for (int i = 0; i < count; i += 8)
#pragma GCC unroll 1
        for (int k = 0; k < 8; k++)
            lane[k] += values[i + k];
    for (int k = 0; k < 8; k++)
        mean += lane[k] / (float)count;
    for (int i = 0; i < count; i++)
        values[i] -= mean;
    const float gain =
        1 / (sqrtf(ps_dot(values, values, (size_t)count) / (float)count) + deviation_floor);
    for (int i = 0; i < count; i++)
        values[i] *= gain;
}

static inline void reduce_by(const uint8_t *restrict patch, uint8_t *restrict out, int side,
                             int factor)
{
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            int sum = factor * factor / 2;
            for (int dy = 0; dy < factor; dy++)
                for (int dx = 0; dx < factor; dx++)
                    sum += patch[((y * factor + dy) * side + x) * factor + dx];
            out[y * side + x] = (uint8_t)(sum / (factor * factor));
        }
}

void ps_patch_reduce(const uint8_t *patch, int side, uint8_t *out, int new_side)
{
    if (side == 2 * new_side) /* a constant factor lets the usual case vectorise */
        reduce_by(patch, out, new_side, 2);
    else
        reduce_by(patch, out, new_side, side / new_side);
}
