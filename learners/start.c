#include "learners/start.h"

#include <string.h>

#include "core/assets.h"

static const ps_trainer_kind *kind_made_by(const char *name)
{
    const ps_trainer_kind *const *kind = ps_trainer_kinds;
    while (*kind && strcmp(name, (*kind)->new_name) != 0)
        kind++;
    return *kind;
}

bool ps_model_name_is_new(const char *name)
{
    return kind_made_by(name);
}

#define IS_NAMED(kind) || !strcmp(name, #kind)

bool ps_model_name_is_built_in(const char *name)
{
    return kind_made_by(name) || ps_asset_find(ps_shipped_models, name) PS_FIXED_KINDS(IS_NAMED);
}

static int prepare_for_training(ps_model *model, const ps_start_config *config, ps_error *error)
{
    if (!ps_model_is_learned(model))
        return PS_REFUSE(error,
                         "%s has no weights to learn; start from default, random or a model file",
                         model->kind->name);
    if (!model->kind->takes_code || config->code_kind == PS_CODE_KEEP)
        return PS_OK;
    const ps_code *code = model->code;
    if (code && (code->frame ? config->code_kind == PS_CODE_FRAME && code->bits == config->code_bits
                             : config->code_kind == PS_CODE_MEDIAN))
        return PS_OK;
    free(model->code);
    model->code = NULL;
    if (config->code_kind == PS_CODE_NONE)
        return PS_OK;
    return ps_code_create(&model->code, config->code_kind, ps_model_descriptor_type(model).length,
                          config->code_bits, config->seed, error);
}

static int check_settings(const ps_model *model, const ps_trainer_config *config, ps_error *error)
{
    const ps_trainer_kind *kind = ps_trainer_kind_of(model);
    if (kind->unpaired && config->default_optimizer)
        return PS_REFUSE(error,
                         "the default settings are a convnet's, and would ruin this %s model; give "
                         "its preset with --config",
                         model->kind->name);
    return kind->check ? kind->check(model, config, error) : PS_OK;
}

int ps_model_start(ps_model **out, const char *name, ps_start_config config, bool training,
                   ps_error *error)
{
    const ps_trainer_kind *fresh = kind_made_by(name);
    ps_model *model;
    PS_TRY(fresh ? fresh->create(&model, &config, error) : ps_model_open(&model, name, error));
    int status = training || fresh ? prepare_for_training(model, &config, error) : PS_OK;
    if (!status && training)
        status = check_settings(model, &config.trainer, error);
    PS_RETURN_NEW(out, model, ps_model_destroy, status);
}

int ps_model_start_scorer(ps_model **model, const char *name, ps_start_config config,
                          ps_error *error)
{
    name = strcmp(name, "auto") ? name : "rbm";
    PS_TRY(ps_model_start(model, name, config, false, error));
    return ps_model_rbm(*model)
               ? PS_OK
               : PS_REFUSE(error, "describer.rbm must name an RBM, and %s is none", name);
}
