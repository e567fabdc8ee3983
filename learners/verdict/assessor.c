/* The truth is the chains of flow that the miner has found, and the pictures are the reduced ones
 * that those are in. */
#include "learners/verdict/assessor.h"

#include "core/luma.h"

enum { MAX_PAIRS = 24 };

typedef struct {
    ps_bytes packed;
    bool judged; /* with the starting models */
    ps_judgement first;
} kept_pair;

struct ps_assessor {
    ps_judge_setup setup;
    ps_model *model;
    ps_dense_model *dense;
    kept_pair pairs[MAX_PAIRS];
    int seen;
    ps_random random;
    ps_bytes matches, greys;
    ps_field truth;
};

static int copy_models(ps_assessor *a, const ps_model *model, const ps_dense_model *dense,
                       ps_error *error)
{
    PS_TRY(ps_model_clone(&a->model, model, error));
    return dense ? ps_dense_model_clone(&a->dense, dense, error) : PS_OK;
}

int ps_assessor_create(ps_assessor **out, const ps_judge_setup *setup, const ps_model *model,
                       const ps_dense_model *dense, ps_error *error)
{
    ps_assessor *a;
    PS_ALLOC(a, 1, error);
    a->setup = *setup;
    PS_RETURN_NEW(out, a, ps_assessor_destroy, copy_models(a, model, dense, error));
}

void ps_assessor_destroy(ps_assessor *a)
{
    if (!a)
        return;
    ps_model_destroy(a->model);
    ps_dense_model_destroy(a->dense);
    for (int i = 0; i < MAX_PAIRS; i++)
        ps_bytes_free(&a->pairs[i].packed);
    ps_bytes_free(&a->matches);
    ps_bytes_free(&a->greys);
    ps_field_free(&a->truth);
    free(a);
}

int ps_assessor_add(ps_assessor *a, const ps_mined_frames *mined, ps_error *error)
{
    const int slot = a->seen < MAX_PAIRS ? a->seen : ps_random_below(&a->random, a->seen + 1);
    if (slot < MAX_PAIRS) {
        kept_pair *pair = &a->pairs[slot];
        pair->judged = false;
        pair->packed.size = 0;
        ps_bytes_append(&pair->packed, mined->packed.data, mined->packed.size);
        PS_TRY(ps_bytes_status(&pair->packed, error));
    }
    a->seen += a->seen < INT32_MAX - 1;
    return PS_OK;
}

/* Returns the gap between its frames. */
static int unpack(ps_assessor *a, const kept_pair *pair, ps_judged_frames *frames, ps_error *error)
{
    ps_mined_frames mined;
    PS_TRY(ps_mined_frames_next(&(ps_span){pair->packed.data, pair->packed.size}, &mined,
                                &a->matches, error));
    const ps_image *views = mined.frames.views;
    const size_t area = (size_t)views->width * views->height;
    a->greys.size = 0;
    uint8_t *grey = ps_bytes_extend(&a->greys, 2 * area);
    if (!grey)
        return PS_NO_MEMORY(error);
    frames->truth = &a->truth;
    for (int v = 0; v < 2; v++) {
        frames->colours[v] = views[v];
        frames->greys[v] = (ps_image){grey, views->width, views->height, views->width};
        for (const uint8_t *rgb = views[v].pixels; rgb < views[v].pixels + 3 * area; rgb += 3)
            *grey++ = (uint8_t)ps_luma(rgb[0], rgb[1], rgb[2]);
    }
    PS_TRY(ps_field_reserve(&a->truth, mined.frames.count, error));
    a->truth.count = mined.frames.count;
    for (int i = 0; i < mined.frames.count; i++) {
        const ps_point *places = mined.frames.matches[i].places;
        a->truth.links[i] = (ps_link){places[0], ps_warp_upright(places[1], 1), .index = i};
    }
    PS_TRY(ps_field_index(&a->truth, error));
    return mined.gap;
}

static ps_learning_outcome outcome_of(const ps_learning_verdict *v)
{
    const bool rose = v->held.low > 0 || v->correct.low > 0,
               fell = v->held.high < 0 || v->correct.high < 0;
    return !v->frame_pairs ? PS_NOT_KNOWN
           : rose && fell  ? PS_MIXED
           : rose          ? PS_HELPED
           : fell          ? PS_HARMED
                           : PS_NO_CHANGE;
}

int ps_assessor_compare(ps_assessor *a, const ps_model *rival, const ps_dense_model *rival_dense,
                        const ps_model *model, const ps_dense_model *dense,
                        ps_learning_verdict *verdict, ps_error *error)
{
    PS_SCOPED(ps_judge) *before = NULL, *after = NULL;
    PS_TRY(ps_judge_create(&before, &a->setup, rival, rival_dense, error));
    PS_TRY(ps_judge_create(&after, &a->setup, model, dense, error));
    ps_learning_verdict result = {.frame_pairs = PS_MIN(a->seen, MAX_PAIRS)};
    ps_judged_sums sums = {0};
    for (kept_pair *pair = a->pairs; pair < a->pairs + result.frame_pairs; pair++) {
        ps_judged_frames frames;
        ps_judgement second;
        const int gap = unpack(a, pair, &frames, error);
        PS_TRY(gap);
        if (!pair->judged || rival != a->model)
            PS_TRY(ps_judge_frames(before, &frames, &pair->first, NULL, error));
        pair->judged = rival == a->model;
        PS_TRY(ps_judge_frames(after, &frames, &second, NULL, error));
        ps_judged_sums_add(&sums, &pair->first, &second);
        result.gap += (double)gap / (double)result.frame_pairs;
    }
    ps_judged_sums_finish(&sums, 1, &result.held, &result.correct);
    result.outcome = outcome_of(&result);
    *verdict = result;
    return PS_OK;
}

int ps_assessor_judge(ps_assessor *a, const ps_model *model, const ps_dense_model *dense,
                      ps_learning_verdict *verdict, ps_error *error)
{
    return ps_assessor_compare(a, a->model, a->dense, model, dense, verdict, error);
}
