/* Histograms as in Staple (Bertinetto et al., 2016). With o and s the shares of a colour in the
 * object and in its surroundings, the chance that it is the object's is o / (o + s). Unlike a
 * filter, this takes no notice of form, so it holds what bends and tumbles. */
#include "matchers/regions/colours.h"

#include "core/luma.h"

enum { SIDE = PS_COLOUR_SIDE, EDGE_STEPS = 4 };

#define BAND 0.5f               /* of the mean half side */
#define SURROUNDINGS 1.5f       /* likewise */
#define EDGE_STEP 0.12f         /* of the half side */
#define SOFTNESS 0.02f          /* of the choice among an edge's places, in contrast */
#define SURROUNDINGS_RATE 0.25f /* since they change faster than the object */
#define RARE 1e-4f

/* Few colours are strong, so hue has finer bins than brightness. */
static uint16_t bin_of(const uint8_t *rgb)
{
    const int grey = ps_luma(rgb[0], rgb[1], rgb[2]);
    return (uint16_t)(grey / 16 * 256 + ps_clamp(rgb[0] - grey + 68, 0, 127) / 8 * 16 +
                      ps_clamp(rgb[2] - grey + 68, 0, 127) / 8);
}

void ps_colours_map(const ps_colours *colours, const uint8_t *rgb, ps_colour_map *map)
{
    for (int y = 0; y < SIDE; y++) {
        float sum = 0;
        for (int x = 0; x < SIDE; x++) {
            const int bin = map->bins[y][x] = bin_of(rgb + 6 * (y * PS_WINDOW_SIDE + x));
            sum +=
                colours->object[bin] / (colours->object[bin] + colours->surroundings[bin] + RARE);
            map->sums[y + 1][x + 1] = map->sums[y][x + 1] + sum;
        }
    }
}

static float sum_to(const ps_colour_map *map, float x, float y)
{
    x = ps_clampf(x + 0.5f, 0, SIDE - 1e-3f);
    y = ps_clampf(y + 0.5f, 0, SIDE - 1e-3f);
    const int left = (int)x, top = (int)y;
    const float u = x - (float)left, v = y - (float)top, *upper = &map->sums[top][left],
                *lower = &map->sums[top + 1][left];
    return (1 - v) * ((1 - u) * upper[0] + u * upper[1]) + v * ((1 - u) * lower[0] + u * lower[1]);
}

float ps_colours_inside(const ps_colour_map *map, ps_point c, ps_point half)
{
    return (sum_to(map, c.x + half.x, c.y + half.y) - sum_to(map, c.x - half.x, c.y + half.y) -
            sum_to(map, c.x + half.x, c.y - half.y) + sum_to(map, c.x - half.x, c.y - half.y)) /
           (4 * half.x * half.y);
}

float ps_colours_contrast(const ps_colour_map *map, ps_point centre, ps_point half)
{
    const float band = BAND * sqrtf(half.x * half.y);
    const ps_point outer = {half.x + band, half.y + band};
    return (ps_colours_inside(map, centre, half) - ps_colours_inside(map, centre, outer)) /
           (1 - half.x * half.y / (outer.x * outer.y));
}

ps_colour_edges ps_colours_edges(const ps_colour_map *map, ps_point centre, ps_point half)
{
    ps_colour_edges edges = {.contrast = ps_colours_contrast(map, centre, half)};
    const float given = edges.contrast;
    for (int edge = 0; edge < 4; edge++) {
        const ps_point axis = edge % 2 ? (ps_point){0, half.y} : (ps_point){half.x, 0};
        float total = 0, sum = 0;
        for (int k = -EDGE_STEPS; k <= EDGE_STEPS; k++) {
            const float move = EDGE_STEP * (float)k;
            const ps_point more = ps_point_times(axis, move / 2);
            const float contrast = ps_colours_contrast(map,
                                                       edge < 2 ? ps_point_minus(centre, more)
                                                                : ps_point_plus(centre, more),
                                                       ps_point_plus(half, more)),
                        weight = expf(fminf((contrast - given) / SOFTNESS, 50));
            edges.contrast = fmaxf(edges.contrast, contrast);
            total += weight;
            sum += weight * move;
        }
        edges.outward[edge] = sum / total;
    }
    return edges;
}

void ps_colours_learn(ps_colours *colours, const ps_colour_map *map, ps_point centre, ps_point half,
                      float share)
{
    ps_colours seen = {0};
    float object = RARE, surroundings = RARE;
    const float reach = SURROUNDINGS * sqrtf(half.x * half.y);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            const float dx = fabsf((float)x - centre.x), dy = fabsf((float)y - centre.y);
            if (dx < half.x && dy < half.y) {
                /* The corners of a box are mostly background. */
                const float u = dx / half.x, v = dy / half.y, weight = PS_MAX(1 - u * u - v * v, 0);
                seen.object[map->bins[y][x]] += weight;
                object += weight;
            } else if (dx < half.x + reach && dy < half.y + reach) {
                seen.surroundings[map->bins[y][x]]++;
                surroundings++;
            }
        }
    /* The least that is added keeps unseen colours from decaying to subnormal floats. */
    for (int i = 0; i < PS_COLOUR_BINS; i++) {
        colours->object[i] += share * (seen.object[i] / object + 1e-12f - colours->object[i]);
        colours->surroundings[i] +=
            fmaxf(share, SURROUNDINGS_RATE) *
            (seen.surroundings[i] / surroundings + 1e-12f - colours->surroundings[i]);
    }
}
