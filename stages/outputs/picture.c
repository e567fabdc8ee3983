/* --picture: the last frame, to the right of its reference. Both ends of each match get a ring
 * whose hue says where the first end is, and some of the matches get a line too. */
#include <string.h>

#include "media/canvas.h"
#include "media/still.h"
#include "stages/outputs/output.h"
#include "stages/runtime/terminal.h"

enum { MAX_LINES = 60 }; /* more would hide the frames */

typedef struct {
    int64_t number; /* or -1 */
    int width, height;
    ps_bytes rgb, keypoints;
} held_frame;

typedef struct {
    const char *path;
    held_frame reference, last;
    int64_t wanted; /* the last frame's reference, or -1 */
    ps_bytes matches;
} picture;

static int check(const char *target, const ps_run *run, ps_error *error)
{
    (void)run;
    if (ps_path_ends_in(target, "png") || ps_path_ends_in(target, "jpg") ||
        ps_path_ends_in(target, "jpeg"))
        return PS_OK;
    return PS_REFUSE(error, "--picture writes a .png or a .jpg file, not %s", target);
}

static int open_output(void *self, const char *target, ps_stage *stage, ps_error *error)
{
    (void)stage;
    (void)error;
    *(picture *)self = (picture){target, .reference.number = -1, .last.number = -1, .wanted = -1};
    return PS_OK;
}

static int write_frame(void *self, const ps_output_frame *frame, const ps_totals *totals,
                       ps_error *error)
{
    (void)totals;
    picture *p = self;
    const ps_image *colour = &frame->colour;
    if ((p->wanted = frame->info->reference) == p->last.number) {
        const held_frame spare = p->reference;
        p->reference = p->last;
        p->last = spare;
    }
    held_frame *last = &p->last;
    last->number = frame->number;
    last->width = colour->width;
    last->height = colour->height;
    last->rgb.size = last->keypoints.size = p->matches.size = 0;
    for (int y = 0; y < colour->height; y++)
        ps_bytes_append(&last->rgb, colour->pixels + y * colour->stride, 3 * (size_t)colour->width);
    ps_bytes_append(&last->keypoints, frame->keypoints,
                    frame->info->keypoints * sizeof(ps_keypoint));
    ps_bytes_append(&p->matches, frame->matches, frame->info->matches * sizeof(ps_match));
    return last->rgb.failed || last->keypoints.failed || p->matches.failed ? PS_NO_MEMORY(error)
                                                                           : PS_OK;
}

static void paste(ps_canvas *canvas, const held_frame *frame, int left)
{
    ps_draw_picture(
        canvas,
        &(ps_image){frame->rgb.data, frame->width, frame->height, 3 * (ptrdiff_t)frame->width},
        left);
}

/* The colour wheel, laid over the frame. */
static ps_ink ink_at(const held_frame *frame, ps_point point)
{
    const float hue =
        atan2f(point.y / (float)frame->height - 0.5f, point.x / (float)frame->width - 0.5f);
    ps_ink ink = {.opacity = 0.9f};
    for (int c = 0; c < 3; c++)
        ink.rgb[c] = (uint8_t)ps_clampf(160 + 200 * cosf(hue - (float)c * 2 * PS_PI / 3), 0, 255);
    return ink;
}

static int draw(const picture *p, ps_canvas *canvas, float pen, ps_error *error)
{
    const ps_match *matches = (const void *)p->matches.data;
    const ps_keypoint *first = (const void *)p->reference.keypoints.data,
                      *second = (const void *)p->last.keypoints.data;
    const int count = (int)(p->matches.size / sizeof *matches),
              every = (count + MAX_LINES - 1) / MAX_LINES;
    paste(canvas, &p->reference, 0);
    paste(canvas, &p->last, p->reference.width);
    for (int k = 0; k < count; k++) {
        const size_t i = (size_t)matches[k].i, j = (size_t)matches[k].j;
        if (i >= p->reference.keypoints.size / sizeof *first ||
            j >= p->last.keypoints.size / sizeof *second)
            return PS_FAIL(error, "a match names a keypoint that its frame does not have");
        const ps_point from = {first[i].x, first[i].y},
                       to = {second[j].x + (float)p->reference.width, second[j].y};
        const ps_ink ink = ink_at(&p->reference, from);
        ps_draw_ring(canvas, from, 2 * pen, 1.3f * pen, ink);
        ps_draw_ring(canvas, to, 2 * pen, 1.3f * pen, ink);
        if (k % every == 0)
            ps_draw_line(canvas, (ps_point[]){from, to}, 2, 0.8f * pen, ink);
    }
    return PS_OK;
}

static int save(const picture *p, ps_canvas *canvas, ps_error *error)
{
    ps_image image;
    PS_TRY(ps_canvas_finish(canvas, &image, error));
    PS_SCOPED(ps_bytes) file = {0};
    (ps_path_ends_in(p->path, "png") ? ps_put_png : ps_put_jpeg)(&file, &image);
    if (file.failed)
        return PS_FAIL(error, "cannot encode %s, of %dx%d pixels", p->path, image.width,
                       image.height);
    return ps_file_save(p->path, &file, error);
}

/* The other outputs are whole, so a missing picture does not fail the run. */
static int finish(void *self, const ps_totals *totals, ps_error *error)
{
    const picture *p = self;
    if (p->wanted < 0 || p->wanted != p->reference.number) {
        ps_warn(p->wanted < 0 && (p->last.number >= 0 || !totals->frames)
                    ? "--picture was not written, since the last frame has no reference"
                    : "--picture was not written, since the sink lost its frames in a restart");
        return PS_OK;
    }
    const int width = p->reference.width + p->last.width,
              height = PS_MAX(p->reference.height, p->last.height);
    ps_canvas *canvas = NULL;
    const bool failed = ps_canvas_start(&canvas, width, height, error) ||
                        draw(p, canvas, fmaxf(1, (float)PS_MAX(width, height) / 1200), error) ||
                        save(p, canvas, error);
    ps_canvas_destroy(canvas);
    return failed ? PS_FAILED : PS_OK;
}

static void close_output(void *self)
{
    picture *p = self;
    ps_bytes_free(&p->reference.rgb);
    ps_bytes_free(&p->reference.keypoints);
    ps_bytes_free(&p->last.rgb);
    ps_bytes_free(&p->last.keypoints);
    ps_bytes_free(&p->matches);
}

const ps_output ps_picture_output = {
    "picture",
    "FILE",
    "draw the last frame's matches beside its reference; PNG or JPEG",
    .needs = PS_NEEDS_COLOUR,
    .is_file = true,
    .size = sizeof(picture),
    .open = open_output,
    .write = write_frame,
    .finish = finish,
    .close = close_output,
    .check = check,
};
