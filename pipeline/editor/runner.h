/* A process that supervises runs of `track` for the editor, one at a time. The editor cannot fork
 * stages itself, since it has threads and decodes photographs. Each run leaves its results in the
 * shared memory and the memory files of the run that the runner was made from. */
#pragma once

#include "stages/runtime/run.h"

typedef struct ps_runner ps_runner;

/* Some frames of the clip, or all of them if there are 0. */
typedef struct {
    int64_t first, frames;
    ps_bookmark mark; /* of the first */
} ps_excerpt;

/* Call it while the process has one thread. */
int ps_runner_create(ps_runner **runner, const ps_run *run, ps_error *error);
void ps_runner_destroy(ps_runner *runner);

/* Starts to follow the clicks that are in an excerpt. No run may be under way. */
int ps_runner_start(ps_runner *runner, const json_t *clicks, const ps_excerpt *excerpt,
                    ps_error *error);

/* Asks the run to end early, as Ctrl-C would. Repeat it until the run has ended. */
void ps_runner_interrupt(ps_runner *runner);

/* Never waits. Returns 1 once the run has ended, with its own status and error, and else 0. It
 * fails if the runner has died. */
int ps_runner_poll(ps_runner *runner, int *status, ps_error *error);
