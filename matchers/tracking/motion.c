/* From one frame of a video to the next.
 *
 * Optical flow is dear, so at first only a few of the tracks use it, from far enough up the pyramid
 * to need no guess. The others are predicted by their own velocity, changed as that of their
 * nearest neighbours has changed: first a sample, and then the rest. Only those that align neither
 * very well nor where their neighbours expect them use flow too. In each case the last step aligns
 * the track's own template.
 *
 * Tracks are taken row by row of a grid, so that one's pixels are still in cache for the next. */
#include "matchers/tracking/state.h"

#include "matchers/alignment/flow.h"

enum {
    NEIGHBOURS = 10,
    VOTERS = 3,
    SAMPLE = 150,
    FLOWING = 3 /* one of the sample in this many */
};

#define MIN_SCORE 0.75f
#define SURE_SCORE 0.92f /* a prediction that does worse is checked by flow */
#define FAIR_SCORE 0.8f  /* for a prediction where flow has failed */
#define FLOW_SCORE 0.5f
#define MAX_STRAY 2.f     /* in samples, from the prediction or the flow */
#define AS_EXPECTED 0.75f /* likewise */
#define NEAR_REACH 12.f   /* pixels that a prediction may be off by */
#define FAR_SHARE 0.06f   /* of the picture's longer side, with no prediction */
#define MIN_SHARE 0.08f   /* fewer of the tracks than this may align by chance, even across a cut */

/* A track of the previous frame, and the last alignment of it into this one. */
typedef struct {
    const ps_track *track;
    ps_warp warp;
    float score;
    bool linked;
} attempt;

static float align(const ps_tracker *t, attempt *a, ps_warp guess, float least)
{
    a->warp = guess;
    return a->score = ps_track_align(a->track, &t->now.pyramid, &a->warp, MAX_STRAY, least);
}

static bool is_at(const attempt *a, ps_point place, float least)
{
    return a->score >= least &&
           ps_apart(a->warp.centre, place) < AS_EXPECTED * ps_warp_scale(&a->warp);
}

static void add_link(ps_tracker *t, const attempt *a)
{
    const ps_track *track = a->track;
    t->field.links[t->field.count++] = (ps_link){
        track->warp.centre,
        ps_warp_between(&track->warp, &a->warp),
        a->score,
        track->index,
        !track->moved && ps_apart(a->warp.centre, track->birthplace) < t->config.tolerance,
        .tracked = true};
}

/* Changes the attempt only if it succeeds. */
static bool try_flow(const ps_tracker *t, attempt *a, ps_warp guess, float reach)
{
    const ps_point from = a->track->warp.centre;
    ps_point motion = ps_point_minus(guess.centre, from);
    if (ps_flow(&t->previous.pyramid, &t->now.pyramid, from, a->track->spacing, reach, &motion) <
        FLOW_SCORE)
        return false;
    guess.centre = ps_point_plus(from, motion);
    attempt flowed = *a;
    if (!is_at(a, guess.centre, FAIR_SCORE) && align(t, &flowed, guess, MIN_SCORE) < MIN_SCORE)
        return false;
    *a = flowed;
    return true;
}

/* With `own`, the track keeps what its velocity had over that of its neighbours. */
static ps_warp predict(ps_tracker *t, const ps_track *track, bool own)
{
    ps_warp map = ps_warp_upright(ps_point_plus(track->warp.centre, track->velocity), 1);
    if (isfinite(ps_field_predict(&t->field, track->warp.centre, &map)) && own && !track->fresh) {
        const int count = PS_MIN(t->field.grid.count, VOTERS);
        ps_point changes[VOTERS];
        for (int k = 0; k < VOTERS; k++) {
            const ps_link *link = &t->field.links[t->field.grid.found[k % count]];
            changes[k] = ps_point_minus(ps_point_minus(link->to.centre, link->from),
                                        t->previous.tracks[link->index]->velocity);
        }
        const ps_point change = {ps_median_of_three(changes[0].x, changes[1].x, changes[2].x),
                                 ps_median_of_three(changes[0].y, changes[1].y, changes[2].y)};
        map.centre = ps_point_plus(ps_point_plus(track->warp.centre, track->velocity), change);
    }
    return ps_warp_after(&map, &track->warp);
}

/* Checks the links that have been added since the field was last indexed. */
static int keep_supported(ps_tracker *t, attempt *attempts, ps_error *error)
{
    ps_field *field = &t->field;
    const int known = field->grid.count;
    PS_TRY(ps_field_index(field, error));
    for (ps_link *link = field->links + known; link < field->links + field->count; link++)
        attempts[link->index].linked = link->kept =
            ps_field_supports(field, link, 2, NEIGHBOURS, t->config.tolerance);
    return ps_field_thin(field, error);
}

static void link_sampled(ps_tracker *t, attempt *a)
{
    const ps_pyramid *now = &t->now.pyramid;
    ps_warp guess = a->track->warp;
    guess.centre = ps_point_plus(guess.centre, a->track->velocity);
    if ((t->field.grid.count &&
         align(t, a, predict(t, a->track, true), FAIR_SCORE) >= SURE_SCORE) ||
        try_flow(t, a, guess, FAR_SHARE * (float)PS_MAX(now->width, now->height)))
        add_link(t, a);
}

static void link_doubtful(ps_tracker *t, attempt *a)
{
    const ps_pyramid *now = &t->now.pyramid;
    const ps_warp guess = predict(t, a->track, false);
    if (ps_pyramid_holds(now, guess.centre, 0) &&
        (is_at(a, guess.centre, FAIR_SCORE) || align(t, a, guess, FAIR_SCORE) >= SURE_SCORE ||
         is_at(a, guess.centre, FAIR_SCORE) || try_flow(t, a, guess, NEAR_REACH * now->pixel) ||
         a->score >= FAIR_SCORE))
        add_link(t, a);
}

/* Sampling fetches the patch itself. */
static inline void prefetch_template(const ps_track *track)
{
    for (size_t at = 0; at < offsetof(ps_template, patch); at += 64)
        __builtin_prefetch((const char *)&track->look->template + at);
    __asm__ volatile(""); /* or GCC 12 finds that the function does nothing, and drops it */
}

static int link_tracks(ps_tracker *t, attempt *attempts, ps_error *error)
{
    const int count = t->previous.features.count, stride = 1 + (count - 1) / SAMPLE;
    PS_TRY(ps_point_grid_build(&t->grid, t->previous.features.keypoints, sizeof(ps_keypoint), count,
                               error));
    const struct ps_grid_entry *order = t->grid.entries;
    for (int i = 0; i < count; i++)
        attempts[i].track = t->previous.tracks[i];
    for (int k = 0; k < count; k += FLOWING * stride)
        link_sampled(t, &attempts[order[k].index]);
    PS_TRY(keep_supported(t, attempts, error));
    for (int k = 0; k < count; k += stride)
        if (!attempts[order[k].index].linked)
            link_sampled(t, &attempts[order[k].index]);
    PS_TRY(keep_supported(t, attempts, error));
    for (int k = 0; k < count; k++) {
        attempt *a = &attempts[order[k].index];
        prefetch_template(attempts[order[PS_MIN(k + 1, count - 1)].index].track);
        if (!a->linked && align(t, a, predict(t, a->track, true), FAIR_SCORE) >= SURE_SCORE)
            add_link(t, a);
    }
    PS_TRY(keep_supported(t, attempts, error));
    for (int k = 0; t->field.grid.count && k < count; k++)
        if (!attempts[order[k].index].linked)
            link_doubtful(t, &attempts[order[k].index]);
    return keep_supported(t, attempts, error);
}

int ps_follow_tracks(ps_tracker *t, const ps_matcher_config *config, ps_error *error)
{
    const ps_view previous = ps_reference_view(&t->previous);
    PS_TRY(ps_field_reserve(&t->field, previous.count, error));
    attempt *attempts = ps_alloc((size_t)previous.count, sizeof *attempts);
    const int status = attempts ? link_tracks(t, attempts, error) : PS_NO_MEMORY(error);
    free(attempts);
    PS_TRY(status);
    PS_TRY(ps_drop_overlays(&t->field, &previous, config->tolerance, error));
    if ((float)t->field.count < MIN_SHARE * (float)previous.count)
        t->field.count = 0;
    PS_TRY(ps_field_fit(&t->field, config, t->seed, &t->geometry, error));
    return ps_field_thin(&t->field, error);
}
