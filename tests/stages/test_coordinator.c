/* The coordinator among simulated stages, on a network that loses, delays and repeats messages. */
#include "core/random.h"
#include "stages/coordinator/coordinator.h"
#include "tests/support/check.h"

enum { FRAMES = 120, WINDOW = 6, WORKERS = 2, MAX_MESSAGES = 4096, MAX_TICKS = 400000 };
enum { COORDINATOR = 0, SINK = PS_STAGE_SINK, MATCH = PS_STAGE_MATCH, LEARN = PS_STAGE_LEARN };

#define TICK 0.02

typedef struct {
    int from, to, kind;
    int64_t number;
    double due;
    bool has_model;
    union {
        ps_frame_info info;
        ps_hello hello;
        ps_position position;
        ps_ticket ticket;
    } body;
    size_t size;
} message;

typedef struct {
    float loss, delay, repeat, death; /* chances for a message; the last, for a stage in a tick */
    bool no_learner;                  /* then most frames go straight to the match stage */
} fault_rates;

/* What an ordered stage holds of its round. */
typedef struct {
    ps_ticket next;
    message waiting[FRAMES + 3];
} queue;

typedef struct {
    fault_rates faults;
    ps_graph graph;
    ps_random random;
    ps_coordinator *coordinator;
    double now, worked_at[PS_STAGE_NUMBERS];
    int64_t lives[PS_STAGE_NUMBERS], version;
    message messages[MAX_MESSAGES];
    int count;
    queue match, learn;
    bool arrived[FRAMES + 1], learned_all, pooled[FRAMES + 1];
    int64_t versions[FRAMES + 1], slots[WINDOW + 1]; /* the last frame to be given each slot */
    ps_position position;
    int sends, straight, deaths, refusal;
} world;

static bool chance(world *w, float probability)
{
    return ps_random_unit(&w->random) < probability;
}

static void post(world *w, message m)
{
    for (int copies = !chance(w, w->faults.loss) + chance(w, w->faults.repeat); copies; copies--) {
        CHECK(w->count < MAX_MESSAGES);
        m.due = w->now + (chance(w, w->faults.delay) ? 3 * ps_random_unit(&w->random) : 0);
        w->messages[w->count++] = m;
    }
}

static int on_send(void *context, int client, const ps_packet *packet, ps_error *error)
{
    world *w = context;
    message m = {COORDINATOR, client, ps_packet_kind(packet), ps_packet_number(packet),
                 .has_model = ps_packet_section(packet, PS_SECTION_MODEL).size};
    if (m.kind == PS_FRAME || m.kind == PS_END)
        PS_TRY(ps_read_info(packet, &m.body.info, error));
    if (m.kind == PS_FRAME && !m.body.info.restores) {
        const int slot = m.body.info.slot;
        w->sends++;
        w->straight += client == MATCH;
        CHECK(m.number < w->position.frames + WINDOW); /* the credits */
        CHECK(slot <= WINDOW && (!slot || w->slots[slot] <= w->position.frames));
        w->slots[slot] = m.number + 1;
        w->pooled[m.number] = slot;
    }
    /* The weights of a frame that is not yet written are always to be had. */
    for (int64_t f = w->position.frames; m.kind == PS_WEIGHTS && f < FRAMES; f++)
        CHECK(m.has_model || !m.number || w->versions[f] != m.number);
    if (m.kind == PS_REFUSED)
        w->refusal = (int)m.number;
    post(w, m);
    return PS_OK;
}

static int deliver(world *w, const message *m)
{
    ps_packet *packet;
    OK(ps_packet_create(&packet, m->kind, m->number, &problem));
    OK(ps_packet_put(packet, PS_SECTION_INFO, &m->body, m->size, &problem));
    OK(ps_packet_put(packet, PS_SECTION_MODEL, "weights", m->has_model ? 7 : 0, &problem));
    return ps_coordinator_receive(w->coordinator, w->now, m->from, packet, &problem);
}

static void pass_on(world *w, message m, int to)
{
    m.from = m.to;
    m.to = to;
    post(w, m);
}

static void enqueue(queue *q, const message *m, ps_ticket ticket)
{
    if (ticket.round > q->next.round)
        memset(q, 0, sizeof *q), q->next.round = ticket.round;
    if (ticket.round == q->next.round)
        q->waiting[ticket.turn] = *m;
}

static const message *dequeue(queue *q)
{
    return q->waiting[q->next.turn].to ? &q->waiting[q->next.turn++] : NULL;
}

static void be_learner(world *w, const message *m)
{
    if (m->kind == PS_WANT)
        post(w, (message){LEARN, COORDINATOR, PS_WEIGHTS, w->version, .has_model = true});
    if (m->kind == PS_FRAME || m->kind == PS_END)
        enqueue(&w->learn, m, m->body.info.to_learn);
    while ((m = dequeue(&w->learn))) {
        w->learned_all |= m->kind == PS_END;
        post(w, (message){LEARN, COORDINATOR, PS_ACK, w->learn.next.turn,
                          .body.ticket = m->body.info.to_learn, sizeof(ps_ticket)});
        if (chance(w, 0.3f))
            post(w, (message){LEARN, COORDINATOR, PS_WEIGHTS, ++w->version, .has_model = true});
    }
}

static void be_sink(world *w, const message *m)
{
    if (m->kind == PS_SYNC) {
        memset(w->arrived, 0, sizeof w->arrived);
        w->position.round++;
        post(w, (message){SINK, COORDINATOR, PS_POSITION, m->number, .body.position = w->position,
                          sizeof(ps_position)});
    } else if (m->kind <= PS_END && m->body.info.to_match.round == w->position.round) {
        w->arrived[m->number] = true;
    }
    while (w->position.frames < FRAMES && w->arrived[w->position.frames])
        post(w, (message){SINK, COORDINATOR, PS_ACK, .number = ++w->position.frames});
    if (w->position.frames == FRAMES && w->arrived[FRAMES] && w->learned_all)
        post(w, (message){SINK, COORDINATOR, .kind = PS_DONE});
}

static void be_stage(world *w, const message *m)
{
    const bool is_frame = m->kind == PS_FRAME || m->kind == PS_END;
    if (m->kind != PS_PING)
        w->worked_at[m->to] = w->now;
    if (m->to == SINK) {
        be_sink(w, m);
    } else if (m->to == LEARN) {
        be_learner(w, m);
    } else if (is_frame && m->to == MATCH) {
        for (enqueue(&w->match, m, m->body.info.to_match); (m = dequeue(&w->match));)
            if (!m->body.info.restores)
                pass_on(w, *m, SINK);
    } else if (is_frame) {
        /* A frame bears one version, however often it is sent. */
        CHECK(m->body.info.restores || !w->versions[m->number] ||
              w->versions[m->number] == m->body.info.model);
        if (!m->body.info.restores)
            w->versions[m->number] = m->body.info.model;
        post(w, (message){m->to, COORDINATOR, PS_WANT, .number = m->body.info.model});
        pass_on(w, *m, MATCH);
        if (m->body.info.to_learn.round)
            pass_on(w, *m, LEARN);
    }
}

static void restart(world *w, int client)
{
    w->lives[client]++;
    w->deaths++;
    for (int i = 0; i < w->count; i++)
        if (w->messages[i].to == client)
            w->messages[i].kind = PS_PING;
    if (client == MATCH || client == LEARN)
        memset(client == MATCH ? &w->match : &w->learn, 0, sizeof(queue));
    if (client == SINK)
        memset(w->arrived, 0, sizeof w->arrived);
}

static void tick(world *w, int ticks)
{
    w->now = ticks * TICK;
    for (int client = 1; client < PS_STAGE_NUMBERS; client++) {
        if (!ps_kind_of(client) ||
            client / PS_STAGE_COUNT >= ps_graph_processes(w->graph, ps_kind_of(client)))
            continue;
        if (w->position.frames && chance(w, w->faults.death))
            restart(w, client);
        if (ticks % 10 == 0)
            post(w, (message){client, COORDINATOR, PS_HELLO,
                              .body.hello = {.life = w->lives[client],
                                             .idle = w->now - w->worked_at[client]},
                              sizeof(ps_hello)});
    }
    const int posted = w->count;
    int kept = 0;
    for (int i = 0; i < w->count; i++) {
        const message m = w->messages[i];
        if (i >= posted || m.due > w->now)
            w->messages[kept++] = m;
        else if (m.to == COORDINATOR)
            OK(deliver(w, &m));
        else
            be_stage(w, &m);
    }
    w->count = kept;
    for (ps_coordinator_state s; (s = ps_coordinator_state_of(w->coordinator)).wants_frame;) {
        ps_source_frame frame = {
            .info = {.width = 1, .height = 1, .reference = -1, .keyframe_due = s.taken % 3 == 0}};
        OK(ps_packet_create(&frame.frame, s.taken < FRAMES ? PS_FRAME : PS_END, 0, &problem));
        ps_coordinator_add(w->coordinator, w->now, &frame);
    }
    OK(ps_coordinator_advance(w->coordinator, w->now, &problem));
}

static world *begin(fault_rates faults, uint64_t seed)
{
    static world w;
    ps_coordinator_destroy(w.coordinator);
    w = (world){faults,
                {PS_MATCHING | (faults.no_learner ? 0 : PS_LEARNING), WORKERS},
                {seed},
                .learned_all = faults.no_learner,
                .position.anchor_frame = -1};
    const ps_coordinator_setup setup = {w.graph, WINDOW, .send = on_send, &w};
    OK(ps_coordinator_create(&w.coordinator, &setup, &problem));
    return &w;
}

/* `victim`, unless it is 0, is started again a quarter of the way through. */
static world *run(fault_rates faults, uint64_t seed, int victim)
{
    world *w = begin(faults, seed);
    for (int ticks = 1; !ps_coordinator_state_of(w->coordinator).done; ticks++) {
        if (ticks == MAX_TICKS)
            fail_at(__FILE__, __LINE__, "seed %d stands still at frame %d", (int)seed,
                    (int)w->position.frames);
        if (victim && !w->deaths && w->position.frames >= FRAMES / 4)
            restart(w, victim);
        tick(w, ticks);
    }
    assert_int_equal(w->position.frames, FRAMES);
    for (int64_t frame = 0, newest = 0; frame < FRAMES; frame++) {
        CHECK(!w->versions[frame] || w->versions[frame] >= newest);
        newest = PS_MAX(newest, w->versions[frame]);
    }
    return w;
}

TEST(on_a_sound_network_each_frame_is_sent_once)
{
    const world *w = run((fault_rates){0}, 1, 0);
    assert_int_equal(w->sends, FRAMES);
    AT_LEAST((double)w->versions[FRAMES - 1], 10);
    assert_int_equal(w->straight, 0);
    w = run((fault_rates){.no_learner = true}, 1, 0);
    CHECK(w->sends == FRAMES && w->straight == FRAMES - FRAMES / 3);
}

TEST(lost_late_and_repeated_messages_lose_no_frame)
{
    const fault_rates kinds[] = {{.loss = 0.01f},
                                 {.delay = 0.1f},
                                 {.repeat = 0.1f},
                                 {.death = 0.001f},
                                 {0.005f, 0.05f, 0.05f, 0.0005f, false},
                                 {0.005f, 0.05f, 0.05f, 0.001f, true}};
    for (int k = 0; k < PS_COUNT(kinds); k++) {
        int resent = 0;
        for (uint64_t seed = 0; seed < 25; seed++)
            resent += run(kinds[k], seed, 0)->sends - FRAMES;
        CHECK(resent || (kinds[k].loss == 0 && kinds[k].death == 0));
    }
}

TEST(the_frame_pool_is_used_again_after_a_restart)
{
    const int victims[] = {ps_stage_number(PS_STAGE_DETECT, 1), PS_STAGE_DESCRIBE, MATCH, SINK};
    for (int i = 0; i < PS_COUNT(victims); i++) {
        const world *w = run((fault_rates){0}, 1, victims[i]);
        int whole = 0;
        for (int frame = FRAMES / 4; frame < FRAMES; frame++)
            whole += !w->pooled[frame];
        BETWEEN(whole, 1, 4 * WINDOW);
        CHECK(w->pooled[FRAMES - 1]);
    }
}

TEST(a_stage_with_another_model_or_no_place_is_refused)
{
    world *w = begin((fault_rates){0}, 1);
    message hello = {PS_STAGE_DESCRIBE, COORDINATOR, PS_HELLO, .body.hello.fingerprint = 7,
                     .size = sizeof(ps_hello)};
    assert_int_equal(deliver(w, &hello), PS_MALFORMED);
    assert_int_equal(w->refusal, PS_OTHER_MODEL);
    hello.from = PS_STAGE_EXTRACT;
    assert_int_equal(deliver(w, &hello), PS_MALFORMED);
    assert_int_equal(w->refusal, PS_NO_SUCH_STAGE);
    hello.from = PS_STAGE_DETECT; /* which does not run the model */
    OK(deliver(w, &hello));
}

TEST_MAIN(CASE(on_a_sound_network_each_frame_is_sent_once),
          CASE(lost_late_and_repeated_messages_lose_no_frame),
          CASE(the_frame_pool_is_used_again_after_a_restart),
          CASE(a_stage_with_another_model_or_no_place_is_refused))
