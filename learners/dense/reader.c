/* What the search meets depends on the reader's own past choices, so examples are gathered with the
 * reader as it is, and it is trained on all recent ones (DAgger: Ross, Gordon and Bagnell, 2011).
 *
 * With w the softmax of its first outputs, the reader places a point at m = sum w_i offset_i, which
 * is e from the truth. Its loss is the cross-entropy of its confidence against "visible and e
 * within the tolerance", the same for its precision and its nearness, and
 *
 *     log(1 + e^2 / s^2) - log(1 + e^2 / t^2).
 *
 * That values halving an error alike at every size from s up to t, and ignores a lost point. */
#include "learners/dense/reader.h"

#include <string.h>

#include "core/blas.h"
#include "learners/convnet/backprop.h"
#include "learners/dense/video.h"

/* The candidates of one video are much alike, so one in THINNING is kept. */
enum { MAX_EXAMPLES = 1 << 20, THINNING = 3, BATCH = 512, UPDATES = 40 };

#define SMALL_ERROR 0.25f /* s */
#define LARGE_ERROR 8.f   /* t */
#define PLACE_WEIGHT 0.7f

struct ps_reader_trainer {
    ps_dense_model *model;
    const ps_footage *footage;
    ps_isa isa;
    ps_backprop *backprop;
    ps_optimizer *optimizer;
    ps_reader_example *examples; /* a ring */
    size_t capacity;
    int64_t shown, gathered, updates;
    bool failed; /* there was no room for one */
    float gradient[BATCH][PS_READINGS];
};

static float cross_entropy(float logit, bool truth, float *gradient)
{
    *gradient = ps_chance(logit) - (float)truth;
    return log1pf(expf(-fabsf(logit))) + fmaxf(truth ? -logit : logit, 0);
}

float ps_reader_loss(const ps_reader_example *example, const float readings[PS_READINGS],
                     float gradient[PS_READINGS])
{
    float weights[PS_ESTIMATES];
    const ps_point mean = ps_candidate_mix(example->offsets, readings, weights),
                   miss = ps_point_minus(mean, example->truth);
    const float e = ps_length(miss), small = SMALL_ERROR * SMALL_ERROR + e * e,
                large = LARGE_ERROR * LARGE_ERROR + e * e,
                weight = example->visible ? PLACE_WEIGHT : PLACE_WEIGHT / 2;
    for (int i = 0; i < PS_ESTIMATES; i++) {
        const ps_point toward = ps_point_minus(example->offsets[i], mean);
        gradient[i] = 2 * weight * (1 / small - 1 / large) * weights[i] *
                      (miss.x * toward.x + miss.y * toward.y);
    }
    return weight *
               logf(small / large * (LARGE_ERROR * LARGE_ERROR / (SMALL_ERROR * SMALL_ERROR))) +
           cross_entropy(readings[PS_READ_CONFIDENCE], example->visible && e < PS_DENSE_TOLERANCE,
                         &gradient[PS_READ_CONFIDENCE]) +
           cross_entropy(readings[PS_READ_PRECISION], example->visible && e < PS_DENSE_PRECISE,
                         &gradient[PS_READ_PRECISION]) +
           cross_entropy(readings[PS_READ_NEARNESS], e < PS_DENSE_NEAR,
                         &gradient[PS_READ_NEARNESS]);
}

static int prepare(ps_reader_trainer *t, ps_thread_pool *pool, ps_error *error)
{
    static const ps_optimizer_config adam = {.kind = PS_OPTIMIZER_ADAM,
                                             .rate = 0.004f,
                                             .momentum = 0.9f,
                                             .decay = 0.99f,
                                             .weight_decay = 2e-5f};
    const ps_convnet *reader = &t->model->reader;
    PS_TRY(ps_blas_prepare(ps_thread_pool_size(pool), error));
    PS_TRY(ps_backprop_create(&t->backprop, reader, BATCH, pool, error));
    return ps_optimizer_create(&t->optimizer, &adam, reader->architecture.parameter_count, error);
}

int ps_reader_trainer_create(ps_reader_trainer **out, ps_dense_model *model,
                             const ps_footage *footage, ps_isa isa, ps_thread_pool *pool,
                             ps_error *error)
{
    ps_reader_trainer *t = ps_alloc(1, sizeof *t);
    if (!t)
        return PS_NO_MEMORY(error);
    t->model = model;
    t->footage = footage;
    t->isa = isa;
    PS_RETURN_NEW(out, t, ps_reader_trainer_destroy, prepare(t, pool, error));
}

void ps_reader_trainer_destroy(ps_reader_trainer *t)
{
    if (!t)
        return;
    ps_backprop_destroy(t->backprop);
    free(t->optimizer);
    free(t->examples);
    free(t);
}

static void keep_example(void *context, const ps_candidate *candidate, ps_point truth, bool visible)
{
    ps_reader_trainer *t = context;
    if (t->shown++ % THINNING)
        return;
    const size_t at = (size_t)(t->gathered % MAX_EXAMPLES);
    if ((t->failed |= !ps_grow(&t->examples, &t->capacity, at + 1, sizeof *t->examples)))
        return;
    ps_reader_example *example = &t->examples[at];
    memcpy(example->evidence, candidate->evidence, sizeof example->evidence);
    memcpy(example->offsets, candidate->offsets, sizeof example->offsets);
    example->truth = ps_point_minus(truth, candidate->seed);
    example->visible = visible;
    t->gathered++;
}

static int update(ps_reader_trainer *t, float rate_share, ps_random *random, double *loss,
                  ps_error *error)
{
    const ps_reader_example *batch[BATCH];
    float *input = ps_backprop_input(t->backprop);
    for (int i = 0; i < BATCH; i++) {
        batch[i] = &t->examples[ps_random_below(random, (int)PS_MIN(t->gathered, MAX_EXAMPLES))];
        memcpy(input + i * PS_EVIDENCE, batch[i]->evidence, sizeof batch[i]->evidence);
    }
    const float *readings = ps_backprop_forward(t->backprop, ps_random_bits(random));
    for (int i = 0; i < BATCH; i++) {
        *loss += (double)ps_reader_loss(batch[i], readings + i * PS_READINGS, t->gradient[i]) /
                 BATCH / UPDATES;
        for (int k = 0; k < PS_READINGS; k++)
            t->gradient[i][k] /= BATCH;
    }
    ps_backprop_backward(t->backprop, *t->gradient);
    if (!ps_backprop_is_finite(t->backprop))
        return ps_diverged(error);
    ps_backprop_descend(t->backprop, &t->model->reader, t->optimizer, rate_share, ++t->updates);
    return PS_OK;
}

int ps_reader_trainer_step(ps_reader_trainer *t, float rate_share, uint64_t seed, double *loss,
                           ps_error *error)
{
    ps_random random = {seed};
    PS_TRY(ps_dense_video_follow(t->model, t->footage, t->isa, ps_random_bits(&random),
                                 &(ps_video_watcher){.candidate = keep_example, .context = t},
                                 error));
    if (t->failed)
        return PS_NO_MEMORY(error);
    *loss = 0;
    for (int i = 0; t->gathered && i < UPDATES; i++)
        PS_TRY(update(t, rate_share, &random, loss, error));
    return PS_OK;
}
