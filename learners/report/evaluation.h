/* The page of `eval --report`. */
#ifndef PS_LEARNERS_REPORT_EVALUATION_H
#define PS_LEARNERS_REPORT_EVALUATION_H

#include "learners/evaluation/evaluate.h"

/* The results are scene by scene, with the same `models` in each. */
int ps_report_evaluations(const ps_evaluation *results, int scenes, int models, const char *path,
                          ps_error *error);

#endif
