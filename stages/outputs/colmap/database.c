/* COLMAP puts the centre of the top left pixel at (0.5, 0.5). So keypoints move by T, the shift by
 * half a pixel, and F becomes T^-T F T^-1.
 *
 * The file has a write-ahead log, as COLMAP's own has, so that no reader can hold up the run. Rows
 * are inserted by the names of their columns, since a later COLMAP adds columns when it opens it.
 *
 * Each image is committed with a checksum of its rows and one of its picture. By those a later run
 * knows what it may remove, even if this one was killed.
 */
#include "stages/outputs/colmap/database.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/sql.h"
#include "matchers/geometry/matrix3.h"

#define OUR_ID "1347638354" /* "PSTR", in the file's application_id */
#define PAIR_FACTOR "2147483647"

enum { UNDEFINED = 0, CALIBRATED = 2, UNCALIBRATED = 3 };

static const char schema[] =
    "PRAGMA synchronous = OFF; PRAGMA application_id = " OUR_ID "; PRAGMA journal_mode = WAL;"
    "BEGIN IMMEDIATE;"
    "CREATE TABLE IF NOT EXISTS cameras (camera_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,"
    " model INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL, params BLOB,"
    " prior_focal_length INTEGER NOT NULL);"
    "CREATE TABLE IF NOT EXISTS images (image_id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,"
    " name TEXT NOT NULL UNIQUE, camera_id INTEGER NOT NULL, prior_qw REAL, prior_qx REAL,"
    " prior_qy REAL, prior_qz REAL, prior_tx REAL, prior_ty REAL, prior_tz REAL);"
    "CREATE TABLE IF NOT EXISTS keypoints (image_id INTEGER PRIMARY KEY NOT NULL,"
    " rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);"
    "CREATE TABLE IF NOT EXISTS descriptors (image_id INTEGER PRIMARY KEY NOT NULL,"
    " rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);"
    "CREATE TABLE IF NOT EXISTS matches (pair_id INTEGER PRIMARY KEY NOT NULL,"
    " rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB);"
    "CREATE TABLE IF NOT EXISTS two_view_geometries (pair_id INTEGER PRIMARY KEY NOT NULL,"
    " rows INTEGER NOT NULL, cols INTEGER NOT NULL, data BLOB, config INTEGER NOT NULL,"
    " F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB);"
    "CREATE TABLE IF NOT EXISTS patchstream_frames (image_id INTEGER PRIMARY KEY, frame, clip);"
    "CREATE TABLE IF NOT EXISTS patchstream_rejected (pair_id INTEGER PRIMARY KEY, reason);"
    "CREATE TABLE IF NOT EXISTS patchstream_cameras (camera_id INTEGER PRIMARY KEY, source);"
    "CREATE TABLE IF NOT EXISTS patchstream_checksums (image_id INTEGER PRIMARY KEY, of_rows,"
    " of_picture, picture_size);"
    "COMMIT";

struct ps_database {
    ps_sql *sql;
    char path[PS_PATH_SIZE], images[PS_PATH_SIZE];
    ps_bytes blob;
};

static int name_files(ps_database *d, const char *folder, ps_error *error)
{
    PS_TRY(ps_path_join(d->images, folder, PS_IMAGES_FOLDER, error));
    return ps_path_join(d->path, folder, PS_DATABASE_FILE, error);
}

/* Returns 1 if the file is a regular one with this size and checksum. */
static int is_as_written(ps_database *d, const char *path, int64_t size, int64_t checksum,
                         ps_error *error)
{
    struct stat about;
    if (lstat(path, &about) || !S_ISREG(about.st_mode) || about.st_size != size)
        return 0;
    d->blob.size = 0;
    PS_TRY(ps_file_read(path, (size_t)size, &d->blob, error));
    return (int64_t)crc32_z(0, d->blob.data, d->blob.size) == checksum;
}

/* Refuses if a picture of the images after `kept` has changed. One that is gone is no loss. */
static int visit_pictures(ps_database *d, int64_t kept, bool removing, ps_error *error)
{
    int found;
    while ((found = PS_SQL(d->sql, error,
                           "SELECT image_id, name, picture_size, of_picture FROM images JOIN "
                           "patchstream_checksums USING (image_id) WHERE image_id > ? "
                           "ORDER BY image_id LIMIT 1",
                           {.number = kept})) > 0) {
        char path[PS_PATH_SIZE];
        const ps_span name = ps_sql_bytes(d->sql, 1);
        kept = ps_sql_integer(d->sql, 0);
        d->blob.size = 0;
        ps_bytes_printf(&d->blob, "%.*s", (int)name.size, (const char *)name.data);
        PS_TRY(ps_bytes_status(&d->blob, error));
        PS_TRY(ps_path_join(path, d->images, ps_path_name((const char *)d->blob.data), error));
        if (!ps_file_exists(path))
            continue;
        const int same =
            is_as_written(d, path, ps_sql_integer(d->sql, 2), ps_sql_integer(d->sql, 3), error);
        PS_TRY(same);
        if (!same)
            return PS_REFUSE(error,
                             "%s has changed since patchstream wrote it, and would be lost; name "
                             "another folder, or move it away",
                             path);
        if (removing && unlink(path))
            return PS_FAIL(error, "cannot remove %s: %s", path, strerror(errno));
    }
    return found;
}

/* Returns 1 if the file is ours. It is then connected, and other writers are kept out. */
static int connect_if_ours(ps_database *d, ps_error *error)
{
    PS_TRY(ps_sql_open(&d->sql, d->path, false, error));
    const int ours = ps_sql_run(
        d->sql, "SELECT 1 FROM pragma_application_id WHERE application_id = " OUR_ID, NULL, error);
    PS_TRY(ours > 0 ? ps_sql_execute(d->sql, "BEGIN IMMEDIATE", error) : ours);
    return ours;
}

/* Refuses a database that holds anything but what we wrote. Returns 1 if it has our tables. */
static int check_contents(ps_database *d, ps_error *error)
{
    const int ours = connect_if_ours(d, error);
    if (ours < 0)
        ps_error_prefix(error, "a database that patchstream did not write, or cannot use");
    if (ours <= 0)
        return ours ? PS_USAGE
                    : PS_REFUSE(error,
                                "%s is a database that patchstream did not write; name "
                                "another folder",
                                d->path);
    int64_t now, written = 0;
    PS_TRY(ps_sql_checksum(d->sql, PS_OUR_TABLES, &now, error));
    const int recorded = ps_sql_run(
        d->sql, "SELECT 1 FROM sqlite_schema WHERE name = 'patchstream_checksums'", NULL, error);
    PS_TRY(recorded);
    if (recorded) {
        PS_TRY(ps_sql_run(d->sql, "SELECT sum(of_rows) FROM patchstream_checksums", NULL, error));
        written = ps_sql_integer(d->sql, 0);
    }
    if (now != written)
        return PS_REFUSE(error,
                         "%s %s since patchstream wrote it, and would be lost; name another "
                         "folder, or remove it and its images",
                         d->path, recorded ? "has changed" : "may have changed");
    PS_TRY(recorded ? visit_pictures(d, 0, false, error) : PS_OK);
    return recorded;
}

int ps_database_check(const char *folder, ps_error *error)
{
    ps_database d = {0};
    PS_TRY(name_files(&d, folder, error));
    if (ps_file_size(d.path)) {
        const int status = check_contents(&d, error);
        ps_sql_close(d.sql);
        ps_bytes_free(&d.blob);
        return PS_MIN(status, PS_OK);
    }
    ps_path_list files = {0};
    (void)ps_path_list_add_folder(&files, d.images, error);
    const int count = files.count;
    ps_path_list_free(&files);
    return count ? PS_REFUSE(error,
                             "%s has images that patchstream did not write; name another "
                             "folder",
                             folder)
                 : PS_OK;
}

/* It is checked again, since a live source may have kept the first frame waiting. */
static int remove_old(ps_database *d, ps_error *error)
{
    const int has_images = ps_file_size(d->path) ? check_contents(d, error) : 0;
    PS_TRY(has_images > 0 ? visit_pictures(d, 0, true, error) : has_images);
    ps_sql_close(d->sql);
    d->sql = NULL;
    return ps_sql_remove(d->path, error);
}

static int remove_later_rows(ps_database *d, int64_t kept, ps_error *error)
{
    static const char *const deletions[] = {
        "DELETE FROM images WHERE image_id > ?",
        "DELETE FROM keypoints WHERE image_id > ?",
        "DELETE FROM cameras WHERE camera_id > ?",
        "DELETE FROM patchstream_frames WHERE image_id > ?",
        "DELETE FROM patchstream_cameras WHERE camera_id > ?",
        "DELETE FROM patchstream_checksums WHERE image_id > ?",
        ("DELETE FROM matches WHERE pair_id % " PAIR_FACTOR " > ?"),
        ("DELETE FROM two_view_geometries WHERE pair_id % " PAIR_FACTOR " > ?")};
    PS_TRY(ps_database_begin(d, error));
    for (int i = 0; i < PS_COUNT(deletions); i++)
        PS_TRY(PS_SQL(d->sql, error, deletions[i], {.number = kept}));
    return ps_database_commit(d, error);
}

int ps_database_open(ps_database **out, const char *folder, int64_t frames, ps_error *error)
{
    ps_database *d = *out = ps_alloc(1, sizeof *d);
    if (!d)
        return PS_NO_MEMORY(error);
    PS_TRY(name_files(d, folder, error));
    PS_TRY(ps_folder_make(d->images, error));
    if (!frames)
        PS_TRY(remove_old(d, error));
    PS_TRY(ps_sql_open(&d->sql, d->path, true, error));
    PS_TRY(ps_sql_execute(d->sql, schema, error));
    PS_TRY(PS_SQL(d->sql, error, "SELECT count(*) FROM patchstream_frames WHERE frame < ?",
                  {.number = frames}));
    const int kept = (int)ps_sql_integer(d->sql, 0);
    PS_TRY(visit_pictures(d, kept, true, error));
    PS_TRY(remove_later_rows(d, kept, error));
    return kept;
}

void ps_database_close(ps_database *d)
{
    if (!d)
        return;
    ps_sql_close(d->sql);
    ps_bytes_free(&d->blob);
    free(d);
}

int ps_database_begin(ps_database *d, ps_error *error)
{
    return ps_sql_execute(d->sql, "BEGIN IMMEDIATE", error);
}

int ps_database_commit(ps_database *d, ps_error *error)
{
    return ps_sql_execute(d->sql, "COMMIT", error);
}

int ps_database_has_name(ps_database *d, const char *name, ps_error *error)
{
    return PS_SQL(d->sql, error, "SELECT 1 FROM images WHERE name = ?", {.data = name});
}

/* Runs a statement that returns a new row, and adds that to the checksum of an image. */
static int insert(ps_database *d, int id, const char *statement, const ps_sql_value *values,
                  ps_error *error)
{
    PS_TRY(ps_sql_run(d->sql, statement, values, error));
    return PS_SQL(d->sql, error,
                  "UPDATE patchstream_checksums SET of_rows = of_rows + ? WHERE image_id = ?",
                  {.number = ps_sql_row_checksum(d->sql)}, {.number = id});
}
#define INSERT(d, id, error, statement, ...)                                                       \
    insert(d, id, statement " RETURNING *", (const ps_sql_value[]){__VA_ARGS__}, error)

/* A camera takes the number of its first image. Returns that, or a failure. */
static int camera_for(ps_database *d, const ps_database_image *image, ps_error *error)
{
    const ps_linked_view *view = image->view;
    const ps_sql_value values[] = {
        {.number = view->id},
        {.data = image->group},
        {.number = image->camera.model},
        {.number = view->pyramid.width},
        {.number = view->pyramid.height},
        {.data = image->camera.parameters, image->camera.count * sizeof(double)},
        {.number = image->focal_length_is_known}};
    const int known =
        ps_sql_run(d->sql,
                   "SELECT camera_id FROM cameras JOIN patchstream_cameras USING (camera_id) WHERE "
                   "source = ?2 AND model = ?3 AND width = ?4 AND height = ?5 AND params = ?6",
                   values, error);
    if (known)
        return known < 0 ? known : (int)ps_sql_integer(d->sql, 0);
    PS_TRY(ps_sql_run(d->sql, "INSERT INTO patchstream_cameras VALUES (?1, ?2)", values, error));
    PS_TRY(insert(d, view->id,
                  "INSERT INTO cameras (camera_id, model, width, height, params, "
                  "prior_focal_length) VALUES (?1, ?3, ?4, ?5, ?6, ?7) RETURNING *",
                  values, error));
    return view->id;
}

/* An empty one is bound as text, so statements cast it. */
static ps_sql_value blob_of(const ps_bytes *bytes)
{
    return (ps_sql_value){.data = bytes->size ? (const void *)bytes->data : "", bytes->size};
}

/* The numbers go as text. A row that INSERT returns may have a whole one in another form than is
 * stored, so the row is read back for its checksum. */
static int insert_image(ps_database *d, const ps_database_image *image, int camera, ps_error *error)
{
    const int id = image->view->id;
    char position[3][32] = {0};
    for (int k = 0; image->position && k < 3; k++)
        if (isfinite(image->position[k]))
            (void)snprintf(position[k], sizeof *position, "%.15g", image->position[k]);
    PS_TRY(PS_SQL(d->sql, error,
                  "INSERT INTO images (image_id, name, camera_id, prior_tx, prior_ty, prior_tz) "
                  "VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, ''))",
                  {.number = id}, {.data = image->name}, {.number = camera}, {.data = position[0]},
                  {.data = position[1]}, {.data = position[2]}));
    return insert(d, id, "SELECT * FROM images WHERE image_id = ?", &(ps_sql_value){.number = id},
                  error);
}

int ps_database_add_image(ps_database *d, const ps_database_image *image, ps_error *error)
{
    const ps_linked_view *view = image->view;
    PS_TRY(PS_SQL(d->sql, error, "INSERT INTO patchstream_checksums VALUES (?, 0, ?, ?)",
                  {.number = view->id},
                  {.number = (int64_t)crc32_z(0, image->jpeg.data, image->jpeg.size)},
                  {.number = (int64_t)image->jpeg.size}));
    const int camera = camera_for(d, image, error);
    PS_TRY(camera);
    d->blob.size = 0;
    for (int i = 0; i < view->count; i++) {
        const ps_warp *w = &view->observations[i].shape;
        const float row[] = {w->centre.x + 0.5f, w->centre.y + 0.5f, w->across.x,
                             w->down.x,          w->across.y,        w->down.y};
        ps_bytes_append(&d->blob, row, sizeof row);
    }
    PS_TRY(ps_bytes_status(&d->blob, error));
    PS_TRY(insert_image(d, image, camera, error));
    PS_TRY(INSERT(d, view->id, error,
                  "INSERT INTO keypoints (image_id, rows, cols, data) "
                  "VALUES (?, ?, 6, CAST(? AS BLOB))",
                  {.number = view->id}, {.number = view->count}, blob_of(&d->blob)));
    return PS_SQL(d->sql, error, "INSERT INTO patchstream_frames VALUES (?, ?, ?)",
                  {.number = view->id}, {.number = view->features.frame}, {.number = image->clip});
}

static int pack_matches(ps_database *d, const ps_match *matches, int count, ps_error *error)
{
    d->blob.size = 0;
    for (int k = 0; k < count; k++)
        ps_bytes_append(&d->blob, (int32_t[]){matches[k].i, matches[k].j}, 2 * sizeof(int32_t));
    return ps_bytes_status(&d->blob, error);
}

int ps_database_add_pair(ps_database *d, int id, const ps_linked_pair *pair, ps_error *error)
{
    const ps_two_views *views = &pair->views;
    PS_TRY(pack_matches(d, views->candidates, views->candidate_count, error));
    PS_TRY(INSERT(d, id, error,
                  "INSERT INTO matches (pair_id, rows, cols, data) "
                  "VALUES (? * " PAIR_FACTOR " + ?, ?, 2, CAST(? AS BLOB))",
                  {.number = pair->id}, {.number = id}, {.number = views->candidate_count},
                  blob_of(&d->blob)));
    const ps_matrix3 back = {{1, 0, -0.5, 0, 1, -0.5, 0, 0, 1}},
                     back_transposed = ps_matrix3_transpose(&back);
    ps_matrix3 f;
    memcpy(f.m, views->geometry.matrix, sizeof f.m);
    f = ps_matrix3_multiply(&f, &back);
    f = ps_matrix3_multiply(&back_transposed, &f);
    const int config = !views->count ? UNDEFINED : pair->calibrated ? CALIBRATED : UNCALIBRATED;
    PS_TRY(pack_matches(d, views->matches, views->count, error));
    /* What is not known stays NULL: COLMAP 4 would take zeros for a matrix or a pose. */
    return INSERT(d, id, error,
                  "INSERT INTO two_view_geometries (pair_id, rows, cols, data, config, F, E) "
                  "VALUES (? * " PAIR_FACTOR " + ?, ?3, 2, CAST(? AS BLOB), ?, iif(?3, ?, NULL), "
                  "iif(?, ?, NULL))",
                  {.number = pair->id}, {.number = id}, {.number = views->count}, blob_of(&d->blob),
                  {.number = config}, {.data = f.m, sizeof f.m}, {.number = pair->calibrated},
                  {.data = pair->essential, sizeof pair->essential});
}
