#include "matchers/targets/follower.h"

#include "matchers/limits.h"
#include "matchers/targets/flanks.h"

enum { MOST_FLANKED = 1000 }; /* points; flanks would double the memory of a large grid */

#define POINT_SPACING 2.f       /* pixels between the samples that check a point's matches */
#define MATCHED_CONFIDENCE 0.9f /* of a place that matches predict and alignment confirms */

/* Both are NULL until the target has started. */
typedef struct {
    ps_dense_point *point;
    const ps_region *region;
    ps_flanks *flanks; /* of a point; may be NULL */
    ps_followed last;  /* in the frame before */
} followed_target;

struct ps_follower {
    const ps_target_list *list;
    const ps_dense_model *model;
    ps_isa isa;
    ps_regions *regions; /* NULL until there is one */
    ps_region_frame frame;
    followed_target *targets;
    ps_followed *states;
    int count;
    size_t capacity, states_capacity;
};

int ps_follower_create(ps_follower **follower, const ps_target_list *list,
                       const ps_dense_model *model, ps_isa isa, ps_error *error)
{
    PS_ALLOC(*follower, 1, error);
    **follower = (ps_follower){list, model, .isa = isa};
    return PS_OK;
}

void ps_follower_destroy(ps_follower *f)
{
    if (!f)
        return;
    ps_regions_destroy(f->regions);
    for (int id = 0; id < f->count; id++)
        free(f->targets[id].flanks);
    free(f->targets);
    free(f->states);
    free(f);
}

static void report(ps_follower *f, int id)
{
    const followed_target *t = &f->targets[id];
    ps_followed *state = &f->states[id];
    *state = ps_query_place(&f->list->targets[id].first, f->frame.pyramid->width,
                            f->frame.pyramid->height);
    state->confidence = 0;
    if (!(state->started = t->point || t->region))
        return;
    for (int k = 0; k < 4; k++)
        state->corners[k] = t->point ? t->point->position : t->region->corners[k];
    state->centre = t->point ? t->point->position : t->region->centre;
    /* Rounded here, so that what is printed agrees with what is called visible. */
    state->confidence =
        floorf(1000 * (t->point ? t->point->confidence : t->region->confidence)) / 1000;
}

static int start(ps_follower *f, followed_target *t, const ps_followed *place, ps_error *error)
{
    if (place->kind == PS_POINT)
        return ps_dense_search_add(f->frame.search, place->centre, &t->point, error);
    if (!f->regions) {
        PS_TRY(ps_regions_create(&f->regions, f->model, f->isa, error));
        PS_TRY(ps_regions_step(f->regions, &f->frame, error));
    }
    return ps_regions_add(f->regions, place->kind == PS_BOX ? PS_REGION_BOX : PS_REGION_PLANE,
                          place->corners, &t->region, error);
}

static int put(ps_follower *f, int id, const ps_followed *place, ps_error *error)
{
    followed_target *t = &f->targets[id];
    PS_TRY(t->point ? ps_dense_search_place(f->frame.search, t->point, place->centre,
                                            place->confidence, error)
           : t->region
               ? ps_regions_place(f->regions, t->region, place->corners, place->confidence, error)
               : start(f, t, place, error));
    report(f, id);
    return PS_OK;
}

static int cut_flanks(ps_follower *f, int id, ps_error *error)
{
    followed_target *t = &f->targets[id];
    if (!t->point || id >= MOST_FLANKED)
        return PS_OK;
    if (!t->flanks && !(t->flanks = ps_alloc(1, sizeof *t->flanks)))
        return PS_NO_MEMORY(error);
    ps_flanks_cut(t->flanks, t->point, f->frame.pyramid);
    return PS_OK;
}

static void place_by_flanks(ps_follower *f, int id)
{
    ps_followed *state = &f->states[id];
    ps_flanks_place(f->targets[id].flanks, f->targets[id].point, f->frame.pyramid, &state->centre,
                    &state->confidence);
    for (int k = 0; k < 4; k++)
        state->corners[k] = state->centre;
}

static int take_up_list(ps_follower *f, ps_error *error)
{
    const size_t count = (size_t)f->list->count;
    PS_GROW(f->targets, f->capacity, count, error);
    PS_GROW(f->states, f->states_capacity, count, error);
    for (; f->count < f->list->count; f->count++) {
        f->targets[f->count] = (followed_target){0};
        f->states[f->count] = (ps_followed){0};
    }
    return PS_OK;
}

int ps_follower_step(ps_follower *f, int64_t number, const ps_region_frame *frame, ps_error *error)
{
    f->frame = *frame;
    PS_TRY(take_up_list(f, error));
    if (f->regions)
        PS_TRY(ps_regions_step(f->regions, frame, error));
    for (int id = 0; id < f->count; id++) {
        f->targets[id].last = f->states[id];
        report(f, id);
        if (f->targets[id].point && f->targets[id].flanks)
            place_by_flanks(f, id);
    }
    const ps_query *queries;
    const int count = ps_targets_queries(f->list, number, &queries), width = frame->pyramid->width,
              height = frame->pyramid->height;
    for (int k = 0; k < count; k++) {
        const ps_followed place = ps_query_place(&queries[k], width, height);
        PS_TRY(ps_targets_check(f->list, &queries[k], width, height, error));
        PS_TRY(put(f, queries[k].target, &place, error));
        PS_TRY(cut_flanks(f, queries[k].target, error));
        f->states[queries[k].target] = place;
    }
    return PS_OK;
}

/* `place` is the target's in the picture from which the matches come. */
static int follow_matches(ps_follower *f, int id, ps_followed place, const ps_pyramid *then,
                          ps_field *matches, ps_error *error)
{
    const float size = ps_apart(place.corners[0], place.corners[2]);
    const ps_warp there = ps_warp_upright(
        place.centre, fmaxf(POINT_SPACING * then->pixel, size / (1.5f * PS_TEMPLATE_SIDE)));
    ps_warp map;
    ps_template template;
    if (f->states[id].confidence == 1 || !matches->count ||
        ps_field_predict(matches, place.centre, &map) >
            size + 2 * PS_NEIGHBOUR_PIXELS * then->pixel ||
        !ps_template_cut(&template, then, &there, PS_AFFINE))
        return PS_OK;
    ps_warp here = ps_warp_after(&map, &there);
    if (ps_align(&template, f->frame.pyramid, &here, 8) < PS_PREDICTED_SCORE ||
        ps_apart(here.centre, map.centre) > 2 * PS_ALIGNMENT_REACH * ps_warp_scale(&here))
        return PS_OK;
    map = ps_warp_between(&there, &here);
    for (int k = 0; k < 4; k++)
        place.corners[k] = ps_warp_point(&map, ps_point_minus(place.corners[k], place.centre));
    place.centre = here.centre;
    place.confidence = MATCHED_CONFIDENCE;
    const int status = put(f, id, &place, error);
    return status == PS_USAGE ? PS_OK : status; /* a region may have been mapped out of shape */
}

int ps_follower_use_last(ps_follower *f, const ps_pyramid *last, ps_field *matches, ps_error *error)
{
    for (int id = 0; id < f->count; id++)
        if (ps_is_visible(&f->targets[id].last))
            PS_TRY(follow_matches(f, id, f->targets[id].last, last, matches, error));
    return PS_OK;
}

int ps_follower_use_first(ps_follower *f, int64_t number, const ps_pyramid *first,
                          ps_field *matches, ps_error *error)
{
    const ps_query *queries;
    for (int k = 0, count = ps_targets_queries(f->list, number, &queries); k < count; k++)
        if (f->states[queries[k].target].started && !ps_is_visible(&f->states[queries[k].target]))
            PS_TRY(follow_matches(f, queries[k].target,
                                  ps_query_place(&queries[k], first->width, first->height), first,
                                  matches, error));
    return PS_OK;
}

int ps_follower_resume(ps_follower *f, const ps_followed *states, bool exactly, ps_error *error)
{
    for (int id = 0; id < f->count; id++) {
        ps_followed place = states[id];
        const bool known = f->targets[id].point || f->targets[id].region;
        place.confidence = exactly ? fminf(place.confidence, 0.999f) : 0; /* 1 is a correction */
        /* A region that cannot be put there is found by its search. */
        if (place.started && (known || ps_is_visible(&place)) &&
            put(f, id, &place, error) == PS_FAILED)
            return PS_FAILED;
        if (f->targets[id].point && f->targets[id].flanks)
            ps_flanks_resume(f->targets[id].flanks, f->targets[id].point);
    }
    return PS_OK;
}

const ps_followed *ps_follower_states(const ps_follower *f)
{
    return f->states;
}

int ps_follower_adopt(ps_follower *f, const ps_dense_model *model, ps_error *error)
{
    if (f->regions)
        PS_TRY(ps_regions_adopt(f->regions, model, error));
    f->model = model;
    return PS_OK;
}
