/* Sensors of 10 to 14 bits, thermal cameras and maps fill a small part of their range, which would
 * leave a few greys. So a window [low, low + width) is chosen, and grey = 256 (sample - low) /
 * width.
 *
 * The window for some samples has the least width, among the powers of two, that holds them. It
 * starts at 0 if it can, so 12-bit data loses its last four bits and no more; otherwise it is
 * centred. A width above a quarter of the range becomes the whole range, which for floats is 0 to 1
 * or 0 to 255 if they keep to that.
 *
 * A frame's wide window holds all but its darkest and brightest half percent. Lamps, the sun or
 * dead pixels may be more than that, and then crush the scene. Yet the few bright things on a dark
 * slide are the scene, and no histogram tells the two apart. So narrower windows, each where it
 * holds the most samples, are tried for the detail that they show: the mean second difference of
 * the greys over 18 pixels, less that over 3, with each capped at a contrast that is
 * ample. Noise adds as much to one as to the other, and shading adds to neither.
 *
 * A video keeps the window of its first frame, so that a warm thing which comes into view changes
 * nothing else. When a quarter of the samples are outside it, or they fill under an eighth of it,
 * its ends move toward those of the frame's own by two greys a frame. With half outside, it jumps,
 * unless it shows more detail than the frame's own would. */
#include "media/levels.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "core/basics.h"

enum {
    TAIL_ONE_IN = 200,
    MIN_WIDTH = 64,       /* for whole numbers */
    STEPS_IN_WIDTH = 128, /* of a video's drift */
    AMPLE_CONTRAST = 32,  /* greys */
    MIN_NARROWING = 4,    /* so that no ordinary picture loses its highlights */
};

#define CHANCE_DETAIL 0.3f /* greys; well above what noise gives a few thousand probes */
#define MIN_GAIN 1.25f     /* in detail, for which a window is narrowed */

static float least_width(int range)
{
    return range ? MIN_WIDTH : 0x1p-100f;
}

static ps_levels window_for(float darkest, float brightest, int range)
{
    int exponent;
    (void)frexpf(brightest - darkest, &exponent);
    const float width = fmaxf(ldexpf(1, exponent), least_width(range));
    const float grey = brightest <= 1 ? 1 / 255.f : 1;
    if (!range && darkest >= 0 && brightest <= 255 && brightest - darkest >= 64 * grey)
        return (ps_levels){-grey / 2, 256 * grey};
    if (range && 4 * width > (float)range)
        return (ps_levels){0, (float)range};
    const float low = darkest >= 0 && brightest < width ? 0 : (darkest + brightest - width) / 2;
    return (ps_levels){range ? ceilf(low) : low, width};
}

static int contrast(ps_levels levels, float centre, const float sides[2])
{
    const int bend = ps_level_of(levels, sides[0]) + ps_level_of(levels, sides[1]) -
                     2 * ps_level_of(levels, centre);
    return PS_MIN(abs(bend), AMPLE_CONTRAST);
}

static bool holds(ps_levels levels, float sample)
{
    return sample >= levels.low && sample < levels.low + levels.width;
}

/* A probe that is clipped counts for nothing, or a picture in two tones would score well. */
static float detail_in(ps_levels levels, const ps_probe *probes, int count)
{
    int sum = 0;
    for (const ps_probe *p = probes; p < probes + count; p++)
        if (holds(levels, p->centre) && holds(levels, p->near[0]) && holds(levels, p->near[1]) &&
            holds(levels, p->far[0]) && holds(levels, p->far[1]))
            sum += contrast(levels, p->centre, p->far) - contrast(levels, p->centre, p->near);
    return (float)sum / (float)count;
}

/* Returns the length of the longest run of sorted probes that spans less than `width`. */
static int fullest_run(const ps_probe *probes, int count, float width, const ps_probe **first)
{
    int most = 0;
    for (int start = 0, end = 0; start < count; start++) {
        while (end < count && probes[end].centre - probes[start].centre < width)
            end++;
        if (end - start > most) {
            most = end - start;
            *first = probes + start;
        }
    }
    return most;
}

/* Drops the probes of flat parts, such as a margin or a burnt-out sky, and returns the new count.
 */
static int drop_flat(ps_probe *probes, int count)
{
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (probes[i].near[0] != probes[i].centre || probes[i].near[1] != probes[i].centre) {
            const ps_probe probe = probes[i];
            probes[i] = probes[kept];
            probes[kept++] = probe;
        }
    return kept;
}

static int by_centre(const void *a, const void *b)
{
    const float first = ((const ps_probe *)a)->centre, second = ((const ps_probe *)b)->centre;
    return (first > second) - (first < second);
}

typedef struct {
    const ps_probe *probes;
    int count, range;
    ps_levels best;
    float to_beat; /* in detail */
} search;

/* Tries ever narrower windows on a part of the sorted probes, while they hold a third of it. */
static void narrow_down(search *s, const ps_probe *part, int size, float width)
{
    while (width >= least_width(s->range)) {
        const ps_probe *run = part;
        const int held = fullest_run(part, size, width, &run);
        if (3 * held <= size || run[held - 1].centre == run->centre)
            return;
        const ps_levels narrow = window_for(run->centre, run[held - 1].centre, s->range);
        const float detail = detail_in(narrow, s->probes, s->count);
        if (detail > s->to_beat) {
            s->best = narrow;
            s->to_beat = MIN_GAIN * detail;
        }
        width = fminf(width, narrow.width) / 2;
    }
}

static ps_levels own_window(ps_probe *probes, int count, int range)
{
    qsort(probes, (size_t)count, sizeof *probes, by_centre);
    const int tail = count / TAIL_ONE_IN;
    const ps_levels wide = window_for(probes[tail].centre, probes[count - 1 - tail].centre, range);
    search s = {probes, count, range, wide,
                MIN_GAIN * fmaxf(detail_in(wide, probes, count), 0) + CHANCE_DETAIL};
    /* A sky may hold more samples than the scene, so each half is tried by itself too. */
    const int varied = drop_flat(probes, count), half = varied / 2;
    narrow_down(&s, probes, varied, wide.width / MIN_NARROWING);
    narrow_down(&s, probes, half, wide.width / MIN_NARROWING);
    narrow_down(&s, probes + half, varied - half, wide.width / MIN_NARROWING);
    return s.best;
}

void ps_levels_update(ps_levels *levels, ps_probe *probes, int count, int range)
{
    if (!count)
        return;
    const float low = levels->low, high = low + levels->width;
    int outside = 0;
    for (int i = 0; i < count; i++)
        outside += !holds(*levels, probes[i].centre);
    const ps_levels own = own_window(probes, count, range);
    if (2 * outside > count) {
        if (levels->width == 0 ||
            detail_in(*levels, probes, count) < fmaxf(detail_in(own, probes, count), CHANCE_DETAIL))
            *levels = own;
    } else if (4 * outside > count || 8 * own.width < levels->width) {
        const float step = levels->width / STEPS_IN_WIDTH;
        levels->low = ps_clampf(own.low, low - step, low + step);
        levels->width = ps_clampf(own.low + own.width, high - step, high + step) - levels->low;
    }
}
