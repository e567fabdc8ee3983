/* What the page shows. The sink changes it and the server copies from it, each under the lock, and
 * neither does anything slow there: encoding and sending work on the copies. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "stages/outputs/view/history.h"
#include "stages/outputs/view/http.h"

enum { PS_CURVE_POINTS = 600, PS_SHOWN_SWAPS = 200 };

/* Recent means, in seconds for a frame. */
typedef struct {
    double cpu, latency;
} ps_stage_load;

typedef struct {
    ps_totals totals;
    ps_stage_load loads[PS_STAGE_COUNT];
    double interval, latency; /* between frames, and through all stages */
    int64_t unlearned;        /* frames that the learner was not given */
    double dropping;          /* the frames that the source has lately dropped, for each one kept */
    double last_at;           /* when the last frame came, or the page opened; in Unix seconds */
    bool live, stills;
    int learner_lag;
    enum { PS_RUN_GOES_ON, PS_RUN_FINISHED, PS_RUN_STOPPED, PS_RUN_FAILED } outcome;
    ps_error failure;
    int64_t version; /* of the weights that can be downloaded */
    int points, swaps;
    struct {
        double updates, loss, error, origin_error;
    } curve[PS_CURVE_POINTS];
    struct {
        int64_t frame, version, updates;
    } swap[PS_SHOWN_SWAPS];
} ps_shown_figures;

typedef struct {
    const ps_run *run;
    pthread_mutex_t lock;
    ps_history history;
    ps_shown_figures figures;
    ps_bytes pairs, models[2]; /* the files of the descriptor and the RBM */
    atomic_int pause;          /* what the page has asked for, or -1 */
    struct {
        int64_t number;       /* rises with each choice of a target, or of none */
        ps_query query;       /* in its frame, which is NULL for none */
        ps_kept_frame *frame; /* held */
        int64_t answered;     /* the last choice that the sink has acted on; the rest is of that */
        bool followed;
        ps_error failure;
        ps_bytes path; /* as a CSV file */
    } choice;
} ps_view_state;

/* Answers the page's requests; the context is the state. */
ps_http_handler ps_view_answer;

/* Its part that is about frames. It leaves the reply alone if the request is not. */
ps_http_handler ps_view_answer_frames;
