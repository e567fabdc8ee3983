/* An index of places: pictures in, and the frames that show what a query shows out. It keeps the
 * model that it was made with, and describes all later pictures with that. */
#pragma once

#include "api/config.h"
#include "matchers/places/index_file.h"

enum { PS_MAX_ANSWERS = 1000 };

typedef struct ps_index ps_index;

/* If describer.model is empty, it means the index's own, or `default` for a new index. Any other
 * model than the index's own is refused. Only `adding` makes a new file. */
int ps_index_open(ps_index **index, const char *path, const ps_config *config, bool adding,
                  ps_error *error);

/* Takes back what was added since the last commit. It is all that may follow a failure to add. */
void ps_index_close(ps_index *index);

/* Frames since it was opened. */
typedef struct {
    int64_t added, present, replaced, removed;
} ps_index_totals;

/* Adds a frame, unless it is there as these settings would make it. The origin's checksum and
 * settings are not read. The mask may be NULL. */
int ps_index_add(ps_index *index, ps_frame_origin origin, const ps_image *picture,
                 const ps_mask *mask, ps_error *error);

/* As ps_index_file_last and ps_index_file_cut, for a file that may have become shorter. */
int ps_index_last(ps_index *index, const char *path, int64_t *number, ps_error *error);
int ps_index_cut(ps_index *index, const char *path, int64_t first, ps_error *error);

int ps_index_commit(ps_index *index, ps_error *error);
ps_index_totals ps_index_tell(const ps_index *index);

typedef struct {
    /* Of a file, the name that it was given by, if that leads to it from the working folder, and
     * otherwise its absolute path. */
    const char *source;
    int64_t source_frame;
    int matches; /* that fit one geometry */
    bool verified;
} ps_answer;

/* Commits; then lends at most `wanted` answers until the next call, and returns their number. The
 * verified ones come first, and then those with more matches. */
int ps_index_locate(ps_index *index, const ps_image *picture, const ps_mask *mask, int wanted,
                    const ps_answer **answers, ps_error *error);
