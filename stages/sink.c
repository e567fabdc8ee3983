/* The sink: writes each frame, then acknowledges it. Files are opened at the first frame, so a
 * run that fails to start leaves them as they were. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "media/writer.h"
#include "stages/sink/console.h"
#include "stages/sink/jsonl.h"
#include "stages/sink/overlay.h"
#include "stages/stage.h"

#define STILLS_PER_SECOND 2

typedef struct {
    ps_stage *stage;
    double started;
    ps_totals totals;
    /* A frame may be here before its colour, which takes another way. */
    ps_window frames, colours;
    bool ended, closed;
    FILE *jsonl;
    ps_writer *video;
    ps_overlay *overlay;
    ps_bytes line, keypoints, tracks, matches, canvas;
} sink;

static int fail_to_write(const sink *s, ps_error *error)
{
    const char *path = s->stage->run->jsonl;
    return PS_FAIL(error, "cannot write %s: %s", strcmp(path, "-") ? path : "standard output",
                   strerror(errno));
}

/* Writes what `line` holds, which at first includes the header. */
static int write_line(sink *s, ps_error *error)
{
    const ps_run *run = s->stage->run;
    PS_TRY(ps_bytes_status(&s->line, error));
    if (!s->jsonl && !(s->jsonl = strcmp(run->jsonl, "-") ? fopen(run->jsonl, "we") : stdout))
        return fail_to_write(s, error);
    if (fwrite(s->line.data, 1, s->line.size, s->jsonl) != s->line.size || fflush(s->jsonl))
        return fail_to_write(s, error);
    s->line.size = 0;
    return PS_OK;
}

static int write_picture(sink *s, const ps_output_frame *frame, const ps_packet *colour,
                         ps_error *error)
{
    const ps_frame_info *info = frame->info;
    const ps_run *run = s->stage->run;
    /* A reference image is no part of the footage, and must not set its size and rate. */
    if (run->reference == PS_REFERENCE_FIXED && frame->number == 0)
        return PS_OK;
    if (!s->video) {
        PS_TRY(ps_overlay_create(&s->overlay, run->config.matcher.track_gap, error));
        PS_TRY(ps_writer_open(&s->video, run->video, info->width, info->height,
                              info->still ? STILLS_PER_SECOND : info->rate, error));
    }
    const ptrdiff_t stride = 3 * (ptrdiff_t)info->width;
    PS_TRY(ps_packet_copy(colour, PS_SECTION_PIXELS, (size_t)stride * info->height, &s->canvas,
                          error));
    PS_TRY(ps_overlay_draw(s->overlay, frame,
                           &(ps_canvas){s->canvas.data, info->width, info->height}, error));
    return ps_writer_put(s->video, &(ps_image){s->canvas.data, info->width, info->height, stride},
                         error);
}

static int write_frame(sink *s, const ps_packet *packet, const ps_packet *colour, ps_error *error)
{
    ps_frame_info info;
    ps_output_frame frame = {.number = ps_packet_number(packet),
                             .info = &info,
                             .scored = s->stage->run->config.matcher.rbm_score,
                             .source = ps_packet_section(packet, PS_SECTION_SOURCE)};
    PS_TRY(ps_read_info(packet, &info, error));
    PS_TRY(ps_read_keypoints(packet, &info, &s->keypoints, &frame.keypoints, error));
    PS_TRY(ps_packet_copy(packet, PS_SECTION_TRACKS, info.keypoints * sizeof *frame.tracks,
                          &s->tracks, error));
    PS_TRY(ps_packet_copy(packet, PS_SECTION_MATCHES, info.matches * sizeof *frame.matches,
                          &s->matches, error));
    frame.tracks = (const void *)s->tracks.data;
    frame.matches = (const void *)s->matches.data;
    if (colour)
        PS_TRY(write_picture(s, &frame, colour, error));
    if (s->stage->run->jsonl) {
        ps_jsonl_frame(&s->line, &frame);
        PS_TRY(write_line(s, error));
    }
    s->totals.frames++;
    s->totals.expected = info.expected;
    s->totals.keypoints += info.keypoints;
    s->totals.matches += info.matches;
    return ps_socket_signal(s->stage->control, 0, PS_ACK, s->totals.frames, error);
}

static int write_ready_frames(sink *s, ps_error *error)
{
    int status = PS_OK;
    while (!status && ps_window_peek(&s->frames, s->frames.oldest) &&
           (!s->stage->run->video || ps_window_peek(&s->colours, s->frames.oldest))) {
        ps_packet *frame = ps_window_take(&s->frames), *colour = ps_window_take(&s->colours);
        status = write_frame(s, frame, colour, error);
        ps_packet_destroy(frame);
        ps_packet_destroy(colour);
    }
    return status;
}

static int take_report(sink *s, const ps_packet *packet, ps_error *error)
{
    ps_totals *totals = &s->totals;
    const uint8_t *data;
    PS_TRY(ps_packet_view(packet, PS_SECTION_INFO, sizeof totals->learner, &data, error));
    memcpy(&totals->learner, data, sizeof totals->learner);
    const bool matching = s->stage->run->matching;
    for (int kind = matching ? PS_STAGE_PAIR : 0; kind <= PS_STAGE_LEARN; kind++)
        totals->seconds[kind] = totals->learner.seconds[kind];
    if (!matching) {
        totals->frames = totals->learner.frames;
        totals->keypoints = totals->learner.keypoints;
        totals->damaged = totals->learner.damaged;
        s->ended = true;
    }
    return PS_OK;
}

static int close_outputs(sink *s, ps_error *error)
{
    const ps_run *run = s->stage->run;
    s->closed = true;
    if (s->video)
        PS_TRY(ps_writer_finish(s->video, error));
    if (run->jsonl) {
        ps_jsonl_end(&s->line, &s->totals);
        PS_TRY(write_line(s, error));
        FILE *file = s->jsonl;
        s->jsonl = NULL;
        if (file != stdout && fclose(file))
            return fail_to_write(s, error);
    }
    ps_stage_account(s->stage, PS_STAGE_SINK, s->totals.seconds);
    ps_console_summary(run, &s->totals);
    return ps_socket_signal(s->stage->control, 0, PS_ACK, s->totals.frames + 1, error);
}

static int on_packet(void *context, ps_packet **held, ps_frame_info *info, ps_error *error)
{
    sink *s = context;
    const ps_run *run = s->stage->run;
    ps_packet *packet = *held;
    const int kind = ps_packet_kind(packet);
    if (info) {
        s->ended |= kind == PS_END;
        s->totals.damaged = info->damaged;
        for (int stage = 0; stage <= PS_STAGE_MATCH; stage++)
            s->totals.seconds[stage] += info->seconds[stage];
    }
    if (kind == PS_REPORT) {
        PS_TRY(take_report(s, packet, error));
    } else if (kind == PS_FRAME || kind == PS_COLOUR) {
        *held = NULL;
        PS_TRY(ps_window_put(kind == PS_FRAME ? &s->frames : &s->colours, packet, error));
        PS_TRY(write_ready_frames(s, error));
    }
    s->totals.wall_seconds = ps_wall_seconds() - s->started;
    if (s->closed)
        return PS_OK;
    if (s->ended && !ps_window_peek(&s->frames, s->frames.oldest) &&
        (!run->learn_folder || s->totals.learner.final))
        return close_outputs(s, error);
    if (!run->quiet && !(s->jsonl == stdout && isatty(STDOUT_FILENO)))
        ps_console_progress(run, &s->totals);
    return PS_OK;
}

int ps_sink_main(ps_stage *stage, ps_error *error)
{
    sink s = {.stage = stage, .started = ps_wall_seconds()};
    if (stage->run->jsonl)
        ps_jsonl_header(&s.line, stage->run);
    const int status = ps_stage_serve(stage, on_packet, &s, error);
    /* What is still open here belongs to a run that has failed already. */
    if (s.video && !s.closed && !status)
        (void)ps_writer_finish(s.video, &(ps_error){0});
    if (s.jsonl && s.jsonl != stdout)
        (void)fclose(s.jsonl);
    ps_writer_destroy(s.video);
    ps_overlay_destroy(s.overlay);
    ps_window_clear(&s.frames);
    ps_window_clear(&s.colours);
    ps_bytes_free(&s.line);
    ps_bytes_free(&s.keypoints);
    ps_bytes_free(&s.tracks);
    ps_bytes_free(&s.matches);
    ps_bytes_free(&s.canvas);
    return status;
}
