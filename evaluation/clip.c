/* The tracker supplies the truth. It is the same whichever models are compared: it has twice the
 * keypoints, no learned ranking, and guesses from the shipped `fast`, which alignment must confirm.
 *
 * The clip is cut into spans. A span ends at the last frame in which eval.overlap of its first
 * frame's tracks are still seen, or after eval.max_gap frames. Each model is judged by its two
 * ends. */
#include "evaluation/clip.h"

#include "descriptors/dense/picture.h"

enum { MIN_TRACKS = 30 };

typedef struct {
    ps_judge *judge;
    ps_judgement last;
    ps_judged_sums *sums; /* for each model: of that one, and of this one */
    int64_t matches;
    ps_clip_example example;
} entrant;

struct ps_clip_scorer {
    ps_clip_setup setup;
    ps_model *guide;
    ps_tracker *tracker;
    ps_held_features first, last; /* the tracks of the span so far */
    ps_judged_frames ends;        /* and its pictures */
    int64_t numbers[2];
    ps_bytes pixels[2];
    ps_field field;
    int64_t frames, gaps;
    int spans;
    entrant entrants[];
};

static int assemble(ps_clip_scorer *s, ps_error *error)
{
    const ps_clip_setup *setup = &s->setup;
    ps_matcher_setup matcher = setup->judge.matcher;
    matcher.config.geometry = PS_GEOMETRY_NONE;
    for (int m = 0; m < setup->model_count; m++) {
        PS_ALLOC(s->entrants[m].sums, setup->model_count, error);
        PS_TRY(ps_judge_create(&s->entrants[m].judge, &setup->judge, setup->models[m],
                               setup->dense[m], error));
    }
    s->ends.truth = &s->field;

    PS_TRY(ps_model_open(&s->guide, "fast", error));
    ps_tracker_setup tracker = {{.align = true, 6, 0.85f, .memory = (float)setup->config.max_gap},
                                matcher.config,
                                setup->judge.detector,
                                .arithmetic = matcher.arithmetic,
                                .seed = matcher.seed,
                                .model = s->guide};
    tracker.detector.keypoints = PS_MIN(2 * tracker.detector.keypoints, PS_MAX_KEYPOINTS);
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
        ps_judge_destroy(e->judge);
        free(e->sums);
        ps_clip_example_free(&e->example);
    }
    ps_tracker_destroy(s->tracker);
    ps_model_destroy(s->guide);
    ps_held_features_free(&s->first);
    ps_held_features_free(&s->last);
    ps_bytes_free(&s->pixels[0]);
    ps_bytes_free(&s->pixels[1]);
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

static int keep_example(ps_clip_scorer *s, ps_error *error)
{
    ps_clip_example *example = &s->entrants->example;
    for (int end = 0; end < 2; end++) {
        const ps_image *grey = &s->ends.greys[end];
        ps_bytes_append(&example->pixels[end], grey->pixels, (size_t)grey->width * grey->height);
        PS_TRY(ps_bytes_status(&example->pixels[end], error));
        example->frames[end] = s->numbers[end];
        example->pictures[end] = *grey;
        example->pictures[end].pixels = example->pixels[end].data;
    }
    return PS_OK;
}

static int score_span(ps_clip_scorer *s, ps_error *error)
{
    if (!s->spans)
        PS_TRY(keep_example(s, error));
    for (entrant *e = s->entrants; e < s->entrants + s->setup.model_count; e++) {
        PS_TRY(ps_judge_frames(e->judge, &s->ends, &e->last, s->spans ? NULL : &e->example.matches,
                               error));
        e->matches += e->last.matches;
    }
    for (entrant *e = s->entrants; e < s->entrants + s->setup.model_count; e++)
        for (int m = 0; m < s->setup.model_count; m++)
            ps_judged_sums_add(&e->sums[m], &s->entrants[m].last, &e->last);
    s->spans++;
    s->gaps += s->last.frame - s->first.frame;
    return PS_OK;
}

/* Copies a frame's pictures, as one end of the span. */
static int keep_end(ps_clip_scorer *s, int end, const ps_image *grey, const ps_image *rgb,
                    ps_error *error)
{
    const ps_size size = ps_dense_size(grey->width, grey->height);
    ps_bytes *pixels = &s->pixels[end];
    pixels->size = 0;
    for (int y = 0; y < grey->height; y++)
        ps_bytes_append(pixels, grey->pixels + y * grey->stride, (size_t)grey->width);
    uint8_t *reduced = ps_bytes_extend(pixels, (size_t)3 * size.width * size.height);
    if (!reduced)
        return PS_NO_MEMORY(error);
    PS_TRY(ps_dense_reduce(rgb, 3, size, reduced, error));
    s->ends.greys[end] = (ps_image){pixels->data, grey->width, grey->height, grey->width};
    s->ends.colours[end] = (ps_image){reduced, size.width, size.height, 3 * (ptrdiff_t)size.width};
    return PS_OK;
}

/* Makes the last frame the first of a new span; scores the old one, if that is wanted. */
static int turn_span(ps_clip_scorer *s, bool scored, ps_error *error)
{
    const ps_features last = ps_features_lend(&s->last);
    if (scored) {
        PS_TRY(link_tracks(s, last.keypoints, s->last.tracks, last.count, error));
        PS_TRY(score_span(s, error));
    }
    s->numbers[0] = s->numbers[1];
    PS_TRY(keep_end(s, 0, &s->ends.greys[1], &s->ends.colours[1], error));
    return hold_tracks(&s->first, &last, s->last.tracks, s->last.frame, error);
}

int ps_clip_scorer_push(ps_clip_scorer *s, int64_t number, const ps_image *picture,
                        const ps_image *rgb, bool still, ps_error *error)
{
    const ps_frame frame = {s->frames, (double)s->frames, still, *picture,
                            .mask = s->setup.judge.mask};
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
    s->numbers[1] = number;
    PS_TRY(keep_end(s, 1, picture, rgb, error));
    return s->field.count < MIN_TRACKS ? turn_span(s, false, error) : PS_OK;
}

static bool is_beaten(const ps_clip_scorer *s, const entrant *e)
{
    for (int m = 0; m < s->setup.model_count; m++) {
        ps_paired_result held, correct;
        ps_judged_sums_finish(&e->sums[m], 1, &held, &correct);
        if ((held.high < 0 || correct.high < 0) && !(held.low > 0 || correct.low > 0))
            return true;
    }
    return false;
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
        ps_paired_result held, correct;
        ps_judged_sums_finish(e->sums, m > 0, &held, &correct);
        results[m] = (ps_clip_result){.frame_pairs = s->spans,
                                      .gap = (double)s->gaps / s->spans,
                                      .matches = (double)e->matches / s->spans,
                                      .correct = correct.second,
                                      .difference = correct.second - correct.first,
                                      .low = correct.low,
                                      .high = correct.high,
                                      .held = 100 * held.second,
                                      .held_difference = 100 * (held.second - held.first),
                                      .held_low = 100 * held.low,
                                      .held_high = 100 * held.high,
                                      .beaten = is_beaten(s, e),
                                      e->example};
        e->example = (ps_clip_example){0};
    }
    return PS_OK;
}
