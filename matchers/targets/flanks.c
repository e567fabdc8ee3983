/* A point's *flanks* are four patches beside it. An edge that passes over the point spoils its own
 * patch, and pulls its dense features aside by some pixels, but leaves one flank clear. So for a
 * few frames after its own patch has last aligned, a flank that aligns all but perfectly gives its
 * position. That is only reported: the search goes on from its own place, since the flank may lie
 * on another thing.
 *
 * For the same reason such a point is found again a little before it comes out. So in the first
 * frame of its return it is in doubt, unless something aligns. */
#include "matchers/targets/flanks.h"

enum { PATIENCE = 4 /* frames */, STEPS = 6 };

#define WIDTH 1.4f      /* of a flank, in those of the point's own patch */
#define OFFSET 9.f      /* of its middle each way, in its samples */
#define STRIDE 3.f      /* samples between the places from which it is aligned */
#define REACH 6.f       /* samples; about the tolerance of a confidence */
#define RIGID 0.95f     /* the least score of the point's own patch */
#define UNCHANGED 0.99f /* and of a flank */
#define IN_DOUBT 0.49f

static const ps_point directions[PS_FLANKS] = {
    {OFFSET, 0}, {-OFFSET, 0}, {0, OFFSET}, {0, -OFFSET}};

static ps_warp warp_of(const ps_flanks *flanks, const ps_dense_point *point, ps_point offset)
{
    ps_warp warp = ps_warp_scaled(flanks->shape, WIDTH);
    warp.centre = ps_point_plus(point->position, ps_warp_vector(&warp, offset));
    return warp;
}

void ps_flanks_cut(ps_flanks *flanks, const ps_dense_point *point, const ps_pyramid *pyramid)
{
    flanks->unaligned = PATIENCE;
    flanks->hidden = false;
    flanks->shape = point->shape;
    for (int k = 0; k < PS_FLANKS; k++) {
        const ps_warp warp = warp_of(flanks, point, directions[k]);
        ps_template_cut(&flanks->sides[k], pyramid, &warp, PS_AFFINE);
    }
}

/* Improves on `best` and its score, if any flank can from this far beside its expected place. */
static void try_from(const ps_flanks *flanks, const ps_dense_point *point,
                     const ps_pyramid *pyramid, ps_point start, ps_point *best, float *best_score)
{
    for (int k = 0; k < PS_FLANKS; k++) {
        ps_warp warp = warp_of(flanks, point, ps_point_plus(directions[k], start));
        const float reach = REACH * ps_warp_scale(&warp),
                    score = ps_align(&flanks->sides[k], pyramid, &warp, STEPS);
        const ps_point place = ps_warp_point(&warp, (ps_point){-directions[k].x, -directions[k].y});
        if (score > *best_score && ps_template_pins(&flanks->sides[k], score, 0) &&
            ps_apart(place, point->position) < reach) {
            *best = place;
            *best_score = score;
        }
    }
}

static bool aligns(const ps_dense_point *point, int patch, const ps_pyramid *pyramid)
{
    ps_warp warp = ps_warp_scaled(point->shape, patch ? point->width : 1);
    warp.centre = point->position;
    return ps_align(&point->patches[patch], pyramid, &warp, 0) > RIGID;
}

void ps_flanks_place(ps_flanks *flanks, const ps_dense_point *point, const ps_pyramid *pyramid,
                     ps_point *position, float *confidence)
{
    static const ps_point starts[] = {{0, 0}, {STRIDE, 0}, {-STRIDE, 0}, {0, STRIDE}, {0, -STRIDE}};
    const bool returns = flanks->hidden;
    if ((flanks->hidden = point->confidence < PS_DENSE_VISIBLE))
        return;
    if (aligns(point, 0, pyramid) || aligns(point, 1, pyramid)) {
        flanks->unaligned = 0;
        flanks->shape = point->shape;
        return;
    }
    if (flanks->unaligned == PATIENCE)
        return;
    flanks->unaligned++;
    float score = UNCHANGED;
    for (int i = 0; i < PS_COUNT(starts) && score == UNCHANGED; i++)
        try_from(flanks, point, pyramid, starts[i], position, &score);
    if (returns && score == UNCHANGED)
        *confidence = IN_DOUBT;
}
