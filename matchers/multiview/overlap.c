/* Growth (alignment/growth.c), with more caution than two views need: one false link is passed on
 * to every later view, and can fold a whole reconstruction.
 *
 * The danger is repetition. A window aligns as well with the next in its row as with itself, and a
 * fundamental matrix can fit a wall together with a shifted copy of it. So
 *
 *  1. only distinctive matches of descriptors are seeds;
 *  2. the links that other views imply come first, or failing those the dominant plane, and a seed
 *     that contradicts them is dropped;
 *  3. the result counts only if enough of its links were seeds, since growth can multiply a few
 *     false ones.
 *
 * In a video the tracker's matches are seeds too. Between photographs they were found without this
 * caution, so they serve only where the view would otherwise be cut off from the one before. */
#include "matchers/multiview/overlap.h"

#include "matchers/alignment/growth.h"

enum { FEW_KNOWN = 50 };

#define DISTINCT_RATIO 0.8f
#define BESIDE 20.f /* pixels of detection */

int ps_overlap_open(ps_overlap *o, const ps_matcher_setup *setup, bool align, ps_scorer *scorer,
                    ps_error *error)
{
    ps_matcher_setup own = *setup;
    own.config.ratio = fminf(own.config.ratio, align ? DISTINCT_RATIO : 1);
    *o = (ps_overlap){.align = align};
    PS_TRY(ps_matcher_create(&o->matcher, &own, error));
    ps_matcher_score_with(o->matcher, scorer);
    return PS_OK;
}

void ps_overlap_close(ps_overlap *o)
{
    ps_matcher_destroy(o->matcher);
    ps_field_free(&o->known);
    ps_field_free(&o->field);
    free(o->candidates);
    free(o->keypoints);
    ps_id_table_free(&o->tracks);
    ps_point_grid_free(&o->grid);
}

/* Those that stand for features keep the scales and angles that were described. */
static int list_keypoints(ps_overlap *o, const ps_linked_view *view, ps_error *error)
{
    if (!ps_grow(&o->keypoints, &o->keypoint_capacity, (size_t)view->count, sizeof *o->keypoints))
        return PS_NO_MEMORY(error);
    for (int i = 0; i < view->count; i++) {
        o->keypoints[i] = ps_observed_keypoint(&view->observations[i]);
        if (i < view->features.count) {
            o->keypoints[i].sigma = view->features.keypoints[i].sigma;
            o->keypoints[i].angle = view->features.keypoints[i].angle;
        }
    }
    return PS_OK;
}

/* At most one for each feature of the earlier view: the tracker's, or else the descriptor's. */
static int list_candidates(ps_overlap *o, const ps_held_features *then, const ps_held_features *now,
                           bool with_tracks, ps_error *error)
{
    const ps_features first = ps_features_lend(then), second = ps_features_lend(now);
    const ps_match *matches;
    const int count = ps_match_descriptors(o->matcher, &first, &second, &matches, error);
    PS_TRY(count);
    PS_TRY(ps_id_table_build(&o->tracks, now->tracks, sizeof *now->tracks,
                             with_tracks ? now->count : 0, error));
    if (!ps_grow(&o->candidates, &o->candidate_capacity, (size_t)then->count,
                 sizeof *o->candidates))
        return PS_NO_MEMORY(error);
    for (int i = 0; i < then->count; i++) {
        const int j = ps_id_table_find(&o->tracks, then->tracks[i]);
        if (j >= 0)
            o->candidates[o->candidate_count++] = (ps_match){i, j, 0, 0};
    }
    for (int k = 0; k < count; k++)
        if (ps_id_table_find(&o->tracks, then->tracks[matches[k].i]) < 0)
            o->candidates[o->candidate_count++] = matches[k];
    return PS_OK;
}

static ps_point place_of(const ps_keypoint *key)
{
    return (ps_point){key->x, key->y};
}

static int start_from_known(ps_overlap *o, int room, ps_error *error)
{
    PS_TRY(ps_field_reserve(&o->field, room, error));
    for (o->field.count = 0; o->field.count < o->known.count; o->field.count++)
        o->field.links[o->field.count] = o->known.links[o->field.count];
    return PS_OK;
}

/* Drops the candidates that start or end beside links of which none agrees with them. */
static int drop_contradicted(ps_overlap *o, ps_growth *job, ps_error *error)
{
    const ps_link *links = o->field.links;
    const float reach = BESIDE * job->second.pyramid->pixel;
    for (int end = 0; end < 2 && o->field.count; end++) {
        PS_TRY(ps_point_grid_build(&o->grid, end ? &links->to.centre : &links->from, sizeof *links,
                                   o->field.count, error));
        int kept = 0;
        for (const ps_match *m = o->candidates; m < o->candidates + job->candidate_count; m++) {
            const ps_point ends[] = {place_of(&job->first.keypoints[m->i]),
                                     place_of(&job->second.keypoints[m->j])};
            const int near = ps_point_grid_within(&o->grid, ends[end], reach);
            bool agrees = !near;
            for (int k = 0; k < near && !agrees; k++)
                agrees = ps_apart(ps_link_predict(&links[o->grid.found[k]], ends[0]).centre,
                                  ends[1]) < reach / 2;
            if (agrees)
                o->candidates[kept++] = *m;
        }
        job->candidate_count = kept;
    }
    return PS_OK;
}

/* Growth knows an overlay only between pictures of one size. */
static int drop_overlays(ps_overlap *o, const ps_growth *job, ps_error *error)
{
    const ps_pyramid *a = job->first.pyramid, *b = job->second.pyramid;
    for (int k = 0; k < o->field.count; k++) {
        ps_link *link = &o->field.links[k];
        const bool stays = ps_stays_like_overlay(
            link->from, link->to.centre, (ps_point){(float)a->width, (float)a->height},
            (ps_point){(float)b->width, (float)b->height}, job->config.tolerance);
        link->travel = stays ? 0 : INFINITY;
    }
    PS_TRY(ps_field_index(&o->field, error));
    return ps_drop_overlays(&o->field, &job->first, job->config.tolerance, error);
}

static int grow(ps_overlap *o, ps_growth job, ps_error *error)
{
    ps_geometry geometry;
    job.candidates = o->candidates;
    job.candidate_count = o->candidate_count;
    if (o->known.count + job.candidate_count < job.config.min_inliers)
        return PS_OK;
    if (o->known.count < FEW_KNOWN) {
        ps_growth plane = job;
        plane.config.geometry = PS_GEOMETRY_HOMOGRAPHY;
        PS_TRY(start_from_known(o, job.first.count, error));
        PS_TRY(ps_grow_matches(&plane, &o->field, &geometry, error));
    }
    if (!o->field.count)
        PS_TRY(start_from_known(o, job.first.count, error));
    PS_TRY(drop_contradicted(o, &job, error));
    job.least_found = job.config.min_inliers;
    PS_TRY(ps_grow_matches(&job, &o->field, &geometry, error));
    const ps_pyramid *a = job.first.pyramid, *b = job.second.pyramid;
    return a->width == b->width && a->height == b->height ? PS_OK : drop_overlays(o, &job, error);
}

static int link_candidates(ps_overlap *o, const ps_growth *job, ps_error *error)
{
    PS_TRY(ps_field_reserve(&o->field, o->candidate_count, error));
    for (int k = 0; k < o->candidate_count; k++) {
        const ps_warp a = ps_warp_of(&job->first.keypoints[o->candidates[k].i]),
                      b = ps_warp_of(&job->second.keypoints[o->candidates[k].j]);
        o->field.links[o->field.count++] =
            (ps_link){a.centre, ps_warp_between(&a, &b), 1 - o->candidates[k].distance, .index = k};
    }
    PS_TRY(drop_overlays(o, job, error));
    for (int k = 0; k < o->field.count; k++) {
        o->candidates[k] = o->candidates[o->field.links[k].index];
        o->field.links[k].index = o->candidates[k].i;
    }
    return PS_OK;
}

int ps_overlap_find(ps_overlap *o, const ps_linked_view *earlier, const ps_linked_view *view,
                    const ps_matcher_config *config, uint64_t seed, ps_error *error)
{
    const ps_held_features *now = &view->features;
    o->field.count = o->candidate_count = 0;
    if (!earlier->count || !now->count)
        return PS_OK;
    PS_TRY(list_keypoints(o, earlier, error));
    PS_TRY(list_candidates(o, &earlier->features, now, o->align && !view->still, error));
    const ps_growth job = {{&earlier->pyramid, o->keypoints, earlier->count},
                           {&view->pyramid, now->keypoints, now->count},
                           .config = *config,
                           .seed = seed};
    if (!o->align)
        return link_candidates(o, &job, error);
    PS_TRY(grow(o, job, error));
    if (o->field.count || !view->still || earlier->id != view->id - 1)
        return PS_OK;
    o->candidate_count = 0;
    PS_TRY(list_candidates(o, &earlier->features, now, true, error));
    return grow(o, job, error);
}
