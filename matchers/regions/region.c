/* A frame has two passes. Each region that was visible is sought where the picture's motion and its
 * own speed take it. Those that are missing then take turns, within a budget of looks that fail:
 * where they would be if they had gone on, where they would be if they had stopped, and anywhere.
 *
 * The less a guess owes to the last frame, the more chances there are of a false match, so the
 * more is taken from the log of its odds. A hidden region keeps its size, and learns nothing. */
#include "matchers/regions/region.h"

#include <string.h>

#include "core/blas.h"
#include "matchers/alignment/flow.h"
#include "matchers/limits.h"
#include "matchers/regions/box.h"
#include "matchers/regions/consensus.h"
#include "matchers/regions/finder.h"
#include "matchers/regions/plane.h"

enum {
    BUDGET = 4, /* of looks for regions that are not found, in a frame; the last turn may pass it */
    STILL_BUDGET = 128, /* in a photograph, which may be the only one of its kind */
    PAUSE = 3,          /* frames from one search of the whole picture to the next */
    ZOOMS = 4,
    TURNS = 12,
};

#define NEARBY_DOUBT 0.7f
#define POSSIBLE 0.1f /* and one that is less sure than this is not worth another look */
#define CUT_DOUBT 3.5f
#define DISTANCE_DOUBT 1.5f
#define MAX_DOUBT 4.f
#define WANDERING 0.3f     /* of a hidden region, in half sides a frame */
#define ZOOM_DISTANCE 10.f /* the half sides that a factor of e in size counts for */
#define LIKELY 0.25f       /* a less sure sighting is a worse guess than the last speed */
#define COVERED_STRETCH 1.1f
#define PLANE_COVER 0.03f
#define COVER 1.5f         /* of a box's half side */
#define KNOWN_SHARE 0.15f  /* of the first view, which then needs no other */
#define AMENDED_SHARE 0.5f /* likewise, to be sure where it lies under a user's corners */
#define SUREST 0.999f      /* only a user is surer */
#define SPEED_RATE 0.4f
#define SLOWING 0.95f /* of a hidden region, in each frame */

typedef struct {
    ps_region result;
    ps_patches patches;
    ps_box *box; /* NULL for a plane */
    ps_matrix3 pose;
    ps_matrix3 resting;         /* if only the picture has moved since it was last visible */
    ps_matrix3 framed;          /* if the camera has followed it since then */
    ps_matrix3 candidate;       /* the best sighting of its last turn, which was not good enough */
    float candidate_confidence; /* 0 if there was none */
    ps_point velocity;          /* against the picture */
    ps_point expected;          /* its centre in this frame, if it had stopped */
    int64_t seen, sought, searched; /* the last frames in which it was; the third is anywhere */
    unsigned attempts;              /* anywhere, since it was last visible */
    int order;                      /* among all */
    bool after_cut;                 /* there has been one since it was last visible */
    bool has_twin;
} entry;

struct ps_regions {
    ps_isa isa;
    ps_dense_net *net;
    ps_box_tools tools;
    ps_region_frame frame;
    ps_region_picture picture;
    ps_dense_maps *whole; /* of that picture */
    ps_size size;
    int64_t number; /* of the frame */
    ps_warp motion; /* of the picture */
    bool related;   /* to the last frame: there was no cut */
    int budget;

    entry **entries, **missing; /* the first are in the order of their births */
    int count;
    size_t capacity, missing_capacity;
};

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

static ps_point centre_of(const ps_matrix3 *pose)
{
    return ps_pose_middle(pose).centre;
}

static bool is_visible(const entry *e)
{
    return e->result.confidence >= 0.5f;
}

/* A hidden region is shown with the shape that it last had. */
static void report(const ps_regions *r, entry *e, const ps_matrix3 *pose, float confidence)
{
    e->pose = *pose;
    e->result.confidence = confidence;
    e->result.centre = centre_of(pose);
    if (is_visible(e))
        e->resting = e->framed = *pose;
    const ps_matrix3 shown =
        ps_pose_shifted(&e->framed, ps_point_minus(e->result.centre, centre_of(&e->framed)));
    ps_pose_corners(&shown, e->patches.half, e->result.corners);
    if (!is_visible(e))
        return;
    e->seen = r->number;
    e->attempts = 0;
    e->candidate_confidence = 0;
    e->has_twin = e->after_cut = false;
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
    report(r, e, &pose, 1);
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
    if (count > PS_MAX_REGIONS)
        return PS_REFUSE(error, "there may be at most %d boxes and planes", PS_MAX_REGIONS);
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
    report(r, e, &pose, ps_clampf(confidence, 0, 1));
    memcpy(e->result.corners, given, sizeof given);
    e->velocity = (ps_point){0, 0};
    return is_visible(e) ? learn_place(r, e, error) : PS_OK;
}

/* Of a sighting that does not follow from the last frame. It rises with the distance from where
 * the region could be, and with a change of size, and both matter less as time passes. */
static float doubt_of(const ps_regions *r, const entry *e, const ps_matrix3 *pose)
{
    if (e->after_cut)
        return CUT_DOUBT;
    const ps_warp was = ps_pose_middle(&e->framed), is = ps_pose_middle(pose);
    const float reach = 1 + WANDERING * (float)(r->number - e->seen),
                away = fminf(ps_apart(is.centre, centre_of(&e->pose)),
                             fminf(ps_apart(is.centre, was.centre),
                                   ps_apart(is.centre, centre_of(&e->resting)))) /
                       (ps_warp_scale(&was) * reach),
                zoom = ZOOM_DISTANCE * logf(ps_warp_scale(&is) / ps_warp_scale(&was)) / reach;
    return NEARBY_DOUBT + fminf(DISTANCE_DOUBT * log1pf(away * away + zoom * zoom), MAX_DOUBT);
}

static int look(ps_regions *r, const entry *e, ps_region_query query, ps_region_sighting *s,
                float *confidence, ps_error *error)
{
    query.picture = &r->picture;
    query.after_cut = e->after_cut;
    PS_TRY(e->box ? ps_box_look(e->box, r->tools, &e->patches, &query, s, error)
                  : ps_plane_look(&e->patches, &query, s, error));
    const bool possible = ps_pose_is_usable(&s->pose, e->patches.half) &&
                          (!e->box || ps_pyramid_holds(r->picture.grey, centre_of(&s->pose), -1));
    *confidence =
        possible ? SUREST / (1 + expf((query.last && !e->after_cut ? 0 : doubt_of(r, e, &s->pose)) -
                                      s->evidence))
                 : 0;
    return PS_OK;
}

static int accept(ps_regions *r, entry *e, const ps_region_sighting *s, float confidence,
                  ps_error *error)
{
    if (e->seen == r->number - 1 && r->frame.last) {
        const ps_point own = ps_point_minus(centre_of(&s->pose), e->expected);
        e->velocity = ps_point_plus(e->velocity,
                                    ps_point_times(ps_point_minus(own, e->velocity), SPEED_RATE));
    }
    report(r, e, &s->pose, confidence);
    return e->box ? ps_box_learn(e->box, r->tools, &e->patches, &r->picture, s, error)
                  : ps_plane_learn(&e->patches, &r->picture, s, error);
}

/* A pose that would become unusable stays as it is. */
static void move(const entry *e, ps_matrix3 *pose, ps_matrix3 to)
{
    if (ps_pose_is_usable(&to, e->patches.half))
        *pose = to;
}

/* The picture's zoom need not be the region's, so only its centre is carried along. */
static void predict(const ps_regions *r, entry *e)
{
    const ps_point centre = centre_of(&e->pose);
    ps_matrix3 pose = e->pose;
    e->velocity = ps_point_times(e->velocity, !r->frame.last ? 0 : is_visible(e) ? 1 : SLOWING);
    e->expected = ps_warp_point(&r->motion, centre);
    move(e, &pose,
         ps_pose_shifted(&pose, ps_point_plus(ps_point_minus(e->expected, centre), e->velocity)));
    move(e, &e->resting, ps_pose_moved(&e->resting, &r->motion));
    e->has_twin &= r->related;
    e->after_cut |= !r->related;
    report(r, e, &pose, 0);
}

static void note(entry *e, const ps_matrix3 *pose, float confidence)
{
    if (confidence > fmaxf(POSSIBLE, e->candidate_confidence)) {
        e->candidate = *pose;
        e->candidate_confidence = confidence;
    }
}

static int try_nearby(ps_regions *r, entry *e, ps_region_query query, ps_error *error)
{
    ps_region_sighting s;
    float confidence;
    PS_TRY(look(r, e, query, &s, &confidence, error));
    if (confidence >= 0.5f)
        return accept(r, e, &s, confidence, error);
    if (confidence > fmaxf(LIKELY, e->result.confidence))
        report(r, e, &s.pose, confidence);
    note(e, &s.pose, confidence);
    return PS_OK;
}

/* Every other attempt in a video is for the region as it was. */
static ps_likeness likeness_for(const ps_regions *r, const entry *e, unsigned attempt)
{
    static const float zooms[ZOOMS] = {0.7f, 1.4f, 0.5f, 2};
    const ps_view *views = e->patches.views;
    const unsigned kinds = PS_REGION_VIEWS + ZOOMS + (e->box && r->frame.last ? 0 : TURNS - 1),
                   kind = !r->frame.last ? attempt % kinds
                          : attempt % 2  ? 1 + attempt / 2 % (kinds - 1)
                                         : 0;
    ps_likeness l = {&views[PS_FIRST_VIEW], e->patches.half, .zoom = 1};
    if (!kind && views[PS_RECENT_VIEW].picture.grey)
        l.view = &views[PS_RECENT_VIEW];
    const ps_warp then = ps_pose_middle(&l.view->pose), now = ps_pose_middle(&e->framed);
    if (kind != 1)
        l.zoom = ps_warp_scale(&now) / ps_warp_scale(&then);
    if (kind >= PS_REGION_VIEWS + ZOOMS)
        l.turn = 2 * PS_PI * (float)(kind + 1 - PS_REGION_VIEWS - ZOOMS) / TURNS;
    else if (kind >= PS_REGION_VIEWS)
        l.zoom *= zooms[kind - PS_REGION_VIEWS];
    /* Only a corner of a plane may be in the picture. */
    if (!e->box && !kind && attempt / 2 % 5 && r->frame.last)
        l.part = ps_point_times(ps_corner_of(l.half, (int)(attempt / 2 % 5) - 1), 0.5f);
    return l;
}

/* What was already there while the region was visible elsewhere is another thing like it. */
static bool is_twin(const ps_regions *r, const entry *e, const ps_matrix3 *pose)
{
    if (!r->related || e->seen != r->number - 1)
        return false;
    const ps_warp there = ps_pose_middle(pose);
    const float radius = ps_warp_scale(&there);
    ps_point back =
        ps_point_minus(centre_of(&e->pose), ps_warp_point(&r->motion, centre_of(&e->pose)));
    return ps_flow(r->picture.grey, r->frame.last, there.centre, radius / PS_TEMPLATE_SIDE,
                   radius / 2, &back) > PS_FLOWED_SCORE &&
           ps_apart(ps_warp_point(&r->motion, ps_point_plus(there.centre, back)), e->expected) >
               radius;
}

static int try_anywhere(ps_regions *r, entry *e, ps_error *error)
{
    const ps_likeness likeness = likeness_for(r, e, e->attempts++);
    ps_matrix3 guesses[PS_MAX_GUESSES];
    PS_TRY(ps_guess_poses(&likeness, &r->picture, r->whole, r->tools.maps, guesses, error));
    e->searched = r->number;
    for (int k = 0; k < PS_MAX_GUESSES && !e->has_twin; k++) {
        ps_region_sighting s;
        float confidence;
        if (!ps_pose_is_usable(&guesses[k], e->patches.half))
            continue;
        PS_TRY(look(r, e, (ps_region_query){.guess = guesses[k]}, &s, &confidence, error));
        if (confidence >= 0.5f && !(e->has_twin = is_twin(r, e, &s.pose))) {
            PS_TRY(accept(r, e, &s, confidence, error));
            e->velocity = (ps_point){0, 0};
            return PS_OK;
        }
        note(e, &s.pose, e->has_twin ? 0 : confidence);
    }
    r->budget -= 1 + PS_MAX_GUESSES;
    return PS_OK;
}

static bool is_near_picture(const ps_regions *r, const entry *e, const ps_matrix3 *pose)
{
    const ps_warp middle = ps_pose_middle(pose);
    return ps_pyramid_holds(r->picture.grey, middle.centre,
                            -ps_warp_scale(&middle) * ps_length(e->patches.half));
}

/* Whether a look at one pose would also have found the other. */
static bool covers(const entry *e, const ps_matrix3 *pose, const ps_matrix3 *other)
{
    const ps_warp middle = ps_pose_middle(pose);
    const ps_warp second = ps_pose_middle(other), between = ps_warp_between(&middle, &second);
    return ps_warp_stretch(&between) < COVERED_STRETCH &&
           ps_apart(middle.centre, second.centre) <
               (e->box ? COVER : PLANE_COVER) * ps_warp_scale(&middle);
}

static int seek(ps_regions *r, entry *e, ps_error *error)
{
    const ps_matrix3 guesses[] = {e->pose, e->resting, e->framed, e->candidate};
    const int count = PS_COUNT(guesses) - (e->candidate_confidence == 0);
    const bool just_lost = e->seen == r->number - 1;
    e->sought = r->number;
    e->candidate_confidence *= (float)just_lost;
    for (int k = just_lost; k < count && !is_visible(e); k++) {
        bool fresh = is_near_picture(r, e, &guesses[k]);
        for (int before = 0; before < k; before++)
            fresh &= !covers(e, &guesses[before], &guesses[k]);
        if (!fresh)
            continue;
        PS_TRY(try_nearby(r, e, (ps_region_query){.guess = guesses[k]}, error));
        r->budget--;
    }
    if (r->related && !just_lost && r->number - e->searched < PAUSE)
        return PS_OK;
    for (int k = r->frame.last ? 1 : PS_REGION_VIEWS + ZOOMS + TURNS - 1;
         k > 0 && !is_visible(e) && !e->has_twin; k--)
        PS_TRY(try_anywhere(r, e, error));
    return PS_OK;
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
        const ps_point from = centre_of(&e->pose);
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

static int by_waiting(const void *a, const void *b)
{
    const entry *x = *(entry *const *)a, *y = *(entry *const *)b;
    return x->sought != y->sought ? (x->sought < y->sought ? -1 : 1) : x->order - y->order;
}

int ps_regions_step(ps_regions *r, const ps_region_frame *frame, ps_error *error)
{
    take_frame(r, frame);
    if (!r->count)
        return PS_OK;
    PS_TRY(take_picture(r, error));
    const ps_pyramid *last = r->frame.last;
    r->motion = ps_warp_upright((ps_point){0, 0}, 1);
    const int agreeing = last ? ps_picture_motion(last, frame->pyramid, &r->motion, error) : 0;
    PS_TRY(agreeing);
    r->related = agreeing || (last && ps_pictures_alike(last, frame->pyramid));
    int missing = 0;
    for (int i = 0; i < r->count; i++) {
        entry *e = r->entries[i];
        const ps_matrix3 before = e->pose;
        const bool held = is_visible(e);
        predict(r, e);
        if (held)
            PS_TRY(try_nearby(
                r, e, (ps_region_query){.guess = e->pose, .last = last, .last_pose = &before},
                error));
        if (!is_visible(e))
            (r->missing[missing++] = e)->order = i;
    }
    qsort(r->missing, (size_t)missing, sizeof(entry *), by_waiting);
    r->budget = last ? BUDGET : STILL_BUDGET;
    for (int i = 0; i < missing && r->budget > 0; i++) {
        const int budget = r->budget;
        PS_TRY(seek(r, r->missing[i], error));
        r->budget = is_visible(r->missing[i]) ? budget : r->budget;
    }
    return PS_OK;
}
