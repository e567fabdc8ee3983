/* A camera's focal length and distortion, from the pairs of views that it took. */
#pragma once

#include "matchers/multiview/graph.h"

/* For a camera as ps_camera_guess gives it. It is changed, and becomes `known`, only if its pairs
 * fix the focal length. */
int ps_calibrate_camera(ps_view_graph *graph, int camera, ps_error *error);

/* Makes an estimated camera a plain pinhole, if its lens hardly bends. Where depth is poorly known,
 * a mapper that is free to bend the lens uses that to make a false pose fit. */
void ps_drop_slight_distortion(ps_graph_camera *camera);
