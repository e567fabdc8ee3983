/* Contrastive learning of the RBM. The gradient that is descended is that of
 *
 *     F(positives) - (1 - s) F(samples) - s F(negatives),
 *
 * each a mean of free energies with the pairs held fixed. The samples come from k Gibbs sweeps,
 * started at the positives (contrastive divergence; Hinton, 2002) or where the last update left
 * them (its persistent form; Tieleman, 2008). The negatives pair each patch with one of another
 * point; s = 0 leaves them out, and s = 1/2 is the thesis's explicit negative contrasting. A gated
 * autoencoder descends the cost in autoencoder.c instead.
 *
 * Four things keep it stable. All filters are held to one length, their mean, so that no factor
 * takes over. Samples are held to the length of the data. Pooling weights and biases, which would
 * creep up for as long as it ran, are bounded. And every update is checked: one that leaves a NaN
 * or a runaway weight is undone, back to a checked copy from a while before, and the rate is
 * halved, to recover slowly. */
#include <string.h>

#include "descriptors/normalise.h"
#include "descriptors/rbm/scorer.h"
#include "learners/start.h"
#include "learners/whiten.h"

enum { SHARDS = 2, KEEP_EVERY = 100, WHITENING_PAIRS = 4096 };

#define MAX_FILTER_LENGTH 1.f
#define MAX_POOLING 2.5f
#define MAX_BIAS 8.f
#define RUNAWAY 100.f /* no sound update gets near it from within the bounds */
#define VARIANCE_FLOOR 1e-3f
#define RECOVERY 1.001f

typedef struct {
    ps_chain chain;
    float *gradient, *room;
    double loss;
} shard;

typedef struct {
    ps_trainer base;
    ps_rbm *rbm;
    const ps_rbm_training *config;
    ps_augmenter augmenter;
    shard shards[SHARDS];
    float *patches, *data, *particles; /* the last two are [view][pair][visible] */
    float *kept;                       /* the last checked copy of the parameters */
    bool has_particles;
    float caution; /* multiplies the rate */
    uint64_t seed; /* of the update under way */
} rbm_trainer;

static int create(ps_model **model, const ps_start_config *config, ps_error *error)
{
    ps_rbm *weights;
    PS_TRY(ps_rbm_create(&weights, &config->rbm, config->seed, error));
    return ps_model_create(model, &ps_rbm_kind, weights, error);
}

static int init(void *self, ps_error *error)
{
    rbm_trainer *t = self;
    const ps_trainer_config *config = &t->base.config;
    const ps_rbm *rbm = t->rbm = t->base.model->weights;
    t->config = &config->rbm;
    t->caution = 1;
    t->base.batch_size = t->config->batch;
    /* A pair passes about 13 times through the filters and 10 through the pooling. */
    t->base.work =
        t->config->batch * (13.0 * rbm->visible + 10.0 * rbm->shape.hidden) * rbm->shape.factors;
    const size_t rows = 2 * (size_t)t->config->batch, count = (size_t)rbm->parameter_count;
    ps_augment_config augment = config->augment;
    augment.lighting *= t->config->lighting;
    augment.sunlight *= t->config->lighting;
    ps_augmenter_init(&t->augmenter, &augment, rbm->shape.input, config->isa);
    const ps_optimizer_config adam = {.kind = PS_OPTIMIZER_ADAM,
                                      .rate = t->config->rate,
                                      .momentum = 0.9f,
                                      .decay = 0.99f,
                                      .weight_decay = t->config->weight_decay};
    PS_TRY(ps_optimizer_create(&t->base.optimizers[0], &adam, rbm->parameter_count, error));
    for (int s = 0; s < SHARDS; s++) {
        const int pairs = ps_share_start(t->config->batch, SHARDS, s + 1) -
                          ps_share_start(t->config->batch, SHARDS, s);
        PS_TRY(ps_chain_init(&t->shards[s].chain, rbm, pairs, error));
        const size_t room = rbm->shape.autoencoder ? ps_gated_room(rbm, pairs) : 0;
        PS_ALLOC(t->shards[s].gradient, count + room, error);
        t->shards[s].room = t->shards[s].gradient + count;
    }
    PS_ALLOC(t->patches, rows * (rbm->pixels + 2 * rbm->visible) + count, error);
    t->data = t->patches + rows * rbm->pixels;
    t->particles = t->data + rows * rbm->visible;
    t->kept = memcpy(t->particles + rows * rbm->visible, rbm->parameters, count * sizeof(float));
    return PS_OK;
}

static void release(void *self)
{
    rbm_trainer *t = self;
    for (int s = 0; s < SHARDS; s++) {
        ps_chain_free(&t->shards[s].chain);
        free(t->shards[s].gradient);
    }
    free(t->patches);
}

/* The whitening of a new model. */
static int fit(void *self, ps_random *random, ps_error *error)
{
    rbm_trainer *t = self;
    if (t->base.model->updates)
        return PS_OK;
    PS_TRY(ps_trainer_draw(&t->base, WHITENING_PAIRS, random, error));
    const ps_batch *batch = &t->base.batch;
    ps_rbm *rbm = t->rbm;
    PS_SCRATCH(float, patches, 2 * (size_t)batch->count * rbm->pixels, error);
    ps_augment_batch(&t->augmenter, batch, 0, t->base.pool, patches);
    return ps_whitening_fit(&rbm->whitening, patches, 2 * batch->count, t->config->whitening,
                            VARIANCE_FLOOR, error);
}

static float *row_of(const rbm_trainer *t, float *rows, int view, int pair)
{
    return rows + (size_t)(view * t->config->batch + pair) * t->rbm->visible;
}

/* The next pair of the batch, which is a random one, that shows another point. */
static int negative_of(const ps_batch *batch, int pair)
{
    int other = (pair + 1) % batch->count;
    while (other != pair && batch->pairs[other].point == batch->pairs[pair].point)
        other = (other + 1) % batch->count;
    return other;
}

static void add_term(shard *s, float weight)
{
    s->loss += weight * ps_chain_infer(&s->chain);
    ps_chain_add_gradient(&s->chain, weight, s->gradient);
}

static void reconstruct(rbm_trainer *t, shard *s, int first, ps_random *random)
{
    ps_chain *chain = &s->chain;
    const float *const clean[] = {row_of(t, t->data, 0, first), row_of(t, t->data, 1, first)};
    for (int view = 0; view < 2; view++)
        for (int i = 0; i < chain->count * chain->rbm->visible; i++)
            chain->visible[view][i] = clean[view][i] + t->config->noise * ps_random_normal(random);
    const float each = 1 / (float)t->config->batch;
    s->loss = each * ps_gated_cost(chain, clean, s->room, each, s->gradient);
}

static void contrast(rbm_trainer *t, shard *s, int first, ps_random *random)
{
    ps_chain *chain = &s->chain;
    const int visible = chain->rbm->visible;
    const size_t row = sizeof(float) * visible, size = row * chain->count;
    const float each = 1 / (float)t->config->batch, share = t->config->negatives;
    s->loss = 0;

    memcpy(chain->visible[0], row_of(t, t->data, 0, first), size);
    ps_chain_filter(chain, 0);
    if (share > 0) {
        for (int i = 0; i < chain->count; i++)
            memcpy(chain->visible[1] + i * visible,
                   row_of(t, t->data, 1, negative_of(&t->base.batch, first + i)), row);
        ps_chain_filter(chain, 1);
        add_term(s, -share * each);
    }
    memcpy(chain->visible[1], row_of(t, t->data, 1, first), size);
    ps_chain_filter(chain, 1);
    add_term(s, each);

    const bool resumes = t->config->persistent && t->has_particles;
    for (int view = 0; resumes && view < 2; view++) {
        memcpy(chain->visible[view], row_of(t, t->particles, view, first), size);
        ps_chain_filter(chain, view);
    }
    for (int sweep = 0; sweep < t->config->sweeps; sweep++) {
        if (sweep || resumes)
            ps_chain_infer(chain);
        ps_chain_sweep(chain, random);
    }
    add_term(s, -(1 - share) * each);
    for (int view = 0; view < 2; view++)
        memcpy(row_of(t, t->particles, view, first), chain->visible[view], size);
}

static void run_shard(void *context, int index)
{
    rbm_trainer *t = context;
    shard *s = &t->shards[index];
    const ps_rbm *rbm = t->rbm;
    ps_random random = ps_random_stream(t->seed, (uint64_t)index);
    memset(s->gradient, 0, sizeof(float) * rbm->parameter_count);
    (rbm->shape.autoencoder ? reconstruct : contrast)(
        t, s, ps_share_start(t->config->batch, SHARDS, index), &random);
}

static void bound_weights(const ps_rbm *rbm)
{
    for (float *weight = rbm->parts.u; weight < rbm->parts.a; weight++)
        *weight = ps_clampf(*weight, -MAX_POOLING, MAX_POOLING);
    for (float *bias = rbm->parts.a; bias < rbm->parameters + rbm->parameter_count; bias++)
        *bias = ps_clampf(*bias, -MAX_BIAS, MAX_BIAS);
}

static bool is_sound(const float *values, int count)
{
    int unsound = 0;
    for (int i = 0; i < count; i++)
        unsound |= !(fabsf(values[i]) < RUNAWAY);
    return !unsound;
}

/* The loss is the mean free energy of the positives less that of what they are contrasted with. */
static int step(void *self, float rate_share, uint64_t seed, double *loss, ps_error *error)
{
    rbm_trainer *t = self;
    (void)error;
    const ps_batch *batch = &t->base.batch;
    const ps_rbm *rbm = t->rbm;
    const int count = rbm->parameter_count;
    ps_random random = {seed};
    ps_augment_batch(&t->augmenter, batch, ps_random_bits(&random), t->base.pool, t->patches);
    for (int view = 0; view < 2; view++)
        ps_rbm_see(rbm, t->patches + view * rbm->pixels, 2 * rbm->pixels, batch->count,
                   row_of(t, t->data, view, 0));
    t->seed = ps_random_bits(&random);
    ps_thread_pool_run(t->base.pool, run_shard, t, SHARDS);
    float *restrict gradient = t->shards->gradient;
    *loss = t->shards->loss;
    for (const shard *s = t->shards + 1; s < t->shards + SHARDS; s++) {
        *loss += s->loss;
        for (int i = 0; i < count; i++)
            gradient[i] += s->gradient[i];
    }
    const bool stepped =
        isfinite(*loss) && ps_optimizer_step(t->base.optimizers[0], rbm->parameters, gradient,
                                             rate_share * t->caution);
    ps_rows_level(rbm->parts.v, (int)((rbm->parts.u - rbm->parts.v) / rbm->visible), rbm->visible,
                  MAX_FILTER_LENGTH);
    if (!(t->has_particles = stepped && is_sound(rbm->parameters, count))) {
        memcpy(rbm->parameters, t->kept, sizeof(float) * count);
        ps_trainer_forget(&t->base);
        t->caution = fmaxf(t->caution / 2, 1e-6f);
        *loss = 0;
        return PS_ROLLED_BACK;
    }
    bound_weights(rbm);
    t->caution = fminf(t->caution * RECOVERY, 1);
    if (++t->base.model->updates % KEEP_EVERY == 0)
        memcpy(t->kept, rbm->parameters, sizeof(float) * count);
    return PS_OK;
}

/* The scale of its scores: their mean over unrelated patches. */
static int calibrate(void *self, const uint8_t *patches, int count, ps_error *error)
{
    const rbm_trainer *t = self;
    ps_rbm *rbm = t->rbm;
    const int half = count / 2;
    PS_SCRATCH(const uint8_t *, views, count, error);
    PS_SCRATCH(float, scores, half, error);
    PS_SCOPED(ps_scorer) *scorer = NULL;
    PS_TRY(ps_scorer_create(&scorer, rbm, t->base.config.isa, error));
    for (int i = 0; i < count; i++)
        views[i] = patches + (size_t)i * rbm->pixels;
    ps_score_pairs(scorer, &(ps_patch_pairs){views, views + half, half, rbm->shape.input}, scores);
    rbm->unrelated = 0;
    for (int i = 0; i < half; i++)
        rbm->unrelated += scores[i] / (float)half;
    return PS_OK;
}

static ps_tensor_spec kept_spec(const rbm_trainer *t)
{
    return (ps_tensor_spec){"rbm.kept", 0, PS_F32, 1, {t->rbm->parameter_count}};
}

static ps_tensor_spec particles_spec(const rbm_trainer *t)
{
    return (ps_tensor_spec){"rbm.particles", 0, PS_F32, 3, {2, t->config->batch, t->rbm->visible}};
}

static void store(const void *self, ps_tensors *tensors)
{
    const rbm_trainer *t = self;
    ps_tensors_put_real(tensors, "rbm.caution", t->caution);
    ps_tensors_put_integer(tensors, "rbm.chains", t->has_particles ? t->config->batch : 0);
    ps_tensors_put(tensors, kept_spec(t), t->kept);
    if (t->has_particles)
        ps_tensors_put(tensors, particles_spec(t), t->particles);
}

static int restore(void *self, const ps_tensors *tensors, ps_error *error)
{
    rbm_trainer *t = self;
    if (!ps_tensors_text(tensors, "rbm.chains")) /* the RBM had not been learning */
        return PS_OK;
    int64_t chains;
    double caution;
    PS_TRY(ps_tensors_integer(tensors, "rbm.chains", 0, INT32_MAX, &chains, error));
    PS_TRY(ps_tensors_real(tensors, "rbm.caution", 0, 1, &caution, error));
    t->caution = (float)caution;
    if ((t->has_particles = chains == t->config->batch))
        PS_TRY(ps_tensors_get(tensors, particles_spec(t), t->particles, error));
    return ps_tensors_get(tensors, kept_spec(t), t->kept, error);
}

const ps_trainer_kind ps_rbm_trainer = {
    .model_kind = &ps_rbm_kind,
    .new_name = "random-rbm",
    .first_slot = 1,
    .size = sizeof(rbm_trainer),
    .create = create,
    .init = init,
    .release = release,
    .step = step,
    .store = store,
    .restore = restore,
    .fit = fit,
    .calibrate = calibrate,
};
