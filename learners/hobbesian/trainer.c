/* Trains a Hobbesian network (the thesis, eq. 2.381 to 2.387), which needs no labels.
 *
 * Its units inhibit one another through a matrix Q, which is negative, with a zero diagonal and
 * rows of unit length:
 *
 *     dh/dt = f(W x + Q h + b) - h.
 *
 * Its layers are a few steps of a numerical solution from h = 0, which the preset spells out. The
 * last h is the descriptor, and the layers after it make a reconstruction r. The cost of a patch v
 * is |r - v|^2 / 2, where the input x is v with Gaussian noise of encoder_training.noise. Q is
 * projected back after each update. */
#include <string.h>

#include "learners/convnet/backprop.h"
#include "learners/start.h"

typedef struct {
    ps_trainer base;
    ps_augmenter augmenter;
    ps_backprop *backprop;
    size_t values; /* in a batch */
    float *misses; /* first the patches, and then the gradient in their reconstructions */
} hobbesian_trainer;

static int create(ps_model **model, const ps_start_config *config, ps_error *error)
{
    return ps_convnet_create_model(model, &ps_hobbesian_kind, &config->network, config->seed,
                                   error);
}

static int init(void *self, ps_error *error)
{
    hobbesian_trainer *t = self;
    const ps_trainer_config *config = &t->base.config;
    const ps_convnet *net = t->base.model->weights;
    const ps_architecture *architecture = &net->architecture;
    t->base.batch_size = config->batch;
    t->base.work = 6.0 * config->batch * (double)architecture->multiply_adds;
    t->values = 2 * (size_t)config->batch * ps_shape_size(architecture->layers->in);
    ps_augmenter_init(&t->augmenter, &config->augment, architecture->config.input, config->isa);
    PS_TRY(ps_backprop_create(&t->backprop, net, 2 * config->batch, t->base.pool, error));
    PS_TRY(ps_optimizer_create(&t->base.optimizers[0], &config->optimizer,
                               architecture->parameter_count, error));
    return (t->misses = ps_alloc(t->values, sizeof(float))) ? PS_OK : PS_NO_MEMORY(error);
}

static void release(void *self)
{
    hobbesian_trainer *t = self;
    ps_backprop_destroy(t->backprop);
    free(t->misses);
}

static int step(void *self, float rate_share, uint64_t seed, double *loss, ps_error *error)
{
    hobbesian_trainer *t = self;
    const float noise = t->base.config.encoder.noise, each = 0.5f / (float)t->base.batch_size;
    ps_random random = {seed};
    ps_augment_batch(&t->augmenter, &t->base.batch, ps_random_bits(&random), t->base.pool,
                     t->misses);
    float *input = memcpy(ps_backprop_input(t->backprop), t->misses, sizeof(float) * t->values);
    for (size_t i = 0; noise > 0 && i < t->values; i++)
        input[i] += noise * ps_random_normal(&random);
    const float *reconstructions = ps_backprop_forward(t->backprop, ps_random_bits(&random));
    *loss = 0;
    for (size_t i = 0; i < t->values; i++) {
        const float miss = reconstructions[i] - t->misses[i];
        *loss += (double)each * miss * miss / 2;
        t->misses[i] = each * miss;
    }
    ps_backprop_backward(t->backprop, t->misses);
    if (!isfinite(*loss) || !ps_backprop_is_finite(t->backprop))
        return ps_diverged(error);
    ps_model *model = t->base.model;
    ps_backprop_descend(t->backprop, model->weights, t->base.optimizers[0], rate_share,
                        ++model->updates);
    return PS_OK;
}

const ps_trainer_kind ps_hobbesian_trainer = {
    .model_kind = &ps_hobbesian_kind,
    .new_name = "random-hobbesian",
    .unpaired = true,
    .size = sizeof(hobbesian_trainer),
    .create = create,
    .init = init,
    .release = release,
    .step = step,
};
