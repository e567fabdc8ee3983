#include "learners/start.h"

#include <string.h>

#include "learners/encoder/method.h"
#include "learners/encoder/trainer.h"

static int prepare_for_training(ps_model *model, const ps_config *config, ps_error *error)
{
    if (!ps_model_is_learned(model))
        return PS_REFUSE(error,
                         "%s has no weights to learn; start from default, random or a model file",
                         ps_model_kind_name(model->kind));
    if (model->rbm || config->code.kind == PS_CODE_KEEP)
        return PS_OK;
    const ps_code *code = model->code;
    if (code && (code->frame ? config->code.kind == PS_CODE_FRAME && code->bits == config->code.bits
                             : config->code.kind == PS_CODE_MEDIAN))
        return PS_OK;
    ps_code_destroy(model->code);
    model->code = NULL;
    if (config->code.kind == PS_CODE_NONE)
        return PS_OK;
    return ps_code_create(&model->code, config->code.kind, ps_model_descriptor_type(model).length,
                          config->code.bits, (uint64_t)config->pipeline.seed, error);
}

/* Leaves `*model` NULL if the name is not that of a new model. */
static int draw(ps_model **model, const char *name, const ps_config *config, ps_error *error)
{
    const uint64_t seed = (uint64_t)config->pipeline.seed;
    if (!strcmp(name, "random"))
        return ps_model_create(model, &config->network, seed, error);
    if (!strcmp(name, "random-rbm")) {
        PS_TRY(ps_model_create_empty(model, PS_MODEL_RBM, error));
        return ps_rbm_create(&(*model)->rbm, &config->rbm, seed, error);
    }
    if (!strcmp(name, "random-encoder")) {
        PS_TRY(ps_model_create_empty(model, PS_MODEL_ENCODER, error));
        return ps_encoder_start(&(*model)->encoder, &config->encoder, seed, error);
    }
    return PS_OK;
}

int ps_model_start(ps_model **out, const char *name, const ps_config *config, bool training,
                   ps_error *error)
{
    ps_model *model = NULL;
    int status = draw(&model, name, config, error);
    const bool fresh = model;
    if (!status && !fresh)
        status = ps_model_open(&model, name, error);
    if (!status && (training || fresh))
        status = prepare_for_training(model, config, error);
    if (!status && training && model->encoder)
        status = ps_encoder_check_training(model->encoder, config, error);
    if (status)
        ps_model_destroy(model);
    else
        *out = model;
    return status;
}

int ps_model_start_scorer(ps_model **model, const ps_config *config, ps_error *error)
{
    const char *name = strcmp(config->describer.rbm, "auto") ? config->describer.rbm : "rbm";
    PS_TRY(ps_model_start(model, name, config, false, error));
    return (*model)->rbm ? PS_OK
                         : PS_REFUSE(error, "describer.rbm must name an RBM, and %s is none", name);
}
