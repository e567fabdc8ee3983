/* The recent frames that the page can ask for. A kept frame is shared by counting those who hold
 * it, so that the server encodes it with no copy and no lock while the sink goes on. */
#pragma once

#include <stdatomic.h>

#include "stages/outputs/output.h"

enum { PS_RECENT_FRAMES = 32, PS_KEPT_PLACES = 512, PS_AGE_FRAMES = 8192, PS_SENT_FRAMES = 4 };

typedef struct {
    atomic_int holders;
    ps_output_frame frame; /* it points into this struct, and its picture may be reduced */
    ps_frame_info info;
    ps_loop loop;
    ps_followed chosen; /* the page's own target; only these two change, under the view's lock */
    int64_t choice;     /* the number of the choice that it is from, or 0 */
    ps_bytes source, keypoints, tracks, how_found, matches, colour, followed, loop_matches;
} ps_kept_frame;

/* Both take NULL. The first returns its argument. */
ps_kept_frame *ps_kept_frame_hold(ps_kept_frame *frame);
void ps_kept_frame_release(ps_kept_frame *frame);

/* Consecutive frames. Zero-initialise it. */
typedef struct {
    ps_kept_frame *frames[PS_RECENT_FRAMES]; /* by number */
    ps_kept_frame *before;                   /* the last one to have left them */
    ps_kept_frame *anchor;                   /* the lasting reference */
    int64_t first, end;
} ps_frame_span;

/* Lends a frame, or gives NULL. */
ps_kept_frame *ps_frame_span_find(const ps_frame_span *span, int64_t number);
void ps_frame_span_copy(ps_frame_span *to, const ps_frame_span *from);

/* Zero-initialise it. */
typedef struct {
    ps_frame_span recent, frozen;
    /* A box takes seconds to drag, and its frame is then no longer recent. So those that the page
     * was last sent are kept, and one in a few of the older ones, which lead from there to now. */
    ps_kept_frame *sent[PS_SENT_FRAMES], *older[PS_RECENT_FRAMES];
    int64_t sent_count;
    ps_kept_frame *places[PS_KEPT_PLACES]; /* reduced keyframes, to which a loop may lead */
    int64_t place_count;
    ps_kept_frame *loop[2];             /* the last frame that had one, and its earlier frame */
    int64_t next_tracks[PS_AGE_FRAMES]; /* after each frame, by number */
    int64_t seen;                       /* frames */
} ps_history;

/* Without memory the frame is not shown, which is no reason to end the run. */
void ps_history_add(ps_history *history, const ps_output_frame *frame);
void ps_history_free(ps_history *history);

/* Takes NULL. */
void ps_history_note_sent(ps_history *history, ps_kept_frame *frame);

/* Lends the first frame from this number on that is kept whole, or gives NULL. */
ps_kept_frame *ps_history_from(const ps_history *history, int64_t number);

/* The frames from a track's first to the one of this number, or -1 if that is too long ago. */
int64_t ps_history_age(const ps_history *history, int64_t track, int64_t number);
