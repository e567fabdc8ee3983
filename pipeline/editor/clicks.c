#include "pipeline/editor/clicks.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "stages/outputs/track/target_file.h"

static const char header[] = "name,frame,x,y,width,height,x1,y1,x2,y2,x3,y3,x4,y4\n";

static double rounded(double value)
{
    return round(1000 * value) / 1000;
}

static double number_of(const json_t *place, size_t k)
{
    return rounded(json_number_value(json_array_get(place, 1 + k)));
}

static int read_place(const json_t *place, ps_query *query, ps_error *error)
{
    double numbers[8];
    const size_t count = json_array_size(place) - 1;
    bool sound = json_is_integer(json_array_get(place, 0)) && count <= PS_COUNT(numbers);
    for (size_t k = 0; sound && k < count; k++) {
        sound = json_is_number(json_array_get(place, 1 + k));
        numbers[k] = number_of(place, k);
    }
    return sound ? ps_query_make(query, numbers, (int)count,
                                 json_integer_value(json_array_get(place, 0)), error)
                 : PS_REFUSE(error, "a place is a frame's number, and then 2, 4 or 8 numbers");
}

static int check_query(void *store, const ps_query *query, ps_error *error)
{
    const ps_frame_store_state clip = ps_frame_store_tell(store);
    ps_stored_frame frame = {.width = clip.width, clip.height};
    if (clip.complete || query->frame < clip.frames)
        PS_TRY(ps_frame_store_find(store, query->frame, &frame, error));
    return ps_targets_check(NULL, query, frame.width, frame.height, error);
}

int ps_clicks_to_list(const json_t *clicks, int64_t first, int64_t count, ps_frame_store *store,
                      ps_target_list *list, ps_error *error)
{
    if (json_array_size(clicks) > PS_MAX_EDITED_TARGETS)
        return PS_REFUSE(error, "the editor takes at most %d targets", PS_MAX_EDITED_TARGETS);
    for (size_t i = 0; i < json_array_size(clicks); i++) {
        const char *name;
        json_t *places;
        if (json_unpack(json_array_get(clicks, i), "{ss so}", "name", &name, "places", &places) ||
            !*name || !json_array_size(places))
            return PS_REFUSE(error, "a target needs a name and a place");
        if (json_object_get(list->named, name))
            return PS_REFUSE(error, "there is already a target '%s'", name);
        for (size_t k = 0; k < json_array_size(places); k++) {
            ps_query query;
            PS_TRY(read_place(json_array_get(places, k), &query, error));
            if (store)
                PS_TRY(check_query(store, &query, error));
            query.frame -= first;
            if (query.frame >= 0 && (!count || query.frame < count))
                PS_TRY(ps_targets_add(list, name, query, error));
        }
    }
    ps_targets_sort(list);
    return PS_OK;
}

bool ps_clicks_have_same_places(const json_t *a, const json_t *b)
{
    bool same = json_array_size(a) == json_array_size(b);
    for (size_t i = 0; same && i < json_array_size(a); i++) {
        const json_t *these = json_object_get(json_array_get(a, i), "places"),
                     *those = json_object_get(json_array_get(b, i), "places");
        same = json_array_size(these) == json_array_size(those);
        /* json_equal tells 1 from 1.0, and a browser does not. */
        for (size_t k = 0; same && k < json_array_size(these); k++)
            for (size_t n = 0; n <= 8; n++)
                same &= json_number_value(json_array_get(json_array_get(these, k), n)) ==
                        json_number_value(json_array_get(json_array_get(those, k), n));
    }
    return same;
}

void ps_clicks_put_csv(ps_bytes *text, const json_t *clicks)
{
    ps_bytes_puts(text, header);
    for (size_t i = 0; i < json_array_size(clicks); i++) {
        const json_t *target = json_array_get(clicks, i),
                     *places = json_object_get(target, "places");
        for (size_t k = 0; k < json_array_size(places); k++) {
            const json_t *place = json_array_get(places, k);
            const size_t count = json_array_size(place) - 1, skipped = count == 8 ? 4 : 0;
            ps_put_csv_name(text, json_string_value(json_object_get(target, "name")));
            ps_bytes_printf(text, ",%lld", json_integer_value(json_array_get(place, 0)));
            for (size_t column = 0; column < 12; column++)
                if (column >= skipped && column < skipped + count)
                    ps_bytes_printf(text, ",%.10g", number_of(place, column - skipped));
                else
                    ps_bytes_puts(text, ",");
            ps_bytes_puts(text, "\n");
        }
    }
}

static uLong add_to_sum(uLong sum, const void *data, size_t size)
{
    return size ? crc32_z(sum, data, size) : sum;
}

static uLong checksum_of(const ps_run *run)
{
    const ps_source_config *source = &run->config.source;
    const int64_t chosen[] = {run->frames, source->every, source->stream};
    uLong sum =
        add_to_sum(add_to_sum(0, chosen, sizeof chosen), source->start, strlen(source->start));
    for (int i = 0; i < run->inputs.count; i++) {
        char real[PATH_MAX];
        const char *given = run->inputs.paths[i], *path = realpath(given, real) ? real : given;
        const int64_t size = ps_file_size(path);
        sum = add_to_sum(add_to_sum(sum, path, strlen(path)), &size, sizeof size);
    }
    for (int k = 0; k < run->targets.query_count; k++) {
        const ps_query *query = &run->targets.queries[k];
        char room[16];
        const char *name = ps_target_label(&run->targets, query->target, room);
        sum = add_to_sum(add_to_sum(sum, name, strlen(name)), &query->frame, sizeof query->frame);
        sum = add_to_sum(sum, query->corners, sizeof query->corners);
    }
    return sum;
}

int ps_clicks_path(char path[PS_PATH_SIZE], const ps_run *run, ps_error *error)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    const bool named = state && *state == '/';
    if (!named && (!home || !*home))
        return PS_FAIL(error, "there is nowhere to save the targets; set HOME or XDG_STATE_HOME");
    char folder[PS_PATH_SIZE];
    PS_TRY(ps_path_join(folder, named ? state : home,
                        named ? "patchstream" : ".local/state/patchstream", error));
    PS_TRY(ps_folder_make(folder, error));
    if (chmod(folder, S_IRWXU))
        return PS_FAIL(error, "cannot make %s private: %s", folder, strerror(errno));
    return ps_path_format(path, error, "%s/%.100s-%08lx.csv", folder,
                          ps_path_name(run->inputs.paths[0]), checksum_of(run));
}

static json_t *describe_place(const ps_query *query, const ps_frame_store_state *clip)
{
    const ps_followed at = ps_query_place(query, clip->width, clip->height);
    double numbers[8];
    for (int k = 0; k < 4; k++) {
        numbers[2 * k] = at.corners[k].x;
        numbers[2 * k + 1] = at.corners[k].y;
    }
    if (query->kind == PS_BOX) {
        numbers[2] -= numbers[0];
        numbers[3] = numbers[5] - numbers[1];
    }
    json_t *place = json_pack("[I]", (json_int_t)query->frame);
    for (int k = 0; k < 2 << query->kind; k++)
        if (json_array_append_new(place, json_real(rounded(numbers[k])))) {
            json_decref(place);
            return NULL;
        }
    return place;
}

/* The editor knows targets by their names, so each is given one. */
static int add_list(json_t *clicks, const ps_target_list *list, const ps_frame_store_state *clip,
                    ps_error *error)
{
    for (int id = 0, number = 0; id < list->count; id++) {
        char room[32];
        const char *name = list->targets[id].name;
        while (!name) {
            (void)snprintf(room, sizeof room, "target %d", ++number);
            name = json_object_get(list->named, room) ? NULL : room;
        }
        if (json_array_append_new(clicks, json_pack("{ss s[]}", "name", name, "places")))
            return PS_NO_MEMORY(error);
    }
    for (const ps_query *q = list->queries; q < list->queries + list->query_count; q++)
        if (json_array_append_new(json_object_get(json_array_get(clicks, q->target), "places"),
                                  describe_place(q, clip)))
            return PS_NO_MEMORY(error);
    return PS_OK;
}

int ps_clicks_load(json_t **clicks, const char *path, const ps_run *run, ps_frame_store *store,
                   ps_error *error)
{
    PS_SCOPED(ps_target_list) saved = {0}, checked = {0};
    if (ps_file_size(path) > (int64_t)strlen(header))
        PS_TRY(ps_target_file_read(&saved, path, 0, check_query, store, error));
    const ps_frame_store_state clip = ps_frame_store_tell(store);
    if (!(*clicks = json_array()))
        return PS_NO_MEMORY(error);
    PS_TRY(add_list(*clicks, ps_file_exists(path) ? &saved : &run->targets, &clip, error));
    return ps_clicks_to_list(*clicks, 0, 0, store, &checked, error);
}

int ps_clicks_save(const json_t *clicks, const char *path, ps_error *error)
{
    PS_SCOPED(ps_bytes) text = {0};
    ps_clicks_put_csv(&text, clicks);
    PS_TRY(ps_file_save(path, &text, error));
    return chmod(path, S_IRUSR | S_IWUSR)
               ? PS_FAIL(error, "cannot make %s private: %s", path, strerror(errno))
               : PS_OK;
}
