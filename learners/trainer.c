#include "learners/trainer.h"

#include "core/blas.h"
#include "descriptors/describer.h"

#define TRAINER(name) &ps_##name##_trainer,
const ps_trainer_kind *const ps_trainer_kinds[] = {PS_LEARNED_KINDS(TRAINER) NULL};

const ps_trainer_kind *ps_trainer_kind_of(const ps_model *model)
{
    const ps_trainer_kind *const *kind = ps_trainer_kinds;
    while (*kind && (*kind)->model_kind != model->kind)
        kind++;
    return *kind;
}

int ps_trainer_create(ps_trainer **out, ps_model *model, ps_pair_source source,
                      ps_trainer_config config, ps_thread_pool *pool, ps_error *error)
{
    const ps_trainer_kind *kind = ps_trainer_kind_of(model);
    PS_TRY(ps_blas_prepare(ps_thread_pool_size(pool), error));
    ps_trainer *trainer = ps_alloc(1, kind->size);
    if (!trainer)
        return PS_NO_MEMORY(error);
    *trainer = (ps_trainer){kind, model, source, config, .pool = pool};
    PS_RETURN_NEW(out, trainer, ps_trainer_destroy, kind->init(trainer, error));
}

void ps_trainer_destroy(ps_trainer *trainer)
{
    if (!trainer)
        return;
    trainer->kind->release(trainer);
    for (int i = 0; i < PS_MAX_OPTIMIZERS; i++)
        free(trainer->optimizers[i]);
    free(trainer->batch.pairs);
    free(trainer);
}

int ps_trainer_draw(ps_trainer *trainer, int count, ps_random *random, ps_error *error)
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
    if (trainer->kind->fit)
        PS_TRY(trainer->kind->fit(trainer, &random, error));
    PS_TRY(ps_trainer_draw(trainer, trainer->batch_size, &random, error));
    return trainer->kind->step(trainer, rate_share, ps_random_bits(&random), loss, error);
}

static int centre_code(const ps_model *model, const uint8_t *patches, int count, ps_isa isa,
                       ps_error *error)
{
    ps_model uncoded = *model;
    uncoded.code = NULL;
    PS_SCRATCH(float, outputs, (size_t)count * model->code->dimension, error);
    PS_TRY(ps_describe_exactly(&uncoded, isa, patches, count, outputs, error));
    return ps_code_centre(model->code, outputs, count, error);
}

int ps_trainer_calibrate(ps_trainer *trainer, int count, ps_error *error)
{
    const ps_model *model = trainer->model;
    const ps_batch *batch = &trainer->batch;
    const bool coded = model->code;
    if (!coded && !trainer->kind->calibrate)
        return PS_OK;
    PS_TRY(ps_trainer_draw(trainer, count, &(ps_random){0}, error));
    ps_augmenter plain;
    ps_augmenter_init(&plain, &(ps_augment_config){0}, ps_model_patch_side(model),
                      trainer->config.isa);
    const size_t area = (size_t)plain.side * plain.side;
    PS_SCRATCH(uint8_t, patches, batch->count * area, error);
    for (int i = 0; i < batch->count; i++) /* one patch of each pair */
        ps_plain_patch(&plain, batch, batch->pairs[i].patches[i % 2], patches + i * area);
    return coded ? centre_code(model, patches, batch->count, trainer->config.isa, error)
                 : trainer->kind->calibrate(trainer, patches, batch->count, error);
}

int ps_trainer_adapt(ps_trainer *trainer, const ps_model *origin, ps_error *error)
{
    return trainer->kind->adapt ? trainer->kind->adapt(trainer, origin, error) : PS_OK;
}

void ps_trainer_forget(ps_trainer *trainer)
{
    for (int i = 0; i < PS_MAX_OPTIMIZERS && trainer->optimizers[i]; i++)
        ps_optimizer_reset(trainer->optimizers[i]);
}

void ps_trainer_store(const ps_trainer *trainer, ps_tensors *tensors)
{
    for (int i = 0; i < PS_MAX_OPTIMIZERS && trainer->optimizers[i]; i++)
        ps_optimizer_store(trainer->optimizers[i], trainer->kind->first_slot + i, tensors);
    if (trainer->kind->store)
        trainer->kind->store(trainer, tensors);
}

int ps_trainer_restore(ps_trainer *trainer, const ps_tensors *tensors, ps_error *error)
{
    for (int i = 0; i < PS_MAX_OPTIMIZERS && trainer->optimizers[i]; i++)
        PS_TRY(ps_optimizer_restore(trainer->optimizers[i], trainer->kind->first_slot + i, tensors,
                                    error));
    return trainer->kind->restore ? trainer->kind->restore(trainer, tensors, error) : PS_OK;
}
