#include "core/sql.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "core/basics.h"

enum { KEPT_STATEMENTS = 32, PATIENCE_MS = 60000, APPLICATION_ID_AT = 68 };

struct ps_sql {
    sqlite3 *handle;
    struct {
        const char *text;
        sqlite3_stmt *prepared;
    } statements[KEPT_STATEMENTS];
    int replaced;
    sqlite3_stmt *last;
    char path[PS_PATH_SIZE];
    sqlite3_file *file;
    ps_sql *next; /* in `connections` */
};

/* SQLite notes which locks the process holds on a file, and a forked child inherits the notes but
 * not the locks. Its own connections would wait for ever for a lock that seems held, or read
 * without one. So it first strikes out the notes of those that it has inherited. */
static struct {
    pthread_mutex_t lock;
    pid_t process;
    ps_sql *first;
} connections = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_connections(void)
{
    pthread_mutex_lock(&connections.lock);
}

static void unlock_connections(void)
{
    pthread_mutex_unlock(&connections.lock);
}

static void watch_forks(void)
{
    pthread_atfork(lock_connections, unlock_connections, unlock_connections);
}

static void enlist(ps_sql *sql)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_connections();
    for (ps_sql **at = &connections.first; *at && connections.process != getpid();
         *at = (*at)->next)
        (*at)->file->pMethods->xUnlock((*at)->file, SQLITE_LOCK_NONE);
    connections.process = getpid();
    sql->next = connections.first;
    connections.first = sql;
    unlock_connections();
}

static void delist(const ps_sql *sql)
{
    lock_connections();
    ps_sql **at = &connections.first;
    while (*at && *at != sql)
        at = &(*at)->next;
    if (*at)
        *at = sql->next;
    unlock_connections();
}

static int fail(const ps_sql *sql, ps_error *error)
{
    const int code = sqlite3_errcode(sql->handle);
    int cause = sqlite3_system_errno(sql->handle);
    if (code == SQLITE_IOERR && !cause) /* the rollback has cleared it */
        sqlite3_file_control(sql->handle, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    if (code == SQLITE_BUSY)
        return PS_FAIL(error, "%s is in use by another program", sql->path);
    /* The statements are right, so one that is refused has met other tables than it should. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
        code == SQLITE_CONSTRAINT)
        return PS_FAIL(error, "%s is damaged: %s", sql->path, sqlite3_errmsg(sql->handle));
    return PS_FAIL(error, "cannot use %s: %s", sql->path,
                   cause && (code == SQLITE_CANTOPEN || code == SQLITE_IOERR)
                       ? strerror(cause)
                       : sqlite3_errmsg(sql->handle));
}

static int connect_to(ps_sql *sql, const char *path, bool create, ps_error *error)
{
    /* A bare name could be taken for a URI, or for ":memory:". */
    char plain[PS_PATH_SIZE];
    PS_TRY(ps_path_join(plain, *path == '/' ? "/" : ".", path, error));
    (void)snprintf(sql->path, sizeof sql->path, "%s", path);
    const int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);
    /* A file from elsewhere must not run statements of its own. */
    if (sqlite3_open_v2(plain, &sql->handle, flags, NULL) ||
        sqlite3_busy_timeout(sql->handle, PATIENCE_MS) ||
        sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL) ||
        sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) ||
        sqlite3_file_control(sql->handle, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&sql->file))
        return fail(sql, error);
    enlist(sql);
    return PS_OK;
}

int ps_sql_open(ps_sql **out, const char *path, bool create, ps_error *error)
{
    ps_sql *sql = ps_alloc(1, sizeof *sql);
    if (!sql)
        return PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, sql, ps_sql_close, connect_to(sql, path, create, error));
}

bool ps_sql_is_of(ps_sql *sql, const char id[4])
{
    char header[APPLICATION_ID_AT + 4];
    return !sql->file->pMethods->xRead(sql->file, header, sizeof header, 0) &&
           !memcmp(header, "SQLite format 3", 16) && !memcmp(header + APPLICATION_ID_AT, id, 4);
}

void ps_sql_close(ps_sql *sql)
{
    if (!sql)
        return;
    delist(sql);
    for (int i = 0; i < KEPT_STATEMENTS; i++)
        sqlite3_finalize(sql->statements[i].prepared);
    sqlite3_close(sql->handle);
    free(sql);
}

int ps_sql_remove(const char *path, ps_error *error)
{
    static const char *const endings[] = {"", "-journal", "-wal", "-shm"};
    for (int i = 0; i < PS_COUNT(endings); i++) {
        char name[PS_PATH_SIZE + sizeof "-journal"];
        (void)snprintf(name, sizeof name, "%s%s", path, endings[i]);
        if (unlink(name) && errno != ENOENT)
            return PS_FAIL(error, "cannot remove %s: %s", name, strerror(errno));
    }
    return PS_OK;
}

/* Until then, a statement that has given a row holds the file's lock. */
static void end_last(ps_sql *sql)
{
    sqlite3_reset(sql->last); /* which repeats a failure that has been reported */
    sql->last = NULL;
}

int ps_sql_execute(ps_sql *sql, const char *script, ps_error *error)
{
    end_last(sql);
    return sqlite3_exec(sql->handle, script, NULL, NULL, NULL) ? fail(sql, error) : PS_OK;
}

static int prepare(ps_sql *sql, const char *text)
{
    int i = 0;
    while (i < KEPT_STATEMENTS && sql->statements[i].text != text)
        i++;
    int code = SQLITE_OK;
    if (i == KEPT_STATEMENTS) {
        i = sql->replaced;
        sql->replaced = (i + 1) % KEPT_STATEMENTS;
        sqlite3_finalize(sql->statements[i].prepared);
        code = sqlite3_prepare_v2(sql->handle, text, -1, &sql->statements[i].prepared, NULL);
        sql->statements[i].text = code ? NULL : text;
    }
    sql->last = sql->statements[i].prepared;
    return code;
}

int ps_sql_run(ps_sql *sql, const char *statement, const ps_sql_value *v, ps_error *error)
{
    end_last(sql);
    int code = prepare(sql, statement);
    for (int i = 1; v && !code && i <= sqlite3_bind_parameter_count(sql->last); i++, v++)
        /* NOLINTNEXTLINE(clang-analyzer-core.*): the caller has a value for each parameter */
        code = v->size   ? sqlite3_bind_blob64(sql->last, i, v->data, v->size, SQLITE_STATIC)
               : v->data ? sqlite3_bind_text(sql->last, i, v->data, -1, SQLITE_STATIC)
                         : sqlite3_bind_int64(sql->last, i, v->number);
    if (!code)
        code = sqlite3_step(sql->last);
    return code == SQLITE_ROW ? 1 : code == SQLITE_DONE ? 0 : fail(sql, error);
}

int64_t ps_sql_integer(ps_sql *sql, int column)
{
    return sqlite3_column_int64(sql->last, column);
}

ps_span ps_sql_bytes(ps_sql *sql, int column)
{
    const void *data = sqlite3_column_blob(sql->last, column);
    return data ? (ps_span){data, (size_t)sqlite3_column_bytes(sql->last, column)}
                : (ps_span){"", 0};
}

static int64_t checksum_of(sqlite3_stmt *row)
{
    uLong sum = 0;
    for (int c = 0; c < sqlite3_column_count(row); c++) {
        const void *data = sqlite3_column_blob(row, c); /* a number comes as its digits */
        const int size = sqlite3_column_bytes(row, c);
        if (data)
            sum = crc32_z(crc32_z(sum, (const Bytef *)&size, sizeof size), data, (size_t)size);
    }
    return (int64_t)sum;
}

int64_t ps_sql_row_checksum(ps_sql *sql)
{
    return checksum_of(sql->last);
}

static int add_rows(ps_sql *sql, const char *query, int64_t *sum, ps_error *error)
{
    sqlite3_stmt *rows;
    int code = sqlite3_prepare_v2(sql->handle, query, -1, &rows, NULL);
    if (!code)
        while ((code = sqlite3_step(rows)) == SQLITE_ROW)
            *sum += checksum_of(rows);
    const int status = code == SQLITE_DONE ? PS_OK : fail(sql, error);
    sqlite3_finalize(rows);
    return status;
}

int ps_sql_checksum(ps_sql *sql, const char *prefix, int64_t *sum, ps_error *error)
{
    *sum = 0;
    for (int64_t last = 0;;) {
        const int found =
            PS_SQL(sql, error,
                   "SELECT rowid, printf('SELECT * FROM \"%w\"', name) FROM sqlite_schema"
                   " WHERE type = 'table' AND instr(name, 'sqlite_') != 1 AND instr(name, ?) != 1"
                   " AND rowid > ? ORDER BY rowid",
                   {.data = prefix}, {.number = last});
        if (found <= 0)
            return found;
        last = ps_sql_integer(sql, 0);
        PS_TRY(add_rows(sql, (const char *)sqlite3_column_text(sql->last, 1), sum, error));
    }
}
