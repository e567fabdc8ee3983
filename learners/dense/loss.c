/* Cross-entropy over a point's correlations with the other view.
 *
 * The point's feature q is read bilinearly from one view, and scaled to unit length. With f the
 * features of a window of the other view, the chance that it lies at cell i is
 *
 *     p_i = exp(k q . f_i) / Z,   Z = exp(k c) + sum exp(k q . f_j),
 *
 * where exp(k c) stands for its lying nowhere. The loss is -sum t_i log p_i. For a point that
 * shows, t spreads its true place bilinearly over four cells, so that the mean under p finds that
 * place between the cells. For a hidden point, t is all on nowhere, which gives the size of a
 * correlation a meaning. The coarse level is spared that: it should find a point behind a twig by
 * its surroundings. The gradient in q . f_i is k (p_i - t_i).
 *
 * Z also takes in a window of another picture, which does not show the point. If that window is
 * around the point's rival, it gets a loss of its own too, with t on nowhere. Without that, a net
 * that is trained on one clip draws like things together, and a hidden point is found on them. */
#include "learners/dense/loss.h"

#include <string.h>

#include "descriptors/convnet/layers.h"

enum { WINDOW = 16, CELLS = WINDOW * WINDOW };

#define NOWHERE 0.55f /* c */
#define RIVAL_WEIGHT 0.5f
#define NEGLIGIBLE (-9.f) /* a logit so far below the largest that its cell is left out */

_Static_assert(WINDOW *(2 << PS_DENSE_COARSE) <= PS_DENSE_CROP, "a window fits every level");

void ps_dense_normalise(const float *features, int count, int channels, float *restrict units)
{
    for (int i = 0; i < count; i++, features += channels, units += channels) {
        const float gain =
            1 / sqrtf(ps_dot(features, features, (size_t)channels) + PS_UNIT_EPSILON);
        for (int c = 0; c < channels; c++)
            units[c] = gain * features[c];
    }
}

void ps_dense_normalise_backward(const float *features, int count, int channels,
                                 float *restrict gradient)
{
    for (int i = 0; i < count; i++, features += channels, gradient += channels) {
        const float square = ps_dot(features, features, (size_t)channels) + PS_UNIT_EPSILON;
        const float along = ps_dot(features, gradient, (size_t)channels) / square,
                    gain = 1 / sqrtf(square);
        for (int c = 0; c < channels; c++)
            gradient[c] = gain * (gradient[c] - along * features[c]);
    }
}

/* The four cells around a place, and their shares of it. */
typedef struct {
    int x, y, cells[4];
    float shares[4];
} corners;

static corners corners_of(ps_point place, int level)
{
    const int side = PS_DENSE_CROP / ps_dense_stride(level);
    const float x = fminf(place.x / (float)ps_dense_stride(level), (float)side - 1),
                y = fminf(place.y / (float)ps_dense_stride(level), (float)side - 1);
    const int left = PS_MIN((int)x, side - 2), top = PS_MIN((int)y, side - 2),
              at = top * side + left;
    const float right = x - (float)left, below = y - (float)top;
    return (corners){
        left,
        top,
        {at, at + 1, at + side, at + side + 1},
        {(1 - right) * (1 - below), right * (1 - below), (1 - right) * below, right * below}};
}

/* Channels come in fours. */
typedef float lanes __attribute__((vector_size(16)));

static inline lanes lanes_at(const float *values)
{
    lanes loaded;
    memcpy(&loaded, values, sizeof loaded);
    return loaded;
}

static void add_scaled(float *restrict sum, float scale, const float *restrict values, int count)
{
    for (int c = 0; c < count; c += 4) {
        const lanes result = lanes_at(sum + c) + scale * lanes_at(values + c);
        memcpy(sum + c, &result, sizeof result);
    }
}

/* One point's feature, and the gradient in it. */
typedef struct {
    int side, channels;
    float unit[PS_DENSE_MAX_CHANNELS], gradient[PS_DENSE_MAX_CHANNELS];
} query;

typedef struct {
    const ps_dense_map *map;
    int first;           /* its top left cell */
    float values[CELLS]; /* the logits, and later their exponentials */
} window;

static int cell_of(const query *q, const window *w, int index)
{
    return w->first + index / WINDOW * q->side + index % WINDOW;
}

static float logit_at(const query *q, const ps_dense_map *map, int cell)
{
    return PS_DENSE_SHARPNESS *
           ps_dot(q->unit, map->features + cell * q->channels, (size_t)q->channels);
}

/* The cells of a row are summed side by side, as one long sum would wait on each addition. */
static void correlate_row(const query *q, const float *features, float logits[WINDOW])
{
    lanes sums[WINDOW / 2];
    for (int first = 0; first < WINDOW; first += PS_COUNT(sums)) {
        memset(sums, 0, sizeof sums);
        for (int c = 0; c < q->channels; c += 4)
#pragma GCC unroll 8
            for (int i = 0; i < PS_COUNT(sums); i++)
                sums[i] +=
                    lanes_at(q->unit + c) * lanes_at(features + (first + i) * q->channels + c);
        for (int i = 0; i < PS_COUNT(sums); i++)
            logits[first + i] =
                PS_DENSE_SHARPNESS * (sums[i][0] + sums[i][1] + sums[i][2] + sums[i][3]);
    }
}

static void push(query *q, const ps_dense_map *map, int cell, float d_logit)
{
    add_scaled(q->gradient, PS_DENSE_SHARPNESS * d_logit, map->features + cell * q->channels,
               q->channels);
    add_scaled(map->gradient + cell * q->channels, PS_DENSE_SHARPNESS * d_logit, q->unit,
               q->channels);
}

/* Returns log Z, and adds its gradient. */
static float log_partition(query *q, window *windows, int count, float weight)
{
    for (window *w = windows; w < windows + count; w++)
        for (int i = 0; i < CELLS; i += WINDOW)
            correlate_row(q, w->map->features + cell_of(q, w, i) * q->channels, w->values + i);
    float largest = PS_DENSE_SHARPNESS * NOWHERE;
    for (window *w = windows; w < windows + count; w++)
        for (int i = 0; i < CELLS; i++)
            largest = PS_MAX(largest, w->values[i]);
    float total = expf(PS_DENSE_SHARPNESS * NOWHERE - largest);
    for (window *w = windows; w < windows + count; w++)
        for (float *value = w->values; value < w->values + CELLS; value++)
            total += *value = *value - largest > NEGLIGIBLE ? expf(*value - largest) : 0;
    for (const window *w = windows; w < windows + count; w++)
        for (int i = 0; i < CELLS; i++)
            if (w->values[i] > 0)
                push(q, w->map, cell_of(q, w, i), weight * w->values[i] / total);
    return largest + logf(total);
}

/* Where a window starts that holds cells `at` and `at` + 1, somewhere in it. */
static int window_start(int at, int side, ps_random *random)
{
    return ps_clamp(at - 2 - ps_random_below(random, WINDOW - 5), 0, side - WINDOW);
}

static void open_window(window *w, const query *q, const ps_dense_map *map, const corners *around,
                        ps_random *random)
{
    w->map = map;
    w->first = window_start(around->y, q->side, random) * q->side;
    w->first += window_start(around->x, q->side, random);
}

double ps_dense_loss(const ps_dense_pair *pair, int level, int channels,
                     const ps_dense_map views[2], const ps_dense_negatives *negatives, float weight,
                     ps_random *random)
{
    double loss = 0;
    for (int i = 0; i < 2 * pair->count; i++) {
        const ps_dense_match *match = &pair->matches[i / 2];
        const int from = i % 2, to = 1 - from;
        if (match->hidden[from] || (match->hidden[to] && level == PS_DENSE_COARSE))
            continue;
        const corners source = corners_of(match->places[from], level),
                      target = corners_of(match->places[to], level);
        query q = {.side = PS_DENSE_CROP / ps_dense_stride(level), .channels = channels};
        float read[PS_DENSE_MAX_CHANNELS] = {0};
        for (int k = 0; k < 4; k++)
            add_scaled(read, source.shares[k], views[from].features + source.cells[k] * channels,
                       channels);
        ps_dense_normalise(read, 1, channels, q.unit);
        window windows[2];
        open_window(&windows[0], &q, &views[to], &target, random);
        windows[1].map = negatives->stranger;
        windows[1].first = windows[0].first;
        float own = 0;
        const ps_rival *rival = negatives->rivals ? &negatives->rivals[i / 2][from] : NULL;
        if (rival && rival->view >= 0) {
            const corners there = corners_of(rival->place, level);
            open_window(&windows[1], &q, &negatives->views[rival->view], &there, random);
            own = RIVAL_WEIGHT * (log_partition(&q, &windows[1], 1, RIVAL_WEIGHT * weight) -
                                  PS_DENSE_SHARPNESS * NOWHERE);
        }
        own += log_partition(&q, windows, windows[1].map ? 2 : 1, weight);
        if (match->hidden[to])
            own -= PS_DENSE_SHARPNESS * NOWHERE;
        for (int k = 0; !match->hidden[to] && k < 4; k++) {
            own -= target.shares[k] * logit_at(&q, &views[to], target.cells[k]);
            push(&q, &views[to], target.cells[k], -weight * target.shares[k]);
        }
        loss += (double)weight * own;
        ps_dense_normalise_backward(read, 1, channels, q.gradient);
        for (int k = 0; k < 4; k++)
            add_scaled(views[from].gradient + source.cells[k] * channels, source.shares[k],
                       q.gradient, channels);
    }
    return loss;
}
