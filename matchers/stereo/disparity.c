/* A point's patch is cut from the left picture and aligned into the right one. That needs a guess.
 *
 *  1. The epipolar geometry is the rig's. Without a calibration it is fitted to the optical flow of
 *     a sample of the points, so the cameras must look nearly the same way.
 *  2. That sample is searched for along the whole of each epipolar curve.
 *  3. Each other point is tried where its neighbours predict it.
 *  4. Those that have not aligned very well there are searched for along the part of the curve that
 *     their neighbours' disparities span.
 *
 * A link must lie on its curve, and its neighbours must support it. It is also checked backward:
 * the patch around its right end must lead to the left one, by a search if there is any doubt. That
 * drops the points that the right camera cannot see.
 *
 * Nothing is carried over from the frame before, so a mistake does not last. */
#include "matchers/stereo/disparity.h"

#include <string.h>

#include "matchers/alignment/flow.h"
#include "matchers/limits.h"

enum { SAMPLE = 100 };

/* Pixels between samples. A patch is narrower than a track's, to lie across fewer changes of depth.
 * The wider window of a search tells more places apart. */
#define SPACING 0.8f
#define SEARCH_SPACING 1.4f
#define LAST_STEP 0.1f       /* samples */
#define SEARCHED_SCORE 0.85f /* for the best of many places on a curve */
#define RETURN_PIXELS 0.5f   /* by which the way back may miss */
#define CURVE_SHARE 0.5f     /* of the tolerance, since a fresh patch has not drifted */
#define MAX_DISPARITY 0.25f  /* of the picture's longer side, for the sample */

typedef struct {
    const ps_stereo_pair *pair;
    ps_geometry forward, backward;
    ps_field *field;
    bool *linked;
} finder;

static ps_point scaled(ps_point a, float factor)
{
    return (ps_point){factor * a.x, factor * a.y};
}

static ps_point point_of(const ps_view *view, int index)
{
    return (ps_point){view->keypoints[index].x, view->keypoints[index].y};
}

/* Where the right camera sees the point of the left one that has this inverse depth. */
static ps_point at_depth(const ps_rig *rig, ps_point left, double w)
{
    const ps_point p = ps_camera_undistort(&rig->cameras[0], left, true).at;
    double direction[3];
    ps_matrix3_apply(&rig->right.rotation, (double[]){p.x, p.y, 1}, direction);
    for (int k = 0; k < 3; k++)
        direction[k] += w * rig->right.translation[k];
    return ps_camera_project(&rig->cameras[1], direction);
}

/* A unit vector along the curve of p, at a point on it. */
static ps_point tangent(const ps_geometry *geometry, ps_point p, ps_point on)
{
    const ps_point a = ps_point_minus(ps_geometry_nearest(geometry, p, (ps_point){on.x + 1, on.y}),
                                      on),
                   b = ps_point_minus(ps_geometry_nearest(geometry, p, (ps_point){on.x, on.y + 1}),
                                      on),
                   longer = ps_length(a) > ps_length(b) ? a : b;
    return scaled(longer, 1 / ps_length(longer));
}

static ps_link reversed(const ps_link *link)
{
    const ps_warp plain = ps_warp_upright(link->from, 1);
    return (ps_link){link->to.centre, ps_warp_between(&link->to, &plain), .index = link->index};
}

/* Moves the centre of the link's map to the best place within `reach` along its curve. The curve is
 * taken in straight pieces, and the window is cut so that its rows run along them. */
static bool search(const ps_geometry *geometry, const ps_pyramid *from, const ps_pyramid *to,
                   ps_link *link, float reach)
{
    const float spacing = SEARCH_SPACING * to->pixel, piece = PS_TEMPLATE_SIDE * spacing;
    const int pieces = (int)ps_clampf(ceilf(2 * reach / piece), 1, PS_MAX_SIDE);
    const ps_point middle = ps_geometry_nearest(geometry, link->from, link->to.centre),
                   across = scaled(tangent(geometry, link->from, middle), spacing);
    const ps_warp back = reversed(link).to;
    ps_warp here = {middle, across, {-across.y, across.x}};
    const ps_warp there = ps_warp_after(&back, &here);
    ps_template window;
    if (!ps_template_cut(&window, from, &there, PS_SHIFT))
        return false;
    float best = PS_CHANCE_SCORE, scores[PS_TEMPLATE_SIDE];
    for (int k = 0; k < pieces; k++) {
        const float along = PS_TEMPLATE_SIDE * ((float)k - (float)(pieces - 1) / 2);
        const ps_point centre =
            ps_geometry_nearest(geometry, link->from, ps_point_plus(middle, scaled(across, along)));
        if (!ps_pyramid_holds(to, centre, -piece / 2))
            continue;
        here.across = ps_point_minus(
            ps_geometry_nearest(geometry, link->from, ps_point_plus(centre, across)), centre);
        here.centre = ps_point_minus(centre, scaled(here.across, PS_TEMPLATE_SIDE / 2.f));
        ps_template_slide(&window, to, &here, scores);
        for (int v = 0; v < PS_TEMPLATE_SIDE; v++)
            if (scores[v] > best) {
                best = scores[v];
                link->to.centre = ps_warp_point(&here, (ps_point){(float)v, 0});
            }
    }
    return best > PS_CHANCE_SCORE;
}

static bool align(const ps_pyramid *from, const ps_pyramid *to, ps_link *link, ps_freedom freedom,
                  float least)
{
    ps_template template;
    const ps_warp there = ps_warp_upright(link->from, SPACING * from->pixel);
    ps_warp here = ps_warp_after(&link->to, &there);
    ps_template_cut(&template, from, &there, freedom);
    link->score = ps_align_quickly(&template, to, &here, least, LAST_STEP);
    link->to = ps_warp_between(&there, &here);
    return link->score >= least && ps_pyramid_holds(to, here.centre, 0);
}

/* With a `reach`, the link is searched for first; and so is the way back, unless it is sure. */
static bool try_link(const finder *f, ps_link link, float reach)
{
    const ps_pyramid *left = f->pair->left.pyramid, *right = f->pair->right;
    const ps_point guess = link.to.centre;
    if ((reach > 0 && !search(&f->forward, left, right, &link, reach)) ||
        !align(left, right, &link, PS_AFFINE, reach > 0 ? SEARCHED_SCORE : PS_SURE_SCORE) ||
        !(ps_geometry_error(&f->forward, link.from, link.to.centre) <
          CURVE_SHARE * f->pair->config.tolerance))
        return false;
    const bool doubtful = link.score < PS_SURE_SCORE;
    ps_link back = reversed(&link);
    back.to.centre =
        ps_point_plus(link.from, doubtful ? ps_point_minus(link.to.centre, guess) : (ps_point){0});
    if ((doubtful && !search(&f->backward, right, left, &back, reach)) ||
        !align(right, left, &back, PS_SHIFT, PS_GUESS_SCORE) ||
        !(ps_apart(back.to.centre, link.from) < RETURN_PIXELS * left->pixel))
        return false;
    f->field->links[f->field->count++] = link;
    return true;
}

/* Checks the links that have been added since the field was last indexed. */
static int keep_supported(const finder *f, ps_error *error)
{
    PS_TRY(ps_field_keep_supported(f->field, f->field->grid.count, PS_SUPPORTERS, PS_NEIGHBOURS,
                                   f->pair->config.tolerance, error));
    for (int k = 0; k < f->field->count; k++)
        f->linked[f->field->links[k].index] = true;
    return PS_OK;
}

static float max_disparity(const finder *f)
{
    return MAX_DISPARITY * (float)PS_MAX(f->pair->right->width, f->pair->right->height);
}

static int fit_to_flow(finder *f, int stride, ps_error *error)
{
    const ps_view *left = &f->pair->left;
    ps_field *field = f->field;
    for (int i = 0; i < left->count; i += stride) {
        ps_link link = {point_of(left, i), .index = i};
        ps_point motion = {0};
        ps_flow(left->pyramid, f->pair->right, link.from, SEARCH_SPACING * left->pyramid->pixel,
                max_disparity(f) / 2, &motion);
        link.to = ps_warp_upright(ps_point_plus(link.from, motion), 1);
        if (align(left->pyramid, f->pair->right, &link, PS_AFFINE, PS_PREDICTED_SCORE))
            field->links[field->count++] = link;
    }
    ps_matcher_config config = f->pair->config;
    config.geometry = PS_GEOMETRY_FUNDAMENTAL;
    config.tolerance *= CURVE_SHARE;
    PS_TRY(ps_field_fit(field, &config, f->pair->seed, &f->forward, error));
    field->count = 0;
    return PS_OK;
}

static int find_geometry(finder *f, int stride, ps_error *error)
{
    const ps_rig *rig = f->pair->rig;
    if (ps_rig_is_known(rig)) {
        const ps_matrix3 essential = ps_essential_of(&rig->right);
        f->forward =
            (ps_geometry){PS_GEOMETRY_ESSENTIAL, .cameras = {rig->cameras[0], rig->cameras[1]}};
        memcpy(f->forward.matrix, essential.m, sizeof essential.m);
    } else {
        PS_TRY(fit_to_flow(f, stride, error));
    }
    f->backward =
        (ps_geometry){f->forward.kind, .cameras = {f->forward.cameras[1], f->forward.cameras[0]}};
    for (int i = 0; i < 9; i++)
        f->backward.matrix[i] = f->forward.matrix[i % 3 * 3 + i / 3];
    return PS_OK;
}

/* A calibration tells the place and shape of a point at infinity, and which way nearer ones lie. */
static void link_sampled(const finder *f, int index)
{
    const ps_rig *rig = f->pair->rig;
    const ps_point p = point_of(&f->pair->left, index);
    ps_link link = {p, ps_warp_upright(p, 1), .index = index};
    float reach = max_disparity(f);
    if (ps_rig_is_known(rig)) {
        const double *b = rig->right.translation;
        const ps_point far = at_depth(rig, p, 0),
                       way = ps_point_minus(at_depth(rig, p, 0.01 / sqrt(ps_dot3(b, b))), far);
        reach /= 2;
        link.to = (ps_warp){ps_point_plus(far, scaled(way, reach / ps_length(way))),
                            ps_point_minus(at_depth(rig, (ps_point){p.x + 1, p.y}, 0), far),
                            ps_point_minus(at_depth(rig, (ps_point){p.x, p.y + 1}, 0), far)};
    }
    try_link(f, link, reach);
}

static void link_predicted(const finder *f, int index, bool searching)
{
    ps_field *field = f->field;
    ps_link link = {point_of(&f->pair->left, index), .index = index};
    if (!isfinite(ps_field_predict(field, link.from, &link.to)))
        return;
    link.to.centre = ps_geometry_nearest(&f->forward, link.from, link.to.centre);
    if (!searching) {
        try_link(f, link, 0);
        return;
    }
    const ps_point shift = ps_point_minus(link.to.centre, link.from);
    const int near = ps_point_grid_nearest(&field->grid, link.from, PS_NEIGHBOURS);
    float spread = 0;
    for (int k = 0; k < near; k++) {
        const ps_link *other = &field->links[field->grid.found[k]];
        spread = fmaxf(spread, ps_apart(ps_point_minus(other->to.centre, other->from), shift));
    }
    try_link(f, link, spread + PS_NEAR_PIXELS * f->pair->right->pixel);
}

static int link_points(finder *f, ps_error *error)
{
    const int count = f->pair->left.count, stride = 1 + (count - 1) / SAMPLE;
    PS_TRY(find_geometry(f, stride, error));
    for (int i = 0; f->forward.kind && i < count; i += stride)
        link_sampled(f, i);
    PS_TRY(keep_supported(f, error));
    for (int searching = 0; searching < 2; searching++) {
        for (int i = 0; i < count; i++)
            if (!f->linked[i])
                link_predicted(f, i, searching);
        PS_TRY(keep_supported(f, error));
    }
    return PS_OK;
}

int ps_find_disparities(const ps_stereo_pair *pair, ps_field *field, ps_error *error)
{
    field->count = 0;
    PS_TRY(ps_field_reserve(field, pair->left.count, error));
    PS_TRY(ps_field_index(field, error));
    PS_SCRATCH(bool, linked, pair->left.count, error);
    return link_points(&(finder){pair, .field = field, .linked = linked}, error);
}
