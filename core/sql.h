/* A connection to an SQLite file, which keeps its statements prepared. Errors name the file. */
#pragma once

#include "core/file.h"

typedef struct ps_sql ps_sql;

/* A parameter: a blob if it has a size, text if it has data alone, or else the number. */
typedef struct {
    int64_t number;
    const void *data;
    size_t size;
} ps_sql_value;

/* A file that cannot be written is opened for reading. Other programs' locks are waited for. */
int ps_sql_open(ps_sql **sql, const char *path, bool create, ps_error *error);

/* Whether it is a database with this application_id. Unlike a statement, asking writes nothing. The
 * file must never be opened behind SQLite's back: closing it would drop all this process's locks.
 */
bool ps_sql_is_of(ps_sql *sql, const char id[4]);

/* Takes back what is not committed. After a fork, the child must neither use nor close a
 * connection, but may open its own. */
void ps_sql_close(ps_sql *sql);

/* Removes a database with its journals. A program that has it open goes on reading it. */
int ps_sql_remove(const char *path, ps_error *error);

/* Runs statements that have no parameters, and whose rows are not wanted. */
int ps_sql_execute(ps_sql *sql, const char *script, ps_error *error);

/* Runs one statement, which must be a literal. Returns 1 if it gives a row, 0 if it gives none, or
 * a failure. */
int ps_sql_run(ps_sql *sql, const char *statement, const ps_sql_value *values, ps_error *error);
#define PS_SQL(sql, error, statement, ...)                                                         \
    ps_sql_run(sql, statement, (const ps_sql_value[]){__VA_ARGS__}, error)

/* The columns of that row. Bytes are lent until the next statement, and may be unaligned. */
int64_t ps_sql_integer(ps_sql *sql, int column);
ps_span ps_sql_bytes(ps_sql *sql, int column);

/* A checksum of that row's values, to which a column that is NULL adds nothing. */
int64_t ps_sql_row_checksum(ps_sql *sql);

/* The sum of those over all tables, but for SQLite's own and those whose names have the prefix. */
int ps_sql_checksum(ps_sql *sql, const char *prefix, int64_t *sum, ps_error *error);
