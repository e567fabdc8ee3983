/* The page of `eval --report` for labelled pictures. */
#pragma once

#include "evaluation/transfer/transfer.h"

/* The results are each model's `methods`, one model after the other. */
int ps_report_transfer(const ps_pictures *training, const ps_pictures *test,
                       const ps_transfer_result *results, int models, int methods, const char *path,
                       ps_error *error);
