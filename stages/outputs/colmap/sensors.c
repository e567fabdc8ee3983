/* The table is inside COLMAP's program. So that is asked to import one image of each such camera,
 * with no features, into a database of its own. */
#include "stages/outputs/colmap/sensors.h"

#include <string.h>

#include "media/exif.h"
#include "stages/outputs/colmap/database.h"

typedef struct {
    char folder[PS_PATH_SIZE], images[PS_PATH_SIZE], list[PS_PATH_SIZE], database[PS_PATH_SIZE];
} work;

/* A camera has the number of its first image. */
static int list_images(ps_sql *sql, const char *images, ps_bytes *names, ps_error *error)
{
    int found;
    for (int64_t last = 0;
         (found = PS_SQL(sql, error,
                         "SELECT image_id, name FROM cameras JOIN images ON image_id = "
                         "cameras.camera_id WHERE NOT prior_focal_length AND image_id > ? "
                         "ORDER BY image_id LIMIT 1",
                         {.number = last})) > 0;) {
        char path[PS_PATH_SIZE];
        const ps_span name = ps_sql_bytes(sql, 1);
        last = ps_sql_integer(sql, 0);
        PS_TRY(ps_path_format(path, error, "%s/%.*s", images, (int)name.size,
                              (const char *)name.data));
        if (ps_exif_names_camera(path))
            ps_bytes_printf(names, "%s\n", ps_path_name(path));
    }
    return found;
}

static int copy_cameras(ps_sql *from, ps_sql *to, ps_error *error)
{
    int found;
    for (int64_t last = 0;
         (found = PS_SQL(from, error,
                         "SELECT image_id, name, params FROM images JOIN cameras USING (camera_id) "
                         "WHERE prior_focal_length AND image_id > ? ORDER BY image_id LIMIT 1",
                         {.number = last})) > 0;) {
        const ps_span name = ps_sql_bytes(from, 1), parameters = ps_sql_bytes(from, 2);
        last = ps_sql_integer(from, 0);
        PS_TRY(PS_SQL(to, error,
                      "UPDATE cameras SET params = ?1, prior_focal_length = 1 WHERE length(params) "
                      "= length(?1) AND camera_id = (SELECT image_id FROM images WHERE name = "
                      "CAST(?2 AS TEXT))",
                      {.data = parameters.data, parameters.size}, {.data = name.data, name.size}));
    }
    return found;
}

/* If COLMAP cannot tell, the pairs are left to. */
static int ask(ps_sql *sql, const work *w, ps_colmap_listener *listen, void *context,
               ps_error *error)
{
    const char *const words[] = {"colmap",
                                 "feature_importer",
                                 "--database_path",
                                 w->database,
                                 "--image_path",
                                 w->images,
                                 "--image_list_path",
                                 w->list,
                                 "--import_path",
                                 w->folder,
                                 "--ImageReader.single_camera_per_image=1",
                                 NULL};
    if (ps_run_colmap(words, listen, context, error) <= 0)
        return PS_OK;
    ps_sql *answers;
    PS_TRY(ps_sql_open(&answers, w->database, false, error));
    const int status = copy_cameras(answers, sql, error);
    ps_sql_close(answers);
    return status;
}

/* It writes an image's row only if there is a file of its features. */
static int write_features(const work *w, const ps_bytes *names, ps_error *error)
{
    static const char none[] = "0 128\n";
    for (const char *name = (const char *)names->data; *name; name = strchr(name, '\n') + 1) {
        char path[PS_PATH_SIZE];
        PS_TRY(
            ps_path_format(path, error, "%s/%.*s.txt", w->folder, (int)strcspn(name, "\n"), name));
        PS_TRY(ps_file_replace(path, &(ps_span){none, sizeof none - 1}, 1, error));
    }
    return ps_file_save(w->list, names, error);
}

int ps_look_up_sensors(ps_sql *sql, const char *folder, ps_colmap_listener *listen, void *context,
                       ps_error *error)
{
    work w;
    PS_SCOPED(ps_bytes) names = {0};
    PS_TRY(ps_path_for_colmap(w.images, folder, PS_IMAGES_FOLDER, error));
    PS_TRY(list_images(sql, w.images, &names, error));
    PS_TRY(ps_bytes_status(&names, error));
    if (!names.size)
        return PS_OK;
    PS_TRY(ps_path_for_colmap(w.folder, folder, PS_WORK_FOLDER, error));
    PS_TRY(ps_path_join(w.list, w.folder, "images", error));
    PS_TRY(ps_path_join(w.database, w.folder, PS_DATABASE_FILE, error));
    PS_TRY(ps_remove_work_folder(w.folder, error));
    PS_TRY(ps_folder_make(w.folder, error));
    PS_TRY(write_features(&w, &names, error));
    PS_TRY(ask(sql, &w, listen, context, error));
    return ps_remove_work_folder(w.folder, error);
}
