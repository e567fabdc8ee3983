/* `learn --listen`: one learner for many cameras (learn_client.c). It takes in whatever pairs are
 * waiting, makes an update if they have earned one, and gives its weights to any camera that asks
 * and has others. What one camera gets wrong costs the rest nothing but a warning. */
#include <unistd.h>

#include "core/clock.h"
#include "stages/outputs/console.h"
#include "stages/runtime/reporter.h"
#include "stages/runtime/terminal.h"

enum { MAX_CAMERAS = 256 };

typedef struct {
    ps_stage stage;
    ps_learning loop;
    ps_reporter reporter;
    int cameras[MAX_CAMERAS], camera_count;
} server;

static int number_of(server *s, int client)
{
    for (int i = 0; i < PS_MIN(s->camera_count, MAX_CAMERAS); i++)
        if (s->cameras[i] == client)
            return i;
    s->cameras[s->camera_count % MAX_CAMERAS] = client;
    if (!s->stage.run->quiet)
        ps_say("camera %d has joined\n", s->camera_count + 1);
    return s->camera_count++ % MAX_CAMERAS;
}

static int send_weights_if_new(server *s, int client, const ps_packet *hello, ps_error *error)
{
    int64_t theirs;
    PS_TRY(ps_read_struct(hello, &theirs, sizeof theirs, error));
    ps_online_skip_version(s->loop.learner, PS_MIN(PS_MAX(theirs, ~theirs), INT64_MAX / 4));
    if (theirs == ps_online_published(s->loop.learner)->version)
        return PS_OK;
    PS_SCOPED(ps_packet) *packet = NULL;
    PS_TRY(ps_weights_packet(&packet, ps_online_published(s->loop.learner),
                             ps_online_published_rbm(s->loop.learner), ps_learning_dense(&s->loop),
                             error));
    return ps_socket_send(s->stage.control, client, packet, PS_ALL_SECTIONS, error);
}

static int answer(server *s, int client, const ps_packet *packet, ps_error *error)
{
    const int camera = number_of(s, client);
    ps_frame_info info;
    ps_mined_pairs pairs;
    if (ps_packet_kind(packet) == PS_HELLO) {
        PS_TRY(send_weights_if_new(s, client, packet, error));
    } else {
        PS_TRY(ps_read_info(packet, &info, error));
        PS_TRY(ps_reporter_read(&s->reporter, packet, &info, &pairs, error));
        PS_TRY(ps_learning_add(&s->loop, &pairs, camera, error));
    }
    return ps_socket_say(s->stage.control, client, PS_ACK, ps_packet_number(packet), NULL, error);
}

static int answer_all(server *s, ps_error *error)
{
    for (int left = 4 * MAX_CAMERAS; left; left--) {
        ps_packet *packet;
        int client;
        const int got = ps_socket_receive(s->stage.control, &packet, &client, error);
        if (!got || got == PS_FAILED)
            return got;
        if (got < 0 || ps_best_effort(answer(s, client, packet, error)))
            ps_warn_rarely(error->message);
        ps_packet_destroy(packet);
    }
    return PS_OK;
}

static ps_totals totals_of(server *s)
{
    ps_reporter_update(&s->reporter, &s->loop);
    const ps_learner_report *report = &s->reporter.report;
    return (ps_totals){.frames = report->frames,
                       .keypoints = report->keypoints,
                       .learner = *report,
                       .wall_seconds = ps_wall_seconds() - s->stage.run->budget.started};
}

static int serve(server *s, const char *address, ps_error *error)
{
    ps_stage *stage = &s->stage;
    const ps_run *run = stage->run;
    const ps_endpoint endpoint = ps_endpoint_at(&run->config.pipeline, address, true);
    PS_TRY(ps_stage_watch_signals(stage, error));
    PS_TRY(ps_hub_create(&stage->hub, &endpoint, (ps_span){0}, error));
    PS_TRY(ps_socket_open(&stage->control, stage->hub, PS_SERVER, 0, 0, error));
    PS_TRY(ps_learning_open(&s->loop, run->learn_folder, &run->models, &run->config, run->budget,
                            error));
    while (!stage->draining && (run->budget.endless || ps_learning_progress(&s->loop) < 1)) {
        PS_TRY(ps_learning_is_ready(&s->loop)
                   ? ps_learning_update(&s->loop, error)
                   : ps_wait((ps_socket *[]){stage->control, NULL}, (int[]){stage->signals, -1},
                             PS_TICK_MS, error));
        PS_TRY(answer_all(s, error));
        const ps_totals totals = totals_of(s);
        ps_console_progress(run, &totals);
        ps_stage_check_signals(stage);
    }
    PS_TRY(ps_reporter_finish(&s->reporter, &s->loop, error));
    const ps_totals totals = totals_of(s);
    ps_console_summary(run, &totals);
    return PS_OK;
}

int ps_learn_server_run(ps_run *run, const char *address, ps_error *error)
{
    server s = {.stage = {.run = run, .kind = PS_STAGE_LEARN, .signals = -1},
                .reporter.stage = &s.stage};
    const int status = serve(&s, address, error);
    (void)ps_learning_close(&s.loop, false, error);
    ps_reporter_free(&s.reporter);
    ps_hub_destroy(s.stage.hub, false);
    if (s.stage.signals >= 0)
        close(s.stage.signals);
    return status;
}
