/* Resampling by area, first down and then across, in whole numbers, which floats hold exactly. A
 * new pixel's area is taken to be at least one old pixel wide, which makes an enlargement bilinear.
 */
#include "descriptors/dense/picture.h"

#include <string.h>

#include "core/memory.h"

enum { ONE = 256 }; /* the sum of a new pixel's weights along one axis */

ps_size ps_dense_size(int width, int height)
{
    const double scale = fmin(1, sqrt(PS_DENSE_AREA / ((double)width * height)));
    const int columns = (int)lround(scale * width / PS_DENSE_MULTIPLE),
              rows = (int)lround(scale * height / PS_DENSE_MULTIPLE);
    return (ps_size){PS_DENSE_MULTIPLE * PS_MAX(columns, 1), PS_DENSE_MULTIPLE * PS_MAX(rows, 1)};
}

/* Along one axis: new pixel i is the sum of weights[i][k] old[firsts[i] + k]. */
typedef struct {
    int taps;
    int *firsts;
    uint16_t *weights;
} filter;

static bool make_filter(filter *f, int from, int to)
{
    const double step = (double)from / to, width = fmax(step, 1);
    f->taps = PS_MIN((int)ceil(width) + 1, from);
    f->firsts = ps_alloc((size_t)to, sizeof *f->firsts);
    f->weights = ps_alloc((size_t)to * f->taps, sizeof *f->weights);
    for (int i = 0; f->firsts && f->weights && i < to; i++) {
        const double start = fmin(fmax((i + 0.5) * step - width / 2, 0), from - width);
        f->firsts[i] = PS_MIN((int)start, from - f->taps);
        /* Rounding the running total keeps the sum exact. */
        for (int k = 0, before = 0; k < f->taps; k++) {
            const double share = (f->firsts[i] + k + 1 - start) / width;
            const int total = (int)lround(ONE * fmin(fmax(share, 0), 1));
            f->weights[i * f->taps + k] = (uint16_t)(total - before);
            before = total;
        }
    }
    return f->firsts && f->weights;
}

static void sum_rows(const ps_image *picture, int length, const filter *down, int y,
                     uint16_t *restrict sums)
{
    memset(sums, 0, sizeof *sums * length);
    for (int k = 0; k < down->taps; k++) {
        const uint8_t *row = picture->pixels + (down->firsts[y] + k) * picture->stride;
        const uint16_t weight = down->weights[y * down->taps + k];
        for (int i = 0; weight && i < length; i++)
            sums[i] = (uint16_t)(sums[i] + weight * row[i]);
    }
}

/* A pixel's channels, and one to spare. */
typedef float lanes __attribute__((vector_size(16)));

/* Each pixel's spare lane is written over by the next. */
static inline void sum_columns(const float *sums, int channels, const filter *across,
                               const lanes *weight, int taps, int width, float *restrict out)
{
    for (int x = 0; x < width; x++, out += 3) {
        const float *pixel = sums + across->firsts[x] * channels;
        lanes sum = (lanes){0} + ONE * ONE / 2.f, values;
        for (int k = 0; k < taps; k++, pixel += channels) {
            memcpy(&values, pixel, sizeof values);
            sum += *weight++ * values;
        }
        sum = channels == 3 ? sum : (lanes){0} + sum[0];
        memcpy(out, &sum, sizeof sum);
    }
}

static int resample(const ps_image *picture, int channels, ps_size size, const filter *across,
                    const filter *down, uint8_t *restrict rgb, ps_error *error)
{
    const int length = picture->width * channels, row = 3 * size.width;
    PS_SCRATCH(uint16_t, words, length, error);
    PS_SCRATCH(float, sums, length + 4, error);
    PS_SCRATCH(float, out, row + 1, error);
    PS_SCRATCH(lanes, weights, size.width * across->taps, error);
    for (int i = 0; i < size.width * across->taps; i++)
        weights[i] += (float)across->weights[i];
    for (int y = 0; y < size.height; y++, rgb += row) {
        sum_rows(picture, length, down, y, words);
        for (int i = 0; i < length; i++)
            sums[i] = words[i];
        /* Constants unroll the usual case. */
        if (channels == 3 && across->taps == 3)
            sum_columns(sums, 3, across, weights, 3, size.width, out);
        else
            sum_columns(sums, channels, across, weights, across->taps, size.width, out);
        for (int i = 0; i < row; i++)
            rgb[i] = (uint8_t)((int)out[i] >> 16);
    }
    return PS_OK;
}

int ps_dense_reduce(const ps_image *picture, int channels, ps_size size, uint8_t *rgb,
                    ps_error *error)
{
    const size_t row = 3 * (size_t)size.width;
    if (channels == 3 && picture->width == size.width && picture->height == size.height) {
        for (int y = 0; y < size.height; y++)
            memcpy(rgb + y * row, picture->pixels + y * picture->stride, row);
        return PS_OK;
    }
    filter across = {0}, down = {0};
    const int status = make_filter(&across, picture->width, size.width) &&
                               make_filter(&down, picture->height, size.height)
                           ? resample(picture, channels, size, &across, &down, rgb, error)
                           : PS_NO_MEMORY(error);
    free(across.firsts);
    free(across.weights);
    free(down.firsts);
    free(down.weights);
    return status;
}
