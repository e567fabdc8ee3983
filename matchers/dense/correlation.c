/* The net is trained so that exp(k correlation) over the cells is the chance of a feature's place,
 * spread bilinearly. The mean under that is then the place itself. Along an edge, or on a plain
 * surface, many cells are as likely, so the chances are multiplied by a Gaussian around the guess:
 * where the features say nothing, the guess stays. */
#include "matchers/dense/correlation.h"

enum { NEAR_SIDE = 6, MAX_RUN = 64 };

#define GUESS_DEVIATION 1.3f /* in cells */

/* With `count` cells from (x, y) to the right. */
static void correlate(const ps_dense_level *level, const int16_t *feature, int x, int y, int count,
                      float *scores)
{
    level->correlate(scores, level->features + (y * level->width + x) * level->channels, count,
                     feature, level->channels);
}

static void store_unit(const float values[PS_DENSE_MAX_CHANNELS], int16_t *out)
{
    const float gain = PS_DENSE_UNIT / sqrtf(ps_dot(values, values, PS_DENSE_MAX_CHANNELS) + 1);
    for (int c = 0; c < PS_DENSE_MAX_CHANNELS; c++)
        out[c] = (int16_t)(gain * values[c]);
}

/* A place in cells, held to the level. */
static ps_point in_cells(const ps_dense_level *level, ps_point place)
{
    return (ps_point){ps_clampf(place.x / (float)level->stride, 0, (float)level->width - 1),
                      ps_clampf(place.y / (float)level->stride, 0, (float)level->height - 1)};
}

void ps_feature_read(ps_dense_feature *feature, ps_dense_maps *maps, ps_point place)
{
    for (int l = 0; l < PS_DENSE_LEVELS; l++) {
        const ps_dense_level *level = ps_dense_maps_level(maps, l);
        const ps_point at = in_cells(level, place);
        const ps_cells cells = ps_dense_maps_need(
            maps, l, (ps_cells){(int)at.x, (int)at.y, (int)at.x + 2, (int)at.y + 2});
        float sum[PS_DENSE_MAX_CHANNELS] = {0};
        for (int y = cells.top; y < cells.bottom; y++)
            for (int x = cells.left; x < cells.right; x++) {
                const float share = (1 - fabsf(at.x - (float)x)) * (1 - fabsf(at.y - (float)y));
                const int16_t *cell = level->features + (y * level->width + x) * level->channels;
                for (int c = 0; c < level->channels; c++)
                    sum[c] += share * (float)cell[c];
            }
        store_unit(sum, feature->levels[l]);
    }
}

void ps_feature_blend(ps_dense_feature *feature, const ps_dense_feature *other, float share)
{
    for (int l = 0; l < PS_DENSE_LEVELS; l++) {
        float sum[PS_DENSE_MAX_CHANNELS];
        for (int c = 0; c < PS_DENSE_MAX_CHANNELS; c++)
            sum[c] =
                (1 - share) * (float)feature->levels[l][c] + share * (float)other->levels[l][c];
        store_unit(sum, feature->levels[l]);
    }
}

float ps_feature_correlation(const ps_dense_feature *a, const ps_dense_feature *b, int level)
{
    float correlation;
    ps_correlate_c(&correlation, a->levels[level], 1, b->levels[level], PS_DENSE_MAX_CHANNELS);
    return correlation;
}

static ps_peak peak_at(const ps_dense_level *level, int x, int y, float correlation)
{
    return (ps_peak){{(float)(x * level->stride), (float)(y * level->stride)}, correlation};
}

static bool is_maximum(const float *scores, int width, int height, int x, int y)
{
    for (int v = PS_MAX(y - 1, 0); v < PS_MIN(y + 2, height); v++)
        for (int u = PS_MAX(x - 1, 0); u < PS_MIN(x + 2, width); u++)
            if (scores[v * width + u] > scores[y * width + x])
                return false;
    return true;
}

int ps_find_peaks(const ps_dense_level *level, const int16_t *feature, ps_cells cells,
                  float *scores, ps_peak *peaks, int wanted)
{
    const int width = cells.right - cells.left, height = cells.bottom - cells.top;
    int count = 0;
    for (int y = 0; width > 0 && y < height; y++)
        correlate(level, feature, cells.left, cells.top + y, width, scores + y * width);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            const float score = scores[y * width + x];
            if ((count == wanted && score <= peaks[count - 1].correlation) ||
                !is_maximum(scores, width, height, x, y))
                continue;
            int rank = count < wanted ? count++ : count - 1;
            for (; rank && peaks[rank - 1].correlation < score; rank--)
                peaks[rank] = peaks[rank - 1];
            peaks[rank] = peak_at(level, cells.left + x, cells.top + y, score);
        }
    return count;
}

ps_peak ps_find_best(const ps_dense_level *level, const int16_t *feature, ps_cells cells)
{
    ps_peak best = {.correlation = -1};
    float scores[MAX_RUN];
    for (int y = cells.top; y < cells.bottom; y++)
        for (int x = cells.left; x < cells.right; x += MAX_RUN) {
            const int count = PS_MIN(cells.right - x, MAX_RUN);
            correlate(level, feature, x, y, count, scores);
            for (int i = 0; i < count; i++)
                if (scores[i] > best.correlation)
                    best = peak_at(level, x + i, y, scores[i]);
        }
    return best;
}

ps_cells ps_cells_around(ps_dense_maps *maps, int level, ps_point place, int reach)
{
    const ps_point at = in_cells(ps_dense_maps_level(maps, level), place);
    const int x = (int)(at.x + 0.5f), y = (int)(at.y + 0.5f);
    return ps_dense_maps_need(maps, level,
                              (ps_cells){x - reach, y - reach, x + reach + 1, y + reach + 1});
}

ps_location ps_locate(ps_dense_maps *maps, int l, const ps_dense_feature *feature, ps_point guess)
{
    const ps_dense_level *level = ps_dense_maps_level(maps, l);
    const ps_point at = in_cells(level, guess);
    const int left = (int)at.x + 1 - NEAR_SIDE / 2, top = (int)at.y + 1 - NEAR_SIDE / 2;
    const ps_cells cells =
        ps_dense_maps_need(maps, l, (ps_cells){left, top, left + NEAR_SIDE, top + NEAR_SIDE});
    float total = 0, correlation = 0, square = 0, scores[NEAR_SIDE] = {0};
    ps_point mean = {0, 0};
    for (int y = cells.top; y < cells.bottom; y++) {
        correlate(level, feature->levels[l], cells.left, y, cells.right - cells.left, scores);
        for (int x = cells.left; x < cells.right; x++) {
            const float dx = (float)x - at.x, dy = (float)y - at.y, score = scores[x - cells.left];
            const float chance =
                expf(PS_DENSE_SHARPNESS * score -
                     (dx * dx + dy * dy) * (0.5f / GUESS_DEVIATION / GUESS_DEVIATION));
            total += chance;
            mean.x += chance * dx;
            mean.y += chance * dy;
            square += chance * (dx * dx + dy * dy);
            correlation += chance * score;
        }
    }
    mean = (ps_point){mean.x / total, mean.y / total};
    return (ps_location){
        {(at.x + mean.x) * (float)level->stride, (at.y + mean.y) * (float)level->stride},
        correlation / total,
        sqrtf(fmaxf(square / total - mean.x * mean.x - mean.y * mean.y, 0))};
}
