/* Runs COLMAP's own program. */
#pragma once

#include "core/file.h"

#define PS_WORK_FOLDER "patchstream-colmap.tmp" /* for it to work in, beside the database */

/* Joins them so that the result cannot be taken for an option. */
int ps_path_for_colmap(char path[PS_PATH_SIZE], const char *folder, const char *name,
                       ps_error *error);

/* Called with each line that it prints, and with NULL while it is silent. */
typedef void ps_colmap_listener(void *context, const char *line);

/* The words begin with "colmap" and end with NULL. Returns 1 if it succeeded, and 0 if it ended
 * otherwise; `error` then has its last line. It is PS_UNREACHABLE that it is not installed. */
int ps_run_colmap(const char *const *words, ps_colmap_listener *listen, void *context,
                  ps_error *error);

/* Removes a folder that it was given to work in, with all that it holds. It need not exist. */
int ps_remove_work_folder(const char *path, ps_error *error);
