/* The paths of targets through a whole clip. A tracker goes through the clip and back: of n frames
 * it is given 0 to n - 1, and then n - 2 to 0. The results of its steps are joined here. */
#pragma once

#include "matchers/targets/list.h"

/* The frame of a step, or -1 past the last step. */
static inline int64_t ps_frame_of_step(int64_t step, int64_t frames)
{
    return step < frames ? step : step <= 2 * frames - 2 ? 2 * frames - 2 - step : -1;
}

/* A step's results are a row of floats, which the caller keeps. */
size_t ps_target_row_size(const ps_target_list *list);
void ps_target_row_write(const ps_target_list *list, const ps_followed *followed, float *row);
void ps_target_row_read(const ps_target_list *list, const float *row, ps_followed *followed);

/* Leaves the paths in the first `frames` of the rows. The way back need not be complete. `side` is
 * the root of the picture's area. */
int ps_join_passes(const ps_target_list *list, float *rows, int64_t steps, int64_t frames,
                   float side, ps_error *error);
