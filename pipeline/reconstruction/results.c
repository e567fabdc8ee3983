/* As with the images, a later run replaces a result only if the database has its checksum. */
#include <zlib.h>

#include "core/basics.h"
#include "core/sql.h"
#include "pipeline/reconstruction/scene.h"
#include "stages/outputs/colmap/database.h"

#define MAX_BYTES ((size_t)1 << 31)

static int list_results(const char *folder, ps_path_list *paths, ps_error *error)
{
    static const char *const names[] = {PS_TRANSFORMS_FILE, PS_POINTS_FILE, PS_REPORT_FILE};
    char path[PS_PATH_SIZE];
    for (int i = 0; i < PS_COUNT(names); i++) {
        PS_TRY(ps_path_join(path, folder, names[i], error));
        if (ps_file_exists(path))
            PS_TRY(ps_path_list_add(paths, path, error));
    }
    PS_TRY(ps_path_join(path, folder, PS_MODEL_FOLDER, error));
    return ps_file_exists(path) ? ps_path_list_add_entries(paths, path, true, error) : PS_OK;
}

/* Runs a statement on a file's name, size and checksum. */
static int run_on_file(ps_sql *sql, const char *statement, const char *path, ps_error *error)
{
    PS_SCOPED(ps_bytes) bytes = {0};
    if (ps_is_folder(path) || ps_file_may_never_end(path))
        return 0;
    PS_TRY(ps_file_read(path, MAX_BYTES, &bytes, error));
    return PS_SQL(sql, error, statement, {.data = ps_path_name(path)},
                  {.number = (int64_t)bytes.size},
                  {.number = (int64_t)crc32_z(0, bytes.data, bytes.size)});
}

int ps_list_earlier_results(const char *folder, ps_path_list *paths, ps_error *error)
{
    char database[PS_PATH_SIZE];
    ps_sql *sql = NULL;
    PS_TRY(list_results(folder, paths, error));
    PS_TRY(ps_path_join(database, folder, PS_DATABASE_FILE, error));
    if (!paths->count)
        return PS_OK;
    int ours = 0;
    if (!ps_sql_open(&sql, database, false, error))
        while (ours < paths->count &&
               run_on_file(sql,
                           "SELECT 1 FROM patchstream_results WHERE name = ? AND size = ? AND "
                           "checksum = ?",
                           paths->paths[ours], error) > 0)
            ours++;
    ps_sql_close(sql);
    return ours == paths->count
               ? PS_OK
               : PS_REFUSE(error,
                           "%s is not as patchstream wrote it, and would be lost; name another "
                           "folder, or move it away",
                           paths->paths[ours]);
}

int ps_record_results(const char *folder, ps_error *error)
{
    char database[PS_PATH_SIZE];
    ps_sql *sql;
    PS_SCOPED(ps_path_list) paths = {0};
    PS_TRY(list_results(folder, &paths, error));
    PS_TRY(ps_path_join(database, folder, PS_DATABASE_FILE, error));
    PS_TRY(ps_sql_open(&sql, database, false, error));
    int status =
        ps_sql_execute(sql, "CREATE TABLE patchstream_results (name, size, checksum)", error);
    for (int i = 0; i < paths.count && !status; i++)
        status = run_on_file(sql, "INSERT INTO patchstream_results VALUES (?, ?, ?)",
                             paths.paths[i], error);
    ps_sql_close(sql);
    return status;
}
