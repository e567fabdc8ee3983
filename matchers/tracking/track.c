/* A track is always aligned to the template that it was born with, so errors do not add up from
 * frame to frame. A new template takes over only when the view has stretched the old one too far,
 * or has slowly worn its score down. */
#include "matchers/tracking/track.h"

#include "matchers/limits.h"

#define MIN_SPACING 1.8f   /* pixels between samples; closer ones would mostly add noise */
#define MAX_SPACING 2.6f   /* and wider ones would take in other surfaces */
#define MARGIN 3.f         /* samples from the border, beyond which too little of a patch is left */
#define LAST_STEP 0.2f     /* samples; the step after this one would be about a tenth as long */
#define MAX_JERK 1.5f      /* the stretch that one alignment may add */
#define RENEW_STRETCH 2.f  /* an octave, at which a template's detail no longer shows */
#define RENEW_SCORE 0.85f  /* under this, a new template might be of something else */
#define CONTEXT_WIDTH 2.5f /* in templates */
#define FIRST_SCORE 0.95f  /* where the usual score starts */
#define SCORE_RATE 0.25f   /* of its running mean */
#define SCORE_DROP 0.08f   /* below the usual, something is coming in front */

static void note_covariance(ps_track *t, float score)
{
    const ps_covariance own = ps_template_covariance(&t->look->template, &t->warp, score);
    t->covariance = (ps_covariance){t->inherited.xx + own.xx, t->inherited.xy + own.xy,
                                    t->inherited.yy + own.yy};
}

void ps_track_put(ps_track *t, const ps_pyramid *pyramid, const ps_keypoint *key)
{
    const ps_warp shape = ps_warp_of(key);
    const float pixel = pyramid ? pyramid->pixel : 1;
    t->key = *key;
    t->spacing = ps_clampf(PS_SAMPLE_SIGMAS * key->sigma, MIN_SPACING * pixel, MAX_SPACING * pixel);
    t->warp = t->planar = ps_warp_upright(shape.centre, t->spacing);
    t->axis = (ps_point){shape.across.x / t->spacing, shape.across.y / t->spacing};
    t->usual_score = FIRST_SCORE;
    t->visible = true;
    if (!pyramid) {
        t->covariance = (ps_covariance){NAN, NAN, NAN};
        return;
    }
    t->inherited = t->covariance;
    ps_template_cut(&t->look->template, pyramid, &t->warp, PS_AFFINE);
    const ps_warp wide = ps_warp_upright(shape.centre, CONTEXT_WIDTH * t->spacing);
    ps_template_cut(&t->look->context, pyramid, &wide, PS_FIXED);
    note_covariance(t, 1);
}

void ps_track_move(ps_track *t, const ps_pyramid *pyramid, const ps_keypoint *key, float score)
{
    ps_track_put(t, pyramid, key);
    note_covariance(t, score);
    t->inherited = t->covariance;
}

bool ps_track_context_fits(const ps_track *t, const ps_pyramid *pyramid, const ps_warp *warp)
{
    const ps_warp wider = ps_warp_upright((ps_point){0}, CONTEXT_WIDTH);
    ps_warp wide = ps_warp_after(warp, &wider);
    return ps_align(&t->look->context, pyramid, &wide, 0) >= PS_PREDICTED_SCORE;
}

ps_warp ps_track_warp_on(const ps_track *t, const ps_warp *keypoint)
{
    return ps_warp_between(&(ps_warp){{0, 0}, t->axis, {-t->axis.y, t->axis.x}}, keypoint);
}

ps_keypoint ps_track_keypoint(const ps_track *t, const ps_warp *warp)
{
    const ps_point axis = ps_warp_vector(warp, t->axis);
    const float angle = atan2f(axis.y, axis.x);
    return (ps_keypoint){
        warp->centre.x, warp->centre.y,
        ps_clampf(ps_length(t->axis) * ps_warp_scale(warp), 0.25f, PS_MAX_SIDE / 8.f),
        angle >= 0 ? angle : fmodf(angle + 2 * PS_PI, 2 * PS_PI), t->key.response};
}

void ps_track_see(ps_track *t, const ps_pyramid *pyramid, const ps_warp *warp, float score)
{
    const ps_warp cut = ps_warp_upright(warp->centre, t->spacing),
                  change = ps_warp_between(&cut, warp);
    const bool steady = score > t->usual_score - SCORE_DROP;
    t->key = ps_track_keypoint(t, warp);
    t->warp = *warp;
    t->score = score;
    note_covariance(t, score);
    t->visible = true;
    t->usual_score += (score - t->usual_score) * SCORE_RATE;
    if (steady || t->unplaced)
        t->planar = *warp;
    if (steady && ((score > RENEW_SCORE && ps_warp_stretch(&change) > RENEW_STRETCH) ||
                   t->usual_score < PS_UNCHANGED_SCORE))
        ps_track_put(t, pyramid, &t->key);
}

float ps_track_align(const ps_track *t, const ps_pyramid *pyramid, ps_warp *warp, float reach,
                     float least)
{
    const ps_warp start = *warp;
    const float spacing = ps_warp_scale(warp);
    if (!ps_pyramid_holds(pyramid, warp->centre, (MARGIN - 1) * spacing) ||
        !ps_template_pins(&t->look->template, 1, spacing / pyramid->pixel))
        return -1;
    const float score = ps_align_quickly(&t->look->template, pyramid, warp, least, LAST_STEP);
    const ps_warp change = ps_warp_between(&start, warp);
    return ps_template_pins(&t->look->template, score, spacing / pyramid->pixel) &&
                   ps_apart(warp->centre, start.centre) < reach * spacing &&
                   ps_warp_stretch(&change) < MAX_JERK &&
                   ps_pyramid_holds(pyramid, warp->centre, MARGIN * spacing)
               ? score
               : -1;
}

ps_link ps_track_link(const ps_track *t, int index, const ps_warp *warp, float score)
{
    return (ps_link){t->warp.centre,
                     ps_warp_between(&t->warp, warp),
                     score,
                     index,
                     .travel = t->has_moved ? INFINITY : ps_apart(warp->centre, t->birthplace),
                     .tracked = true};
}
