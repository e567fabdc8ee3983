/* Dominant gradient directions of a keypoint (Lowe, 2004), with VLFeat's constants.
 *
 * Gradients of the keypoint's Gaussian level vote in a circular histogram of 36 bins, bin i
 * being centred on (i + 1/2) 10 degrees. A vote is the gradient's length times a Gaussian window
 * of 1.5 sigma, cut at three times that, and is shared between the two nearest bins. After six
 * passes of a three-bin box, each peak within 80% of the highest gives an angle, placed by a
 * parabola. Angles run from +x toward +y and point toward brighter. */
#include "detectors/backend.h"

enum {
    BINS = PS_ORIENTATION_BINS,
    MAX_REACH = 24, /* 4.5 sigma, and sigma stays under 1.6 2^1.5 in its own octave */
    SPAN = 2 * MAX_REACH + 1,
};

/* exp(-(k + first)^2 / 2 sigma^2) for k < count, by a recurrence on the ratio of neighbours. */
static void fill_window(float *window, float first, float sigma, int count)
{
    const float rate = -0.5f / (sigma * sigma), ratio_change = expf(2 * rate);
    float value = expf(rate * first * first), ratio = expf(rate * (2 * first + 1));
    for (int k = 0; k < count; k++) {
        window[k] = value;
        value *= ratio;
        ratio *= ratio_change;
    }
}

/* Lists the votes in the keypoint's disc, and returns their number. */
static int gather_votes(const ps_scale_space *space, const ps_extremum *at, float *bins,
                        float *weights)
{
    const ps_plane plane = ps_scale_space_level(space, at->octave, at->level);
    const ps_detector_kernels *kernels = ps_scale_space_kernels(space);
    const float sigma = 1.5f * at->sigma;
    const int reach = ps_clamp((int)(3 * sigma), 1, MAX_REACH);
    const int cx = (int)lrintf(at->x), cy = (int)lrintf(at->y);
    const int left = PS_MAX(cx - reach, 1), right = PS_MIN(cx + reach, plane.width - 2);
    const int top = PS_MAX(cy - reach, 1), bottom = PS_MIN(cy + reach, plane.height - 2);
    float across[SPAN + PS_ROW_SLACK] = {0}, down[SPAN] = {0};
    fill_window(across, (float)left - at->x, sigma, right - left + 1);
    fill_window(down, (float)top - at->y, sigma, bottom - top + 1);

    int count = 0;
    for (int y = top; y <= bottom; y++) {
        const float dy = (float)y - at->y, room = (float)(reach * reach) + 0.6f - dy * dy;
        if (room <= 0)
            continue;
        const float half = sqrtf(room);
        const int first = PS_MAX(left, (int)(at->x - half + 1));
        const int last = PS_MIN(right, (int)(at->x + half));
        if (first > last)
            continue;
        kernels->gradients(bins + count, weights + count, plane.pixels + y * plane.stride + first,
                           plane.stride, across + first - left, down[y - top], last - first + 1);
        count += last - first + 1;
    }
    return count;
}

static void build_histogram(const ps_scale_space *space, const ps_extremum *at,
                            float histogram[BINS + 2])
{
    float bins[SPAN * SPAN + PS_ROW_SLACK], weights[SPAN * SPAN + PS_ROW_SLACK];
    const int count = gather_votes(space, at, bins, weights);

    /* Neighbouring pixels vote alike, so four tallies take turns and no sum waits on the last.
     * Slot s holds the votes between bins s - 1 and s: their weight, and bin s's part of it. */
    float tally[4][BINS + 1][2] = {0};
    for (int i = 0; i < count; i++) {
        const float place = bins[i] + 0.5f;
        const int slot = (int)place;
        tally[i & 3][slot][0] += weights[i];
        tally[i & 3][slot][1] += weights[i] * (place - (float)slot);
    }
    float raw[BINS + 2] = {0};
    for (int t = 0; t < 4; t++)
        for (int slot = 0; slot <= BINS; slot++) {
            raw[slot] += tally[t][slot][0] - tally[t][slot][1];
            raw[slot + 1] += tally[t][slot][1];
        }
    raw[BINS] += raw[0];
    raw[1] += raw[BINS + 1];

    /* Six passes of the box at once. Entry i + 1 of `histogram` is bin i, wrapped at both ends. */
    static const float taps[] = {1, 6, 21, 50, 90, 126, 141, 126, 90, 50, 21, 6, 1};
    float wrapped[BINS + 2 + PS_COUNT(taps) - 1];
    for (int i = 0; i < PS_COUNT(wrapped); i++)
        wrapped[i] = raw[1 + (i + BINS - 1 - PS_COUNT(taps) / 2) % BINS];
    for (int i = 0; i < BINS + 2; i++) {
        histogram[i] = 0;
        for (int k = 0; k < PS_COUNT(taps); k++)
            histogram[i] += taps[k] * wrapped[i + k];
    }
}

void ps_orient(const ps_scale_space *space, ps_extremum *extremum)
{
    float histogram[BINS + 2], highest = 0;
    build_histogram(space, extremum, histogram);
    for (int i = 1; i <= BINS; i++)
        highest = PS_MAX(highest, histogram[i]);

    float heights[PS_MAX_ORIENTATIONS];
    int count = 0;
    for (int i = 1; i <= BINS && count < PS_MAX_ORIENTATIONS; i++) {
        const float before = histogram[i - 1], peak = histogram[i], after = histogram[i + 1];
        if (!(peak > 0.8f * highest && peak > before && peak > after))
            continue;
        const float offset = 0.5f * (after - before) / ((peak - before) + (peak - after));
        int place = count++;
        for (; place && heights[place - 1] < peak; place--) {
            heights[place] = heights[place - 1];
            extremum->angles[place] = extremum->angles[place - 1];
        }
        heights[place] = peak;
        extremum->angles[place] = ((float)i - 0.5f + offset) * (2 * PS_PI / BINS);
    }
    extremum->angle_count = count;
}
