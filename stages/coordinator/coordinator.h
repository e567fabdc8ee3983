/* The rules that keep a run whole: credits, acknowledgements, sending again, and versions of the
 * weights. It is a state machine with no socket and no clock. The decode stage gives it messages,
 * frames and the time, and it answers through a callback. */
#pragma once

#include "stages/coordinator/setup.h"

typedef struct ps_coordinator ps_coordinator;

/* What the decode stage has to act on. */
typedef struct {
    const ps_position *start; /* where decoding begins; NULL until the sink has said */
    int64_t taken, newest_version;
    bool wants_frame;
    bool settled;    /* every frame so far is acknowledged */
    bool draining;   /* no more should be read */
    bool start_over; /* the mined pairs are lost, and a new coordinator should read all again */
    bool done;       /* the outputs are complete, and the next advance tells the stages to quit */
} ps_coordinator_state;

int ps_coordinator_create(ps_coordinator **coordinator, const ps_coordinator_setup *setup,
                          ps_error *error);
void ps_coordinator_destroy(ps_coordinator *coordinator);
ps_coordinator_state ps_coordinator_state_of(ps_coordinator *coordinator);

/* Takes a stage's packet. Times are in seconds, on a clock that never goes back. A stage that the
 * run cannot use is told so, and gives PS_MALFORMED, after which the run can go on. */
int ps_coordinator_receive(ps_coordinator *coordinator, double now, int client, ps_packet *packet,
                           ps_error *error);

/* While it wants one: takes the packets of the next frame, or of the end. */
void ps_coordinator_add(ps_coordinator *coordinator, double now, ps_source_frame *frame);

/* Sends what is due, and sends again what seems lost. Call it after the two above, and several
 * times a second. */
int ps_coordinator_advance(ps_coordinator *coordinator, double now, ps_error *error);

/* Ends the run with the frames that have been read. */
void ps_coordinator_drain(ps_coordinator *coordinator);
