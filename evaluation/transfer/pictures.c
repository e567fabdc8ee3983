#include "evaluation/transfer/pictures.h"

#include <stdio.h>
#include <string.h>

#include "evaluation/patches/scene.h"
#include "evaluation/transfer/stretch.h"
#include "media/reader.h"

static bool is_part(const char *word)
{
    return !strcasecmp(word, "odd") || !strcasecmp(word, "even") ||
           (*word && !word[strspn(word, "0123456789")]);
}

/* A file with the whole name comes before any other reading of it. */
static int cut_parts(const char *name, char path[PS_PATH_SIZE], ps_error *error)
{
    PS_TRY(ps_path_format(path, error, "%s", name));
    for (char *at; !ps_file_exists(path) && (at = strrchr(path, '@')); *at = 0)
        if (!is_part(at + 1)) {
            *at = 0;
            if (ps_file_exists(path))
                return PS_REFUSE(error, "%s: a part is @odd, @even or @N, not @%s", name, at + 1);
            *at = '@';
            break;
        }
    return ps_file_exists(path) ? PS_OK : PS_FAIL(error, "there is no file or folder %s", path);
}

static bool is_class(const char *path)
{
    return ps_is_folder(path) && strcmp(ps_path_name(path), "__MACOSX") != 0;
}

/* The sheets of a folder of scenes must not pass for pictures of classes. */
static bool holds_classes(const char *folder)
{
    ps_path_list entries = {0};
    int classes = 0;
    bool scenes = ps_is_scene(folder) || ps_path_list_add_folder(&entries, folder, &(ps_error){0});
    for (int i = 0; i < entries.count && !scenes; i++)
        if (is_class(entries.paths[i])) {
            classes++;
            scenes = ps_is_scene(entries.paths[i]);
        }
    ps_path_list_free(&entries);
    return !scenes && classes > 1;
}

bool ps_names_pictures(const char *name)
{
    char path[PS_PATH_SIZE];
    const int status = cut_parts(name, path, &(ps_error){0});
    if (status)
        return status == PS_USAGE;
    return strcmp(name, path) != 0 ||
           (ps_is_folder(path) ? holds_classes(path) : !!strcasestr(ps_path_name(path), "-ubyte"));
}

static int check_count(const ps_pictures *set, int count, ps_error *error)
{
    return count > PS_MAX_PICTURES ? PS_FAIL(error, "%s has more than the limit of %d pictures",
                                             set->path, PS_MAX_PICTURES)
                                   : PS_OK;
}

static int add_class(ps_pictures *set, const char *folder, size_t *capacity, ps_warner *warn,
                     ps_error *error)
{
    if (set->classes.count == PS_MAX_CLASSES)
        return PS_FAIL(error, "%s has more than the limit of %d classes", set->path,
                       PS_MAX_CLASSES);
    PS_TRY(ps_inputs_add(&set->files, folder, warn, error));
    PS_TRY(check_count(set, set->files.count, error));
    PS_GROW(set->labels, *capacity, set->files.count, error);
    while (set->count < set->files.count)
        set->labels[set->count++] = set->classes.count;
    return ps_path_list_add(&set->classes, ps_path_name(folder), error);
}

/* The folder above a set's train/ and test/ would otherwise pass for two classes unnoticed. */
static void warn_of_nesting(const ps_pictures *set, ps_warner *warn)
{
    for (int i = 0; i < set->count; i++) {
        const char *inside = strchr(set->files.paths[i] + strlen(set->path) + 1, '/');
        if (inside && strchr(inside + 1, '/')) {
            ps_tell(warn, "%s counts as class %s, though it lies in a folder inside that",
                    set->files.paths[i], set->classes.paths[set->labels[i]]);
            return;
        }
    }
}

static int list_folder(ps_pictures *set, ps_warner *warn, ps_error *error)
{
    if (!holds_classes(set->path))
        return PS_FAIL(error, "%s is not labelled pictures, which are two or more folders of them",
                       set->path);
    PS_SCOPED(ps_path_list) entries = {0};
    size_t capacity = 0;
    int loose = 0;
    PS_TRY(ps_path_list_add_folder(&entries, set->path, error));
    for (int i = 0; i < entries.count; i++) {
        loose += !ps_is_folder(entries.paths[i]);
        if (is_class(entries.paths[i]))
            PS_TRY(add_class(set, entries.paths[i], &capacity, warn, error));
    }
    warn_of_nesting(set, warn);
    if (loose)
        ps_tell(warn, "%s: left out %d file%s in no class's folder", set->path, loose,
                loose == 1 ? " that is" : "s that are");
    return PS_OK;
}

/* Whether it is the other name with "labels" for "images" and "idx1" for "idx3". Letter case does
 * not count, nor which of them is gzipped. */
static bool names_labels_of(const char *labels, const char *images)
{
    static const char *const changes[][2] = {{"images", "labels"}, {"idx3", "idx1"}};
    char wanted[PS_PATH_SIZE];
    (void)snprintf(wanted, sizeof wanted, "%s", images);
    bool changed = false;
    for (int i = 0; i < PS_COUNT(changes); i++)
        for (char *at; (at = strcasestr(wanted, changes[i][0])); changed = true)
            memcpy(at, changes[i][1], strlen(changes[i][1]));
    size_t length = strlen(wanted);
    length -= length > 3 && !strcasecmp(wanted + length - 3, ".gz") ? 3 : 0;
    return changed && !strncasecmp(labels, wanted, length) &&
           (!labels[length] || !strcasecmp(labels + length, ".gz"));
}

static int find_labels(ps_pictures *set, ps_error *error)
{
    char folder[PS_PATH_SIZE];
    const char *name = ps_path_split(set->path, folder);
    PS_SCOPED(ps_path_list) entries = {0};
    PS_TRY(ps_path_list_add_folder(&entries, folder, error));
    for (int i = 0; i < entries.count; i++)
        if (names_labels_of(ps_path_name(entries.paths[i]), name) &&
            !ps_is_folder(entries.paths[i]))
            return ps_path_list_add(&set->files, entries.paths[i], error);
    return PS_FAIL(error,
                   "%s has no labels beside it; their file has the same name, with "
                   "labels for images and idx1 for idx3",
                   set->path);
}

static int read_idx(ps_pictures *set, ps_idx *labels, ps_error *error)
{
    PS_TRY(ps_idx_read(&set->idx, set->path, 3, error));
    PS_TRY(check_count(set, set->count = set->idx.sizes[0], error));
    PS_TRY(find_labels(set, error));
    PS_TRY(ps_idx_read(labels, set->files.paths[0], 1, error));
    if (labels->sizes[0] != set->count)
        return PS_FAIL(error, "%s has %d pictures, and %s has %d labels", set->path, set->count,
                       set->files.paths[0], labels->sizes[0]);
    PS_ALLOC(set->labels, set->count, error);
    for (int i = 0; i < set->count; i++)
        set->labels[i] = labels->values.data[i];
    for (int label = 0; label <= UINT8_MAX; label++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%d", label);
        PS_TRY(ps_path_list_add(&set->classes, name, error));
    }
    return ps_path_list_add(&set->files, set->path, error);
}

/* @N spreads its pictures evenly, because those of a folder are in the order of their classes. */
static int take_part(ps_pictures *set, const char *part, ps_error *error)
{
    const bool odd = !strncasecmp(part, "odd", 3), even = !strncasecmp(part, "even", 4);
    const long long count = odd || even ? (set->count + odd) / 2 : strtoll(part, NULL, 10);
    if (count < 1 || count > set->count)
        return PS_REFUSE(error, "%s: cannot take @%.*s of %d pictures", set->name,
                         (int)strcspn(part, "@"), part, set->count);
    for (int i = 0; i < count; i++) {
        const int from = odd || even ? 2 * i + even : (int)((long long)i * set->count / count);
        set->labels[i] = set->labels[from];
        set->places[i] = set->places[from];
    }
    set->count = (int)count;
    return PS_OK;
}

static void drop_empty_classes(ps_pictures *set)
{
    int numbers[PS_MAX_CLASSES] = {0}, kept = 0;
    for (int i = 0; i < set->count; i++)
        numbers[set->labels[i]] = true;
    for (int c = 0; c < set->classes.count; c++)
        if (numbers[c])
            set->classes.paths[numbers[c] = kept++] = set->classes.paths[c];
        else
            free(set->classes.paths[c]);
    set->classes.count = kept;
    for (int i = 0; i < set->count; i++)
        set->labels[i] = numbers[set->labels[i]];
}

static int load(ps_pictures *set, const char *name, ps_warner *warn, ps_error *error)
{
    PS_TRY(cut_parts(name, set->path, error));
    const char *parts = name + strlen(set->path);
    for (char *end = strchr(set->path, 0); end > set->path + 1 && end[-1] == '/';)
        *--end = 0;
    (void)snprintf(set->name, sizeof set->name, "%.200s%.50s", ps_path_name(set->path), parts);
    ps_idx labels = {0};
    const int status =
        ps_is_folder(set->path) ? list_folder(set, warn, error) : read_idx(set, &labels, error);
    ps_bytes_free(&labels.values);
    PS_TRY(status);
    PS_ALLOC(set->places, set->count, error);
    for (int i = 0; i < set->count; i++)
        set->places[i] = i;
    while ((parts = strchr(parts, '@')))
        PS_TRY(take_part(set, ++parts, error));
    drop_empty_classes(set);
    return PS_OK;
}

int ps_pictures_open(ps_pictures **out, const char *name, ps_warner *warn, ps_error *error)
{
    ps_pictures *set = ps_alloc(1, sizeof *set);
    if (!set)
        return PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, set, ps_pictures_destroy, load(set, name, warn, error));
}

void ps_pictures_destroy(ps_pictures *set)
{
    if (!set)
        return;
    free(set->labels);
    free(set->places);
    ps_path_list_free(&set->classes);
    ps_path_list_free(&set->files);
    ps_bytes_free(&set->idx.values);
    free(set);
}

static int decode(const char *path, ps_bytes *pixels, ps_image *picture, ps_error *error)
{
    PS_SCOPED(ps_reader) *reader = NULL;
    ps_image grey;
    PS_TRY(ps_reader_open_grey(&reader, path, &grey, error));
    const ps_reader_position position = ps_reader_tell(reader);
    if (!position.still || position.damaged)
        return PS_FAIL(error, "%s is %s", ps_reader_name(reader),
                       position.still ? "damaged" : "a video, and a class holds only pictures");
    pixels->size = 0;
    for (int y = 0; y < grey.height; y++)
        ps_bytes_append(pixels, grey.pixels + y * grey.stride, (size_t)grey.width);
    *picture = (ps_image){pixels->data, grey.width, grey.height, grey.width};
    return ps_bytes_status(pixels, error);
}

int ps_pictures_read(const ps_pictures *set, int index, ps_bytes *pixels, ps_image *picture,
                     ps_error *error)
{
    const int place = set->places[index], height = set->idx.sizes[1], width = set->idx.sizes[2];
    if (set->idx.values.size) {
        *picture =
            (ps_image){set->idx.values.data + (size_t)place * width * height, width, height, width};
        return PS_OK;
    }
    return decode(set->files.paths[place], pixels, picture, error);
}

int ps_pictures_read_patch(const ps_pictures *set, int index, uint8_t *patch, ps_error *error)
{
    PS_SCOPED(ps_bytes) pixels = {0};
    ps_image picture;
    PS_TRY(ps_pictures_read(set, index, &pixels, &picture, error));
    ps_stretch(&picture, patch);
    return PS_OK;
}

int ps_pictures_shared(const ps_pictures *a, const ps_pictures *b)
{
    if (!ps_file_same(a->path, b->path))
        return 0;
    int shared = 0;
    for (int i = 0, j = 0; i < a->count && j < b->count;) {
        const int order = a->places[i] - b->places[j];
        shared += !order;
        i += order <= 0;
        j += order >= 0;
    }
    return shared;
}
