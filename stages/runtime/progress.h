/* What the sink has written, kept so that its successor neither loses a frame nor repeats one.
 *
 * The sink drafts the entry for a frame, writes the frame's record, and then makes the draft
 * current. If it is killed in between, the length of the records tells which entry is true. */
#pragma once

#include <math.h>
#include <stdatomic.h>

#include "stages/runtime/messages.h"

enum { PS_LATENCY_BINS = 1000, PS_EVEN_BINS = 500 };
#define PS_BIN_GROWTH 1.02

typedef struct {
    int64_t frames, expected, keypoints, matches, damaged, dropped, loops;
    int64_t returned; /* of those frames, the ones on the way back of `track` */
    double wall_seconds, seconds[PS_STAGE_COUNT];
    ps_learner_report learner;
    int64_t live_frames;
    uint32_t latencies[PS_LATENCY_BINS]; /* theirs, by ps_latency_bin */
    int32_t width, height;               /* of the footage's first frame */
    double rate;
} ps_totals;

/* Bins are a millisecond wide up to half a second. Each later one ends 2% above the one before,
 * which reaches to hours. */
static inline int ps_latency_bin(double milliseconds)
{
    const double bin = milliseconds < PS_EVEN_BINS
                           ? milliseconds
                           : PS_EVEN_BINS + log(milliseconds / PS_EVEN_BINS) / log(PS_BIN_GROWTH);
    return (int)ps_clampf((float)bin, 0, PS_LATENCY_BINS - 1);
}

/* The milliseconds within which this share of the live frames came out. */
static inline int ps_latency_within(const ps_totals *totals, double share)
{
    int bin = 0;
    for (double left = share * (double)totals->live_frames;
         bin < PS_LATENCY_BINS - 1 && (left -= totals->latencies[bin]) > 0;)
        bin++;
    return bin < PS_EVEN_BINS
               ? bin + 1
               : (int)ceil(PS_EVEN_BINS * pow(PS_BIN_GROWTH, bin + 1 - PS_EVEN_BINS));
}

typedef struct {
    ps_totals totals;
    ps_position position;
    int64_t record_bytes;
    bool closed;
    size_t reported_size; /* the last frame's points, as in PS_SECTION_REPORTED */
    uint8_t reported[PS_MAX_KEYPOINTS * (sizeof(int64_t) + sizeof(ps_keypoint))];
    ps_followed followed[PS_MAX_TARGETS]; /* after that frame */
    int64_t query_frame_bytes;
} ps_progress_entry;

typedef struct {
    ps_progress_entry entries[2];
    atomic_llong current, drafted; /* counts of entries; the parity of one says where it is */
    atomic_llong round;
    atomic_llong delivered; /* bytes of whole records that the supervisor has passed on */
    atomic_int view_port;   /* once one has been chosen */
    char view_secret[40];   /* in the page's address, which a restarted sink keeps */
} ps_progress;

static inline ps_progress_entry *ps_progress_current(ps_progress *progress)
{
    return &progress->entries[progress->current % 2];
}

/* For the caller to fill in, and then to mark as drafted. */
static inline ps_progress_entry *ps_progress_draft(ps_progress *progress)
{
    return &progress->entries[(progress->current + 1) % 2];
}

/* After a kill, given how long the records are. */
static inline void ps_progress_recover(ps_progress *progress, int64_t record_bytes)
{
    if (progress->drafted > progress->current &&
        ps_progress_draft(progress)->record_bytes <= record_bytes)
        progress->current++;
    progress->drafted = progress->current;
}
