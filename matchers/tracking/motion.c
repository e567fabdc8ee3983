/* From one frame of a video to the next.
 *
 * Optical flow is dear, so at first only a few of the tracks use it, from far enough up the pyramid
 * to need no guess. The others are predicted by their own velocity, changed as that of their
 * nearest neighbours has changed: first a sample, and then the rest. Only those that align neither
 * very well nor where their neighbours expect them use flow too. In each case the last step aligns
 * the track's own template.
 *
 * Tracks are taken row by row of a grid, so that one's pixels are still in cache for the next. */
#include "matchers/tracking/motion.h"

#include "matchers/alignment/flow.h"
#include "matchers/limits.h"
#include "matchers/tracking/gyroscope.h"

enum {
    VOTERS = 3,   /* neighbours whose median says how a track's velocity has changed */
    SAMPLE = 150, /* tracks; enough to give every other one near neighbours */
    FLOWING = 3   /* one of the sample in this many */
};

#define AS_EXPECTED 0.75f /* samples from a prediction, within which an alignment confirms it */
#define FAR_SHARE 0.06f   /* of the picture's longer side: how far flow looks with no prediction */
#define USUAL_DROP 0.02f  /* of a score, which leaves nothing for a search to better */
#define CLEARLY_BETTER 0.7f /* of what another alignment leaves unexplained */

/* A track of the previous frame, and the last alignment of it into this one. */
typedef struct {
    const ps_track *track;
    ps_warp warp;
    float score;
    bool linked;
} attempt;

static float align(const ps_step *s, attempt *a, ps_warp guess, float least)
{
    a->warp = guess;
    return a->score = ps_track_align(a->track, s->pyramid, &a->warp, PS_ALIGNMENT_REACH, least);
}

static bool is_at(const attempt *a, ps_point place, float least)
{
    return a->score >= least &&
           ps_apart(a->warp.centre, place) < AS_EXPECTED * ps_warp_scale(&a->warp);
}

static void add_link(const ps_step *s, const attempt *a)
{
    s->motion->links[s->motion->count++] =
        ps_track_link(a->track, a->track->index, &a->warp, a->score);
}

/* Changes the attempt only if it succeeds. */
static bool try_flow(const ps_step *s, attempt *a, ps_warp guess, float reach)
{
    const ps_point from = a->track->warp.centre;
    ps_point motion = ps_point_minus(guess.centre, from);
    if (ps_flow(s->previous->pyramid, s->pyramid, from, a->track->spacing, reach, &motion) <
        PS_GUESS_SCORE)
        return false;
    guess.centre = ps_point_plus(from, motion);
    attempt flowed = *a;
    if (!is_at(a, guess.centre, PS_PREDICTED_SCORE) &&
        align(s, &flowed, guess, PS_FLOWED_SCORE) < PS_FLOWED_SCORE)
        return false;
    *a = flowed;
    return true;
}

/* With `own`, the track keeps what its velocity had over that of its neighbours. */
static ps_warp predict(const ps_step *s, const ps_track *track, bool own)
{
    ps_warp map = ps_warp_upright(ps_point_plus(track->warp.centre, track->velocity), 1);
    if (isfinite(ps_field_predict(s->motion, track->warp.centre, &map)) && own &&
        track->has_velocity) {
        const int count = PS_MIN(s->motion->grid.count, VOTERS);
        ps_point changes[VOTERS];
        for (int k = 0; k < VOTERS; k++) {
            const ps_link *link = &s->motion->links[s->motion->grid.found[k % count]];
            changes[k] = ps_point_minus(ps_point_minus(link->to.centre, link->from),
                                        s->previous->tracks[link->index]->velocity);
        }
        const ps_point change = {ps_median_of_three(changes[0].x, changes[1].x, changes[2].x),
                                 ps_median_of_three(changes[0].y, changes[1].y, changes[2].y)};
        map.centre = ps_point_plus(ps_point_plus(track->warp.centre, track->velocity), change);
    }
    return ps_warp_after(&map, &track->warp);
}

/* Checks the links that have been added since the field was last indexed. */
static int keep_supported(const ps_step *s, attempt *attempts, ps_error *error)
{
    ps_field *field = s->motion;
    const int known = field->grid.count;
    PS_TRY(ps_field_keep_supported(field, known, PS_SUPPORTERS, PS_NEIGHBOURS, s->config.tolerance,
                                   error));
    for (int k = known; k < field->count; k++)
        attempts[field->links[k].index].linked = true;
    return PS_OK;
}

/* Flow from far up the pyramid needs no guess, but in a repeated pattern it may land on any copy.
 * So it overrules a place close to the guess only if its patch fits clearly better. It is not tried
 * if the track has kept its velocity and its score. */
static bool search_far_and_near(const ps_step *s, attempt *a)
{
    ps_warp guess = a->track->warp;
    if (s->frame->rotation) {
        const ps_warp map =
            ps_rotation_near(&s->previous->camera, s->frame->rotation, guess.centre);
        guess = ps_warp_after(&map, &guess);
    }
    guess.centre = ps_point_plus(a->track->warp.centre, a->track->velocity);
    if (s->frame->rotation && !ps_pyramid_holds(s->pyramid, guess.centre, 0))
        return false;
    attempt near = *a;
    align(s, &near, guess, PS_SURE_SCORE);
    if (a->track->has_velocity &&
        is_at(&near, guess.centre, fmaxf(PS_SURE_SCORE, a->track->usual_score - USUAL_DROP))) {
        *a = near;
        return true;
    }
    const bool found =
        try_flow(s, a, guess, FAR_SHARE * (float)PS_MAX(s->pyramid->width, s->pyramid->height));
    if (found && is_at(a, guess.centre, 0))
        return true;
    if (near.score < PS_SURE_SCORE &&
        !(try_flow(s, &near, guess, 0) && near.score >= PS_SURE_SCORE))
        return found;
    if (!found || (!is_at(a, near.warp.centre, 0) &&
                   PS_PERFECT_SCORE - a->score > CLEARLY_BETTER * (PS_PERFECT_SCORE - near.score)))
        *a = near;
    return true;
}

static void link_sampled(const ps_step *s, attempt *a, bool may_search)
{
    if ((s->motion->grid.count &&
         align(s, a, predict(s, a->track, true), PS_PREDICTED_SCORE) >= PS_SURE_SCORE) ||
        ((may_search || !s->motion->grid.count) && search_far_and_near(s, a)))
        add_link(s, a);
}

static void link_doubtful(const ps_step *s, attempt *a)
{
    const ps_pyramid *now = s->pyramid;
    const ps_warp guess = predict(s, a->track, false);
    if (ps_pyramid_holds(now, guess.centre, 0) &&
        (is_at(a, guess.centre, PS_PREDICTED_SCORE) ||
         align(s, a, guess, PS_PREDICTED_SCORE) >= PS_SURE_SCORE ||
         is_at(a, guess.centre, PS_PREDICTED_SCORE) ||
         try_flow(s, a, guess, PS_NEAR_PIXELS * now->pixel) || a->score >= PS_PREDICTED_SCORE))
        add_link(s, a);
}

static int link_tracks(const ps_step *s, attempt *attempts, ps_point_grid *grid, ps_error *error)
{
    const ps_held_features *previous = &s->previous->features;
    const int count = previous->count, stride = 1 + (count - 1) / SAMPLE;
    PS_TRY(ps_point_grid_build(grid, previous->keypoints, sizeof(ps_keypoint), count, error));
    const struct ps_grid_entry *order = grid->entries;
    for (int i = 0; i < count; i++)
        attempts[i].track = s->previous->tracks[i];
    for (int k = 0; k < count; k += FLOWING * stride)
        link_sampled(s, &attempts[order[k].index], true);
    PS_TRY(keep_supported(s, attempts, error));
    for (int k = 0; k < count; k += stride)
        if (!attempts[order[k].index].linked)
            link_sampled(s, &attempts[order[k].index], k / stride % FLOWING == 1);
    PS_TRY(keep_supported(s, attempts, error));
    for (int k = 0; k < count; k++) {
        attempt *a = &attempts[order[k].index];
        ps_track_prefetch(attempts[order[PS_MIN(k + 1, count - 1)].index].track);
        if (!a->linked &&
            align(s, a, predict(s, a->track, true), PS_PREDICTED_SCORE) >= PS_SURE_SCORE)
            add_link(s, a);
    }
    PS_TRY(keep_supported(s, attempts, error));
    for (int k = 0; s->motion->grid.count && k < count; k++)
        if (!attempts[order[k].index].linked)
            link_doubtful(s, &attempts[order[k].index]);
    return keep_supported(s, attempts, error);
}

int ps_measure_motion(const ps_step *s, ps_error *error)
{
    const int count = s->previous->features.count;
    if (s->frame->rotation)
        ps_apply_gyroscope(s);
    PS_TRY(ps_field_reserve(s->motion, count, error));
    ps_point_grid grid = {0};
    attempt *attempts = ps_alloc((size_t)count, sizeof *attempts);
    const int status = attempts ? link_tracks(s, attempts, &grid, error) : PS_NO_MEMORY(error);
    free(attempts);
    ps_point_grid_free(&grid);
    return status;
}
