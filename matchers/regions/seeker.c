/* A frame has two passes. Each region that was visible is sought where the picture's motion and its
 * own speed take it. Those that are missing then take turns, within a budget: where they would be
 * if they had gone on, if they had stopped, or if the camera had followed them, and then anywhere.
 *
 * The less a guess owes to the last frame, the more chances there are of a false match, so the
 * more is taken from the log of its odds. A hidden region keeps its size, and learns nothing. */
#include "matchers/regions/seeker.h"

#include "matchers/alignment/flow.h"
#include "matchers/limits.h"
#include "matchers/regions/consensus.h"
#include "matchers/regions/finder.h"
#include "matchers/regions/plane.h"

enum {
    BUDGET = 4,         /* of looks in vain, in a frame; the last turn may pass it */
    STILL_BUDGET = 128, /* in a photograph, which may be the only one of its kind */
    PAUSE = 3,          /* frames from one search of the whole picture to the next */
    ZOOMS = 4,
    TURNS = 12,
};

#define NEARBY_DOUBT 0.7f
#define CUT_DOUBT 3.5f
#define DISTANCE_DOUBT 1.5f
#define MAX_DOUBT 4.f
#define WANDERING 0.3f     /* of a hidden region, in half sides a frame */
#define ZOOM_DISTANCE 10.f /* the half sides that a factor of e in size counts for */

#define SUREST 0.999f /* only a user is surer */
#define LIKELY 0.25f  /* a less sure sighting is a worse guess than the last speed */
#define POSSIBLE 0.1f /* and one that is less sure than this is not worth another look */

#define BOX_REACH 1.5f /* of a look, in half sides */
#define PLANE_REACH 0.03f
#define STRETCH_REACH 1.1f

#define SPEED_RATE 0.4f
#define SLOWING 0.95f    /* of a hidden region, in each frame */
#define SAME_SCENE 0.55f /* the score of the last frame's overview, if there was no cut */
#define SCENE_RETURNED 0.85f

typedef ps_region_entry entry;

static ps_point centre_of(const ps_matrix3 *pose)
{
    return ps_pose_middle(pose).centre;
}

void ps_region_report(const ps_regions *r, entry *e, const ps_matrix3 *pose, float confidence)
{
    e->pose = *pose;
    e->result.confidence = confidence;
    e->result.centre = centre_of(pose);
    if (ps_region_is_visible(e))
        e->resting = e->framed = *pose;
    const ps_matrix3 shown =
        ps_pose_shifted(&e->framed, ps_point_minus(e->result.centre, centre_of(&e->framed)));
    ps_pose_corners(&shown, e->patches.half, e->result.corners);
    if (!ps_region_is_visible(e))
        return;
    e->seen = r->number;
    e->attempts = 0;
    e->candidate_confidence = 0;
    e->has_twin = e->after_cut = false;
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

static int believe(ps_regions *r, entry *e, const ps_region_sighting *s, float confidence,
                   ps_error *error)
{
    if (e->seen == r->number - 1 && r->frame.last) {
        const ps_point own = ps_point_minus(centre_of(&s->pose), e->expected);
        e->velocity =
            ps_point_plus(e->velocity, ps_point_times(ps_point_minus(own, e->velocity),
                                                      SPEED_RATE * confidence * confidence));
    }
    ps_region_report(r, e, &s->pose, confidence);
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
    e->velocity = ps_point_times(e->velocity, !r->frame.last            ? 0
                                              : ps_region_is_visible(e) ? 1
                                                                        : SLOWING);
    e->expected = ps_warp_point(&r->motion, centre);
    move(e, &pose,
         ps_pose_shifted(&pose, ps_point_plus(ps_point_minus(e->expected, centre), e->velocity)));
    move(e, &e->resting, ps_pose_moved(&e->resting, &r->motion));
    e->has_twin &= r->related;
    if (!r->related && !e->after_cut)
        e->scene = r->overview;
    e->after_cut = (e->after_cut || !r->related) &&
                   !(ps_overview_score(&e->scene, r->picture.grey) > SCENE_RETURNED);
    ps_region_report(r, e, &pose, 0);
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
        return believe(r, e, &s, confidence, error);
    if (confidence > fmaxf(LIKELY, e->result.confidence))
        ps_region_report(r, e, &s.pose, confidence);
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
            PS_TRY(believe(r, e, &s, confidence, error));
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
static bool reaches(const entry *e, const ps_matrix3 *pose, const ps_matrix3 *other)
{
    const ps_warp middle = ps_pose_middle(pose);
    const ps_warp second = ps_pose_middle(other), between = ps_warp_between(&middle, &second);
    return ps_warp_stretch(&between) < STRETCH_REACH &&
           ps_apart(middle.centre, second.centre) <
               (e->box ? BOX_REACH : PLANE_REACH) * ps_warp_scale(&middle);
}

static int seek(ps_regions *r, entry *e, ps_error *error)
{
    const ps_matrix3 guesses[] = {e->pose, e->resting, e->framed, e->candidate};
    const int count = PS_COUNT(guesses) - (e->candidate_confidence == 0);
    const bool just_lost = e->seen == r->number - 1;
    e->sought = r->number;
    e->candidate_confidence *= (float)just_lost;
    for (int k = just_lost; k < count && !ps_region_is_visible(e); k++) {
        bool fresh = is_near_picture(r, e, &guesses[k]);
        for (int before = 0; before < k; before++)
            fresh &= !reaches(e, &guesses[before], &guesses[k]);
        if (!fresh)
            continue;
        PS_TRY(try_nearby(r, e, (ps_region_query){.guess = guesses[k]}, error));
        r->budget--;
    }
    if (r->related && !just_lost && r->number - e->searched < PAUSE)
        return PS_OK;
    for (int k = r->frame.last ? 1 : PS_REGION_VIEWS + ZOOMS + TURNS - 1;
         k > 0 && !ps_region_is_visible(e) && !e->has_twin; k--)
        PS_TRY(try_anywhere(r, e, error));
    return PS_OK;
}

static int by_waiting(const void *a, const void *b)
{
    const entry *x = *(entry *const *)a, *y = *(entry *const *)b;
    return x->sought != y->sought ? (x->sought < y->sought ? -1 : 1) : x->order - y->order;
}

int ps_regions_seek(ps_regions *r, ps_error *error)
{
    const ps_pyramid *last = r->frame.last;
    if (!last)
        r->motion = ps_warp_upright((ps_point){0, 0}, 1);
    const int agreeing = last ? ps_picture_motion(last, r->picture.grey, &r->motion, error) : 0;
    PS_TRY(agreeing);
    r->related =
        agreeing || (last && ps_overview_score(&r->overview, r->picture.grey) > SAME_SCENE);
    int missing = 0;
    for (int i = 0; i < r->count; i++) {
        entry *e = r->entries[i];
        const ps_matrix3 before = e->pose;
        const bool held = ps_region_is_visible(e);
        predict(r, e);
        if (held)
            PS_TRY(try_nearby(
                r, e, (ps_region_query){.guess = e->pose, .last = last, .last_pose = &before},
                error));
        if (!ps_region_is_visible(e))
            (r->missing[missing++] = e)->order = i;
    }
    qsort(r->missing, (size_t)missing, sizeof(entry *), by_waiting);
    r->budget = last ? BUDGET : STILL_BUDGET;
    for (int i = 0; i < missing && r->budget > 0; i++) {
        const int budget = r->budget;
        PS_TRY(seek(r, r->missing[i], error));
        r->budget = ps_region_is_visible(r->missing[i]) ? budget : r->budget;
    }
    return PS_OK;
}
