/* The stages are forked and not executed anew, so that they share the libraries' pages and start
 * in a millisecond. The supervisor therefore opens no socket of its own. */
#include "pipeline/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"

enum { MAX_CHILDREN = 3 * PS_MAX_WORKERS + PS_STAGE_COUNT, MAX_TEMPORARY_PATH = 70 };

#define QUIT_SECONDS 3.0          /* before a stage that was told to quit is killed */
#define LEARNER_QUIT_SECONDS 60.0 /* it saves first */
#define REPEAT_SECONDS 0.5        /* a signal sent to the group and to the leader is one request */

typedef struct {
    pid_t pid; /* 0 once it has ended */
    ps_stage_kind kind;
} child;

typedef struct {
    ps_run *run;
    char folder[MAX_TEMPORARY_PATH + 32]; /* of the sockets, if it is ours */
    child children[MAX_CHILDREN];
    int count, running;
    ps_error *messages; /* shared: each child's last words */
    sigset_t heeded;
    double drained_at, failed_at; /* or 0 */
    ps_error *error;
} supervisor;

static int make_folder(supervisor *s)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || strlen(parent) > MAX_TEMPORARY_PATH || !ps_is_folder(parent))
        parent = "/tmp"; /* a socket's path holds only 107 bytes */
    (void)snprintf(s->folder, sizeof s->folder, "%s/patchstream-XXXXXX", parent);
    if (!mkdtemp(s->folder))
        return PS_FAIL(s->error, "cannot make a folder in %s: %s", parent, strerror(errno));
    (void)snprintf(s->run->config.pipeline.address, PS_TEXT_SIZE, "ipc://%s", s->folder);
    return PS_OK;
}

/* A stage that was killed has left its socket. */
static void remove_folder(const char *folder)
{
    ps_path_list left = {0};
    (void)ps_path_list_add_folder(&left, folder, &(ps_error){0});
    for (int i = 0; i < left.count; i++)
        unlink(left.paths[i]);
    ps_path_list_free(&left);
    rmdir(folder);
}

static _Noreturn void be_stage(supervisor *s, ps_stage_kind kind, int worker, pid_t parent)
{
    char name[16];
    (void)snprintf(name, sizeof name, "ps-%s", ps_stage_name(kind));
    prctl(PR_SET_NAME, name);
    int status = PS_FAILED;
    if (!prctl(PR_SET_PDEATHSIG, SIGUSR1) && getppid() == parent)
        status = ps_stage_run(s->run, kind, worker, true, &s->messages[s->count]);
    /* Orphans tidy up for the supervisor; the last one finds the folder empty. */
    if (getppid() != parent && *s->folder)
        rmdir(s->folder);
    exit(status ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int start_stages(supervisor *s)
{
    const pid_t parent = getpid();
    for (int kind = 0; kind < PS_STAGE_COUNT; kind++)
        for (int worker = 0; worker < ps_stage_processes(s->run, (ps_stage_kind)kind); worker++) {
            const pid_t pid = fork();
            if (pid < 0)
                return PS_FAIL(s->error, "cannot start stage %s: %s",
                               ps_stage_name((ps_stage_kind)kind), strerror(errno));
            if (!pid)
                be_stage(s, (ps_stage_kind)kind, worker, parent);
            s->children[s->count++] = (child){pid, (ps_stage_kind)kind};
            s->running++;
        }
    return PS_OK;
}

static void signal_stages(const supervisor *s, int number)
{
    for (const child *c = s->children; c < s->children + s->count; c++)
        if (c->pid)
            kill(c->pid, number);
}

static void abort_run(supervisor *s)
{
    s->failed_at = ps_wall_seconds();
    signal_stages(s, SIGUSR1);
}

static void reap(supervisor *s)
{
    for (int i = 0; i < s->count; i++) {
        child *c = &s->children[i];
        int outcome;
        if (!c->pid || waitpid(c->pid, &outcome, WNOHANG) != c->pid)
            continue;
        c->pid = 0;
        s->running--;
        if (!outcome || s->failed_at > 0)
            continue;
        if (WIFSIGNALED(outcome))
            ps_error_set(s->error, "%s", strsignal(WTERMSIG(outcome)));
        else if (*s->messages[i].message)
            *s->error = s->messages[i];
        else
            ps_error_set(s->error, "exit status %d", WEXITSTATUS(outcome));
        ps_error_prefix(s->error, "stage %s failed", ps_stage_name(c->kind));
        abort_run(s);
    }
}

static void on_interrupt(supervisor *s)
{
    const double now = ps_wall_seconds();
    if (s->drained_at == 0) {
        s->drained_at = now;
        signal_stages(s, SIGTERM);
    } else if (now - s->drained_at > REPEAT_SECONDS && s->failed_at == 0) {
        ps_error_set(s->error, "interrupted again; the outputs are incomplete");
        abort_run(s);
    }
}

static void watch(supervisor *s)
{
    while (s->running) {
        const struct timespec tick = {.tv_nsec = 100000000};
        const int number = sigtimedwait(&s->heeded, NULL, s->failed_at > 0 ? &tick : NULL);
        if (number == SIGINT || number == SIGTERM || number == SIGHUP)
            on_interrupt(s);
        reap(s);
        for (const child *c = s->children; s->failed_at > 0 && c < s->children + s->count; c++)
            if (c->pid && ps_wall_seconds() - s->failed_at >
                              (c->kind == PS_STAGE_LEARN ? LEARNER_QUIT_SECONDS : QUIT_SECONDS))
                kill(c->pid, SIGKILL);
    }
}

int ps_supervise(ps_run *run, ps_error *error)
{
    supervisor s = {.run = run, .error = error};
    /* Blocked before the fork, so that no child is caught before it is ready for them. Under nohup
     * a hang-up stays ignored. */
    struct sigaction hang_up;
    static const int numbers[] = {SIGINT, SIGTERM, SIGUSR1, SIGCHLD};
    sigemptyset(&s.heeded);
    for (int i = 0; i < PS_COUNT(numbers); i++)
        sigaddset(&s.heeded, numbers[i]);
    if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
        sigaddset(&s.heeded, SIGHUP);
    const size_t shared_size = MAX_CHILDREN * sizeof *s.messages;
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_BLOCK, &s.heeded, NULL) ||
        (s.messages = mmap(NULL, shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                           -1, 0)) == MAP_FAILED)
        return PS_FAIL(error, "cannot start the stages: %s", strerror(errno));

    const int status = *run->config.pipeline.address ? PS_OK : make_folder(&s);
    if (!status) {
        if (start_stages(&s))
            abort_run(&s);
        watch(&s);
        if (*s.folder)
            remove_folder(s.folder);
    }
    munmap(s.messages, shared_size);
    return status || s.failed_at > 0 ? PS_FAILED : PS_OK;
}
