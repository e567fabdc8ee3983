/* Refining and growing (after Ferrari, Tuytelaars and Van Gool, 2006).
 *
 * Refine: each candidate is aligned, starting from the scales and angles of its two keypoints. One
 * that does not align, because the light has changed too much, stays at its keypoint. Candidates
 * that their neighbours agree with are the seeds, to which geometry is fitted; it then takes back
 * the other candidates that fit it.
 *
 * If there are too few seeds, as under a steep change of view or with a tiny reference, each
 * candidate is tried again at several slants, and becomes a seed if its warp also aligns a ring of
 * patches around it.
 *
 * Grow: each other point of the first view is predicted, by a homography or by the nearest links,
 * and aligned from there. It is kept if it correlates well, has not strayed, and fits the geometry.
 * The new links predict the next round's points. A prediction alone never makes a link. */
#include "matchers/alignment/growth.h"

#include "matchers/alignment/template.h"
#include "matchers/alignment/watermark.h"
#include "matchers/limits.h"

enum {
    COARSE_STEPS = 5, /* of aligning a patch of twice the width, which converges from further */
    FINE_STEPS = 6,
    SEED_NEIGHBOURS = 40, /* most candidates may be false, so more are asked than of tracks */
    SLANTS = 6,           /* directions in which a lone candidate is tried */
    AROUND = 8,           /* patches in the ring that checks it */
    MAX_LONE = 300,       /* candidates that are tried so, which bounds the cost of a failure */
    MIN_FOUND = 5,        /* links that must owe nothing to growth */
    ROUNDS = 4,
    MAX_ROUNDS = 8
};

#define SLANT 1.5f /* one direction is lengthened by this, and the other shortened */
#define MIN_SPACING                                                                                \
    0.9f /* pixels of either view between samples; finer than a track's, to be exact */
#define MAX_SPACING 3.f
#define MARGIN 2.f        /* pixels from the border */
#define MAX_STRAY 6.f     /* samples from the start, after both alignments */
#define MAX_STRETCH 1.8f  /* that they may add */
#define MIN_YIELD 0.2f    /* of the points near a few seeds, if those are to be believed */
#define PLANAR_YIELD 0.4f /* of the points in view, if a homography alone is to be believed */
#define SPREADING 1.2f    /* growth from a few seeds gets more rounds while two add this much */

typedef struct {
    ps_point tried;      /* the last prediction that failed */
    const ps_link *link; /* or NULL */
} point_state;

typedef struct {
    const ps_growth *job;
    ps_field *field;
    point_state *points;
    ps_geometry geometry;
} grower;

static float spacing_for(const ps_growth *job, const ps_link *link)
{
    const float pixel =
        fmaxf(job->first.pyramid->pixel, job->second.pyramid->pixel / ps_warp_scale(&link->to));
    return ps_clampf(PS_SAMPLE_SIGMAS * job->first.keypoints[link->index].sigma,
                     MIN_SPACING * pixel, MAX_SPACING * pixel);
}

/* What the first view shows around a link. */
typedef struct {
    ps_warp there;
    ps_template template;
} patch;

static void cut_patch(patch *p, const ps_growth *job, const ps_link *link, float spacing)
{
    p->there = ps_warp_upright(link->from, spacing);
    ps_template_cut(&p->template, job->first.pyramid, &p->there, PS_AFFINE);
}

/* The link, moved to where its patch fits best, and with its score. */
static ps_link aligned(const ps_growth *job, const patch *p, ps_link link, int steps)
{
    ps_warp here = ps_warp_after(&link.to, &p->there);
    link.score = ps_align(&p->template, job->second.pyramid, &here, steps);
    if (!ps_template_pins(&p->template, link.score, 0))
        link.score = fminf(link.score, PS_GUESS_SCORE);
    if (link.score > 0)
        link.to = ps_warp_between(&p->there, &here);
    return link;
}

/* Changes the link only if it reaches the score. With `coarse`, a patch of twice the width goes
 * first, unless the fine one fits as it is. */
static bool align_link(const ps_growth *job, ps_link *link, bool coarse, float least)
{
    const float spacing = spacing_for(job, link);
    patch fine, wide;
    cut_patch(&fine, job, link, spacing);
    ps_link moved = *link;
    if (coarse && aligned(job, &fine, *link, 0).score < PS_PREDICTED_SCORE) {
        cut_patch(&wide, job, link, 2 * spacing);
        moved = aligned(job, &wide, *link, COARSE_STEPS);
        moved = moved.score < PS_CHANCE_SCORE ? *link : moved;
    }
    moved = aligned(job, &fine, moved, FINE_STEPS);
    const ps_warp change = ps_warp_between(&link->to, &moved.to);
    if (!(moved.score >= least && ps_pyramid_holds(job->second.pyramid, moved.to.centre, MARGIN) &&
          ps_apart(moved.to.centre, link->to.centre) <
              MAX_STRAY * spacing * ps_warp_scale(&link->to) &&
          ps_warp_stretch(&change) < MAX_STRETCH))
        return false;
    *link = moved;
    return true;
}

static void add(grower *g, ps_link link)
{
    const ps_pyramid *a = g->job->first.pyramid, *b = g->job->second.pyramid;
    link.travel = a->width == b->width && a->height == b->height
                      ? ps_apart(link.from, link.to.centre)
                      : INFINITY;
    g->field->links[g->field->count++] = link;
}

static void note_links(grower *g)
{
    for (int i = 0; i < g->job->first.count; i++)
        g->points[i].link = NULL;
    for (int k = 0; k < g->field->count; k++)
        g->points[g->field->links[k].index].link = &g->field->links[k];
}

static bool fits(const grower *g, const ps_link *link)
{
    return ps_geometry_error(&g->geometry, link->from, link->to.centre) < g->job->config.tolerance;
}

/* A homography that `auto` has chosen may be of one wall in a deep scene. Growth must be able to
 * leave it, or it would only ever confirm itself. */
static bool is_provisional(const grower *g)
{
    return g->job->config.geometry == PS_GEOMETRY_AUTO && ps_geometry_is_planar(g->geometry.kind);
}

static ps_link link_of(const ps_growth *job, const ps_match *m)
{
    const ps_warp a = ps_warp_of(&job->first.keypoints[m->i]),
                  b = ps_warp_of(&job->second.keypoints[m->j]);
    return (ps_link){a.centre, ps_warp_between(&a, &b), .index = m->i};
}

static void refine(grower *g)
{
    const ps_growth *job = g->job;
    for (const ps_match *m = job->candidates; m < job->candidates + job->candidate_count; m++) {
        if (g->points[m->i].link)
            continue;
        ps_link link = link_of(job, m);
        if (!align_link(job, &link, true, PS_NAMED_SCORE)) {
            patch fine;
            cut_patch(&fine, job, &link, spacing_for(job, &link));
            link = aligned(job, &fine, link, 0);
            link.score = fminf(link.score, PS_NAMED_SCORE - 0.01f);
        }
        add(g, link);
    }
}

/* The candidate's link, if the surface were foreshortened in that direction. The keypoints' angles
 * are those of gradients, which turn the other way under a stretch. */
static ps_link slanted(const ps_growth *job, const ps_match *m, float direction)
{
    const float c = cosf(direction), s = sinf(direction), k = SLANT - 1 / SLANT;
    const ps_warp stretch = {
        {0, 0}, {1 / SLANT + k * c * c, k * c * s}, {k * c * s, 1 / SLANT + k * s * s}};
    ps_keypoint key = job->first.keypoints[m->i];
    const ps_point edge = ps_warp_vector(&stretch, (ps_point){-sinf(key.angle), cosf(key.angle)});
    key.angle = atan2f(-edge.x, edge.y);
    const ps_warp a = ps_warp_of(&key), b = ps_warp_of(&job->second.keypoints[m->j]),
                  turn = ps_warp_between(&a, &b);
    return (ps_link){a.centre, ps_warp_after(&turn, &stretch), .index = m->i};
}

/* Whether the link also aligns patches around it that do not overlap its own. */
static bool holds_around(const ps_growth *job, const ps_link *link)
{
    const float reach = PS_TEMPLATE_SIDE * 0.75f * spacing_for(job, link);
    int held = 0;
    for (int k = 0; k < AROUND; k++) {
        const float angle = 2 * PS_PI * (float)k / AROUND;
        ps_link near = {{link->from.x + reach * cosf(angle), link->from.y + reach * sinf(angle)},
                        .index = link->index};
        near.to = ps_link_predict(link, near.from);
        const ps_point expected = near.to.centre;
        held += ps_pyramid_holds(job->first.pyramid, near.from, 0) &&
                align_link(job, &near, false, PS_PREDICTED_SCORE) &&
                ps_apart(near.to.centre, expected) < ps_apart(expected, link->to.centre) / 4;
    }
    return 2 * held >= AROUND;
}

/* For views that share too few candidates to vouch for each other. */
static void add_lone_seeds(grower *g)
{
    const ps_growth *job = g->job;
    note_links(g);
    for (const ps_match *m = job->candidates;
         m < job->candidates + PS_MIN(job->candidate_count, MAX_LONE); m++) {
        ps_link best = {.score = 0};
        for (int k = -1; k < SLANTS && !g->points[m->i].link; k++) {
            ps_link link = k < 0 ? link_of(job, m) : slanted(job, m, PS_PI * (float)k / SLANTS);
            if (align_link(job, &link, true, fmaxf(PS_PREDICTED_SCORE, best.score)))
                best = link;
        }
        if (best.score > 0 && holds_around(job, &best))
            add(g, best);
    }
}

static int drop_overlays(grower *g, ps_error *error)
{
    const ps_growth *job = g->job;
    PS_TRY(ps_drop_overlays(g->field, &job->first, job->config.tolerance, error));
    return ps_drop_watermark(g->field, job->first.pyramid, job->second.pyramid,
                             job->config.tolerance, error);
}

/* `doubted` gets the links that are dropped for want of neighbours. */
static int choose_seeds(grower *g, ps_field *doubted, ps_error *error)
{
    ps_field *field = g->field;
    const ps_matcher_config *config = &g->job->config;
    PS_TRY(ps_field_reserve(doubted, field->count, error));
    PS_TRY(ps_field_index(field, error));
    for (ps_link *link = field->links; link < field->links + field->count; link++)
        if (!(link->kept = ps_field_supports(field, link, link->score >= PS_NAMED_SCORE ? 2 : 3,
                                             SEED_NEIGHBOURS, config->tolerance)))
            doubted->links[doubted->count++] = *link;
    PS_TRY(ps_field_thin(field, error));
    PS_TRY(drop_overlays(g, error));
    if (field->count < config->min_inliers) {
        add_lone_seeds(g);
        PS_TRY(ps_field_index(field, error));
        PS_TRY(drop_overlays(g, error));
    }
    PS_TRY(ps_field_fit(field, config, g->job->seed, &g->geometry, error));
    if (!g->geometry.kind)
        return PS_OK;
    for (int k = 0; k < field->count; k++)
        field->links[k].kept |= is_provisional(g);
    note_links(g);
    for (ps_link *link = doubted->links; link < doubted->links + doubted->count; link++)
        if ((link->kept = link->travel >= config->tolerance && !g->points[link->index].link &&
                          fits(g, link) &&
                          (ps_geometry_is_planar(g->geometry.kind) ||
                           ps_field_supports(field, link, 1, SEED_NEIGHBOURS, config->tolerance))))
            field->links[field->count++] = *link;
    return ps_field_thin(field, error);
}

/* `guide` is the geometry that the link must fit, which may be none. */
static bool try_link(grower *g, ps_link *link, const ps_geometry *guide)
{
    const bool planar = ps_geometry_is_planar(guide->kind);
    const float tolerance = g->job->config.tolerance;
    point_state *point = &g->points[link->index];
    link->to.centre = ps_geometry_nearest(guide, link->from, link->to.centre);
    if (!ps_pyramid_holds(g->job->second.pyramid, link->to.centre, 0) ||
        ps_apart(point->tried, link->to.centre) < tolerance)
        return false;
    point->tried = link->to.centre;
    return align_link(g->job, link, !planar, planar ? PS_NAMED_SCORE : PS_PREDICTED_SCORE) &&
           ps_geometry_error(guide, link->from, link->to.centre) < tolerance;
}

/* Returns the share of the points near a link that were linked. */
static float grow_once(grower *g, int round)
{
    const ps_view *first = &g->job->first;
    const ps_geometry guide = round % 2 && is_provisional(g) ? (ps_geometry){0} : g->geometry;
    int near = 0, grown = 0;
    for (int i = 0; i < first->count; i++) {
        ps_link link = {{first->keypoints[i].x, first->keypoints[i].y}, .index = i, .grown = true};
        if (g->points[i].link)
            continue;
        const bool is_near = ps_field_predict(g->field, link.from, &link.to) <
                             PS_NEIGHBOUR_PIXELS * first->pyramid->pixel;
        if (ps_geometry_is_planar(guide.kind))
            link.to = ps_homography_near(&guide, link.from);
        else if (round % 2 &&
                 !is_provisional(g)) /* at the edge of a surface, the median is of another */
            link.to = ps_link_predict(&g->field->links[g->field->grid.found[0]], link.from);
        if (!is_near && !g->geometry.kind && !round)
            continue;
        const bool linked = try_link(g, &link, &guide);
        near += is_near && ps_pyramid_holds(g->job->second.pyramid, link.to.centre, 0);
        grown += is_near && linked;
        if (linked)
            add(g, link);
    }
    return near ? (float)grown / (float)near : 1;
}

static int keep_supported(grower *g, int known, ps_error *error)
{
    ps_field *field = g->field;
    PS_TRY(ps_field_index(field, error));
    for (int k = 0; k < field->count; k++)
        field->links[k].kept =
            k < known || (ps_geometry_is_planar(g->geometry.kind) && fits(g, &field->links[k])) ||
            ps_field_supports(field, &field->links[k], PS_SUPPORTERS, PS_NEIGHBOURS,
                              g->job->config.tolerance);
    return ps_field_thin(field, error);
}

/* Growth from one false seed can creep over a repeated pattern, and fit some geometry. So the
 * descriptor, or a tracker, must have found several of the links by itself; or else one homography
 * must hold for much of what it has in view. */
static bool is_confirmed(grower *g)
{
    const ps_growth *job = g->job;
    int found = 0, in_view = 0;
    note_links(g);
    for (int k = 0; k < g->field->count; k++)
        found += g->field->links[k].tracked;
    for (const ps_match *m = job->candidates; m < job->candidates + job->candidate_count; m++) {
        const ps_link *link = g->points[m->i].link;
        const ps_keypoint *key = &job->second.keypoints[m->j];
        found += link && !link->tracked &&
                 ps_apart(link->to.centre, (ps_point){key->x, key->y}) <
                     2 * job->config.tolerance + key->sigma;
    }
    if (job->least_found)
        return found >= job->least_found;
    if (found >= MIN_FOUND || !ps_geometry_is_planar(g->geometry.kind))
        return found >= MIN_FOUND;
    for (const ps_keypoint *key = job->first.keypoints;
         key < job->first.keypoints + job->first.count; key++)
        in_view += ps_pyramid_holds(
            job->second.pyramid,
            ps_homography_near(&g->geometry, (ps_point){key->x, key->y}).centre, 0);
    return (float)g->field->count >= PLANAR_YIELD * (float)in_view;
}

static int grow(grower *g, ps_error *error)
{
    ps_field *field = g->field;
    const ps_matcher_config *config = &g->job->config;
    for (int round = 0, earlier = 0; round < MAX_ROUNDS && field->count; round++) {
        const int before = field->count;
        if (round % 2 == 0) {
            if (round >= ROUNDS && (float)before < SPREADING * (float)earlier)
                break;
            earlier = before;
        }
        note_links(g);
        const float yield = grow_once(g, round);
        if (!round && !g->geometry.kind && yield < MIN_YIELD &&
            (config->geometry || before < config->min_inliers)) {
            field->count = config->geometry ? 0 : before;
            break;
        }
        PS_TRY(keep_supported(g, before, error));
        if (round % 2 && field->count == before)
            break;
        PS_TRY(ps_field_fit(field, config, g->job->seed, &g->geometry, error));
    }
    PS_TRY(ps_field_index(field, error));
    PS_TRY(drop_overlays(g, error));
    PS_TRY(ps_field_fit(field, config, g->job->seed, &g->geometry, error));
    PS_TRY(ps_field_thin(field, error));
    if (!is_confirmed(g)) {
        g->geometry = (ps_geometry){0};
        field->count = 0;
    }
    return ps_field_index(field, error);
}

int ps_grow_matches(const ps_growth *job, ps_field *field, ps_geometry *geometry, ps_error *error)
{
    PS_TRY(ps_field_reserve(field, job->first.count, error));
    grower g = {job, field, .points = ps_alloc((size_t)job->first.count, sizeof *g.points)};
    if (!g.points)
        return PS_NO_MEMORY(error);
    for (int i = 0; i < job->first.count; i++)
        g.points[i].tried = (ps_point){INFINITY, INFINITY};
    note_links(&g);
    refine(&g);
    ps_field doubted = {0};
    int status = choose_seeds(&g, &doubted, error);
    if (!status)
        status = grow(&g, error);
    *geometry = g.geometry;
    ps_field_free(&doubted);
    free(g.points);
    return status;
}
