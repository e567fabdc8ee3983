/* What the editor's loop and its routes share. */
#pragma once

#include <pthread.h>

#include "pipeline/editor/clicks.h"
#include "pipeline/editor/runner.h"
#include "stages/outputs/track/result.h"
#include "stages/outputs/view/http.h"

typedef struct {
    const ps_run *run;
    ps_frame_store *store;
    const char *path;     /* of the saved clicks */
    pthread_mutex_t lock; /* of the rest, and of the start of a run */
    json_t *clicks;
    int64_t revision; /* rises with each change to the clicks */
    int64_t moves;    /* and with each that is more than a change of name */
    int64_t near;     /* a frame round which the paths are wanted first, or -1 */
    ps_bytes preview; /* those paths, as /preview gives them; or nothing */
    struct {
        enum { PS_JOB_NONE, PS_JOB_RUNS, PS_JOB_DONE, PS_JOB_FAILED } state;
        int64_t moves; /* of the clicks that it follows */
        ps_excerpt excerpt;
        ps_error failure;
    } job; /* the last run of the stages */
} ps_editor_state;

/* A copy of a job's results, which the next job leaves alone. Zero-initialise it. */
typedef struct {
    ps_run run; /* with targets of its own */
    ps_track_result result;
} ps_job_result;

void ps_job_result_free(ps_job_result *copy);
PS_SCOPE_STRUCT(ps_job_result, ps_job_result_free)

/* Call these under the lock. The first says whether the job is for the present clicks in the whole
 * clip, and the others need it to be for the present clicks. */
bool ps_job_is_whole(const ps_editor_state *state);
int ps_job_result_copy(const ps_editor_state *state, ps_job_result *copy, ps_error *error);
int ps_job_put_paths(const ps_editor_state *state, ps_bytes *out, ps_error *error);

/* Answers the page's requests; the context is the state. */
ps_http_handler ps_editor_answer;
