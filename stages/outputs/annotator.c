/* A keypoint is a ring whose size follows its scale. One that continues a track is coloured by
 * the track's age, from amber to cyan, and trails its last places; the others are faint white.
 * A followed target is magenta, with its number; while it is hidden, it is faint and says so. */
#include "stages/outputs/annotator.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "matchers/id_table.h"
#include "media/canvas.h"

enum { TRAIL_POINTS = 8, OLD_AGE = 24, LABEL_HEIGHT = 15 /* in widths of the pen */ };

typedef struct {
    int64_t track, last_frame;
    int age;                       /* sightings */
    ps_point points[TRAIL_POINTS]; /* newest first */
} trail;

struct ps_annotator {
    int track_gap;
    ps_canvas *canvas;
    trail *trails;
    ps_id_table ids; /* of the trails */
    size_t count, capacity;
};

int ps_annotator_create(ps_annotator **annotator, int track_gap, ps_error *error)
{
    if (!(*annotator = ps_alloc(1, sizeof **annotator)))
        return PS_NO_MEMORY(error);
    (*annotator)->track_gap = track_gap;
    return PS_OK;
}

void ps_annotator_destroy(ps_annotator *annotator)
{
    if (!annotator)
        return;
    ps_canvas_destroy(annotator->canvas);
    ps_id_table_free(&annotator->ids);
    free(annotator->trails);
    free(annotator);
}

static void draw_trail(ps_canvas *canvas, const trail *t, float sigma, float pen, float longest)
{
    const float radius = ps_clampf(sigma, 1.8f * pen, 8 * pen);
    if (t->age == 1) {
        ps_draw_ring(canvas, t->points[0], radius, pen, (ps_ink){{255, 255, 255}, 0.4f});
        return;
    }
    const float old = fminf((float)t->age / OLD_AGE, 1);
    ps_ink ink = {{(uint8_t)(255 * fminf(1, 2 - 2 * old)), (uint8_t)(170 + 85 * fminf(1, 2 * old)),
                   (uint8_t)(255 * old * old)},
                  0.95f};
    ps_draw_ring(canvas, t->points[0], radius, pen, ink);
    /* In fast motion whole trails would hide the picture. In slow motion most of their corners
     * would not show, and each takes time. */
    ps_point line[TRAIL_POINTS] = {t->points[0]};
    int count = 1;
    for (int k = 1, last = PS_MIN(t->age, TRAIL_POINTS) - 1; k <= last && longest > 0; k++) {
        const ps_point from = line[count - 1],
                       by = {t->points[k].x - from.x, t->points[k].y - from.y};
        const float length = hypotf(by.x, by.y), share = length > longest ? longest / length : 1;
        if (length < (k < last ? 8 : 2) * pen)
            continue;
        line[count++] = (ps_point){from.x + share * by.x, from.y + share * by.y};
        longest -= length;
    }
    ink.opacity = 0.5f;
    ps_draw_line(canvas, line, count, pen, ink);
}

static void draw_outline(ps_canvas *canvas, const ps_followed *target, float size, float pen,
                         ps_ink ink)
{
    static const ps_point arms[4] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    const ps_point *corner = target->corners, centre = target->centre;
    if (target->is_box) { /* twice along the first side, so that every corner is joined */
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

static void draw_target(ps_canvas *canvas, const ps_followed *target, int id, float pen)
{
    const float size = 7 * pen, opacity = target->visible ? 1 : 0.4f,
                height = roundf(LABEL_HEIGHT * pen);
    const ps_ink ink = {{255, 40, 255}, opacity};
    draw_outline(canvas, target, size, 4 * pen, (ps_ink){{0, 0, 0}, 0.6f * opacity});
    draw_outline(canvas, target, size, 2 * pen, ink);
    char text[32];
    (void)snprintf(text, sizeof text, target->visible ? "%d" : "%d hidden", id);
    const ps_point at = target->is_box
                            ? target->corners[0]
                            : (ps_point){target->centre.x + size, target->centre.y - size};
    /* Below the counts, wherever the target has gone. */
    ps_draw_label(canvas, (ps_point){at.x, fmaxf(at.y - height, height)}, height, text, ink);
}

static void draw_counts(ps_canvas *canvas, const ps_output_frame *frame, float pen)
{
    const ps_frame_info *info = frame->info;
    char text[128];
    (void)snprintf(text, sizeof text, "frame %-5" PRId64 " points %-5d matches %-5d model %" PRId64,
                   frame->number, info->keypoints, info->matches, info->model);
    ps_draw_label(canvas, (ps_point){0, 0}, roundf(LABEL_HEIGHT * pen), text,
                  (ps_ink){{0, 0, 0}, 0.7f});
}

int ps_annotator_draw(ps_annotator *annotator, const ps_output_frame *frame, ps_image *rgb,
                      ps_error *error)
{
    const size_t known = annotator->count;
    if (!ps_grow(&annotator->trails, &annotator->capacity, known + frame->info->keypoints,
                 sizeof(trail)))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_id_table_build(&annotator->ids, &annotator->trails->track, sizeof(trail), (int)known,
                             error));
    const ps_image *footage = &frame->colour;
    PS_TRY(ps_canvas_start(&annotator->canvas, footage->width, footage->height, error));
    ps_canvas *canvas = annotator->canvas;
    ps_draw_picture(canvas, footage, 0);
    const float size = (float)PS_MAX(footage->width, footage->height), pen = fmaxf(1, size / 1000);
    for (int j = 0; j < frame->info->keypoints; j++) {
        const int found = ps_id_table_find(&annotator->ids, frame->tracks[j]);
        trail *t = &annotator->trails[found < 0 ? annotator->count++ : (size_t)found];
        if (found < 0)
            *t = (trail){.track = frame->tracks[j]};
        memmove(t->points + 1, t->points, sizeof t->points - sizeof *t->points);
        t->points[0] = (ps_point){frame->keypoints[j].x, frame->keypoints[j].y};
        t->age = PS_MIN(t->age + 1, OLD_AGE);
        t->last_frame = frame->number;
        draw_trail(canvas, t, frame->keypoints[j].sigma, pen, size / 20);
    }
    size_t kept = 0;
    for (size_t i = 0; i < annotator->count; i++)
        if (frame->number - annotator->trails[i].last_frame <= annotator->track_gap)
            annotator->trails[kept++] = annotator->trails[i];
    annotator->count = kept;
    for (int i = 0; i < frame->followed_count; i++)
        if (frame->followed[i].started)
            draw_target(canvas, &frame->followed[i], i, pen);
    draw_counts(canvas, frame, pen);
    return ps_canvas_finish(canvas, rgb, error);
}
