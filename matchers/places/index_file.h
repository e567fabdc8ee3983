/* Places and their inverted file, in one SQLite file. docs/reference/formats.md has its tables. */
#pragma once

#include "matchers/places/postings.h"

enum { PS_INDEX_FORMAT_VERSION = 2, PS_MAX_INDEXED_FRAMES = 1 << 22 };

typedef struct ps_index_file ps_index_file;

/* The model that makes an index's descriptors: its file, or the name of one with no weights. */
typedef struct {
    const char *kind;
    ps_span weights;
} ps_index_model;

/* What becomes of a stored frame when another picture comes with its source and number. */
typedef enum {
    PS_KEEP_BOTH,         /* a stream counts from 0 each time */
    PS_REPLACE_FRAME,     /* the caller numbers its pictures */
    PS_REPLACE_FROM_FRAME /* a file has been written again, so the later frames go too */
} ps_replacement;

/* Where a frame comes from. */
typedef struct {
    const char *path; /* tells sources apart; of a file, the real one */
    const char *name; /* as it was given */
    ps_replacement replacement;
    int64_t number;
    uint32_t checksum; /* of its pixels */
    uint32_t settings; /* a checksum of all else that decides its keypoints */
} ps_frame_origin;

/* Whether there is no file at the path, or an empty one. */
bool ps_index_file_is_new(const char *path);

/* With a model, a new file is made for it, or else the file is opened for adding to. Anything but
 * an index is refused untouched. */
int ps_index_file_open(ps_index_file **file, const char *path, const ps_index_model *if_new,
                       ps_isa isa, uint64_t seed, ps_error *error);

/* Takes back what was added since the last commit. It is all that may follow a failure. */
void ps_index_file_close(ps_index_file *file);

/* Lends the model until the next call. */
int ps_index_file_model(ps_index_file *file, ps_index_model *model, ps_error *error);

/* The calls below belong to a transaction, which the first of them starts, and this one ends. Until
 * then they see no other program's changes, and no other program sees theirs. */
int ps_index_file_commit(ps_index_file *file, ps_error *error);

/* Returns 1 if it has the frame, made with those settings, or else 0. */
int ps_index_file_has(ps_index_file *file, const ps_frame_origin *origin, ps_error *error);

/* Returns 1 if it has the frame with just this place, which other settings, or unknown ones, have
 * given too. It then takes note of these. */
int ps_index_file_has_place(ps_index_file *file, const ps_frame_origin *origin,
                            const ps_place *place, ps_error *error);

/* Adds a frame, and returns how many that replaced. The same picture is always replaced. */
int ps_index_file_add(ps_index_file *file, const ps_frame_origin *origin, const ps_place *place,
                      ps_error *error);

/* The highest number among the frames of a source, or 0 if it has none. */
int ps_index_file_last(ps_index_file *file, const char *path, int64_t *number, ps_error *error);

/* Removes the frames of a source from a number on, and returns how many those were. */
int ps_index_file_cut(ps_index_file *file, const char *path, int64_t first, ps_error *error);

/* As ps_rank_places. Frames that were replaced may be among the results. */
int ps_index_file_rank(ps_index_file *file, const ps_place *query, ps_ranked *best, int wanted,
                       ps_error *error);

typedef struct {
    int64_t source, number;
    ps_span path, name; /* of the source, lent until the next call */
} ps_indexed_frame;

/* Returns 1, or 0 if the frame was replaced. */
int ps_index_file_frame(ps_index_file *file, int64_t id, ps_indexed_frame *frame, ps_error *error);

/* Lends a frame's place until the next call. */
int ps_index_file_place(ps_index_file *file, int64_t id, const ps_place **place, ps_error *error);
