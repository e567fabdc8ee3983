/* nerfstudio gives a camera as the matrix from its own frame to the world. In that frame x is to
 * the right, y is up and the camera looks along -z, so COLMAP's y and z change their signs. Both
 * put the centre of the top left pixel at (0.5, 0.5). */
#include "core/basics.h"
#include "core/text.h"
#include "pipeline/reconstruction/scene.h"
#include "stages/outputs/colmap/database.h"

static const char *const plain_terms[] = {"k1", "k2", "p1", "p2", "k3"}, *const fisheye_terms[] = {
                                                                             "k1", "k2", "k3",
                                                                             "k4"};

int ps_check_exportable(const ps_camera *lens, ps_error *error)
{
    for (int k = 4 + PS_COUNT(plain_terms); k < lens->count; k++)
        if (lens->parameters[k] != 0)
            return PS_REFUSE(error,
                             PS_TRANSFORMS_FILE " cannot hold a lens with K4, K5 or K6; "
                                                "calibrate without them, or use match --colmap");
    return PS_OK;
}

static void put_lens(ps_bytes *json, const ps_camera *lens, const ps_graph_camera *camera)
{
    const bool fisheye = ps_camera_is_fisheye(lens);
    const double *centre = lens->parameters + ps_camera_focal_lengths(lens), *terms = centre + 2;
    ps_bytes_printf(json,
                    "\"w\": %d, \"h\": %d, \"fl_x\": %.12g, \"fl_y\": %.12g, \"cx\": %.12g, "
                    "\"cy\": %.12g, ",
                    camera->width, camera->height, lens->parameters[0], centre[-1], centre[0],
                    centre[1]);
    for (int k = 0; k < (fisheye ? PS_COUNT(fisheye_terms) : PS_COUNT(plain_terms)); k++)
        ps_bytes_printf(json, "\"%s\": %.12g, ", fisheye ? fisheye_terms[k] : plain_terms[k],
                        terms[k]);
}

static void put_pose(ps_bytes *json, const ps_placed_view *view)
{
    const double *r = view->rotation.m;
    double centre[3];
    ps_view_centre(view, centre);
    ps_bytes_puts(json, "\"transform_matrix\": [");
    for (int k = 0; k < 3; k++)
        ps_bytes_printf(json, "[%.12g, %.12g, %.12g, %.12g], ", r[k], -r[3 + k], -r[6 + k],
                        centre[k]);
    ps_bytes_puts(json, "[0, 0, 0, 1]]");
}

static int save(const ps_scene_model *scene, const char *name, const ps_bytes *bytes,
                ps_error *error)
{
    char path[PS_PATH_SIZE];
    PS_TRY(ps_path_join(path, scene->folder, name, error));
    return ps_file_save(path, bytes, error);
}

/* Several readers know only one lens for all frames, so it is given so wherever there is one. */
int ps_write_transforms(const ps_scene_model *scene, ps_error *error)
{
    const ps_view_graph *g = &scene->graph;
    const ps_placed_view *views = scene->model.views;
    PS_SCOPED(ps_bytes) json = {0};
    int first = 0;
    while (!views[first].placed)
        first++;
    bool one_lens = true;
    for (int v = first; v < g->view_count; v++)
        one_lens &= !views[v].placed || g->views[v].camera == g->views[first].camera;
    ps_bytes_printf(&json, "{\"camera_model\": \"%s\", ",
                    ps_camera_is_fisheye(&views[first].lens) ? "OPENCV_FISHEYE" : "OPENCV");
    if (one_lens)
        put_lens(&json, &views[first].lens, &g->cameras[g->views[first].camera]);
    ps_bytes_puts(&json, "\n \"ply_file_path\": \"" PS_POINTS_FILE "\",\n \"frames\": [");
    for (int v = first; v < g->view_count; v++) {
        char image[PS_PATH_SIZE];
        if (!views[v].placed)
            continue;
        PS_TRY(ps_path_join(image, PS_IMAGES_FOLDER, scene->names.paths[v], error));
        ps_bytes_printf(&json, "%s\n  {\"file_path\": ", v > first ? "," : "");
        ps_put_json_path(&json, image);
        ps_bytes_printf(&json, ", \"colmap_im_id\": %d, ", v + 1);
        if (!one_lens)
            put_lens(&json, &views[v].lens, &g->cameras[g->views[v].camera]);
        put_pose(&json, &views[v]);
        ps_bytes_puts(&json, "}");
    }
    ps_bytes_puts(&json, "\n]}\n");
    return save(scene, PS_TRANSFORMS_FILE, &json, error);
}

int ps_write_points(const ps_scene_model *scene, ps_error *error)
{
    const ps_sparse_model *model = &scene->model;
    PS_SCOPED(ps_bytes) ply = {0};
    ps_bytes_printf(&ply,
                    "ply\nformat binary_little_endian 1.0\nelement vertex %d\n"
                    "property float x\nproperty float y\nproperty float z\n"
                    "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n",
                    model->point_count);
    for (const ps_scene_point *p = model->points; p < model->points + model->point_count; p++) {
        ps_bytes_append(&ply, p->at, sizeof p->at);
        ps_bytes_append(&ply, p->rgb, sizeof p->rgb);
    }
    return save(scene, PS_POINTS_FILE, &ply, error);
}
