/* The chosen frames of some files, by number and in any order. */
#pragma once

#include "media/playlist.h"

typedef struct ps_clip ps_clip;

/* The setup has one lane. `limit` is the most frames, or 0. */
int ps_clip_open(ps_clip **clip, const ps_playlist_setup *setup, int64_t limit, ps_error *error);
void ps_clip_close(ps_clip *clip);

/* Returns as ps_playlist_next does. The frame after the last one given is the cheapest. An earlier
 * one is decoded from the key frame before it, and a new one from the last that is known. */
int ps_clip_frame(ps_clip *clip, int64_t number, ps_playlist_frame *frame, ps_error *error);

/* The frames that it has come to so far, which are all once it has returned 0. */
int64_t ps_clip_known(const ps_clip *clip);
