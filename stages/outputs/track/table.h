/* The rows of track's CSV file, which the live page gives too. */
#pragma once

#include "stages/runtime/messages.h"

#define PS_TRACK_CSV_HEADER                                                                        \
    "frame,time,track,x,y,name,source_frame,visible,confidence,x1,y1,x2,y2,x3,y3,x4,y4\n"

/* Appends a row for each target. */
void ps_put_track_rows(ps_bytes *text, int64_t frame, const ps_clip_frame_info *about,
                       const ps_target_list *list, const ps_followed *followed);
