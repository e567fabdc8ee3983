/* Descends the sum of a variational model's costs. It sees a batch as so many patches, and not as
 * pairs.
 *
 * The best variance of a Gaussian likelihood is the mean squared error, so it follows that, and
 * needs no gradient. */
#include "learners/start.h"

#define VARIANCE_PACE 0.02f
#define MIN_VARIANCE 1e-4f /* on flat patches the likelihood would have no limit */

enum { ENCODER, DECODER }; /* their optimisers */

typedef struct {
    ps_trainer base;
    ps_augmenter augmenter;
    ps_backprop *encoder;
    ps_bound *bound; /* NULL with no latent variables */
    float *d_outputs;
} variational_trainer;

static int create(ps_model **model, const ps_start_config *config, ps_error *error)
{
    ps_variational *weights;
    PS_TRY(ps_variational_create(&weights, &config->variational, config->seed, error));
    return ps_model_create(model, &ps_variational_kind, weights, error);
}

static int init(void *self, ps_error *error)
{
    variational_trainer *t = self;
    const ps_trainer_config *config = &t->base.config;
    const ps_variational *model = t->base.model->weights;
    const ps_architecture *encoder = &model->encoder.architecture,
                          *decoder = &model->decoder.architecture;
    const int count = 2 * (t->base.batch_size = config->batch);
    t->base.work = 3.0 * count * (double)(encoder->multiply_adds + decoder->multiply_adds);
    ps_augmenter_init(&t->augmenter, &config->augment, model->shape.input, config->isa);
    PS_TRY(ps_backprop_create(&t->encoder, &model->encoder, count, t->base.pool, error));
    PS_TRY(ps_optimizer_create(&t->base.optimizers[ENCODER], &config->optimizer,
                               encoder->parameter_count, error));
    if (model->shape.latents) {
        PS_TRY(ps_bound_create(&t->bound, model, count, t->base.pool, error));
        PS_TRY(ps_optimizer_create(&t->base.optimizers[DECODER], &config->optimizer,
                                   decoder->parameter_count, error));
    }
    t->d_outputs = ps_alloc((size_t)count * encoder->dimension, sizeof(float));
    return t->d_outputs ? PS_OK : PS_NO_MEMORY(error);
}

static void release(void *self)
{
    variational_trainer *t = self;
    ps_backprop_destroy(t->encoder);
    ps_bound_destroy(t->bound);
    free(t->d_outputs);
}

static int step(void *self, float rate_share, uint64_t seed, double *loss, ps_error *error)
{
    variational_trainer *t = self;
    const ps_variational_training *config = &t->base.config.variational;
    ps_variational *model = t->base.model->weights;
    ps_random random = {seed};
    float *patches = ps_backprop_input(t->encoder);
    ps_augment_batch(&t->augmenter, &t->base.batch, ps_random_bits(&random), t->base.pool, patches);
    const float *outputs = ps_backprop_forward(t->encoder, ps_random_bits(&random));

    ps_bound_estimate bound = {0};
    if (t->bound)
        bound =
            ps_bound_evaluate(t->bound, patches, outputs, ps_random_bits(&random), t->d_outputs);
    *loss = bound.cost;
    if (model->shape.clusters)
        *loss += ps_information_cost(&model->shape, config->information, outputs,
                                     2 * t->base.batch_size, t->d_outputs);
    float *d_encoder = ps_backprop_backward(t->encoder, t->d_outputs);
    if (model->shape.clusters)
        *loss += ps_clustering_penalty(model, config->information * config->penalty, d_encoder);

    if (!isfinite(*loss) || !ps_backprop_is_finite(t->encoder) ||
        (t->bound && !ps_backprop_is_finite(bound.decoder)))
        return ps_diverged(error);
    const int64_t updates = ++t->base.model->updates;
    ps_backprop_descend(t->encoder, &model->encoder, t->base.optimizers[ENCODER], rate_share,
                        updates);
    if (!t->bound)
        return PS_OK;
    ps_backprop_descend(bound.decoder, &model->decoder, t->base.optimizers[DECODER], rate_share,
                        updates);
    if (model->shape.likelihood == PS_LIKELIHOOD_GAUSSIAN)
        model->variance += VARIANCE_PACE * rate_share *
                           (fmaxf(bound.squared_error, MIN_VARIANCE) - model->variance);
    return PS_OK;
}

const ps_trainer_kind ps_variational_trainer = {
    .model_kind = &ps_variational_kind,
    .new_name = "random-variational",
    .unpaired = true,
    .first_slot = 2,
    .size = sizeof(variational_trainer),
    .create = create,
    .init = init,
    .release = release,
    .step = step,
};
