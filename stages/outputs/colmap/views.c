/* The working file has no pixels. A view that has left memory is read back from its JPEG. */
#include "stages/outputs/colmap/views.h"

#include <string.h>
#include <zlib.h>

#include "api/patchstream.h"
#include "core/sql.h"
#include "media/reader.h"
#include "stages/outputs/colmap/database.h"

enum { SLOTS = 12 };
enum { HEADER, KEYPOINTS, DESCRIPTORS, PATCHES, TRACKS, OBSERVATIONS, CHECKSUM }; /* the columns */

#define LARGEST 1e7f /* pixels */

typedef struct {
    ps_linked_view view; /* with the id 0 while it holds none */
    ps_view_header header;
    bool has_picture;
    int64_t used;
} slot;

struct ps_view_file {
    ps_view_file_setup setup;
    ps_sql *sql;
    slot slots[SLOTS], *newest;
    int64_t uses;
    ps_bytes scratch;
};

int ps_view_file_remove(const char *folder, ps_error *error)
{
    char path[PS_PATH_SIZE];
    PS_TRY(ps_path_join(path, folder, PS_VIEWS_FILE, error));
    return ps_sql_remove(path, error);
}

int ps_view_file_open(ps_view_file **out, const ps_view_file_setup *setup, bool resumes,
                      ps_error *error)
{
    char path[PS_PATH_SIZE];
    ps_view_file *k = *out = ps_alloc(1, sizeof *k);
    if (!k)
        return PS_NO_MEMORY(error);
    k->setup = *setup;
    if (!resumes)
        PS_TRY(ps_view_file_remove(setup->folder, error));
    PS_TRY(ps_path_join(path, setup->folder, PS_VIEWS_FILE, error));
    PS_TRY(ps_sql_open(&k->sql, path, true, error));
    return ps_sql_execute(k->sql,
                          "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS views (header, "
                          "keypoints, descriptors, patches, tracks, observations, checksum, "
                          "id INTEGER PRIMARY KEY)",
                          error);
}

void ps_view_file_close(ps_view_file *k)
{
    if (!k)
        return;
    for (int i = 0; i < SLOTS; i++)
        ps_linked_view_free(&k->slots[i].view);
    ps_sql_close(k->sql);
    ps_bytes_free(&k->scratch);
    free(k);
}

/* The one that holds this view, or else the one that was used longest ago, emptied. */
static slot *slot_for(ps_view_file *k, int id)
{
    slot *chosen = k->slots + (k->newest == k->slots);
    for (slot *s = k->slots; s < k->slots + SLOTS && chosen->view.id != id; s++)
        if (s->view.id == id || (s != k->newest && s->used < chosen->used))
            chosen = s;
    if (chosen->view.id != id) {
        chosen->view.id = 0;
        chosen->has_picture = false;
    }
    chosen->used = ++k->uses;
    return chosen;
}

static int take_picture(const ps_view_file *k, slot *s, const ps_image *grey, ps_error *error)
{
    PS_TRY(ps_pyramid_build(&s->view.pyramid, grey,
                            ps_detection_pixel(k->setup.detector, grey->width, grey->height),
                            k->setup.isa, error));
    ps_pyramid_trim(&s->view.pyramid);
    s->has_picture = true;
    return PS_OK;
}

int ps_view_file_begin(ps_view_file *k, int id, const ps_image *rgb, ps_linked_view **view,
                       ps_error *error)
{
    k->scratch.size = 0;
    uint8_t *grey = ps_bytes_extend(&k->scratch, (size_t)rgb->width * rgb->height);
    if (!grey)
        return PS_NO_MEMORY(error);
    ps_message why;
    if (ps_colour_to_grey(
            &(ps_colour_image){rgb->pixels, rgb->width, rgb->height, rgb->stride, 3, 1}, grey,
            &why))
        return PS_FAIL(error, "%s", why.text);
    k->newest = slot_for(k, id);
    *view = &k->newest->view;
    (*view)->id = id;
    return take_picture(k, k->newest, &(ps_image){grey, rgb->width, rgb->height, rgb->width},
                        error);
}

typedef struct {
    void *data;
    size_t size;
} part;

/* Where the slot holds each column before the checksum. */
static void list_parts(const ps_view_file *k, slot *s, part parts[CHECKSUM])
{
    const ps_held_features *f = &s->view.features;
    const size_t count = (size_t)f->count;
    parts[HEADER] = (part){&s->header, sizeof s->header};
    parts[KEYPOINTS] = (part){f->keypoints, count * sizeof *f->keypoints};
    parts[DESCRIPTORS] = (part){f->descriptors, count * k->setup.descriptor_size};
    parts[PATCHES] = (part){f->patches, count * k->setup.patch_size};
    parts[TRACKS] = (part){f->tracks, count * sizeof *f->tracks};
    parts[OBSERVATIONS] =
        (part){s->view.observations, s->view.count * sizeof *s->view.observations};
}

static int64_t checksum(const part parts[CHECKSUM])
{
    uLong sum = 0;
    for (const part *p = parts; p < parts + CHECKSUM; p++)
        sum = p->size ? crc32_z(sum, p->data, p->size) : sum;
    return (int64_t)sum;
}

int ps_view_file_save(ps_view_file *k, const ps_view_header *header, ps_error *error)
{
    part parts[CHECKSUM];
    k->newest->header = *header;
    list_parts(k, k->newest, parts);
    ps_sql_value values[] = {[CHECKSUM] = {.number = checksum(parts)},
                             {.number = k->newest->view.id}};
    for (int c = 0; c < CHECKSUM; c++)
        values[c] = (ps_sql_value){.data = parts[c].size ? parts[c].data : "", parts[c].size};
    return ps_sql_run(k->sql, "INSERT OR REPLACE INTO views VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                      values, error);
}

static int picture_path(const ps_view_file *k, const char *name, char path[PS_PATH_SIZE],
                        ps_error *error)
{
    char folder[PS_PATH_SIZE];
    PS_TRY(ps_path_join(folder, k->setup.folder, PS_IMAGES_FOLDER, error));
    /* A bare name could be taken for an address. */
    if (*folder != '/') {
        PS_TRY(ps_path_join(path, ".", folder, error));
        memcpy(folder, path, sizeof folder);
    }
    return ps_path_join(path, folder, name, error);
}

int ps_view_file_save_picture(ps_view_file *k, ps_span jpeg, ps_error *error)
{
    char path[PS_PATH_SIZE];
    PS_TRY(picture_path(k, k->newest->header.name, path, error));
    return ps_file_replace(path, &jpeg, 1, error);
}

static int load_picture(const ps_view_file *k, slot *s, ps_error *error)
{
    char path[PS_PATH_SIZE];
    ps_reader *reader;
    ps_image grey;
    PS_TRY(picture_path(k, s->header.name, path, error));
    PS_TRY(ps_reader_open(&reader, path, NULL, error));
    const bool failed = ps_reader_next(reader, error) < 0 || ps_reader_grey(reader, &grey, error) ||
                        take_picture(k, s, &grey, error);
    ps_reader_close(reader);
    return failed ? PS_FAILED : PS_OK;
}

static bool is_sound_shape(const ps_warp *shape)
{
    const float sizes =
        ps_length(shape->centre) + ps_length(shape->across) + ps_length(shape->down);
    return sizes < LARGEST && ps_warp_scale(shape) > 1 / LARGEST;
}

static bool is_sound(const slot *s)
{
    const ps_linked_view *view = &s->view;
    const char *name = s->header.name;
    bool sound = view->count >= view->features.count && ps_camera_is_sound(&s->header.camera) &&
                 memchr(name, 0, sizeof s->header.name) && *name && !strchr(name, '/');
    for (int i = 0; i < view->features.count; i++) {
        const ps_keypoint *key = &view->features.keypoints[i];
        const ps_warp shape = ps_warp_of(key);
        sound &= key->sigma > 0 && is_sound_shape(&shape);
    }
    for (int i = 0; i < view->count; i++)
        sound &= is_sound_shape(&view->observations[i].shape);
    return sound;
}

/* Fills a slot, whose counts are set, from the row in hand. */
static bool copy_row(const ps_view_file *k, slot *s)
{
    part parts[CHECKSUM];
    list_parts(k, s, parts);
    for (int c = 0; c < CHECKSUM; c++) {
        const ps_span stored = ps_sql_bytes(k->sql, c);
        if (stored.size != parts[c].size)
            return false;
        if (stored.size)
            memcpy(parts[c].data, stored.data, stored.size);
    }
    return checksum(parts) == ps_sql_integer(k->sql, CHECKSUM) && is_sound(s);
}

static int changed(const ps_view_file *k, ps_error *error)
{
    return PS_FAIL(error, "%s/%s is damaged, or was changed by another program", k->setup.folder,
                   PS_VIEWS_FILE);
}

static int load(ps_view_file *k, slot *s, int id, ps_error *error)
{
    ps_linked_view *view = &s->view;
    ps_held_features *f = &view->features;
    const int found = PS_SQL(k->sql, error, "SELECT * FROM views WHERE id = ?", {.number = id});
    PS_TRY(found);
    const size_t count = ps_sql_bytes(k->sql, KEYPOINTS).size / sizeof *f->keypoints,
                 observed = ps_sql_bytes(k->sql, OBSERVATIONS).size / sizeof *view->observations;
    if (!found || count > PS_MAX_KEYPOINTS)
        return changed(k, error);
    PS_TRY(ps_features_hold(f, &(ps_features){.count = (int)count}, k->setup.descriptor_size,
                            k->setup.patch_size, error));
    if (!ps_grow(&view->observations, &view->capacity, observed, sizeof *view->observations))
        return PS_NO_MEMORY(error);
    view->count = (int)observed;
    if (!copy_row(k, s))
        return changed(k, error);
    f->frame = s->header.frame;
    view->camera = s->header.camera;
    view->id = id;
    return PS_OK;
}

int ps_view_file_get(ps_view_file *k, int id, bool picture, const ps_linked_view **view,
                     ps_error *error)
{
    slot *s = slot_for(k, id);
    if (!s->view.id)
        PS_TRY(load(k, s, id, error));
    if (picture && !s->has_picture)
        PS_TRY(load_picture(k, s, error));
    *view = &s->view;
    return PS_OK;
}
