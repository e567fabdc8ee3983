/* Resampling by area, first down and then across, in fixed point. A new pixel's area is taken to be
 * at least one old pixel wide, which makes an enlargement bilinear. */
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

static void sum_columns(const uint16_t *sums, int channels, const filter *across, int width,
                        uint8_t *restrict rgb)
{
    const int green = channels / 2, blue = channels - 1, taps = across->taps;
    const uint16_t *weight = across->weights;
    for (int x = 0; x < width; x++, rgb += 3) {
        const uint16_t *pixel = sums + across->firsts[x] * channels;
        int r = ONE * ONE / 2, g = r, b = r;
        for (int k = 0; k < taps; k++, pixel += channels, weight++) {
            r += *weight * pixel[0];
            g += *weight * pixel[green];
            b += *weight * pixel[blue];
        }
        rgb[0] = (uint8_t)(r >> 16);
        rgb[1] = (uint8_t)(g >> 16);
        rgb[2] = (uint8_t)(b >> 16);
    }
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
    uint16_t *sums = ps_alloc((size_t)picture->width * channels, sizeof *sums);
    const bool made = sums && make_filter(&across, picture->width, size.width) &&
                      make_filter(&down, picture->height, size.height);
    for (int y = 0; made && y < size.height; y++) {
        sum_rows(picture, picture->width * channels, &down, y, sums);
        sum_columns(sums, channels, &across, size.width, rgb + y * row);
    }
    free(sums);
    free(across.firsts);
    free(across.weights);
    free(down.firsts);
    free(down.weights);
    return made ? PS_OK : PS_NO_MEMORY(error);
}
