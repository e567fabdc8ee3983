#include "matchers/tracking/any_point.h"

#include "matchers/limits.h"

#define ALIGNED_CONFIDENCE 0.9f

static bool is_seen(const ps_track *track)
{
    return track->dense && track->dense->confidence >= PS_DENSE_VISIBLE;
}

void ps_recover_by_dense_features(const ps_step *s)
{
    for (int i = 0; i < s->store->count; i++) {
        ps_track *track = s->store->tracks[i];
        if (track->visible || track->ended || !is_seen(track) ||
            !ps_pyramid_holds(s->pyramid, track->dense->position, 0))
            continue;
        const ps_point from = {track->key.x, track->key.y}, to = track->dense->position;
        const bool fits = s->geometry.kind
                              ? ps_geometry_error(&s->geometry, from, to) < s->config.tolerance
                              : s->anchor || s->config.geometry == PS_GEOMETRY_NONE;
        if (!track->missed && !fits && s->config.geometry != PS_GEOMETRY_AUTO)
            continue;
        ps_keypoint key = track->key;
        key.x = to.x;
        key.y = to.y;
        ps_track_move(track, s->pyramid, &key, PS_CHANCE_SCORE); /* its patch has not aligned */
        if (track->missed)
            continue;
        track->velocity = ps_point_minus(to, from);
        track->how_found = fits ? PS_TRACKED : PS_MOVING;
        if (fits && !s->anchor)
            track->match =
                (ps_match){track->index, .distance = ps_patch_distance(track->dense->confidence)};
    }
}

int ps_update_dense_points(const ps_step *s, ps_error *error)
{
    for (int i = 0; i < s->store->count; i++) {
        ps_track *track = s->store->tracks[i];
        const ps_point at = {track->key.x, track->key.y};
        if (!track->visible)
            continue;
        if (!track->dense)
            PS_TRY(ps_dense_search_add_helper(s->search, at, &track->dense, error));
        else if (!is_seen(track) ||
                 ps_apart(track->dense->position, at) > PS_SAME_SPOT_PIXELS * s->pixel)
            PS_TRY(ps_dense_search_place(s->search, track->dense, at, ALIGNED_CONFIDENCE, error));
    }
    return PS_OK;
}
