/* What can be done for a database only once it has all its views. */
#pragma once

#include "core/file.h"
#include "matchers/multiview/graph.h"

/* Adds the cameras, the images and the verified pairs of a folder's database to an empty graph.
 * Image n is view n - 1, and `names` gets those of their files. Returns how many pairs were found
 * to be false. */
int ps_load_view_graph(const char *folder, ps_view_graph *graph, ps_path_list *names,
                       ps_error *error);

/* Finds the focal lengths that are not known, takes out the pairs that others contradict, and thins
 * those that could give the mapper a false start. `attend` is as in a graph. Returns 1 if the
 * mapper, left to itself, may still take a false start. */
int ps_review_database(const char *folder, void (*attend)(void *), void *context, ps_error *error);
