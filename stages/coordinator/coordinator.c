/* When a stage comes back, the run is mended as follows:
 *
 *     a worker         the frames not yet acknowledged are sent again
 *     match, or sink   a new round starts from the sink's position, with the frames that restore
 *                      the match stage
 *     any              the learner's frames start a new round, and those under way are let go
 *
 * A coordinator that has itself started afresh begins, like the first, by asking the sink for its
 * position. */
#include "stages/coordinator/coordinator.h"

#include "stages/coordinator/backlog.h"

#define PING_SECONDS 0.1
#define FIRST_PATIENCE 2.0 /* before frames that no stage has are taken for lost */

struct ps_coordinator {
    ps_coordinator_setup setup;
    ps_peers peers;
    ps_backlog backlog;
    ps_coordinator_state state;
    bool has_weights, begun, synced, paused;
    int64_t request;
    double now, written_at, learned_at; /* the last two are when each branch last got further */
    double patience, pinged_at;
};

static const int sink = PS_STAGE_SINK, learner = PS_STAGE_LEARN;

int ps_coordinator_create(ps_coordinator **out, const ps_coordinator_setup *setup, ps_error *error)
{
    ps_coordinator *c = *out = ps_alloc(1, sizeof *c);
    if (!c)
        return PS_NO_MEMORY(error);
    c->setup = *setup;
    c->peers.graph = setup->graph;
    c->backlog.setup = &c->setup;
    c->backlog.peers = &c->peers;
    c->request = c->backlog.next_to_learn.round = setup->serial;
    c->state.newest_version = setup->newest_version;
    c->patience = FIRST_PATIENCE;
    return PS_OK;
}

void ps_coordinator_destroy(ps_coordinator *c)
{
    if (c)
        ps_backlog_free(&c->backlog);
    free(c);
}

ps_coordinator_state ps_coordinator_state_of(ps_coordinator *c)
{
    c->state.taken = c->backlog.taken;
    c->state.settled = c->backlog.oldest == c->backlog.taken;
    c->state.wants_frame = c->synced && !c->state.done && ps_backlog_has_room(&c->backlog);
    return c->state;
}

void ps_coordinator_drain(ps_coordinator *c)
{
    c->state.draining = true;
}

/* A stage that is not there is caught up with when it greets again. */
static int forward(const ps_coordinator *c, int client, const ps_packet *packet, ps_error *error)
{
    return ps_best_effort(c->setup.send(c->setup.context, client, packet, error));
}

static int say(const ps_coordinator *c, int client, int kind, int64_t number, ps_error *error)
{
    PS_SCOPED(ps_packet) *packet = NULL;
    PS_TRY(ps_packet_create(&packet, kind, number, error));
    const int status = c->setup.send(c->setup.context, client, packet, error);
    return kind == PS_PING ? status : ps_best_effort(status);
}

static int ask_for_position(ps_coordinator *c, ps_error *error)
{
    c->synced = false;
    c->written_at = c->now;
    return say(c, sink, PS_SYNC, ++c->request, error);
}

static int refuse(const ps_coordinator *c, int client, int reason, ps_error *error)
{
    PS_TRY(say(c, client, PS_REFUSED, reason, error));
    ps_error_set(error, reason == PS_OTHER_MODEL ? "a stage with another model was refused"
                                                 : "a stage came that this run does not have");
    return PS_MALFORMED;
}

/* If the one sends to the other, tells it the way. */
static int introduce(const ps_coordinator *c, int sender, int receiver, ps_error *error)
{
    const ps_stage_kind kind = ps_kind_of(receiver);
    const ps_route *route = &c->peers.members[receiver].hello.route;
    if (!route->port || !c->peers.members[sender].present ||
        !ps_stage_in(ps_stages[ps_kind_of(sender)].outputs, kind) ||
        ps_stage_receiver(kind, sender / PS_STAGE_COUNT) != receiver)
        return PS_OK;
    PS_SCOPED(ps_packet) *packet = NULL;
    PS_TRY(ps_packet_create(&packet, PS_ROUTE, receiver, error));
    ps_packet_refer(packet, PS_SECTION_INFO, (ps_span){route, sizeof *route});
    return forward(c, sender, packet, error);
}

static int on_hello(ps_coordinator *c, int client, const ps_packet *packet, ps_error *error)
{
    const ps_stage_kind kind = ps_kind_of(client);
    const bool matching = c->setup.graph.purpose & PS_MATCHING;
    ps_hello hello;
    PS_TRY(ps_read_struct(packet, &hello, sizeof hello, error));
    if (ps_stages[kind].traits & PS_DESCRIBES && hello.fingerprint != c->setup.fingerprint)
        return refuse(c, client, PS_OTHER_MODEL, error);
    const bool restarted = c->peers.members[client].hello.life != hello.life;
    if (!ps_peers_greet(&c->peers, client, hello, c->now))
        return PS_OK;
    for (int other = 0; other < PS_STAGE_NUMBERS; other++) {
        PS_TRY(introduce(c, client, other, error));
        PS_TRY(introduce(c, other, client, error));
    }
    /* Its pairs died with it, and under `learn` they are the whole point. */
    c->state.start_over |= client == learner && restarted && c->state.start && !matching &&
                           !c->state.draining && c->setup.rereadable;
    if (client == learner && matching) {
        PS_TRY(say(c, learner, PS_WANT, c->state.newest_version, error));
        PS_TRY(say(c, learner, PS_PAUSE, c->paused, error));
    }
    c->learned_at = c->now;
    if (ps_stages[kind].traits & PS_WORKERS)
        ps_backlog_send_again(&c->backlog, c->now);
    else
        ps_backlog_restart_learning(&c->backlog);
    return c->begun && (kind == PS_STAGE_MATCH || client == sink) ? ask_for_position(c, error)
                                                                  : PS_OK;
}

static int on_ack(ps_coordinator *c, int client, const ps_packet *packet, ps_error *error)
{
    ps_backlog *b = &c->backlog;
    *(client == learner ? &c->learned_at : &c->written_at) = c->now;
    c->patience = FIRST_PATIENCE;
    if (client == sink) {
        ps_backlog_acknowledge(b, ps_packet_number(packet));
        return PS_OK;
    }
    ps_ticket ticket;
    PS_TRY(ps_read_struct(packet, &ticket, sizeof ticket, error));
    if (ticket.round == b->next_to_learn.round)
        b->learned = PS_MAX(b->learned, PS_MIN(ps_packet_number(packet), b->next_to_learn.turn));
    return PS_OK;
}

static int on_position(ps_coordinator *c, const ps_packet *packet, ps_error *error)
{
    if (ps_packet_number(packet) != c->request || c->synced)
        return PS_OK;
    PS_TRY(ps_backlog_start_round(&c->backlog, packet, c->now, error));
    c->synced = true;
    c->written_at = c->learned_at = c->now;
    c->state.start = &c->backlog.position;
    return PS_OK;
}

/* The last weights of a killed learner may come after its successor has been told the version.
 * Versions never fall, so the successor is then told again. May keep the packet. */
static int on_weights(ps_coordinator *c, ps_packet **held, ps_error *error)
{
    const bool has_model = ps_packet_section(*held, PS_SECTION_MODEL).size;
    if (has_model && ps_packet_number(*held) < c->state.newest_version)
        return say(c, learner, PS_WANT, c->state.newest_version, error);
    c->has_weights = true;
    if (has_model) {
        c->state.newest_version = ps_packet_number(*held);
        ps_versions_add(&c->backlog.versions, *held, c->backlog.oldest);
        *held = NULL;
    }
    return PS_OK;
}

/* May keep the packet. */
static int answer(ps_coordinator *c, int client, ps_packet **held, ps_error *error)
{
    ps_packet *packet = *held;
    const int64_t number = ps_packet_number(packet);
    const ps_packet *weights = ps_versions_find(&c->backlog.versions, number);
    if (!ps_peers_expect(&c->peers, client))
        return refuse(c, client, PS_NO_SUCH_STAGE, error);
    if (ps_packet_addressee(packet))
        return forward(c, ps_packet_addressee(packet), packet, error);
    switch (ps_packet_kind(packet)) {
    case PS_HELLO:
        return on_hello(c, client, packet, error);
    case PS_ACK:
        return on_ack(c, client, packet, error);
    case PS_POSITION:
        return on_position(c, packet, error);
    case PS_WANT:
        return weights ? forward(c, client, weights, error)
                       : say(c, client, PS_WEIGHTS, number, error);
    case PS_WEIGHTS:
        return on_weights(c, held, error);
    case PS_PAUSE:
        return say(c, learner, PS_PAUSE, c->paused = number, error);
    case PS_ENOUGH:
        c->state.draining = true;
        return PS_OK;
    case PS_DONE:
        c->state.done = true;
        return PS_OK;
    default:
        return PS_FAIL(error, "a message of an unexpected kind came");
    }
}

int ps_coordinator_receive(ps_coordinator *c, double now, int client, ps_packet *packet,
                           ps_error *error)
{
    c->now = now;
    const int status = answer(c, client, &packet, error);
    ps_packet_destroy(packet);
    return status;
}

void ps_coordinator_add(ps_coordinator *c, double now, ps_source_frame *frame)
{
    ps_backlog *b = &c->backlog;
    if (b->oldest == b->taken)
        c->written_at = now;
    if (b->learned == b->next_to_learn.turn)
        c->learned_at = now;
    ps_backlog_add(b, frame);
}

/* When the run stands still, finds out which stages have gone. */
static int ping(ps_coordinator *c, double stalled, ps_error *error)
{
    if (stalled < PING_SECONDS || c->now - c->pinged_at < fmax(PING_SECONDS, stalled / 4))
        return PS_OK;
    c->pinged_at = c->now;
    for (int client = 0; client < PS_STAGE_NUMBERS; client++) {
        const int status =
            c->peers.members[client].present ? say(c, client, PS_PING, 0, error) : PS_OK;
        PS_TRY(ps_best_effort(status));
        c->peers.members[client].present &= !status;
        if (status && ps_stages[ps_kind_of(client)].traits & PS_WORKERS)
            ps_backlog_send_again(&c->backlog, c->now);
    }
    return PS_OK;
}

/* A link that breaks and mends loses messages, though no stage has started afresh. That shows as
 * work outstanding while all are idle. Each such guess in a row takes twice as long, since a slow
 * network looks the same. Frames that wait for a worker to come back are not lost. */
static int mend_stalls(ps_coordinator *c, ps_error *error)
{
    ps_backlog *b = &c->backlog;
    const double writing = !c->synced || b->oldest < b->taken ? c->now - c->written_at : 0,
                 learning = b->learned < b->next_to_learn.turn ? c->now - c->learned_at : 0;
    PS_TRY(ping(c, fmax(writing, learning), error));
    /* The sink cannot finish before the learner has. */
    const unsigned learners = ps_stages_for(PS_LEARNING), writers = b->ended ? ~0u : ~learners;
    if (writing > c->patience && ps_peers_have(&c->peers, PS_STAGE(SINK)) &&
        ps_peers_worker(&c->peers, false) &&
        ps_peers_are_idle(&c->peers, writers, c->patience / 2, c->now)) {
        c->patience *= 2;
        return ask_for_position(c, error);
    }
    if (learning > c->patience && ps_peers_have(&c->peers, learners) &&
        ps_peers_are_idle(&c->peers, b->live ? learners : ~PS_STAGE(SINK), c->patience / 2,
                          c->now)) {
        c->patience *= 2;
        c->learned_at = c->now;
        ps_backlog_restart_learning(b);
    }
    return PS_OK;
}

int ps_coordinator_advance(ps_coordinator *c, double now, ps_error *error)
{
    const unsigned both = PS_MATCHING | PS_LEARNING;
    c->now = now;
    for (int client = 0; c->state.done && client < PS_STAGE_NUMBERS; client++)
        if (ps_peers_expect(&c->peers, client))
            PS_TRY(say(c, client, PS_QUIT, 0, error));
    if (!c->begun && !c->state.done && ps_peers_have(&c->peers, ~PS_STAGE(DECODE)) &&
        (c->has_weights || (c->setup.graph.purpose & both) != both)) {
        c->begun = true;
        PS_TRY(ask_for_position(c, error));
    }
    if (!c->begun || c->state.done)
        return PS_OK;
    PS_TRY(mend_stalls(c, error));
    int status = PS_OK;
    while (c->synced && (status = ps_backlog_send(&c->backlog, error)) == PS_UNREACHABLE)
        ps_backlog_send_again(&c->backlog, now);
    return status;
}
