/* The life cycle that the stages share: say hello to the source, take packets until it says that
 * the run is over, and heed signals meanwhile. Private to this folder. */
#ifndef PS_STAGES_STAGE_H
#define PS_STAGES_STAGE_H

#include "stages/messages.h"
#include "transport/socket.h"
#include "transport/window.h"

typedef struct {
    ps_run *run;
    ps_stage_kind kind;
    int worker;
    bool supervised;
    ps_hub *hub;
    ps_socket *control, *input;
    ps_window order; /* for the stages that are not workers */
    int signals;
    bool draining;      /* finish with what has been read */
    bool quitting;      /* stop now */
    bool finished;      /* the source said so: all went well */
    double cpu_seconds; /* already accounted for */
} ps_stage;

/* Each stage's own loop. */
typedef int ps_stage_main(ps_stage *stage, ps_error *error);
ps_stage_main ps_decode_main, ps_detect_main, ps_describe_main, ps_match_main, ps_pair_main,
    ps_learn_main, ps_sink_main;

/* A stage's number as a client of the source, which is also that of its input's endpoint. */
static inline int ps_stage_number(ps_stage_kind kind, int worker)
{
    return worker * PS_STAGE_COUNT + (int)kind;
}

/* Opens the way to another stage; to the worker with this one's number, if it has several. */
int ps_stage_connect(ps_stage *stage, ps_stage_kind to, ps_socket **output, ps_error *error);

/* Updates `draining` and `quitting`. */
void ps_stage_check_signals(ps_stage *stage);

/* Says hello, then passes each packet to `handle` until the run is over. Frames and the end come
 * in order and once each, except at the workers. Only the sink gets other kinds, with no `info`.
 * A handler that keeps the packet sets `*packet` to NULL. */
typedef int ps_packet_handler(void *context, ps_packet **packet, ps_frame_info *info,
                              ps_error *error);
int ps_stage_serve(ps_stage *stage, ps_packet_handler *handle, void *context, ps_error *error);

/* Books the CPU time since the last call to `kind`. */
void ps_stage_account(ps_stage *stage, ps_stage_kind kind, double seconds[PS_STAGE_COUNT]);

/* Books this stage's time, and sends the frame on with `info` and the sections in `mask`. */
int ps_stage_forward(ps_stage *stage, ps_socket *output, ps_packet *packet, ps_frame_info *info,
                     unsigned mask, ps_error *error);

#endif
