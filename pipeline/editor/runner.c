#include "pipeline/editor/runner.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/interrupts.h"
#include "pipeline/editor/clicks.h"
#include "pipeline/supervisor/supervisor.h"
#include "stages/runtime/shared.h"

enum { NICENESS = 10 }; /* the page comes first */

struct ps_runner {
    const ps_run *run;
    pid_t pid;
    int socket;
    int clicks; /* a memory file, for the text of a request */
};

typedef struct {
    int status;
    ps_error error;
} outcome;

static int follow(const ps_runner *r, const ps_excerpt *excerpt, ps_error *error)
{
    ps_run run = *r->run;
    PS_SCOPED(ps_target_list) list = {0};
    json_auto_t *clicks =
        lseek(r->clicks, 0, SEEK_SET) ? NULL : json_loadfd(r->clicks, JSON_DISABLE_EOF_CHECK, NULL);
    if (!clicks)
        return PS_NO_MEMORY(error);
    PS_TRY(ps_clicks_to_list(clicks, excerpt->first, excerpt->frames, NULL, &list, error));
    run.targets = list;
    run.quiet = true;
    run.budget.started = ps_wall_seconds();
    if (excerpt->frames) {
        run.frames = excerpt->frames;
        run.first = &excerpt->mark;
    }
    return ps_supervise(&run, error);
}

static _Noreturn void serve(const ps_runner *r, pid_t parent)
{
    prctl(PR_SET_NAME, "ps-runner");
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        _exit(EXIT_FAILURE);
    (void)setpriority(PRIO_PROCESS, 0, PS_MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
    for (ps_excerpt excerpt; recv(r->socket, &excerpt, sizeof excerpt, 0) == sizeof excerpt;) {
        ps_forget_interrupts(); /* they were for the run before */
        outcome done = {0};
        done.status = follow(r, &excerpt, &done.error);
        if (send(r->socket, &done, sizeof done, 0) < 0)
            break;
    }
    _exit(EXIT_SUCCESS);
}

static int start_process(ps_runner *r, ps_error *error)
{
    const pid_t parent = getpid();
    int ends[2];
    PS_TRY(r->clicks = ps_memory_file_create(error));
    PS_TRY(ps_block_interrupts(error));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return PS_FAIL(error, "cannot make a socket: %s", strerror(errno));
    r->pid = fork();
    const int status =
        r->pid < 0 ? PS_FAIL(error, "cannot start a process: %s", strerror(errno)) : PS_OK;
    r->socket = ends[!r->pid];
    close(ends[!!r->pid]);
    if (!r->pid)
        serve(r, parent);
    return status;
}

int ps_runner_create(ps_runner **out, const ps_run *run, ps_error *error)
{
    ps_runner *r;
    PS_ALLOC(r, 1, error);
    r->run = run;
    PS_RETURN_NEW(out, r, ps_runner_destroy, start_process(r, error));
}

void ps_runner_destroy(ps_runner *r)
{
    if (!r)
        return;
    if (r->socket > 0)
        close(r->socket);
    for (; r->pid > 0 && !waitpid(r->pid, NULL, WNOHANG); ps_sleep(0.01))
        ps_runner_interrupt(r);
    if (r->clicks > 0)
        close(r->clicks);
    free(r);
}

int ps_runner_start(ps_runner *r, const json_t *clicks, const ps_excerpt *excerpt, ps_error *error)
{
    memset(r->run->shared, 0, sizeof *r->run->shared);
    return lseek(r->clicks, 0, SEEK_SET) || json_dumpfd(clicks, r->clicks, JSON_COMPACT) ||
                   send(r->socket, excerpt, sizeof *excerpt, 0) < 0
               ? PS_FAIL(error, "cannot start to track: %s", strerror(errno))
               : PS_OK;
}

void ps_runner_interrupt(ps_runner *r)
{
    kill(r->pid, SIGTERM);
}

int ps_runner_poll(ps_runner *r, int *status, ps_error *error)
{
    outcome done;
    const ssize_t got = recv(r->socket, &done, sizeof done, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return 0;
    if (got != sizeof done)
        return PS_FAIL(error, "the process that starts the stages has died");
    *status = done.status;
    *error = done.error;
    return 1;
}
