/* The page of `learn --report` and `train --report`. */
#pragma once

#include "core/file.h"
#include "evaluation/patches/evaluate.h"
#include "learners/online/online.h"

/* Appends one line on whether this run has helped, so far or at its end. */
void ps_put_learning_verdict(ps_bytes *text, const ps_online_totals *totals);

/* What a learner does not know of its run. */
typedef struct {
    const char *folder, *model;
    const ps_path_list *inputs; /* none for a learner that cameras share */
    float drift_limit;          /* NaN without the gate */
    const ps_online_totals *totals;
    const ps_learning_verdict *against_default; /* or NULL */
} ps_learning_about;

/* The curves of the folder's whole log, samples of the pairs in the buffer, and the filters. */
int ps_report_learning(const ps_online *learner, const ps_learning_about *about, const char *path,
                       ps_error *error);

typedef struct {
    const char *path, *start; /* of the model; and the name of the one that it started from */
    const ps_path_list *inputs;
    const ps_model *model;         /* NULL for a dense one */
    const ps_bytes *loss, *fpr95;  /* arrays of ps_point, by step */
    const ps_evaluation *compared; /* `default` and the model, on the validation scene; or NULL */
} ps_training_about;

int ps_report_training(const ps_training_about *about, const char *path, ps_error *error);
