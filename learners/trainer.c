#include "learners/trainer.h"

#include <cblas.h>

#include "learners/convnet/trainer.h"

struct ps_trainer {
    ps_model *model;
    ps_pair_source source;
    ps_convnet_trainer *convnet;
    int batch_size;
    ps_batch batch;
    size_t capacity;
};

int ps_trainer_create(ps_trainer **out, ps_model *model, ps_pair_source source,
                      const ps_config *config, ps_team *team, ps_error *error)
{
    ps_trainer *trainer = ps_alloc(1, sizeof *trainer);
    if (!trainer)
        return PS_NO_MEMORY(error);
    *trainer = (ps_trainer){.model = model, .source = source, .batch_size = config->train.batch};
    /* The matrices are small: threads do better with a share of the batch each. */
    openblas_set_num_threads(1);
    const int status = ps_convnet_trainer_create(&trainer->convnet, model, config, team, error);
    if (status)
        ps_trainer_destroy(trainer);
    else
        *out = trainer;
    return status;
}

void ps_trainer_destroy(ps_trainer *trainer)
{
    if (!trainer)
        return;
    ps_convnet_trainer_destroy(trainer->convnet);
    free(trainer->batch.pairs);
    free(trainer);
}

static int draw(ps_trainer *trainer, int count, ps_random *random, ps_error *error)
{
    if (!ps_grow(&trainer->batch.pairs, &trainer->capacity, (size_t)count, sizeof(ps_pair)))
        return PS_NO_MEMORY(error);
    trainer->source.draw(trainer->source.context, count, random, &trainer->batch);
    return PS_OK;
}

int ps_trainer_step(ps_trainer *trainer, float rate_share, uint64_t seed, double *loss,
                    ps_error *error)
{
    ps_random random = {seed};
    PS_TRY(draw(trainer, trainer->batch_size, &random, error));
    return ps_convnet_trainer_step(trainer->convnet, &trainer->batch, rate_share,
                                   ps_random_bits(&random), loss, error);
}

int ps_trainer_settle(ps_trainer *trainer, int patches, ps_error *error)
{
    if (!trainer->model->code)
        return PS_OK;
    PS_TRY(draw(trainer, patches, &(ps_random){0}, error));
    return ps_convnet_trainer_calibrate(trainer->convnet, &trainer->batch, error);
}

void ps_trainer_store(const ps_trainer *trainer, ps_tensors *tensors)
{
    ps_convnet_trainer_store(trainer->convnet, tensors);
}

int ps_trainer_restore(ps_trainer *trainer, const ps_tensors *tensors, ps_error *error)
{
    return ps_convnet_trainer_restore(trainer->convnet, tensors, error);
}
