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

/* Makes the marked frame, which a clip of the same setup has given, the first. The limit then
 * counts from there. */
int ps_clip_start_at(ps_clip *clip, const ps_bookmark *mark, ps_error *error);

/* Lends the mark of a known frame. A later frame may change it, by taking away its stamp. */
const ps_bookmark *ps_clip_mark(const ps_clip *clip, int64_t number);

/* The frames that it has come to so far, which are all once it has returned 0. */
int64_t ps_clip_known(const ps_clip *clip);
