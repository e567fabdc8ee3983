/* Finding lost tracks again.
 *
 * A lost track is carried along in two ways: with its nearest neighbours, which is right where
 * there is parallax, and with the scene's dominant plane, which is right when those neighbours lie
 * on the thing that hides it. Its template is tried at both places: at first in
 * every frame, later in every third, and then in every sixth.
 *
 * On a keyframe, lost tracks are also matched by descriptor with the detections that no track lies
 * on, and each match is checked by alignment. It must be near where the track was expected, so that
 * a repeated pattern cannot take it. After a jump, a blur or a cut there is no such place: then
 * many must match at once and agree with each other, and they predict the rest. */
#include "matchers/tracking/recovery.h"

#include "matchers/limits.h"

enum {
    PLANE_SAMPLE = 128, /* links, which fix a homography well enough to carry tracks */
    RETRY_FRAMES = 3,
    /* A track that has no place must agree with more links, from further around, than others. */
    SUPPORTERS = 3,
    NEIGHBOURS = 24,
    ROUNDS = 3 /* in which those that are back predict others */
};

#define REACH 2.5f        /* samples; a carried track is less exact than a predicted one */
#define DRIFT_SHARE 0.15f /* of the way that a track has been carried, by which it may be off */

void ps_recovery_free(ps_recovery *r)
{
    ps_field_free(&r->plane_sample);
    ps_field_free(&r->unplaced);
    ps_field_free(&r->corrections);
    free(r->lost);
    ps_held_features_free(&r->lost_features);
    ps_held_features_free(&r->gaps);
}

/* Tracks are carried beyond the picture, where the model of a lens does not hold. */
static int fit_plane(ps_field *sample, const ps_step *s, ps_geometry *plane, ps_error *error)
{
    *plane = s->geometry;
    if (plane->kind == PS_GEOMETRY_HOMOGRAPHY && !plane->cameras[1].count)
        return PS_OK;
    ps_matcher_config config = s->config;
    config.geometry = PS_GEOMETRY_HOMOGRAPHY;
    config.cameras[0] = config.cameras[1] = (ps_camera){0};
    PS_TRY(ps_field_reserve(sample, PLANE_SAMPLE, error));
    sample->count = PS_MIN(s->motion->count, PLANE_SAMPLE);
    for (int k = 0; k < sample->count; k++)
        sample->links[k] = s->motion->links[(int64_t)k * s->motion->count / sample->count];
    return ps_field_fit(sample, &config, s->seed, plane, error);
}

static void carry_with_neighbours(const ps_step *s, const ps_geometry *plane, ps_track *track)
{
    /* Far from its neighbours, the small errors of their maps would add up. */
    const float far = PS_NEIGHBOUR_PIXELS * s->pixel;
    const bool outside = plane->kind && !ps_pyramid_holds(s->pyramid, track->warp.centre, -far / 2);
    ps_warp map;
    if (outside || (ps_field_predict(s->motion, track->warp.centre, &map) > far && plane->kind))
        map = ps_homography_near(plane, track->warp.centre);
    track->carried += ps_apart(map.centre, track->warp.centre);
    track->warp = ps_warp_after(&map, &track->warp);
}

int ps_carry_tracks(ps_recovery *r, const ps_step *s, ps_error *error)
{
    ps_geometry plane;
    PS_TRY(fit_plane(&r->plane_sample, s, &plane, error));
    for (int i = 0; i < s->store->count; i++) {
        ps_track *track = s->store->tracks[i];
        if ((track->unplaced |= !s->motion->count))
            continue;
        if (!track->visible)
            carry_with_neighbours(s, &plane, track);
        if (plane.kind) {
            const ps_warp map = ps_homography_near(&plane, track->planar.centre);
            track->planar = ps_warp_after(&map, &track->planar);
        } else {
            track->planar = track->warp;
        }
        /* Behind the camera, or as good as. */
        track->unplaced = !ps_pyramid_holds(s->pyramid, track->warp.centre, -PS_MAX_SIDE) ||
                          !(ps_warp_scale(&track->warp) > 0.01f);
    }
    return PS_OK;
}

static bool try_at(const ps_step *s, ps_track *track, ps_warp warp)
{
    const float score = ps_track_align(track, s->pyramid, &warp, REACH, PS_RETURNED_SCORE);
    /* Over many frames and places, a small patch finds its like by chance. */
    if (score < PS_RETURNED_SCORE || (track->carried > PS_NEAR_PIXELS * s->pixel &&
                                      !ps_track_context_fits(track, s->pyramid, &warp)))
        return false;
    ps_track_see(track, s->pyramid, &warp, score);
    return true;
}

static bool is_retried(const ps_step *s, const ps_track *track)
{
    if (!ps_track_is_lost(track) || track->unplaced)
        return false;
    const int64_t turn = track->id + s->frame->number;
    return s->frame->still || track->missed <= RETRY_FRAMES ||
           (track->missed <= 4 * RETRY_FRAMES ? turn % RETRY_FRAMES : turn % (2 * RETRY_FRAMES)) ==
               0;
}

static void try_predictions(const ps_step *s, ps_track *track)
{
    /* Neighbours that have gone far from the plane are more likely on another thing. */
    const float parting = ps_apart(track->planar.centre, track->warp.centre);
    if (!try_at(s, track, track->planar) && parting > s->pixel &&
        parting < PS_NEIGHBOUR_PIXELS * s->pixel)
        try_at(s, track, track->warp);
}

/* Each waits for the next to be asked into cache. */
void ps_recover_by_prediction(const ps_step *s)
{
    ps_track *waiting = NULL;
    for (int i = 0; i < s->store->count; i++) {
        ps_track *track = s->store->tracks[i];
        if (!is_retried(s, track))
            continue;
        ps_track_prefetch(track);
        if (waiting)
            try_predictions(s, waiting);
        waiting = track;
    }
    if (waiting)
        try_predictions(s, waiting);
}

static void link_unplaced(ps_recovery *r, const ps_step *s, int index, ps_warp warp)
{
    const ps_track *track = r->lost[index];
    const float score = ps_track_align(track, s->pyramid, &warp, 2 * REACH, PS_RETURNED_SCORE);
    if (score >= PS_RETURNED_SCORE)
        r->unplaced.links[r->unplaced.count++] = ps_track_link(track, index, &warp, score);
}

/* Keeps the links from `known` on that their neighbours agree with, and sees their tracks. */
static int accept_links(ps_recovery *r, const ps_step *s, int known, ps_error *error)
{
    ps_field *field = &r->unplaced;
    const ps_held_features *detections = &s->detections->features;
    PS_TRY(
        ps_field_keep_supported(field, known, SUPPORTERS, NEIGHBOURS, s->config.tolerance, error));
    if (!known) {
        const ps_view view = {s->pyramid, detections->keypoints, detections->count};
        PS_TRY(ps_drop_overlays(field, &view, s->config.tolerance, error));
        if (field->count < s->config.min_inliers)
            field->count = 0;
    }
    for (const ps_link *link = field->links + known; link < field->links + field->count; link++) {
        const ps_warp warp = ps_warp_after(&link->to, &r->lost[link->index]->warp);
        ps_track_see(r->lost[link->index], s->pyramid, &warp, link->score);
    }
    return PS_OK;
}

/* Where those that are back put a track that has no place. */
static bool predict_unplaced(ps_recovery *r, const ps_track *track, ps_warp *warp)
{
    ps_warp map;
    if (track->visible || !track->unplaced ||
        !isfinite(ps_field_predict(&r->unplaced, track->warp.centre, &map)))
        return false;
    *warp = ps_warp_after(&map, &track->warp);
    return true;
}

static int recover_unplaced(ps_recovery *r, const ps_step *s, int count, ps_error *error)
{
    ps_warp warp;
    PS_TRY(accept_links(r, s, 0, error));
    for (int round = 0, known = 0; round < ROUNDS && r->unplaced.count > known; round++) {
        known = r->unplaced.count;
        for (int i = 0; i < count; i++)
            if (predict_unplaced(r, r->lost[i], &warp))
                link_unplaced(r, s, i, warp);
        PS_TRY(accept_links(r, s, known, error));
    }
    /* Those that are still hidden have a place again. */
    for (int i = 0; r->unplaced.count && i < count; i++)
        if (predict_unplaced(r, r->lost[i], &warp)) {
            r->lost[i]->planar = r->lost[i]->warp = warp;
            r->lost[i]->unplaced = false;
        }
    return PS_OK;
}

static float leeway(const ps_step *s, const ps_track *track)
{
    return PS_NEAR_PIXELS * s->pixel + DRIFT_SHARE * track->carried;
}

/* Tracks that were lost together have drifted alike, so one that is back corrects the others. */
static int recover_beside_returned(ps_recovery *r, const ps_step *s, int count, ps_error *error)
{
    PS_TRY(ps_field_index(&r->corrections, error));
    for (int i = 0; i < count; i++) {
        ps_track *track = r->lost[i];
        ps_warp map;
        if (!track->visible && !track->unplaced && track->missed > RETRY_FRAMES &&
            ps_field_predict(&r->corrections, track->planar.centre, &map) <
                PS_NEIGHBOUR_PIXELS * s->pixel &&
            ps_apart(map.centre, track->planar.centre) < leeway(s, track))
            try_at(s, track, ps_warp_after(&map, &track->planar));
    }
    return PS_OK;
}

/* Returns how many are lost. One that is out of view is not worth a search. */
static int list_lost_and_gaps(ps_recovery *r, const ps_step *s, ps_error *error)
{
    const ps_held_features *detections = &s->detections->features;
    if (!ps_grow(&r->lost, &r->capacity, (size_t)s->store->count, sizeof(ps_track *)))
        return PS_NO_MEMORY(error);
    int count = 0;
    for (int i = 0; i < s->store->count; i++) {
        ps_track *track = s->store->tracks[i];
        if (ps_track_is_lost(track) &&
            (track->unplaced ||
             ps_pyramid_holds(s->pyramid, track->warp.centre, -leeway(s, track))))
            r->lost[count++] = track;
    }
    PS_TRY(ps_store_gather(s->store, r->lost, count, &r->lost_features, error));
    PS_TRY(ps_features_hold(&r->gaps, &(ps_features){.count = detections->count},
                            detections->descriptor_size, detections->patch_size, error));
    r->gaps.count = 0;
    for (int j = 0; count && j < detections->count; j++)
        if (!s->detections->taken[j])
            ps_features_copy_point(&r->gaps, r->gaps.count++, detections, j);
    return count;
}

int ps_recover_by_descriptor(ps_recovery *r, const ps_step *s, ps_error *error)
{
    const int count = list_lost_and_gaps(r, s, error);
    PS_TRY(count);
    const ps_features lost = ps_features_lend(&r->lost_features), gaps = ps_features_lend(&r->gaps);
    const ps_match *candidates;
    const int found = ps_match_descriptors(s->matcher, &lost, &gaps, &candidates, error);
    PS_TRY(found);
    PS_TRY(ps_field_reserve(&r->unplaced, count, error));
    PS_TRY(ps_field_reserve(&r->corrections, count, error));
    r->unplaced.count = r->corrections.count = 0;
    for (const ps_match *m = candidates; m < candidates + found; m++) {
        ps_track *track = r->lost[m->i];
        const ps_warp at = ps_warp_of(&gaps.keypoints[m->j]), warp = ps_track_warp_on(track, &at),
                      expected = track->planar;
        if (track->unplaced)
            link_unplaced(r, s, m->i, warp);
        else if (fminf(ps_apart(at.centre, track->warp.centre),
                       ps_apart(at.centre, expected.centre)) < leeway(s, track) &&
                 try_at(s, track, warp))
            r->corrections.links[r->corrections.count++] =
                (ps_link){expected.centre, ps_warp_between(&expected, &track->warp), .index = m->i};
    }
    PS_TRY(recover_beside_returned(r, s, count, error));
    return recover_unplaced(r, s, count, error);
}
