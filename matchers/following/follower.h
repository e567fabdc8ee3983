/* Follows chosen points and boxes through a sequence of frames. */
#pragma once

#include "matchers/following/search.h"
#include "matchers/following/target.h"

typedef struct {
    int64_t number;
    ps_image picture;
    const ps_pyramid *now, *previous; /* of the picture, and of the one before if there was one */
    bool apart;                       /* it is a photograph, or starts another video */
    ps_tracked_points points; /* may be none; they only help to find a target that was lost */
} ps_follower_frame;

typedef struct ps_follower ps_follower;

int ps_follower_create(ps_follower **follower, ps_isa isa, ps_error *error);
void ps_follower_destroy(ps_follower *follower);

/* One more target, up to PS_MAX_TARGETS. */
int ps_follower_add(ps_follower *follower, const ps_target *target, ps_error *error);

/* Refuses a target whose centre is outside the picture when its frame comes. */
int ps_follower_push(ps_follower *follower, const ps_follower_frame *frame, ps_error *error);

/* One for each target, for ps_target_report; valid until the next frame. */
const ps_target_state *ps_follower_states(const ps_follower *follower);

/* In place of pushing the last frame that was reported: takes up the states that it had, after
 * checking them. */
int ps_follower_restore(ps_follower *follower, const ps_follower_frame *frame,
                        const ps_target_state *states, ps_error *error);
