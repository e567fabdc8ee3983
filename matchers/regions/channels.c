/* A cell has the dense net's middle feature, a histogram of gradients with and without their sign
 * (Felzenszwalb et al., 2010), and its mean colour. The net learned to tell a point from its
 * neighbours, and the other two add the outline and the hue that a whole object keeps. */
#include "matchers/regions/channels.h"

#include "core/luma.h"

enum { SIDE = PS_WINDOW_SIDE, CELLS = PS_CELLS, BINS = 16 };
enum { SIGNED = 0, UNSIGNED = BINS, COLOUR = BINS + BINS / 2, DENSE = COLOUR + 8 };

#define DENSE_WEIGHT 0.5f
#define COLOUR_WEIGHT 0.3f
#define MAX_BIN 0.4f       /* so that one strong edge does not outweigh the rest */
#define NOISE_ENERGY 200.f /* of a histogram */
#define DARK 30.f          /* in greys: hue is noise well below this */

typedef float histogram[BINS];

/* Of a row's pixels: the length of the gradient, and its direction in bins. */
static void gradients(const uint8_t *rows[3], float *restrict lengths, float *restrict directions)
{
    for (int x = 1; x < SIDE - 1; x++) {
        const float dx = (float)(rows[1][x + 1] - rows[1][x - 1]),
                    dy = (float)(rows[2][x] - rows[0][x]), ax = fabsf(dx), ay = fabsf(dy);
        /* The ratio of the two stands for the angle, to within four degrees. */
        const float ratio = PS_MIN(ax, ay) / (PS_MAX(ax, ay) + 1e-3f),
                    quarter = ax > ay ? ratio : 2 - ratio, half = dx < 0 ? 4 - quarter : quarter;
        lengths[x] = sqrtf(dx * dx + dy * dy);
        directions[x] = (dy < 0 ? 8 - half : half) * (BINS / 8.f);
    }
}

static void count_gradients(const uint8_t *rgb, histogram sums[CELLS + 1][CELLS + 1])
{
    uint8_t grey[SIDE][SIDE];
    ps_luma_row(*grey, rgb, (ptrdiff_t)SIDE * SIDE, 3, 1);
    for (int y = 1; y < SIDE - 1; y++) {
        float lengths[SIDE], directions[SIDE];
        histogram row[CELLS + 1] = {0};
        gradients((const uint8_t *[]){grey[y - 1], grey[y], grey[y + 1]}, lengths, directions);
        for (int x = 1; x < SIDE - 1; x++) {
            const unsigned bin = (unsigned)directions[x];
            const float next = lengths[x] * (directions[x] - (float)bin), own = lengths[x] - next,
                        right = (float)(x % PS_CELL) / PS_CELL;
            row[x / PS_CELL][bin % BINS] += own * (1 - right);
            row[x / PS_CELL][(bin + 1) % BINS] += next * (1 - right);
            row[x / PS_CELL + 1][bin % BINS] += own * right;
            row[x / PS_CELL + 1][(bin + 1) % BINS] += next * right;
        }
        const float below = (float)(y % PS_CELL) / PS_CELL;
        for (int x = 0; x < CELLS; x++)
            for (int b = 0; b < BINS; b++) {
                sums[y / PS_CELL][x][b] += (1 - below) * row[x][b];
                sums[y / PS_CELL + 1][x][b] += below * row[x][b];
            }
    }
}

static void describe_gradients(ps_window *w)
{
    histogram sums[CELLS + 1][CELLS + 1] = {0};
    float energies[CELLS][CELLS];
    count_gradients(w->rgb, sums);
    for (int y = 0; y < CELLS; y++)
        for (int x = 0; x < CELLS; x++)
            energies[y][x] = ps_dot(sums[y][x], sums[y][x], BINS);
    for (int y = 0; y < CELLS; y++)
        for (int x = 0; x < CELLS; x++) {
            float energy = NOISE_ENERGY, *cell = w->cells[y][x];
            for (int v = -1; v <= 1; v++)
                for (int u = -1; u <= 1; u++)
                    energy +=
                        energies[ps_clamp(y + v, 0, CELLS - 1)][ps_clamp(x + u, 0, CELLS - 1)] /
                        (float)(4 << (abs(u) + abs(v)));
            const float gain = 1 / sqrtf(energy), *sum = sums[y][x];
            for (int b = 0; b < BINS; b++)
                cell[SIGNED + b] = PS_MIN(gain * sum[b], MAX_BIN);
            for (int b = 0; b < BINS / 2; b++)
                cell[UNSIGNED + b] = PS_MIN(gain * (sum[b] + sum[b + BINS / 2]), MAX_BIN);
        }
}

static void describe_colours(ps_window *w)
{
    for (int y = 0; y < CELLS; y++)
        for (int x = 0; x < CELLS; x++) {
            int sum[3] = {0};
            for (int v = -1; v <= 1; v++)
                for (int u = -1; u <= 1; u++)
                    for (int c = 0; c < 3; c++)
                        sum[c] +=
                            w->rgb[3 * (abs(PS_CELL * y + v) * SIDE + abs(PS_CELL * x + u)) + c];
            const float grey = (float)(sum[0] + sum[1] + sum[2]) / 27, k = 3 / (9 * (grey + DARK)),
                        red = k * (float)(sum[0] - sum[1]),
                        blue = k * ((float)sum[2] - (float)(sum[0] + sum[1]) / 2),
                        values[3] = {grey / 128 - 1, red, blue};
            float *cell = w->cells[y][x] + COLOUR;
            for (int c = 0; c < 3; c++) {
                cell[2 * c] = COLOUR_WEIGHT * ps_clampf(values[c], 0, 1);
                cell[2 * c + 1] = COLOUR_WEIGHT * ps_clampf(-values[c], 0, 1);
            }
            cell[6] = cell[7] = 0;
        }
}

/* A feature of another length is cut short, or padded. */
static void describe_densely(ps_window *w, ps_dense_maps *maps)
{
    ps_dense_maps_load(maps, w->rgb);
    ps_dense_maps_need(maps, PS_DENSE_MIDDLE, (ps_cells){0, 0, CELLS, CELLS});
    const ps_dense_level *level = ps_dense_maps_level(maps, PS_DENSE_MIDDLE);
    const int count = PS_MIN(level->channels, PS_CHANNELS - DENSE);
    for (int y = 0; y < CELLS; y++)
        for (int x = 0; x < CELLS; x++) {
            const int16_t *from = level->features + (y * CELLS + x) * level->channels;
            float *to = w->cells[y][x] + DENSE;
            for (int c = 0; c < count; c++)
                to[c] = DENSE_WEIGHT / PS_DENSE_UNIT * (float)from[c];
            for (int c = count; c < PS_CHANNELS - DENSE; c++)
                to[c] = 0;
        }
}

void ps_window_describe(ps_window *w, ps_dense_maps *maps)
{
    describe_gradients(w);
    describe_colours(w);
    describe_densely(w, maps);
    float mean[PS_CHANNELS] = {0};
    for (int y = 0; y < CELLS; y++)
        for (int x = 0; x < CELLS; x++)
            for (int c = 0; c < PS_CHANNELS; c++)
                mean[c] += w->cells[y][x][c] * (1.f / (CELLS * CELLS));
    for (int y = 0; y < CELLS; y++)
        for (int x = 0; x < CELLS; x++)
            for (int c = 0; c < PS_CHANNELS; c++)
                w->cells[y][x][c] -= mean[c];
}

void ps_window_read(const ps_window *w, const ps_warp *warp, int columns, int rows,
                    float *restrict out)
{
    for (int row = -rows / 2; row <= rows / 2; row++)
        for (int column = -columns / 2; column <= columns / 2; column++, out += PS_CHANNELS) {
            const ps_point at = ps_warp_point(warp, (ps_point){(float)column, (float)row});
            const float x = ps_clampf(at.x, 0, CELLS - 1.001f),
                        y = ps_clampf(at.y, 0, CELLS - 1.001f), u = x - floorf(x),
                        v = y - floorf(y);
            const float(*upper)[PS_CHANNELS] = &w->cells[(int)y][(int)x],
                  (*lower)[PS_CHANNELS] = &w->cells[(int)y + 1][(int)x];
            for (int c = 0; c < PS_CHANNELS; c++)
                out[c] = (1 - v) * ((1 - u) * upper[0][c] + u * upper[1][c]) +
                         v * ((1 - u) * lower[0][c] + u * lower[1][c]);
        }
}
