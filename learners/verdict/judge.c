/* A point of the truth is held if the dense net finds it in one jump. For matches, the descriptor's
 * model detects its own keypoints in the two frames, and matches them by descriptors alone. A match
 * is correct if two of the true links nearest to it have moved as it has.
 *
 * Neighbours succeed and fail together, so the intervals take each sixteenth of each pair's picture
 * for one observation. */
#include "learners/verdict/judge.h"

#include "detectors/extractor.h"
#include "detectors/patches.h"
#include "learners/adaptation/jump.h"

enum { NEAREST = 6, WITNESSES = 2 };

#define LEEWAY 0.1f /* of the way from a link to the match, for the depth that may lie between */

struct ps_judge {
    ps_judge_setup setup;
    const ps_model *model;
    ps_extractor extractor;
    ps_describer *describer;
    ps_matcher *matcher;
    ps_held_features ends[2];
    ps_jump jump;
};

static int assemble(ps_judge *j, const ps_dense_model *dense, ps_error *error)
{
    ps_matcher_setup matcher = j->setup.matcher;
    matcher.config.geometry = PS_GEOMETRY_NONE;
    matcher.config.rbm_score = matcher.config.rbm_veto = false;
    matcher.type = ps_model_descriptor_type(j->model);
    PS_TRY(ps_describer_create(&j->describer, j->model, matcher.arithmetic, error));
    PS_TRY(ps_matcher_create(&j->matcher, &matcher, error));
    PS_TRY(ps_extractor_open(&j->extractor, &j->setup.detector, matcher.arithmetic.isa, error));
    return dense ? ps_jump_use(&j->jump, dense, matcher.arithmetic.isa, error) : PS_OK;
}

int ps_judge_create(ps_judge **out, const ps_judge_setup *setup, const ps_model *model,
                    const ps_dense_model *dense, ps_error *error)
{
    ps_judge *j;
    PS_ALLOC(j, 1, error);
    j->setup = *setup;
    j->model = model;
    PS_RETURN_NEW(out, j, ps_judge_destroy, assemble(j, dense, error));
}

void ps_judge_destroy(ps_judge *j)
{
    if (!j)
        return;
    ps_extractor_close(&j->extractor);
    ps_describer_destroy(j->describer);
    ps_matcher_destroy(j->matcher);
    ps_held_features_free(&j->ends[0]);
    ps_held_features_free(&j->ends[1]);
    ps_jump_free(&j->jump);
    free(j);
}

static ps_size size_of(const ps_image *picture)
{
    return (ps_size){picture->width, picture->height};
}

static int part_of(ps_point point, const ps_image *picture)
{
    const int column = (int)(point.x * PS_JUDGED_SIDE / (float)picture->width),
              row = (int)(point.y * PS_JUDGED_SIDE / (float)picture->height);
    return ps_clamp(row, 0, PS_JUDGED_SIDE - 1) * PS_JUDGED_SIDE +
           ps_clamp(column, 0, PS_JUDGED_SIDE - 1);
}

static int describe(ps_judge *j, const ps_image *picture, ps_held_features *end, ps_error *error)
{
    const int side = ps_model_patch_side(j->model);
    ps_features found = {0};
    PS_TRY(found.count = ps_extractor_detect(&j->extractor, picture, j->setup.mask,
                                             &j->model->ranking, &found.keypoints, error));
    PS_TRY(ps_features_hold(end, &found, ps_descriptor_size(ps_model_descriptor_type(j->model)), 0,
                            error));
    PS_SCRATCH(uint8_t, patches, (size_t)found.count * side * side, error);
    ps_cut_patches(j->extractor.space, found.keypoints, found.count, side, patches);
    ps_describe(j->describer, patches, found.count, end->descriptors);
    return PS_OK;
}

static bool is_correct(ps_field *field, ps_point from, ps_point to, float tolerance)
{
    const int count = ps_point_grid_nearest(&field->grid, from, NEAREST);
    int witnesses = 0;
    for (int k = 0; k < count; k++) {
        const ps_link *link = &field->links[field->grid.found[k]];
        const ps_point expected = ps_link_predict(link, from).centre;
        witnesses +=
            ps_apart(expected, to) < tolerance + LEEWAY * ps_apart(expected, link->to.centre);
    }
    return witnesses >= WITNESSES;
}

static int judge_matches(ps_judge *j, const ps_judged_frames *frames, ps_judgement *judgement,
                         ps_bytes *shown, ps_error *error)
{
    const ps_image *greys = frames->greys;
    for (int end = 0; end < 2; end++)
        PS_TRY(describe(j, &greys[end], &j->ends[end], error));
    const float tolerance = 2 * j->setup.matcher.config.tolerance *
                            ps_detection_pixel(&j->setup.detector, greys[1].width, greys[1].height);
    const ps_features a = ps_features_lend(&j->ends[0]), b = ps_features_lend(&j->ends[1]);
    ps_two_views views;
    PS_TRY(ps_match_views(j->matcher, &a, &b, 1, 0, &views, error));
    judgement->matches = views.count;
    for (const ps_match *m = views.matches; m < views.matches + views.count; m++) {
        const ps_point from = {a.keypoints[m->i].x, a.keypoints[m->i].y},
                       to = {b.keypoints[m->j].x, b.keypoints[m->j].y};
        const ps_judged_match judged = {from, to, is_correct(frames->truth, from, to, tolerance)};
        judgement->correct[part_of(from, greys)] += judged.correct;
        if (shown)
            ps_bytes_append(shown, &judged, sizeof judged);
    }
    return shown ? ps_bytes_status(shown, error) : PS_OK;
}

static int judge_points(ps_judge *j, const ps_judged_frames *frames, ps_judgement *judgement,
                        ps_error *error)
{
    const ps_field *truth = frames->truth;
    PS_SCRATCH(ps_dense_match, matches, truth->count, error);
    for (int i = 0; i < truth->count; i++)
        for (int end = 0; end < 2; end++)
            matches[i].places[end] =
                ps_point_resized(end ? truth->links[i].to.centre : truth->links[i].from,
                                 size_of(&frames->greys[end]), size_of(&frames->colours[end]));
    const ps_frame_pair pair = {{frames->colours[0], frames->colours[1]}, matches, truth->count};
    const float *misses;
    PS_TRY(ps_jump_measure(&j->jump, &pair, &misses, error));
    for (int i = 0; i < truth->count; i++) {
        const int part = part_of(truth->links[i].from, frames->greys);
        judgement->points[part]++;
        judgement->held[part] += misses[i] < PS_HELD_WITHIN;
    }
    return PS_OK;
}

int ps_judge_frames(ps_judge *j, const ps_judged_frames *frames, ps_judgement *judgement,
                    ps_bytes *shown, ps_error *error)
{
    *judgement = (ps_judgement){0};
    PS_TRY(judge_matches(j, frames, judgement, shown, error));
    return j->jump.net ? judge_points(j, frames, judgement, error) : PS_OK;
}

void ps_judged_sums_add(ps_judged_sums *sums, const ps_judgement *first, const ps_judgement *second)
{
    for (int part = 0; part < PS_JUDGED_PARTS; part++) {
        if (first->points[part])
            ps_paired_add(&sums->held, first->points[part], first->held[part], second->held[part]);
        ps_paired_add(&sums->correct, 1, first->correct[part], second->correct[part]);
    }
}

void ps_judged_sums_finish(const ps_judged_sums *sums, double grain, ps_paired_result *held,
                           ps_paired_result *correct)
{
    const ps_paired_result part = ps_paired_finish(&sums->correct, grain);
    const double parts = PS_JUDGED_PARTS;
    *held = ps_paired_finish(&sums->held, grain);
    *correct = (ps_paired_result){parts * part.first, parts * part.second, parts * part.low,
                                  parts * part.high};
}
