/* The chosen frames of many inputs. Each video is a clip, and so is each run of still images. */
#pragma once

#include "media/input.h"
#include "media/reader.h"

enum { PS_MAX_LANES = 32 };

/* All is borrowed. */
typedef struct {
    const ps_path_list *inputs;
    ps_reading how;
    const int *pipes;     /* for each input, as in ps_reading; or NULL */
    int lanes;            /* up to this many clips play at once, a frame from each in turn */
    bool reference_first; /* the first input is a reference image, which is always taken */
} ps_playlist_setup;

/* Where a frame is, and the counts so far. It has no padding. */
typedef struct {
    ps_reader_place at;
    int64_t input, clip;
    int64_t damaged, dropped;
} ps_bookmark;

typedef struct {
    ps_bookmark mark;
    ps_reader *reader; /* at this frame, until the next */
    int lane;
} ps_playlist_frame;

typedef struct ps_playlist ps_playlist;

/* Checks the settings, each video's first frame and each still image's header, so that a run fails
 * before it writes. `warn` is told of pages that will be left out. */
int ps_inputs_check(const ps_path_list *inputs, const ps_source_config *config, ps_warner *warn,
                    ps_error *error);

int ps_playlist_open(ps_playlist **playlist, const ps_playlist_setup *setup, ps_error *error);
void ps_playlist_close(ps_playlist *playlist);

/* Returns 1 for a frame, 0 at the end, or a failure. The counts are set in any case. After the
 * first frame, a still image that gives no pixels is left out, and counted as damage. */
int ps_playlist_next(ps_playlist *playlist, ps_playlist_frame *frame, ps_error *error);

/* With one lane. Leaves out the rest of the last frame's clip. */
int ps_playlist_leave_clip(ps_playlist *playlist, ps_error *error);

/* With one lane. Returns 1 if the next frame is the marked one; or 0 if it is a later one, which
 * then starts a clip. */
int ps_playlist_return(ps_playlist *playlist, const ps_bookmark *mark, ps_error *error);
