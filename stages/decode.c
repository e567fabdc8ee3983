/* The decode stage: joins the coordinator to its socket, to the clock and to the decoded frames. */
#include "core/clock.h"
#include "stages/coordinator/coordinator.h"
#include "stages/coordinator/feed.h"
#include "stages/runtime/shared.h"
#include "stages/runtime/stage.h"
#include "stages/runtime/terminal.h"

typedef struct {
    ps_stage *stage;
    ps_coordinator *coordinator;
    ps_feed *feed;
    ps_bookmark last_mark;
    bool failed; /* decoding has, and the frames before that are still to be written */
    ps_error failure;
} source;

static int send_packet(void *socket, int client, const ps_packet *packet, ps_error *error)
{
    return ps_socket_send(socket, client, packet, PS_ALL_SECTIONS, error);
}

static int receive_all(source *s, ps_error *error)
{
    for (;;) {
        ps_packet *packet;
        int client, status = ps_socket_receive(s->stage->control, &packet, &client, error);
        if (!status)
            return PS_OK;
        if (status > 0)
            status =
                ps_coordinator_receive(s->coordinator, ps_wall_seconds(), client, packet, error);
        if (status == PS_MALFORMED)
            ps_warn_rarely(error->message);
        else if (status)
            return status;
    }
}

static int start_feed(source *s, const ps_position *start, ps_error *error)
{
    const ps_run *run = s->stage->run;
    /* Clips are interleaved for learning alone, but a live one cannot wait its turn. */
    const bool in_order = ps_graph_has(run->graph, PS_STAGE_MATCH) || run->config.source.live ||
                          run->inputs.count == 1;
    const ps_feed_setup setup = {{&run->inputs,
                                  {.config = &run->config.source,
                                   .warn = ps_warn,
                                   .away = &run->shared->sources_away,
                                   .spool = run->spool},
                                  run->pipes,
                                  in_order ? 1 : run->config.learn.interleave,
                                  run->reference == PS_REFERENCE_FIXED},
                                 *start,
                                 run->frames,
                                 run->needs & PS_NEEDS_COLOUR,
                                 ps_run_searches_densely(run) || ps_run_learns_dense(run),
                                 ps_run_goes_both_ways(run),
                                 run->first,
                                 run->stereo ? &run->config.tracker.rig : NULL,
                                 &run->right_inputs};
    run->shared->sources_away = 0; /* this stage may have been killed while one was */
    s->last_mark = start->last;
    return ps_feed_start(&s->feed, &setup, error);
}

/* Returns as ps_feed_take does. */
static int next_frame(source *s, int64_t taken, ps_source_frame *frame, ps_error *error)
{
    const ps_run *run = s->stage->run;
    if (!run->frames || ps_run_goes_both_ways(run) ||
        taken < run->frames + (run->reference == PS_REFERENCE_FIXED))
        return ps_feed_take(s->feed, frame, error);
    ps_feed_stop(s->feed);
    *frame = (ps_source_frame){.info.mark = s->last_mark};
    PS_TRY(ps_packet_create(&frame->frame, PS_END, 0, error));
    return 1;
}

static void add_frames(source *s)
{
    for (ps_coordinator_state state;
         !s->failed && (state = ps_coordinator_state_of(s->coordinator)).wants_frame;) {
        ps_source_frame frame;
        const int got = next_frame(s, state.taken, &frame, &s->failure);
        s->failed = got < 0;
        if (got <= 0)
            return;
        frame.info.keyframe_due =
            frame.info.restores || !ps_graph_has(s->stage->run->graph, PS_STAGE_MATCH) ||
            ps_keyframe_is_due(&s->stage->run->config.tracker, state.taken, frame.info.still);
        s->last_mark = frame.info.mark;
        ps_stage_account(s->stage, PS_STAGE_DECODE, frame.info.seconds);
        frame.info.left[PS_STAGE_DECODE] = ps_unix_seconds();
        /* The next advance sends it, by way of send_packet. */
        ps_coordinator_add(s->coordinator, ps_wall_seconds(), &frame);
    }
}

/* Returns 1 if all must be read again. */
static int serve(source *s, ps_error *error)
{
    ps_stage *stage = s->stage;
    for (;;) {
        ps_stage_check_signals(stage);
        if (stage->draining)
            ps_coordinator_drain(s->coordinator);
        PS_TRY(receive_all(s, error));
        ps_coordinator_state state = ps_coordinator_state_of(s->coordinator);
        stage->run->shared->newest_version = state.newest_version;
        /* Noted before the stages are told, or a kill in between would start this one again alone.
         */
        if (state.done) {
            stage->run->shared->over = stage->finished = true;
            return ps_coordinator_advance(s->coordinator, ps_wall_seconds(), error);
        }
        if (state.start_over || stage->quitting)
            return !stage->quitting;
        if (state.start && !s->feed)
            PS_TRY(start_feed(s, state.start, error));
        if (state.draining && s->feed)
            ps_feed_stop(s->feed);
        add_frames(s);
        PS_TRY(ps_coordinator_advance(s->coordinator, ps_wall_seconds(), error));
        state = ps_coordinator_state_of(s->coordinator);
        if (s->failed && state.settled) {
            *error = s->failure;
            return PS_FAILED;
        }
        PS_TRY(ps_wait(
            (ps_socket *[]){stage->control, NULL},
            (int[]){stage->signals, state.wants_frame && !s->failed ? ps_feed_file(s->feed) : -1},
            PS_TICK_MS, error));
    }
}

int ps_decode_main(ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    ps_coordinator_setup setup = {run->graph,
                                  run->config.pipeline.window,
                                  run->reference,
                                  run->models.model->version,
                                  .fingerprint = run->fingerprint,
                                  .rereadable = true,
                                  send_packet,
                                  stage->control,
                                  run->frame_pool};
    for (int i = 0; i < run->inputs.count; i++)
        setup.rereadable &= ps_input_kind_of(run->inputs.paths[i]) == PS_INPUT_FILE;
    int status;
    do {
        source s = {.stage = stage};
        setup.newest_version = run->shared->newest_version;
        setup.serial = (int64_t)(1e6 * ps_unix_seconds());
        if (!(status = ps_coordinator_create(&s.coordinator, &setup, error)))
            status = serve(&s, error);
        ps_feed_destroy(s.feed);
        ps_coordinator_destroy(s.coordinator);
    } while (status > 0);
    return status;
}
