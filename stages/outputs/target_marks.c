/* A target is magenta, with its name; while it is hidden, it is faint and says so. The points of a
 * grid, and all points if there are many, would hide the picture like that. Each of those is a dot
 * of its own colour, and is not drawn while it is hidden. */
#include "stages/outputs/target_marks.h"

#include <stdio.h>
#include <string.h>

#include "core/memory.h"

enum { TRAIL_POINTS = 24, SHORT_TRAIL = 6, MOST_NAMED = 40, MOST_TRAILED = 1000 };

struct ps_target_trail {
    int count;                     /* since it was last hidden */
    ps_point points[TRAIL_POINTS]; /* newest first */
};

void ps_target_marks_free(ps_target_marks *marks)
{
    free(marks->trails);
}

static void draw_outline(ps_canvas *canvas, const ps_followed *target, float size, float pen,
                         ps_ink ink)
{
    static const ps_point arms[4] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    const ps_point *corner = target->corners, centre = target->centre;
    if (target->kind != PS_POINT) { /* twice along the first side, so that every corner is joined */
        ps_draw_line(canvas,
                     (ps_point[]){corner[0], corner[1], corner[2], corner[3], corner[0], corner[1]},
                     6, pen, ink);
        return;
    }
    ps_draw_ring(canvas, centre, size, pen, ink);
    for (const ps_point *arm = arms; arm < arms + 4; arm++) {
        const ps_point ends[] = {
            {centre.x + 0.5f * size * arm->x, centre.y + 0.5f * size * arm->y},
            {centre.x + 1.5f * size * arm->x, centre.y + 1.5f * size * arm->y}};
        ps_draw_line(canvas, ends, 2, pen, ink);
    }
}

static void draw_named(ps_canvas *canvas, const ps_followed *target, const char *name,
                       const struct ps_target_trail *trail, float pen)
{
    const bool visible = ps_is_visible(target);
    const float size = 7 * pen, opacity = visible ? 1 : 0.4f, height = ps_label_height(pen);
    const ps_ink ink = {{255, 40, 255}, opacity};
    ps_draw_line(canvas, trail->points, trail->count, 2 * pen, (ps_ink){{255, 150, 255}, 0.7f});
    draw_outline(canvas, target, size, 4 * pen, (ps_ink){{0, 0, 0}, 0.6f * opacity});
    draw_outline(canvas, target, size, 2 * pen, ink);
    char text[PS_MAX_NAME + 16];
    (void)snprintf(text, sizeof text, visible ? "%s" : "%s hidden", name);
    const ps_point at = target->kind != PS_POINT
                            ? target->corners[0]
                            : (ps_point){target->centre.x + size, target->centre.y - size};
    /* Below the counts, wherever the target has gone. */
    ps_draw_label(canvas, (ps_point){at.x, fmaxf(at.y - height, height)}, height, text, ink);
}

/* `hue` goes from red at 0 to violet at 1. */
static void draw_dot(ps_canvas *canvas, const struct ps_target_trail *trail, float hue,
                     bool crowded, float pen)
{
    ps_ink ink = {.opacity = 0.6f};
    for (int k = 0; k < 3; k++)
        ink.rgb[k] =
            (uint8_t)(255 * ps_clampf(0.55f + 0.7f * cosf(5 * hue - 2.1f * (float)k), 0, 1));
    ps_draw_line(canvas, trail->points, crowded ? 0 : PS_MIN(trail->count, SHORT_TRAIL), pen, ink);
    ink.opacity = 1;
    const float radius = (crowded ? 0.8f : 1.5f) * pen;
    ps_draw_ring(canvas, trail->points[0], radius, 2 * radius, ink);
}

int ps_draw_targets(ps_target_marks *marks, ps_canvas *canvas, const ps_target_list *list,
                    const ps_followed *followed, float pen, ps_error *error)
{
    if (!marks->trails && !(marks->trails = ps_alloc((size_t)list->count, sizeof *marks->trails)))
        return PS_NO_MEMORY(error);
    int chosen = 0;
    for (int id = 0; id < list->count; id++)
        chosen += !list->targets[id].first.relative;
    /* From the last, so that a grid, which is added last, lies under the others. */
    for (int id = list->count - 1; id >= 0; id--) {
        struct ps_target_trail *trail = &marks->trails[id];
        const ps_followed *target = &followed[id];
        memmove(trail->points + 1, trail->points, sizeof trail->points - sizeof *trail->points);
        trail->points[0] = target->centre;
        trail->count = ps_is_visible(target) ? PS_MIN(trail->count + 1, TRAIL_POINTS) : 0;
        char room[16];
        if (target->kind == PS_POINT && (chosen > MOST_NAMED || list->targets[id].first.relative)) {
            if (trail->count)
                draw_dot(canvas, trail, (float)id / (float)list->count, list->count > MOST_TRAILED,
                         pen);
        } else if (target->started) {
            draw_named(canvas, target, ps_target_label(list, id, room), trail, pen);
        }
    }
    return PS_OK;
}
