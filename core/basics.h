/* Arithmetic that every module needs. */
#pragma once

#include <stddef.h>

#define PS_VERSION "0.2.0"

#define PS_PI 3.14159265358979323846f
#define PS_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define PS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PS_MAX(a, b) ((a) > (b) ? (a) : (b))

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "model files and messages hold little-endian arrays");

static inline int ps_clamp(int value, int low, int high)
{
    return value < low ? low : value > high ? high : value;
}

/* NaN becomes `low`. */
static inline float ps_clampf(float value, float low, float high)
{
    const float raised = value > low ? value : low;
    return raised < high ? raised : high;
}

static inline float ps_median_of_three(float a, float b, float c)
{
    return ps_clampf(c, PS_MIN(a, b), PS_MAX(a, b));
}

static inline int ps_round_up(int value, int multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

/* For qsort. */
static inline int ps_ascending_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The upper median of at least one value, by Hoare's selection, which reorders them. */
static inline float ps_median(float *values, int count)
{
    for (int low = 0, high = count - 1; low < high;) {
        const float pivot = values[count / 2];
        int i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (pivot < values[j])
                j--;
            if (i <= j) {
                const float held = values[i];
                values[i++] = values[j];
                values[j--] = held;
            }
        }
        low = j < count / 2 ? i : low;
        high = count / 2 < i ? j : high;
    }
    return values[count / 2];
}

/* Summed in eight lanes, in an order fixed here, so that it vectorises without -ffast-math. */
static inline float ps_dot(const float *a, const float *b, size_t count)
{
    float lane[8] = {0}, sum = 0;
    const size_t whole = count / 8 * 8;
    for (size_t i = 0; i < whole; i += 8)
#pragma GCC unroll 1
        for (int k = 0; k < 8; k++)
            lane[k] += a[i + k] * b[i + k];
    for (size_t k = 0; k < count % 8; k++)
        sum += a[whole + k] * b[whole + k];
    for (int k = 0; k < 8; k++)
        sum += lane[k];
    return sum;
}
