/* Each way of placing a point fails differently. Flow is exact over one frame, but drifts, and
 * follows whatever covers the point. The patch of birth is exact and does not drift, while it keeps
 * its look. Features bear much change, but are good to a pixel or so. So all are measured, and the
 * reader learns how far to trust each from their scores and from how they agree.
 *
 * Nothing here is a threshold on the evidence: it is only brought into a range that suits a small
 * network. The order of the evidence is part of the model file's format. */
#include "matchers/dense/candidate.h"

#include <assert.h>

#include "matchers/alignment/flow.h"

/* Between a template's samples, in pixels of the reduced picture. */
#define NARROW_SPACING 0.75f
#define WIDE_SPACING 1.8f

#define FLOW_REACH 20.f
#define FLOWING 0.15f     /* a point that is less sure would only follow what covers it */
#define MAX_OFFSET 8.f    /* an estimate that is farther from the seed is of another candidate */
#define RIGID_SCORE 0.95f /* an alignment that does better is of a rigid thing */
#define WIDE_FAVOUR 0.015f
#define PULL 0.025f /* over what the patch's correlation leaves unexplained */
#define MAX_PULL 2.f
#define MAX_STRETCH 2.f /* of a patch's shape, beside its scale */

enum { FLOW_STEPS = 4, PATCH_STEPS = 6, BACKWARD_REACH = 4 /* cells */ };

typedef struct {
    float *next;
} notes;

static void note(notes *n, float value)
{
    *n->next++ = value;
}

static void note_distance(notes *n, ps_point a, ps_point b)
{
    note(n, logf(0.1f + ps_apart(a, b)));
}

/* What matters of a correlation is how little it leaves unexplained. */
static float score_of(float correlation)
{
    return -logf(1.003f - fminf(correlation, 1));
}

static void note_correlation(notes *n, float correlation)
{
    note(n, score_of(correlation));
}

static ps_point to_full(const ps_dense_picture *p, ps_point place)
{
    return ps_point_resized(place, p->size, p->full);
}

static ps_point to_reduced(const ps_dense_picture *p, ps_point position)
{
    return ps_point_resized(position, p->full, p->size);
}

static ps_warp window_at(const ps_dense_picture *p, int window, ps_point place)
{
    return ps_warp_upright(to_full(p, place),
                           (window ? WIDE_SPACING : NARROW_SPACING) * ps_dense_scale(p));
}

ps_point ps_dense_trial_flow(ps_dense_trial *t)
{
    for (int i = 0; i < PS_COUNT(t->windows); i++) {
        t->windows[i].contrast = t->windows[i].sharpness = 0;
        const ps_warp warp = window_at(t->now, i, t->point->place);
        if (t->last)
            ps_template_cut(&t->windows[i], t->last->pyramid, &warp, PS_AFFINE);
    }
    if (!t->last || t->point->confidence < FLOWING)
        return t->expected;
    const float scale = ps_dense_scale(t->now);
    const ps_point from = to_full(t->now, t->point->place);
    ps_point motion = ps_point_minus(to_full(t->now, t->expected), from);
    ps_flow(t->last->pyramid, t->now->pyramid, from, scale, FLOW_REACH * scale, &motion);
    return to_reduced(t->now, ps_point_plus(from, motion));
}

/* Returns the score, or 0 if the alignment has failed or strayed, and then the offset is none. */
static float align(const ps_template *template, const ps_dense_picture *picture, ps_warp *warp,
                   int steps, ps_point seed, ps_point *offset, notes *n)
{
    float score = ps_align(template, picture->pyramid, warp, steps);
    *offset = ps_point_minus(to_reduced(picture, warp->centre), seed);
    if (!(score > 0 && ps_length(*offset) < MAX_OFFSET)) {
        score = 0;
        *offset = (ps_point){0, 0};
    }
    note_correlation(n, score);
    note(n, logf(0.02f + template->sharpness));
    note(n, logf(0.5f + template->contrast));
    note_distance(n, *offset, (ps_point){0, 0});
    return score;
}

/* What covers the edge of a patch spoils its score, and drags its alignment. So its parts are
 * scored too, both where the alignment has ended and where the point was expected. */
static void examine_parts(const ps_candidate *c, const ps_dense_trial *t,
                          const ps_template *template, ps_warp warp, ps_point offset, notes *n)
{
    const ps_point places[] = {ps_point_plus(c->seed, offset),
                               ps_apart(t->expected, c->seed) < MAX_OFFSET ? t->expected : c->seed};
    for (int i = 0; i < PS_COUNT(places); i++) {
        warp.centre = to_full(t->now, places[i]);
        const ps_part_scores parts = ps_template_score_parts(template, t->now->pyramid, &warp);
        note_correlation(n, parts.middle);
        note_correlation(n, parts.corner);
        note(n, logf(1 + parts.misfit) / 2);
    }
}

/* Returns its score, or 0 unless it fits rigidly. `rival` is that of the narrower patch. */
static float examine_patch(ps_candidate *c, const ps_dense_trial *t, int index, float rival,
                           notes *n)
{
    const ps_template *patch = &t->point->patches[index];
    const float width = index ? t->point->width : 1;
    ps_warp warp = ps_warp_scaled(t->point->shape, width);
    warp.centre = to_full(t->now, c->seed);
    const float score =
        align(patch, t->now, &warp, PATCH_STEPS, c->seed, &c->offsets[PS_BY_PATCH + index], n);
    const ps_warp unscaled = ps_warp_scaled(warp, 1 / ps_warp_scale(&warp));
    const float stretch = ps_warp_stretch(&unscaled);
    const bool rigid = score > RIGID_SCORE && ps_template_pins(patch, score, 0);
    if (!index)
        c->fit = ps_template_pins(patch, score, 0) ? score : 0;
    /* The wide patch is the more exact, unless it has taken in another surface. */
    if (rigid && score > rival - WIDE_FAVOUR) {
        c->aligned = PS_BY_PATCH + index;
        c->pull = PULL / fmaxf(1 - score, PULL / MAX_PULL);
    }
    if ((index ? rigid : score > PS_SHAPE_SCORE) && stretch < MAX_STRETCH)
        c->shape = ps_warp_scaled(warp, 1 / width);
    note(n, logf(ps_clampf(stretch, 1, 2 * MAX_STRETCH)));
    return rigid ? score : 0;
}

static void examine_alignments(ps_candidate *c, const ps_dense_trial *t, notes *n)
{
    for (int i = 0; i < PS_COUNT(t->windows); i++) {
        ps_warp warp = window_at(t->now, i, c->seed);
        const float score = align(&t->windows[i], t->now, &warp, FLOW_STEPS, c->seed,
                                  &c->offsets[PS_BY_NARROW_FLOW + i], n);
        if (!i)
            c->scores[PS_FLOW_SCORE] = score_of(score);
    }
    c->shape = t->point->shape;
    c->aligned = PS_BY_PATCH;
    c->pull = 0;
    examine_patch(c, t, 1, examine_patch(c, t, 0, 0, n), n);
    note(n, logf(t->point->width));
    examine_parts(c, t, t->windows, window_at(t->now, 0, c->seed), c->offsets[PS_BY_NARROW_FLOW],
                  n);
    examine_parts(c, t, t->point->patches, t->point->shape, c->offsets[PS_BY_PATCH], n);
}

static void examine_features(ps_candidate *c, const ps_dense_trial *t, const ps_dense_feature *here,
                             notes *n)
{
    const ps_dense_view *views = t->point->views;
    float colour[3];
    ps_dense_colour(t->now->maps, c->seed, colour);
    for (int v = 0; v < PS_VIEWS; v++) {
        for (int level = 0; level < PS_PLACING_LEVELS; level++) {
            const ps_location found = ps_locate(t->now->maps, level, &views[v].feature, c->seed);
            ps_point *offset = &c->offsets[v * PS_PLACING_LEVELS + level];
            *offset = ps_point_minus(ps_point_minus(found.place, views[v].biases[level]), c->seed);
            note_correlation(n, found.correlation);
            note(n, found.spread);
            if (level == PS_DENSE_MIDDLE)
                c->scores[v] = score_of(found.correlation);
            note_distance(n, *offset, (ps_point){0, 0});
        }
        note_correlation(n, ps_feature_correlation(&views[v].feature, here, PS_DENSE_COARSE));
        float change = 2;
        for (int k = 0; k < 3; k++)
            change += fabsf(colour[k] - views[v].colour[k]);
        note(n, logf(change));
    }
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        note_correlation(n, ps_feature_correlation(&views[PS_VIEW_FIRST].feature,
                                                   &views[PS_VIEW_LAST].feature, level));
    for (int level = 0; level < PS_PLACING_LEVELS; level++)
        note(n, views[PS_VIEW_FIRST].spreads[level]);
    note(n, t->rival - ps_feature_correlation(&views[PS_VIEW_MEAN].feature, here, PS_DENSE_COARSE));
}

/* Seeks what is at the candidate in the frame of birth and in the last. If it was somewhere else in
 * them, it is not the point, however like it. */
static void check_backward(const ps_dense_trial *t, const ps_dense_feature *here, notes *n)
{
    const ps_dense_point *point = t->point;
    const ps_dense_level *origin = &point->origin->coarse;
    const ps_peak first = ps_find_best(origin, here->levels[PS_DENSE_COARSE], point->home);
    note(n, logf(4 + ps_apart(first.place, point->birthplace)));
    note_correlation(n, first.correlation);
    ps_location last = {point->place, 0, 0};
    if (t->last) {
        ps_dense_maps *maps = t->last->maps;
        const ps_cells cells = ps_cells_around(maps, PS_DENSE_COARSE, point->place, BACKWARD_REACH);
        last.place = ps_find_best(ps_dense_maps_level(maps, PS_DENSE_COARSE),
                                  here->levels[PS_DENSE_COARSE], cells)
                         .place;
        last = ps_locate(maps, PS_DENSE_MIDDLE, here, last.place);
    }
    note(n, logf(0.5f + ps_apart(last.place, point->place)));
    note_correlation(n, last.correlation);
}

static void note_agreement(const ps_point offsets[PS_ESTIMATES], notes *n)
{
    enum { FIRST = PS_VIEW_FIRST * PS_PLACING_LEVELS, LAST = PS_VIEW_LAST * PS_PLACING_LEVELS };
    static const int pairs[][2] = {{PS_BY_NARROW_FLOW, FIRST},
                                   {PS_BY_NARROW_FLOW, LAST},
                                   {PS_BY_NARROW_FLOW, PS_BY_WIDE_FLOW},
                                   {PS_BY_PATCH, FIRST},
                                   {PS_BY_PATCH, PS_BY_NARROW_FLOW},
                                   {FIRST, FIRST + 1},
                                   {FIRST, LAST},
                                   {LAST, LAST + 1},
                                   {LAST, PS_BY_WIDE_FLOW},
                                   {PS_BY_WIDE_PATCH, PS_BY_PATCH},
                                   {PS_BY_WIDE_PATCH, PS_BY_WIDE_FLOW},
                                   {PS_BY_WIDE_PATCH, FIRST + 1}};
    for (int i = 0; i < PS_COUNT(pairs); i++)
        note_distance(n, offsets[pairs[i][0]], offsets[pairs[i][1]]);
}

/* How far inside the picture a place is, or outside, as far as that matters. */
static float depth_of(ps_point place, ps_size size)
{
    const float x = fminf(place.x, (float)size.width - 1 - place.x),
                y = fminf(place.y, (float)size.height - 1 - place.y);
    return tanhf(fminf(x, y) / 6);
}

static void examine_motion(ps_candidate *c, const ps_dense_trial *t, notes *n)
{
    const ps_dense_point *point = t->point;
    for (int i = PS_BY_MOTION; i <= PS_BY_COMPANIONS; i++) {
        const ps_point offset =
            ps_point_minus(i == PS_BY_MOTION ? t->expected : t->predicted.place, c->seed);
        c->offsets[i] = ps_length(offset) < MAX_OFFSET ? offset : (ps_point){0, 0};
        note(n, logf(0.3f + ps_length(offset)));
    }
    note(n, logf(0.01f + t->predicted.support));
    note(n, logf(0.3f + t->predicted.misfit));
    note_distance(n, t->expected, t->predicted.place);
    note_distance(n, point->velocity, point->trend);
    note(n, point->nearness);
    note_distance(n, point->straying, (ps_point){0, 0});
    note(n, c->source == PS_FROM_PREDICTION);
    note(n, logf(0.3f + ps_length(point->velocity)));
    note(n, logf(1 + (float)PS_MIN(point->hidden, PS_DENSE_OLD)));
    note(n, logf(1 + (float)PS_MIN(point->age, PS_DENSE_OLD)));
    note_correlation(n, point->confidence);
    note(n, point->confidence);
    note(n, point->precision);
    note(n, depth_of(c->seed, t->now->size));
    note(n, depth_of(t->expected, t->now->size));
    note(n, c->source == PS_FROM_FLOW);
    note(n, c->source == PS_FROM_ANYWHERE);
    note(n, t->continuity);
    note(n, !t->last);
}

/* Its scores beside those that the point usually has, and beside the best of other places. */
static void compare(const ps_candidate *c, const ps_candidate *all, int count,
                    const ps_dense_point *point, notes *n)
{
    for (int i = 0; i < PS_SCORES; i++) {
        float best = 0;
        for (const ps_candidate *other = all; other < all + count; other++)
            if (ps_apart(other->seed, c->seed) > PS_DENSE_TOLERANCE)
                best = fmaxf(best, other->scores[i]);
        note(n, c->scores[i] - best);
        note(n, point->usual[i] > 0 ? c->scores[i] - point->usual[i] : 0);
        note(n, point->usual[i]);
    }
    note(n, count == 1);
}

void ps_candidates_examine(ps_candidate *all, int count, const ps_dense_trial *trial)
{
    ptrdiff_t own = 0; /* the evidence that needs no other candidate */
    for (ps_candidate *c = all; c < all + count; c++) {
        notes n = {c->evidence};
        ps_dense_feature here;
        ps_feature_read(&here, trial->now->maps, c->seed);
        examine_features(c, trial, &here, &n);
        examine_alignments(c, trial, &n);
        examine_motion(c, trial, &n);
        check_backward(trial, &here, &n);
        note_agreement(c->offsets, &n);
        own = n.next - c->evidence;
    }
    for (ps_candidate *c = all; c < all + count; c++) {
        notes n = {c->evidence + own};
        compare(c, all, count, trial->point, &n);
        assert(n.next == c->evidence + PS_EVIDENCE);
    }
}

ps_point ps_candidate_mix(const ps_point offsets[PS_ESTIMATES], const float *readings,
                          float weights[PS_ESTIMATES])
{
    float largest = readings[0], total = 0;
    for (int i = 1; i < PS_ESTIMATES; i++)
        largest = PS_MAX(largest, readings[i]);
    for (int i = 0; i < PS_ESTIMATES; i++)
        total += weights[i] = expf(readings[i] - largest);
    ps_point mean = {0, 0};
    for (int i = 0; i < PS_ESTIMATES; i++) {
        weights[i] /= total;
        mean.x += weights[i] * offsets[i].x;
        mean.y += weights[i] * offsets[i].y;
    }
    return mean;
}
