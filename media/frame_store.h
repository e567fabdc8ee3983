/* The frames of a clip as JPEG files, for someone who moves through it at will. Any thread may call
 * these. The store starts a thread and decodes, so its process must not fork afterwards. */
#pragma once

#include "media/playlist.h"

typedef struct ps_frame_store ps_frame_store;

typedef struct {
    int64_t frames; /* that can be asked for; until `complete` there may be more, or fewer */
    int64_t read;   /* of those, the ones that the store has decoded in order */
    int64_t damaged;
    bool complete;
    double rate;       /* of the chosen frames, in a second */
    int width, height; /* of the first */
    ps_error failure;  /* that ended the reading early, or an empty message */
} ps_frame_store_state;

typedef struct {
    ps_bookmark mark;
    int width, height;
} ps_stored_frame;

/* The arguments are those of ps_clip_open. */
int ps_frame_store_open(ps_frame_store **store, const ps_playlist_setup *setup, int64_t limit,
                        ps_error *error);
void ps_frame_store_close(ps_frame_store *store);

ps_frame_store_state ps_frame_store_tell(ps_frame_store *store);

/* Each refuses a frame that the clip lacks. */
int ps_frame_store_find(ps_frame_store *store, int64_t number, ps_stored_frame *frame,
                        ps_error *error);
int ps_frame_store_picture(ps_frame_store *store, int64_t number, ps_bytes *jpeg, ps_error *error);

/* A reduced picture, which costs no decoding; or nothing, if the store has none of that frame. Only
 * frames of the first one's size have drafts. */
int ps_frame_store_draft(ps_frame_store *store, int64_t number, ps_bytes *jpeg, ps_error *error);
