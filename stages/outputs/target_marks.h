/* Draws targets on the footage, with their names and trails. */
#pragma once

#include "matchers/targets/list.h"
#include "media/canvas.h"

/* Zero-initialise it. */
typedef struct {
    struct ps_target_trail *trails;
} ps_target_marks;

void ps_target_marks_free(ps_target_marks *marks);

/* Frames come in order, with one list. `pen` is the width of a thin line, in pixels. */
int ps_draw_targets(ps_target_marks *marks, ps_canvas *canvas, const ps_target_list *list,
                    const ps_followed *followed, float pen, ps_error *error);

static inline float ps_pen_for(const ps_image *picture)
{
    return fmaxf(1, (float)PS_MAX(picture->width, picture->height) / 1000);
}

static inline float ps_label_height(float pen)
{
    return roundf(15 * pen);
}
