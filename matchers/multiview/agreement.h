/* Whether the cameras that a mapper has placed agree with the pairs. */
#pragma once

#include "matchers/multiview/graph.h"

/* X in the world is R X + t in the camera's frame. */
typedef struct {
    bool placed;
    ps_camera lens;
    ps_matrix3 rotation;
    double translation[3];
} ps_placed_view;

typedef struct {
    bool wrong;
    int placed;                 /* views */
    int compared, contradicted; /* pairs */
    int worst[2];               /* the views of the pair that speaks most against it, if any does */
    float degrees, pixels;      /* by which it misses that pair's rotation, and its matches */
} ps_agreement;

/* The graph has been through ps_check_pairs, and there is one of `views` for each of its own. */
int ps_measure_agreement(const ps_view_graph *graph, const ps_placed_view *views,
                         ps_agreement *agreement, ps_error *error);
