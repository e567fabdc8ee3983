#include "matchers/targets/list.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/settings.h"
#include "matchers/alignment/warp.h"

#define MAX_DISTANCE 1e7f /* pixels from the origin, of a target that has left the picture */

static const char *const kind_names[PS_TARGET_KINDS] = {"point", "box", "plane"};

void ps_targets_free(ps_target_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->targets[i].name);
    free(list->targets);
    free(list->queries);
    json_decref(list->named);
    *list = (ps_target_list){0};
}

static float cross(ps_point a, ps_point b)
{
    return a.x * b.y - a.y * b.x;
}

static bool is_convex_and_clockwise(const ps_point corners[4])
{
    for (int k = 0; k < 4; k++) {
        const ps_point side = ps_point_minus(corners[(k + 1) % 4], corners[k]),
                       next = ps_point_minus(corners[(k + 2) % 4], corners[(k + 1) % 4]);
        if (!(ps_length(side) >= PS_MIN_BOX_SIDE && cross(side, next) > ps_length(side)))
            return false;
    }
    return true;
}

int ps_query_make(ps_query *query, const double *numbers, int count, int64_t frame, ps_error *error)
{
    if (count != 2 && count != 4 && count != 8)
        return PS_REFUSE(error, "a target has 2, 4 or 8 numbers, not %d", count);
    if (frame < 0 || frame > INT64_MAX / 4)
        return PS_REFUSE(error, "there is no frame %" PRId64, frame);
    float v[8] = {0};
    for (int i = 0; i < count; i++)
        if (!(fabsf(v[i] = (float)numbers[i]) <= PS_MAX_SIDE))
            return PS_REFUSE(error, "%g is no place in a picture", numbers[i]);
    if (count == 8) {
        *query = (ps_query){frame, .kind = PS_PLANE,
                            .corners = {{v[0], v[1]}, {v[2], v[3]}, {v[4], v[5]}, {v[6], v[7]}}};
        return is_convex_and_clockwise(query->corners)
                   ? PS_OK
                   : PS_REFUSE(error,
                               "a plane's corners must go clockwise from its top left, round a "
                               "convex shape with sides of at least %d pixels",
                               PS_MIN_BOX_SIDE);
    }
    if (count == 4 && PS_MIN(v[2], v[3]) < PS_MIN_BOX_SIDE)
        return PS_REFUSE(error, "a box must be at least %d pixels wide and high, not %gx%g",
                         PS_MIN_BOX_SIDE, v[2], v[3]);
    const float right = v[0] + v[2], bottom = v[1] + v[3];
    *query = (ps_query){frame, .kind = count == 4 ? PS_BOX : PS_POINT,
                        .corners = {{v[0], v[1]}, {right, v[1]}, {right, bottom}, {v[0], bottom}}};
    return PS_OK;
}

static int check_name(const char *name, ps_error *error)
{
    json_t *text = json_string(name); /* which takes only UTF-8 */
    bool sound = text && strlen(name) <= PS_MAX_NAME;
    json_decref(text);
    for (const char *c = name; *c; c++)
        sound &= (unsigned char)*c >= ' ' && *c != 127;
    return sound ? PS_OK
                 : PS_REFUSE(error, "a name must be one line of UTF-8, of at most %d bytes",
                             PS_MAX_NAME);
}

static bool is_same_place(const ps_query *a, const ps_query *b)
{
    bool same = a->relative == b->relative;
    for (int k = 0; k < 4; k++)
        same &= ps_apart(a->corners[k], b->corners[k]) == 0;
    return same;
}

static int add_target(ps_target_list *list, const char *name, ps_query *query, ps_error *error)
{
    if (list->count == PS_MAX_TARGETS)
        return PS_REFUSE(error, "at most %d targets can be followed", PS_MAX_TARGETS);
    int regions = 0;
    for (int i = 0; query->kind != PS_POINT && i < list->count; i++)
        regions += list->targets[i].first.kind != PS_POINT;
    if (regions == PS_MAX_REGIONS)
        return PS_REFUSE(error, "at most %d boxes and planes can be followed", PS_MAX_REGIONS);
    PS_GROW(list->targets, list->capacity, list->count + 1, error);
    char *copy = name ? strdup(name) : NULL;
    if (name && (!copy || (!list->named && !(list->named = json_object())) ||
                 json_object_set_new(list->named, name, json_pack("{si}", "id", list->count)))) {
        free(copy);
        return PS_NO_MEMORY(error);
    }
    query->target = list->count;
    list->targets[list->count++] = (ps_target){copy, *query};
    return PS_OK;
}

int ps_targets_add(ps_target_list *list, const char *name, ps_query query, ps_error *error)
{
    name = name && *name ? name : NULL;
    if (list->query_count == PS_MAX_QUERIES)
        return PS_REFUSE(error, "at most %d positions can be given", PS_MAX_QUERIES);
    if (!ps_grow(&list->queries, &list->query_capacity, (size_t)list->query_count + 1,
                 sizeof query))
        return PS_NO_MEMORY(error);
    if (name)
        PS_TRY(check_name(name, error));
    if (!name || !json_object_get(list->named, name))
        PS_TRY(add_target(list, name, &query, error));
    if (name) {
        json_t *entry = json_object_get(list->named, name);
        ps_query *first =
            &list->targets[query.target = (int)json_integer_value(json_object_get(entry, "id"))]
                 .first;
        char frame[24];
        (void)snprintf(frame, sizeof frame, "%" PRId64, query.frame);
        const json_t *earlier = json_object_get(entry, frame);
        if (first->kind != query.kind)
            return PS_REFUSE(error, "'%s' is a %s, and cannot be a %s too", name,
                             kind_names[first->kind], kind_names[query.kind]);
        if (earlier)
            return is_same_place(&list->queries[json_integer_value(earlier)], &query)
                       ? PS_OK
                       : PS_REFUSE(error, "'%s' has two places in frame %s", name, frame);
        if (json_object_set_new(entry, frame, json_integer(list->query_count)))
            return PS_NO_MEMORY(error);
        if (query.frame < first->frame)
            *first = query;
    }
    list->queries[list->query_count++] = query;
    return PS_OK;
}

/* Cuts @FRAME off the text, if it has that. */
static bool take_frame(char *text, long long *frame)
{
    char *rest = text;
    strsep(&rest, "@");
    return !rest || ps_parse_integer(rest, 0, INT64_MAX / 4, frame);
}

int ps_targets_add_text(ps_target_list *list, const char *text, int64_t first_frame,
                        ps_error *error)
{
    char copy[4 * PS_MAX_NAME];
    bool valid = memccpy(copy, text, 0, sizeof copy);
    char *equals = valid ? strrchr(copy, '=') : NULL, *rest = equals ? equals + 1 : copy;
    long long frame = first_frame;
    double numbers[8];
    int count = 0;
    if (equals)
        *equals = 0;
    valid = valid && take_frame(rest, &frame);
    while (valid && rest)
        valid = count < 8 &&
                ps_parse_real(strsep(&rest, ","), -PS_MAX_SIDE, PS_MAX_SIDE, &numbers[count++]);
    if (!valid || (count != 2 && count != 4 && count != 8))
        return PS_REFUSE(error,
                         "'%s' is not X,Y or X,Y,W,H or four corners, in pixels, with or without "
                         "NAME= before it and @FRAME after it",
                         text);
    ps_query query;
    PS_TRY(ps_query_make(&query, numbers, count, frame, error));
    return ps_targets_add(list, equals ? copy : NULL, query, error);
}

int ps_targets_add_grid(ps_target_list *list, const char *text, int64_t first_frame,
                        ps_error *error)
{
    char copy[64];
    long long frame = first_frame, side;
    if (!memccpy(copy, text, 0, sizeof copy) || !take_frame(copy, &frame) ||
        !ps_parse_integer(copy, 1, PS_MAX_GRID_SIDE, &side))
        return PS_REFUSE(error, "'%s' is not N or N@FRAME, for N rows of N points, up to %d", text,
                         PS_MAX_GRID_SIDE);
    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++) {
            const ps_point at = {((float)column + 0.5f) / (float)side,
                                 ((float)row + 0.5f) / (float)side};
            char name[32];
            (void)snprintf(name, sizeof name, "grid-%d-%d", row, column);
            PS_TRY(ps_targets_add(list, name, (ps_query){frame, .relative = true, {at, at, at, at}},
                                  error));
        }
    return PS_OK;
}

static int by_frame(const void *first, const void *second)
{
    const ps_query *a = first, *b = second;
    return a->frame != b->frame ? (a->frame > b->frame) - (a->frame < b->frame)
                                : a->target - b->target;
}

void ps_targets_sort(ps_target_list *list)
{
    if (list->query_count)
        qsort(list->queries, (size_t)list->query_count, sizeof *list->queries, by_frame);
    for (int k = 0; k < list->query_count; k++) {
        char frame[24];
        const char *name = list->targets[list->queries[k].target].name;
        (void)snprintf(frame, sizeof frame, "%" PRId64, list->queries[k].frame);
        if (name)
            json_integer_set(json_object_get(json_object_get(list->named, name), frame), k);
    }
}

int ps_targets_queries(const ps_target_list *list, int64_t frame, const ps_query **queries)
{
    int low = 0, count = 0;
    for (int high = list->query_count; low < high;) {
        const int middle = (low + high) / 2;
        if (list->queries[middle].frame < frame)
            low = middle + 1;
        else
            high = middle;
    }
    while (low + count < list->query_count && list->queries[low + count].frame == frame)
        count++;
    *queries = count ? list->queries + low : NULL;
    return count;
}

void ps_followed_set_centre(ps_followed *followed)
{
    const ps_point *c = followed->corners, falling = ps_point_minus(c[2], c[0]),
                   rising = ps_point_minus(c[3], c[1]);
    const float area = cross(falling, rising),
                share = area > 0 ? ps_clampf(cross(ps_point_minus(c[1], c[0]), rising) / area, 0, 1)
                                 : 0.5f;
    followed->centre = (ps_point){c[0].x + share * falling.x, c[0].y + share * falling.y};
}

ps_followed ps_query_place(const ps_query *query, int width, int height)
{
    ps_followed place = {.confidence = 1, (int32_t)query->kind, true};
    for (int k = 0; k < 4; k++) {
        const ps_point given = query->corners[k];
        place.corners[k] = query->relative ? (ps_point){given.x * (float)width - 0.5f,
                                                        given.y * (float)height - 0.5f}
                                           : given;
    }
    ps_followed_set_centre(&place);
    return place;
}

const char *ps_target_label(const ps_target_list *list, int id, char room[16])
{
    if (list->targets[id].name)
        return list->targets[id].name;
    (void)snprintf(room, 16, "%d", id);
    return room;
}

int ps_targets_check_labels(const ps_target_list *list, ps_error *error)
{
    char room[16];
    for (int id = 0; id < list->count; id++)
        if (!list->targets[id].name &&
            json_object_get(list->named, ps_target_label(list, id, room)))
            return PS_REFUSE(
                error, "target %d has no name, and so goes by its id, which is another's name", id);
    return PS_OK;
}

int ps_targets_check(const ps_target_list *list, const ps_query *query, int width, int height,
                     ps_error *error)
{
    const ps_point centre = ps_query_place(query, width, height).centre;
    if (centre.x >= -0.5f && centre.x <= (float)width - 0.5f && centre.y >= -0.5f &&
        centre.y <= (float)height - 0.5f)
        return PS_OK;
    ps_error_set(error, "the %s%s to follow, %g,%g, is outside frame %" PRId64 ", which is %dx%d",
                 query->kind == PS_POINT ? "" : "centre of a ", kind_names[query->kind], centre.x,
                 centre.y, query->frame, width, height);
    if (list && list->targets[query->target].name)
        ps_error_prefix(error, "'%s'", list->targets[query->target].name);
    return PS_USAGE;
}

int ps_followed_check(const ps_target_list *list, const ps_followed *followed, ps_error *error)
{
    for (int i = 0; i < list->count; i++) {
        const ps_followed *f = &followed[i];
        bool sound = f->kind == (int32_t)list->targets[i].first.kind && f->confidence >= 0 &&
                     f->confidence <= 1 && ps_length(f->centre) < MAX_DISTANCE;
        for (int k = 0; k < 4; k++)
            sound &= ps_length(f->corners[k]) < MAX_DISTANCE;
        if (!sound)
            return PS_FAIL(error, "the state of a followed target is out of range");
    }
    return PS_OK;
}
