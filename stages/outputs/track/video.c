/* track --video: the footage, read once more, with the targets alone drawn on it. */
#include <inttypes.h>

#include "core/interrupts.h"
#include "media/writer.h"
#include "stages/outputs/target_marks.h"
#include "stages/outputs/track/result.h"
#include "stages/runtime/terminal.h"

typedef struct {
    ps_playlist *playlist;
    ps_writer *writer;
    ps_canvas *canvas;
    ps_target_marks marks;
} video;

static int add_frame(video *v, const ps_track_result *r, int64_t number, ps_error *error)
{
    ps_playlist_frame frame;
    ps_image picture;
    const int got = ps_playlist_next(v->playlist, &frame, error);
    PS_TRY(got ? got : PS_FAIL(error, "the input has changed since it was first read"));
    PS_TRY(ps_reader_rgb(frame.reader, &picture, error));
    PS_TRY(ps_canvas_start(&v->canvas, picture.width, picture.height, error));
    ps_draw_picture(v->canvas, &picture, 0);
    PS_TRY(ps_draw_targets(&v->marks, v->canvas, &r->run->targets, ps_track_result_frame(r, number),
                           ps_pen_for(&picture), error));
    PS_TRY(ps_canvas_finish(v->canvas, &picture, error));
    const ps_clip_frame_info *about = &r->about[number];
    const bool follows = number && about[-1].input == about->input;
    return ps_writer_put(v->writer, &picture, follows ? about->time - about[-1].time : 0, error);
}

static int write_all(video *v, const ps_track_result *r, const char *path, ps_error *error)
{
    const ps_run *run = r->run;
    const ps_playlist_setup setup = {&run->inputs, .how.config = &run->config.source};
    PS_TRY(ps_playlist_open(&v->playlist, &setup, error));
    PS_TRY(ps_writer_open(&v->writer, path, r->totals.width, r->totals.height, r->totals.rate, 0,
                          error));
    int64_t number = 0;
    for (; number < r->frames && !(number && ps_is_interrupted()); number++) {
        PS_TRY(add_frame(v, r, number, error));
        if (!run->quiet)
            ps_show_progress("video: frame %" PRId64 "/%" PRId64, number + 1, r->frames);
    }
    if (number < r->frames)
        ps_say("patchstream: warning: %s has only the first %" PRId64 " frames\n", path, number);
    return ps_writer_finish(v->writer, false, error);
}

int ps_track_write_video(const ps_track_result *result, const char *path, ps_error *error)
{
    video v = {0};
    const int status = result->frames ? write_all(&v, result, path, error) : PS_OK;
    ps_playlist_close(v.playlist);
    ps_writer_destroy(v.writer);
    ps_canvas_destroy(v.canvas);
    ps_target_marks_free(&v.marks);
    return status;
}
