/* Pyramidal Lucas-Kanade flow (Bouguet, 2000). At each level, from coarse to fine, a window around
 * the point is shifted into the next frame, starting from the result of the level above. */
#include "matchers/alignment/flow.h"

#include "matchers/limits.h"

#define LEVEL_REACH 3.f /* the error that one level corrects, in its own pixels */
#define LAST_STEP 0.3f  /* in a level's pixels; finer levels, or alignment, do the rest */

float ps_flow(const ps_pyramid *from, const ps_pyramid *to, ps_point point, float spacing,
              float reach, ps_point *motion)
{
    int finest = from->first;
    while (finest < from->last && (float)(1 << finest) < spacing)
        finest++;
    int level = finest;
    while (level < from->last && LEVEL_REACH * (float)(1 << level) < reach)
        level++;
    float score = -1;
    for (; level >= finest; level--) {
        ps_template window;
        ps_warp warp = ps_warp_upright(point, (float)(1 << level));
        ps_template_cut(&window, from, &warp, PS_SHIFT);
        warp.centre = ps_point_plus(point, *motion);
        if ((score = ps_align_quickly(&window, to, &warp, PS_CHANCE_SCORE, LAST_STEP)) >
            PS_CHANCE_SCORE)
            *motion = ps_point_minus(warp.centre, point);
    }
    return score;
}
