/* What the dense net learns from a user's frames: a bounded store of them, reduced, with the chains
 * of points that join them. */
#pragma once

#include "core/cpu.h"
#include "core/random.h"
#include "learners/dense/match.h"

enum { PS_SEGMENT_VIEWS = 3 };

/* The first, a middle and the last of some consecutive frames. */
typedef struct {
    ps_image views[PS_SEGMENT_VIEWS];          /* RGB; a byte after the last pixel is readable */
    ps_frame_pair pairs[PS_SEGMENT_VIEWS - 1]; /* of each earlier view with the last */
} ps_segment;

typedef struct ps_footage ps_footage;

int ps_footage_create(ps_footage **footage, ps_isa isa, ps_error *error);
void ps_footage_destroy(ps_footage *footage);

/* Counts the next frame of a clip, and returns whether it is wanted. If so, add it. Of a long clip,
 * segments at even intervals are kept. */
bool ps_footage_next(ps_footage *footage);
int ps_footage_add(ps_footage *footage, const ps_image *rgb, ps_error *error);
int ps_footage_end_clip(ps_footage *footage, ps_error *error);

typedef struct {
    int clips, segments;
    int64_t frames, chains;
} ps_footage_totals;

ps_footage_totals ps_footage_count(const ps_footage *footage);

/* From any of the ended clips, of which there must be one, with equal chances. */
const ps_segment *ps_footage_draw(const ps_footage *footage, ps_random *random);
