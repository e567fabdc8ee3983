/* --publish: the records, one in each message, on a ZeroMQ socket that never holds the run back. */
#include "core/clock.h"
#include "stages/outputs/jsonl.h"
#include "transport/socket.h"

/* A subscriber that was started first tries to connect ten times a second. */
enum { FIRST_WAIT_MS = 300 };

#define END_SECONDS 10.0 /* that a subscriber who is behind is given to catch up */
#define REPEAT_SECONDS 0.1

typedef struct {
    ps_stage *stage;
    const ps_run *run;
    ps_hub *hub;
    ps_socket *socket;
    ps_bytes line;
    bool finished;
} publisher;

static ps_endpoint endpoint_of(const char *target, const ps_run *run)
{
    ps_endpoint endpoint = ps_endpoint_at(&run->config.pipeline, target, true);
    endpoint.publishing = true;
    return endpoint;
}

static int check(const char *target, const ps_run *run, ps_error *error)
{
    const ps_endpoint endpoint = endpoint_of(target, run);
    return ps_endpoint_check(&endpoint, error);
}

static int open_output(void *self, const char *target, ps_stage *stage, ps_error *error)
{
    publisher *p = self;
    p->stage = stage;
    p->run = stage->run;
    const ps_endpoint endpoint = endpoint_of(target, p->run);
    PS_TRY(ps_hub_create(&p->hub, &endpoint, (ps_span){0}, error));
    PS_TRY(ps_socket_open(&p->socket, p->hub, PS_PUBLISHER, 0, 0, error));
    return ps_wait((ps_socket *[]){p->socket, NULL}, (int[]){-1, -1}, FIRST_WAIT_MS, error);
}

static int send_line(publisher *p, ps_error *error)
{
    PS_TRY(ps_bytes_status(&p->line, error));
    return ps_socket_publish(p->socket, (ps_span){p->line.data, p->line.size - 1}, error);
}

static int write_frame(void *self, const ps_output_frame *frame, const ps_totals *totals,
                       ps_error *error)
{
    publisher *p = self;
    if (!totals->frames) {
        p->line.size = 0;
        ps_jsonl_header(&p->line, p->run);
        PS_TRY(send_line(p, error));
    }
    p->line.size = 0;
    ps_jsonl_frame(&p->line, frame);
    return send_line(p, error);
}

static int finish(void *self, const ps_totals *totals, ps_error *error)
{
    publisher *p = self;
    p->finished = true;
    p->line.size = 0;
    ps_jsonl_end(&p->line, totals);
    return send_line(p, error);
}

/* A subscriber whose queue was full has missed the end, and there is no telling which one that is,
 * or when it has room. So the end is said again until all have left. */
static void linger(void *self)
{
    publisher *p = self;
    if (!p->finished) /* by a sink that was killed */
        return;
    const double until = ps_wall_seconds() + END_SECONDS,
                 stall = p->run->config.pipeline.stall_seconds;
    while (ps_socket_may_have_dropped(p->socket) && ps_wall_seconds() < until &&
           !p->stage->quitting && !send_line(p, &(ps_error){0})) {
        ps_sleep(REPEAT_SECONDS);
        ps_stage_check_signals(p->stage);
    }
    /* What is queued goes out now, in less time than would count as a hang. */
    const double left = p->stage->quitting ? 0 : fmax(until - ps_wall_seconds(), REPEAT_SECONDS);
    ps_hub_destroy_within(p->hub, stall > 0 ? fmin(left, stall / 2) : left);
    p->hub = NULL;
}

static void close_output(void *self)
{
    publisher *p = self;
    ps_hub_destroy(p->hub, p->finished);
    ps_bytes_free(&p->line);
}

const ps_output ps_publish_output = {
    "publish",
    "ADDRESS",
    "send the records to ZeroMQ subscribers",
    .size = sizeof(publisher),
    .open = open_output,
    .write = write_frame,
    .finish = finish,
    .close = close_output,
    .check = check,
    .linger = linger,
};
