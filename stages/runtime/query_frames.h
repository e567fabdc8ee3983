/* The pictures of the frames that had queries. The sink keeps them, so that a new match stage can
 * learn the targets' looks again, even from a live source. */
#pragma once

#include "stages/runtime/messages.h"

/* It leaves room in a message. */
enum { PS_MAX_QUERY_FRAME_BYTES = 768 << 20 };

/* Writes a frame's number and pictures at `*size` in a file, and adds to that. Past the limit it
 * only warns. */
int ps_query_frames_add(int file, int64_t *size, const ps_frame *frame, ps_error *error);

/* Takes the first frame off what was written so. Returns 1, or 0 if there is no more. */
int ps_query_frames_next(ps_span *rest, ps_frame *frame, ps_error *error);
