#include "stages/stage.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"

static const struct {
    const char *name;
    ps_stage_main *main;
} stages[PS_STAGE_COUNT] = {
    {"decode", ps_decode_main},     {"detect", ps_detect_main}, {"extract", ps_detect_main},
    {"describe", ps_describe_main}, {"match", ps_match_main},   {"pair", ps_pair_main},
    {"learn", ps_learn_main},       {"sink", ps_sink_main},
};

const char *ps_stage_name(ps_stage_kind kind)
{
    return stages[kind].name;
}

static bool is_worker(ps_stage_kind kind)
{
    return kind >= PS_STAGE_DETECT && kind <= PS_STAGE_DESCRIBE;
}

int ps_stage_processes(const ps_run *run, ps_stage_kind kind)
{
    const bool for_matching = kind >= PS_STAGE_EXTRACT && kind <= PS_STAGE_MATCH;
    const bool for_learning = kind == PS_STAGE_PAIR || kind == PS_STAGE_LEARN;
    if ((for_matching && !run->matching) || (for_learning && !run->learn_folder) ||
        (kind == PS_STAGE_EXTRACT && !run->config.pipeline.split_extract))
        return 0;
    return is_worker(kind) ? run->config.pipeline.workers : 1;
}

int ps_stage_connect(ps_stage *stage, ps_stage_kind to, ps_socket **output, ps_error *error)
{
    return ps_socket_open(output, stage->hub, PS_OUTBOX,
                          ps_stage_number(to, is_worker(to) ? stage->worker : 0), 0, error);
}

void ps_stage_check_signals(ps_stage *stage)
{
    const bool drains = stage->kind == PS_STAGE_DECODE || stage->kind == PS_STAGE_LEARN;
    struct signalfd_siginfo caught;
    while (read(stage->signals, &caught, sizeof caught) == sizeof caught) {
        stage->quitting |=
            caught.ssi_signo == SIGUSR1 || (!stage->supervised && (!drains || stage->draining));
        stage->draining = true;
    }
}

static int check_control(ps_stage *stage, ps_error *error)
{
    ps_stage_check_signals(stage);
    ps_packet *packet;
    int status;
    while ((status = ps_socket_receive(stage->control, &packet, NULL, error)) > 0) {
        stage->finished |= ps_packet_kind(packet) == PS_QUIT;
        ps_packet_destroy(packet);
    }
    stage->quitting |= stage->finished;
    return status;
}

static bool is_frame_or_end(const ps_packet *packet)
{
    return ps_packet_kind(packet) == PS_FRAME || ps_packet_kind(packet) == PS_END;
}

static int receive(ps_stage *stage, ps_packet **packet, ps_error *error)
{
    for (;;) {
        PS_TRY(check_control(stage, error));
        if (stage->quitting)
            return 0;
        if ((*packet = ps_window_take(&stage->order)))
            return 1;
        PS_TRY(ps_socket_receive(stage->input, packet, NULL, error));
        if (!*packet)
            PS_TRY(ps_wait((ps_socket *[]){stage->input, stage->control},
                           (int[]){stage->signals, -1}, -1, error));
        else if (is_worker(stage->kind) || !is_frame_or_end(*packet))
            return 1;
        else
            PS_TRY(ps_window_put(&stage->order, *packet, error));
    }
}

int ps_stage_serve(ps_stage *stage, ps_packet_handler *handle, void *context, ps_error *error)
{
    PS_TRY(ps_socket_signal(stage->control, 0, PS_HELLO, 0, error));
    ps_packet *packet;
    int status;
    while ((status = receive(stage, &packet, error)) > 0) {
        ps_frame_info info;
        if (!is_frame_or_end(packet))
            status = stage->kind == PS_STAGE_SINK
                         ? handle(context, &packet, NULL, error)
                         : PS_FAIL(error, "a message of an unexpected kind came");
        else if (!(status = ps_read_info(packet, &info, error)))
            status = handle(context, &packet, &info, error);
        ps_packet_destroy(packet);
        PS_TRY(status);
    }
    return status;
}

void ps_stage_account(ps_stage *stage, ps_stage_kind kind, double seconds[PS_STAGE_COUNT])
{
    const double now = ps_cpu_seconds();
    seconds[kind] += now - stage->cpu_seconds;
    stage->cpu_seconds = now;
}

int ps_stage_forward(ps_stage *stage, ps_socket *output, ps_packet *packet, ps_frame_info *info,
                     unsigned mask, ps_error *error)
{
    ps_stage_account(stage, stage->kind, info->seconds);
    PS_TRY(ps_packet_put(packet, PS_SECTION_INFO, info, sizeof *info, error));
    PS_TRY(ps_socket_send(output, 0, packet, mask | PS_FRAME_BASICS, error));
    return PS_OK;
}

static int open_stage(ps_stage *stage, ps_error *error)
{
    sigset_t heeded;
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGINT);
    sigaddset(&heeded, SIGTERM);
    sigaddset(&heeded, SIGUSR1);
    if (sigprocmask(SIG_BLOCK, &heeded, NULL) ||
        (stage->signals = signalfd(-1, &heeded, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
        return PS_FAIL(error, "cannot watch for signals: %s", strerror(errno));
    PS_TRY(ps_hub_create(&stage->hub, stage->run->config.pipeline.address, error));
    const int source = ps_stage_number(PS_STAGE_DECODE, 0),
              own = ps_stage_number(stage->kind, stage->worker);
    if (stage->kind == PS_STAGE_DECODE)
        return ps_socket_open(&stage->control, stage->hub, PS_SERVER, source, 0, error);
    PS_TRY(ps_socket_open(&stage->control, stage->hub, PS_CLIENT, source, own, error));
    if (stage->kind == PS_STAGE_DETECT)
        return ps_socket_open(&stage->input, stage->hub, PS_TAKER,
                              ps_stage_number(PS_STAGE_DETECT, 0), 0, error);
    return ps_socket_open(&stage->input, stage->hub, PS_INBOX, own, 0, error);
}

int ps_stage_run(ps_run *run, ps_stage_kind kind, int worker, bool supervised, ps_error *error)
{
    ps_stage stage = {
        .run = run, .kind = kind, .worker = worker, .supervised = supervised, .signals = -1};
    /* Only advice: a frame's buffers are then reused, and not mapped and faulted in anew. */
    (void)mallopt(M_MMAP_THRESHOLD, 8 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, 32 << 20);
    int status = open_stage(&stage, error);
    if (!status)
        status = stages[kind].main(&stage, error);
    if (!status && !stage.finished)
        status = PS_FAIL(error, "told to quit before the run was over");
    ps_window_clear(&stage.order);
    /* Only the source has anything left to say: that the run is over. */
    ps_hub_destroy(stage.hub, kind == PS_STAGE_DECODE && !status);
    if (stage.signals >= 0)
        close(stage.signals);
    return status;
}
