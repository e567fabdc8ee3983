/* A photograph is a view unless there is a gap to keep, and so is a video's first frame.
 *
 * A later frame is due when the gap has passed, and a quarter of the tracks that it shares with the
 * last view have moved far enough. On a walk forward the rest hardly move. If it is more blurred
 * than the frames just before it, a sharper one is awaited for half as long again.
 *
 * Overlap comes before all that. No frame can be had again, so one is taken if the next would share
 * too few tracks with the last view, should they go on being lost at the same rate. */
#include "matchers/multiview/selection.h"

#include <math.h>

#include "core/basics.h"

enum { MOVED_ONE_IN = 4, LEAST_SHARED_ONE_IN = 4, SAMPLES_ACROSS = 128, FULL_SIZE = 1024 };

#define PATIENCE 1.5f
#define SHARP_ENOUGH 0.95f /* of the usual */
#define RECENT 0.25f       /* a frame's weight in the usual sharpness */

void ps_view_selector_free(ps_view_selector *s)
{
    ps_held_features_free(&s->last);
    ps_id_table_free(&s->tracks);
}

/* The root mean square of the gradient in its weakest direction, which is the one that motion
 * blurs. In a large picture it is taken over several pixels, so that it is not of the noise. */
static float sharpness_of(const ps_image *picture)
{
    const int side = PS_MAX(picture->width, picture->height), reach = 1 + side / FULL_SIZE,
              step = 1 + side / SAMPLES_ACROSS;
    double xx = 0, xy = 0, yy = 0, count = 1;
    for (int y = reach; picture->pixels && y < picture->height - reach; y += step)
        for (int x = reach; x < picture->width - reach; x += step) {
            const uint8_t *at = picture->pixels + y * picture->stride + x;
            const int across = at[reach] - at[-reach],
                      down = at[reach * picture->stride] - at[-reach * picture->stride];
            xx += across * across;
            xy += across * down;
            yy += down * down;
            count++;
        }
    return (float)sqrt(fmax(xx + yy - hypot(xx - yy, 2 * xy), 0) / (2 * count));
}

static bool is_next_view(ps_view_selector *s, const ps_view_candidate *frame, ps_view_rule rule,
                         bool sharp)
{
    const ps_held_features *features = frame->features;
    const float motion = sharp ? rule.motion : PATIENCE * rule.motion;
    int shared = 0, moved = 0;
    for (int j = 0; j < features->count; j++) {
        const int i = ps_id_table_find(&s->tracks, features->tracks[j]);
        if (i < 0)
            continue;
        const ps_keypoint *then = &s->last.keypoints[i], *now = &features->keypoints[j];
        shared++;
        moved += hypotf(now->x - then->x, now->y - then->y) >= motion;
    }
    const int64_t next_shared = (int64_t)shared * shared / PS_MAX(PS_MAX(s->shared, shared), 1);
    s->shared = shared;
    /* Gaps are counted from the first frame, so that waiting does not lower the number of views. */
    const double gaps = floor((double)s->last.frame / rule.gap) + (sharp ? 1 : PATIENCE);
    return LEAST_SHARED_ONE_IN * next_shared < features->count ||
           (MOVED_ONE_IN * moved > shared &&
            (rule.gap <= 1 || (double)frame->number >= gaps * rule.gap));
}

int ps_select_view(ps_view_selector *s, const ps_view_candidate *frame, ps_view_rule rule,
                   ps_error *error)
{
    const ps_held_features *features = frame->features;
    const float sharpness = sharpness_of(frame->picture);
    const bool sharp = sharpness >= SHARP_ENOUGH * s->usual_sharpness;
    s->usual_sharpness += (s->has_view ? RECENT : 1) * (sharpness - s->usual_sharpness);
    if ((!frame->still || rule.gap > 1) &&
        (features->count < rule.keypoints || (s->has_view && !is_next_view(s, frame, rule, sharp))))
        return 0;
    PS_TRY(ps_features_hold(
        &s->last, &(ps_features){features->count, features->keypoints, NULL, NULL}, 0, 0, error));
    PS_TRY(ps_id_table_build(&s->tracks, features->tracks, sizeof *features->tracks,
                             features->count, error));
    s->last.frame = frame->number;
    s->shared = features->count;
    s->has_view = true;
    return 1;
}
