#include "matchers/regions/region.h"

#include <string.h>

#include "core/blas.h"
#include "matchers/regions/consensus.h"
#include "matchers/regions/seeker.h"

#define KNOWN_SHARE 0.15f  /* of the first view, which then needs no other */
#define AMENDED_SHARE 0.5f /* likewise, to be sure where it lies under a user's corners */

typedef ps_region_entry entry;

int ps_regions_adopt(ps_regions *r, const ps_dense_model *model, ps_error *error)
{
    ps_dense_net *net;
    ps_dense_maps *maps;
    PS_TRY(ps_dense_net_create(&net, model, r->isa, error));
    const int status =
        ps_dense_maps_create(&maps, net, (ps_size){PS_WINDOW_SIDE, PS_WINDOW_SIDE}, error);
    if (status) {
        ps_dense_net_destroy(net);
        return status;
    }
    ps_dense_maps_destroy(r->tools.maps);
    ps_dense_net_destroy(r->net);
    r->net = net;
    r->tools.maps = maps;
    for (int i = 0; i < r->count; i++)
        if (r->entries[i]->box)
            ps_box_relearn(r->entries[i]->box, r->tools, &r->entries[i]->patches);
    return PS_OK;
}

int ps_regions_create(ps_regions **out, const ps_dense_model *model, ps_isa isa, ps_error *error)
{
    ps_regions *r = ps_alloc(1, sizeof *r);
    if (!r)
        return PS_NO_MEMORY(error);
    r->isa = isa;
    r->motion = ps_warp_upright((ps_point){0, 0}, 1);
    PS_RETURN_NEW(out, r, ps_regions_destroy, ps_regions_adopt(r, model, error));
}

static void destroy_entry(entry *e)
{
    ps_patches_free(&e->patches);
    free(e->box);
    free(e);
}

void ps_regions_destroy(ps_regions *r)
{
    if (!r)
        return;
    for (int i = 0; i < r->count; i++)
        destroy_entry(r->entries[i]);
    ps_dense_maps_destroy(r->tools.maps);
    ps_dense_net_destroy(r->net);
    free(r->tools.room);
    free(r->entries);
    free(r->missing);
    free(r);
}

static int index_of(const ps_regions *r, const ps_region *region)
{
    int i = 0;
    while (&r->entries[i]->result != region)
        i++;
    return i;
}

void ps_regions_remove(ps_regions *r, const ps_region *region)
{
    const int i = index_of(r, region);
    destroy_entry(r->entries[i]);
    memmove(r->entries + i, r->entries + i + 1, sizeof(entry *) * (size_t)(--r->count - i));
}

/* The search reads the frame's colours only when it is asked. */
static int take_picture(ps_regions *r, ps_error *error)
{
    if (!(r->whole = ps_dense_search_maps(r->frame.search)))
        return PS_NO_MEMORY(error);
    const ps_image colour = ps_dense_maps_picture(r->whole);
    const ps_size reduced = {colour.width, colour.height};
    r->picture = (ps_region_picture){r->frame.pyramid,
                                     colour,
                                     {ps_point_resized((ps_point){0, 0}, r->size, reduced),
                                      {(float)reduced.width / (float)r->size.width, 0},
                                      {0, (float)reduced.height / (float)r->size.height}}};
    return PS_OK;
}

static int check_corners(const ps_point corners[4], ps_error *error)
{
    return ps_corners_are_sound(corners)
               ? PS_OK
               : PS_REFUSE(error, "the corners must go clockwise round a convex shape");
}

static int start(ps_regions *r, entry *e, ps_region_kind kind, const ps_point corners[4],
                 ps_error *error)
{
    const ps_point half = ps_half_of_corners(corners);
    const ps_matrix3 pose = ps_pose_of_corners(corners, half);
    PS_TRY(ps_patches_start(&e->patches, kind == PS_REGION_PLANE, &r->picture, &pose, half, error));
    ps_region_report(r, e, &pose, 1);
    memcpy(e->result.corners, corners, sizeof e->result.corners);
    if (kind == PS_REGION_PLANE)
        return PS_OK;
    if (!(r->tools.room = r->tools.room ? r->tools.room : ps_box_room_create()) ||
        !(e->box = ps_box_create()))
        return PS_NO_MEMORY(error);
    ps_box_start(e->box, r->tools, &e->patches);
    return PS_OK;
}

int ps_regions_add(ps_regions *r, ps_region_kind kind, const ps_point corners[4],
                   const ps_region **region, ps_error *error)
{
    const size_t count = (size_t)r->count + 1;
    PS_TRY(check_corners(corners, error));
    PS_TRY(take_picture(r, error));
    PS_TRY(ps_blas_prepare(1, error));
    entry *e = NULL;
    if (!ps_grow(&r->entries, &r->capacity, count, sizeof(entry *)) ||
        !ps_grow(&r->missing, &r->missing_capacity, count, sizeof(entry *)) ||
        !(e = ps_alloc(1, sizeof *e)))
        return PS_NO_MEMORY(error);
    const int status = start(r, e, kind, corners, error);
    if (status)
        destroy_entry(e);
    else
        *region = &(r->entries[r->count++] = e)->result;
    return status;
}

/* A user's corners also mend the first view, or it would take the region back. A resumed region
 * learns only if it must, since the frame may show something in front of it. */
static int learn_place(ps_regions *r, entry *e, ps_error *error)
{
    ps_patches *patches = &e->patches;
    const bool corrected = e->result.confidence == 1;
    ps_patch_fit fit;
    ps_matrix3 guess = e->pose;
    ps_patches_forget(patches);
    if (corrected)
        PS_TRY(ps_patches_approach(patches, r->picture.grey, &guess, error));
    PS_TRY(ps_patches_fit(patches, r->picture.grey, &guess, &fit, error));
    const bool known = fit.share > (corrected ? AMENDED_SHARE : KNOWN_SHARE);
    if (!corrected && (known || e->result.confidence < PS_CLEAR_CONFIDENCE)) {
        memcpy(patches->agreed, fit.agrees, sizeof fit.agrees);
        if (e->box)
            ps_box_resume(e->box);
        return PS_OK;
    }
    if (known)
        ps_patches_amend(patches, PS_FIRST_VIEW, &fit.pose, &e->pose);
    PS_TRY(ps_patches_renew(patches, &r->picture, &e->pose, NULL, error));
    if (e->box)
        ps_box_start(e->box, r->tools, patches);
    return PS_OK;
}

int ps_regions_place(ps_regions *r, const ps_region *region, const ps_point corners[4],
                     float confidence, ps_error *error)
{
    PS_TRY(check_corners(corners, error));
    PS_TRY(take_picture(r, error));
    entry *e = r->entries[index_of(r, region)];
    const ps_matrix3 pose = e->resting = e->framed = ps_pose_of_corners(corners, e->patches.half);
    ps_point given[4]; /* they may be the region's own */
    memcpy(given, corners, sizeof given);
    ps_region_report(r, e, &pose, ps_clampf(confidence, 0, 1));
    memcpy(e->result.corners, given, sizeof given);
    e->velocity = (ps_point){0, 0};
    return ps_region_is_visible(e) ? learn_place(r, e, error) : PS_OK;
}

static void take_frame(ps_regions *r, const ps_region_frame *frame)
{
    const ps_size size = {frame->pyramid->width, frame->pyramid->height};
    r->frame = *frame;
    r->number++;
    const bool resized = size.width != r->size.width || size.height != r->size.height;
    for (int i = 0; resized && i < r->count; i++) {
        /* Most likely it is the same view at another resolution. */
        entry *e = r->entries[i];
        const float k = sqrtf((float)size.width / (float)r->size.width * (float)size.height /
                              (float)r->size.height);
        const ps_point from = ps_pose_middle(&e->pose).centre;
        const ps_warp map = ps_warp_upright(
            ps_point_minus(ps_point_resized(from, r->size, size), ps_point_times(from, k)), k);
        const ps_matrix3 pose = ps_pose_moved(&e->pose, &map);
        /* One that becomes too small to use is right again when the size returns. */
        if (k < 1 || ps_pose_is_usable(&pose, e->patches.half)) {
            e->pose = pose;
            e->framed = ps_pose_moved(&e->framed, &map);
        }
        e->resting = e->pose;
    }
    r->frame.last = resized ? NULL : frame->last;
    r->size = size;
}

int ps_regions_step(ps_regions *r, const ps_region_frame *frame, ps_error *error)
{
    take_frame(r, frame);
    if (r->count) {
        PS_TRY(take_picture(r, error));
        PS_TRY(ps_regions_seek(r, error));
    }
    ps_overview_cut(&r->overview, frame->pyramid);
    return PS_OK;
}
