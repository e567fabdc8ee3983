/* Decodes on a thread of its own, so that the source goes on answering while an input stalls. */
#ifndef PS_STAGES_FEED_H
#define PS_STAGES_FEED_H

#include "stages/messages.h"

typedef struct ps_feed ps_feed;

/* The caller owns the packets. */
typedef struct {
    ps_packet *frame;  /* the last one is PS_END */
    ps_packet *colour; /* NULL unless an output draws */
    ps_frame_info info;
} ps_fed_frame;

int ps_feed_start(ps_feed **feed, const ps_run *run, ps_error *error);
void ps_feed_destroy(ps_feed *feed);

/* A file that is readable when there is something to take. */
int ps_feed_file(const ps_feed *feed);

/* Never waits: returns 1, 0 if nothing is ready, or the failure that ended decoding. */
int ps_feed_take(ps_feed *feed, ps_fed_frame *fed, ps_error *error);

/* Makes the end come next, after the frames already decoded. */
void ps_feed_stop(ps_feed *feed);

#endif
