/* A frame's keypoints are the tracks that could be aligned into it, filled up with new detections.
 *
 *  1. In video, tracks are followed from the previous frame (motion.c). If most are lost, and for a
 *     photograph, the descriptor supplies the guesses (alignment/growth.c).
 *  2. Lost tracks are carried along, and looked for (recovery.c, any_point.c).
 *  3. At fixed intervals, and when too few tracks are left, the frame is a keyframe: detections
 *     that no track lies on find lost tracks again, or start new ones.
 *
 * With an anchor, each keyframe is matched with that too, and geometry applies between it and the
 * frame. Between neighbouring frames only the neighbours then judge, since the anchor may show a
 * thing that moves. */
#include "matchers/tracking/aligner.h"

#include "matchers/alignment/growth.h"
#include "matchers/limits.h"
#include "matchers/tracking/any_point.h"
#include "matchers/tracking/motion.h"

/* A regular keyframe detects one of the budget in this many, at least, to find lost tracks by. */
enum { GAP_SHARE = 5 };

/* Seeds are first sought in a sample of up to a quarter of the detections; a third must match. */
enum { SAMPLE_SHARE = 4, MATCHED_SHARE = 3 };

#define JUMP_SHARE 0.5f    /* with fewer of the tracks followed, the descriptor is asked */
#define CHANCE_SHARE 0.08f /* fewer than this may align by chance, even across a cut */
#define TWIN_PIXELS 1.5f   /* between two tracks of one point */
#define MAX_CLEARANCE 5.2f /* pixels; two of the widest samples */
#define SAME_TURN 0.5f     /* radians between a track and a detection of the same point */

void ps_aligner_free(ps_aligner *a)
{
    ps_hard_matcher_destroy(a->hard_matcher);
    ps_recovery_free(&a->recovery);
    ps_field_free(&a->moving);
    ps_field_free(&a->from_anchor);
    ps_held_features_free(&a->gathered);
    ps_point_grid_free(&a->grid);
    ps_bytes_free(&a->in_view);
    ps_bytes_free(&a->overlays);
}

static int find_candidates(const ps_step *s, const ps_features *first,
                           const ps_held_features *among, ps_growth *job, ps_error *error)
{
    const ps_features second = ps_features_lend(among);
    job->second = (ps_view){s->pyramid, second.keypoints, second.count};
    return job->candidate_count =
               ps_match_descriptors(s->matcher, first, &second, &job->candidates, error);
}

/* Between like views growth needs few seeds, and describing is dear. If few of the sample match, a
 * whole surface may have no seed, so it then adds no link. The field must be empty. */
static int grow_from_sample(const ps_step *s, const ps_features *first, ps_growth job,
                            ps_field *field, ps_geometry *geometry, ps_error *error)
{
    ps_detections *d = s->detections;
    PS_TRY(ps_detections_sample(d, d->features.count / SAMPLE_SHARE, error));
    PS_TRY(find_candidates(s, first, &d->sample, &job, error));
    job.least_found = PS_MAX(d->sample.count / MATCHED_SHARE, job.config.min_inliers);
    return job.candidate_count < job.least_found ? PS_OK
                                                 : ps_grow_matches(&job, field, geometry, error);
}

/* Adds to a field from a reference what the descriptor and growth can find. The anchor keeps the
 * descriptors that it had, and the previous frame has those of its tracks. */
static int grow_from(ps_aligner *a, const ps_step *s, const ps_reference *reference,
                     const ps_matcher_config *config, ps_field *field, ps_geometry *geometry,
                     ps_error *error)
{
    PS_TRY(ps_detections_find(s->detections, error));
    if (reference != s->anchor)
        PS_TRY(ps_store_gather(s->store, reference->tracks, reference->features.count, &a->gathered,
                               error));
    const ps_features first =
        ps_features_lend(reference == s->anchor ? &reference->features : &a->gathered);
    ps_growth job = {ps_reference_view(reference), .config = *config, .seed = s->seed};
    if (!field->count) {
        PS_TRY(grow_from_sample(s, &first, job, field, geometry, error));
        if (field->count)
            return PS_OK;
    }
    PS_TRY(ps_detections_describe(s->detections, error));
    PS_TRY(find_candidates(s, &first, &s->detections->features, &job, error));
    PS_TRY(ps_grow_matches(&job, field, geometry, error));
    if (!a->hard_matcher || !s->frame->still || (s->anchor && reference != s->anchor))
        return PS_OK;
    const ps_hard_pair pair = {job,
                               {reference->features.frame, s->frame->number},
                               s->detections->describer,
                               s->detections->ranking,
                               s->frame->mask};
    return ps_match_hard_pair(a->hard_matcher, &pair, field, geometry, error);
}

/* Sees a track of a reference where a link has it. */
static void apply_link(const ps_step *s, const ps_reference *reference, const ps_link *link)
{
    ps_track *track = reference->tracks[link->index];
    track->has_velocity = reference == s->previous;
    track->velocity =
        track->has_velocity ? ps_point_minus(link->to.centre, link->from) : (ps_point){0};
    track->how_found = link->tracked ? PS_TRACKED : link->grown ? PS_GROWN : PS_MATCHED;
    if (link->tracked) {
        const ps_warp warp = ps_warp_after(&link->to, &track->warp);
        ps_track_see(track, s->pyramid, &warp, link->score);
        return;
    }
    /* In a video the track keeps its own template, if that still aligns where it was found. */
    const ps_warp then = ps_warp_of(&reference->features.keypoints[link->index]),
                  shape = ps_warp_after(&link->to, &then);
    ps_warp warp = ps_track_warp_on(track, &shape);
    const ps_keypoint key = ps_track_keypoint(track, &warp);
    if (!s->frame->still &&
        ps_track_align(track, s->pyramid, &warp, 1, PS_UNCHANGED_SCORE) >= PS_UNCHANGED_SCORE)
        ps_track_see(track, s->pyramid, &warp, link->score);
    else
        ps_track_move(track, s->pyramid, &key, link->score);
    track->score = link->score;
}

/* The tracks of an overlay end, or they would be found again in the next frame. Their spots are
 * noted, so that the keyframes which replace them do not start them anew. Returns how many. */
static int end_overlays(ps_aligner *a, const ps_step *s, ps_error *error)
{
    const ps_view previous = ps_reference_view(s->previous);
    const int linked = s->motion->count;
    for (int k = 0; k < linked; k++)
        s->previous->tracks[s->motion->links[k].index]->ended = true;
    PS_TRY(ps_drop_overlays(s->motion, &previous, s->config.tolerance, error));
    for (int k = 0; k < s->motion->count; k++)
        s->previous->tracks[s->motion->links[k].index]->ended = false;
    for (int i = 0; linked > s->motion->count && i < previous.count; i++)
        if (s->previous->tracks[i]->ended)
            ps_bytes_append(&a->overlays, &s->previous->tracks[i]->warp.centre, sizeof(ps_point));
    PS_TRY(ps_bytes_status(&a->overlays, error));
    return linked - s->motion->count;
}

/* A link that does not fit the geometry is either on a thing that moves, or has been dragged off
 * its point by one. On such a thing its patch keeps its look, and its neighbours have gone with it.
 */
static bool moves_by_itself(ps_field *motion, const ps_link *link, float tolerance)
{
    if (link->kept || link->score < PS_UNCHANGED_SCORE)
        return false;
    const int count = ps_point_grid_nearest(&motion->grid, link->from, PS_NEIGHBOURS);
    int along = 0;
    for (int k = 0; k < count; k++) {
        const ps_link *other = &motion->links[motion->grid.found[k]];
        along += !other->kept && ps_links_agree(link, other, tolerance);
    }
    return along >= PS_SUPPORTERS;
}

/* Keeps the links that fit the geometry. Under `auto`, those of things that move by themselves are
 * set aside. */
static int fit_motion(ps_aligner *a, ps_step *s, const ps_matcher_config *config, ps_error *error)
{
    ps_field *motion = s->motion;
    if ((float)motion->count < CHANCE_SHARE * (float)s->previous->features.count)
        motion->count = 0;
    PS_TRY(ps_field_fit(motion, config, s->seed, &s->geometry, error));
    PS_TRY(ps_field_reserve(&a->moving, motion->count, error));
    for (int k = 0; config->geometry == PS_GEOMETRY_AUTO && k < motion->count; k++)
        if (moves_by_itself(motion, &motion->links[k], config->tolerance))
            a->moving.links[a->moving.count++] = motion->links[k];
    return ps_field_thin(motion, error);
}

static int follow_previous(ps_aligner *a, ps_step *s, ps_error *error)
{
    const ps_reference *previous = s->previous;
    ps_field *motion = s->motion;
    const ps_matcher_config config = s->anchor ? ps_without_geometry(s->config) : s->config;
    const int count = previous ? previous->features.count : 0;
    int fixed = 0;
    a->moving.count = 0;
    if (!count)
        return ps_carry_tracks(&a->recovery, s, error);
    if (!s->frame->still && previous->pyramid->width == s->pyramid->width &&
        previous->pyramid->height == s->pyramid->height) {
        PS_TRY(ps_measure_motion(s, error));
        PS_TRY(fixed = end_overlays(a, s, error));
        PS_TRY(fit_motion(a, s, &config, error));
    }
    if ((float)(motion->count + a->moving.count) < JUMP_SHARE * (float)(count - fixed) ||
        !motion->count)
        PS_TRY(grow_from(a, s, previous, &config, motion, &s->geometry, error));
    /* The others are carried first, since a track that is seen may renew what carrying changes. */
    for (int k = 0; k < motion->count; k++)
        previous->tracks[motion->links[k].index]->visible = true;
    for (ps_link *link = a->moving.links; link < a->moving.links + a->moving.count; link++) {
        link->kept = !previous->tracks[link->index]->visible; /* growth may have linked it */
        previous->tracks[link->index]->visible = true;
    }
    PS_TRY(ps_carry_tracks(&a->recovery, s, error));
    for (int k = 0; k < motion->count; k++) {
        ps_track_prefetch(previous->tracks[motion->links[PS_MIN(k + 2, motion->count - 1)].index]);
        apply_link(s, previous, &motion->links[k]);
    }
    for (const ps_link *link = a->moving.links; link < a->moving.links + a->moving.count; link++)
        if (link->kept) {
            apply_link(s, previous, link);
            previous->tracks[link->index]->how_found = PS_MOVING;
        }
    return PS_OK;
}

/* Links the anchor's keypoints to those of its tracks that are in view. */
static int link_anchor(ps_aligner *a, const ps_step *s, ps_error *error)
{
    const ps_held_features *anchor = &s->anchor->features;
    ps_field *field = &a->from_anchor;
    PS_TRY(ps_field_reserve(field, anchor->count, error));
    field->count = 0;
    for (int i = 0; i < anchor->count; i++) {
        const ps_track *track = s->anchor->tracks[i];
        const ps_warp then = ps_warp_of(&anchor->keypoints[i]), now = ps_warp_of(&track->key);
        if (track->visible)
            field->links[field->count++] = ps_link_between(&then, &now, track->score, i);
    }
    return ps_field_index(field, error);
}

static int match_anchor(ps_aligner *a, const ps_step *s, ps_error *error)
{
    ps_field *field = &a->from_anchor;
    ps_geometry geometry;
    PS_TRY(link_anchor(a, s, error));
    /* A photograph is aligned with the anchor itself, and not by way of the last one. */
    if (s->frame->still)
        field->count = 0;
    PS_TRY(grow_from(a, s, s->anchor, &s->config, field, &geometry, error));
    for (const ps_link *link = field->links; link < field->links + field->count; link++)
        if (!link->tracked)
            apply_link(s, s->anchor, link);
    return PS_OK;
}

typedef struct {
    ps_point at; /* first, for the grid */
    ps_track *track;
} placed_track;

/* A track that has come back ends any younger one that was started on its spot meanwhile. It leaves
 * those that were in view in the grid. */
static int end_twins(ps_aligner *a, const ps_step *s, ps_error *error)
{
    placed_track *in_view;
    a->in_view.size = 0;
    if (!(in_view = ps_bytes_extend(&a->in_view, s->store->count * sizeof *in_view)))
        return PS_NO_MEMORY(error);
    int count = 0;
    for (int i = 0; i < s->store->count; i++) {
        in_view[count].at = s->store->tracks[i]->warp.centre;
        in_view[count].track = s->store->tracks[i];
        count += s->store->tracks[i]->visible;
    }
    PS_TRY(ps_point_grid_build(&a->grid, in_view, sizeof *in_view, count, error));
    for (int k = 0; k < count; k++) {
        ps_track *back = in_view[k].track;
        if (!back->missed || !back->visible)
            continue;
        const int near = ps_point_grid_within(&a->grid, in_view[k].at, TWIN_PIXELS * s->pixel);
        for (int n = 0; n < near; n++) {
            ps_track *other = in_view[a->grid.found[n]].track;
            if (other->missed || other->anchored)
                continue;
            ps_track *younger = other->id > back->id ? other : back;
            younger->visible = false;
            younger->ended = true;
        }
    }
    return PS_OK;
}

/* Hides twins, masked tracks and the youngest over the budget. Returns how many are left. */
static int limit_tracks(ps_aligner *a, const ps_step *s, ps_error *error)
{
    PS_TRY(end_twins(a, s, error));
    int visible = 0;
    for (int i = 0; i < s->store->count; i++) {
        ps_track *track = s->store->tracks[i];
        track->visible = track->visible && visible < a->budget &&
                         !ps_is_masked(s->frame->mask, a->mask_margin, s->pyramid, &track->key);
        visible += track->visible;
    }
    return visible;
}

static bool needs_keyframe(const ps_aligner *a, const ps_step *s, int visible)
{
    int anchored = 0;
    for (int i = 0; s->anchor && i < s->anchor->features.count; i++)
        anchored += s->anchor->tracks[i]->visible;
    /* A regular keyframe would find few gaps so soon after another. */
    return s->is_due || (s->is_regular && (s->anchor || 2 * a->waited >= a->interval)) ||
           s->detections->detected || !(s->motion->count + a->moving.count) ||
           (float)visible < a->refill * (float)a->refilled ||
           (s->anchor && anchored < s->config.min_inliers);
}

/* How near to a track a detection lies on it. */
static float clearance_of(const ps_step *s, const ps_track *track)
{
    return ps_clampf(fminf(track->key.sigma / 2, 2 * track->spacing),
                     PS_SAME_SPOT_PIXELS * s->pixel, MAX_CLEARANCE * s->pixel);
}

typedef struct {
    ps_aligner *aligner;
    const ps_step *step;
} tracks_in_view;

static bool is_on_a_track(void *context, ps_point place)
{
    const tracks_in_view *v = context;
    ps_point_grid *grid = &v->aligner->grid;
    const placed_track *in_view = (const void *)v->aligner->in_view.data;
    for (int n = ps_point_grid_within(grid, place, MAX_CLEARANCE * v->step->pixel); n--;) {
        const placed_track *near = &in_view[grid->found[n]];
        if (near->track->visible && ps_apart(near->at, place) <= clearance_of(v->step, near->track))
            return true;
    }
    return false;
}

/* Ranking and orienting are dear too, so a keyframe that fills gaps does both only in those. */
static int detect(ps_aligner *a, const ps_step *s, int visible, ps_error *error)
{
    /* All of a due keyframe is described, as the workers do it, so that it makes no difference
     * whether they have. */
    if (s->is_due)
        return ps_detections_describe(s->detections, error);
    /* An overlay has no tracks, so one that is large enough to mislead would pass for a gap. */
    if (s->anchor || a->detects_all || a->overlays.size >= s->config.min_inliers * sizeof(ps_point))
        return ps_detections_find(s->detections, error);
    const ps_gaps gaps = {PS_MAX(a->budget - visible, s->is_regular ? a->budget / GAP_SHARE : 0),
                          is_on_a_track, &(tracks_in_view){a, s}};
    return ps_detections_find_gaps(s->detections, &gaps, error);
}

/* Marks the detections that a track in view lies on, and describes the others. A track takes the
 * descriptor of its detection, if that has one. */
static int mark_taken(ps_aligner *a, const ps_step *s, ps_error *error)
{
    ps_detections *d = s->detections;
    PS_TRY(ps_point_grid_build(&a->grid, d->features.keypoints, sizeof(ps_keypoint),
                               d->features.count, error));
    const ps_point *overlays = (const void *)a->overlays.data;
    for (size_t k = 0; k < a->overlays.size / sizeof *overlays; k++)
        for (int n = ps_point_grid_within(&a->grid, overlays[k], PS_SAME_SPOT_PIXELS * s->pixel);
             n--;)
            d->taken[a->grid.found[n]] = true;
    int room = a->budget;
    for (int i = 0; i < s->store->count; i++) {
        ps_track *track = s->store->tracks[i];
        if (!track->visible)
            continue;
        room--;
        const int near = ps_point_grid_within(&a->grid, track->warp.centre, clearance_of(s, track));
        for (const int *j = a->grid.found; j < a->grid.found + near; j++) {
            const ps_keypoint *key = &d->features.keypoints[*j];
            d->taken[*j] = true;
            /* A newer descriptor is likelier to match the next keyframe's. */
            if (d->described[*j] && ps_same_scale(key, &track->key) &&
                fabsf(ps_angle_difference(key->angle, track->key.angle)) < SAME_TURN)
                ps_track_take_appearance(track, &d->features, *j);
        }
    }
    /* Describing is dear, so the weaker ones, which will get no place, are not even looked at. */
    for (int j = 0; j < d->features.count; j++)
        if (!d->taken[j] && room-- <= 0)
            d->taken[j] = !d->described[j];
    return ps_detections_describe_gaps(d, error);
}

static int fill_gaps(ps_aligner *a, const ps_step *s, int visible, ps_error *error)
{
    const ps_detections *d = s->detections;
    for (int j = 0; j < d->features.count && visible < a->budget; j++) {
        if (d->taken[j])
            continue;
        ps_track *track = ps_store_start(s->store, -1, s->pyramid, &d->features, j);
        ps_warp map;
        if (!track)
            return PS_NO_MEMORY(error);
        if (isfinite(ps_field_predict(s->motion, track->birthplace, &map)))
            track->velocity = ps_point_minus(map.centre, track->birthplace);
        visible++;
    }
    a->refilled = visible;
    a->waited = 0;
    return PS_OK;
}

static int use_keyframe(ps_aligner *a, const ps_step *s, int visible, ps_error *error)
{
    PS_TRY(detect(a, s, visible, error));
    if (s->is_regular || !s->motion->count) /* the overlay may have gone */
        a->overlays.size = 0;
    if (s->anchor)
        PS_TRY(match_anchor(a, s, error));
    PS_TRY(mark_taken(a, s, error));
    PS_TRY(ps_recover_by_descriptor(&a->recovery, s, error));
    PS_TRY(mark_taken(a, s, error)); /* again, for the tracks that are back */
    PS_TRY(visible = limit_tracks(a, s, error));
    return fill_gaps(a, s, visible, error);
}

/* Keeps the links from the anchor that fit the geometry. */
static int verify_anchor(ps_aligner *a, ps_step *s, ps_error *error)
{
    const ps_view anchor = ps_reference_view(s->anchor);
    PS_TRY(link_anchor(a, s, error));
    PS_TRY(ps_drop_overlays(&a->from_anchor, &anchor, s->config.tolerance, error));
    PS_TRY(ps_field_fit(&a->from_anchor, &s->config, s->seed, &s->geometry, error));
    for (int k = 0; s->config.geometry == PS_GEOMETRY_AUTO && k < a->from_anchor.count; k++)
        if (!a->from_anchor.links[k].kept)
            s->anchor->tracks[a->from_anchor.links[k].index]->how_found = PS_MOVING;
    return ps_field_thin(&a->from_anchor, error);
}

static void note_matches(const ps_reference *reference, const ps_field *field)
{
    for (const ps_link *link = field->links; link < field->links + field->count; link++)
        reference->tracks[link->index]->match =
            (ps_match){link->index, .distance = ps_patch_distance(link->score)};
}

int ps_align_tracks(ps_aligner *a, ps_step *s, ps_error *error)
{
    PS_TRY(follow_previous(a, s, error));
    ps_recover_by_prediction(s);
    if (s->search)
        ps_recover_by_dense_features(s);
    const int visible = limit_tracks(a, s, error);
    PS_TRY(visible);
    a->waited += a->waited < INT32_MAX / 2;
    if (needs_keyframe(a, s, visible))
        PS_TRY(use_keyframe(a, s, visible, error));
    if (s->anchor) {
        PS_TRY(verify_anchor(a, s, error));
        note_matches(s->anchor, &a->from_anchor);
    } else if (s->previous) {
        note_matches(s->previous, s->motion);
    }
    if (s->search)
        PS_TRY(ps_update_dense_points(s, error));
    int count = 0;
    for (int i = 0; i < s->store->count; i++)
        if (s->store->tracks[i]->visible)
            s->store->tracks[i]->index = count++;
    return count;
}
