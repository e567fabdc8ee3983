/* Inverse-compositional alignment (Lucas and Kanade, 1981; Baker and Matthews, 2004).
 *
 * A template T is 16 x 16 samples at (u, v) from its middle, under a Gaussian window; <a, b> is the
 * weighted mean of a b. A picture's samples I under a warp should be
 *
 *     I = g T + b0 + b1 u + b2 v,
 *
 * a gain, an offset and a ramp of shading. Let e0..e3 be 1, u, v and T, made orthonormal in that
 * order, and let a' = a - sum of e <e, a> over e0..e2. The score is <e3, I> / |I'|.
 *
 * The warp's six parameters change T by J = (Tu, Tv, Tu u, Tu v, Tv u, Tv v). With all four e
 * projected out of J, a Gauss-Newton step is
 *
 *     d = (<J, J> + D)^-1 <J, I> / |I'|,
 *
 * and the warp is composed with the inverse of d. All but I is known when the template is cut, so a
 * step is one 6 x 10 matrix times the moments of I. D damps the four parameters of shape, which a
 * round blob or a corner leaves undetermined.
 *
 * Differences between samples understate the gradient of fine detail, so steps overshoot, and on a
 * sharp patch they swing to and fro. Quick alignment shortens them; and if a step takes back the
 * share r of the last, it divides that and all later ones by 1 + r, as the secant method would.
 *
 * A score s leaves the variance 2 (1 - s) unexplained. If that were noise in n independent samples,
 * the warp's covariance would be 2 (1 - s) / n times the inverse above. Neighbouring samples err
 * alike, so n is far under 256; it was fitted to rendered video (tests/accuracy/odometry.py). */
#include "matchers/alignment/template.h"

#include <string.h>

enum { SIDE = PS_TEMPLATE_SIDE, AREA = PS_TEMPLATE_AREA, HOPEFUL_STEPS = 2, QUICK_STEPS = 5 };
enum { BLOCK = 4 /* samples each way */, BLOCKS = SIDE / BLOCK };

#define MIDDLE ((SIDE - 1) / 2.f)
#define MIN_CONTRAST 0.3f
#define SHAPE_DAMPING 0.08f
#define HOPELESS 0.3f /* a score from which, after a few steps, alignment does not recover */
/* Fine detail fixes a place best, so an affine template has up to three pixels for a sample. */
#define SHARP_SHARE 0.7f
#define MAX_UNCERTAINTY 4.f
#define MAX_PIXEL_UNCERTAINTY 6.f
#define MAX_STEP 1.5f   /* in samples, of the middle or at the window's spread */
#define LAST_STEP 0.04f /* likewise */
#define FIRST_PACE 0.88f
/* The most that a score is expected to gain: from a guess, and after a step that gained 1. */
#define FIRST_GAIN 0.75f
#define LATER_GAIN 3.f
#define SPARE_GAIN 0.02f
#define INDEPENDENT_SAMPLES 80.f
#define LEAST_UNEXPLAINED 0.0001f
#define NOISE 8.f /* the variance that noise gives the sum of two pictures, in square greys */
#define MAX_SPACING 256.f /* in pixels of a level, so that fixed point holds */

static bool sample(const ps_template *t, const ps_pyramid *pyramid, int level, const ps_warp *w,
                   float samples[AREA])
{
    const float step = (float)(1 << level), unit = (1 << PS_FRACTION_BITS) / step;
    if (!ps_pyramid_holds(pyramid, w->centre, -MIDDLE * step) ||
        !(fabsf(w->across.x) + fabsf(w->across.y) + fabsf(w->down.x) + fabsf(w->down.y) <
          MAX_SPACING * step))
        return false;
    /* The kernel drops all but six bits of the fraction, so half of the last is added. */
    const ps_point corner = ps_warp_point(w, (ps_point){-MIDDLE, -MIDDLE});
    const int32_t half = 1 << (PS_FRACTION_BITS - 7);
    const ps_fixed_grid grid = {{(int32_t)(unit * corner.x) + half, (int32_t)(unit * w->across.x),
                                 (int32_t)(unit * w->down.x)},
                                {(int32_t)(unit * corner.y) + half, (int32_t)(unit * w->across.y),
                                 (int32_t)(unit * w->down.y)}};
    pyramid->kernels.sample(samples, &pyramid->levels[level], &grid, &t->patch);
    return true;
}

/* The coarsest level whose pixels are no larger than this. */
static int level_for(const ps_pyramid *pyramid, float pixel)
{
    int level = pyramid->first;
    while (level < pyramid->last && (float)(2 << level) <= pixel)
        level++;
    return level;
}

/* Leaves the coefficients of e0..e3 in `basis`, and returns |I'|^2. */
static float measure(const ps_template *t, const ps_pyramid *pyramid, const float samples[AREA],
                     ps_moments *m)
{
    pyramid->kernels.moments(m, samples, &t->patch, pyramid->window);
    m->basis[3] -= t->ramp.x * m->basis[1] + t->ramp.y * m->basis[2];
    m->basis[1] /= pyramid->spread;
    m->basis[2] /= pyramid->spread;
    return m->square - m->basis[0] * m->basis[0] - m->basis[1] * m->basis[1] -
           m->basis[2] * m->basis[2];
}

/* A row of a linear system: six unknowns, and then ten right-hand sides. */
typedef float lanes __attribute__((vector_size(16)));
typedef union {
    float at[16];
    lanes quarters[4];
} equation;

/* Gauss-Jordan elimination of a positive definite matrix, which leaves the solution on the right.
 */
static inline bool solve(equation system[6], int n)
{
#pragma GCC unroll 6
    for (int r = 0; r < n; r++) {
        if (!(system[r].at[r] > 1e-9f))
            return false;
        const float inverse = 1 / system[r].at[r];
        for (int q = r / 4; q < 4; q++)
            system[r].quarters[q] *= inverse;
#pragma GCC unroll 6
        for (int other = 0; other < n; other++) {
            const float factor = system[other].at[r];
            for (int q = r / 4; other != r && q < 4; q++)
                system[other].quarters[q] -= factor * system[r].quarters[q];
        }
    }
    return true;
}

static const float offsets[SIDE] = {-7.5f, -6.5f, -5.5f, -4.5f, -3.5f, -2.5f, -1.5f, -0.5f,
                                    0.5f,  1.5f,  2.5f,  3.5f,  4.5f,  5.5f,  6.5f,  7.5f};

/* Sets the patch to e3 and its ramp, since the gradients need both. */
static void normalise(ps_template *restrict t, const float *samples, const ps_pyramid *pyramid,
                      const ps_moments *m, float contrast)
{
    const float gain = 1 / contrast, mean = m->basis[0];
    t->ramp =
        (ps_point){gain * m->basis[1] / pyramid->spread, gain * m->basis[2] / pyramid->spread};
    for (int i = 0; i < AREA; i++)
        t->patch.values[i] = gain * (samples[i] - mean);
}

/* The first two parts of J. The rim has no gradient. */
static void differentiate(float j[restrict 2][AREA], const float *values)
{
    static const float half[SIDE] = {0,    0.5f, 0.5f, 0.5f, 0.5f, 0.5f, 0.5f, 0.5f,
                                     0.5f, 0.5f, 0.5f, 0.5f, 0.5f, 0.5f, 0.5f, 0};
    for (int u = 0; u < SIDE; u++)
        j[0][u] = j[1][u] = j[0][AREA - SIDE + u] = j[1][AREA - SIDE + u] = 0;
    for (int v = 1; v < SIDE - 1; v++)
#pragma GCC unroll 1
        for (int u = 0; u < SIDE; u++) {
            const int i = v * SIDE + u;
            j[0][i] = half[u] * (values[i + 1] - values[i - 1]);
            j[1][i] = half[u] * (values[i + SIDE] - values[i - SIDE]);
        }
}

static void shape_terms(float j[6][AREA])
{
    for (int v = 0; v < SIDE; v++)
#pragma GCC unroll 1
        for (int u = 0; u < SIDE; u++) {
            const int i = v * SIDE + u;
            j[2][i] = j[0][i] * offsets[u];
            j[3][i] = j[0][i] * offsets[v];
            j[4][i] = j[1][i] * offsets[u];
            j[5][i] = j[1][i] * offsets[v];
        }
}

static bool make_solver(ps_template *t, const ps_pyramid *pyramid, ps_freedom freedom)
{
    const int n = (int)freedom;
    _Alignas(32) float j[6][AREA];
    ps_moments of_j[6] = {0};
    equation system[6] = {0};
    differentiate(j, t->patch.values);
    if (freedom == PS_AFFINE)
        shape_terms(j);
    for (int r = 0; r < n; r++)
        measure(t, pyramid, j[r], &of_j[r]);
    for (int r = 0; r < n; r++) {
        const float *own = of_j[r].basis;
        for (int c = 0; c < 6; c++) {
            const float *other = of_j[c].basis;
            system[r].at[c] = of_j[r].gradient[c] - (own[0] * other[0] + own[1] * other[1]) -
                              (own[2] * other[2] + own[3] * other[3]);
            system[r].at[10 + c] = (float)(r == c);
        }
        for (int e = 0; e < 4; e++)
            system[r].at[6 + e] = -own[e];
    }
    const float mean = (system[0].at[0] + system[1].at[1]) / 2;
    t->sharpness =
        sqrtf(fmaxf(0, mean - ps_length((ps_point){system[0].at[0] - mean, system[0].at[1]})));
    for (int r = 2; r < n; r++)
        system[r].at[r] += SHAPE_DAMPING * mean * pyramid->spread * pyramid->spread;
    if (!(freedom == PS_SHIFT ? solve(system, PS_SHIFT) : solve(system, PS_AFFINE)))
        return false;
    for (int r = 0; r < n; r++)
        for (int c = 0; c < 10; c++)
            t->solver[c][r] = system[r].at[6 + c];
    return true;
}

bool ps_template_cut(ps_template *t, const ps_pyramid *pyramid, const ps_warp *warp,
                     ps_freedom freedom)
{
    static const ps_template blank;
    const float spacing = ps_warp_scale(warp);
    const int level = level_for(pyramid, (freedom == PS_AFFINE ? SHARP_SHARE : 1.1f) * spacing);
    _Alignas(32) float samples[AREA];
    ps_moments m;
    t->contrast = t->sharpness = 0;
    t->blur = (float)(1 << level) / spacing;
    if (!sample(t, pyramid, level, warp, samples))
        return false;
    const float variance = measure(&blank, pyramid, samples, &m);
    if (!(variance > MIN_CONTRAST * MIN_CONTRAST))
        return false;
    normalise(t, samples, pyramid, &m, sqrtf(variance));
    memset(t->solver, 0, sizeof t->solver);
    if (freedom != PS_FIXED && !make_solver(t, pyramid, freedom))
        return false;
    t->contrast = sqrtf(variance);
    return true;
}

/* The level whose blur is nearest to the template's, in ratio. */
static int level_under(const ps_template *t, const ps_pyramid *pyramid, const ps_warp *warp)
{
    return level_for(pyramid, sqrtf(2) * t->blur * ps_warp_scale(warp));
}

/* A Gauss-Newton step is `gain` times `d`, and moves the samples by about `size`. */
typedef struct {
    float score, gain, size, d[8];
} step;

static bool find_step(step *restrict s, const ps_template *t, const ps_pyramid *pyramid, int level,
                      const ps_warp *warp)
{
    _Alignas(32) float samples[AREA];
    float *d = s->d;
    ps_moments m;
    if (!sample(t, pyramid, level, warp, samples))
        return false;
    const float variance = measure(t, pyramid, samples, &m);
    if (!(variance > MIN_CONTRAST * MIN_CONTRAST / 4))
        return false;
    *s = (step){.gain = 1 / sqrtf(variance)};
    s->score = PS_MIN(m.basis[3] * s->gain, 1);
    for (int r = 0; r < 8; r++) {
        float sum = 0;
        for (int c = 0; c < 4; c++)
            sum += t->solver[c][r] * m.basis[c];
        for (int c = 0; c < 6; c++)
            sum += t->solver[4 + c][r] * m.gradient[c];
        d[r] = sum;
    }
    const float shape =
        pyramid->spread * pyramid->spread * (d[2] * d[2] + d[3] * d[3] + d[4] * d[4] + d[5] * d[5]);
    s->size = s->gain * sqrtf(d[0] * d[0] + d[1] * d[1] + shape / 4);
    return true;
}

static void take_step(ps_warp *warp, const step *s, float pace)
{
    const float *d = s->d,
                k = pace * s->size > MAX_STEP ? s->gain * MAX_STEP / s->size : pace * s->gain;
    *warp = ps_warp_between(&(ps_warp){{0, 0}, {1 + k * d[2], k * d[4]}, {k * d[3], 1 + k * d[5]}},
                            warp);
    warp->centre = ps_warp_point(warp, (ps_point){-k * d[0], -k * d[1]});
}

float ps_align(const ps_template *t, const ps_pyramid *pyramid, ps_warp *warp, int steps)
{
    if (t->contrast == 0)
        return -1;
    const int level = level_under(t, pyramid, warp);
    step s;
    for (int taken = 0; find_step(&s, t, pyramid, level, warp); taken++) {
        if (taken == steps || (taken >= HOPEFUL_STEPS && s.score < HOPELESS))
            return s.score;
        take_step(warp, &s, 1);
        if (s.size < LAST_STEP)
            return s.score;
    }
    return -1;
}

/* The share of the last step that this one takes back. */
static float recoil(const step *s, const step *last, float spread)
{
    float product = 0;
    for (int r = 0; r < 6; r++)
        product += s->d[r] * last->d[r] * (r < 2 ? 1 : spread * spread / 4);
    return ps_clampf(-product * s->gain * last->gain / (last->size * last->size), 0, 1);
}

float ps_align_quickly(const ps_template *t, const ps_pyramid *pyramid, ps_warp *warp, float least,
                       float last_step)
{
    if (t->contrast == 0)
        return -1;
    const int level = level_under(t, pyramid, warp);
    float pace = FIRST_PACE;
    step s, last = {0};
    for (int taken = 0; find_step(&s, t, pyramid, level, warp); taken++, last = s) {
        const float hope =
            taken ? LATER_GAIN * PS_MAX(s.score - last.score, 0) + SPARE_GAIN : FIRST_GAIN;
        if (taken == QUICK_STEPS || s.score + hope < least)
            return s.score;
        if (taken)
            pace /= 1 + recoil(&s, &last, pyramid->spread);
        take_step(warp, &s, pace);
        if (pace * s.size < last_step)
            return s.score;
    }
    return -1;
}

/* Adds to each of 16 sums a row's values from that place on, times the weights. */
static inline void slide_row(float *restrict sums, const float row[2 * SIDE], const float *weights)
{
    for (int u = 0; u < SIDE; u++)
#pragma GCC unroll 4
        for (int k = 0; k < SIDE; k++)
            sums[k] += weights[u] * row[u + k];
}

void ps_template_slide(const ps_template *t, const ps_pyramid *pyramid, const ps_warp *warp,
                       float scores[SIDE])
{
    const int level = level_under(t, pyramid, warp);
    float halves[2][AREA], columns[2][2 * SIDE] = {0}, sums[3][SIDE] = {0};
    ps_warp next = *warp;
    next.centre = ps_warp_point(warp, (ps_point){SIDE, 0});
    if (!sample(t, pyramid, level, warp, halves[0]) ||
        !sample(t, pyramid, level, &next, halves[1])) {
        memset(scores, 0, SIDE * sizeof *scores);
        return;
    }
    /* The window is the product of one line of weights with itself. */
    const float *line = pyramid->window, scale = 1 / line[0];
    for (int v = 0; v < SIDE; v++) {
        float row[2 * SIDE], weighted[SIDE];
        memcpy(row, halves[0] + v * SIDE, sizeof row / 2);
        memcpy(row + SIDE, halves[1] + v * SIDE, sizeof row / 2);
        for (int u = 0; u < SIDE; u++)
            weighted[u] =
                pyramid->window[v * SIDE + u] *
                (t->patch.values[v * SIDE + u] - t->ramp.x * offsets[u] - t->ramp.y * offsets[v]);
        slide_row(sums[2], row, weighted);
        for (int u = 0; u < 2 * SIDE; u++) {
            columns[0][u] += line[v] * row[u];
            columns[1][u] += line[v] * row[u] * row[u];
        }
    }
    slide_row(sums[0], columns[0], line);
    slide_row(sums[1], columns[1], line);
    for (int k = 0; k < SIDE; k++) {
        const float mean = scale * sums[0][k], variance = scale * sums[1][k] - mean * mean;
        scores[k] = sums[2][k] / sqrtf(PS_MAX(variance, MIN_CONTRAST * MIN_CONTRAST));
    }
}

/* Sums over a part, of the difference d and the sum s of the picture and the template. */
enum { DIFFERENCE, SUM, DIFFERENCE_SQUARED, SUM_SQUARED, PART_SUMS };

/* (var s - var d) / (var s + var d) is the covariance over the mean of the two variances. Noise is
 * allowed for, so that two plain parts are alike. The part is given in blocks. */
static float score_part(lanes blocks[BLOCKS][BLOCKS], int left, int top, int side, float *misfit)
{
    lanes sums = {0};
    for (int y = top; y < top + side; y++)
        for (int x = left; x < left + side; x++)
            sums += blocks[y][x];
    sums /= (float)(side * side * BLOCK * BLOCK);
    const float together = sums[SUM_SQUARED] - sums[SUM] * sums[SUM] + NOISE;
    *misfit = PS_MAX(sums[DIFFERENCE_SQUARED] - sums[DIFFERENCE] * sums[DIFFERENCE], 0);
    return (together - *misfit) / (together + *misfit);
}

ps_part_scores ps_template_score_parts(const ps_template *t, const ps_pyramid *pyramid,
                                       const ps_warp *warp)
{
    _Alignas(32) float samples[AREA];
    if (t->contrast == 0 || !sample(t, pyramid, level_under(t, pyramid, warp), warp, samples))
        return (ps_part_scores){0};
    lanes blocks[BLOCKS][BLOCKS];
    for (int y = 0; y < BLOCKS; y++)
        for (int x = 0; x < BLOCKS; x++) {
            lanes columns[PART_SUMS] = {0};
            for (int row = y * BLOCK; row < (y + 1) * BLOCK; row++) {
                lanes seen, own;
                memcpy(&seen, samples + row * SIDE + x * BLOCK, sizeof seen);
                memcpy(&own, t->patch.values + row * SIDE + x * BLOCK, sizeof own);
                const lanes d = seen - t->contrast * own, s = seen + t->contrast * own;
                columns[DIFFERENCE] += d;
                columns[SUM] += s;
                columns[DIFFERENCE_SQUARED] += d * d;
                columns[SUM_SQUARED] += s * s;
            }
            for (int k = 0; k < PART_SUMS; k++)
                blocks[y][x][k] = (columns[k][0] + columns[k][1]) + (columns[k][2] + columns[k][3]);
        }
    ps_part_scores scores = {.corner = -1};
    for (int i = 0; i < 4; i++) {
        const float corner = score_part(blocks, i % 2, i / 2, BLOCKS - 1, &scores.misfit);
        scores.corner = PS_MAX(scores.corner, corner);
    }
    scores.middle = score_part(blocks, 1, 1, BLOCKS - 2, &scores.misfit);
    return scores;
}

bool ps_template_pins(const ps_template *t, float score, float spacing)
{
    /* The place is off by about what the score leaves unexplained, over the sharpness. Some error
     * is assumed even at a perfect score, which an edge reaches anywhere along itself. */
    const float unexplained = sqrtf(1 - score * score);
    return unexplained + 0.15f < MAX_UNCERTAINTY * t->sharpness &&
           spacing * (unexplained + 0.1f) < MAX_PIXEL_UNCERTAINTY * t->sharpness;
}

ps_covariance ps_template_covariance(const ps_template *t, const ps_warp *warp, float score)
{
    /* A plain patch could be anywhere within its window. */
    const float variance = 2 * (1 + LEAST_UNEXPLAINED - score) / INDEPENDENT_SAMPLES,
                uu = t->contrast > 0 ? variance * t->solver[4][0] : SIDE,
                uv = t->contrast > 0 ? variance * t->solver[4][1] : 0,
                vv = t->contrast > 0 ? variance * t->solver[5][1] : SIDE;
    const ps_point u = ps_warp_vector(warp, (ps_point){uu, uv}),
                   v = ps_warp_vector(warp, (ps_point){uv, vv});
    return (ps_covariance){u.x * warp->across.x + v.x * warp->down.x,
                           u.x * warp->across.y + v.x * warp->down.y,
                           u.y * warp->across.y + v.y * warp->down.y};
}
