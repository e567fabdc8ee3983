/* The source, and so the keeper of the run's state: which stages are ready, which frames are not
 * yet acknowledged, and which versions of the weights those frames are stamped with. */
#include "stages/feed.h"
#include "stages/stage.h"

enum { CLIENTS = PS_MAX_WORKERS * PS_STAGE_COUNT, RETRY_MS = 2 };

typedef struct {
    ps_stage *stage;
    ps_feed *feed;
    ps_socket *frames, *colour;
    bool greeted[CLIENTS];
    int absent;
    ps_window unacknowledged;
    int64_t taken, sent; /* frames, the end included */
    bool ended;
    int64_t acknowledged[PS_STAGE_COUNT];
    ps_packet *weights[PS_MAX_WINDOW + 1]; /* oldest first; each but the newest stamps a frame */
    int64_t stamped_until[PS_MAX_WINDOW + 1];
    int versions;
} source;

static void forget_unused_weights(source *s)
{
    int kept = 0;
    for (int i = 0; i < s->versions; i++)
        if (i == s->versions - 1 || s->stamped_until[i] > s->unacknowledged.oldest) {
            s->weights[kept] = s->weights[i];
            s->stamped_until[kept++] = s->stamped_until[i];
        } else {
            ps_packet_destroy(s->weights[i]);
        }
    s->versions = kept;
}

static int send_weights(source *s, int client, int64_t version, ps_error *error)
{
    for (int i = 0; i < s->versions; i++)
        if (ps_packet_number(s->weights[i]) == version)
            return ps_socket_send(s->stage->control, client, s->weights[i], PS_ALL_SECTIONS, error);
    return ps_socket_signal(s->stage->control, client, PS_WEIGHTS, version, error);
}

static void acknowledge(source *s, ps_stage_kind by, int64_t count)
{
    s->acknowledged[by] = PS_MIN(count, s->taken);
    int64_t done = s->acknowledged[PS_STAGE_SINK];
    if (!s->stage->run->matching) /* then the sink sees no frames, and acknowledges only the end */
        done = PS_MAX(done, s->taken - s->ended);
    if (s->stage->run->learn_folder)
        done = PS_MIN(done, s->acknowledged[PS_STAGE_LEARN]);
    while (s->unacknowledged.oldest < done)
        ps_packet_destroy(ps_window_take(&s->unacknowledged));
    s->sent = PS_MAX(s->sent, done);
}

/* May keep the packet. */
static int answer(source *s, int client, ps_packet **packet, ps_error *error)
{
    const ps_stage_kind from = (ps_stage_kind)(client % PS_STAGE_COUNT);
    if (from == PS_STAGE_DECODE ||
        client / PS_STAGE_COUNT >= ps_stage_processes(s->stage->run, from))
        return PS_FAIL(error, "a %s stage came that this run does not have", ps_stage_name(from));
    switch (ps_packet_kind(*packet)) {
    case PS_HELLO:
        /* A worker that has come back lost the frames that it had. */
        if (s->greeted[client])
            s->sent = s->unacknowledged.oldest;
        s->absent -= !s->greeted[client];
        s->greeted[client] = true;
        return PS_OK;
    case PS_ACK:
        acknowledge(s, from, ps_packet_number(*packet));
        return PS_OK;
    case PS_ENOUGH:
        s->stage->draining = true;
        return PS_OK;
    case PS_WANT:
        return send_weights(s, client, ps_packet_number(*packet), error);
    case PS_WEIGHTS:
        s->weights[s->versions] = *packet;
        s->stamped_until[s->versions++] = 0;
        *packet = NULL;
        forget_unused_weights(s);
        return PS_OK;
    default:
        return PS_FAIL(error, "a message of an unexpected kind came");
    }
}

static int answer_all(source *s, ps_error *error)
{
    ps_packet *packet;
    int status, client;
    while ((status = ps_socket_receive(s->stage->control, &packet, &client, error)) > 0) {
        status = answer(s, client, &packet, error);
        ps_packet_destroy(packet);
        PS_TRY(status);
    }
    return status;
}

static bool has_credit(const source *s)
{
    return !s->absent && !s->ended &&
           s->taken - s->unacknowledged.oldest < s->stage->run->config.pipeline.window;
}

static int take_frame(source *s, ps_fed_frame *fed, ps_error *error)
{
    const int status =
        fed->colour ? ps_socket_send(s->colour, 0, fed->colour, PS_ALL_SECTIONS, error) : PS_OK;
    ps_packet_destroy(fed->colour);
    PS_TRY(ps_window_put(&s->unacknowledged, fed->frame, error));
    PS_TRY(status);
    s->taken++;
    s->ended = ps_packet_kind(fed->frame) == PS_END;
    fed->info.model = s->stage->run->model->version;
    if (s->versions) {
        fed->info.model = ps_packet_number(s->weights[s->versions - 1]);
        s->stamped_until[s->versions - 1] = s->taken;
    }
    ps_stage_account(s->stage, PS_STAGE_DECODE, fed->info.seconds);
    return ps_packet_put(fed->frame, PS_SECTION_INFO, &fed->info, sizeof fed->info, error);
}

static int send_frames(source *s, ps_error *error)
{
    ps_fed_frame fed;
    int status = 0;
    while (has_credit(s) && (status = ps_feed_take(s->feed, &fed, error)) > 0)
        PS_TRY(take_frame(s, &fed, error));
    PS_TRY(status);
    while (s->sent < s->taken &&
           (status = ps_socket_send(s->frames, 0, ps_window_peek(&s->unacknowledged, s->sent),
                                    PS_ALL_SECTIONS, error)) > 0)
        s->sent++;
    return status;
}

static int run_source(source *s, ps_error *error)
{
    ps_stage *stage = s->stage;
    for (int kind = PS_STAGE_DETECT; kind < PS_STAGE_COUNT; kind++)
        s->absent += ps_stage_processes(stage->run, (ps_stage_kind)kind);
    PS_TRY(ps_socket_open(&s->frames, stage->hub, PS_DEALER, ps_stage_number(PS_STAGE_DETECT, 0), 0,
                          error));
    if (stage->run->video)
        PS_TRY(ps_stage_connect(stage, PS_STAGE_SINK, &s->colour, error));
    PS_TRY(ps_feed_start(&s->feed, stage->run, error));
    while (!s->ended || s->unacknowledged.oldest < s->taken) {
        PS_TRY(ps_wait((ps_socket *[]){stage->control, NULL},
                       (int[]){stage->signals, has_credit(s) ? ps_feed_file(s->feed) : -1},
                       s->sent < s->taken ? RETRY_MS : -1, error));
        ps_stage_check_signals(stage);
        if (stage->quitting)
            return PS_OK;
        PS_TRY(answer_all(s, error));
        if (stage->draining)
            ps_feed_stop(s->feed);
        PS_TRY(send_frames(s, error));
    }
    for (int client = 0; client < CLIENTS; client++)
        if (s->greeted[client])
            PS_TRY(ps_socket_signal(stage->control, client, PS_QUIT, 0, error));
    stage->finished = true;
    return PS_OK;
}

int ps_decode_main(ps_stage *stage, ps_error *error)
{
    source s = {.stage = stage};
    const int status = run_source(&s, error);
    ps_feed_destroy(s.feed);
    ps_window_clear(&s.unacknowledged);
    for (int i = 0; i < s.versions; i++)
        ps_packet_destroy(s.weights[i]);
    return status;
}
