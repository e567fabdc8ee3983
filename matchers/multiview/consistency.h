/* Finds the pairs that match look-alikes, by what the more trusted pairs say against them. */
#pragma once

#include "matchers/multiview/graph.h"

/* Estimates each pair's pose, and gives its verdict. Where a plane allows two poses, the pair's
 * `best` becomes the one that the other pairs bear out, and of_plane[1] is the false one. A kept
 * pair's matches are reordered, so that those which other pairs imply come last. */
int ps_check_pairs(ps_view_graph *graph, ps_error *error);
