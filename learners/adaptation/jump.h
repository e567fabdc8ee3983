/* Measures a dense net by how well it finds points again in one jump from a frame to another, with
 * no flow to help it and no guess of where they are. */
#pragma once

#include "descriptors/dense/maps.h"
#include "learners/adaptation/frame_pair.h"

/* A point that is found this near to its place is held, in pixels of the reduced picture. */
#define PS_HELD_WITHIN 3.f

/* Zero-initialise it. */
typedef struct {
    ps_dense_net *net;
    ps_dense_maps *maps[2];
    ps_bytes misses;
} ps_jump;

/* Takes the model's weights as they are now. */
int ps_jump_use(ps_jump *jump, const ps_dense_model *model, ps_isa isa, ps_error *error);
void ps_jump_free(ps_jump *jump);
PS_SCOPE_STRUCT(ps_jump, ps_jump_free)

/* Gives its maps the two views. */
int ps_jump_load(ps_jump *jump, const ps_frame_pair *frames, ps_error *error);

/* Lends the distance by which it misses each match, which is 0 for a hidden one. */
int ps_jump_measure(ps_jump *jump, const ps_frame_pair *frames, const float **misses,
                    ps_error *error);

/* The share of a pair's matches that it misses. Near misses count in part, which is steadier. */
int ps_jump_error(ps_jump *jump, const ps_dense_pair *pair, float *share, ps_error *error);
