/* The JSON Lines records (docs/reference/outputs.md). The first three each append a line. */
#pragma once

#include "stages/outputs/output.h"

void ps_jsonl_header(ps_bytes *line, const ps_run *run);
void ps_jsonl_frame(ps_bytes *line, const ps_output_frame *frame);
void ps_jsonl_end(ps_bytes *line, const ps_totals *totals);

/* The start of a frame's record, up to its size. */
void ps_jsonl_begin_frame(ps_bytes *line, int64_t number, ps_span source,
                          const ps_clip_frame_info *frame);

/* The field `followed` of a frame, after a comma. Without a list, there is one target. */
void ps_jsonl_followed(ps_bytes *line, const ps_target_list *list, const ps_followed *targets);

/* These append a number as the records have it, without trailing zeros, and then `after`. The
 * second rounds to at most six decimals. */
void ps_put_integer(ps_bytes *line, int64_t value, char after);
void ps_put_real(ps_bytes *line, float value, int decimals, char after);

/* Where the lines of --jsonl go (records.c). First, how much of them a killed sink left. */
int64_t ps_records_length(const ps_run *run);

/* Appends lines to the first `length` bytes, opening `*file` if that is negative. It waits for a
 * slow reader, until the stage is told to quit. */
int ps_records_write(ps_stage *stage, int *file, int64_t length, const ps_bytes *lines,
                     ps_error *error);
int ps_records_close(const ps_run *run, int *file, ps_error *error);
