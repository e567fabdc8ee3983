/* The learn stage of a camera whose learner is elsewhere (learn_server.c). It passes pairs on, and
 * brings weights back. If the server is behind or away, pairs are dropped, and matching goes on. */
#include <sys/random.h>

#include "core/clock.h"
#include "stages/runtime/reporter.h"
#include "stages/runtime/terminal.h"

enum { MAX_UNANSWERED = 64 };

#define ASK_SECONDS 0.5
#define SILENCE_SECONDS 5.0

typedef struct {
    ps_stage *stage;
    ps_hub *hub;
    ps_socket *server;
    ps_reporter reporter;
    int64_t sent, answered;
    int64_t version; /* that it has; or, complemented, one whose weights it lacks */
    double asked_at, heard_at;
    bool missed;
} client;

static int hear_server(client *c, ps_error *error)
{
    ps_packet *packet;
    int status;
    while ((status = ps_socket_receive(c->server, &packet, NULL, error)) > 0) {
        c->heard_at = ps_wall_seconds();
        c->missed = false;
        if (ps_packet_kind(packet) == PS_ACK) {
            c->answered = PS_MAX(c->answered, PS_MIN(ps_packet_number(packet), c->sent));
        } else if (ps_packet_kind(packet) == PS_WEIGHTS) {
            c->reporter.report.version = c->version = ps_packet_number(packet);
            status = ps_socket_send(c->stage->control, 0, packet, PS_ALL_SECTIONS, error);
            if (!(status = ps_best_effort(status)))
                status = ps_reporter_send(&c->reporter, packet, error);
        }
        ps_packet_destroy(packet);
        PS_TRY(status);
    }
    return status < 0 ? PS_FAILED : PS_OK;
}

static int poll_server(void *context, ps_error *error)
{
    client *c = context;
    PS_TRY(hear_server(c, error));
    const double now = ps_wall_seconds(), silence = now - c->heard_at;
    if (silence > SILENCE_SECONDS && !c->missed)
        ps_say("patchstream: warning: the learner at %s does not answer; matching goes on\n",
               c->stage->run->learn_server);
    c->missed = silence > SILENCE_SECONDS;
    /* Questions pile up while it is away, so they grow rare. */
    if (now - c->asked_at < fmax(ASK_SECONDS, fmin(silence / 4, 30)))
        return 0;
    c->asked_at = now;
    PS_TRY(ps_best_effort(
        ps_socket_say(c->server, 0, PS_HELLO, c->sent, PS_INFO_SECTION(c->version), error)));
    return ps_reporter_send(&c->reporter, NULL, error);
}

static int on_packet(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    client *c = context;
    if (ps_packet_kind(*packet) == PS_PAUSE)
        c->reporter.report.paused = ps_packet_number(*packet) != 0;
    if (ps_packet_kind(*packet) == PS_WANT) { /* the coordinator need not wait for the server */
        c->version = ~ps_packet_number(*packet);
        return ps_stage_tell(c->stage, PS_WEIGHTS, 0, NULL, error);
    }
    if (!info)
        return PS_OK;
    PS_TRY(ps_reporter_read(&c->reporter, *packet, info, &(ps_mined_pairs){0}, error));
    const bool mined = info->pairs || ps_packet_section(*packet, PS_SECTION_OUTCOMES).size ||
                       ps_packet_section(*packet, PS_SECTION_FRAME_PAIRS).size;
    if (mined && !c->reporter.report.paused && c->sent - c->answered < MAX_UNANSWERED) {
        ps_packet_renumber(*packet, ++c->sent);
        ps_packet_address(*packet, 0);
        PS_TRY(ps_best_effort(
            ps_socket_send(c->server, 0, *packet,
                           PS_ALL_SECTIONS & ~PS_SECTION_BIT(PS_SECTION_KEYPOINTS), error)));
    }
    if (ps_packet_kind(*packet) == PS_END) {
        for (const double until = ps_wall_seconds() + SILENCE_SECONDS;
             c->answered < c->sent && !c->missed && ps_wall_seconds() < until;) {
            PS_TRY(ps_wait((ps_socket *[]){c->server, NULL}, (int[]){-1, -1}, PS_TICK_MS, error));
            PS_TRY(poll_server(c, error));
        }
        c->reporter.report.final = true;
        PS_TRY(ps_reporter_send(&c->reporter, NULL, error));
    }
    PS_TRY(poll_server(c, error));
    return ps_reporter_acknowledge(&c->reporter, info, error);
}

int ps_learn_client_main(ps_stage *stage, ps_error *error)
{
    const ps_endpoint endpoint =
        ps_endpoint_at(&stage->run->config.pipeline, stage->run->learn_server, false);
    client c = {
        .stage = stage, .reporter.stage = stage, .version = -1, .heard_at = ps_wall_seconds()};
    uint32_t name; /* cameras do not know of each other, so chance keeps them apart */
    if (getrandom(&name, sizeof name, 0) != sizeof name)
        return PS_FAIL(error, "cannot get a random number");
    int status = ps_hub_create(&c.hub, &endpoint, (ps_span){0}, error);
    if (!status &&
        !(status = ps_socket_open(&c.server, c.hub, PS_CLIENT, 0, (int)(name >> 1 | 1), error)))
        status = ps_stage_serve(stage, on_packet, poll_server, &c, error);
    ps_hub_destroy(c.hub, false);
    ps_reporter_free(&c.reporter);
    return status;
}
