/* Finds, for each frame of a left camera, the picture that a right one took at the same time. */
#pragma once

#include "media/playlist.h"

typedef struct ps_pairing ps_pairing;

/* Each side is one video or stream, or still images. The lists and what `how` points to are
 * borrowed. A stream is opened at once, so that it starts together with the left one. */
int ps_pairing_open(ps_pairing **pairing, const ps_path_list *left, const ps_path_list *right,
                    const ps_reading *how, ps_error *error);
void ps_pairing_close(ps_pairing *pairing);

/* For left frames in their order. Returns 1 and lends a grey picture until the next call; or 0 if
 * the right camera has none of that time; or a failure, if the two do not go together. */
int ps_pairing_find(ps_pairing *pairing, const ps_playlist_frame *left, ps_image *right,
                    ps_error *error);

/* After the last frame. Fails if none had a partner, and warns if some had not. */
int ps_pairing_finish(const ps_pairing *pairing, ps_error *error);
