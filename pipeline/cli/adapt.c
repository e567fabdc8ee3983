/* track --adapt. A process that has decoded a photograph, or has started threads, must not fork the
 * stages, so a child does the learning and leaves the model in a memory file. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "media/clip.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

/* What the child leaves for its parent. */
typedef struct {
    ps_error error;
    int updates;
    size_t size; /* of the model */
} outcome;

static int read_clip(const ps_run *run, ps_clip *clip, ps_adapter *adapter, ps_error *error)
{
    for (int64_t number; (number = ps_adapter_next(adapter)) >= 0;) {
        ps_playlist_frame frame;
        ps_image rgb;
        int got;
        PS_TRY(got = ps_clip_frame(clip, number, &frame, error));
        if (got)
            PS_TRY(ps_reader_rgb(frame.reader, &rgb, error));
        PS_TRY(ps_adapter_push(adapter, got ? &rgb : NULL, 3, error));
        if (!run->quiet)
            ps_show_progress("adapting: frame %lld", (long long)number);
    }
    return PS_OK;
}

static int learn(const ps_run *run, int file, outcome *result)
{
    ps_error *error = &result->error;
    const ps_adapter_setup setup =
        ps_adapter_setup_for(&run->config, run->models.dense, &run->targets);
    const ps_playlist_setup inputs = {&run->inputs, {.config = &run->config.source}, .lanes = 1};
    PS_SCOPED(ps_adapter) *adapter = NULL;
    ps_clip *clip;
    PS_TRY(ps_adapter_create(&adapter, &setup, error));
    PS_TRY(ps_clip_open(&clip, &inputs, run->frames, error));
    int status = read_clip(run, clip, adapter, error);
    ps_clip_close(clip);
    while (status >= 0 && (status = ps_adapter_update(adapter, error)) > 0) {
        result->updates++;
        if (!run->quiet)
            ps_show_progress("adapting: update %d/%d", result->updates, setup.config.updates);
    }
    PS_TRY(status);
    PS_SCOPED(ps_bytes) model = {0};
    PS_TRY(ps_dense_model_encode(setup.model, &model, error));
    PS_TRY(ps_memory_file_write(file, 0, (ps_span){model.data, model.size}, error));
    result->size = model.size;
    return PS_OK;
}

static int learn_in_a_child(ps_run *run, int file, outcome *result, ps_error *error)
{
    const pid_t parent = getpid(), child = fork();
    if (child < 0)
        return PS_FAIL(error, "cannot start a process: %s", strerror(errno));
    if (!child)
        _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || learn(run, file, result));
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (!result->size)
        return PS_FAIL(error, "%s",
                       *result->error.message ? result->error.message
                                              : "the process that adapts to the clip has died");
    if (!result->updates)
        ps_warn("nothing in the clip could be followed to learn from, so --adapt has no effect");
    else if (!run->quiet)
        ps_say("adapted      in %d updates\n", result->updates);
    void *bytes;
    PS_TRY(ps_memory_file_map(file, result->size, &bytes, error));
    ps_dense_model_destroy(run->models.dense);
    run->models.dense = NULL;
    const int status = ps_dense_model_decode(&run->models.dense, bytes, result->size, error);
    ps_shared_free(bytes, result->size);
    return status;
}

int ps_adapt_to_clip(ps_run *run, ps_error *error)
{
    const int file = ps_memory_file_create(error);
    PS_TRY(file);
    outcome *result = ps_shared_alloc(sizeof *result);
    const int status = result ? learn_in_a_child(run, file, result, error) : PS_NO_MEMORY(error);
    ps_shared_free(result, sizeof *result);
    close(file);
    return status;
}
