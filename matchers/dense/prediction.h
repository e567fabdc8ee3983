/* Says where a point should be from how others have moved; private to the search. */
#pragma once

#include "matchers/dense/state.h"

/* Starts a frame: measures the scene's motion, and gives each sure point its companions. */
int ps_predict_start(ps_dense_search *search, ps_error *error);

/* The motion of the scene at a place of the last frame. */
ps_point ps_predict_scene(const ps_dense_search *search, ps_point place);

/* For a point that was visible: where its speed takes it, or the scene, if it keeps still in that.
 */
ps_point ps_predict_visible(const ps_dense_search *search, const ps_dense_point *point);

/* For a hidden point: its motion since the last frame, if it goes on as those around it do. */
ps_point ps_predict_motion(ps_dense_search *search, const ps_dense_point *point);

/* From those of its companions that have been found in this frame. */
ps_prediction ps_predict_place(const ps_dense_entry *entry);
