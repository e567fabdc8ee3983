/* Some consecutive frames, kept at the size that the dense net takes. */
#pragma once

#include "core/memory.h"
#include "descriptors/dense/picture.h"
#include "matchers/alignment/pyramid.h"

/* Zero-initialise all but the first two. Setting `count` to 0 empties it. */
typedef struct {
    int most;
    ps_isa isa;
    int count;
    ps_size size;
    ps_bytes pixels, grey;
    ps_pyramid pyramids[2]; /* by the parity of the frame */
} ps_reduced_frames;

void ps_reduced_frames_free(ps_reduced_frames *frames);

/* Whether there is room for a frame, which must have the size of the others. */
bool ps_reduced_frames_take(const ps_reduced_frames *frames, ps_size size);

/* Copies a frame of 1 or 3 channels, reduced to `size`, which ps_dense_size has given. */
int ps_reduced_frames_add(ps_reduced_frames *frames, const ps_image *picture, int channels,
                          ps_size size, ps_error *error);

/* Packed RGB. */
ps_image ps_reduced_frame(const ps_reduced_frames *frames, int frame);

/* Builds a frame's pyramid. That of its neighbour, if it was built last, stays valid. */
int ps_reduced_frames_build(ps_reduced_frames *frames, int frame, ps_error *error);

static inline const ps_pyramid *ps_reduced_pyramid(const ps_reduced_frames *frames, int frame)
{
    return &frames->pyramids[frame % 2];
}
