/* The frames that the coordinator has taken and that the sink has not yet acknowledged; and how
 * they are sent, and sent again. Private to the coordinator. */
#pragma once

#include "stages/coordinator/peers.h"
#include "stages/coordinator/setup.h"
#include "stages/coordinator/versions.h"

/* Zero-initialise it, and set the first two. */
typedef struct {
    const ps_coordinator_setup *setup;
    ps_peers *peers;
    ps_versions versions;
    ps_source_frame held[PS_MAX_WINDOW]; /* by number */
    ps_source_frame anchor, previous;    /* acknowledged, and kept to restore the match stage */
    int64_t oldest, sent, taken;         /* frames, the end included */
    bool ended, live, has_clip;
    int64_t clip;         /* of the last frame that was added */
    ps_position position; /* where this round started */
    ps_bytes reported;    /* the points of the last frame before it */
    ps_bytes followed;    /* and the states of the targets there */
    ps_bytes query_frames;
    int restoring; /* the frames that this round began with; -1 until they are sent */
    /* When frames were last sent again, the first frame taken since, and the workers, as bits, that
     * may still have a copy from before. */
    int64_t epoch, first_of_epoch;
    uint64_t stale_workers;
    /* The frames for the learner have rounds of their own. */
    ps_ticket next_to_learn;
    int64_t learned;
} ps_backlog;

void ps_backlog_free(ps_backlog *backlog);

/* Whether there is a worker, and the credits allow another frame. */
bool ps_backlog_has_room(const ps_backlog *backlog);

/* Takes the packets of a frame, or of the end. */
void ps_backlog_add(ps_backlog *backlog, ps_source_frame *frame);

void ps_backlog_acknowledge(ps_backlog *backlog, int64_t frames);

/* Sends what is due, as far as there are workers. Returns PS_UNREACHABLE if one has gone. */
int ps_backlog_send(ps_backlog *backlog, ps_error *error);

/* After a worker has lost frames, or the learner's branch has. */
void ps_backlog_send_again(ps_backlog *backlog, double now);
void ps_backlog_restart_learning(ps_backlog *backlog);

/* After the sink has answered PS_SYNC with this packet. */
int ps_backlog_start_round(ps_backlog *backlog, const ps_packet *position, double now,
                           ps_error *error);
