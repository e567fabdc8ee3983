/* Each patch has a fixed place in the region. It is cut from a view, at the scale that suits the
 * frame in hand, and shifted into that frame with the shape that the pose gives it. So errors do
 * not add up, and a patch that is covered, or lies on the background, merely disagrees.
 *
 * RANSAC corrects the guess, and Gauss-Newton steps then refine the pose. A patch with correlation
 * s, whose gradients have the second moments N, and which lies r samples from where the pose puts
 * it, has the error
 *
 *     e = r' N r / (1 - s^2 + noise),
 *
 * so an edge counts across itself and not along, and a patch that is half covered counts little.
 * Its weight is Cauchy's, 1 / (1 + e / c), with c from the median of e. A step moves the region's
 * point (u, v) by the sum of eight motions: two shifts, a zoom, a turn, a stretch, a shear and two
 * tilts. Each has a Gaussian prior, which holds what the visible patches leave undetermined. */
#include "matchers/regions/patches.h"

#include <string.h>

#include "core/blas.h"
#include "matchers/alignment/flow.h"
#include "matchers/limits.h"
#include "matchers/regions/consensus.h"

enum { BOX_PATCHES = 49, ALIGNMENT_STEPS = 6, REFINEMENTS = 4, WIDENINGS = 3, MIN_AGREEING = 4 };
enum { MOTIONS = 8, BOX_MOTIONS = 5, COARSEST = 4 };

_Static_assert((int)PS_MAX_PATCHES <= PS_MAX_MOVES, "each patch may make a move");

#define BOX_SAMPLES 56.f /* along the side of a square region */
#define PLANE_SAMPLES 180.f
#define BOX_SPACING 0.6f /* the least, in pixels */
#define PLANE_SPACING 0.9f
#define WIDENING 1.25f
#define ENOUGH_TEXTURE 0.1f  /* of the most that the patches could have */
#define MIN_CONTRAST 1.5f    /* in greys; less may be noise */
#define FIRM_SHARPNESS 0.12f /* with less, a patch may slide along an edge */
#define EDGE_TEXTURE 0.25f   /* what such a patch counts for */
#define FIRST_BONUS 0.04f    /* a recent patch must score this much more than the first */
/* A recent patch has the error of that view's pose too, and may show what was in front. */
#define RECENT_WEIGHT 0.25f
#define FEW 8.f            /* patches */
#define UNSEEN_WEIGHT 0.2f /* in a share, of a patch that has left the picture */
#define TOLERANCE 1.2f     /* in samples, and in pixels at least */
#define FLOW_REACH 20.f    /* in samples */
#define MAX_STRETCH 1.35f  /* of a correction */
#define NOISE 0.01f
#define MIN_ERROR 1e-3f
#define CAUCHY 2.f        /* c, in medians */
#define INDEPENDENT 0.25f /* of a patch's evidence, since neighbours overlap and err alike */

/* The deviations of the motions from a guess. */
static const float priors[2][MOTIONS] = {{1, 1, 0.03f, 0.03f, 0.01f},
                                         {1, 1, 0.04f, 0.04f, 0.03f, 0.03f, 0.015f, 0.015f}};

/* A patch in the frame in hand. */
typedef struct {
    ps_point home, place;
    float spacing;    /* in the region's coordinates */
    float texture;    /* what it counts for in a share */
    float score;      /* -1 if it was not found */
    float moments[3]; /* N: across, mixed and down */
    int view;
} patch;

static int count_of(const ps_patches *p)
{
    return p->columns * p->rows;
}

/* The step between samples, in the region's coordinates, for a picture that shows it so. */
static float spacing_at(const ps_patches *p, const ps_warp *near)
{
    return fmaxf(2 * p->reach / (p->planar ? PLANE_SAMPLES : BOX_SAMPLES),
                 (p->planar ? PLANE_SPACING : BOX_SPACING) / ps_warp_scale(near));
}

static float pixels_per_sample(const ps_patches *p, const ps_matrix3 *pose)
{
    const ps_warp middle = ps_pose_middle(pose);
    return spacing_at(p, &middle) * ps_warp_scale(&middle);
}

/* The grid is drawn in from the rim, beyond which things move otherwise. */
static ps_point home_of(const ps_patches *p, int i, const ps_matrix3 *pose)
{
    const ps_warp middle = ps_pose_middle(pose);
    const float inset = PS_TEMPLATE_SIDE / 2.f * spacing_at(p, &middle);
    const ps_point half = ps_point_times(p->half, p->reach);
    const int column = i % p->columns, row = i / p->columns;
    return (ps_point){
        fmaxf(half.x - inset, half.x / 2) * (2 * (float)column / (float)(p->columns - 1) - 1),
        fmaxf(half.y - inset, half.y / 2) * (2 * (float)row / (float)(p->rows - 1) - 1)};
}

static ps_warp samples_of(ps_warp near, float spacing)
{
    return (ps_warp){near.centre, ps_point_times(near.across, spacing),
                     ps_point_times(near.down, spacing)};
}

static bool is_inside(const ps_pyramid *pyramid, const ps_warp *samples)
{
    return ps_pyramid_holds(pyramid, samples->centre, 4 * ps_warp_scale(samples));
}

/* Returns its texture, which is 0 if it is of no use. */
static float cut(const ps_view *view, ps_point home, float spacing, ps_template *template)
{
    const ps_warp samples = samples_of(ps_pose_near(&view->pose, home), spacing);
    if (!is_inside(&view->grey, &samples) ||
        !ps_template_cut(template, &view->grey, &samples, PS_SHIFT) ||
        template->contrast < MIN_CONTRAST)
        return 0;
    return template->sharpness > FIRM_SHARPNESS ? 1 : EDGE_TEXTURE;
}

static patch align(const ps_patches *p, int i, const ps_pyramid *now, const ps_matrix3 *pose,
                   float coarseness)
{
    patch s = {.home = home_of(p, i, pose), .score = -1};
    const ps_warp near = ps_pose_near(pose, s.home);
    for (int v = 0; v < PS_REGION_VIEWS && s.score < PS_UNCHANGED_SCORE; v++) {
        const ps_view *view = &p->views[v];
        if (!view->picture.grey || (v == PS_RECENT_VIEW && !p->in_recent[i]))
            continue;
        const ps_warp then = ps_pose_near(&view->pose, s.home);
        const float spacing = coarseness * fmaxf(spacing_at(p, &near), spacing_at(p, &then));
        ps_template template;
        ps_warp samples = samples_of(near, spacing);
        const float texture = cut(view, s.home, spacing, &template);
        const bool inside = is_inside(now, &samples);
        if (s.score < 0)
            s.texture = fmaxf(s.texture, inside ? texture : UNSEEN_WEIGHT * texture);
        if (texture == 0 || !inside)
            continue;
        const float score = ps_align(&template, now, &samples, ALIGNMENT_STEPS);
        if (score < fmaxf(PS_NAMED_SCORE, s.score + FIRST_BONUS))
            continue;
        /* The part of the solver that takes the gradients' sums to a shift is the inverse of N. */
        const float a = template.solver[4][0], b = template.solver[4][1], c = template.solver[5][1],
                    k = 1 / (a * c - b * b);
        if (k > 0 && isfinite(k))
            s = (patch){s.home, samples.centre, spacing, texture, score, {k * c, -k * b, k * a}, v};
    }
    return s;
}

static int correct(const ps_patches *p, const ps_moves *moves, float coarseness, ps_matrix3 *pose,
                   ps_error *error)
{
    ps_warp map;
    /* Twice as wide, since the map has fewer motions than the pose. */
    const float tolerance = 2 * coarseness * TOLERANCE * fmaxf(1, pixels_per_sample(p, pose));
    PS_TRY(ps_consensus(moves, p->planar ? PS_GEOMETRY_AFFINE : PS_GEOMETRY_SIMILARITY,
                        p->planar ? tolerance : tolerance / 2, MIN_AGREEING, &map, error));
    if (ps_warp_stretch(&map) < MAX_STRETCH)
        *pose = ps_pose_moved(pose, &map);
    return PS_OK;
}

static void motions_at(ps_point p, float x[MOTIONS], float y[MOTIONS])
{
    memcpy(x, (float[MOTIONS]){1, 0, p.x, -p.y, p.x, p.y, -p.x * p.x, -p.x * p.y},
           sizeof *x * MOTIONS);
    memcpy(y, (float[MOTIONS]){0, 1, p.y, p.x, -p.y, p.x, -p.x * p.y, -p.y * p.y},
           sizeof *y * MOTIONS);
}

static float product(const float moments[3], ps_point a, ps_point b)
{
    return moments[0] * a.x * b.x + moments[1] * (a.x * b.y + a.y * b.x) + moments[2] * a.y * b.y;
}

static float unexplained(const patch *s)
{
    return 1 - s->score * s->score + NOISE;
}

/* Sets r, and returns whether the patch agrees with the pose. */
static bool residual(const patch *s, const ps_matrix3 *pose, ps_point *r)
{
    if (s->score < 0)
        return false;
    const ps_warp samples = samples_of(ps_pose_near(pose, s->home), s->spacing),
                  back = ps_warp_inverse(&samples);
    *r = ps_warp_vector(&back, ps_point_minus(s->place, samples.centre));
    const float tolerance = TOLERANCE * fmaxf(1, 1 / ps_warp_scale(&samples));
    return product(s->moments, *r, *r) <
           tolerance * tolerance * (s->moments[0] + s->moments[2]) / 2;
}

typedef struct {
    double left[MOTIONS][MOTIONS], right[MOTIONS];
} equations;

/* Returns false if too few patches agree. */
static bool gather(const ps_patches *p, const patch *all, const ps_matrix3 *pose, equations *eq)
{
    const patch *agreeing[PS_MAX_PATCHES];
    ps_point residuals[PS_MAX_PATCHES];
    float errors[PS_MAX_PATCHES], sorted[PS_MAX_PATCHES];
    int n = 0, firsts = 0;
    for (const patch *s = all; s < all + count_of(p); s++)
        if (residual(s, pose, &residuals[n])) {
            errors[n] = sorted[n] =
                product(s->moments, residuals[n], residuals[n]) / unexplained(s);
            agreeing[n++] = s;
            firsts += s->view == PS_FIRST_VIEW;
        }
    if (n < MIN_AGREEING)
        return false;
    const float median = fmaxf(ps_median(sorted, n), MIN_ERROR);
    /* A plane's recent patches give way to its first, but must hold it where there are none. */
    const float recent_weight = RECENT_WEIGHT / (p->planar ? 1 + (float)firsts / FEW : 1);
    *eq = (equations){0};
    for (int i = 0; i < n; i++) {
        const patch *s = agreeing[i];
        const float weight = (s->view == PS_FIRST_VIEW ? 1 : recent_weight) * INDEPENDENT /
                             (unexplained(s) * (median + errors[i] / CAUCHY));
        float x[MOTIONS], y[MOTIONS];
        motions_at(s->home, x, y);
        for (int a = 0; a < MOTIONS; a++) {
            const ps_point by = {x[a] / s->spacing, y[a] / s->spacing};
            eq->right[a] += weight * product(s->moments, by, residuals[i]);
            for (int b = 0; b <= a; b++)
                eq->left[a][b] +=
                    weight * product(s->moments, by, (ps_point){x[b], y[b]}) / s->spacing;
        }
    }
    return true;
}

static bool solve(const ps_patches *p, equations eq, double right[MOTIONS])
{
    const int size = p->planar ? MOTIONS : BOX_MOTIONS;
    memset(right + size, 0, sizeof *right * (MOTIONS - size));
    return ps_solve_positive(size, *eq.left, MOTIONS, right);
}

static float worst_deviation(const ps_patches *p, const equations *eq)
{
    double worst = 0;
    for (int corner = 0; corner < 4; corner++) {
        float motions[2][MOTIONS];
        motions_at(ps_corner_of(p->half, corner), motions[0], motions[1]);
        double variance = 0, column[MOTIONS];
        for (int axis = 0; axis < 2; axis++) {
            for (int a = 0; a < MOTIONS; a++)
                column[a] = motions[axis][a];
            solve(p, *eq, column);
            for (int a = 0; a < MOTIONS; a++)
                variance += column[a] * motions[axis][a];
        }
        worst = fmax(worst, variance);
    }
    return (float)sqrt(worst);
}

/* `moved` has the sum of the steps so far. */
static void refine(const ps_patches *p, const patch *all, double moved[MOTIONS], ps_patch_fit *fit)
{
    equations eq;
    fit->deviation = INFINITY;
    for (int k = 0; k < REFINEMENTS; k++) {
        if (!gather(p, all, &fit->pose, &eq))
            return;
        double d[MOTIONS];
        for (int a = 0; a < (p->planar ? MOTIONS : BOX_MOTIONS); a++) {
            const double stiffness = pow(priors[p->planar][a], -2);
            eq.left[a][a] += stiffness;
            d[a] = eq.right[a] - stiffness * moved[a];
        }
        if (!solve(p, eq, d))
            return;
        const ps_matrix3 step = {{1 + d[2] + d[4], d[5] - d[3], d[0], d[5] + d[3], 1 + d[2] - d[4],
                                  d[1], d[6], d[7], 1}};
        fit->pose = ps_matrix3_multiply(&fit->pose, &step);
        for (int a = 0; a < MOTIONS; a++)
            moved[a] += d[a];
    }
    fit->deviation = worst_deviation(p, &eq);
}

/* The rim of a box is often background, so its middle counts most. */
static void tally(const ps_patches *p, const patch *all, ps_patch_fit *fit)
{
    float total = 0, agreeing = 0, first = 0, sum = 0;
    fit->count = 0;
    for (int i = 0; i < count_of(p); i++) {
        const patch *s = &all[i];
        const float u = s->home.x / p->half.x, v = s->home.y / p->half.y,
                    weight = s->texture * (p->planar ? 1 : expf(-2 * (u * u + v * v)));
        ps_point r;
        total += weight;
        if (!(fit->agrees[i] = residual(s, &fit->pose, &r)))
            continue;
        fit->count++;
        agreeing += weight;
        first += s->view == PS_FIRST_VIEW ? weight : 0;
        sum += weight * s->score;
    }
    fit->share = agreeing > 0 ? agreeing / total : 0;
    fit->first_share = agreeing > 0 ? first / total : 0;
    fit->score = agreeing > 0 ? sum / agreeing : 0;
}

int ps_patches_fit(const ps_patches *p, const ps_pyramid *now, const ps_matrix3 *guess,
                   ps_patch_fit *fit, ps_error *error)
{
    patch all[PS_MAX_PATCHES];
    double moved[MOTIONS] = {0};
    *fit = (ps_patch_fit){.pose = *guess};
    /* Each round reaches patches that were too far off for the last. */
    for (int round = 0, before = 0; round < 2 || fit->count > before + before / 8; round++) {
        ps_moves moves;
        moves.count = 0;
        for (int i = 0; i < count_of(p); i++)
            if ((all[i] = align(p, i, now, &fit->pose, 1)).score > 0)
                ps_moves_add(&moves, ps_pose_near(&fit->pose, all[i].home).centre, all[i].place);
        if (!round)
            PS_TRY(correct(p, &moves, 1, &fit->pose, error));
        refine(p, all, moved, fit);
        if (isinf(fit->deviation) || !ps_pose_is_usable(&fit->pose, p->half)) {
            *fit = (ps_patch_fit){.pose = *guess, .deviation = INFINITY};
            break;
        }
        before = fit->count;
        tally(p, all, fit);
    }
    return PS_OK;
}

int ps_patches_flow(const ps_patches *p, const ps_pyramid *last, const ps_matrix3 *last_pose,
                    const ps_pyramid *now, ps_matrix3 *guess, ps_error *error)
{
    const float spacing = pixels_per_sample(p, last_pose);
    ps_moves moves;
    moves.count = 0;
    for (int i = 0; i < count_of(p); i++) {
        const ps_point home = home_of(p, i, last_pose), from = ps_pose_near(last_pose, home).centre,
                       expected = ps_pose_near(guess, home).centre;
        ps_point motion = ps_point_minus(expected, from);
        if (p->agreed[i] &&
            ps_flow(last, now, from, spacing, FLOW_REACH * spacing, &motion) > PS_FLOWED_SCORE)
            ps_moves_add(&moves, expected, ps_point_plus(from, motion));
    }
    return correct(p, &moves, 1, guess, error);
}

int ps_patches_approach(const ps_patches *p, const ps_pyramid *now, ps_matrix3 *guess,
                        ps_error *error)
{
    for (int coarseness = p->planar ? COARSEST : COARSEST / 2; coarseness > 1; coarseness /= 2) {
        ps_moves moves;
        moves.count = 0;
        for (int i = 0; i < count_of(p); i++) {
            const patch s = align(p, i, now, guess, (float)coarseness);
            if (s.score > 0)
                ps_moves_add(&moves, ps_pose_near(guess, s.home).centre, s.place);
        }
        PS_TRY(correct(p, &moves, (float)coarseness / 2, guess, error));
    }
    return PS_OK;
}

static float first_texture(const ps_patches *p)
{
    const ps_view *view = &p->views[PS_FIRST_VIEW];
    float sum = 0;
    for (int i = 0; i < count_of(p); i++) {
        const ps_point home = home_of(p, i, &view->pose);
        const ps_warp near = ps_pose_near(&view->pose, home);
        ps_template template;
        sum += cut(view, home, spacing_at(p, &near), &template);
    }
    return sum / (float)count_of(p);
}

int ps_patches_start(ps_patches *p, bool planar, const ps_region_picture *picture,
                     const ps_matrix3 *pose, ps_point half, ps_error *error)
{
    const int most = planar ? PS_MAX_PATCHES : BOX_PATCHES;
    p->planar = planar;
    p->half = half;
    p->reach = 1;
    p->columns = ps_clamp((int)lroundf(half.x * sqrtf((float)most)), 3, most / 3);
    p->rows = most / p->columns;
    ps_patches_forget(p);
    PS_TRY(ps_view_take(&p->views[PS_FIRST_VIEW], picture, pose, half, pixels_per_sample(p, pose),
                        error));
    /* A blank region is followed by its outline, and by what is around it. */
    for (int k = 0; k < WIDENINGS && first_texture(p) < ENOUGH_TEXTURE; k++)
        p->reach *= WIDENING;
    return PS_OK;
}

int ps_patches_renew(ps_patches *p, const ps_region_picture *picture, const ps_matrix3 *pose,
                     const bool *shown, ps_error *error)
{
    const ps_view *first = &p->views[PS_FIRST_VIEW];
    for (int i = 0; i < count_of(p); i++)
        p->in_recent[i] =
            !shown || shown[i] ||
            !ps_pyramid_holds(&first->grey, ps_pose_near(&first->pose, home_of(p, i, pose)).centre,
                              0);
    return ps_view_take(&p->views[PS_RECENT_VIEW], picture, pose, p->half,
                        pixels_per_sample(p, pose), error);
}

void ps_patches_forget(ps_patches *p)
{
    p->views[PS_RECENT_VIEW].picture.grey = NULL;
    p->usual_share = 1;
    memset(p->agreed, true, sizeof p->agreed);
}

void ps_patches_amend(ps_patches *p, int view, const ps_matrix3 *fitted, const ps_matrix3 *pose)
{
    const ps_matrix3 back = ps_matrix3_adjugate(fitted), step = ps_matrix3_multiply(&back, pose);
    ps_matrix3 amended = ps_matrix3_multiply(&p->views[view].pose, &step);
    for (int i = 0; i < 9; i++)
        amended.m[i] /= amended.m[8];
    if (p->views[view].picture.grey && ps_pose_is_usable(&amended, p->half))
        p->views[view].pose = amended;
}

void ps_patches_free(ps_patches *p)
{
    for (int v = 0; v < PS_REGION_VIEWS; v++)
        ps_view_free(&p->views[v]);
}
