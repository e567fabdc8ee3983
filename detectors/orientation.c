/* Dominant gradient directions of a keypoint (Lowe, 2004), with VLFeat's constants.
 *
 * Gradients of the keypoint's Gaussian level vote in a circular histogram of 36 bins, bin i
 * being centred on (i + 1/2) 10 degrees. A vote is the gradient's length times a Gaussian window
 * of 1.5 sigma, cut at three times that, and is shared between the two nearest bins. After six
 * passes of a three-bin box, each peak within 80% of the highest gives an angle, placed by a
 * parabola. Angles run from +x toward +y and point toward brighter.
 *
 * Scattering votes does not vectorise, and is not done. Sharing and smoothing multiply harmonic m
 * of the votes by
 *
 *     sinc^2(m b / 2) ((1 + 2 cos(m b)) / 3)^6,        b = 10 degrees,
 *
 * which is under 0.002 past m = 8. So those harmonics are summed, and the histogram made of them.
 */
#include "detectors/orientation.h"

enum {
    BINS = PS_ORIENTATION_BINS,
    MAX_REACH = 24, /* 4.5 sigma, and sigma stays under 1.6 2^1.5 in its own octave */
};

void ps_orienter_init(ps_orienter *orienter)
{
    const float width = 2 * PS_PI / BINS;
    for (int m = 0; m <= PS_HARMONICS; m++) {
        const float turn = (float)m * width, shared = m ? sinf(turn / 2) / (turn / 2) : 1;
        const float gain = (m ? 2.f : 1.f) * shared * shared * powf((1 + 2 * cosf(turn)) / 3, 6);
        for (int i = 0; i < PS_COUNT(orienter->waves[0][m]); i++) {
            orienter->waves[0][m][i] = gain * cosf(turn * ((float)(i % BINS) - 0.5f));
            orienter->waves[1][m][i] = gain * sinf(turn * ((float)(i % BINS) - 0.5f));
        }
    }
}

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

static int reach_of(const ps_extremum *at)
{
    return ps_clamp((int)(4.5f * at->sigma), 1, MAX_REACH);
}

static void sum_votes(const ps_scale_space *space, const ps_extremum *at,
                      float sums[2][PS_HARMONICS + 1])
{
    const ps_plane plane = ps_scale_space_level(space, at->octave, at->level);
    const float sigma = 1.5f * at->sigma;
    const int reach = reach_of(at), cx = (int)lrintf(at->x), cy = (int)lrintf(at->y);
    const int left = PS_MAX(cx - reach, 1), right = PS_MIN(cx + reach, plane.width - 2);
    const int top = PS_MAX(cy - reach, 1), bottom = PS_MIN(cy + reach, plane.height - 2);
    float across[PS_MAX_WINDOW_SIDE] = {0}, down[PS_MAX_WINDOW_SIDE];
    fill_window(across, (float)left - at->x, sigma, right - left + 1);
    fill_window(down, (float)top - at->y, sigma, bottom - top + 1);
    /* The window is round, so a least weight cuts out a disc. */
    ps_scale_space_kernels(space)->harmonics(
        sums, &(ps_gradient_window){plane.pixels + top * plane.stride + left, plane.stride,
                                    right - left + 1, bottom - top + 1, across, down,
                                    expf(-((float)(reach * reach) + 0.6f) / (2 * sigma * sigma))});
}

void ps_orient_soon(const ps_scale_space *space, const ps_extremum *extremum)
{
    const ps_plane plane = ps_scale_space_level(space, extremum->octave, extremum->level);
    ps_prefetch_box(&plane, (ps_point){extremum->x, extremum->y}, (float)reach_of(extremum) + 1);
}

static float highest_of_four(const float *values)
{
    const float first = PS_MAX(values[0], values[1]), second = PS_MAX(values[2], values[3]);
    return PS_MAX(first, second);
}

void ps_orient(const ps_orienter *orienter, const ps_scale_space *space, ps_extremum *extremum)
{
    float sums[2][PS_HARMONICS + 1], histogram[BINS + 4] = {0}, highest = 0;
    sum_votes(space, extremum, sums);
    for (int m = 0; m <= PS_HARMONICS; m++)
#pragma GCC unroll 1 /* leaves this loop, rather than the one around it, to be vectorised */
        for (int i = 0; i < PS_COUNT(histogram); i++)
            histogram[i] +=
                sums[0][m] * orienter->waves[0][m][i] + sums[1][m] * orienter->waves[1][m][i];
    for (int i = 1; i <= BINS; i += 4) /* four at a time, so that fewer wait for the one before */
        highest = PS_MAX(highest, highest_of_four(histogram + i));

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
