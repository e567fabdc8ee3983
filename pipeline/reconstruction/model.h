/* A sparse model, as COLMAP's mapper has built it from our database. */
#pragma once

#include "matchers/multiview/agreement.h"

typedef struct {
    float at[3];
    uint8_t rgb[3];
} ps_scene_point;

/* Zero-initialise it. */
typedef struct {
    ps_placed_view *views; /* one for each of the graph's */
    ps_scene_point *points;
    int point_count;
    double error; /* of reprojection, in pixels: the mean over the points */
} ps_sparse_model;

/* Reads a folder's binary files. Free the model after a failure too. */
int ps_sparse_model_read(ps_sparse_model *model, const char *folder, const ps_view_graph *graph,
                         ps_error *error);
void ps_sparse_model_free(ps_sparse_model *model);
PS_SCOPE_STRUCT(ps_sparse_model, ps_sparse_model_free)

/* Where a camera is in the world. */
void ps_view_centre(const ps_placed_view *view, double centre[3]);
