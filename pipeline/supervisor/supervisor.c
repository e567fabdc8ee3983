/* The stages are forked and not executed anew, so that they share the libraries' pages and start
 * in a millisecond. The supervisor therefore opens no socket of its own. */
#include "pipeline/supervisor/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/clock.h"
#include "media/input.h"
#include "pipeline/supervisor/relay.h"
#include "stages/runtime/shared.h"
#include "stages/runtime/terminal.h"

#define TICK_SECONDS 0.1
#define QUIT_SECONDS 3.0            /* before a stage that was told to quit is killed */
#define LEARNER_QUIT_SECONDS 60.0   /* it saves first */
#define ORPHAN_LEARNER_SECONDS 10.0 /* with nobody left to wait for it */
#define REPEAT_SECONDS 0.5   /* a signal sent to the group and to the leader is one request */
#define SETTLED_SECONDS 60.0 /* a stage that lived this long did not keep dying */
#define BUSY_STALLS 30       /* times pipeline.stall_seconds, for a stage that computes */

/* A socket's path holds only 107 bytes. A frame pool is never given back, so large frames do
 * without. */
enum { FOLDER_SIZE = 100, MAX_TEMPORARY_PATH = 70, MAX_SLOT_BYTES = 16 << 20 };
enum {
    PICTURE_BYTES = 9 << 20
}; /* for 4K and its reduced colours; only what is used costs memory */

typedef struct {
    pid_t pid; /* 0 while it is not running */
    ps_stage_kind kind;
    int worker;
    bool wanted; /* to be started */
    int deaths;  /* in a row */
    double started_at;
    long long progress, beats; /* when it started; at the last look */
    double cpu_seconds, silent,
        still; /* at the last look; seconds with no beat, and with no CPU either */
} child;

typedef struct {
    ps_run *run;
    char folder[FOLDER_SIZE];
    child children[PS_STAGE_NUMBERS];
    int count;
    ps_relay relay;
    sigset_t heeded;
    double drained_at, stopped_at; /* or 0 */
    bool failed;
    ps_error *error;
} supervisor;

static int make_folder(ps_run *run, char folder[FOLDER_SIZE], ps_error *error)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || strlen(parent) > MAX_TEMPORARY_PATH || !ps_is_folder(parent))
        parent = "/tmp";
    (void)snprintf(folder, FOLDER_SIZE, "%s/patchstream-XXXXXX", parent);
    if (!mkdtemp(folder)) {
        *folder = 0;
        return PS_FAIL(error, "cannot make a folder in %s: %s", parent, strerror(errno));
    }
    (void)snprintf(run->config.pipeline.address, PS_TEXT_SIZE, "ipc://%s", folder);
    return PS_OK;
}

/* With the sockets that killed stages have left. */
static void remove_folder(const char *folder)
{
    if (!*folder)
        return;
    ps_path_list left = {0};
    (void)ps_path_list_add_folder(&left, folder, &(ps_error){0});
    for (int i = 0; i < left.count; i++)
        unlink(left.paths[i]);
    ps_path_list_free(&left);
    rmdir(folder);
}

/* With no reader, even for a moment, a pipe's writer would be killed. */
static int hold_pipes(ps_run *run, ps_error *error)
{
    PS_ALLOC(run->pipes, run->inputs.count, error);
    for (int i = 0; i < run->inputs.count; i++) {
        const char *path = run->inputs.paths[i];
        if (ps_input_kind_of(path) != PS_INPUT_PIPE)
            continue;
        if (!run->spool)
            PS_TRY(ps_spool_create(&run->spool, error));
        if (strcmp(path, "-") != 0 &&
            (run->pipes[i] = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
            return PS_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    }
    return PS_OK;
}

/* Sets up, before any fork, what must outlive any one stage: the sockets' folder, the frame pool,
 * the spool, and the inputs that are named pipes. `folder` is left empty if the run has an address
 * of its own. After a failure too, release them. */
static int acquire_resources(ps_run *run, char folder[FOLDER_SIZE], ps_error *error)
{
    PS_TRY(hold_pipes(run, error));
    if (*run->config.pipeline.address)
        return PS_OK;
    const size_t side = (size_t)ps_model_patch_side(run->models.model),
                 count = (size_t)ps_round_up(run->config.detector.keypoints, 16);
    const size_t patches = count * side * side,
                 described = patches + count * ps_descriptor_size(
                                                   ps_model_descriptor_type(run->models.model)),
                 slot = PICTURE_BYTES + described;
    ps_frame_pool pool = {.ends = {PICTURE_BYTES, PICTURE_BYTES + patches, slot}};
    pool.memory.size = slot * run->config.pipeline.window;
    if (ps_graph_has(run->graph, PS_STAGE_DESCRIBE) && described <= MAX_SLOT_BYTES &&
        (pool.memory.data = ps_shared_alloc(pool.memory.size)))
        run->frame_pool = pool;
    return make_folder(run, folder, error);
}

static void release_resources(ps_run *run, const char *folder)
{
    for (int i = 0; run->pipes && i < run->inputs.count; i++)
        if (run->pipes[i] > 0)
            close(run->pipes[i]);
    free(run->pipes);
    ps_spool_destroy(run->spool);
    ps_shared_free((void *)run->frame_pool.memory.data, run->frame_pool.memory.size);
    remove_folder(folder);
}

static int number_of(const child *c)
{
    return ps_stage_number(c->kind, c->worker);
}

typedef struct {
    pid_t parent;
    const char *folder;
    double patience; /* seconds */
    sigset_t death;  /* the signal that tells of the parent's */
} watchdog;

/* A thread of each stage. When the supervisor dies it tells the stage to quit, and ends one that
 * cannot because it is blocked or busy. */
static void *await_supervisor(void *context)
{
    const watchdog *w = context;
    while (getppid() == w->parent)
        sigwaitinfo(&w->death, NULL);
    kill(getpid(), SIGUSR1);
    ps_sleep(w->patience);
    remove_folder(w->folder);
    _exit(EXIT_FAILURE);
}

static int start_watchdog(watchdog *w, ps_error *error)
{
    pthread_t thread;
    sigemptyset(&w->death);
    sigaddset(&w->death, SIGUSR2);
    const int code = sigprocmask(SIG_BLOCK, &w->death, NULL) || prctl(PR_SET_PDEATHSIG, SIGUSR2)
                         ? errno
                         : pthread_create(&thread, NULL, await_supervisor, w);
    return code ? PS_FAIL(error, "cannot start a thread: %s", strerror(code)) : PS_OK;
}

static _Noreturn void be_stage(supervisor *s, const child *c, pid_t parent)
{
    char name[16];
    (void)snprintf(name, sizeof name, "ps-%s", ps_stages[c->kind].name);
    prctl(PR_SET_NAME, name);
    ps_error *error = &s->run->shared->stages[number_of(c)].error;
    watchdog w = {parent, s->folder,
                  .patience = c->kind == PS_STAGE_LEARN ? ORPHAN_LEARNER_SECONDS : QUIT_SECONDS};
    const bool failed =
        start_watchdog(&w, error) || ps_stage_run(s->run, c->kind, c->worker, error);
    if (getppid() != parent)
        remove_folder(s->folder);
    exit(failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

static long long progress_for(const supervisor *s, const child *c)
{
    const bool learning =
        ps_stages[c->kind].when & PS_LEARNING || !ps_graph_has(s->run->graph, PS_STAGE_MATCH);
    return learning ? s->run->shared->learned : s->run->shared->written;
}

static int start(supervisor *s, child *c)
{
    ps_run *run = s->run;
    const pid_t parent = getpid();
    const bool relayed = c->kind == PS_STAGE_SINK && s->relay.path;
    if (relayed)
        PS_TRY(ps_relay_connect(&s->relay, &run->records, s->error));
    run->restarted = c->started_at > 0;
    const pid_t pid = fork();
    if (!pid)
        be_stage(s, c, parent);
    if (pid < 0)
        ps_error_set(s->error, "cannot start stage %s: %s", ps_stages[c->kind].name,
                     strerror(errno));
    if (run->records)
        close(run->records);
    run->records = 0;
    if (pid < 0)
        return PS_FAILED;
    *c = (child){
        pid, c->kind, c->worker, .deaths = c->deaths, ps_wall_seconds(), progress_for(s, c)};
    if (s->drained_at > 0)
        kill(pid, SIGTERM);
    return relayed ? ps_relay_start(&s->relay, s->error) : PS_OK;
}

static void signal_stages(const supervisor *s, int number)
{
    for (const child *c = s->children; c < s->children + s->count; c++)
        if (c->pid)
            kill(c->pid, number);
}

static void stop_stages(supervisor *s)
{
    if (s->stopped_at > 0)
        return;
    s->stopped_at = ps_wall_seconds();
    signal_stages(s, SIGUSR1);
}

static void abort_run(supervisor *s)
{
    if (!s->failed)
        s->run->shared->failure = *s->error;
    s->failed = true;
    stop_stages(s);
}

static void on_killed(supervisor *s, child *c, int number)
{
    const int allowed = s->run->config.pipeline.restarts;
    /* A crash that comes back is a fault, however much gets done in between. */
    if ((number == SIGKILL && progress_for(s, c) != c->progress) ||
        ps_wall_seconds() - c->started_at > SETTLED_SECONDS)
        c->deaths = 0;
    if (c->deaths++ < allowed) {
        ps_say("patchstream: warning: stage %s died (%s), and is started again\n",
               ps_stages[c->kind].name, strsignal(number));
        s->run->shared->restarts++;
        c->wanted = true;
        return;
    }
    if (allowed)
        ps_error_set(s->error, "stage %s keeps dying: %s, %d times in a row",
                     ps_stages[c->kind].name, strsignal(number), c->deaths);
    else
        ps_error_set(s->error, "stage %s failed: %s", ps_stages[c->kind].name, strsignal(number));
    abort_run(s);
}

static void reap(supervisor *s, child *c)
{
    int outcome;
    if (!c->pid || waitpid(c->pid, &outcome, WNOHANG) != c->pid)
        return;
    c->pid = 0;
    const ps_shared *shared = s->run->shared;
    if (shared->over &&
        c->kind == PS_STAGE_DECODE) /* one that was just started has missed the news */
        stop_stages(s);
    if (!outcome || s->failed || (WIFSIGNALED(outcome) && shared->over))
        return;
    if (WIFSIGNALED(outcome)) {
        on_killed(s, c, WTERMSIG(outcome));
        return;
    }
    *s->error = shared->stages[number_of(c)].error;
    if (!*s->error->message)
        ps_error_set(s->error, "exit status %d", WEXITSTATUS(outcome));
    ps_error_prefix(s->error, "stage %s failed", ps_stages[c->kind].name);
    abort_run(s);
}

static void check_health(supervisor *s, child *c, double elapsed)
{
    const double limit = s->run->config.pipeline.stall_seconds;
    const long long beats = s->run->shared->stages[number_of(c)].beats;
    clockid_t clock;
    c->silent = beats == c->beats ? c->silent + elapsed : 0;
    c->beats = beats;
    const double cpu_seconds =
        c->silent > 0 && !clock_getcpuclockid(c->pid, &clock) ? ps_clock(clock) : 0;
    c->still = c->silent > 0 && cpu_seconds == c->cpu_seconds ? c->still + elapsed : 0;
    c->cpu_seconds = cpu_seconds;
    if (s->stopped_at > 0) {
        if (ps_wall_seconds() - s->stopped_at >
            (c->kind == PS_STAGE_LEARN ? LEARNER_QUIT_SECONDS : QUIT_SECONDS))
            kill(c->pid, SIGKILL);
    } else if (limit > 0 && (c->still > limit || c->silent > BUSY_STALLS * limit)) {
        ps_error_set(s->error,
                     "stage %s hangs: it has not answered for %.0f s (see pipeline.stall_seconds)",
                     ps_stages[c->kind].name, c->silent);
        kill(c->pid, SIGKILL);
        abort_run(s);
    }
}

static void on_interrupt(supervisor *s)
{
    const double now = ps_wall_seconds();
    if (s->drained_at == 0) {
        s->drained_at = now;
        s->run->shared->draining = true;
        signal_stages(s, SIGTERM);
    } else if (now - s->drained_at > REPEAT_SECONDS && !s->failed) {
        ps_error_set(s->error, "interrupted again; the outputs are incomplete");
        abort_run(s);
    }
}

/* Returns whether anything is still to be waited for. */
static bool tend(supervisor *s, double elapsed)
{
    const bool relay_is_busy = ps_relay_is_busy(&s->relay);
    if (!s->failed && ps_relay_status(&s->relay, s->error))
        abort_run(s);
    bool waiting = false;
    for (child *c = s->children; c < s->children + s->count; c++) {
        reap(s, c);
        c->wanted &= s->stopped_at == 0;
        /* A new sink must know how much of the last one's records got through. */
        if (c->wanted && !(c->kind == PS_STAGE_SINK && relay_is_busy) && start(s, c))
            abort_run(s);
        if (c->pid)
            check_health(s, c, elapsed);
        waiting |= c->pid || c->wanted;
    }
    return waiting ||
           (relay_is_busy && (!s->failed || ps_wall_seconds() - s->stopped_at < QUIT_SECONDS));
}

static void watch(supervisor *s)
{
    for (ps_stage_kind kind = 0; kind < PS_STAGE_COUNT; kind++)
        for (int worker = 0;
             !ps_stage_in(s->run->remote, kind) && worker < ps_graph_processes(s->run->graph, kind);
             worker++)
            s->children[s->count++] = (child){.kind = kind, worker, true};
    /* Time for which the whole run was suspended does not count. */
    for (double last = ps_wall_seconds(), now = last;
         tend(s, fmin(now - last, 2 * TICK_SECONDS));) {
        const int number = sigtimedwait(&s->heeded, NULL,
                                        &(struct timespec){.tv_nsec = (long)(1e9 * TICK_SECONDS)});
        if (number == SIGINT || number == SIGTERM || number == SIGHUP)
            on_interrupt(s);
        last = now;
        now = ps_wall_seconds();
    }
}

int ps_supervise(ps_run *run, ps_error *error)
{
    supervisor s = {.run = run,
                    .error = error,
                    .relay = {.path = ps_relay_is_needed(run->jsonl) ? run->jsonl : NULL,
                              &run->shared->progress.delivered}};
    run->supervised = true;
    /* Blocked before the fork, so that no child is caught before it is ready for them. Under nohup
     * a hang-up stays ignored. */
    struct sigaction hang_up;
    static const int numbers[] = {SIGINT, SIGTERM, SIGUSR1, SIGCHLD};
    sigemptyset(&s.heeded);
    for (int i = 0; i < PS_COUNT(numbers); i++)
        sigaddset(&s.heeded, numbers[i]);
    if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN)
        sigaddset(&s.heeded, SIGHUP);
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_BLOCK, &s.heeded, NULL))
        return PS_FAIL(error, "cannot start the stages: %s", strerror(errno));

    if (!(s.failed = acquire_resources(run, s.folder, error)))
        watch(&s);
    s.failed |= ps_relay_close(&s.relay, s.failed ? &(ps_error){0} : error) != PS_OK;
    release_resources(run, s.folder);
    return s.failed ? PS_FAILED : PS_OK;
}
