#include "media/canvas.h"

#include <cairo.h>
#include <string.h>

#include "core/text.h"

#define FONT "DejaVu Sans Mono"
#define FONT_SIZE 0.7                   /* of a label's height */
#define FAR_OUTSIDE (4.f * PS_MAX_SIDE) /* cairo's fixed point would wrap round */

/* fontconfig keeps its settings for good, by offsets that LeakSanitizer cannot follow. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define KEPT_FOR_GOOD(call) (__lsan_disable(), call, __lsan_enable())
#else
#define KEPT_FOR_GOOD(call) (call)
#endif

enum { STAMPS = 1024 };

/* Stroking a thousand rings takes longer than tracking their points, so each form of ring is
 * stroked once, as a mask. */
typedef struct {
    int x, y, radius, thickness; /* in quarters of a pixel; x and y are within one */
} ring;

struct ps_canvas {
    cairo_t *cairo;
    uint32_t *pixels; /* the surface's, as 0x00RRGGBB */
    int width, height;
    ring forms[STAMPS];
    cairo_surface_t *stamps[STAMPS];
};

void ps_canvas_destroy(ps_canvas *canvas)
{
    if (!canvas)
        return;
    cairo_destroy(canvas->cairo);
    for (int i = 0; i < STAMPS; i++)
        cairo_surface_destroy(canvas->stamps[i]);
    free(canvas);
}

static int status_of(const ps_canvas *canvas, ps_error *error)
{
    const cairo_status_t status = cairo_status(canvas->cairo);
    return status ? PS_FAIL(error, "cannot draw a picture of %dx%d: %s", canvas->width,
                            canvas->height, cairo_status_to_string(status))
                  : PS_OK;
}

int ps_canvas_start(ps_canvas **canvas, int width, int height, ps_error *error)
{
    if (!*canvas && !(*canvas = ps_alloc(1, sizeof **canvas)))
        return PS_NO_MEMORY(error);
    ps_canvas *c = *canvas;
    if (c->width != width || c->height != height) {
        cairo_destroy(c->cairo);
        cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
        c->cairo = cairo_create(surface);
        c->pixels = (void *)cairo_image_surface_get_data(surface);
        c->width = width;
        c->height = height;
        cairo_surface_destroy(surface);
        cairo_translate(c->cairo, 0.5, 0.5);
        cairo_set_line_join(c->cairo, CAIRO_LINE_JOIN_BEVEL);
        cairo_set_antialias(c->cairo, CAIRO_ANTIALIAS_FAST);
    }
    cairo_set_source_rgb(c->cairo, 0, 0, 0);
    cairo_paint(c->cairo);
    return status_of(c, error);
}

int ps_canvas_finish(ps_canvas *canvas, ps_image *rgb, ps_error *error)
{
    PS_TRY(status_of(canvas, error));
    cairo_surface_flush(cairo_get_target(canvas->cairo));
    uint8_t *to = (uint8_t *)canvas->pixels;
    *rgb = (ps_image){to, canvas->width, canvas->height, 3 * (ptrdiff_t)canvas->width};
    for (size_t i = 0, area = (size_t)canvas->width * canvas->height; i < area; i++) {
        const uint32_t pixel = canvas->pixels[i];
        *to++ = (uint8_t)(pixel >> 16);
        *to++ = (uint8_t)(pixel >> 8);
        *to++ = (uint8_t)pixel;
    }
    cairo_surface_mark_dirty(cairo_get_target(canvas->cairo));
    return PS_OK;
}

void ps_draw_picture(ps_canvas *canvas, const ps_image *rgb, int left)
{
    cairo_surface_flush(cairo_get_target(canvas->cairo));
    for (int y = 0; y < rgb->height; y++) {
        const uint8_t *from = rgb->pixels + y * rgb->stride;
        uint32_t *restrict to = canvas->pixels + (ptrdiff_t)y * canvas->width + left;
        for (int x = 0; x < rgb->width; x++, from += 3)
            to[x] = (uint32_t)from[0] << 16 | from[1] << 8 | from[2];
    }
    cairo_surface_mark_dirty(cairo_get_target(canvas->cairo));
}

static void set_ink(cairo_t *cairo, ps_ink ink)
{
    cairo_set_source_rgba(cairo, ink.rgb[0] / 255., ink.rgb[1] / 255., ink.rgb[2] / 255.,
                          ink.opacity);
}

static double bounded(float coordinate)
{
    return ps_clampf(coordinate, -FAR_OUTSIDE, FAR_OUTSIDE);
}

void ps_draw_line(ps_canvas *canvas, const ps_point *points, int count, float thickness, ps_ink ink)
{
    for (int i = 0; i < count; i++)
        cairo_line_to(canvas->cairo, bounded(points[i].x), bounded(points[i].y));
    set_ink(canvas->cairo, ink);
    cairo_set_line_width(canvas->cairo, thickness);
    cairo_stroke(canvas->cairo);
}

/* A failure is kept in the surface, and passes to the canvas that it is used on. */
static cairo_surface_t *make_stamp(ring form)
{
    const int reach = (form.radius + form.thickness) / 4 + 2;
    cairo_surface_t *stamp = cairo_image_surface_create(CAIRO_FORMAT_A8, 2 * reach, 2 * reach);
    cairo_surface_set_device_offset(stamp, reach, reach);
    cairo_t *cairo = cairo_create(stamp);
    cairo_arc(cairo, form.x / 4., form.y / 4., form.radius / 4., 0, 2 * M_PI);
    cairo_set_line_width(cairo, form.thickness / 4.);
    cairo_stroke(cairo);
    cairo_destroy(cairo);
    return stamp;
}

void ps_draw_ring(ps_canvas *canvas, ps_point centre, float radius, float thickness, ps_ink ink)
{
    const int x = (int)lrint(4 * bounded(centre.x)) + 2, y = (int)lrint(4 * bounded(centre.y)) + 2;
    const ring form = {x & 3, y & 3, (int)lrintf(4 * radius), (int)lrintf(4 * thickness)};
    const unsigned i =
        (unsigned)(form.x + 4 * form.y + 16 * (form.radius + form.thickness)) % STAMPS;
    if (!canvas->stamps[i] || memcmp(&form, &canvas->forms[i], sizeof form) != 0) {
        cairo_surface_destroy(canvas->stamps[i]);
        canvas->stamps[i] = make_stamp(canvas->forms[i] = form);
    }
    set_ink(canvas->cairo, ink);
    cairo_mask_surface(canvas->cairo, canvas->stamps[i], (x >> 2) - 0.5, (y >> 2) - 0.5);
}

void ps_draw_label(ps_canvas *canvas, ps_point at, float height, const char *text, ps_ink box)
{
    cairo_t *cairo = canvas->cairo;
    /* cairo would stop drawing at text that is not UTF-8. */
    json_t *valid = ps_json_string(text, strlen(text));
    cairo_text_extents_t extents;
    KEPT_FOR_GOOD(
        cairo_select_font_face(cairo, FONT, CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_BOLD));
    cairo_set_font_size(cairo, FONT_SIZE * height);
    KEPT_FOR_GOOD(cairo_text_extents(cairo, json_string_value(valid), &extents));
    const float margin = roundf(height / 4), width = ceilf((float)extents.x_advance) + 2 * margin;
    const double left = rintf(fmaxf(fminf(at.x, (float)canvas->width - width), 0)) - 0.5,
                 top = rintf(fmaxf(fminf(at.y, (float)canvas->height - height), 0)) - 0.5;
    cairo_rectangle(cairo, left, top, width, height);
    set_ink(cairo, box);
    cairo_fill(cairo);
    cairo_move_to(cairo, left + margin, top + height - margin);
    cairo_set_source_rgb(cairo, 1, 1, 1);
    cairo_show_text(cairo, json_string_value(valid));
    cairo_new_path(cairo);
    json_decref(valid);
}
