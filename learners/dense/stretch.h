/* Some consecutive frames, and the chains of points through them that close a cycle in time. */
#pragma once

#include "core/cpu.h"
#include "detectors/mask.h"
#include "learners/dense/match.h"

typedef struct ps_stretch ps_stretch;

/* For up to `most` frames, with chains about `spacing` pixels apart. */
int ps_stretch_create(ps_stretch **stretch, int most, int spacing, ps_isa isa, ps_error *error);
void ps_stretch_destroy(ps_stretch *stretch);

int ps_stretch_length(const ps_stretch *stretch);
void ps_stretch_clear(ps_stretch *stretch);

/* Whether it has room for a frame, which must have the size of the others. */
bool ps_stretch_takes(const ps_stretch *stretch, ps_size size);

/* Copies a frame of 1 or 3 channels, reduced to `size`, which ps_dense_size has given. No chain
 * starts where the mask, unless it is NULL, keeps keypoints out. */
int ps_stretch_add(ps_stretch *stretch, const ps_image *picture, int channels, ps_size size,
                   const ps_mask *mask, ps_error *error);

/* After the last frame, cuts the chains down to the parts that close a cycle. */
int ps_stretch_close(ps_stretch *stretch, ps_error *error);

/* Lends two frames and the chains that join them, until the next call. It must be closed. */
ps_frame_pair ps_stretch_pair(ps_stretch *stretch, int from, int to);

/* The latest frame that a fair share of the first frame's chains reach, and at least `least` of
 * them; or else the second frame, if there is one. It must be closed. */
int ps_stretch_span(ps_stretch *stretch, int least);
