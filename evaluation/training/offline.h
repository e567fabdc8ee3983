/* Training on labelled scenes, with validation, early stopping and a checkpoint. */
#pragma once

#include "evaluation/patches/evaluate.h"
#include "evaluation/training/labelled.h"
#include "learners/start.h"

typedef struct {
    const char *model; /* the name of the one to start from */
    ps_start_config start;
    ps_eval_config eval;
    int threads, steps, validate_every, patience;
    /* Appends, as INI text in today's wording, the settings that decide the result: those of
     * `settings`, or else those in the text that a checkpoint has `stored`. */
    int (*write_settings)(const void *settings, const ps_span *stored, ps_bytes *text,
                          ps_error *error);
    const void *settings;
} ps_offline_config;

typedef struct ps_offline ps_offline;

typedef struct {
    int64_t step, best_step, stale; /* validations since the best */
    double loss;                    /* the mean since the log's last line */
    double fpr95, best_fpr95;       /* negative until there has been a validation */
    int patches_a_step;
    bool rolled_back; /* the last step was */
    bool done;
} ps_offline_progress;

/* All pointers are borrowed; `validation` may be NULL. Beside the model `out` go its log and,
 * until it is done, its checkpoint, from which the same run resumes and any other is refused. */
int ps_offline_open(ps_offline **run, ps_offline_config config, const ps_labelled *pairs,
                    const ps_scene *validation, const char *out, ps_error *error);
void ps_offline_destroy(ps_offline *run);

ps_offline_progress ps_offline_tell(const ps_offline *run);

/* One update, and the validation and log line that are due after it. */
int ps_offline_advance(ps_offline *run, ps_error *error);
int ps_offline_checkpoint(ps_offline *run, ps_error *error);

/* Appends a ps_point for each line of the log to the first, and for each validation to the second.
 */
void ps_offline_curves(const ps_offline *run, ps_bytes *loss, ps_bytes *fpr95);

/* Writes the model that validated best, or else the last, and removes the checkpoint. */
int ps_offline_finish(ps_offline *run, ps_error *error);
