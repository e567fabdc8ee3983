/* Trains a convnet by backpropagation of a loss on pairs. */
#include "learners/convnet/backprop.h"
#include "learners/convnet/distillation.h"
#include "learners/convnet/rehearsal.h"
#include "learners/pairs/lookalikes.h"
#include "learners/start.h"

typedef struct {
    ps_trainer base;
    ps_augmenter augmenter;
    ps_backprop *backprop;
    ps_rehearsal *rehearsal;       /* NULL unless it adapts */
    ps_distillation *distillation; /* NULL without a teacher */
    ps_loss *loss;
    float *d_outputs;
    bool *alike; /* NULL with no guard */
} convnet_trainer;

static int create(ps_model **model, const ps_start_config *config, ps_error *error)
{
    return ps_convnet_create_model(model, &ps_convnet_kind, &config->network, config->seed, error);
}

static int init(void *self, ps_error *error)
{
    convnet_trainer *t = self;
    const ps_trainer_config *config = &t->base.config;
    const ps_convnet *net = t->base.model->weights;
    const ps_architecture *architecture = &net->architecture;
    const int pairs = t->base.batch_size = config->batch;
    /* Both patches of a pair pass three times through the weights. */
    t->base.work = 6.0 * pairs * (double)architecture->multiply_adds;
    const ps_descriptor_type type = ps_convnet_output_type(net);
    ps_augmenter_init(&t->augmenter, &config->augment, architecture->config.input, config->isa);
    PS_TRY(ps_backprop_create(&t->backprop, net, 2 * pairs, t->base.pool, error));
    PS_TRY(ps_loss_create(&t->loss, &config->loss, type, pairs, error));
    PS_TRY(ps_optimizer_create(&t->base.optimizers[0], &config->optimizer,
                               architecture->parameter_count, error));
    if (*config->teacher)
        PS_TRY(ps_distillation_create(&t->distillation, config->teacher, net, 2 * pairs,
                                      config->isa, error));
    if (config->loss.lookalike < 1 && !(t->alike = ps_alloc((size_t)pairs * pairs, sizeof(bool))))
        return PS_NO_MEMORY(error);
    t->d_outputs = ps_alloc(2 * (size_t)pairs * type.length, sizeof(float));
    return t->d_outputs ? PS_OK : PS_NO_MEMORY(error);
}

static void release(void *self)
{
    convnet_trainer *t = self;
    ps_backprop_destroy(t->backprop);
    ps_rehearsal_destroy(t->rehearsal);
    ps_distillation_destroy(t->distillation);
    free(t->loss);
    free(t->d_outputs);
    free(t->alike);
}

static int step(void *self, float rate_share, uint64_t seed, double *loss, ps_error *error)
{
    convnet_trainer *t = self;
    const ps_batch *batch = &t->base.batch;
    ps_random random = {seed};
    ps_augment_batch(&t->augmenter, batch, ps_random_bits(&random), t->base.pool,
                     ps_backprop_input(t->backprop));
    const float *outputs = ps_backprop_forward(t->backprop, ps_random_bits(&random));
    if (t->alike)
        PS_TRY(ps_find_lookalikes(batch, t->base.config.loss.lookalike, t->alike, error));
    *loss = ps_loss_evaluate(t->loss, batch, t->alike, outputs, &random, t->d_outputs);
    if (t->distillation)
        *loss += ps_distil(t->distillation, t->base.config.distillation,
                           ps_backprop_input(t->backprop), outputs, t->d_outputs);
    float *gradient = ps_backprop_backward(t->backprop, t->d_outputs);
    if (t->rehearsal)
        *loss += ps_rehearse(t->rehearsal, ps_random_bits(&random), gradient);
    if (!isfinite(*loss) || !ps_backprop_is_finite(t->backprop))
        return ps_diverged(error);
    ps_model *model = t->base.model;
    ps_backprop_descend(t->backprop, model->weights, t->base.optimizers[0], rate_share,
                        ++model->updates);
    return PS_OK;
}

static int adapt(void *self, const ps_model *origin, ps_error *error)
{
    convnet_trainer *t = self;
    const ps_trainer_config *config = &t->base.config;
    ps_backprop_freeze(t->backprop);
    t->augmenter.config.lighting *= config->adapt_lighting;
    t->augmenter.config.sunlight *= config->adapt_lighting;
    return config->rehearsal > 0 ? ps_rehearsal_create(&t->rehearsal, t->base.model->weights,
                                                       origin->weights, config, t->base.pool, error)
                                 : PS_OK;
}

const ps_trainer_kind ps_convnet_trainer = {
    .model_kind = &ps_convnet_kind,
    .new_name = "random",
    .size = sizeof(convnet_trainer),
    .create = create,
    .init = init,
    .release = release,
    .step = step,
    .adapt = adapt,
};
