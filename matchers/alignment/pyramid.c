/* Each level is smoothed by [1 2 1] / 4 each way, and every other pixel of that is the input of the
 * next, so all have a blur of about 0.85 of their own pixels. A dim picture is brightened on the
 * way, which keeps the fractions that smoothing gives it; alignment takes no notice of gain. */
#include "matchers/alignment/pyramid.h"

#include <string.h>

enum { MIN_SIDE = 8, SLACK = 48, UNIT_GAIN = 16, MAX_GAIN = 256 };

#define WINDOW_SIGMA 5.f /* in samples */

static void make_window(ps_pyramid *p)
{
    float line[PS_TEMPLATE_SIDE], sum = 0, square = 0;
    for (int k = 0; k < PS_TEMPLATE_SIDE; k++) {
        const float u = (float)k - (PS_TEMPLATE_SIDE - 1) / 2.f;
        sum += line[k] = expf(-u * u / (2 * WINDOW_SIGMA * WINDOW_SIGMA));
        square += line[k] * u * u;
    }
    for (int i = 0; i < PS_TEMPLATE_AREA; i++)
        p->window[i] = line[i / PS_TEMPLATE_SIDE] * line[i % PS_TEMPLATE_SIDE] / (sum * sum);
    p->spread = sqrtf(square / sum);
}

static int lay_out(ps_pyramid *p, const ps_image *picture, float pixel, ps_error *error)
{
    size_t starts[PS_PYRAMID_LEVELS], words = 0;
    p->width = 0;
    p->first = p->keeps_finer_levels ? 0 : ilogbf(pixel);
    for (int l = 0; l < PS_PYRAMID_LEVELS; l++) {
        const int width = ((picture->width - 1) >> l) + 1,
                  height = ((picture->height - 1) >> l) + 1;
        if (l > p->first && PS_MIN(width, height) < MIN_SIDE)
            break;
        p->levels[p->last = l] = (ps_paired_plane){NULL, width, height, width + 1};
        starts[l] = words;
        words += l < p->first ? 0 : (size_t)(width + 1) * height;
    }
    /* A plane of bytes, and two rows. */
    const size_t bytes = ((size_t)picture->width + SLACK) * (picture->height + 3);
    if (!ps_grow(&p->memory, &p->capacity, words, sizeof *p->memory) ||
        !ps_grow(&p->scratch, &p->scratch_capacity, bytes, 1))
        return PS_NO_MEMORY(error);
    for (int l = p->first; l <= p->last; l++)
        p->levels[l].pairs = p->memory + starts[l];
    p->width = picture->width;
    p->height = picture->height;
    p->pixel = pixel;
    return PS_OK;
}

static void pair_rows(uint16_t *restrict out, const uint8_t *upper, const uint8_t *lower, int count)
{
    for (int x = 0; x < count; x++)
        out[x] = (uint16_t)(upper[x] | lower[x] << 8);
    out[count] = 0;
}

static void halve_row(uint8_t *restrict out, const uint8_t *row, int count)
{
    for (int x = 0; x < count; x++)
        out[x] = row[2 * x];
}

/* Reads the level's input from `plane`, and leaves that of the next level there. */
static void build_level(const ps_pyramid *p, const ps_paired_plane *level, uint8_t *plane, int gain)
{
    const ptrdiff_t stride = p->width + SLACK;
    uint8_t *smoothed[2] = {plane + p->height * stride, plane + (p->height + 1) * stride};
    const int width = level->width, height = level->height;
    for (int y = 0; y < height; y++) {
        plane[y * stride - 1] = plane[y * stride];
        plane[y * stride + width] = plane[y * stride + width - 1];
    }
    for (int y = 0; y <= height; y++) {
        const uint8_t *rows[3] = {plane + PS_MAX(y - 1, 0) * stride, plane + y * stride,
                                  plane + PS_MIN(y + 1, height - 1) * stride};
        const uint8_t *upper = smoothed[(y + 1) % 2];
        if (y < height)
            p->kernels.smooth(smoothed[y % 2], rows, gain, width);
        if (y && level->pairs)
            pair_rows(level->pairs + (y - 1) * level->stride, upper,
                      y < height ? smoothed[y % 2] : upper, width);
        /* That row of the input has been read for the last time. */
        if (y % 2)
            halve_row(plane + y / 2 * stride, upper, (width + 1) / 2);
    }
}

static uint8_t copy_row(uint8_t *restrict out, const uint8_t *row, int count, uint8_t brightest)
{
    for (int x = 0; x < count; x++) {
        out[x] = row[x];
        brightest = PS_MAX(brightest, row[x]);
    }
    return brightest;
}

int ps_pyramid_build(ps_pyramid *p, const ps_image *picture, float pixel, ps_isa isa,
                     ps_error *error)
{
    if (!p->kernels.sample) {
        ps_alignment_kernels_init(&p->kernels, isa);
        make_window(p);
    }
    PS_TRY(lay_out(p, picture, pixel, error));
    uint8_t *plane = p->scratch + 1, brightest = 1;
    for (int y = 0; y < picture->height; y++)
        brightest = copy_row(plane + (size_t)y * (picture->width + SLACK),
                             picture->pixels + y * picture->stride, picture->width, brightest);
    for (int l = 0; l <= p->last; l++)
        build_level(p, &p->levels[l], plane,
                    l ? UNIT_GAIN : PS_MIN(255 * UNIT_GAIN / brightest, MAX_GAIN));
    return PS_OK;
}

void ps_pyramid_free(ps_pyramid *pyramid)
{
    free(pyramid->memory);
    free(pyramid->scratch);
}

void ps_pyramid_trim(ps_pyramid *pyramid)
{
    free(pyramid->scratch);
    pyramid->scratch = NULL;
    pyramid->scratch_capacity = 0;
}
