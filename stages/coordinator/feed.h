/* Decodes on a thread of its own, so that the coordinator goes on answering while an input stalls.
 */
#pragma once

#include "stages/runtime/messages.h"

typedef struct ps_feed ps_feed;

typedef struct {
    ps_playlist_setup playlist;
    ps_position start;
    int64_t frames;              /* a limit, or 0 */
    bool colour, reduced_colour; /* for the outputs, and for the dense search */
    bool both_ways;              /* after the last frame come the others again, from the back */
    const ps_bookmark *first;    /* as in ps_run */
    const ps_rig *rig;           /* NULL without a second camera */
    const ps_path_list *right_inputs; /* as in ps_run */
} ps_feed_setup;

/* Starts after the frames that the sink has written. First come those that restore the match stage,
 * if they can be read again. */
int ps_feed_start(ps_feed **feed, const ps_feed_setup *setup, ps_error *error);
void ps_feed_destroy(ps_feed *feed);

/* A file that is readable when there is something to take. */
int ps_feed_file(const ps_feed *feed);

/* Never waits: returns 1, 0 if nothing is ready, or the failure that ended decoding. A live frame
 * that is not taken before the next comes is dropped. */
int ps_feed_take(ps_feed *feed, ps_source_frame *frame, ps_error *error);

/* Makes the end come next, after the frames already decoded. */
void ps_feed_stop(ps_feed *feed);
