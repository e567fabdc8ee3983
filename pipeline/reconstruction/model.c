/* Each file is a count of 64 bits and then its records, little-endian and packed:
 *
 *     cameras.bin   id (32), model (32), width, height (64), parameters (doubles)
 *     images.bin    id (32), quaternion w x y z, translation (doubles), camera (32), name and NUL,
 *                   a count (64) of keypoints of 24 bytes
 *     points3D.bin  id (64), place (doubles), colour (bytes), error (double), a count (64) of
 *                   observations of 8 bytes */
#include "pipeline/reconstruction/model.h"

#include <string.h>

#include "core/basics.h"
#include "core/file.h"

enum { KEYPOINT_BYTES = 24, OBSERVATION_BYTES = 8, LEAST_POINT_BYTES = 51 };

#define MAX_BYTES ((size_t)1 << 31)

typedef struct {
    const uint8_t *at;
    size_t left;
    bool failed;
} cursor;

static void skip(cursor *c, uint64_t count, size_t size)
{
    c->failed |= count > c->left / size;
    if (c->failed)
        return;
    c->at += count * size;
    c->left -= count * size;
}

/* Past the end it gives zeros. */
static void take(cursor *c, void *value, size_t size)
{
    const uint8_t *from = c->at;
    skip(c, size, 1);
    if (c->failed)
        memset(value, 0, size);
    else
        memcpy(value, from, size);
}

static uint64_t take_number(cursor *c, size_t size)
{
    uint64_t value = 0;
    take(c, &value, size);
    return value;
}

/* Images count from 1, and a camera has the number of its first image. */
static int take_view(cursor *c, const ps_view_graph *g)
{
    const uint64_t id = take_number(c, 4);
    c->failed |= id < 1 || id > (uint64_t)g->view_count;
    return c->failed ? 0 : (int)id - 1;
}

static void read_cameras(cursor *c, const ps_view_graph *g, ps_camera *lenses)
{
    for (uint64_t n = take_number(c, 8); n && !c->failed; n--) {
        const int camera = g->views[take_view(c, g)].camera;
        ps_camera *lens = &lenses[camera];
        *lens = g->cameras[camera].lens;
        c->failed |= take_number(c, 4) != (uint64_t)lens->model;
        skip(c, 2, 8);
        take(c, lens->parameters, lens->count * sizeof *lens->parameters);
    }
}

static ps_matrix3 rotation_of(const double q[4])
{
    const ps_matrix3 cross = ps_matrix3_cross(q + 1);
    ps_matrix3 rotation = ps_matrix3_multiply(&cross, &cross);
    const double scale = 2 / (q[0] * q[0] + ps_dot3(q + 1, q + 1));
    for (int i = 0; i < 9; i++)
        rotation.m[i] = (i % 4 == 0) + scale * (q[0] * cross.m[i] + rotation.m[i]);
    return rotation;
}

static void read_images(cursor *c, const ps_view_graph *g, const ps_camera *lenses,
                        ps_placed_view *views)
{
    for (uint64_t n = take_number(c, 8); n && !c->failed; n--) {
        const int index = take_view(c, g);
        ps_placed_view *view = &views[index];
        double quaternion[4];
        take(c, quaternion, sizeof quaternion);
        take(c, view->translation, sizeof view->translation);
        view->placed = true;
        view->rotation = rotation_of(quaternion);
        view->lens = lenses[g->views[index].camera];
        c->failed |= !view->lens.count || !ps_camera_is_sound(&view->lens) ||
                     !isfinite(view->rotation.m[0] + ps_dot3(view->translation, view->translation));
        skip(c, 1, 4);
        while (take_number(c, 1))
            continue;
        skip(c, take_number(c, 8), KEYPOINT_BYTES);
    }
}

static int read_points(cursor *c, ps_sparse_model *model, ps_error *error)
{
    const uint64_t count = take_number(c, 8);
    c->failed |= count > c->left / LEAST_POINT_BYTES;
    PS_ALLOC(model->points, c->failed ? 0 : count, error);
    while (!c->failed && model->point_count < (int)count) {
        ps_scene_point *point = &model->points[model->point_count++];
        double at[3], pixels;
        skip(c, 1, 8);
        take(c, at, sizeof at);
        take(c, point->rgb, sizeof point->rgb);
        take(c, &pixels, sizeof pixels);
        skip(c, take_number(c, 8), OBSERVATION_BYTES);
        for (int k = 0; k < 3; k++)
            point->at[k] = (float)at[k];
        c->failed |= !isfinite(ps_dot3(at, at));
        model->error += pixels / (double)count;
    }
    return PS_OK;
}

int ps_sparse_model_read(ps_sparse_model *model, const char *folder, const ps_view_graph *g,
                         ps_error *error)
{
    static const char *const names[] = {"cameras.bin", "images.bin", "points3D.bin"};
    PS_SCRATCH(ps_camera, lenses, g->camera_count, error);
    PS_ALLOC(model->views, g->view_count, error);
    for (int file = 0; file < PS_COUNT(names); file++) {
        char path[PS_PATH_SIZE];
        PS_SCOPED(ps_bytes) bytes = {0};
        PS_TRY(ps_path_join(path, folder, names[file], error));
        PS_TRY(ps_file_read(path, MAX_BYTES, &bytes, error));
        cursor c = {bytes.data, bytes.size, false};
        if (file == 0)
            read_cameras(&c, g, lenses);
        else if (file == 1)
            read_images(&c, g, lenses, model->views);
        else
            PS_TRY(read_points(&c, model, error));
        if (c.failed || c.left)
            return PS_FAIL(error, "the mapper's %s is damaged, or is not of this database",
                           names[file]);
    }
    return PS_OK;
}

void ps_sparse_model_free(ps_sparse_model *model)
{
    free(model->views);
    free(model->points);
    *model = (ps_sparse_model){0};
}

void ps_view_centre(const ps_placed_view *view, double centre[3])
{
    const ps_matrix3 back = ps_matrix3_transpose(&view->rotation);
    ps_matrix3_apply(&back, view->translation, centre);
    for (int k = 0; k < 3; k++)
        centre[k] = -centre[k];
}
