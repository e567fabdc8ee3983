/* A keypoint is a ring whose size follows its scale. One that continues a track is coloured by
 * the track's age, from amber to cyan, and trails its last places; the others are faint white.
 * Where there are targets, keypoints are only faint dots, so that the targets stand out. */
#include "stages/outputs/annotator.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "matchers/id_table.h"
#include "stages/outputs/target_marks.h"

enum { TRAIL_POINTS = 8, OLD_AGE = 24 };

typedef struct {
    int64_t track, last_frame;
    int age;                       /* sightings */
    ps_point points[TRAIL_POINTS]; /* newest first */
} trail;

struct ps_annotator {
    int track_gap;
    ps_canvas *canvas;
    ps_target_marks targets;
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
    ps_target_marks_free(&annotator->targets);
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

static void draw_counts(ps_canvas *canvas, const ps_output_frame *frame, float pen)
{
    const ps_frame_info *info = frame->info;
    char text[128];
    (void)snprintf(text, sizeof text, "frame %-5" PRId64 " points %-5d matches %-5d model %" PRId64,
                   frame->number, info->keypoints, info->matches, info->model);
    ps_draw_label(canvas, (ps_point){0, 0}, ps_label_height(pen), text, (ps_ink){{0, 0, 0}, 0.7f});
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
    const float size = (float)PS_MAX(footage->width, footage->height), pen = ps_pen_for(footage);
    for (int j = 0; j < frame->info->keypoints; j++) {
        const int found = ps_id_table_find(&annotator->ids, frame->tracks[j]);
        trail *t = &annotator->trails[found < 0 ? annotator->count++ : (size_t)found];
        if (found < 0)
            *t = (trail){.track = frame->tracks[j]};
        memmove(t->points + 1, t->points, sizeof t->points - sizeof *t->points);
        t->points[0] = (ps_point){frame->keypoints[j].x, frame->keypoints[j].y};
        t->age = PS_MIN(t->age + 1, OLD_AGE);
        t->last_frame = frame->number;
        if (frame->targets->count)
            ps_draw_ring(canvas, t->points[0], pen / 2, pen, (ps_ink){{160, 255, 255}, 0.5f});
        else
            draw_trail(canvas, t, frame->keypoints[j].sigma, pen, size / 20);
    }
    size_t kept = 0;
    for (size_t i = 0; i < annotator->count; i++)
        if (frame->number - annotator->trails[i].last_frame <= annotator->track_gap)
            annotator->trails[kept++] = annotator->trails[i];
    annotator->count = kept;
    PS_TRY(
        ps_draw_targets(&annotator->targets, canvas, frame->targets, frame->followed, pen, error));
    draw_counts(canvas, frame, pen);
    return ps_canvas_finish(canvas, rgb, error);
}
