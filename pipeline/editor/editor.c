/* Targets influence each other, so after each change all of them are tracked again through the
 * whole clip, by the stages of the command. A download is then what the command would write. In a
 * long clip that run is slow to come to the change, so a short one round it goes first, as a
 * preview. */
#include "pipeline/editor/editor.h"

#include "core/clock.h"
#include "core/interrupts.h"
#include "pipeline/editor/state.h"
#include "stages/runtime/shared.h"
#include "stages/runtime/terminal.h"

enum { PREVIEW_REACH = 45 }; /* frames on each side of a change */
#define TICK_SECONDS 0.02

/* No frames, if a preview would not be much quicker than the whole, or has nothing to follow. */
static ps_excerpt excerpt_to_preview(const ps_editor_state *s)
{
    const int64_t frames = ps_frame_store_tell(s->store).frames;
    if (s->near < 0 || s->near >= frames || frames <= 4 * PREVIEW_REACH)
        return (ps_excerpt){0};
    const int64_t first = PS_MAX(s->near - PREVIEW_REACH, 0),
                  count = PS_MIN(s->near + PREVIEW_REACH + 1, frames) - first;
    ps_stored_frame frame;
    ps_error error;
    PS_SCOPED(ps_target_list) list = {0};
    return ps_frame_store_find(s->store, first, &frame, &error) ||
                   ps_clicks_to_list(s->clicks, first, count, NULL, &list, &error) || !list.count
               ? (ps_excerpt){0}
               : (ps_excerpt){first, count, frame.mark};
}

static int watch_job(ps_editor_state *s, ps_runner *runner, ps_error *error)
{
    const bool wanted = s->job.moves == s->moves;
    int status;
    const int ended = ps_runner_poll(runner, &status, error);
    if (!ended && !wanted)
        ps_runner_interrupt(runner);
    if (ended <= 0)
        return ended;
    s->job.failure = *error;
    s->job.state = !wanted || s->run->shared->draining ? PS_JOB_NONE
                   : status                            ? PS_JOB_FAILED
                                                       : PS_JOB_DONE;
    return s->job.state == PS_JOB_DONE && s->job.excerpt.frames
               ? ps_job_put_paths(s, &s->preview, error)
               : PS_OK;
}

/* Call it under the lock. */
static int advance(ps_editor_state *s, ps_runner *runner, ps_error *error)
{
    if (s->job.state == PS_JOB_RUNS)
        return watch_job(s, runner, error);
    if (ps_job_is_whole(s) || !json_array_size(s->clicks))
        return PS_OK;
    s->job.state = PS_JOB_RUNS;
    s->job.moves = s->moves;
    s->job.excerpt = excerpt_to_preview(s);
    s->near = -1;
    return ps_runner_start(runner, s->clicks, &s->job.excerpt, error);
}

static int serve(ps_editor_state *s, ps_runner *runner, int port, ps_error *error)
{
    const ps_playlist_setup setup = {&s->run->inputs, .how.config = &s->run->config.source};
    PS_TRY(ps_frame_store_open(&s->store, &setup, s->run->frames, error));
    PS_TRY(ps_clicks_load(&s->clicks, s->path, s->run, s->store, error));
    ps_http *server;
    ps_http_address page = {.port = port};
    PS_TRY(ps_http_start(&server, &page, PS_HTTP_CONCURRENT, ps_editor_answer, s, error));
    ps_say("Edit at http://127.0.0.1:%d/%s/\n", page.port, page.secret);
    if (!s->run->quiet)
        ps_say("Each change is saved in %s. Ctrl-C ends the editor.\n", s->path);
    int status = PS_OK;
    for (; !status && !ps_is_interrupted(); ps_sleep(TICK_SECONDS)) {
        pthread_mutex_lock(&s->lock);
        status = advance(s, runner, error);
        pthread_mutex_unlock(&s->lock);
    }
    ps_http_stop(server);
    ps_forget_interrupts();
    return status;
}

static int write_outputs(ps_editor_state *s, const char *const paths[PS_TRACK_OUTPUTS],
                         ps_error *error)
{
    bool any = false;
    for (int i = 0; i < PS_TRACK_OUTPUTS; i++)
        any |= paths[i] != NULL;
    if (!any)
        return PS_OK;
    if (!ps_job_is_whole(s) || s->job.state != PS_JOB_DONE)
        return PS_FAIL(error, "no output is written, since %s",
                       json_array_size(s->clicks)
                           ? "the targets were not tracked to the end; the same command goes on "
                             "with them"
                           : "there are no targets");
    PS_SCOPED(ps_job_result) copy = {0};
    PS_TRY(ps_job_result_copy(s, &copy, error));
    copy.run.quiet = s->run->quiet;
    return ps_track_write_all(&copy.result, paths, error);
}

int ps_edit(const ps_run *run, int port, const char *saved,
            const char *const outputs[PS_TRACK_OUTPUTS], ps_error *error)
{
    ps_editor_state s = {run, .path = saved, .lock = PTHREAD_MUTEX_INITIALIZER, .near = -1};
    ps_runner *runner;
    PS_TRY(ps_runner_create(&runner, run, error));
    int status = serve(&s, runner, port, error);
    ps_runner_destroy(runner);
    ps_frame_store_close(s.store);
    if (!status)
        status = write_outputs(&s, outputs, error);
    json_decref(s.clicks);
    ps_bytes_free(&s.preview);
    return status;
}
