/* The result of `track`, and its outputs, which are written once the two passes are joined. */
#pragma once

#include "stages/runtime/progress.h"

typedef struct {
    const ps_run *run;
    ps_totals totals;
    int64_t frames;
    const ps_clip_frame_info *about; /* each frame */
    float *rows;                     /* as in matchers/targets/passes.h */
    ps_followed *followed;           /* room for one frame's */
} ps_track_result;

/* Joins what the sink of a finished run has kept. Close it after a failure too. */
int ps_track_result_open(ps_track_result *result, const ps_run *run, ps_error *error);
/* The same from a copy of what has been kept so far, which leaves the run free to go on. */
int ps_track_result_copy(ps_track_result *result, const ps_run *run, ps_error *error);
void ps_track_result_close(ps_track_result *result);

/* Lends the targets' places in a frame, until the next call. */
const ps_followed *ps_track_result_frame(const ps_track_result *result, int64_t frame);

typedef int ps_track_writer(const ps_track_result *result, const char *path, ps_error *error);

/* The first two take "-" for standard output. The video ends early if SIGINT or SIGTERM, which
 * the caller has blocked, comes. */
ps_track_writer ps_track_write_jsonl, ps_track_write_csv, ps_track_write_npz,
    ps_track_write_blender, ps_track_write_video;

/* Refuses inputs that Blender cannot open as one clip. */
int ps_track_check_blender(const ps_run *run, ps_error *error);

typedef struct {
    ps_track_writer *write;
    const char *usual_name; /* of its file */
} ps_track_output;

/* In the order of --csv, --npz, --blender, --jsonl and --video. */
enum { PS_TRACK_OUTPUTS = 5 };
extern const ps_track_output ps_track_outputs[PS_TRACK_OUTPUTS];

/* Writes those whose paths are not NULL. One that cannot be written does not cost the others. */
int ps_track_write_all(const ps_track_result *result, const char *const paths[PS_TRACK_OUTPUTS],
                       ps_error *error);

/* For a text that has a part for each frame, from -1 for its head to `frames` for its end. */
typedef void ps_track_text(ps_bytes *text, const ps_track_result *result, int64_t frame);
int ps_track_write_text(const ps_track_result *result, const char *path, ps_track_text *put,
                        ps_error *error);
