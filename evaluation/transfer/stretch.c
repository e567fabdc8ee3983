/* Along an axis of n pixels, new pixel i is centred at c = (i + 1/2) n / 64 - 1/2, and is the mean
 * of the old pixels x, weighted by max(0, 1 - |x - c| / r) with r = max(1, n / 64). That is linear
 * interpolation when enlarging, and does not alias when reducing. */
#include "evaluation/transfer/stretch.h"

#include "evaluation/patches/scene.h"

enum { SIDE = PS_SCENE_SIDE };

typedef struct {
    int first, last;
    float centre, slope, gain;
} filter;

static float weight(const filter *f, int x)
{
    return f->gain * (1 - fabsf((float)x - f->centre) * f->slope);
}

static void make_filters(int size, filter filters[SIDE])
{
    const float scale = (float)size / SIDE, reach = PS_MAX(scale, 1);
    for (int i = 0; i < SIDE; i++) {
        const float centre = ((float)i + 0.5f) * scale - 0.5f;
        filter f = {PS_MAX((int)ceilf(centre - reach), 0), PS_MIN((int)(centre + reach), size - 1),
                    centre, 1 / reach, 1};
        float sum = 0;
        for (int x = f.first; x <= f.last; x++)
            sum += weight(&f, x);
        f.gain = 1 / sum;
        filters[i] = f;
    }
}

void ps_stretch(const ps_image *picture, uint8_t *patch)
{
    filter across[SIDE], down[SIDE];
    make_filters(picture->width, across);
    make_filters(picture->height, down);
    float sums[SIDE][SIDE] = {0};
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *pixels = picture->pixels + y * picture->stride;
        float row[SIDE] = {0};
        for (int i = 0; i < SIDE; i++)
            for (int x = across[i].first; x <= across[i].last; x++)
                row[i] += weight(&across[i], x) * (float)pixels[x];
        for (int j = 0; j < SIDE; j++) {
            if (y < down[j].first || y > down[j].last)
                continue;
            const float share = weight(&down[j], y);
            for (int i = 0; i < SIDE; i++)
                sums[j][i] += share * row[i];
        }
    }
    for (int j = 0; j < SIDE; j++)
        for (int i = 0; i < SIDE; i++)
            *patch++ = (uint8_t)(sums[j][i] + 0.5f);
}
