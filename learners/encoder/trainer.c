/* Updates an encoder by its method. It sees a batch as so many patches, and not as pairs.
 *
 * The whitening is fitted once, before the first update, since the tiers are learned on top of it.
 * A method with no gradient has nothing to lose, and each of its updates is a fresh fit. */
#include "learners/encoder/method.h"
#include "learners/matrix.h"
#include "learners/start.h"
#include "learners/whiten.h"

/* Each half of a batch has a pass of its own however many threads there are, so that the result
 * does not depend on them. */
enum { SHARDS = 2 };

typedef struct {
    ps_trainer base;
    const ps_encoder *encoder;
    const ps_method *method;
    ps_augmenter augmenter;
    ps_pass passes[SHARDS];
    double losses[SHARDS];
    float *patches, *visible, *samples;
} encoder_trainer;

/* The parts of the parameters are each tier's weights, and then its biases. Each has an optimiser.
 */
static int part_count(const encoder_trainer *t)
{
    return 2 * t->encoder->plan.tier_count;
}

static int part_start(const ps_encoder *encoder, int part)
{
    return part % 2 ? (int)(ps_tier_biases(encoder, part / 2) - encoder->parameters)
                    : encoder->starts[part / 2];
}

static int create(ps_model **model, const ps_start_config *config, ps_error *error)
{
    ps_encoder *weights;
    PS_TRY(ps_encoder_start(&weights, &config->encoder, config->seed, error));
    return ps_model_create(model, &ps_encoder_kind, weights, error);
}

static int init(void *self, ps_error *error)
{
    encoder_trainer *t = self;
    const ps_trainer_config *config = &t->base.config;
    const ps_encoder *encoder = t->encoder = t->base.model->weights;
    const ps_whitening *w = &encoder->whitening;
    PS_TRY(ps_method_of(encoder, &t->method, error));
    t->base.batch_size = config->batch;
    t->base.work = 6.0 * config->batch * ps_encoder_parameter_count(encoder);
    t->base.refits = !t->method->cost;
    ps_augmenter_init(&t->augmenter, &config->augment, encoder->plan.input, config->isa);
    for (int i = 0; i < part_count(t); i++)
        PS_TRY(ps_optimizer_create(&t->base.optimizers[i], &config->optimizer,
                                   part_start(encoder, i + 1) - part_start(encoder, i), error));
    for (int s = 0; s < SHARDS; s++)
        PS_TRY(ps_pass_init(&t->passes[s], encoder, &config->encoder, config->batch, error));
    const size_t rows = (size_t)SHARDS * config->batch;
    PS_ALLOC(t->patches, rows * (w->pixels + 2 * w->visible), error);
    t->visible = t->patches + rows * w->pixels;
    t->samples = t->visible + rows * w->visible;
    return PS_OK;
}

static int check(const ps_model *model, const ps_trainer_config *config, ps_error *error)
{
    const ps_encoder *encoder = model->weights;
    const ps_method *method;
    PS_TRY(ps_method_of(encoder, &method, error));
    if (method->fit && config->encoder.sample < encoder->plan.tiers[0].outputs)
        return PS_REFUSE(error, "encoder_training.sample must be at least encoder.units");
    return PS_OK;
}

static void release(void *self)
{
    encoder_trainer *t = self;
    for (int s = 0; s < SHARDS; s++)
        ps_pass_free(&t->passes[s]);
    free(t->patches);
}

static int fit(void *self, ps_random *random, ps_error *error)
{
    encoder_trainer *t = self;
    const ps_encoder_training *config = &t->base.config.encoder;
    const ps_batch *batch = &t->base.batch;
    const ps_encoder *encoder = t->encoder;
    const ps_whitening *w = &encoder->whitening;
    if (!t->base.refits && (t->base.model->updates || !w->matrix))
        return PS_OK;
    PS_TRY(ps_trainer_draw(&t->base, (config->sample + 1) / 2, random, error));
    const uint64_t seed = ps_random_bits(random);
    const int count = 2 * batch->count;
    PS_SCRATCH(float, patches, (size_t)count * w->pixels, error);
    ps_augment_batch(&t->augmenter, batch, seed, t->base.pool, patches);
    PS_TRY(ps_whitening_fit(w, patches, count, config->whitening, config->floor, error));
    if (!t->method->fit)
        return PS_OK;
    PS_SCRATCH(float, visible, (size_t)count * w->visible, error);
    ps_augment_batch(&t->augmenter, batch, seed, t->base.pool, patches); /* fitting centred them */
    ps_whiten(w, patches, w->pixels, count, visible);
    return t->method->fit(encoder, visible, count, seed, error);
}

static void run_shard(void *context, int index)
{
    encoder_trainer *t = context;
    ps_pass *pass = &t->passes[index];
    const ps_whitening *w = &pass->encoder->whitening;
    const size_t first = (size_t)index * pass->count;
    const float each = 1 / (float)(SHARDS * pass->count);
    float *visible = t->visible + first * w->visible, *samples = t->samples + first * w->visible;
    memset(pass->gradient, 0, sizeof(float) * ps_encoder_parameter_count(pass->encoder));
    ps_whiten(w, t->patches + first * w->pixels, w->pixels, pass->count, visible);
    t->losses[index] = each * t->method->cost(pass, visible, each);
    if (t->method->sample) {
        t->method->sample(pass, visible, samples);
        t->losses[index] -= each * t->method->cost(pass, samples, -each);
    }
}

static int descend(encoder_trainer *t, float rate_share, double *loss, ps_error *error)
{
    const ps_encoder *encoder = t->encoder;
    const int count = ps_encoder_parameter_count(encoder);
    float *gradient = t->passes->gradient;
    ps_thread_pool_run(t->base.pool, run_shard, t, SHARDS);
    for (int s = 0; s < SHARDS; s++) {
        *loss += t->losses[s];
        if (s)
            ps_add_row(gradient, 1, t->passes[s].gradient, count);
    }
    if (!isfinite(*loss) || !isfinite(ps_dot(gradient, gradient, (size_t)count)))
        return ps_diverged(error);
    for (int i = 0; i < part_count(t); i++) {
        const int start = part_start(encoder, i);
        const float pace =
            t->method->pace && i % 2 == 0
                ? t->method->pace(&t->base.config.encoder, i / 2, t->base.model->updates)
                : 1;
        if (pace > 0)
            ps_optimizer_step(t->base.optimizers[i], encoder->parameters + start, gradient + start,
                              pace * rate_share);
    }
    if (t->method->constrain)
        t->method->constrain(encoder);
    return PS_OK;
}

static int step(void *self, float rate_share, uint64_t seed, double *loss, ps_error *error)
{
    encoder_trainer *t = self;
    *loss = 0;
    if (t->method->cost) {
        ps_random random = {seed};
        ps_augment_batch(&t->augmenter, &t->base.batch, ps_random_bits(&random), t->base.pool,
                         t->patches);
        for (int s = 0; s < SHARDS; s++)
            t->passes[s].random = (ps_random){ps_random_bits(&random)};
        PS_TRY(descend(t, rate_share, loss, error));
    }
    t->base.model->updates++;
    return PS_OK;
}

static ps_tensor_spec step_spec(int shard)
{
    return (ps_tensor_spec){"encoder.%d.sampler_step", shard, PS_F32, 1, {1}};
}

static void store(const void *self, ps_tensors *tensors)
{
    const encoder_trainer *t = self;
    for (int s = 0; s < SHARDS; s++)
        ps_tensors_put(tensors, step_spec(s), &t->passes[s].step);
}

static int restore(void *self, const ps_tensors *tensors, ps_error *error)
{
    encoder_trainer *t = self;
    for (int s = 0; s < SHARDS; s++)
        PS_TRY(ps_tensors_get(tensors, step_spec(s), &t->passes[s].step, error));
    return PS_OK;
}

const ps_trainer_kind ps_encoder_trainer = {
    .model_kind = &ps_encoder_kind,
    .new_name = "random-encoder",
    .unpaired = true,
    .first_slot = 2,
    .size = sizeof(encoder_trainer),
    .create = create,
    .init = init,
    .release = release,
    .step = step,
    .store = store,
    .restore = restore,
    .check = check,
    .fit = fit,
};
