/* Keeps the search's points, frames and weights. passes.c does the finding. */
#include "matchers/dense/search.h"

#include "matchers/dense/passes.h"

static int open_weights(ps_dense_net **net, ps_inference **reader, const ps_dense_model *model,
                        ps_isa isa, ps_error *error)
{
    const ps_architecture *layers = &model->reader.architecture;
    if (!model->reader.parameters || layers->layers->in.channels != PS_EVIDENCE ||
        layers->dimension != PS_READINGS)
        return PS_FAIL(error, "the dense model needs a reader of %d inputs and %d outputs",
                       PS_EVIDENCE, PS_READINGS);
    PS_TRY(ps_dense_net_create(net, model, isa, error));
    return ps_inference_create(reader, &model->reader, isa, false, error);
}

int ps_dense_search_create(ps_dense_search **out, const ps_dense_model *model, ps_isa isa,
                           ps_error *error)
{
    ps_dense_search *search = ps_alloc(1, sizeof *search);
    if (!search)
        return PS_NO_MEMORY(error);
    search->isa = isa;
    search->scene = ps_warp_upright((ps_point){0, 0}, 1);
    PS_RETURN_NEW(out, search, ps_dense_search_destroy,
                  open_weights(&search->net, &search->seeker.reader, model, isa, error));
}

void ps_dense_search_destroy(ps_dense_search *search)
{
    if (!search)
        return;
    for (int i = 0; i < search->count; i++) {
        ps_dense_origin_release(&search->entries[i]->point.origin);
        free(search->entries[i]);
    }
    ps_dense_origin_release(&search->origin);
    ps_dense_maps_destroy(search->now.maps);
    ps_dense_maps_destroy(search->last.maps);
    ps_inference_destroy(search->seeker.reader);
    ps_dense_net_destroy(search->net);
    ps_point_grid_free(&search->grid);
    free(search->seeker.scores);
    free(search->rgb);
    free(search->entries);
    free(search->missing);
    free(search->neighbours);
    free(search);
}

void ps_dense_search_watch(ps_dense_search *search, ps_candidate_watcher *watcher, void *context)
{
    search->seeker.watcher = watcher;
    search->seeker.context = context;
}

static bool same_size(ps_size a, ps_size b)
{
    return a.width == b.width && a.height == b.height;
}

static int load(ps_dense_picture *picture, const ps_dense_net *net, ps_size size,
                const uint8_t *rgb, ps_error *error)
{
    if (!same_size(picture->size, size)) {
        ps_dense_maps *maps;
        PS_TRY(ps_dense_maps_create(&maps, net, size, error));
        ps_dense_maps_destroy(picture->maps);
        picture->maps = maps;
        picture->size = size;
    }
    ps_dense_maps_load(picture->maps, rgb);
    return PS_OK;
}

/* Makes the step's frame `now`, and what was that `last`. */
static int load_frame(ps_dense_search *search, ps_error *error)
{
    const ps_dense_frame *frame = &search->frame;
    if (search->loaded)
        return PS_OK;
    if (!frame->pyramid)
        return PS_FAIL(error, "the dense search has no frame yet");
    const ps_size full = {frame->pyramid->width, frame->pyramid->height},
                  size = ps_dense_size(full.width, full.height);
    const size_t pixels = (size_t)size.width * size.height,
                 stride = (size_t)ps_dense_stride(PS_DENSE_MIDDLE);
    if (!ps_grow(&search->rgb, &search->rgb_capacity, pixels, 3) ||
        !ps_grow(&search->seeker.scores, &search->score_capacity, pixels / stride / stride,
                 sizeof(float)))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_dense_reduce(&frame->colour, frame->channels, size, search->rgb, error));
    PS_TRY(load(&search->last, search->net, size, search->rgb, error));
    const ps_dense_picture last = search->now;
    search->now = (ps_dense_picture){search->last.maps, frame->pyramid, size, full};
    search->last = last;
    search->last.pyramid = frame->last;
    search->follows = frame->last && same_size(last.full, full);
    search->loaded = true;
    for (int i = 0; i < search->count && !same_size(last.full, full); i++)
        ps_dense_point_resize(&search->entries[i]->point, &search->last, &search->now);
    return PS_OK;
}

static void drop_removed(ps_dense_search *search)
{
    for (int i = 0; i < search->count; i++) {
        ps_dense_entry *e = search->entries[i];
        int left = 0;
        for (int k = 0; k < e->companion_count; k++)
            if (e->companions[k].entry->point.origin)
                e->companions[left++] = e->companions[k];
        e->companion_count = left;
    }
    int kept = 0;
    for (int i = 0; i < search->count; i++) {
        ps_dense_entry *e = search->entries[i];
        if (e->point.origin)
            search->entries[e->order = kept++] = e;
        else
            free(e);
    }
    search->count = kept;
}

int ps_dense_search_step(ps_dense_search *search, const ps_dense_frame *frame, ps_error *error)
{
    drop_removed(search);
    ps_dense_origin_release(&search->origin);
    search->frame = *frame;
    search->loaded = false;
    if (!search->count) {
        search->scene = ps_warp_upright((ps_point){0, 0}, 1);
        return PS_OK;
    }
    PS_TRY(load_frame(search, error));
    return ps_dense_passes(search, error);
}

ps_dense_maps *ps_dense_search_maps(ps_dense_search *search)
{
    return load_frame(search, &(ps_error){{0}}) ? NULL : search->now.maps;
}

static int check_position(ps_point position, ps_error *error)
{
    return fabsf(position.x) < 1e7f && fabsf(position.y) < 1e7f
               ? PS_OK
               : PS_REFUSE(error, "a point cannot be at %g, %g", position.x, position.y);
}

static int keep_frame(ps_dense_search *search, ps_error *error)
{
    PS_TRY(load_frame(search, error));
    return search->origin
               ? PS_OK
               : ps_dense_origin_create(&search->origin, search->now.maps, search->rgb, error);
}

static int add(ps_dense_search *search, ps_point position, bool helper, ps_dense_point **out,
               ps_error *error)
{
    PS_TRY(check_position(position, error));
    PS_TRY(keep_frame(search, error));
    ps_dense_entry *e = ps_alloc(1, sizeof *e);
    if (!e || !ps_grow(&search->entries, &search->capacity, (size_t)search->count + 1,
                       sizeof(ps_dense_entry *))) {
        free(e);
        return PS_NO_MEMORY(error);
    }
    search->entries[search->count++] = e;
    e->point.helper = helper;
    ps_dense_point_anchor(&e->point, &search->now, search->origin, position);
    *out = &e->point;
    return PS_OK;
}

int ps_dense_search_add(ps_dense_search *search, ps_point position, ps_dense_point **point,
                        ps_error *error)
{
    return add(search, position, false, point, error);
}

int ps_dense_search_add_helper(ps_dense_search *search, ps_point position, ps_dense_point **point,
                               ps_error *error)
{
    return add(search, position, true, point, error);
}

void ps_dense_search_remove(ps_dense_point *point)
{
    ps_dense_origin_release(&point->origin);
}

int ps_dense_search_place(ps_dense_search *search, ps_dense_point *point, ps_point position,
                          float confidence, ps_error *error)
{
    PS_TRY(check_position(position, error));
    if (confidence >= 1) {
        PS_TRY(keep_frame(search, error));
        ps_dense_point_anchor(point, &search->now, search->origin, position);
    } else {
        PS_TRY(load_frame(search, error));
        ps_dense_point_put(point, &search->now, position, fmaxf(confidence, 0));
    }
    return PS_OK;
}

static int by_origin(const void *a, const void *b)
{
    const uintptr_t x = (uintptr_t)(*(ps_dense_entry *const *)a)->point.origin,
                    y = (uintptr_t)(*(ps_dense_entry *const *)b)->point.origin;
    return (x > y) - (x < y);
}

/* A point as it is under other weights. */
typedef struct {
    ps_dense_origin *origin;
    ps_dense_view first;
} renewal;

/* Each frame of birth is run once. `renewals` is in the order of the entries. */
static int renew_births(ps_dense_search *search, const ps_dense_net *net, renewal *renewals,
                        ps_error *error)
{
    const size_t count = (size_t)search->count;
    if (!ps_grow(&search->missing, &search->missing_capacity, count, sizeof(ps_dense_entry *)))
        return PS_NO_MEMORY(error);
    ps_dense_entry **sorted = search->missing;
    for (size_t i = 0; i < count; i++)
        sorted[i] = search->entries[i];
    qsort(sorted, count, sizeof(ps_dense_entry *), by_origin);
    ps_dense_picture picture = {0};
    ps_dense_origin *origin = NULL;
    int status = PS_OK;
    for (size_t i = 0; i < count; i++) {
        const ps_dense_point *point = &sorted[i]->point;
        if (!i || point->origin != sorted[i - 1]->point.origin) {
            ps_dense_origin_release(&origin);
            if ((status = load(&picture, net, point->origin->size, point->origin->rgb, error)) ||
                (status = ps_dense_origin_create(&origin, picture.maps, point->origin->rgb, error)))
                break;
        }
        renewal *r = &renewals[sorted[i]->order];
        r->origin = ps_dense_origin_join(origin, picture.maps, point);
        ps_dense_view_read(&r->first, picture.maps, point->birthplace);
    }
    ps_dense_origin_release(&origin);
    ps_dense_maps_destroy(picture.maps);
    return status;
}

#define SWAP(type, a, b)                                                                           \
    do {                                                                                           \
        type swapped = (a);                                                                        \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

int ps_dense_search_adopt(ps_dense_search *search, const ps_dense_model *model, ps_error *error)
{
    drop_removed(search);
    /* All that can fail is made first, and what it replaces is then freed in its stead. */
    ps_dense_net *net = NULL;
    ps_inference *reader = NULL;
    ps_dense_picture now = search->now, last = {0};
    now.maps = NULL;
    now.size = last.size;
    renewal *renewals = ps_alloc((size_t)search->count + 1, sizeof *renewals);
    int status =
        renewals ? open_weights(&net, &reader, model, search->isa, error) : PS_NO_MEMORY(error);
    if (!status && search->now.maps && search->loaded)
        status = load(&now, net, search->now.size, search->rgb, error);
    if (!status && search->count)
        status = search->loaded ? renew_births(search, net, renewals, error)
                                : PS_FAIL(error, "the dense search's last step has failed");
    if (!status) {
        SWAP(ps_dense_net *, net, search->net);
        SWAP(ps_inference *, reader, search->seeker.reader);
        SWAP(ps_dense_picture, now, search->now);
        SWAP(ps_dense_picture, last, search->last);
        ps_dense_origin_release(&search->origin);
    }
    for (int i = 0; renewals && i < search->count; i++) {
        ps_dense_point *point = &search->entries[i]->point;
        if (!status) {
            SWAP(ps_dense_origin *, renewals[i].origin, point->origin);
            ps_dense_point_renew(point, &renewals[i].first, search->now.maps);
        }
        ps_dense_origin_release(&renewals[i].origin);
    }
    free(renewals);
    ps_dense_maps_destroy(now.maps);
    ps_dense_maps_destroy(last.maps);
    ps_inference_destroy(reader);
    ps_dense_net_destroy(net);
    return status;
}
