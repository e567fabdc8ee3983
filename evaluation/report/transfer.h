/* What `eval` says of labelled pictures. */
#pragma once

#include "evaluation/report/scores.h"
#include "evaluation/transfer/transfer.h"

void ps_put_transfer_results(ps_bytes *out, const ps_transfer_result *results, int count,
                             ps_scores_form form);

/* The results are each model's `methods`, one model after the other. */
int ps_report_transfer(const ps_pictures *training, const ps_pictures *test,
                       const ps_transfer_result *results, int models, int methods, const char *path,
                       ps_error *error);
