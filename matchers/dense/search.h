/* Follows points through frames by their dense features, and says how sure it is of each. It knows
 * nothing of time but the order of the frames, which may be given in reverse. Positions are in
 * pixels of the full picture, which is the pyramid's. point.h has the frame and the point. */
#pragma once

#include "matchers/dense/candidate.h"

typedef struct ps_dense_search ps_dense_search;

/* The model is borrowed until another is adopted. */
int ps_dense_search_create(ps_dense_search **search, const ps_dense_model *model, ps_isa isa,
                           ps_error *error);
void ps_dense_search_destroy(ps_dense_search *search);

/* Moves all its points into the next frame. With no points it reads no pixel. If the frame has
 * another size, the points keep their places in proportion. */
int ps_dense_search_step(ps_dense_search *search, const ps_dense_frame *frame, ps_error *error);

/* Starts a point in the frame of the last step. The point is lent until it is removed, and its
 * `position` and `confidence` are the results. The points of one frame share a copy of it, of up to
 * 700 kB. */
int ps_dense_search_add(ps_dense_search *search, ps_point position, ps_dense_point **point,
                        ps_error *error);

/* Likewise, for a point that is cheap and may be given up: it is sought only near where it is
 * expected, and never over the whole picture. */
int ps_dense_search_add_helper(ps_dense_search *search, ps_point position, ps_dense_point **point,
                               ps_error *error);

void ps_dense_search_remove(ps_dense_point *point);

/* Puts a point at a place in the frame of the last step. If the confidence makes it visible, it
 * takes a view there. A confidence of 1, which the search never gives, is a correction: the point
 * is then held to this view as it was to that of its birth, and remembers the older one too. */
int ps_dense_search_place(ps_dense_search *search, ps_dense_point *point, ps_point position,
                          float confidence, ps_error *error);

/* Lends the maps of the last step's frame until the next step or adoption; NULL if memory fails. */
ps_dense_maps *ps_dense_search_maps(ps_dense_search *search);

/* Takes other weights, and computes the points' features again from the pixels that it has kept.
 * After a failure it has the weights that it had. */
int ps_dense_search_adopt(ps_dense_search *search, const ps_dense_model *model, ps_error *error);

/* For the reader's trainer. */
void ps_dense_search_watch(ps_dense_search *search, ps_candidate_watcher *watcher, void *context);
