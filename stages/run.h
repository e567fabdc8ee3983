/* What every stage of one run is told. */
#ifndef PS_STAGES_RUN_H
#define PS_STAGES_RUN_H

#include "core/file.h"
#include "descriptors/model.h"
#include "matchers/sequence.h"

typedef enum {
    PS_STAGE_DECODE,
    PS_STAGE_DETECT,
    PS_STAGE_EXTRACT,
    PS_STAGE_DESCRIBE,
    PS_STAGE_MATCH,
    PS_STAGE_PAIR,
    PS_STAGE_LEARN,
    PS_STAGE_SINK,
    PS_STAGE_COUNT,
} ps_stage_kind;

typedef struct {
    ps_config config;    /* with pipeline.workers and pipeline.window settled */
    bool matching;       /* false for `learn`, which neither describes nor matches */
    ps_path_list inputs; /* a fixed reference image is the first */
    ps_reference_mode reference;
    int64_t frames, steps; /* limits, or 0 */
    double minutes;
    const char *jsonl, *video, *learn_folder, *report, *save_pairs; /* or NULL */
    bool quiet;
    ps_model *model, *rbm; /* as the run starts; the RBM is NULL unless it scores or learns */
} ps_run;

static inline bool ps_run_scores(const ps_run *run)
{
    return run->matching && (run->config.matcher.rbm_score || run->config.matcher.rbm_veto);
}

/* Whether the match stage needs the patches: to describe them with new weights, or to score them.
 */
static inline bool ps_run_keeps_patches(const ps_run *run)
{
    return run->learn_folder || ps_run_scores(run);
}

const char *ps_stage_name(ps_stage_kind kind);

/* How many processes the run has of this stage. */
int ps_stage_processes(const ps_run *run, ps_stage_kind kind);

/* Runs one stage until the run is over. SIGINT and SIGTERM make the source and the learner drain;
 * other stages ignore them if `supervised`, and otherwise quit. SIGUSR1 makes any stage quit. */
int ps_stage_run(ps_run *run, ps_stage_kind kind, int worker, bool supervised, ps_error *error);

#endif
