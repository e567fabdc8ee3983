/* How the two cameras of a pair stand, and whether a plane leaves that in doubt. */
#pragma once

#include "matchers/multiview/graph.h"

/* Sets the pair's members from `posed` to `homography`. */
int ps_estimate_pair_pose(const ps_view_graph *graph, ps_graph_pair *pair, ps_error *error);

/* Whether its k-th match fits that homography, by the mapper's tolerance. */
bool ps_is_on_plane(const ps_view_graph *graph, const ps_graph_pair *pair, int k);
