/* The pair that an incremental mapper starts from, which decides the shape of all that follows.
 * Both functions need the results of ps_check_pairs. */
#pragma once

#include "matchers/multiview/graph.h"

/* Lowers the `count` of each pair from which COLMAP's mapper could start with a false pose, until
 * it would get that pair right or would not try it. Returns 1 if sound pairs meet its demands, and
 * 0 if it can start only by a mistake, as on a walk straight ahead. */
int ps_thin_false_starts(ps_view_graph *graph, ps_error *error);

/* Lists the pairs that are best to start from, of which no two share a view. Returns how many. */
int ps_choose_starts(const ps_view_graph *graph, const ps_graph_pair **starts, int most);
