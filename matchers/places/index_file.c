/* Frames get rising ids, and each run of 4,096 ids is a segment with posting lists of its own. A
 * commit appends to the lists of the last segment only, so its cost does not grow with the file. A
 * query reads the lists of its own words, one at a time.
 *
 * The words are learned again each time that the number of frames has doubled, and all frames are
 * then posted anew. That at most doubles the work of posting, and keeps the words fit for a
 * collection whose later scenes are unlike its first. */
#include "matchers/places/index_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/sql.h"
#include "core/text.h"

enum { SEGMENT = 4096, APPLICATION_ID = 0x50534958, MAX_KIND = 64 };

_Static_assert(APPLICATION_ID == 1347635544 && PS_INDEX_FORMAT_VERSION == 2, "as in the schema");

static const char schema[] =
    "PRAGMA application_id = 1347635544; PRAGMA user_version = 1;"
    "CREATE TABLE model (kind TEXT NOT NULL, weights BLOB);"
    "CREATE TABLE state (next_id INTEGER NOT NULL, learned_at INTEGER NOT NULL);"
    "CREATE TABLE vocabulary (centres BLOB NOT NULL, checksum INTEGER NOT NULL);"
    "CREATE TABLE sources (id INTEGER PRIMARY KEY, path BLOB NOT NULL UNIQUE, name TEXT NOT NULL);"
    "CREATE TABLE frames (id INTEGER PRIMARY KEY, source INTEGER NOT NULL,"
    " source_frame INTEGER NOT NULL, checksum INTEGER NOT NULL,"
    " UNIQUE (source, source_frame, checksum));"
    "CREATE TABLE places (id INTEGER PRIMARY KEY, data BLOB NOT NULL, checksum INTEGER NOT NULL);"
    "CREATE TABLE postings (id INTEGER PRIMARY KEY, frames BLOB NOT NULL, signatures BLOB NOT "
    "NULL);"
    "INSERT INTO state VALUES (0, 0)";

/* Only adding needs this, so a file that is merely searched stays as it is. */
static const char to_version_2[] =
    "ALTER TABLE frames ADD COLUMN settings INTEGER; PRAGMA user_version = 2";

struct ps_index_file {
    ps_sql *sql;
    char path[PS_PATH_SIZE], kind[MAX_KIND];
    ps_isa isa;
    uint64_t seed;
    bool writes, begun, changed;
    int64_t next_id, learned_at; /* the second is the first's value when the words were learned */
    ps_vocabulary *vocabulary;
    ps_bytes place;
    ps_posting_list list;
    ps_postings pending; /* of the last segment, and not yet in the file */
};

static int damaged(const ps_index_file *f, const char *part, ps_error *error)
{
    return PS_FAIL(error, "%s is damaged in its %s", f->path, part);
}

/* Turns the lack of a row into a failure. */
static int expect_row(const ps_index_file *f, int status, const char *part, ps_error *error)
{
    return status ? PS_MIN(status, 0) : damaged(f, part, error);
}

static int64_t checksum(ps_span bytes)
{
    return (int64_t)crc32_z(0, bytes.data, bytes.size);
}

bool ps_index_file_is_new(const char *path)
{
    struct stat about;
    return stat(path, &about) ? errno == ENOENT : S_ISREG(about.st_mode) && !about.st_size;
}

/* Anything but an index is refused before SQLite could write to it. */
static int connect_to_index(ps_index_file *f, const char *path, ps_error *error)
{
    struct stat about;
    if (stat(path, &about) || access(path, R_OK))
        return PS_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    if (S_ISREG(about.st_mode))
        PS_TRY(ps_sql_open(&f->sql, path, false, error));
    return f->sql && ps_sql_is_of(f->sql, "PSIX")
               ? PS_OK
               : PS_FAIL(error, "%s is not an index of places", path);
}

/* Returns the version. */
static int check_version(ps_index_file *f, ps_error *error)
{
    PS_TRY(expect_row(f, ps_sql_run(f->sql, "PRAGMA user_version", NULL, error), "header", error));
    const int version = (int)ps_sql_integer(f->sql, 0);
    if (version > PS_INDEX_FORMAT_VERSION)
        return PS_FAIL(error, "%s has version %d of the format, and needs a newer patchstream",
                       f->path, version);
    return version < 1 ? damaged(f, "header", error) : version;
}

/* Another program may have made the tables since the file was found to be new. */
static int prepare_tables(ps_index_file *f, const ps_index_model *model, ps_error *error)
{
    /* Pages that are written early lock readers out, so there is room for those of a commit. */
    PS_TRY(ps_sql_execute(f->sql, "PRAGMA cache_size = -131072; BEGIN IMMEDIATE", error));
    const int has_tables = ps_sql_run(f->sql, "SELECT 1 FROM sqlite_schema", NULL, error);
    PS_TRY(has_tables);
    if (!has_tables) {
        PS_TRY(ps_sql_execute(f->sql, schema, error));
        PS_TRY(PS_SQL(
            f->sql, error, "INSERT INTO model VALUES (?, nullif(?, 0))", {.data = model->kind},
            {.data = model->weights.size ? model->weights.data : NULL, model->weights.size}));
    }
    const int version = check_version(f, error);
    PS_TRY(version == 1 ? ps_sql_execute(f->sql, to_version_2, error) : version);
    return ps_sql_execute(f->sql, "COMMIT", error);
}

static int open_file(ps_index_file *f, const char *path, const ps_index_model *if_new,
                     ps_error *error)
{
    (void)snprintf(f->path, sizeof f->path, "%s", path);
    PS_TRY(ps_vocabulary_create(&f->vocabulary, f->isa, error));
    if (!if_new || !ps_index_file_is_new(path))
        PS_TRY(connect_to_index(f, path, error));
    if (!if_new)
        return check_version(f, error) < 0 ? PS_FAILED : PS_OK;
    PS_TRY(ps_file_check_writable(path, error));
    if (!f->sql)
        PS_TRY(ps_sql_open(&f->sql, path, true, error));
    return prepare_tables(f, if_new, error);
}

int ps_index_file_open(ps_index_file **out, const char *path, const ps_index_model *if_new,
                       ps_isa isa, uint64_t seed, ps_error *error)
{
    ps_index_file *f = ps_alloc(1, sizeof *f);
    if (!f)
        return PS_NO_MEMORY(error);
    f->isa = isa;
    f->seed = seed;
    f->writes = if_new;
    PS_RETURN_NEW(out, f, ps_index_file_close, open_file(f, path, if_new, error));
}

void ps_index_file_close(ps_index_file *f)
{
    if (!f)
        return;
    ps_sql_close(f->sql);
    ps_vocabulary_destroy(f->vocabulary);
    ps_bytes_free(&f->place);
    ps_posting_list_free(&f->list);
    ps_postings_clear(&f->pending);
    free(f);
}

int ps_index_file_model(ps_index_file *f, ps_index_model *model, ps_error *error)
{
    PS_TRY(expect_row(f, ps_sql_run(f->sql, "SELECT kind, weights FROM model", NULL, error),
                      "model", error));
    const ps_span kind = ps_sql_bytes(f->sql, 0);
    if (kind.size >= sizeof f->kind)
        return damaged(f, "model", error);
    *(char *)mempcpy(f->kind, kind.data, kind.size) = 0;
    *model = (ps_index_model){f->kind, ps_sql_bytes(f->sql, 1)};
    return PS_OK;
}

/* Another program may have added frames since the last transaction. */
static int begin(ps_index_file *f, ps_error *error)
{
    if (f->begun)
        return PS_OK;
    PS_TRY(ps_sql_execute(f->sql, f->writes ? "BEGIN IMMEDIATE" : "BEGIN", error));
    f->begun = true;
    PS_TRY(expect_row(f, ps_sql_run(f->sql, "SELECT next_id, learned_at FROM state", NULL, error),
                      "state", error));
    f->next_id = ps_sql_integer(f->sql, 0);
    const int64_t learned_at = ps_sql_integer(f->sql, 1);
    if (learned_at < 0 || learned_at > f->next_id || f->next_id > PS_MAX_INDEXED_FRAMES)
        return damaged(f, "state", error);
    if (learned_at == f->learned_at)
        return PS_OK;
    PS_TRY(expect_row(f,
                      ps_sql_run(f->sql, "SELECT centres, checksum FROM vocabulary", NULL, error),
                      "vocabulary", error));
    const ps_span centres = ps_sql_bytes(f->sql, 0);
    if (checksum(centres) != ps_sql_integer(f->sql, 1) ||
        !ps_vocabulary_restore(f->vocabulary, centres))
        return damaged(f, "vocabulary", error);
    f->learned_at = learned_at;
    return PS_OK;
}

static int write_pending(ps_index_file *f, ps_error *error)
{
    for (int word = 0; word < PS_WORDS; word++) {
        const ps_posting_list *list = &f->pending.lists[word];
        if (list->count)
            PS_TRY(PS_SQL(f->sql, error,
                          "INSERT INTO postings VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
                          " frames = CAST(frames || excluded.frames AS BLOB),"
                          " signatures = CAST(signatures || excluded.signatures AS BLOB)",
                          {.number = (int64_t)(list->places[0] / SEGMENT) * PS_WORDS + word},
                          {.data = list->places, list->count * sizeof *list->places},
                          {.data = list->signatures, list->count * sizeof *list->signatures}));
    }
    ps_postings_clear(&f->pending);
    return PS_OK;
}

int ps_index_file_commit(ps_index_file *f, ps_error *error)
{
    if (f->changed) {
        PS_TRY(write_pending(f, error));
        PS_TRY(PS_SQL(f->sql, error, "UPDATE state SET next_id = ?, learned_at = ?",
                      {.number = f->next_id}, {.number = f->learned_at}));
    }
    /* Even an empty script lets go of the last row that was read. */
    PS_TRY(ps_sql_execute(f->sql, f->begun ? "COMMIT" : "", error));
    f->begun = f->changed = false;
    return PS_OK;
}

int ps_index_file_frame(ps_index_file *f, int64_t id, ps_indexed_frame *frame, ps_error *error)
{
    PS_TRY(begin(f, error));
    const int found = PS_SQL(f->sql, error,
                             "SELECT source, source_frame, path, name FROM frames"
                             " LEFT JOIN sources ON sources.id = source WHERE frames.id = ?",
                             {.number = id});
    if (found <= 0)
        return found;
    *frame = (ps_indexed_frame){ps_sql_integer(f->sql, 0), ps_sql_integer(f->sql, 1),
                                ps_sql_bytes(f->sql, 2), ps_sql_bytes(f->sql, 3)};
    return frame->path.size && frame->number >= 0 ? 1 : damaged(f, "frames", error);
}

static int read_place(void *context, int64_t id, const ps_place **place, ps_error *error)
{
    ps_index_file *f = context;
    *place = NULL;
    const int found =
        PS_SQL(f->sql, error, "SELECT data, checksum FROM places WHERE id = ?", {.number = id});
    if (found <= 0)
        return found;
    const ps_span data = ps_sql_bytes(f->sql, 0);
    f->place.size = 0;
    ps_bytes_append(&f->place, data.data, data.size);
    PS_TRY(ps_bytes_status(&f->place, error));
    *place = (const void *)f->place.data;
    return checksum(data) == ps_sql_integer(f->sql, 1) && ps_place_is_sound(*place, data.size)
               ? PS_OK
               : damaged(f, "places", error);
}

int ps_index_file_place(ps_index_file *f, int64_t id, const ps_place **place, ps_error *error)
{
    PS_TRY(begin(f, error));
    PS_TRY(read_place(f, id, place, error));
    return *place ? PS_OK : damaged(f, "places", error);
}

/* The place is NULL for a frame that was replaced. */
static int post(ps_index_file *f, int64_t id, const ps_place *place, ps_error *error)
{
    if (place)
        PS_TRY(ps_postings_add(&f->pending, f->vocabulary, place, (uint32_t)id, error));
    return (id + 1) % SEGMENT ? PS_OK : write_pending(f, error);
}

static int learn_words(ps_index_file *f, ps_error *error)
{
    PS_TRY(ps_vocabulary_learn(f->vocabulary, read_place, f, f->next_id, f->seed, error));
    f->learned_at = f->next_id;
    const ps_span centres = ps_vocabulary_bytes(f->vocabulary);
    PS_TRY(ps_sql_execute(f->sql, "DELETE FROM vocabulary; DELETE FROM postings", error));
    PS_TRY(PS_SQL(f->sql, error, "INSERT INTO vocabulary VALUES (?, ?)",
                  {.data = centres.data, centres.size}, {.number = checksum(centres)}));
    ps_postings_clear(&f->pending);
    for (int64_t id = 0; id < f->next_id; id++) {
        const ps_place *place;
        PS_TRY(read_place(f, id, &place, error));
        PS_TRY(post(f, id, place, error));
    }
    return PS_OK;
}

/* Returns 1 if the picture is there, and the row in hand is then its id and its settings. */
static int find_frame(ps_index_file *f, const ps_frame_origin *origin, ps_error *error)
{
    PS_TRY(begin(f, error));
    return PS_SQL(f->sql, error,
                  "SELECT frames.id, ifnull(settings, -1) FROM frames JOIN sources"
                  " ON sources.id = source WHERE path = ? AND source_frame = ? AND checksum = ?",
                  {.data = origin->path, strlen(origin->path)}, {.number = origin->number},
                  {.number = origin->checksum});
}

int ps_index_file_has(ps_index_file *f, const ps_frame_origin *origin, ps_error *error)
{
    const int found = find_frame(f, origin, error);
    return found > 0 ? ps_sql_integer(f->sql, 1) == origin->settings : found;
}

int ps_index_file_has_place(ps_index_file *f, const ps_frame_origin *origin, const ps_place *place,
                            ps_error *error)
{
    const int found = find_frame(f, origin, error);
    if (found <= 0)
        return found;
    return PS_SQL(f->sql, error,
                  "UPDATE frames SET settings = ?1 WHERE id = ?2"
                  " AND (SELECT data FROM places WHERE id = ?2) = ?3 RETURNING 1",
                  {.number = origin->settings}, {.number = ps_sql_integer(f->sql, 0)},
                  {.data = place, ps_place_size(place->count)});
}

int ps_index_file_last(ps_index_file *f, const char *path, int64_t *number, ps_error *error)
{
    PS_TRY(begin(f, error));
    PS_TRY(PS_SQL(f->sql, error,
                  "SELECT max(source_frame) FROM frames"
                  " WHERE source = (SELECT id FROM sources WHERE path = ?)",
                  {.data = path, strlen(path)}));
    *number = ps_sql_integer(f->sql, 0);
    return PS_OK;
}

/* Removes the frames of a source from `first` to `last`, or unless the checksum is -1 those among
 * them that have it, and returns their number. Their postings stay until words are next learned. */
static int drop(ps_index_file *f, const char *path, int64_t first, int64_t last, int64_t checksum,
                ps_error *error)
{
#define DROPPED                                                                                    \
    " WHERE source = (SELECT id FROM sources WHERE path = ?) AND source_frame BETWEEN ? AND ? "    \
    "AND ? IN (-1, frames.checksum)"
    const ps_sql_value values[] = {
        {.data = path, strlen(path)}, {.number = first}, {.number = last}, {.number = checksum}};
    PS_TRY(ps_sql_run(f->sql, "DELETE FROM places WHERE id IN (SELECT id FROM frames" DROPPED ")",
                      values, error));
    PS_TRY(ps_sql_run(f->sql, "DELETE FROM frames" DROPPED, values, error));
    PS_TRY(ps_sql_run(f->sql, "SELECT changes()", NULL, error));
    return (int)ps_sql_integer(f->sql, 0);
}

int ps_index_file_cut(ps_index_file *f, const char *path, int64_t first, ps_error *error)
{
    PS_TRY(begin(f, error));
    return drop(f, path, first, INT64_MAX, -1, error);
}

/* Returns how many frames give way to this one. */
static int drop_replaced(ps_index_file *f, const ps_frame_origin *origin, ps_error *error)
{
    const int64_t number = origin->number;
    const int same = drop(f, origin->path, number, number, origin->checksum, error);
    if (same || origin->replacement == PS_KEEP_BOTH)
        return same;
    const int changed = drop(f, origin->path, number, number, -1, error);
    if (changed <= 0 || origin->replacement == PS_REPLACE_FRAME)
        return changed;
    const int later = ps_index_file_cut(f, origin->path, number, error);
    return later < 0 ? later : changed + later;
}

/* The column of names is text, and so always UTF-8. */
static int find_source(ps_index_file *f, const ps_frame_origin *origin, int64_t *id,
                       ps_error *error)
{
    json_t *name = ps_json_string(origin->name, strlen(origin->name));
    const int status =
        name ? PS_SQL(f->sql, error,
                      "INSERT INTO sources (path, name) VALUES (?, ?) ON CONFLICT (path)"
                      " DO UPDATE SET name = excluded.name RETURNING id",
                      {.data = origin->path, strlen(origin->path)},
                      {.data = json_string_value(name)})
             : PS_NO_MEMORY(error);
    json_decref(name);
    PS_TRY(expect_row(f, status, "sources", error));
    *id = ps_sql_integer(f->sql, 0);
    return PS_OK;
}

int ps_index_file_add(ps_index_file *f, const ps_frame_origin *origin, const ps_place *place,
                      ps_error *error)
{
    if (!f->writes)
        return PS_FAIL(error, "%s was not opened for adding to", f->path);
    PS_TRY(begin(f, error));
    if (f->next_id == PS_MAX_INDEXED_FRAMES)
        return PS_FAIL(error, "%s is full: an index takes %d frames", f->path,
                       PS_MAX_INDEXED_FRAMES);
    f->changed = true;
    int64_t source;
    PS_TRY(find_source(f, origin, &source, error));
    const int replaced = drop_replaced(f, origin, error);
    PS_TRY(replaced);
    const int64_t id = f->next_id++;
    const ps_span data = {place, ps_place_size(place->count)};
    PS_TRY(PS_SQL(f->sql, error, "INSERT INTO frames VALUES (?, ?, ?, ?, ?)", {.number = id},
                  {.number = source}, {.number = origin->number}, {.number = origin->checksum},
                  {.number = origin->settings}));
    PS_TRY(PS_SQL(f->sql, error, "INSERT INTO places VALUES (?, ?, ?)", {.number = id},
                  {.data = data.data, data.size}, {.number = checksum(data)}));
    PS_TRY(f->next_id >= 2 * f->learned_at ? learn_words(f, error) : post(f, id, place, error));
    return replaced;
}

static int read_list(void *context, int word, const ps_posting_list **out, ps_error *error)
{
    ps_index_file *f = context;
    ps_posting_list *list = &f->list;
    *out = list;
    list->count = 0;
    for (int64_t segment = 0; segment * SEGMENT < f->next_id; segment++) {
        const int found =
            PS_SQL(f->sql, error, "SELECT frames, signatures FROM postings WHERE id = ?",
                   {.number = segment * PS_WORDS + word});
        PS_TRY(found);
        if (!found)
            continue;
        const ps_span ids = ps_sql_bytes(f->sql, 0), signatures = ps_sql_bytes(f->sql, 1);
        const size_t count = ids.size / sizeof *list->places;
        if (!count || ids.size % sizeof *list->places ||
            signatures.size != count * sizeof *list->signatures)
            return damaged(f, "postings", error);
        if (!ps_posting_list_reserve(list, list->count + count))
            return PS_NO_MEMORY(error);
        memcpy(list->places + list->count, ids.data, ids.size);
        memcpy(list->signatures + list->count, signatures.data, signatures.size);
        list->count += count;
        if (list->places[list->count - 1] / SEGMENT != segment)
            return damaged(f, "postings", error);
    }
    return PS_OK;
}

int ps_index_file_rank(ps_index_file *f, const ps_place *query, ps_ranked *best, int wanted,
                       ps_error *error)
{
    PS_TRY(begin(f, error));
    if (f->changed)
        PS_TRY(write_pending(f, error));
    return ps_rank_places(&(ps_place_search){f->vocabulary, f->isa, read_list, f, 0, f->next_id},
                          query, best, wanted, error);
}
