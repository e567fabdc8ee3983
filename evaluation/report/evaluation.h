/* What `eval` says of scenes. */
#pragma once

#include "evaluation/patches/evaluate.h"
#include "evaluation/report/scores.h"

/* Says which of a scene's models is best, and compares each with the first. */
void ps_page_verdicts(ps_bytes *page, const ps_evaluation *results, int models);

void ps_put_evaluations(ps_bytes *out, const ps_evaluation *results, int count,
                        ps_scores_form form);

/* The results are scene by scene, with the same `models` in each. */
int ps_report_evaluations(const ps_evaluation *results, int scenes, int models, const char *path,
                          ps_error *error);
