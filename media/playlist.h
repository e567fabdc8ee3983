/* The frames of many inputs. Each video is a clip, and so is each run of still images. */
#ifndef PS_MEDIA_PLAYLIST_H
#define PS_MEDIA_PLAYLIST_H

#include "core/file.h"
#include "media/reader.h"

enum { PS_MAX_LANES = 32 };

typedef struct {
    const char *path;
    ps_reader *reader; /* at this frame, until the next */
    int64_t clip;
    int lane;
    int64_t damaged; /* in all inputs so far */
} ps_playlist_frame;

typedef struct ps_playlist ps_playlist;

/* Appends an input to a list, or a folder's videos and images in natural order. */
int ps_inputs_add(ps_path_list *inputs, const char *path, ps_error *error);

/* Checks that every input is there and that files decode, so that a run fails before it writes. */
int ps_inputs_check(const ps_path_list *inputs, ps_error *error);

/* Up to `lanes` clips play at once, a frame from each in turn. The list is borrowed. */
int ps_playlist_open(ps_playlist **playlist, const ps_path_list *inputs, int lanes,
                     const atomic_bool *stop, ps_error *error);
void ps_playlist_close(ps_playlist *playlist);

/* Returns 1 for a frame, 0 at the end, or a failure. */
int ps_playlist_next(ps_playlist *playlist, ps_playlist_frame *frame, ps_error *error);

#endif
