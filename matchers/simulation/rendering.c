/* A surface that is seen at an angle a from its normal is shortened in one direction by the tilt
 * t = 1 / cos a. A window whose one axis is t pixels long simulates that (Morel and Yu, 2009). Each
 * of its pixels is a Gaussian mean along each axis, with a deviation of 0.6 of the axis, counting
 * the blur that the pyramid has already; so nothing aliases.
 *
 * A picture of edges has, with m the length of the gradient and M its mean over the surroundings,
 *
 *     255 m / (m + M + c),
 *
 * where c keeps noise dark. It is the same whichever side of an edge is the brighter, and by how
 * much: that is all that day and night, or light and heat, have in common. */
#include "matchers/simulation/rendering.h"

#include <string.h>

enum { TILE = PS_TEMPLATE_SIDE, MAX_TAPS = 33, SURROUNDINGS = 8 };

#define BLUR 0.6f          /* of a window, in its own pixels */
#define PYRAMID_BLUR 0.85f /* of a level, likewise */
#define TAP_SPACING 1.5f   /* pixels of a level, which that blur allows */
#define EDGE_FLOOR 2.f     /* c, in greys over two pixels */
#define ROUND_ENOUGH 1.2f  /* the tilt under which a map has no directions of its own */
#define MAX_AREAS 3.f      /* of its picture, that a window may cover */
#define LEEWAY 0.25f       /* of a picture's extent, by which an affine map may misplace its rim */

void ps_rendering_free(ps_rendering *rendering)
{
    ps_bytes_free(&rendering->pixels);
    ps_bytes_free(&rendering->scratch);
}

typedef struct {
    ps_point low, high;
} box;

/* In the pixels of a window with this map. */
static box box_around(const ps_pyramid *picture, const ps_warp *map)
{
    const ps_warp back = ps_map_inverse(map);
    box b = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    for (int k = 0; k < 4; k++) {
        const ps_point p = ps_warp_point(&back, (ps_point){k & 1 ? (float)picture->width - 1 : 0,
                                                           k & 2 ? (float)picture->height - 1 : 0});
        b = (box){{fminf(b.low.x, p.x), fminf(b.low.y, p.y)},
                  {fmaxf(b.high.x, p.x), fmaxf(b.high.y, p.y)}};
    }
    return b;
}

/* A long picture that lies aslant fills little of its box. This is the factor by which the window's
 * pixels must then grow, to bound its time and memory. */
static float coarsening(const ps_pyramid *picture, const ps_warp *map, box b)
{
    const ps_point size = ps_point_minus(b.high, b.low);
    const float covered = size.x * size.y * fabsf(ps_warp_area(map)),
                allowed = MAX_AREAS * (float)picture->width * (float)picture->height;
    return sqrtf(fmaxf(1, covered / allowed));
}

static ps_window window_of(const ps_warp *map, box b, float factor)
{
    const ps_warp enlarging = ps_warp_upright(b.low, factor);
    return (ps_window){ps_map_after(map, &enlarging),
                       (int)ps_clampf((b.high.x - b.low.x) / factor + 1, 0, PS_MAX_SIDE),
                       (int)ps_clampf((b.high.y - b.low.y) / factor + 1, 0, PS_MAX_SIDE)};
}

ps_window ps_window_around(const ps_pyramid *picture, const ps_warp *axes)
{
    const box b = box_around(picture, axes);
    return window_of(axes, b, coarsening(picture, axes, b));
}

static box part_near(box own, box other)
{
    const ps_point leeway = {LEEWAY * (other.high.x - other.low.x),
                             LEEWAY * (other.high.y - other.low.y)},
                   low = ps_point_minus(other.low, leeway),
                   high = ps_point_plus(other.high, leeway);
    return (box){{fmaxf(own.low.x, low.x), fmaxf(own.low.y, low.y)},
                 {fminf(own.high.x, high.x), fminf(own.high.y, high.y)}};
}

static float dot(ps_point a, ps_point b)
{
    return a.x * b.x + a.y * b.y;
}

/* The axes are the map's singular vectors, which it keeps at right angles. Along each, the picture
 * that has more detail is reduced to the other. */
bool ps_windows_in_common(const ps_pyramid *const pictures[2], const ps_warp *map,
                          const float steps[2], ps_window windows[2])
{
    const float difference = dot(map->across, map->across) - dot(map->down, map->down),
                angle = ps_warp_tilt(map) < ROUND_ENOUGH
                            ? 0
                            : atan2f(2 * dot(map->across, map->down), difference) / 2;
    ps_point axes[2] = {{cosf(angle), sinf(angle)}, {-sinf(angle), cosf(angle)}};
    for (int k = 0; k < 2; k++) {
        const float length = fmaxf(steps[0], steps[1] / ps_length(ps_warp_vector(map, axes[k])));
        axes[k] = (ps_point){length * axes[k].x, length * axes[k].y};
    }
    const ps_warp first = {{0, 0}, axes[0], axes[1]}, second = ps_map_after(map, &first);
    const box a = box_around(pictures[0], &first), b = box_around(pictures[1], &second);
    const box parts[2] = {part_near(a, b), part_near(b, a)};
    const float factor = fmaxf(coarsening(pictures[0], &first, parts[0]),
                               coarsening(pictures[1], &second, parts[1]));
    windows[0] = window_of(&first, parts[0], factor);
    windows[1] = window_of(&second, parts[1], factor);
    return PS_MIN(PS_MIN(windows[0].width, windows[0].height),
                  PS_MIN(windows[1].width, windows[1].height)) >= TILE;
}

/* A Gaussian along one axis. */
typedef struct {
    int count;
    float offsets[MAX_TAPS], weights[MAX_TAPS]; /* the first in lengths of the axis */
} taps;

static taps taps_for(float length)
{
    const float sigma =
        sqrtf(fmaxf(BLUR * BLUR * length * length - PYRAMID_BLUR * PYRAMID_BLUR, 0));
    taps t = {.count = PS_MIN(1 + (int)(4 * sigma / TAP_SPACING), MAX_TAPS)};
    float sum = 0;
    for (int k = 0; k < t.count; k++) {
        const float sigmas = (4 * (float)k + 2) / (float)t.count - 2;
        t.offsets[k] = sigmas * sigma / length;
        sum += t.weights[k] = expf(-sigmas * sigmas / 2);
    }
    for (int k = 0; k < t.count; k++)
        t.weights[k] /= sum;
    return t;
}

/* `map` is of the tile, in pixels of the level. */
static void draw_tile(uint8_t *out, ptrdiff_t stride, const ps_pyramid *picture, int level,
                      const ps_warp *map, const taps along[2])
{
    static const ps_template_patch unused;
    const float unit = 1 << PS_FRACTION_BITS;
    float sums[PS_TEMPLATE_AREA] = {0}, samples[PS_TEMPLATE_AREA];
    for (int a = 0; a < along[0].count; a++)
        for (int b = 0; b < along[1].count; b++) {
            const ps_point corner =
                ps_warp_point(map, (ps_point){along[0].offsets[a], along[1].offsets[b]});
            const ps_fixed_grid grid = {
                {(int32_t)(unit * corner.x), (int32_t)(unit * map->across.x),
                 (int32_t)(unit * map->down.x)},
                {(int32_t)(unit * corner.y), (int32_t)(unit * map->across.y),
                 (int32_t)(unit * map->down.y)}};
            const float weight = along[0].weights[a] * along[1].weights[b];
            picture->kernels.sample(samples, &picture->levels[level], &grid, &unused);
            for (int i = 0; i < PS_TEMPLATE_AREA; i++)
                sums[i] += weight * samples[i];
        }
    for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++)
            out[y * stride + x] = (uint8_t)(sums[y * TILE + x] + 128.5f);
}

static void draw(uint8_t *pixels, ptrdiff_t stride, const ps_pyramid *picture,
                 const ps_window *window)
{
    const float shorter = fminf(ps_length(window->map.across), ps_length(window->map.down));
    const int level = ps_clamp(ilogbf(shorter), picture->first, picture->last);
    const ps_warp to_level = ps_warp_upright((ps_point){0, 0}, ldexpf(1, -level)),
                  map = ps_map_after(&to_level, &window->map);
    const taps along[2] = {taps_for(ps_length(map.across)), taps_for(ps_length(map.down))};
    for (int y = 0; y < window->height; y += TILE)
        for (int x = 0; x < window->width; x += TILE) {
            const ps_warp tile = {ps_warp_point(&map, (ps_point){(float)x, (float)y}), map.across,
                                  map.down};
            draw_tile(pixels + y * stride + x, stride, picture, level, &tile, along);
        }
}

/* Means along each row, written as a column, so that two calls smooth both ways. */
static void smooth_and_transpose(float *restrict out, const float *in, int width, int height)
{
    for (int y = 0; y < height; y++, in += width) {
        float sum = 0;
        for (int x = -SURROUNDINGS; x < SURROUNDINGS; x++)
            sum += in[ps_clamp(x, 0, width - 1)];
        for (int x = 0; x < width; x++) {
            sum += in[PS_MIN(x + SURROUNDINGS, width - 1)];
            out[(size_t)x * height + y] = sum / (2 * SURROUNDINGS + 1);
            sum -= in[PS_MAX(x - SURROUNDINGS, 0)];
        }
    }
}

static int keep_edges(ps_rendering *r, ps_error *error)
{
    const int width = r->picture.width, height = r->picture.height;
    const ptrdiff_t stride = r->picture.stride;
    const size_t area = (size_t)width * height;
    r->scratch.size = 0;
    float *lengths = ps_bytes_extend(&r->scratch, 3 * area * sizeof *lengths);
    if (!lengths)
        return PS_NO_MEMORY(error);
    float *means = lengths + area, *transposed = means + area;
    for (int y = 0; y < height; y++) {
        const uint8_t *row = r->pixels.data + y * stride, *above = y ? row - stride : row,
                      *below = y + 1 < height ? row + stride : row;
        for (int x = 0; x < width; x++)
            lengths[(size_t)y * width + x] =
                ps_length((ps_point){(float)(row[PS_MIN(x + 1, width - 1)] - row[PS_MAX(x - 1, 0)]),
                                     (float)(below[x] - above[x])});
    }
    for (int pass = 0; pass < 2; pass++) {
        smooth_and_transpose(transposed, pass ? means : lengths, width, height);
        smooth_and_transpose(means, transposed, height, width);
    }
    for (int y = 0; y < height; y++, lengths += width, means += width)
        for (int x = 0; x < width; x++)
            r->pixels.data[y * stride + x] =
                (uint8_t)(255 * lengths[x] / (lengths[x] + means[x] + EDGE_FLOOR));
    return PS_OK;
}

int ps_render(ps_rendering *r, const ps_pyramid *picture, const ps_window *window, ps_tone tone,
              ps_error *error)
{
    const ptrdiff_t stride = ps_round_up(window->width, TILE);
    r->pixels.size = 0;
    uint8_t *pixels =
        ps_bytes_extend(&r->pixels, (size_t)stride * ps_round_up(window->height, TILE));
    if (!pixels)
        return PS_NO_MEMORY(error);
    r->picture = (ps_image){pixels, window->width, window->height, stride};
    draw(pixels, stride, picture, window);
    for (size_t i = 0, size = r->pixels.size; tone == PS_TONE_NEGATIVE && i < size; i++)
        pixels[i] = (uint8_t)(255 - pixels[i]);
    return tone == PS_TONE_EDGES ? keep_edges(r, error) : PS_OK;
}
