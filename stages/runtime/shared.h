/* What outlives a stage: memory that the supervisor shares with them all. A stage that is run by
 * hand has one to itself. */
#pragma once

#include <stdatomic.h>

#include "stages/runtime/progress.h"

struct ps_shared {
    struct {
        atomic_llong beats; /* rises while the stage is in good health */
        ps_error error;
    } stages[PS_STAGE_NUMBERS];
    atomic_llong written, learned; /* rise as matching and learning get further */
    atomic_llong restarts;
    atomic_llong newest_version; /* of the weights, that a frame may have been stamped with */
    atomic_int sources_away;     /* as in ps_reading */
    atomic_bool draining;        /* the supervisor has been asked to end the run */
    atomic_bool over;            /* the outputs are complete */
    ps_error failure; /* of the run, which the supervisor sets before it stops the stages */
    ps_progress progress;
};
