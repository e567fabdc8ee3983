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
#include <string.h>

#include "matchers/tracking/state.h"

enum { PLANE_SAMPLE = 128, LOST_FOR_EACH = 2, NEIGHBOURS = 24, ROUNDS = 3, RETRY_FRAMES = 3 };

#define MIN_SCORE 0.88f
#define MAX_STRAY 2.5f /* in samples */
#define FAR_PIXELS 40.f
#define NEAR_PIXELS 12.f
#define DRIFT_SHARE 0.15f /* of the way that a lost track has been carried */

/* Tracks are carried beyond the picture, where the model of a lens does not hold. */
static int fit_plane(ps_tracker *t, ps_geometry *plane, ps_error *error)
{
    *plane = t->geometry;
    if (plane->kind == PS_GEOMETRY_HOMOGRAPHY && !plane->cameras[1].count)
        return PS_OK;
    ps_matcher_config config = t->config;
    config.geometry = PS_GEOMETRY_HOMOGRAPHY;
    config.cameras[0] = config.cameras[1] = (ps_camera){0};
    PS_TRY(ps_field_reserve(&t->other, PLANE_SAMPLE, error));
    t->other.count = PS_MIN(t->field.count, PLANE_SAMPLE);
    for (int k = 0; k < t->other.count; k++)
        t->other.links[k] = t->field.links[(int64_t)k * t->field.count / t->other.count];
    return ps_field_fit(&t->other, &config, t->seed, plane, error);
}

int ps_carry_tracks(ps_tracker *t, ps_error *error)
{
    ps_geometry plane;
    PS_TRY(fit_plane(t, &plane, error));
    for (int k = 0; k < t->field.count; k++)
        t->previous.tracks[t->field.links[k].index]->visible = true;
    for (int i = 0; i < t->count; i++) {
        ps_track *track = t->tracks[i];
        ps_warp map;
        if ((track->unplaced |= !t->field.count))
            continue;
        if (!track->visible) {
            /* Far from its neighbours, the small errors of their maps would add up. */
            const float far = FAR_PIXELS * t->now.pyramid.pixel;
            const bool outside =
                plane.kind && !ps_pyramid_holds(&t->now.pyramid, track->warp.centre, -far / 2);
            if (outside ||
                (ps_field_predict(&t->field, track->warp.centre, &map) > far && plane.kind))
                map = ps_homography_near(&plane, track->warp.centre);
            track->carried += ps_apart(map.centre, track->warp.centre);
            track->warp = ps_warp_after(&map, &track->warp);
        }
        map = plane.kind ? ps_homography_near(&plane, track->planar.centre) : map;
        track->planar = plane.kind ? ps_warp_after(&map, &track->planar) : track->warp;
        /* Behind the camera, or as good as. */
        track->unplaced = !ps_pyramid_holds(&t->now.pyramid, track->warp.centre, -PS_MAX_SIDE) ||
                          !(ps_warp_scale(&track->warp) > 0.01f);
    }
    return PS_OK;
}

static bool try_at(ps_tracker *t, ps_track *track, ps_warp warp)
{
    const float score = ps_track_align(track, &t->now.pyramid, &warp, MAX_STRAY, MIN_SCORE);
    /* Over many frames and places, a small patch finds its like by chance. */
    if (score < MIN_SCORE || (track->carried > NEAR_PIXELS * t->now.pyramid.pixel &&
                              !ps_track_context_fits(track, &t->now.pyramid, &warp)))
        return false;
    ps_track_see(track, &t->now.pyramid, &warp, score);
    return true;
}

/* A track that the previous frame had, and this one has just refused, must wait a frame. */
static bool is_lost(const ps_track *track)
{
    return !track->visible && track->missed;
}

void ps_recover_by_prediction(ps_tracker *t)
{
    for (int i = 0; i < t->count; i++) {
        ps_track *track = t->tracks[i];
        /* Neighbours that have gone far from the plane are more likely on another thing. */
        const float parting = ps_apart(track->planar.centre, track->warp.centre);
        const int period = track->missed <= RETRY_FRAMES       ? 1
                           : track->missed <= 4 * RETRY_FRAMES ? RETRY_FRAMES
                                                               : 2 * RETRY_FRAMES;
        const bool due = t->frame->still || (track->id + t->frame->number) % period == 0;
        if (due && is_lost(track) && !track->unplaced && !try_at(t, track, track->planar) &&
            parting > t->now.pyramid.pixel && parting < FAR_PIXELS * t->now.pyramid.pixel)
            try_at(t, track, track->warp);
    }
}

static void link_track(ps_tracker *t, const ps_track *track, int index, ps_warp warp)
{
    const float score = ps_track_align(track, &t->now.pyramid, &warp, 2 * MAX_STRAY, MIN_SCORE);
    if (score >= MIN_SCORE)
        t->other.links[t->other.count++] = (ps_link){
            track->warp.centre,
            ps_warp_between(&track->warp, &warp),
            score,
            index,
            !track->moved && ps_apart(warp.centre, track->birthplace) < t->config.tolerance,
            .tracked = true};
}

/* Keeps the links from `known` on that their neighbours agree with, and makes their tracks visible.
 */
static int accept_links(ps_tracker *t, ps_track **lost, int known, int least, ps_error *error)
{
    ps_field *field = &t->other;
    const ps_features detections = ps_features_lend(&t->keyframe.features);
    PS_TRY(ps_field_index(field, error));
    for (int k = known; k < field->count; k++)
        field->links[k].kept =
            ps_field_supports(field, &field->links[k], 3, NEIGHBOURS, t->config.tolerance);
    PS_TRY(ps_field_thin(field, error));
    if (!known)
        PS_TRY(ps_drop_overlays(field,
                                &(ps_view){&t->now.pyramid, detections.keypoints, detections.count},
                                t->config.tolerance, error));
    if (field->count < least)
        field->count = 0;
    for (const ps_link *link = field->links + known; link < field->links + field->count; link++) {
        const ps_warp warp = ps_warp_after(&link->to, &lost[link->index]->warp);
        ps_track_see(lost[link->index], &t->now.pyramid, &warp, link->score);
    }
    return PS_OK;
}

static int recover_unplaced(ps_tracker *t, ps_track **lost, int count, ps_error *error)
{
    ps_field *field = &t->other;
    PS_TRY(accept_links(t, lost, 0, t->config.min_inliers, error));
    for (int round = 0, known = 0; round < ROUNDS && field->count > known; round++) {
        known = field->count;
        for (int i = 0; i < count; i++) {
            ps_warp map;
            if (!lost[i]->visible && lost[i]->unplaced &&
                isfinite(ps_field_predict(field, lost[i]->warp.centre, &map)))
                link_track(t, lost[i], i, ps_warp_after(&map, &lost[i]->warp));
        }
        PS_TRY(accept_links(t, lost, known, 0, error));
    }
    /* Those that are still hidden have a place again. */
    for (int i = 0; field->count && i < count; i++) {
        ps_warp map;
        if (!lost[i]->visible && lost[i]->unplaced &&
            isfinite(ps_field_predict(field, lost[i]->warp.centre, &map))) {
            lost[i]->planar = lost[i]->warp = ps_warp_after(&map, &lost[i]->warp);
            lost[i]->unplaced = false;
        }
    }
    return PS_OK;
}

static float leeway(const ps_tracker *t, const ps_track *track)
{
    return NEAR_PIXELS * t->now.pyramid.pixel + DRIFT_SHARE * track->carried;
}

/* Tracks that were lost together have drifted alike, so one that is back corrects the others. */
static int recover_beside_returned(ps_tracker *t, ps_track **lost, int count, ps_error *error)
{
    PS_TRY(ps_field_index(&t->returned, error));
    for (int i = 0; i < count; i++) {
        ps_track *track = lost[i];
        ps_warp map;
        if (!track->visible && !track->unplaced && track->missed > RETRY_FRAMES &&
            ps_field_predict(&t->returned, track->planar.centre, &map) <
                FAR_PIXELS * t->now.pyramid.pixel &&
            ps_apart(map.centre, track->planar.centre) < leeway(t, track))
            try_at(t, track, ps_warp_after(&map, &track->planar));
    }
    return PS_OK;
}

/* `gaps` lists detections. Those of a track that is out of view are not worth a search. */
static int match_lost(ps_tracker *t, ps_track **lost, int *gaps, uint8_t *appearances,
                      ps_error *error)
{
    const ps_held_features *detections = &t->keyframe.features;
    int count = 0, gap_count = 0;
    for (int i = 0; i < t->count; i++)
        if (is_lost(t->tracks[i]) &&
            (t->tracks[i]->unplaced || ps_pyramid_holds(&t->now.pyramid, t->tracks[i]->warp.centre,
                                                        -leeway(t, t->tracks[i]))))
            lost[count++] = t->tracks[i];
    uint8_t *patches = appearances + detections->count * t->descriptor_size;
    for (int j = 0; count && j < detections->count; j++)
        if (!detections->continued[j]) {
            memcpy(appearances + gap_count * t->descriptor_size,
                   detections->descriptors + j * t->descriptor_size, t->descriptor_size);
            memcpy(patches + gap_count * t->patch_size, detections->patches + j * t->patch_size,
                   t->patch_size);
            gaps[gap_count++] = j;
        }
    ps_features first;
    ps_two_views views;
    PS_TRY(ps_gather_tracks(t, lost, count, &first, error));
    PS_TRY(ps_match_views(t->matcher, &first, &(ps_features){gap_count, NULL, appearances, patches},
                          1, t->seed, &views, error));
    PS_TRY(ps_field_reserve(&t->other, count, error));
    PS_TRY(ps_field_reserve(&t->returned, count, error));
    t->other.count = t->returned.count = 0;
    for (const ps_match *m = views.candidates; m < views.candidates + views.candidate_count; m++) {
        ps_track *track = lost[m->i];
        const ps_warp at = ps_warp_of(&detections->keypoints[gaps[m->j]]),
                      warp = ps_track_warp_on(track, &at);
        const ps_warp expected = track->planar;
        if (track->unplaced)
            link_track(t, track, m->i, warp);
        else if (fminf(ps_apart(at.centre, track->warp.centre),
                       ps_apart(at.centre, expected.centre)) < leeway(t, track) &&
                 try_at(t, track, warp))
            t->returned.links[t->returned.count++] =
                (ps_link){expected.centre, ps_warp_between(&expected, &track->warp), .index = m->i};
    }
    PS_TRY(recover_beside_returned(t, lost, count, error));
    return recover_unplaced(t, lost, count, error);
}

int ps_recover_by_descriptor(ps_tracker *t, ps_error *error)
{
    const size_t detections = (size_t)t->keyframe.features.count;
    ps_track **lost = ps_alloc((size_t)t->count, sizeof(ps_track *));
    int *gaps = ps_alloc(detections, sizeof *gaps);
    uint8_t *appearances = ps_alloc(detections, t->descriptor_size + t->patch_size);
    const int status = lost && gaps && appearances ? match_lost(t, lost, gaps, appearances, error)
                                                   : PS_NO_MEMORY(error);
    free(lost);
    free(gaps);
    free(appearances);
    return status;
}

/* Tracks that were seen longer are forgotten last. */
static int rank_of(const ps_track *track)
{
    return track->visible || track->anchor >= 0 ? 32 : ilogb(1.0 + track->sightings);
}

void ps_forget_tracks(ps_tracker *t)
{
    int counts[33] = {0}, room = LOST_FOR_EACH * t->setup.detector.keypoints;
    for (int i = 0; i < t->count; i++) {
        ps_track *track = t->tracks[i];
        if (track->missed > t->config.track_gap &&
            (t->frame->still || t->frame->time - track->seen_at > t->setup.config.memory))
            track->sightings = 0;
        counts[rank_of(track)]++;
    }
    /* Each count becomes the number to drop, which are then the oldest of their rank. */
    for (int rank = 31; rank > 0; rank--) {
        const int kept = PS_MIN(counts[rank], room);
        counts[rank] -= kept;
        room -= kept;
    }
    counts[32] = 0;
    int kept = 0;
    for (int i = 0; i < t->count; i++) {
        ps_track *track = t->tracks[i];
        if (counts[rank_of(track)]-- > 0)
            continue;
        t->tracks[i] = t->tracks[kept];
        t->tracks[kept++] = track;
    }
    t->count = kept;
}
