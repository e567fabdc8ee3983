/* The page of `eval --report`. */
#pragma once

#include "evaluation/patches/evaluate.h"

/* The results are scene by scene, with the same `models` in each. */
int ps_report_evaluations(const ps_evaluation *results, int scenes, int models, const char *path,
                          ps_error *error);
