/* The tracker supplies the truth. It is the same whichever models are compared: it has twice the
 * keypoints, no learned ranking, and guesses from the shipped `fast`, which alignment must confirm.
 *
 * The clip is cut into spans. A span ends at the last frame in which eval.overlap of its first
 * frame's tracks are still seen, or after eval.max_gap frames. Each model detects its own keypoints
 * in the two ends, and matches them by descriptors alone. A match is correct if two of the tracks
 * nearest to it have moved as it has.
 *
 * Neighbouring matches succeed and fail together, so the interval takes each sixteenth of each
 * span's picture for one observation. */
#include "evaluation/clip.h"

#include <string.h>

#include "detectors/extractor.h"
#include "matchers/alignment/field.h"

enum { CELLS = 4, MIN_TRACKS = 30, NEAREST = 6, WITNESSES = 2 };

#define LEEWAY 0.1f /* of the way from a track to the match, for the depth that may lie between */

typedef struct {
    ps_describer *describer;
    ps_matcher *matcher;
    ps_held_features ends[2];
    ps_paired_sums sums; /* of the first model, and of this one */
    int64_t matches;
    ps_clip_example example;
} entrant;

struct ps_clip_scorer {
    ps_clip_setup setup;
    ps_model *guide;
    ps_tracker *tracker;
    ps_extractor extractor;
    ps_held_features first, last; /* the tracks of the span so far */
    ps_bytes pixels, patches;
    ps_image picture;  /* of its last frame */
    int width, height; /* of its first */
    ps_field field;
    int64_t frames, gaps;
    int spans;
    entrant entrants[];
};

static int assemble(ps_clip_scorer *s, ps_error *error)
{
    const ps_clip_setup *setup = &s->setup;
    ps_matcher_setup matcher = setup->matcher;
    matcher.config.geometry = PS_GEOMETRY_NONE;
    for (int m = 0; m < setup->model_count; m++) {
        entrant *e = &s->entrants[m];
        matcher.type = ps_model_descriptor_type(setup->models[m]);
        PS_TRY(ps_describer_create(&e->describer, setup->models[m], matcher.arithmetic, error));
        PS_TRY(ps_matcher_create(&e->matcher, &matcher, error));
    }
    PS_TRY(ps_extractor_open(&s->extractor, &setup->detector, matcher.arithmetic.isa, error));

    PS_TRY(ps_model_open(&s->guide, "fast", error));
    ps_tracker_setup tracker = {{.align = true, 6, 0.85f, .memory = (float)setup->config.max_gap},
                                matcher.config,
                                setup->detector,
                                .arithmetic = matcher.arithmetic,
                                .seed = matcher.seed,
                                .model = s->guide};
    tracker.detector.keypoints = PS_MIN(2 * setup->detector.keypoints, PS_MAX_KEYPOINTS);
    tracker.detector.ranking = 0;
    tracker.detector.fill = true;
    return ps_tracker_create(&s->tracker, &tracker, error);
}

int ps_clip_scorer_create(ps_clip_scorer **out, const ps_clip_setup *setup, ps_error *error)
{
    ps_clip_scorer *s = ps_alloc(1, sizeof *s + setup->model_count * sizeof(entrant));
    if (!s)
        return PS_NO_MEMORY(error);
    s->setup = *setup;
    PS_RETURN_NEW(out, s, ps_clip_scorer_destroy, assemble(s, error));
}

void ps_clip_example_free(ps_clip_example *example)
{
    ps_bytes_free(&example->pixels[0]);
    ps_bytes_free(&example->pixels[1]);
    ps_bytes_free(&example->matches);
}

void ps_clip_scorer_destroy(ps_clip_scorer *s)
{
    if (!s)
        return;
    for (entrant *e = s->entrants; e < s->entrants + s->setup.model_count; e++) {
        ps_describer_destroy(e->describer);
        ps_matcher_destroy(e->matcher);
        ps_clip_example_free(&e->example);
        ps_held_features_free(&e->ends[0]);
        ps_held_features_free(&e->ends[1]);
    }
    ps_tracker_destroy(s->tracker);
    ps_model_destroy(s->guide);
    ps_extractor_close(&s->extractor);
    ps_held_features_free(&s->first);
    ps_held_features_free(&s->last);
    ps_bytes_free(&s->pixels);
    ps_bytes_free(&s->patches);
    ps_field_free(&s->field);
    free(s);
}

static int hold_tracks(ps_held_features *held, const ps_features *features, const int64_t *tracks,
                       int64_t frame, ps_error *error)
{
    PS_TRY(ps_features_hold(held, &(ps_features){features->count, features->keypoints, NULL, NULL},
                            0, 0, error));
    for (int i = 0; i < features->count; i++)
        held->tracks[i] = tracks[i];
    held->frame = frame;
    return PS_OK;
}

/* Fills the field with the tracks of the span's first frame that are among these. */
static int link_tracks(ps_clip_scorer *s, const ps_keypoint *keypoints, const int64_t *tracks,
                       int count, ps_error *error)
{
    const ps_held_features *first = &s->first;
    PS_TRY(ps_field_reserve(&s->field, first->count, error));
    s->field.count = 0;
    for (int i = 0, j = 0; i < first->count; i++) {
        while (j < count && tracks[j] < first->tracks[i])
            j++;
        if (j == count || tracks[j] != first->tracks[i])
            continue;
        const ps_warp then = ps_warp_of(&first->keypoints[i]), now = ps_warp_of(&keypoints[j]);
        s->field.links[s->field.count++] =
            (ps_link){then.centre, ps_warp_between(&then, &now), .index = i};
    }
    return ps_field_index(&s->field, error);
}

/* Each model's second end becomes its first, and the last frame its second. */
static int describe_last(ps_clip_scorer *s, ps_error *error)
{
    for (int m = 0; m < s->setup.model_count; m++) {
        const ps_model *model = s->setup.models[m];
        entrant *e = &s->entrants[m];
        const ps_held_features spare = e->ends[0];
        e->ends[0] = e->ends[1];
        e->ends[1] = spare;
        const int side = ps_model_patch_side(model);
        ps_features found = {0};
        PS_TRY(found.count = ps_extractor_detect(&s->extractor, &s->picture, s->setup.mask,
                                                 &model->ranking, &found.keypoints, error));
        PS_TRY(ps_features_hold(&e->ends[1], &found,
                                ps_descriptor_size(ps_model_descriptor_type(model)), 0, error));
        s->patches.size = 0;
        uint8_t *patches = ps_bytes_extend(&s->patches, (size_t)found.count * side * side);
        if (!patches)
            return PS_NO_MEMORY(error);
        ps_cut_patches(s->extractor.space, found.keypoints, found.count, side, patches);
        ps_describe(e->describer, patches, found.count, e->ends[1].descriptors);
    }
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

static int score_span(ps_clip_scorer *s, ps_error *error)
{
    const float tolerance =
        2 * s->setup.matcher.config.tolerance *
        ps_detection_pixel(&s->setup.detector, s->picture.width, s->picture.height);
    int of_first[CELLS * CELLS] = {0};
    for (entrant *e = s->entrants; e < s->entrants + s->setup.model_count; e++) {
        const ps_features a = ps_features_lend(&e->ends[0]), b = ps_features_lend(&e->ends[1]);
        ps_two_views views;
        PS_TRY(ps_match_views(e->matcher, &a, &b, 1, 0, &views, error));
        int correct[CELLS * CELLS] = {0};
        for (const ps_match *m = views.matches; m < views.matches + views.count; m++) {
            const ps_point from = {a.keypoints[m->i].x, a.keypoints[m->i].y},
                           to = {b.keypoints[m->j].x, b.keypoints[m->j].y};
            const int column = ps_clamp((int)(from.x * CELLS / (float)s->width), 0, CELLS - 1),
                      row = ps_clamp((int)(from.y * CELLS / (float)s->height), 0, CELLS - 1);
            const ps_judged_match judged = {from, to, is_correct(&s->field, from, to, tolerance)};
            correct[row * CELLS + column] += judged.correct;
            if (!s->spans)
                ps_bytes_append(&e->example.matches, &judged, sizeof judged);
        }
        PS_TRY(ps_bytes_status(&e->example.matches, error));
        if (e == s->entrants)
            memcpy(of_first, correct, sizeof correct);
        for (int cell = 0; cell < CELLS * CELLS; cell++)
            ps_paired_add(&e->sums, 1, of_first[cell], correct[cell]);
        e->matches += views.count;
    }
    s->spans++;
    s->gaps += s->last.frame - s->first.frame;
    return PS_OK;
}

/* Keeps the last frame as one end of the example. */
static int keep_end(ps_clip_scorer *s, int end, ps_error *error)
{
    ps_clip_example *example = &s->entrants->example;
    example->pixels[end].size = 0;
    ps_bytes_append(&example->pixels[end], s->pixels.data, s->pixels.size);
    example->frames[end] = s->last.frame;
    example->pictures[end] = s->picture;
    example->pictures[end].pixels = example->pixels[end].data;
    return ps_bytes_status(&example->pixels[end], error);
}

/* Makes the last frame the first of a new span; scores the old one, if that is wanted. */
static int turn_span(ps_clip_scorer *s, bool scored, ps_error *error)
{
    const ps_features last = ps_features_lend(&s->last);
    PS_TRY(describe_last(s, error));
    if (!s->spans)
        PS_TRY(keep_end(s, scored, error));
    if (scored) {
        PS_TRY(link_tracks(s, last.keypoints, s->last.tracks, last.count, error));
        PS_TRY(score_span(s, error));
    }
    s->width = s->picture.width;
    s->height = s->picture.height;
    return hold_tracks(&s->first, &last, s->last.tracks, s->last.frame, error);
}

int ps_clip_scorer_push(ps_clip_scorer *s, const ps_image *picture, bool still, ps_error *error)
{
    const ps_frame frame = {s->frames, (double)s->frames, still, *picture, .mask = s->setup.mask};
    ps_frame_result seen;
    PS_TRY(ps_tracker_push(s->tracker, &frame, &seen, error));
    const ps_features *now = &seen.features;
    PS_TRY(link_tracks(s, now->keypoints, seen.tracks, now->count, error));
    const bool ended = (float)s->field.count < s->setup.config.overlap * (float)s->first.count ||
                       s->field.count < MIN_TRACKS ||
                       s->frames - s->first.frame > s->setup.config.max_gap;
    if (ended && s->last.frame > s->first.frame) {
        PS_TRY(turn_span(s, true, error));
        PS_TRY(link_tracks(s, now->keypoints, seen.tracks, now->count, error));
    }
    PS_TRY(hold_tracks(&s->last, now, seen.tracks, s->frames++, error));
    s->pixels.size = 0;
    for (int y = 0; y < picture->height; y++)
        ps_bytes_append(&s->pixels, picture->pixels + y * picture->stride, (size_t)picture->width);
    PS_TRY(ps_bytes_status(&s->pixels, error));
    s->picture = (ps_image){s->pixels.data, picture->width, picture->height, picture->width};
    return s->field.count < MIN_TRACKS ? turn_span(s, false, error) : PS_OK;
}

int ps_clip_scorer_finish(ps_clip_scorer *s, ps_clip_result *results, ps_error *error)
{
    /* What is left counts unless it is much shorter than the other spans. */
    const int64_t gap = s->last.frame - s->first.frame;
    if (gap > 0 && 2 * gap * s->spans >= s->gaps)
        PS_TRY(turn_span(s, true, error));
    if (!s->spans)
        return PS_FAIL(error, "no two of its frames share %d tracks", MIN_TRACKS);
    for (int m = 0; m < s->setup.model_count; m++) {
        entrant *e = &s->entrants[m];
        const ps_paired_result cell = ps_paired_finish(&e->sums, m > 0);
        const double cells = CELLS * CELLS;
        results[m] = (ps_clip_result){.frame_pairs = s->spans,
                                      .gap = (double)s->gaps / s->spans,
                                      .matches = (double)e->matches / s->spans,
                                      .correct = cells * cell.second,
                                      .difference = cells * (cell.second - cell.first),
                                      .low = cells * cell.low,
                                      .high = cells * cell.high,
                                      e->example};
        e->example = (ps_clip_example){0};
    }
    return PS_OK;
}
