/* What `eval` says of clips. The results are clip by clip, with `models` for each. */
#pragma once

#include "evaluation/clip.h"

/* In words: how a model compares with the first of its clip. */
void ps_put_clip_verdict(ps_bytes *text, const ps_clip_result *result, const ps_clip_result *first);

int ps_report_clips(const ps_clip_result *results, int count, int models, const char *path,
                    ps_error *error);
