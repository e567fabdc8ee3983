/* Specks may be so dense that every patch has several, and then every track follows them. They are
 * removed by a grey opening: the least value in a square around each pixel, and then the greatest
 * of those. That leaves what is dark, and what is wider than the square.
 *
 * It also costs detail, and stars or distant lamps are part of the scene. So it takes two tests.
 *
 *  1. In a few rows, narrow peaks must add up to twice the narrow pits. Most pictures fail this,
 *     which costs next to nothing.
 *  2. Flow between two opened frames gives the motion of the scene's own texture at a grid of
 * places. Under that motion, the frames as they are must correlate much worse than the opened ones.
 *
 * While the scene has not moved, the second test cannot tell, and the earlier frame is kept. Once
 * it is passed, specks are removed for as long as the first test holds. */
#include "matchers/alignment/specks.h"

#include <string.h>

#include "matchers/alignment/flow.h"
#include "matchers/limits.h"

enum {
    RADIUS = 5, /* of the square, in pixels of detection */
    PEAK = 20,  /* greys */
    PEAK_RADIUS = 3,
    ROWS = 32,
    GRID = 8,
    LEAST_PLACES = 8,
    REST_FRAMES = 60,      /* after specks have proved to be the scene's */
    STILL_REST_FRAMES = 15 /* while it stands still, unless the first test is passed twice over */
};

#define LEAST_EXCESS 0.25f /* of peaks over pits, in greys for each pixel */
#define FAR_SHARE 0.06f    /* of the picture's longer side: how far flow looks */
#define SPACING 2.f        /* pixels between samples, about as for a track */
#define MUCH_WORSE 3.f     /* times what the opened patches leave unexplained */
#define MOVED_PIXELS 3.f   /* at which specks that stayed behind would show */

void ps_speck_filter_free(ps_speck_filter *f)
{
    for (int i = 0; i < PS_COUNT(f->views); i++)
        ps_pyramid_free(&f->views[i]);
    ps_bytes_free(&f->last);
    ps_bytes_free(&f->cleaned[0]);
    ps_bytes_free(&f->cleaned[1]);
    ps_bytes_free(&f->scratch);
}

void ps_speck_filter_restart(ps_speck_filter *f)
{
    f->removes = f->has_reference = false;
    f->rest = f->width = 0;
}

/* It is over 1 for a picture that passes the first test. */
static float excess_of_peaks(const ps_image *picture, int radius)
{
    int peaks = 0, pits = 0;
    for (int k = 0; k < ROWS; k++) {
        const uint8_t *row =
            picture->pixels + (2 * k + 1) * picture->height / (2 * ROWS) * picture->stride;
        for (int x = radius; x < picture->width - radius; x++) {
            const uint8_t a = row[x - radius], b = row[x + radius];
            peaks += PS_MAX(row[x] - PS_MAX(a, b) - PEAK, 0);
            pits += PS_MAX(PS_MIN(a, b) - row[x] - PEAK, 0);
        }
    }
    return (float)(peaks - pits) / fmaxf(LEAST_EXCESS * ROWS * (float)picture->width, (float)pits);
}

static void lower_to(uint8_t *restrict out, const uint8_t *in, int count)
{
    for (int x = 0; x < count; x++)
        out[x] = PS_MIN(out[x], in[x]);
}

/* Writes the negative of each square's least value, so that a second pass completes the opening.
 * `row` is scratch. */
static void erode_and_negate(uint8_t *out, const ps_image *in, int radius, uint8_t *row)
{
    const int width = in->width;
    for (int y = 0; y < in->height; y++, out += width) {
        memset(row, 255, (size_t)width + 2 * (size_t)radius);
        for (int v = PS_MAX(y - radius, 0); v <= PS_MIN(y + radius, in->height - 1); v++)
            lower_to(row + radius, in->pixels + v * in->stride, width);
        memcpy(out, row, (size_t)width);
        for (int u = 1; u <= 2 * radius; u++)
            lower_to(out, row + u, width);
        for (int x = 0; x < width; x++)
            out[x] = (uint8_t)~out[x];
    }
}

static int remove_specks(ps_speck_filter *f, ps_image *picture, int radius, ps_bytes *room,
                         ps_error *error)
{
    const int width = picture->width, height = picture->height;
    const size_t area = (size_t)width * height;
    f->scratch.size = room->size = 0;
    uint8_t *half = ps_bytes_extend(&f->scratch, area + width + 2 * (size_t)radius),
            *whole = ps_bytes_extend(room, area);
    if (!half || !whole)
        return PS_NO_MEMORY(error);
    erode_and_negate(half, picture, radius, half + area);
    erode_and_negate(whole, &(ps_image){half, width, height, width}, radius, half + area);
    *picture = (ps_image){whole, width, height, width};
    return PS_OK;
}

static float score_at(const ps_pyramid *from, const ps_pyramid *to, const ps_warp *there,
                      ps_warp *here, int steps)
{
    ps_template template;
    ps_template_cut(&template, from, there, PS_AFFINE);
    const float score = ps_align(&template, to, here, steps);
    return !steps || ps_template_pins(&template, score, 0) ? score : -1;
}

typedef enum { CANNOT_TELL, OF_THE_SCENE, FOREIGN } verdict;

static verdict compare_frames(const ps_pyramid views[4])
{
    const float pixel = views->pixel, width = (float)views->width, height = (float)views->height;
    int places = 0, worse = 0, moved = 0;
    for (int row = 0; row < GRID; row++)
        for (int column = 0; column < GRID; column++) {
            const ps_point at = {width * (float)(column + 1) / (GRID + 1),
                                 height * (float)(row + 1) / (GRID + 1)};
            const ps_warp there = ps_warp_upright(at, SPACING * pixel);
            ps_point motion = {0};
            ps_flow(&views[1], &views[3], at, SPACING * pixel, FAR_SHARE * fmaxf(width, height),
                    &motion);
            ps_warp here = ps_warp_upright(ps_point_plus(at, motion), SPACING * pixel);
            const float opened = score_at(&views[1], &views[3], &there, &here, 3);
            if (opened < PS_UNCHANGED_SCORE)
                continue;
            places++;
            moved += ps_apart(here.centre, at) > MOVED_PIXELS * pixel;
            worse += PS_PERFECT_SCORE - score_at(&views[0], &views[2], &there, &here, 0) >
                     MUCH_WORSE * (PS_PERFECT_SCORE - opened);
        }
    return places < LEAST_PLACES ? OF_THE_SCENE
           : 2 * worse > places  ? FOREIGN
           : 2 * moved > places  ? OF_THE_SCENE
                                 : CANNOT_TELL;
}

static int test_motion(ps_speck_filter *f, ps_image picture, float pixel, float excess, ps_isa isa,
                       ps_error *error)
{
    ps_pyramid *views = f->views + 2 * f->has_reference;
    PS_TRY(ps_pyramid_build(&views[0], &picture, pixel, isa, error));
    PS_TRY(remove_specks(f, &picture, (int)(RADIUS * pixel), &f->cleaned[0], error));
    PS_TRY(ps_pyramid_build(&views[1], &picture, pixel, isa, error));
    const verdict found = f->has_reference ? compare_frames(f->views) : CANNOT_TELL;
    f->rest = found == OF_THE_SCENE                                    ? REST_FRAMES
              : found == CANNOT_TELL && f->has_reference && excess < 2 ? STILL_REST_FRAMES
                                                                       : 0;
    f->has_reference = found == CANNOT_TELL;
    f->removes = found == FOREIGN;
    return PS_OK;
}

int ps_filter_specks(ps_speck_filter *f, ps_image *picture, float pixel, ps_isa isa,
                     ps_image *before, ps_error *error)
{
    const int radius = (int)(RADIUS * pixel);
    if (f->width && (f->width != picture->width || f->height != picture->height))
        ps_speck_filter_restart(f);
    const bool removed = f->removes;
    const float excess = f->rest ? 0 : excess_of_peaks(picture, (int)(PEAK_RADIUS * pixel));
    /* It takes less to go on than to begin, so that the choice does not flicker. */
    if (f->rest)
        f->rest--;
    else if (excess < (f->removes || f->has_reference ? 0.5f : 1))
        f->removes = f->has_reference = false;
    else if (!f->removes)
        PS_TRY(test_motion(f, *picture, pixel, excess, isa, error));

    *before = (ps_image){0};
    if (f->removes != removed) {
        *before = (ps_image){f->last.data, f->width, f->height, f->width};
        PS_TRY(f->removes ? remove_specks(f, before, radius, &f->cleaned[1], error) : PS_OK);
    }
    f->width = 0;
    if (f->rest || (!f->removes && !f->has_reference))
        return PS_OK;
    f->last.size = 0;
    for (int y = 0; y < picture->height; y++)
        ps_bytes_append(&f->last, picture->pixels + y * picture->stride, (size_t)picture->width);
    PS_TRY(ps_bytes_status(&f->last, error));
    f->width = picture->width;
    f->height = picture->height;
    return f->removes ? remove_specks(f, picture, radius, &f->cleaned[0], error) : PS_OK;
}
