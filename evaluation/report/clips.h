/* What `eval` says of clips. The results are clip by clip, with `models` for each. */
#pragma once

#include "evaluation/clip.h"
#include "evaluation/report/scores.h"

void ps_put_clip_results(ps_bytes *out, const ps_clip_result *results, int count, int models,
                         ps_scores_form form);

int ps_report_clips(const ps_clip_result *results, int count, int models, const char *path,
                    ps_error *error);
