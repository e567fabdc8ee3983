/* Labels for the dense net, from the tracks that the dense search itself makes through some frames.
 */
#pragma once

#include "learners/adaptation/frame_pair.h"
#include "learners/dense/frames.h"

/* Where a track starts, in pixels of the reduced picture. */
typedef struct {
    ps_point place;
    int frame;
} ps_seed;

/* A track in one frame. */
typedef struct {
    ps_point place;  /* a guess, unless it is confirmed */
    float precision; /* as the search gave it */
    bool confirmed;  /* it is seen there, and can be followed back to its seed */
} ps_label;

/* Zero-initialise it. */
typedef struct {
    ps_bytes seeds, labels; /* the second by frame, and then by track */
    ps_bytes matches, tracks;
    int count; /* of tracks */
} ps_labels;

void ps_labels_free(ps_labels *labels);

/* Replaces the tracks by those from these seeds. */
int ps_labels_make(ps_labels *labels, ps_reduced_frames *frames, const ps_dense_model *model,
                   const ps_seed *seeds, int count, ps_error *error);

ps_seed ps_labels_seed(const ps_labels *labels, int track);
ps_label ps_label_at(const ps_labels *labels, int track, int frame);

/* Cuts a pair around a track that is confirmed in both of two frames. The `sources` of the cut are
 * the tracks of the pair's matches. */
void ps_labels_cut(ps_labels *labels, const ps_reduced_frames *frames, int track,
                   const int times[2], ps_dense_pair *pair, ps_cut *cut, ps_random *random);
