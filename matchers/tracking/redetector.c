/* Tracking without alignment. A detection that matches a keypoint of the reference, and fits the
 * geometry, continues that keypoint's track.
 *
 * A track that was not matched is carried along by the median motion of its nearest matched
 * neighbours. A free detection takes it up again if it lies where the track is expected, has about
 * its scale, and is as near in descriptor as this frame's matches are: within half again of their
 * ninth decile. That yardstick needs no constant for each kind of descriptor. */
#include "matchers/tracking/redetector.h"

#include "matchers/limits.h"

void ps_redetector_free(ps_redetector *r)
{
    ps_held_features_free(&r->gathered);
    ps_point_grid_free(&r->grid);
    ps_bytes_free(&r->distances);
}

static void put_on_detection(const ps_step *s, ps_track *track, int index)
{
    ps_track_put(track, NULL, &s->detections->features.keypoints[index]);
    ps_track_take_appearance(track, &s->detections->features, index);
    s->detections->taken[track->index = index] = true;
}

static float distance_to(const ps_step *s, const ps_track *track, int index)
{
    return ps_distance(ps_matcher_type(s->matcher), track->look->appearance,
                       ps_descriptor_at(&s->detections->features, index));
}

/* Whether its place is recent enough to go by. */
static bool is_recent(const ps_step *s, const ps_track *track)
{
    return !track->unplaced && track->missed <= s->config.track_gap;
}

/* Lists the motions of the tracks that go on, and how far their descriptors have changed. */
static int match_reference(ps_redetector *r, ps_step *s, const ps_reference *reference,
                           ps_error *error)
{
    if (reference != s->anchor)
        PS_TRY(ps_store_gather(s->store, reference->tracks, reference->features.count, &r->gathered,
                               error));
    const ps_features first = ps_features_lend(reference == s->anchor ? &reference->features
                                                                      : &r->gathered),
                      second = ps_features_lend(&s->detections->features);
    ps_two_views views;
    ps_matcher_use_cameras(s->matcher, s->config.cameras);
    PS_TRY(ps_match_views(s->matcher, &first, &second, s->pixel, s->seed, &views, error));
    s->geometry = views.geometry;
    PS_TRY(ps_field_reserve(s->motion, views.count, error));
    r->distances.size = 0;
    for (const ps_match *m = views.matches; m < views.matches + views.count; m++) {
        ps_track *track = reference->tracks[m->i];
        const ps_point to = {second.keypoints[m->j].x, second.keypoints[m->j].y};
        if (is_recent(s, track)) {
            const float distance = distance_to(s, track, m->j);
            ps_bytes_append(&r->distances, &distance, sizeof distance);
            s->motion->links[s->motion->count++] =
                (ps_link){track->warp.centre, .to = ps_warp_upright(to, 1)};
        }
        put_on_detection(s, track, m->j);
        track->how_found = PS_MATCHED;
        track->match = *m;
    }
    PS_TRY(ps_bytes_status(&r->distances, error));
    return ps_field_index(s->motion, error);
}

static void take_up(ps_redetector *r, const ps_step *s, ps_track *track, float limit)
{
    ps_warp map;
    ps_field_predict(s->motion, track->warp.centre, &map);
    track->warp.centre = map.centre;
    const int near =
        ps_point_grid_within(&r->grid, map.centre, 2 * s->config.tolerance + track->key.sigma / 4);
    int best = -1;
    for (const int *j = r->grid.found; j < r->grid.found + near; j++) {
        if (s->detections->taken[*j] ||
            !ps_same_scale(&s->detections->features.keypoints[*j], &track->key))
            continue;
        const float distance = distance_to(s, track, *j);
        if (distance <= limit) {
            limit = distance;
            best = *j;
        }
    }
    if (best >= 0)
        put_on_detection(s, track, best);
}

static int take_up_unmatched(ps_redetector *r, const ps_step *s, ps_error *error)
{
    const ps_held_features *detections = &s->detections->features;
    float *distances = (void *)r->distances.data;
    qsort(distances, (size_t)s->motion->count, sizeof *distances, ps_ascending_floats);
    const float limit = 1.5f * distances[s->motion->count * 9 / 10];
    PS_TRY(ps_point_grid_build(&r->grid, detections->keypoints, sizeof(ps_keypoint),
                               detections->count, error));
    /* Those that were seen last choose first. */
    for (int missed = 0; missed <= s->config.track_gap; missed++)
        for (int i = 0; i < s->store->count; i++) {
            ps_track *track = s->store->tracks[i];
            if (!track->visible && track->missed == missed && is_recent(s, track))
                take_up(r, s, track, limit);
        }
    return PS_OK;
}

int ps_redetect_tracks(ps_redetector *r, ps_step *s, ps_error *error)
{
    const ps_reference *reference = s->anchor ? s->anchor : s->previous;
    const ps_detections *d = s->detections;
    PS_TRY(ps_detections_describe(s->detections, error));
    if (reference)
        PS_TRY(match_reference(r, s, reference, error));
    if (s->motion->count)
        PS_TRY(take_up_unmatched(r, s, error));
    for (int j = 0; j < d->features.count; j++) {
        if (d->taken[j])
            continue;
        ps_track *track = ps_store_start(s->store, -1, NULL, &d->features, j);
        if (!track)
            return PS_NO_MEMORY(error);
        track->index = j;
    }
    return d->features.count;
}
