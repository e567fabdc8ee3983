/* A rotation for each view, from those of the pairs. */
#pragma once

#include "matchers/multiview/graph.h"

/* Sets each view's `rotation` from the pairs that are posed and kept. Views that those do not
 * connect have nothing to do with each other. */
int ps_average_rotations(ps_view_graph *graph, ps_error *error);
