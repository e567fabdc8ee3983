/* A photograph is a view, and so is a video's first frame. A later frame is one when the tracks
 * that it shares with the last view have moved far enough at the median, or when few are left. */
#include "matchers/multiview/selection.h"

enum { LEAST_SHARED_ONE_IN = 4 };

void ps_view_selector_free(ps_view_selector *s)
{
    ps_held_features_free(&s->last);
    ps_id_table_free(&s->tracks);
}

static bool has_moved_on(const ps_view_selector *s, const ps_held_features *frame, float motion)
{
    int shared = 0, moved = 0;
    for (int j = 0; j < frame->count; j++) {
        const int i = ps_id_table_find(&s->tracks, frame->tracks[j]);
        if (i < 0)
            continue;
        const ps_keypoint *then = &s->last.keypoints[i], *now = &frame->keypoints[j];
        shared++;
        moved += hypotf(now->x - then->x, now->y - then->y) >= motion;
    }
    return 2 * moved > shared || LEAST_SHARED_ONE_IN * shared < frame->count;
}

int ps_select_view(ps_view_selector *s, const ps_held_features *frame, bool still,
                   ps_view_rule rule, ps_error *error)
{
    if (!still &&
        (frame->count < rule.keypoints || (s->has_view && !has_moved_on(s, frame, rule.motion))))
        return 0;
    PS_TRY(ps_features_hold(&s->last, &(ps_features){frame->count, frame->keypoints, NULL, NULL}, 0,
                            0, error));
    PS_TRY(
        ps_id_table_build(&s->tracks, frame->tracks, sizeof *frame->tracks, frame->count, error));
    s->has_view = true;
    return 1;
}
