/* The pair that an incremental mapper starts from, which decides the shape of all that follows.
 * Both functions need the results of ps_check_pairs. */
#pragma once

#include "matchers/multiview/graph.h"

/* Lowers the `count` of each pair from which COLMAP's mapper could start with a false pose, until
 * it would not try that pair. */
void ps_thin_false_starts(ps_view_graph *graph);

/* Lists the pairs that are best to start from, of which no two share a view. Returns how many. */
int ps_choose_starts(const ps_view_graph *graph, const ps_graph_pair **starts, int most);
