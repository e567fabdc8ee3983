/* Follows a list of targets from frame to frame, in either direction of time. A point is one of the
 * dense search, and a box or a plane is a region. None is ever given up. */
#pragma once

#include "matchers/alignment/field.h"
#include "matchers/regions/region.h"
#include "matchers/targets/list.h"

typedef struct ps_follower ps_follower;

/* The list and the model are borrowed. Between frames, the list may get queries for later ones. */
int ps_follower_create(ps_follower **follower, const ps_target_list *list,
                       const ps_dense_model *model, ps_isa isa, ps_error *error);
void ps_follower_destroy(ps_follower *follower);

/* Takes up a frame into which the search has just stepped, and then that frame's queries. */
int ps_follower_step(ps_follower *follower, int64_t number, const ps_region_frame *frame,
                     ps_error *error);

/* Dense features do not bear a large turn or zoom, and the descriptor does. So these two put
 * targets where the matches around them lead: those from the frame before, and, for a hidden
 * target, those from the frame of its first query. */
int ps_follower_use_last(ps_follower *follower, const ps_pyramid *last, ps_field *matches,
                         ps_error *error);
int ps_follower_use_first(ps_follower *follower, int64_t number, const ps_pyramid *first,
                          ps_field *matches, ps_error *error);

/* Puts the targets where an earlier follower had them. Unless `exactly` in the frame of the last
 * step, they are hidden until they are found. One whose first frame it has not had starts anew, if
 * it was visible. */
int ps_follower_resume(ps_follower *follower, const ps_followed *states, bool exactly,
                       ps_error *error);

/* One for each target; valid until the next step. */
const ps_followed *ps_follower_states(const ps_follower *follower);

/* As ps_dense_search_adopt, and after it. */
int ps_follower_adopt(ps_follower *follower, const ps_dense_model *model, ps_error *error);
