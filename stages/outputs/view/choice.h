/* Follows the point or box that was chosen on the page. It runs in the sink, on the frames that are
 * kept for the page, so a choice changes no record. */
#pragma once

#include "matchers/tracking/tracker.h"
#include "stages/outputs/view/state.h"

/* Zero-initialise it. */
typedef struct {
    int64_t number;        /* as in the state */
    ps_tracker *tracker;   /* NULL while nothing is chosen */
    ps_target_list target; /* of one */
    int64_t steps;         /* the frames that it has been given */
    int64_t last, clip;    /* of the last of those */
    ps_bytes grey;
} ps_choice;

/* Takes up what the page has asked for, and follows it to the newest frame. A target that cannot be
 * followed is given up, with the reason in the state. */
void ps_choice_advance(ps_choice *choice, ps_view_state *state);
void ps_choice_free(ps_choice *choice);
