/* --video: the footage with its tracks drawn on it. */
#include "media/writer.h"
#include "stages/outputs/annotator.h"

typedef struct {
    const char *path;
    int skipped; /* a reference image is no part of the footage */
    ps_writer *writer;
    ps_annotator *annotator;
    int64_t clip; /* of the last frame */
    double time;
    bool finished;
} video;

static int check(const char *target, const ps_run *run, ps_error *error)
{
    (void)run;
    return ps_writer_check(target, error);
}

static int open_output(void *self, const char *target, ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    video *v = self;
    *v = (video){target, .skipped = run->reference == PS_REFERENCE_FIXED, .clip = -1};
    return ps_annotator_create(&v->annotator, run->config.matcher.track_gap, error);
}

static int write_frame(void *self, const ps_output_frame *frame, const ps_totals *totals,
                       ps_error *error)
{
    video *v = self;
    const int64_t written = totals->frames - v->skipped;
    if (written < 0)
        return PS_OK;
    if (!v->writer)
        PS_TRY(ps_writer_open(&v->writer, v->path, totals->width, totals->height, totals->rate,
                              written, error));
    ps_image picture;
    PS_TRY(ps_annotator_draw(v->annotator, frame, &picture, error));
    const ps_bookmark *mark = &frame->info->mark;
    const double interval = mark->clip == v->clip ? mark->at.time - v->time : 0;
    v->clip = mark->clip;
    v->time = mark->at.time;
    return ps_writer_put(v->writer, &picture, interval, error);
}

static int finish(void *self, const ps_totals *totals, ps_error *error)
{
    video *v = self;
    const int64_t written = totals->frames - v->skipped;
    if (!v->writer && written > 0)
        PS_TRY(ps_writer_open(&v->writer, v->path, totals->width, totals->height, totals->rate,
                              written, error));
    v->finished = true;
    return v->writer ? ps_writer_finish(v->writer, false, error) : PS_OK;
}

static void close_output(void *self)
{
    video *v = self;
    /* Then the run has failed already. */
    if (v->writer && !v->finished)
        (void)ps_writer_finish(v->writer, true, &(ps_error){0});
    ps_writer_destroy(v->writer);
    ps_annotator_destroy(v->annotator);
}

const ps_output ps_video_output = {
    "video",
    "FILE",
    "write the footage with its tracks drawn on it",
    .needs = PS_NEEDS_COLOUR,
    .is_file = true,
    .size = sizeof(video),
    .open = open_output,
    .write = write_frame,
    .finish = finish,
    .close = close_output,
    .check = check,
};
