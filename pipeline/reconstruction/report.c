/* The picture looks down on the scene. Down is the mean of the cameras' own y axes, since people
 * hold a camera upright. If those do not agree with the ground, as under a drone, the cameras lie
 * in a plane across their mean axis, and the picture looks along that. */
#include "core/basics.h"
#include "evaluation/report/page.h"
#include "pipeline/reconstruction/scene.h"

enum { DRAWN_POINTS = 3000, STRAY_ONE_IN = 25, WIDTH = 900, HEIGHT = 560, BORDER = 24, WEDGE = 18 };

typedef struct {
    ps_matrix3 axes; /* its rows point to the right of the picture, into it, and to its top */
    ps_point middle;
    float scale;
} plan;

void ps_put_agreement(ps_bytes *text, const ps_scene_model *scene)
{
    const ps_agreement *a = &scene->agreement;
    if (!a->wrong) {
        ps_bytes_printf(text, "the model agrees with %d of %d matched pairs",
                        a->compared - a->contradicted, a->compared);
        return;
    }
    ps_bytes_printf(text,
                    "the model is wrong: it contradicts the tracks in %d of %d matched pairs; "
                    "between %s and %s it is off by %.0f degrees and %.0f pixels",
                    a->contradicted, a->compared, scene->names.paths[a->worst[0]],
                    scene->names.paths[a->worst[1]], a->degrees, a->pixels);
}

/* The variance of the cameras' places along a direction. */
static double spread_along(const ps_scene_model *scene, const double *direction)
{
    double sum = 0, squares = 0, centre[3];
    for (int v = 0; v < scene->graph.view_count; v++)
        if (scene->model.views[v].placed) {
            ps_view_centre(&scene->model.views[v], centre);
            const double along = ps_dot3(centre, direction);
            sum += along / scene->agreement.placed;
            squares += along * along / scene->agreement.placed;
        }
    return (squares - sum * sum) / ps_dot3(direction, direction);
}

static ps_matrix3 axes_from_above(const ps_scene_model *scene)
{
    ps_matrix3 sum = {0};
    const double *right = NULL;
    for (int v = scene->graph.view_count; v--;)
        if (scene->model.views[v].placed) {
            right = scene->model.views[v].rotation.m;
            for (int i = 0; i < 9; i++)
                sum.m[i] += right[i] / scene->agreement.placed;
        }
    const double *y = sum.m + 3, *z = sum.m + 6;
    const bool looks_down = ps_dot3(z, z) >= 0.9 * ps_dot3(y, y) &&
                            10 * spread_along(scene, z) < spread_along(scene, y);
    const ps_matrix3 a = ps_axes_along(looks_down ? z : y, right ? right : sum.m);
    return (ps_matrix3){
        {a.m[3], a.m[4], a.m[5], a.m[0], a.m[1], a.m[2], -a.m[6], -a.m[7], -a.m[8]}};
}

static ps_point drawn_at(const plan *p, const double *at)
{
    return (ps_point){WIDTH / 2.f + p->scale * ((float)ps_dot3(p->axes.m, at) - p->middle.x),
                      HEIGHT / 2.f - p->scale * ((float)ps_dot3(p->axes.m + 6, at) - p->middle.y)};
}

/* The range, along one axis, of all the cameras and all but the stray points. */
static ps_point range_along(const ps_scene_model *scene, const double *axis, float *values)
{
    const ps_sparse_model *model = &scene->model;
    const int count = PS_MIN(model->point_count, DRAWN_POINTS), stray = count / STRAY_ONE_IN;
    for (int k = 0; k < count; k++) {
        const float *at = model->points[(int64_t)k * model->point_count / count].at;
        values[k] = (float)ps_dot3(axis, (double[]){at[0], at[1], at[2]});
    }
    qsort(values, (size_t)count, sizeof *values, ps_ascending_floats);
    ps_point range = count ? (ps_point){values[stray], values[count - 1 - stray]}
                           : (ps_point){INFINITY, -INFINITY};
    for (int v = 0; v < scene->graph.view_count; v++)
        if (model->views[v].placed) {
            double centre[3];
            ps_view_centre(&model->views[v], centre);
            const float along = (float)ps_dot3(axis, centre);
            range = (ps_point){fminf(range.x, along), fmaxf(range.y, along)};
        }
    return range;
}

static plan plan_for(const ps_scene_model *scene)
{
    float values[DRAWN_POINTS];
    const ps_matrix3 axes = axes_from_above(scene);
    const ps_point x = range_along(scene, axes.m, values),
                   y = range_along(scene, axes.m + 6, values);
    return (plan){axes,
                  {(x.x + x.y) / 2, (y.x + y.y) / 2},
                  fminf((WIDTH - 2 * BORDER) / (x.y - x.x), (HEIGHT - 2 * BORDER) / (y.y - y.x))};
}

static void put_camera(ps_bytes *page, const plan *p, const ps_scene_model *scene, int index)
{
    const ps_placed_view *view = &scene->model.views[index];
    const ps_agreement *a = &scene->agreement;
    const double *r = view->rotation.m;
    double centre[3], corner[3];
    ps_view_centre(view, centre);
    ps_point at = drawn_at(p, centre);
    ps_bytes_printf(page, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"#1c2430\"/>", at.x, at.y);
    ps_bytes_printf(
        page,
        "<path stroke=\"%s\" stroke-width=\"1.5\" fill=\"#fff\" fill-opacity=\".6\" d=\"M%.1f %.1f",
        a->wrong && (index == a->worst[0] || index == a->worst[1]) ? "#d55e00" : "#0072b2", at.x,
        at.y);
    for (int side = -1; side <= 1; side += 2) {
        for (int k = 0; k < 3; k++)
            corner[k] = centre[k] + (r[6 + k] + side * r[k] / 3) * WEDGE / p->scale;
        at = drawn_at(p, corner);
        ps_bytes_printf(page, "L%.1f %.1f", at.x, at.y);
    }
    ps_bytes_puts(page, "z\">");
    ps_page_element(page, "title", "%s", scene->names.paths[index]);
    ps_bytes_puts(page, "</path>");
}

static void put_picture(ps_bytes *page, const ps_scene_model *scene)
{
    const ps_sparse_model *model = &scene->model;
    const plan p = plan_for(scene);
    ps_bytes_printf(page,
                    "<figure><svg role=\"img\" width=\"%d\" viewBox=\"0 0 %d %d\"><path stroke="
                    "\"#8a94a2\" stroke-width=\"2\" stroke-linecap=\"round\" d=\"",
                    WIDTH, WIDTH, HEIGHT);
    for (int k = 0, count = PS_MIN(model->point_count, DRAWN_POINTS); k < count; k++) {
        const float *point = model->points[(int64_t)k * model->point_count / count].at;
        const ps_point at = drawn_at(&p, (double[]){point[0], point[1], point[2]});
        ps_bytes_printf(page, "M%.1f %.1fh0", at.x, at.y);
    }
    ps_bytes_puts(page, "\"/>");
    for (int v = 0; v < scene->graph.view_count; v++)
        if (model->views[v].placed)
            put_camera(page, &p, scene, v);
    ps_bytes_puts(page, "</svg>");
    ps_page_element(page, "figcaption",
                    "The cameras and the points from above. Each camera is a dot, and looks along "
                    "its wedge; point at that for its name.%s",
                    scene->agreement.wrong ? " The two that are named above are orange." : "");
    ps_bytes_puts(page, "</figure>\n");
}

int ps_write_scene_report(const ps_scene_model *scene, ps_error *error)
{
    const int views = scene->graph.view_count, placed = scene->agreement.placed;
    char path[PS_PATH_SIZE];
    PS_SCOPED(ps_bytes) page = {0};
    PS_SCOPED(ps_bytes) verdict = {0};
    PS_TRY(ps_path_join(path, scene->folder, PS_REPORT_FILE, error));
    ps_put_agreement(&verdict, scene);
    PS_TRY(ps_bytes_status(&verdict, error));
    ps_page_begin(&page, scene->agreement.wrong ? "Failed reconstruction" : "Reconstruction");
    ps_page_element(&page, "p", "T%s.", (const char *)verdict.data + 1);
    ps_page_element(&page, "p",
                    "It has %d of the %d views, and %d points with a mean error of %.2f pixels. "
                    "Pairs that were set aside beforehand as false: %d.",
                    placed, views, scene->model.point_count, scene->model.error, scene->rejected);
    put_picture(&page, scene);
    if (placed < views) {
        ps_page_element(&page, "h2", "Views that were left out");
        ps_page_element(&page, "p", "They share too few points with the others.");
        ps_bytes_puts(&page, "<ul>");
        for (int v = 0; v < views; v++)
            if (!scene->model.views[v].placed)
                ps_page_element(&page, "li", "%s", scene->names.paths[v]);
        ps_bytes_puts(&page, "</ul>\n");
    }
    return ps_page_save(&page, path, error);
}
