/* The weights w cover the box and no more, so every other place of a window is a real example of
 * the background (Galoogahi et al., 2017). With x a window that has the box in its middle, * the
 * correlation summed over the channels, and y a Gaussian at that middle, they minimise
 *
 *     E |x * w - y|^2 + sum of p w^2,
 *
 * where the penalty p rises toward the rim (Danelljan et al., 2015). Past windows are not kept. At
 * each frequency and channel the filter has their running mean m and variance v, and takes their
 * deviations as independent, which makes the first term |m * w - y|^2 + sum of v |W|^2. So it
 * leans on what has stayed the same. The first window and the newest have small terms of their own.
 *
 * A few conjugate-gradient steps a frame follow the minimum. The Fourier transforms are products of
 * matrices, which at this size are as quick as an FFT, and cost less for the small grid of w. */
#include "matchers/regions/filter.h"

#include <string.h>

#include "core/blas.h"

enum { N = PS_CELLS, DOWN = N / 2 + 1, C = PS_CHANNELS, TURN = 2 * N };

#define MAX_HALF 1.6f /* a longer box is squeezed in its window */
#define MARGIN 0.8f   /* of the support, in cells, before it is rounded down */
#define TAPER 0.25f   /* of the window, at each edge */
#define SIGMA 1.f     /* of y, in cells */
#define NEWEST_SHARE 0.1f
#define FIRST_SHARE 0.1f
#define PENALTY 1.f
#define RIM_PENALTY 10.f

/* The two matrices of a transform between a spectrum and a grid with its origin in the middle. */
typedef struct {
    int columns, rows;
    float down[2 * DOWN * TURN], across[2 * N * 2 * TURN];
} transform;

static int frequency_of(int index)
{
    return index <= N / 2 ? index : index - N;
}

/* The grid's points are `step` half cells apart. */
static void plan(transform *t, int columns, int rows, int step)
{
    float cosines[TURN], sines[TURN];
    for (int i = 0; i < TURN; i++)
        sincosf(2 * PS_PI * (float)i / TURN, &sines[i], &cosines[i]);
    t->columns = columns;
    t->rows = rows;
    for (int k = 0; k < DOWN; k++)
        for (int y = 0; y < rows; y++) {
            const int angle = (k * step * (y - rows / 2) + TURN * TURN) % TURN;
            t->down[2 * k * rows + y] = cosines[angle];
            t->down[(2 * k + 1) * rows + y] = -sines[angle];
        }
    for (int k = 0; k < N; k++) {
        float *real = t->across + k * 2 * columns, *imaginary = real + N * 2 * columns;
        for (int x = 0; x < columns; x++) {
            const int angle = (frequency_of(k) * step * (x - columns / 2) + TURN * TURN) % TURN;
            real[x] = imaginary[columns + x] = cosines[angle];
            imaginary[x] = -(real[columns + x] = sines[angle]);
        }
    }
}

static void forward(const transform *t, const float *grid, float *between, ps_spectrum *out)
{
    const int row = t->columns * C;
    ps_product(2 * DOWN, row, t->rows, 1, (ps_factor){t->down, t->rows, false},
               (ps_factor){grid, row, false}, 0, between);
    for (int k = 0; k < DOWN; k++)
        ps_product(2 * N, C, 2 * t->columns, 1, (ps_factor){t->across, 2 * t->columns, false},
                   (ps_factor){between + 2 * k * row, C, false}, 0, **out->at[k]);
}

static void inverse(const transform *t, const float *spectrum, int channels, float *between,
                    float *grid)
{
    const int row = t->columns * channels;
    for (int k = 0; k < DOWN; k++) /* a row stands for its mirror image too */
        ps_product(2 * t->columns, channels, 2 * N, k % (N / 2) ? 2 : 1,
                   (ps_factor){t->across, 2 * t->columns, true},
                   (ps_factor){spectrum + k * 2 * N * channels, channels, false}, 0,
                   between + 2 * k * row);
    ps_product(t->rows, row, 2 * DOWN, 1.f / (N * N), (ps_factor){t->down, t->rows, true},
               (ps_factor){between, row, false}, 0, grid);
}

void ps_filter_start(ps_filter *f, ps_point half)
{
    memset(f, 0, sizeof *f);
    const float x = ps_clampf(half.x, 1 / MAX_HALF, MAX_HALF);
    f->half = ps_point_times((ps_point){x, 1 / x}, PS_BOX_CELLS / 2.f);
    f->columns = 2 * (int)(f->half.x + MARGIN) + 1;
    f->rows = 2 * (int)(f->half.y + MARGIN) + 1;
}

void ps_filter_take(ps_filter_room *room, const ps_window *window)
{
    float taper[N];
    for (int i = 0; i < N; i++)
        taper[i] = sinf(PS_PI / 2 * fminf(1, ((float)PS_MIN(i, N - i) + 0.5f) / (N * TAPER)));
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++)
            for (int c = 0; c < C; c++)
                room->tapered[y][x][c] = taper[y] * taper[x] * window->cells[y][x][c];
    transform t;
    plan(&t, N, N, 2);
    forward(&t, **room->tapered, ***room->between.at, &room->now);
}

typedef struct {
    float real, imaginary;
} complex_number;

/* The sum over the channels of x times the conjugate of w, at one frequency. */
static inline complex_number correlate(const ps_spectrum *x, const ps_spectrum *w, int k, int j)
{
    const float *a = x->at[k][0][j], *b = x->at[k][1][j], *c = w->at[k][0][j], *d = w->at[k][1][j];
    float real[4] = {0}, imaginary[4] = {0};
    for (int i = 0; i < C; i += 4)
#pragma GCC unroll 1
        for (int l = 0; l < 4; l++) {
            real[l] += a[i + l] * c[i + l] + b[i + l] * d[i + l];
            imaginary[l] += b[i + l] * c[i + l] - a[i + l] * d[i + l];
        }
    return (complex_number){real[0] + real[1] + real[2] + real[3],
                            imaginary[0] + imaginary[1] + imaginary[2] + imaginary[3]};
}

void ps_filter_respond(const ps_filter *f, ps_filter_room *room,
                       float response[PS_RESPONSE_SIDE][PS_RESPONSE_SIDE])
{
    transform t;
    float spectrum[DOWN][2][N];
    plan(&t, f->columns, f->rows, 2);
    forward(&t, f->weights, ***room->between.at, &room->work);
    for (int k = 0; k < DOWN; k++)
        for (int j = 0; j < N; j++) {
            const complex_number r = correlate(&room->now, &room->work, k, j);
            spectrum[k][0][j] = r.real;
            spectrum[k][1][j] = r.imaginary;
        }
    plan(&t, TURN, TURN, 1);
    inverse(&t, **spectrum, 1, ***room->between.at, *response);
}

/* Shifts the window in hand so that the box is in its middle, and adds it to the statistics. */
static void remember(ps_filter *restrict f, ps_spectrum *restrict now, ps_point offset, float share)
{
    for (int k = 0; k < DOWN; k++)
        for (int j = 0; j < N; j++) {
            float sine, cosine;
            sincosf(2 * PS_PI / N * ((float)k * offset.y + (float)frequency_of(j) * offset.x),
                    &sine, &cosine);
            for (int c = 0; c < C; c++) {
                const float a = now->at[k][0][j][c], b = now->at[k][1][j][c],
                            real = a * cosine - b * sine, imaginary = a * sine + b * cosine,
                            u = real - f->mean.at[k][0][j][c],
                            v = imaginary - f->mean.at[k][1][j][c];
                now->at[k][0][j][c] = real;
                now->at[k][1][j][c] = imaginary;
                f->mean.at[k][0][j][c] += share * u;
                f->mean.at[k][1][j][c] += share * v;
                f->variance[k][j][c] =
                    (1 - share) * (f->variance[k][j][c] + share * (u * u + v * v));
            }
        }
}

/* Half the gradient of the loss at `weights`, for a label of this height. */
static void gradient(const ps_filter *f, ps_filter_room *room, const transform *t,
                     const float *weights, float height, float *restrict out)
{
    const ps_spectrum *samples[] = {&f->mean, &room->now, &f->first};
    const float shares[] = {1 - NEWEST_SHARE - FIRST_SHARE, NEWEST_SHARE, FIRST_SHARE};
    ps_spectrum *w = &room->work;
    float label[N];
    for (int j = 0; j < N; j++) {
        const float angle = 2 * PS_PI / N * (float)frequency_of(j) * SIGMA;
        label[j] = sqrtf(2 * PS_PI) * SIGMA * expf(-angle * angle / 2);
    }
    forward(t, weights, ***room->between.at, w);
    for (int k = 0; k < DOWN; k++)
        for (int j = 0; j < N; j++) {
            float real[C], imaginary[C];
            for (int c = 0; c < C; c++) {
                real[c] = f->variance[k][j][c] * w->at[k][0][j][c];
                imaginary[c] = f->variance[k][j][c] * w->at[k][1][j][c];
            }
            for (int s = 0; s < PS_COUNT(shares); s++) {
                const complex_number r = correlate(samples[s], w, k, j);
                const float u = shares[s] * (r.real - height * label[k] * label[j]),
                            v = shares[s] * r.imaginary, *a = samples[s]->at[k][0][j],
                            *b = samples[s]->at[k][1][j];
                for (int c = 0; c < C; c++) {
                    real[c] += a[c] * u + b[c] * v;
                    imaginary[c] += b[c] * u - a[c] * v;
                }
            }
            memcpy(w->at[k][0][j], real, sizeof real);
            memcpy(w->at[k][1][j], imaginary, sizeof imaginary);
        }
    inverse(t, ***w->at, C, ***room->between.at, out);
    for (int y = -f->rows / 2; y <= f->rows / 2; y++)
        for (int x = -f->columns / 2; x <= f->columns / 2; x++) {
            const float u = (float)x / f->half.x, v = (float)y / f->half.y,
                        penalty = PENALTY + RIM_PENALTY * (u * u + v * v);
            for (int c = 0; c < C; c++)
                *out++ += penalty * *weights++;
        }
}

void ps_filter_learn(ps_filter *f, ps_filter_room *room, ps_point offset, float share, int steps)
{
    const size_t size = (size_t)f->columns * f->rows * C;
    float *residual = room->residual, *direction = room->direction, *image = room->image;
    remember(f, &room->now, offset, share);
    if (share == 1)
        f->first = room->now;
    if (!steps)
        return;
    transform t;
    plan(&t, f->columns, f->rows, 2);
    gradient(f, room, &t, f->weights, 1, residual);
    memcpy(direction, residual, sizeof *direction * size);
    float square = ps_dot(residual, residual, size);
    for (int step = 0; step < steps && square > 1e-12f; step++) {
        gradient(f, room, &t, direction, 0, image);
        const float length = square / ps_dot(direction, image, size), before = square;
        for (size_t i = 0; i < size; i++) {
            f->weights[i] -= length * direction[i];
            residual[i] -= length * image[i];
        }
        square = ps_dot(residual, residual, size);
        for (size_t i = 0; i < size; i++)
            direction[i] = residual[i] + square / before * direction[i];
    }
}
