/* The user's clicks: where each target was put. They are held in the form that the page sends,
 * [{"name": NAME, "places": [[FRAME, NUMBERS...], ...]}, ...], whose numbers are those of --follow.
 * Those count to three decimals, so a list made from the clicks is the list that their file gives.
 */
#pragma once

#include "media/frame_store.h"
#include "stages/runtime/run.h"

enum { PS_MAX_EDITED_TARGETS = 500 };

/* Adds the places that are in `count` frames from `first`, or in all if that is 0, and numbers
 * those frames from 0. With a store, it refuses a place that is not in the clip. */
int ps_clicks_to_list(const json_t *clicks, int64_t first, int64_t count, ps_frame_store *store,
                      ps_target_list *list, ps_error *error);

/* Whether two sets of clicks differ in nothing but names. */
bool ps_clicks_have_same_places(const json_t *a, const json_t *b);

/* Appends them as a file for --targets. */
void ps_clicks_put_csv(ps_bytes *text, const json_t *clicks);

/* Gives the file in which the clicks of this command are saved, in a folder that only the user can
 * open. It depends on the clip, its chosen frames, and the targets that the run was given. */
int ps_clicks_path(char path[PS_PATH_SIZE], const ps_run *run, ps_error *error);

/* Makes them from that file if it exists, and otherwise from the run's targets. */
int ps_clicks_load(json_t **clicks, const char *path, const ps_run *run, ps_frame_store *store,
                   ps_error *error);
int ps_clicks_save(const json_t *clicks, const char *path, ps_error *error);
