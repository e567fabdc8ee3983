#include "stages/runtime/stage.h"

#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/clock.h"
#include "stages/runtime/shared.h"

#define GREETING_SECONDS 0.2

int ps_stage_reserve(const ps_stage *stage, ps_packet *packet, const ps_frame_info *info,
                     int section, size_t size, void **room, ps_error *error)
{
    if (!(*room = ps_frame_pool_room(
              &stage->run->frame_pool, info->slot,
              section == PS_SECTION_PATCHES ? PS_POOL_PATCHES : PS_POOL_DESCRIPTORS, size)))
        return ps_packet_reserve(packet, section, size, room, error);
    ps_packet_refer(packet, section, (ps_span){*room, size});
    return PS_OK;
}

/* Threads that a library started before `main` do not block the signals, and pass them on. */
static void pass_to_main_thread(int number)
{
    tgkill(getpid(), getpid(), number);
}

int ps_stage_watch_signals(ps_stage *stage, ps_error *error)
{
    const struct sigaction action = {.sa_handler = pass_to_main_thread};
    sigset_t heeded;
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGINT);
    sigaddset(&heeded, SIGTERM);
    sigaddset(&heeded, SIGUSR1);
    if (sigprocmask(SIG_BLOCK, &heeded, NULL) || sigaction(SIGINT, &action, NULL) ||
        sigaction(SIGTERM, &action, NULL) || sigaction(SIGUSR1, &action, NULL) ||
        (stage->signals = signalfd(-1, &heeded, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
        return PS_FAIL(error, "cannot watch for signals: %s", strerror(errno));
    return PS_OK;
}

void ps_stage_check_signals(ps_stage *stage)
{
    const bool drains = ps_stages[stage->kind].traits & PS_DRAINS;
    struct signalfd_siginfo caught;
    while (read(stage->signals, &caught, sizeof caught) == sizeof caught) {
        stage->quitting |= caught.ssi_signo == SIGUSR1 ||
                           (!stage->run->supervised && (!drains || stage->draining));
        /* A signal to one stage alone must not pass for the end of the input. */
        stage->draining |=
            stage->quitting || !stage->run->supervised || stage->run->shared->draining;
    }
    stage->run->shared->stages[ps_stage_number(stage->kind, stage->worker)].beats++;
}

int ps_stage_tell(ps_stage *stage, int kind, int64_t number, const ps_span sections[PS_SECTIONS],
                  ps_error *error)
{
    return ps_best_effort(ps_socket_say(stage->control, 0, kind, number, sections, error));
}

/* Said over and over, so that a coordinator that has started afresh hears it too. */
static int greet(ps_stage *stage, ps_error *error)
{
    const double now = ps_wall_seconds();
    if (now - stage->greeted_at < GREETING_SECONDS)
        return PS_OK;
    stage->greeted_at = now;
    const ps_hello hello = {stage->life, now - stage->worked_at, stage->run->fingerprint,
                            stage->route};
    return ps_stage_tell(stage, PS_HELLO, 0, PS_INFO_SECTION(hello), error);
}

static int follow_route(ps_stage *stage, const ps_packet *packet, ps_error *error)
{
    ps_route route;
    PS_TRY(ps_read_struct(packet, &route, sizeof route, error));
    if (!stage->run->config.pipeline.direct)
        return PS_OK;
    const ps_stage_kind to = ps_kind_of((int)(ps_packet_number(packet) % PS_STAGE_NUMBERS));
    return ps_socket_follow(&stage->outputs[to], &route, stage->hub, error);
}

/* Leaves in `*packet` what came from the coordinator, unless that is common to all stages. */
static int hear_coordinator(ps_stage *stage, ps_packet **packet, ps_error *error)
{
    int status;
    ps_stage_check_signals(stage);
    while ((status = ps_socket_receive(stage->control, packet, NULL, error)) > 0) {
        const int kind = ps_packet_kind(*packet);
        const int64_t number = ps_packet_number(*packet);
        if (kind != PS_QUIT && kind != PS_PING && kind != PS_REFUSED && kind != PS_ROUTE)
            return PS_OK;
        status = kind == PS_ROUTE ? follow_route(stage, *packet, error) : PS_OK;
        ps_packet_destroy(*packet);
        *packet = NULL;
        PS_TRY(status);
        if (kind == PS_REFUSED)
            return PS_FAIL(error, "the run at %s has %s" PS_SAME_OPTIONS,
                           stage->run->config.pipeline.address,
                           number == PS_OTHER_MODEL ? "another model" : "no such stage");
        stage->quitting |= stage->finished |= kind == PS_QUIT;
    }
    return status < 0 ? PS_FAILED : greet(stage, error);
}

int ps_stage_fetch(ps_stage *stage, int64_t version, ps_packet **reply, ps_error *error)
{
    /* Asked again, ever more rarely, in case the coordinator has started afresh. */
    for (double again = 0, patience = 0.5; !stage->quitting;) {
        if (ps_wall_seconds() > again) {
            PS_TRY(ps_stage_tell(stage, PS_WANT, version, NULL, error));
            again = ps_wall_seconds() + (patience *= 1.5);
        }
        PS_TRY(hear_coordinator(stage, reply, error));
        if (*reply && ps_packet_kind(*reply) == PS_WEIGHTS && ps_packet_number(*reply) == version)
            return PS_OK;
        if (*reply)
            ps_window_put(&stage->put_off, stage->put_off_count++, *reply);
        else
            PS_TRY(ps_wait((ps_socket *[]){stage->control, NULL}, (int[]){stage->signals, -1},
                           PS_TICK_MS, error));
        stage->put_off_count = PS_MIN(stage->put_off_count, stage->put_off.oldest + PS_MAX_WINDOW);
    }
    *reply = NULL;
    return PS_OK;
}

static bool is_frame_or_end(const ps_packet *packet)
{
    return ps_packet_kind(packet) == PS_FRAME || ps_packet_kind(packet) == PS_END;
}

/* Takes the packet. */
static int queue_up(ps_stage *stage, ps_packet *packet, ps_error *error)
{
    ps_frame_info info = {0};
    const int status = ps_read_info(packet, &info, error);
    const ps_ticket ticket =
        ps_stages[stage->kind].when & PS_LEARNING ? info.to_learn : info.to_match;
    if (!status && ticket.round > stage->round) {
        ps_window_clear(&stage->order);
        stage->order.oldest = 0;
        stage->round = ticket.round;
    }
    ps_window_put(&stage->order, !status && ticket.round == stage->round ? ticket.turn : -1,
                  packet);
    return status;
}

/* Leaves `*packet` NULL if nothing is waiting. */
static int receive(ps_stage *stage, ps_packet **packet, ps_error *error)
{
    const bool keeps_order = ps_stages[stage->kind].traits & PS_ORDERED;
    while (!(*packet = ps_window_take(&stage->order))) {
        if (!(*packet = ps_window_take(&stage->put_off)))
            PS_TRY(hear_coordinator(stage, packet, error));
        if (!*packet && stage->input && ps_socket_receive(stage->input, packet, NULL, error) < 0)
            return PS_FAILED;
        if (!*packet || !keeps_order || !is_frame_or_end(*packet))
            break;
        PS_TRY(queue_up(stage, *packet, error));
    }
    return PS_OK;
}

/* Whether a worker has a copy of a frame that has been sent again since. Such a copy must not write
 * to its slot of the frame pool (stages/coordinator/backlog.c). */
static bool is_superseded(ps_stage *stage, const ps_frame_info *info)
{
    stage->epoch = PS_MAX(stage->epoch, info->epoch);
    return ps_stages[stage->kind].traits & PS_WORKERS && stage->run->frame_pool.memory.size &&
           info->epoch < stage->epoch;
}

int ps_stage_serve(ps_stage *stage, ps_packet_handler *handle, ps_spare_work *use_spare_time,
                   void *context, ps_error *error)
{
    stage->worked_at = ps_wall_seconds();
    PS_TRY(greet(stage, error));
    while (!stage->quitting) {
        ps_packet *packet;
        ps_frame_info info;
        int status;
        PS_TRY(receive(stage, &packet, error));
        const bool had_packet = packet;
        if (stage->quitting)
            status = PS_OK;
        else if (!packet)
            status = use_spare_time ? use_spare_time(context, error) : 0;
        else if (!is_frame_or_end(packet))
            status = handle(context, &packet, NULL, error);
        else if (!(status = ps_read_info(packet, &info, error)) && !is_superseded(stage, &info))
            status = handle(context, &packet, &info, error);
        ps_packet_destroy(packet);
        PS_TRY(status);
        if (had_packet)
            stage->worked_at = ps_wall_seconds();
        else if (!status && !stage->quitting)
            PS_TRY(ps_wait((ps_socket *[]){stage->input, stage->control},
                           (int[]){stage->signals, -1}, PS_TICK_MS, error));
    }
    return PS_OK;
}

void ps_stage_account(ps_stage *stage, ps_stage_kind kind, double seconds[PS_STAGE_COUNT])
{
    const double now = ps_cpu_seconds();
    seconds[kind] += now - stage->cpu_seconds;
    stage->cpu_seconds = now;
}

/* Over TCP a frame goes by way of the coordinator while there is no link to its stage, so that
 * only one host has to be within reach. Frames may overtake each other; other packets may not, and
 * always take that way. */
int ps_stage_send(ps_stage *stage, ps_stage_kind to, ps_packet *packet, unsigned mask,
                  ps_error *error)
{
    const int number = ps_stage_receiver(to, stage->worker);
    const bool tcp = ps_address_is_tcp(stage->run->config.pipeline.address);
    if (!tcp && !stage->outputs[to])
        PS_TRY(ps_socket_open(&stage->outputs[to], stage->hub, PS_OUTBOX, number, 0, error));
    int status = PS_UNREACHABLE;
    ps_packet_address(packet, 0);
    if (stage->outputs[to] && (!tcp || is_frame_or_end(packet)))
        status = ps_socket_send(stage->outputs[to], 0, packet, mask, error);
    if (tcp && status == PS_UNREACHABLE) {
        ps_packet_address(packet, number);
        status = ps_socket_send(stage->control, 0, packet, mask, error);
    }
    return ps_best_effort(status);
}

int ps_stage_forward(ps_stage *stage, ps_stage_kind to, ps_packet *packet, ps_frame_info *info,
                     unsigned extra, ps_error *error)
{
    assert(ps_stage_in(ps_stages[stage->kind].outputs, to));
    /* On their way to the tracker. */
    if (ps_stages[to].when & PS_MATCHING && ps_run_tracks_pixels(stage->run))
        extra |= PS_SECTION_BIT(PS_SECTION_PIXELS) | PS_SECTION_BIT(PS_SECTION_REDUCED) |
                 PS_SECTION_BIT(PS_SECTION_RIGHT);
    ps_stage_account(stage, stage->kind, info->seconds);
    info->left[stage->kind] = ps_unix_seconds();
    PS_TRY(ps_packet_put(packet, PS_SECTION_INFO, info, sizeof *info, error));
    return ps_stage_send(stage, to, packet, PS_FRAME_BASICS | ps_stages[to].inputs | extra, error);
}

static int open_stage(ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    const ps_endpoint endpoint = ps_endpoint_at(&run->config.pipeline, run->config.pipeline.address,
                                                stage->kind == PS_STAGE_DECODE);
    const int own = ps_stage_number(stage->kind, stage->worker);
    PS_TRY(ps_stage_watch_signals(stage, error));
    PS_TRY(ps_hub_create(&stage->hub, &endpoint, run->frame_pool.memory, error));
    PS_TRY(ps_socket_open(&stage->control, stage->hub, endpoint.serving ? PS_SERVER : PS_CLIENT, 0,
                          own, error));
    /* What decode sends comes on the control socket. */
    if (!(ps_stages_before(stage->kind) & ~PS_STAGE(DECODE)))
        return PS_OK;
    if (!ps_address_is_tcp(endpoint.address))
        return ps_socket_open(&stage->input, stage->hub, PS_INBOX, own, 0, error);
    return run->config.pipeline.direct
               ? ps_socket_listen(&stage->input, &stage->route, stage->hub, error)
               : PS_OK;
}

int ps_stage_run(ps_run *run, ps_stage_kind kind, int worker, ps_error *error)
{
    ps_stage stage = {.run = run,
                      .kind = kind,
                      .worker = worker,
                      .signals = -1,
                      .life = (int64_t)(1e6 * ps_unix_seconds())};
    /* Only advice: a frame's buffers are then reused, and not mapped and faulted in anew. */
    (void)mallopt(M_MMAP_THRESHOLD, 16 << 20);
    (void)mallopt(M_TRIM_THRESHOLD, 32 << 20);
    int status = open_stage(&stage, error);
    if (!status)
        status = ps_stages[kind].main(&stage, error);
    if (!status && !stage.finished && !run->shared->over)
        status = PS_FAIL(error, "told to quit before the run was over");
    ps_window_clear(&stage.order);
    ps_window_clear(&stage.put_off);
    /* Only the coordinator has anything left to say: that the run is over. */
    ps_hub_destroy(stage.hub, kind == PS_STAGE_DECODE && !status);
    if (stage.signals >= 0)
        close(stage.signals);
    return status;
}
