#include "stages/outputs/track/result.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "matchers/targets/passes.h"
#include "stages/runtime/shared.h"

static size_t size_of_rows(const ps_track_result *r)
{
    return r->totals.frames * ps_target_row_size(&r->run->targets) * sizeof *r->rows;
}

typedef int memory_getter(int file, size_t size, void **bytes, ps_error *error);

static int join(ps_track_result *r, const ps_run *run, memory_getter *get, ps_error *error)
{
    ps_progress *progress = &run->shared->progress;
    *r = (ps_track_result){.run = run};
    for (long long seen = -1; seen != progress->current;) {
        seen = progress->current;
        r->totals = ps_progress_current(progress)->totals;
    }
    r->frames = r->totals.frames - r->totals.returned;
    PS_ALLOC(r->followed, run->targets.count, error);
    PS_TRY(get(run->clip_frames, r->frames * sizeof *r->about, (void **)&r->about, error));
    PS_TRY(get(run->target_rows, size_of_rows(r), (void **)&r->rows, error));
    return ps_join_passes(&run->targets, r->rows, r->totals.frames, r->frames,
                          sqrtf((float)r->totals.width * (float)r->totals.height), error);
}

int ps_track_result_open(ps_track_result *r, const ps_run *run, ps_error *error)
{
    return join(r, run, ps_memory_file_map, error);
}

int ps_track_result_copy(ps_track_result *r, const ps_run *run, ps_error *error)
{
    return join(r, run, ps_memory_file_copy, error);
}

void ps_track_result_close(ps_track_result *r)
{
    ps_shared_free((void *)r->about, r->frames * sizeof *r->about);
    ps_shared_free(r->rows, size_of_rows(r));
    free(r->followed);
}

const ps_followed *ps_track_result_frame(const ps_track_result *r, int64_t frame)
{
    const ps_target_list *list = &r->run->targets;
    ps_target_row_read(list, r->rows + frame * ps_target_row_size(list), r->followed);
    return r->followed;
}

const ps_track_output ps_track_outputs[] = {{ps_track_write_csv, "tracks.csv"},
                                            {ps_track_write_npz, "tracks.npz"},
                                            {ps_track_write_blender, "tracks.py"},
                                            {ps_track_write_jsonl, "tracks.jsonl"},
                                            {ps_track_write_video, "tracks.mp4"}};

int ps_track_write_all(const ps_track_result *r, const char *const paths[PS_TRACK_OUTPUTS],
                       ps_error *error)
{
    int status = PS_OK;
    for (int i = 0; i < PS_TRACK_OUTPUTS; i++)
        if (paths[i] && ps_track_outputs[i].write(r, paths[i], status ? &(ps_error){0} : error))
            status = PS_FAILED;
    return status;
}

int ps_track_write_text(const ps_track_result *r, const char *path, ps_track_text *put,
                        ps_error *error)
{
    const bool is_file = strcmp(path, "-") != 0;
    /* A pipe may wait for ever for its reader, so signals must be able to end that. */
    sigset_t blocked, none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, !is_file || ps_file_may_never_end(path) ? &none : NULL, &blocked);
    const int file =
        is_file ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : dup(STDOUT_FILENO);
    ps_bytes text = {0};
    bool written = file >= 0;
    for (int64_t frame = -1; written && !text.failed && frame <= r->frames; frame++) {
        text.size = 0;
        put(&text, r, frame);
        written = text.failed || ps_write_all(file, text.data, text.size);
    }
    written &= file >= 0 && !close(file);
    const int status = written ? ps_bytes_status(&text, error)
                               : PS_FAIL(error, "cannot write %s: %s",
                                         is_file ? path : "standard output", strerror(errno));
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    ps_bytes_free(&text);
    return status;
}
