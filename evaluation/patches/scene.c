/* Patch i is on sheet i / 256, in tile row (i % 256) / 16 from the top and column i % 16. Line i of
 * info.txt starts with its point. A list's lines are "patch point 0 patch point 0 0". */
#include "evaluation/patches/scene.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "media/reader.h"

enum { MAX_NESTING = 3, SHEET_SIDE = PS_SHEET_ACROSS * PS_SCENE_SIDE, MAX_LIST_BYTES = 512 << 20 };

/* Reads a text file of whole numbers, line by line, however it was saved. */
typedef struct {
    const char *path;
    ps_bytes text;
    char *next;
    int line; /* of the last row */
} row_reader;

static const char blanks[] = " \t,;";

/* The caller frees `text`, after a failure too. */
static int open_rows(row_reader *rows, const char *path, ps_error *error)
{
    *rows = (row_reader){.path = path};
    PS_TRY(ps_file_read(path, MAX_LIST_BYTES, &rows->text, error));
    rows->next = (char *)rows->text.data;
    if (strlen(rows->next) != rows->text.size)
        return PS_FAIL(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
    rows->next += strncmp(rows->next, "\xef\xbb\xbf", 3) ? 0 : 3;
    return PS_OK;
}

/* Cuts off the next line, without its indentation. */
static char *take_line(row_reader *rows)
{
    char *line = rows->next, *end = line + strcspn(line, "\r\n");
    rows->next = end + (*end != 0) + (*end == '\r' && end[1] == '\n');
    rows->line++;
    *end = 0;
    return line + strspn(line, blanks);
}

/* Reads the first `count` numbers of the next line that is not blank. Returns 1, 0 at the end, or
 * a failure that names the file and the line. */
static int next_row(row_reader *rows, int64_t *values, int count, ps_error *error)
{
    char *word;
    do {
        if (!*rows->next)
            return 0;
        word = take_line(rows);
    } while (!*word);
    for (int i = 0; i < count; i++) {
        char *end;
        errno = 0;
        values[i] = strtoll(word, &end, 10);
        if (!*word)
            return PS_FAIL(error, "%s:%d: expected at least %d numbers", rows->path, rows->line,
                           count);
        if (errno || end == word || !strchr(blanks, *end))
            return PS_FAIL(error, "%s:%d: '%.*s' is not a whole number", rows->path, rows->line,
                           (int)PS_MIN(strcspn(word, blanks), 40), word);
        word = end + strspn(end, blanks);
    }
    return 1;
}

const char *ps_scene_file(const ps_scene *scene, const char *name)
{
    for (int i = 0; i < scene->files.count; i++)
        if (!strcasecmp(ps_path_name(scene->files.paths[i]), name))
            return scene->files.paths[i];
    return NULL;
}

bool ps_scene_uses(const char *path)
{
    const char *name = ps_path_name(path);
    return !strncasecmp(name, "patches", 7) || strcasestr(name, ".txt");
}

/* Archives unpack flat, or into a folder, at times beside one of macOS's own. */
static int locate(ps_scene *scene, const char *given, ps_error *error)
{
    char folder[PS_PATH_SIZE];
    PS_TRY(ps_path_join(folder, given, "", error));
    for (int depth = 0; depth <= MAX_NESTING; depth++) {
        ps_path_list_free(&scene->files);
        PS_TRY(ps_path_list_add_folder(&scene->files, depth ? folder : given, error));
        if ((scene->info_path = ps_scene_file(scene, "info.txt")))
            return PS_OK;
        int nested = 0;
        for (int i = 0; i < scene->files.count; i++) {
            const char *path = scene->files.paths[i];
            if (ps_is_folder(path) && strcmp(ps_path_name(path), "__MACOSX") != 0 && !nested++)
                PS_TRY(ps_path_join(folder, path, "", error));
        }
        if (nested != 1)
            break;
    }
    return PS_FAIL(error, "%s is not a scene: it has no info.txt, nor a single folder that has",
                   given);
}

bool ps_is_scene(const char *folder)
{
    ps_scene scene = {0};
    const bool found = !locate(&scene, folder, &(ps_error){0});
    ps_path_list_free(&scene.files);
    return found;
}

static void take_name(ps_scene *scene, const char *folder)
{
    char copy[PS_PATH_SIZE];
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/')
        length--;
    (void)snprintf(copy, sizeof copy, "%.*s", (int)length, folder);
    (void)snprintf(scene->name, sizeof scene->name, "%.255s", ps_path_name(copy));
}

static int add_sheet(ps_scene *scene, size_t *capacity, int line, ps_error *error)
{
    const char *path = NULL;
    char name[32];
    for (int png = 1; png >= 0; png--) {
        (void)snprintf(name, sizeof name, "patches%04d.%s", scene->sheet_count,
                       png ? "png" : "bmp");
        const char *found = ps_scene_file(scene, name);
        path = found ? found : path;
    }
    if (!path)
        return PS_FAIL(error, "%s:%d: this patch is on %s, which is missing", scene->info_path,
                       line, name);
    PS_GROW(scene->sheets, *capacity, scene->sheet_count + 1, error);
    scene->sheets[scene->sheet_count++] = (struct ps_sheet){path, line};
    return PS_OK;
}

static int read_labels(ps_scene *scene, row_reader *rows, ps_error *error)
{
    PS_TRY(open_rows(rows, scene->info_path, error));
    size_t capacity = 0, sheet_capacity = 0;
    int64_t label;
    int status;
    while ((status = next_row(rows, &label, 1, error)) > 0) {
        if (scene->patch_count == PS_MAX_SCENE_PATCHES)
            return PS_FAIL(error, "%s:%d: more than the limit of %d patches", rows->path,
                           rows->line, PS_MAX_SCENE_PATCHES);
        if (scene->patch_count % PS_SHEET_PATCHES == 0)
            PS_TRY(add_sheet(scene, &sheet_capacity, rows->line, error));
        if (!ps_grow(&scene->labels, &capacity, (size_t)scene->patch_count + 1, sizeof label))
            return PS_NO_MEMORY(error);
        scene->labels[scene->patch_count++] = label;
    }
    return status || scene->patch_count ? status : PS_FAIL(error, "%s is empty", rows->path);
}

static int by_label(const void *a, const void *b, void *labels)
{
    const int64_t first = ((int64_t *)labels)[*(const int *)a],
                  second = ((int64_t *)labels)[*(const int *)b];
    return (first > second) - (first < second);
}

static int number_points(ps_scene *scene, ps_error *error)
{
    PS_ALLOC(scene->points, scene->patch_count, error);
    PS_SCRATCH(int, order, scene->patch_count, error);
    for (int i = 0; i < scene->patch_count; i++)
        order[i] = i;
    qsort_r(order, (size_t)scene->patch_count, sizeof *order, by_label, scene->labels);
    for (int i = 0; i < scene->patch_count; i++) {
        scene->point_count += !i || scene->labels[order[i]] != scene->labels[order[i - 1]];
        scene->points[order[i]] = scene->point_count - 1;
    }
    return PS_OK;
}

int ps_scene_open(ps_scene **out, const char *folder, ps_error *error)
{
    ps_scene *scene = ps_alloc(1, sizeof *scene);
    if (!scene)
        return PS_NO_MEMORY(error);
    take_name(scene, folder);
    row_reader rows = {0};
    const bool failed = locate(scene, folder, error) || read_labels(scene, &rows, error) ||
                        number_points(scene, error);
    ps_bytes_free(&rows.text);
    PS_RETURN_NEW(out, scene, ps_scene_destroy, failed ? PS_FAILED : PS_OK);
}

void ps_scene_destroy(ps_scene *scene)
{
    if (!scene)
        return;
    ps_path_list_free(&scene->files);
    free(scene->labels);
    free(scene->points);
    free(scene->sheets);
    free(scene->pairs);
    free(scene);
}

static const char *largest_list(const ps_scene *scene)
{
    const char *largest = NULL;
    for (int i = 0; i < scene->files.count; i++) {
        const char *path = scene->files.paths[i], *name = ps_path_name(path);
        if (ps_path_ends_in(name, "txt") &&
            (!strncasecmp(name, "m50_", 4) || strcasestr(name, "pairs")) &&
            (!largest || ps_file_size(path) > ps_file_size(largest)))
            largest = path;
    }
    return largest;
}

static int check_patch(const ps_scene *scene, const row_reader *rows, int64_t patch, int64_t label,
                       ps_error *error)
{
    if (patch < 0 || patch >= scene->patch_count)
        return PS_FAIL(error, "%s:%d: patch %lld is out of range; the scene has %d", rows->path,
                       rows->line, (long long)patch, scene->patch_count);
    if (label != scene->labels[patch])
        return PS_FAIL(error,
                       "%s:%d: patch %lld is of point %lld here, and of point %lld in info.txt",
                       rows->path, rows->line, (long long)patch, (long long)label,
                       (long long)scene->labels[patch]);
    return PS_OK;
}

static int read_list(ps_scene *scene, row_reader *rows, const char *path, ps_error *error)
{
    PS_TRY(open_rows(rows, path, error));
    size_t capacity = 0;
    scene->pair_count = scene->match_count = 0;
    int64_t row[5];
    int status;
    while ((status = next_row(rows, row, PS_COUNT(row), error)) > 0) {
        PS_TRY(check_patch(scene, rows, row[0], row[1], error));
        PS_TRY(check_patch(scene, rows, row[3], row[4], error));
        PS_GROW(scene->pairs, capacity, scene->pair_count + 1, error);
        scene->pairs[scene->pair_count++] =
            (ps_labelled_pair){(int)row[0], (int)row[3], row[1] == row[4]};
        scene->match_count += row[1] == row[4];
    }
    return status || scene->match_count ? status : PS_FAIL(error, "%s has no matching pair", path);
}

int ps_scene_read_pairs(ps_scene *scene, const char *list, ps_error *error)
{
    const char *path =
        list && ps_file_exists(list) ? list : ps_scene_file(scene, list ? list : PS_TEST_LIST);
    if (!path && !(path = list ? list : largest_list(scene)))
        return PS_FAIL(error, "scene %s has no list of pairs (m50_*.txt); name one with --pairs",
                       scene->name);
    row_reader rows;
    const int status = read_list(scene, &rows, path, error);
    ps_bytes_free(&rows.text);
    return status;
}

static int cut_sheet(const char *path, uint8_t *patches, ps_error *error)
{
    PS_SCOPED(ps_reader) *reader = NULL;
    ps_image sheet;
    PS_TRY(ps_reader_open_grey(&reader, path, &sheet, error));
    if (sheet.width != SHEET_SIDE || sheet.height != SHEET_SIDE)
        return PS_FAIL(error, "%s is %dx%d, not %dx%d", path, sheet.width, sheet.height, SHEET_SIDE,
                       SHEET_SIDE);
    for (int i = 0; i < PS_SHEET_PATCHES; i++) {
        const uint8_t *tile =
            sheet.pixels +
            (i / PS_SHEET_ACROSS * sheet.stride + i % PS_SHEET_ACROSS) * PS_SCENE_SIDE;
        for (int y = 0; y < PS_SCENE_SIDE; y++, patches += PS_SCENE_SIDE)
            memcpy(patches, tile + y * sheet.stride, PS_SCENE_SIDE);
    }
    return PS_OK;
}

int ps_scene_read_sheet(const ps_scene *scene, int sheet, uint8_t *patches, ps_error *error)
{
    const struct ps_sheet *file = &scene->sheets[sheet];
    PS_TRY_IN(cut_sheet(file->path, patches, error), error, "%s:%d: this patch's sheet",
              scene->info_path, file->line);
    return PS_OK;
}
