#include "stages/outputs/colmap/review.h"

#include <string.h>

#include "core/sql.h"
#include "matchers/multiview/calibration.h"
#include "matchers/multiview/consistency.h"
#include "matchers/multiview/start.h"
#include "stages/outputs/colmap/database.h"
#include "stages/outputs/colmap/sensors.h"

enum { KEYPOINT_COLUMNS = 6 };
enum { MAPPED_VIEWS = 10 }; /* the fewest of which the mapper usually keeps a model */

static int damaged(ps_error *error)
{
    return PS_FAIL(error, PS_DATABASE_FILE " is damaged, or was changed by another program");
}

/* From the row in hand, which has its model, size, parameters and prior first. */
static int add_camera(ps_sql *sql, ps_view_graph *g, ps_error *error)
{
    ps_graph_camera camera = {{.model = (int)ps_sql_integer(sql, 0)},
                              (int)ps_sql_integer(sql, 1),
                              .height = (int)ps_sql_integer(sql, 2)};
    const ps_span parameters = ps_sql_bytes(sql, 3);
    camera.lens.count = (int)PS_MIN(parameters.size / sizeof(double), PS_CAMERA_PARAMETERS);
    memcpy(camera.lens.parameters, parameters.data, camera.lens.count * sizeof(double));
    if (!camera.lens.count || !ps_camera_is_sound(&camera.lens) || camera.width < 1 ||
        camera.height < 1)
        return damaged(error);
    camera.known =
        ps_sql_integer(sql, 4) ||
        camera.lens.parameters[0] != ps_camera_guess(camera.width, camera.height, 0).parameters[0];
    return ps_graph_add_camera(g, camera, error);
}

/* Returns 0 past the last. A camera has the number of its first image. */
static int add_view(ps_sql *sql, ps_view_graph *g, ps_error *error)
{
    const int id = g->view_count + 1,
              found = PS_SQL(sql, error,
                             "SELECT model, width, height, params, prior_focal_length, camera_id, "
                             "data, clip >= 0 AND clip = (SELECT clip FROM patchstream_frames "
                             "WHERE image_id = ?1 - 1) FROM images JOIN cameras USING (camera_id) "
                             "JOIN keypoints USING (image_id) JOIN patchstream_frames USING "
                             "(image_id) WHERE image_id = ?1",
                             {.number = id});
    if (found <= 0)
        return found;
    const int64_t first = ps_sql_integer(sql, 5);
    const ps_span rows = ps_sql_bytes(sql, 6);
    if (first < 1 || first > id)
        return damaged(error);
    const ps_graph_view view = {
        first == id ? add_camera(sql, g, error) : g->views[first - 1].camera,
        ps_sql_integer(sql, 7), .count = (int)(rows.size / (KEYPOINT_COLUMNS * sizeof(float)))};
    PS_TRY(view.camera);
    PS_TRY(ps_graph_add_view(g, view, error));
    ps_point *points = g->points + g->views[id - 1].first_point;
    for (int i = 0; i < view.count; i++) {
        float at[2];
        memcpy(at, (const char *)rows.data + sizeof(float) * KEYPOINT_COLUMNS * i, sizeof at);
        if (!(fabsf(at[0]) + fabsf(at[1]) < 1e7f))
            return damaged(error);
        points[i] = (ps_point){at[0] - 0.5f, at[1] - 0.5f};
    }
    return 1;
}

/* From the row in hand: its number, matches and matrix. */
static int add_pair(ps_sql *sql, ps_view_graph *g, ps_error *error)
{
    const int64_t id = ps_sql_integer(sql, 0), first = id / PS_PAIR_FACTOR,
                  second = id % PS_PAIR_FACTOR;
    const ps_span matches = ps_sql_bytes(sql, 1), matrix = ps_sql_bytes(sql, 2);
    if (first < 1 || first >= second || second > g->view_count ||
        matrix.size != sizeof(ps_matrix3) || matches.size < sizeof *g->matches)
        return damaged(error);
    ps_graph_pair pair = {{(int)first - 1, (int)second - 1},
                          .count = (int)(matches.size / sizeof *g->matches)};
    memcpy(&pair.fundamental, matrix.data, matrix.size);
    PS_TRY(ps_graph_add_pair(g, pair, error));
    ps_graph_match *added = g->matches + g->match_count - pair.count;
    memcpy(added, matches.data, pair.count * sizeof *added);
    for (int k = 0; k < 2 * pair.count; k++)
        if (added[k / 2].ends[k % 2] >= (uint32_t)g->views[pair.views[k % 2]].count)
            return damaged(error);
    return PS_OK;
}

static int load(ps_sql *sql, ps_view_graph *g, ps_error *error)
{
    int found;
    while ((found = add_view(sql, g, error)) > 0)
        ps_graph_attend(g);
    PS_TRY(found);
    for (int64_t last = 0; (found = PS_SQL(sql, error,
                                           "SELECT pair_id, data, F FROM two_view_geometries WHERE "
                                           "rows AND pair_id > ? ORDER BY pair_id LIMIT 1",
                                           {.number = last})) > 0;) {
        last = ps_sql_integer(sql, 0);
        PS_TRY(add_pair(sql, g, error));
    }
    return found;
}

static int connect_to(ps_sql **sql, const char *folder, ps_error *error)
{
    char path[PS_PATH_SIZE];
    PS_TRY(ps_path_join(path, folder, PS_DATABASE_FILE, error));
    return ps_sql_open(sql, path, false, error);
}

static int load_with_names(ps_sql *sql, ps_view_graph *g, ps_path_list *names, ps_error *error)
{
    PS_TRY(load(sql, g, error));
    for (int id = 1; id <= g->view_count; id++) {
        char name[PS_PATH_SIZE];
        PS_TRY(PS_SQL(sql, error, "SELECT name FROM images WHERE image_id = ?", {.number = id}));
        const ps_span text = ps_sql_bytes(sql, 0);
        PS_TRY(ps_path_format(name, error, "%.*s", (int)text.size, (const char *)text.data));
        PS_TRY(ps_path_list_add(names, name, error));
    }
    PS_TRY(ps_sql_run(sql, "SELECT count(*) FROM patchstream_rejected", NULL, error));
    return (int)ps_sql_integer(sql, 0);
}

int ps_load_view_graph(const char *folder, ps_view_graph *graph, ps_path_list *names,
                       ps_error *error)
{
    ps_sql *sql;
    PS_TRY(connect_to(&sql, folder, error));
    const int status = load_with_names(sql, graph, names, error);
    ps_sql_close(sql);
    return status;
}

static int store_cameras(ps_sql *sql, const ps_view_graph *g, ps_error *error)
{
    for (int view = 0, next = 0; view < g->view_count; view++) {
        const ps_graph_camera *camera = &g->cameras[g->views[view].camera];
        if (g->views[view].camera != next)
            continue;
        next++;
        PS_TRY(PS_SQL(sql, error, "UPDATE cameras SET model = ?, params = ? WHERE camera_id = ?",
                      {.number = camera->lens.model},
                      {.data = camera->lens.parameters, camera->lens.count * sizeof(double)},
                      {.number = view + 1}));
    }
    return PS_OK;
}

/* All the matches stay in the table `matches`, which the mapper does not read. */
static int store_pair(ps_sql *sql, const ps_view_graph *g, const ps_graph_pair *pair,
                      ps_error *error)
{
    static const char *const reasons[] = {[PS_PAIR_TURNED] = "rotation",
                                          [PS_PAIR_DOUBLED] = "doubled points",
                                          [PS_PAIR_PARTIAL] = "partial overlap"};
    const ps_sql_value id = {.number = (pair->views[0] + 1) * PS_PAIR_FACTOR + pair->views[1] + 1};
    if (pair->verdict == PS_PAIR_KEPT)
        return PS_SQL(
            sql, error,
            "UPDATE two_view_geometries SET rows = ?2, data = ?3 WHERE pair_id = ?1 AND rows > ?2",
            id, {.number = pair->count},
            {.data = g->matches + pair->first_match, pair->count * sizeof *g->matches});
    PS_TRY(PS_SQL(sql, error, "INSERT INTO patchstream_rejected VALUES (?, ?)", id,
                  {.data = reasons[pair->verdict]}));
    return PS_SQL(sql, error,
                  "UPDATE two_view_geometries SET rows = 0, data = x'', config = 0, F = NULL, "
                  "E = NULL WHERE pair_id = ?",
                  id);
}

static void attend_to_graph(void *graph, const char *line)
{
    (void)line;
    ps_graph_attend(graph);
}

/* The change of the checksum is booked to the first image, so that a later run still knows the
 * database for ours, and still sees what another program has changed. */
static int review(ps_sql *sql, const char *folder, ps_view_graph *g, ps_error *error)
{
    int64_t before, after;
    PS_TRY(ps_sql_execute(sql, "BEGIN IMMEDIATE", error));
    PS_TRY(ps_sql_checksum(sql, PS_OUR_TABLES, &before, error));
    PS_TRY(ps_look_up_sensors(sql, folder, attend_to_graph, g, error));
    PS_TRY(load(sql, g, error));
    for (int c = 0; c < g->camera_count; c++)
        PS_TRY(g->cameras[c].known ? PS_OK : ps_calibrate_camera(g, c, error));
    PS_TRY(ps_check_pairs(g, error));
    const int has_start = ps_thin_false_starts(g, error);
    PS_TRY(has_start);
    for (int c = 0; c < g->camera_count && !has_start; c++)
        ps_drop_slight_distortion(&g->cameras[c]);
    PS_TRY(store_cameras(sql, g, error));
    for (int k = 0; k < g->pair_count; k++)
        PS_TRY(store_pair(sql, g, &g->pairs[k], error));
    PS_TRY(ps_sql_checksum(sql, PS_OUR_TABLES, &after, error));
    PS_TRY(PS_SQL(sql, error,
                  "UPDATE patchstream_checksums SET of_rows = of_rows + ? WHERE image_id = 1",
                  {.number = after - before}));
    PS_TRY(ps_sql_execute(sql, "COMMIT", error));
    return !has_start && g->view_count >= MAPPED_VIEWS;
}

int ps_review_database(const char *folder, void (*attend)(void *), void *context, ps_error *error)
{
    ps_sql *sql;
    ps_view_graph graph = {.attend = attend, .context = context};
    PS_TRY(connect_to(&sql, folder, error));
    const int status = review(sql, folder, &graph, error);
    ps_view_graph_free(&graph);
    ps_sql_close(sql);
    return status;
}
