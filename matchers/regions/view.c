/* A window has its brightness from the pyramid, which has every scale, and its hue from the reduced
 * colour picture, as video itself has less colour than brightness. */
#include "matchers/regions/view.h"

#include <string.h>

#include "core/luma.h"

enum {
    SIDE = PS_TEMPLATE_SIDE,
    KEPT_LEVELS = 4,
    GREY_MARGIN = 24,   /* in pixels of the finest level that is kept */
    COLOUR_MARGIN = 32, /* in its own pixels: about as far as the dense net sees */
};

#define SURROUNDINGS 0.6f /* of the region's mean side, on each side of it */

typedef struct {
    int left, top, width, height;
} rectangle;

/* At least one pixel of the picture. Its corner is a multiple of `unit`. */
static rectangle cover(ps_point low, ps_point high, float margin, int width, int height, int unit)
{
    const int left = (int)ps_clampf(low.x - margin, 0, (float)width - 1) / unit * unit,
              top = (int)ps_clampf(low.y - margin, 0, (float)height - 1) / unit * unit;
    return (rectangle){left, top,
                       (int)ps_clampf(high.x + margin, (float)left, (float)width - 1) + 1 - left,
                       (int)ps_clampf(high.y + margin, (float)top, (float)height - 1) + 1 - top};
}

static int level_for(const ps_pyramid *pyramid, float pixel)
{
    int level = pyramid->first;
    while (level < pyramid->last && (float)(2 << level) <= pixel)
        level++;
    return level;
}

static bool copy_levels(ps_pyramid *to, const ps_pyramid *from, int first, int last, rectangle part)
{
    size_t words = 0;
    for (int l = first; l <= last; l++) {
        const int width = ((part.width - 1) >> l) + 1, height = ((part.height - 1) >> l) + 1;
        to->levels[l] = (ps_paired_plane){NULL, width, height, width + 1};
        words += (size_t)(width + 1) * height;
    }
    if (!ps_grow(&to->memory, &to->capacity, words, sizeof *to->memory))
        return false;
    uint16_t *next = to->memory;
    for (int l = first; l <= last; l++) {
        ps_paired_plane *level = &to->levels[l];
        const ps_paired_plane *whole = &from->levels[l];
        level->pairs = next;
        for (int y = 0; y < level->height; y++, next += level->stride)
            memcpy(next, whole->pairs + ((part.top >> l) + y) * whole->stride + (part.left >> l),
                   sizeof *next * level->stride);
    }
    to->width = part.width;
    to->height = part.height;
    to->first = first;
    to->last = last;
    to->kernels = from->kernels;
    to->spread = from->spread;
    memcpy(to->window, from->window, sizeof to->window);
    return true;
}

int ps_view_take(ps_view *view, const ps_region_picture *from, const ps_matrix3 *pose,
                 ps_point half, float spacing, ps_error *error)
{
    ps_point corners[4];
    ps_pose_corners(pose, half, corners);
    ps_point low = corners[0], high = low;
    for (int k = 1; k < 4; k++) {
        low = (ps_point){fminf(low.x, corners[k].x), fminf(low.y, corners[k].y)};
        high = (ps_point){fmaxf(high.x, corners[k].x), fmaxf(high.y, corners[k].y)};
    }
    const ps_pyramid *grey = from->grey;
    const ps_warp middle = ps_pose_middle(pose), *to_colour = &from->to_colour;
    const float margin = 2 * SURROUNDINGS * ps_warp_scale(&middle);
    const int first = level_for(grey, spacing), last = PS_MIN(first + KEPT_LEVELS - 1, grey->last);
    const float wide = fmaxf(fmaxf(margin, (float)(GREY_MARGIN << first)),
                             COLOUR_MARGIN / ps_warp_scale(to_colour));
    const rectangle part = cover(low, high, wide, grey->width, grey->height, 1 << last),
                    reduced = cover(ps_warp_point(to_colour, low), ps_warp_point(to_colour, high),
                                    wide * ps_warp_scale(to_colour), from->colour.width,
                                    from->colour.height, 1);
    const ptrdiff_t row = 3 * (ptrdiff_t)reduced.width;
    view->picture.grey = NULL;
    if (!copy_levels(&view->grey, grey, first, last, part) ||
        !ps_grow(&view->rgb, &view->rgb_capacity, (size_t)(reduced.height * row), 1))
        return PS_NO_MEMORY(error);
    for (int y = 0; y < reduced.height; y++)
        memcpy(view->rgb + y * row,
               from->colour.pixels + (reduced.top + y) * from->colour.stride + 3 * reduced.left,
               (size_t)row);
    const ps_point origin = {(float)part.left, (float)part.top};
    view->picture = (ps_region_picture){
        &view->grey, {view->rgb, reduced.width, reduced.height, row}, *to_colour};
    view->picture.to_colour.centre = ps_point_minus(
        ps_warp_point(to_colour, origin), (ps_point){(float)reduced.left, (float)reduced.top});
    view->pose = ps_pose_shifted(pose, ps_point_times(origin, -1));
    return PS_OK;
}

void ps_view_free(ps_view *view)
{
    ps_pyramid_free(&view->grey);
    free(view->rgb);
}

static int32_t fixed(float value, float limit)
{
    return (int32_t)((1 << PS_FRACTION_BITS) * ps_clampf(value, -limit, limit));
}

/* One tile's brightness, less 128. */
static void sample_grey(const ps_pyramid *grey, const ps_warp *tile, float samples[SIDE * SIDE])
{
    static const ps_template_patch none;
    const int level = level_for(grey, ps_warp_scale(tile));
    const float k = 1 / (float)(1 << level), far = 2 * PS_MAX_SIDE, step = far / (4 * SIDE);
    const ps_fixed_grid grid = {{fixed(k * tile->centre.x, far), fixed(k * tile->across.x, step),
                                 fixed(k * tile->down.x, step)},
                                {fixed(k * tile->centre.y, far), fixed(k * tile->across.y, step),
                                 fixed(k * tile->down.y, step)}};
    grey->kernels.sample(samples, &grey->levels[level], &grid, &none);
}

static void sample_colour(const ps_image *colour, ps_point at, uint8_t rgb[3])
{
    const int x = (int)(256 * ps_clampf(at.x, 0, (float)colour->width - 1)),
              y = (int)(256 * ps_clampf(at.y, 0, (float)colour->height - 1)), u = x & 255,
              v = y & 255, right = u ? 3 : 0;
    const uint8_t *upper = colour->pixels + (y >> 8) * colour->stride + 3 * (x >> 8),
                  *lower = upper + (v ? colour->stride : 0);
    for (int c = 0; c < 3; c++)
        rgb[c] = (uint8_t)(((upper[c] * (256 - u) + upper[c + right] * u) * (256 - v) +
                            (lower[c] * (256 - u) + lower[c + right] * u) * v + (1 << 15)) >>
                           16);
}

void ps_window_cut(const ps_region_picture *picture, const ps_warp *warp, uint8_t *rgb)
{
    enum { ALL = PS_WINDOW_SIDE, HALF = ALL / 2 };
    uint8_t greys[ALL][ALL], colours[HALF][HALF][3];
    const ps_warp reduced = ps_warp_then(warp, &picture->to_colour);
    int bright = 1, lit = 1;
    for (int top = 0; top < ALL; top += SIDE)
        for (int left = 0; left < ALL; left += SIDE) {
            ps_warp tile = *warp;
            float samples[SIDE * SIDE];
            tile.centre = ps_warp_point(warp, (ps_point){(float)left, (float)top});
            sample_grey(picture->grey, &tile, samples);
            for (int y = 0; y < SIDE; y++)
                for (int x = 0; x < SIDE; x++)
                    lit += greys[top + y][left + x] = (uint8_t)(samples[y * SIDE + x] + 128.5f);
        }
    for (int y = 0; y < HALF; y++)
        for (int x = 0; x < HALF; x++) {
            uint8_t *c = colours[y][x];
            const ps_point at = {2 * (float)x + 0.5f, 2 * (float)y + 0.5f};
            sample_colour(&picture->colour, ps_warp_point(&reduced, at), c);
            bright += 4 * ps_luma(c[0], c[1], c[2]);
        }
    /* The pyramid brightens a dim picture, by a gain that changes from frame to frame. */
    const int gain = (int)PS_MIN(1024 * (int64_t)bright / lit, 1024);
    for (int y = 0; y < ALL; y++)
        for (int x = 0; x < ALL; x += 2) {
            const uint8_t *c = colours[y / 2][x / 2];
            const int luma = ps_luma(c[0], c[1], c[2]);
            for (int k = 0; k < 2; k++)
                for (int i = 0, by = ((gain * greys[y][x + k] + 512) >> 10) - luma; i < 3; i++)
                    *rgb++ = (uint8_t)ps_clamp(c[i] + by, 0, 255);
        }
}
