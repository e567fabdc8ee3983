/* What `reconstruct` knows of a scene, and the steps that it takes once the database is written. */
#pragma once

#include "core/file.h"
#include "pipeline/reconstruction/model.h"

#define PS_MODEL_FOLDER "sparse/0"
#define PS_TRANSFORMS_FILE "transforms.json"
#define PS_POINTS_FILE "points.ply"
#define PS_REPORT_FILE "report.html"

/* Set the first three members, and zero the rest. */
typedef struct {
    const char *folder;
    bool calibrated, quiet;
    ps_view_graph graph;
    ps_path_list names; /* of the views' images */
    int rejected;       /* pairs that the database has as false */
    ps_sparse_model model;
    ps_agreement agreement;
} ps_scene_model;

/* mapper.c: fails if COLMAP is not installed. */
int ps_require_colmap(ps_error *error);

/* Runs the mapper from one start after another, until a model is right and nearly whole. The best
 * is kept in `scene`, and unless it is wrong, in PS_MODEL_FOLDER. */
int ps_map_scene(ps_scene_model *scene, ps_error *error);

/* export.c: nerfstudio's cameras, and the points, in the model's own coordinates. */
int ps_write_transforms(const ps_scene_model *scene, ps_error *error);
int ps_write_points(const ps_scene_model *scene, ps_error *error);

/* Refuses a calibration that those cameras cannot have. It may be unknown. */
int ps_check_exportable(const ps_camera *lens, ps_error *error);

/* report.c: a sentence on how the model agrees with the pairs, and the page. */
void ps_put_agreement(ps_bytes *text, const ps_scene_model *scene);
int ps_write_scene_report(const ps_scene_model *scene, ps_error *error);

/* results.c: lists the results of an earlier run, and refuses any that are not as it wrote them. */
int ps_list_earlier_results(const char *folder, ps_path_list *paths, ps_error *error);

/* Notes in the database what this run has written. */
int ps_record_results(const char *folder, ps_error *error);
