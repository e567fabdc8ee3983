#include "descriptors/model.h"

#include "core/assets.h"
#include "core/file.h"
#include "descriptors/sift.h"

static const char format_name[] = "patchstream-model";
static const char *const kind_names[] = {"sift", "rootsift", "raw", "convnet", "rbm", "encoder"};

const char *ps_model_kind_name(ps_model_kind kind)
{
    return kind_names[kind];
}

int ps_model_create_empty(ps_model **model, ps_model_kind kind, ps_error *error)
{
    if (!(*model = ps_alloc(1, sizeof **model)))
        return PS_NO_MEMORY(error);
    (*model)->kind = kind;
    return PS_OK;
}

/* Gives the model to the caller, or destroys it after a failure. */
static int hand_over(ps_model **out, ps_model *model, int status)
{
    if (status)
        ps_model_destroy(model);
    else
        *out = model;
    return status;
}

int ps_model_create(ps_model **out, const ps_network_config *config, uint64_t seed, ps_error *error)
{
    ps_model *model;
    PS_TRY(ps_model_create_empty(&model, PS_MODEL_CONVNET, error));
    return hand_over(out, model, ps_convnet_create(&model->convnet, config, seed, error));
}

void ps_model_destroy(ps_model *model)
{
    if (!model)
        return;
    ps_convnet_destroy(model->convnet);
    ps_code_destroy(model->code);
    ps_rbm_destroy(model->rbm);
    ps_encoder_destroy(model->encoder);
    free(model);
}

static int restore(ps_model *model, const ps_tensors *tensors, ps_error *error)
{
    const char *kind = ps_tensors_text(tensors, "kind");
    while (model->kind < PS_MODEL_KINDS && (!kind || strcmp(kind, kind_names[model->kind]) != 0))
        model->kind++;
    if (model->kind == PS_MODEL_KINDS)
        return PS_FAIL(error, "a model of kind '%s' needs a newer patchstream", kind ? kind : "");
    PS_TRY(ps_tensors_integer(tensors, "version", 0, INT64_MAX / 2, &model->version, error));
    PS_TRY(ps_tensors_integer(tensors, "updates", 0, INT64_MAX / 2, &model->updates, error));
    if (model->kind == PS_MODEL_RBM)
        return ps_rbm_restore(&model->rbm, tensors, error);
    PS_TRY(model->kind == PS_MODEL_ENCODER ? ps_encoder_restore(&model->encoder, tensors, error)
                                           : ps_convnet_restore(&model->convnet, tensors, error));
    return ps_code_restore(&model->code, ps_model_descriptor_type(model).length, tensors, error);
}

int ps_model_decode(ps_model **out, const void *data, size_t size, ps_error *error)
{
    ps_tensors *tensors;
    PS_TRY(ps_tensors_decode(&tensors, data, size, format_name, PS_MODEL_FORMAT_VERSION, error));
    ps_model *model;
    int status = ps_model_create_empty(&model, PS_MODEL_CONVNET, error);
    if (!status)
        status = hand_over(out, model, restore(model, tensors, error));
    ps_tensors_destroy(tensors);
    return status;
}

int ps_model_open(ps_model **model, const char *name, ps_error *error)
{
    for (int kind = 0; kind < PS_MODEL_CONVNET; kind++)
        if (!strcmp(name, kind_names[kind]))
            return ps_model_create_empty(model, (ps_model_kind)kind, error);
    const ps_asset *shipped = ps_asset_find(ps_shipped_models, name);
    if (shipped)
        return ps_model_decode(model, shipped->data, shipped->size, error);
    if (!ps_file_exists(name))
        return PS_FAIL(error, "there is no model file or built-in model '%s'", name);
    ps_bytes bytes = {0};
    int status = ps_file_read(name, PS_MAX_MODEL_BYTES, &bytes, error);
    if (!status && (status = ps_model_decode(model, bytes.data, bytes.size, error)))
        ps_error_prefix(error, "model %s", name);
    ps_bytes_free(&bytes);
    return status;
}

int ps_model_encode(const ps_model *model, ps_bytes *bytes, ps_error *error)
{
    ps_tensors *tensors;
    PS_TRY(ps_tensors_create(&tensors, format_name, PS_MODEL_FORMAT_VERSION, error));
    ps_tensors_put_text(tensors, "kind", kind_names[model->kind]);
    ps_tensors_put_integer(tensors, "version", model->version);
    ps_tensors_put_integer(tensors, "updates", model->updates);
    if (model->rbm)
        ps_rbm_store(model->rbm, tensors);
    else if (model->encoder)
        ps_encoder_store(model->encoder, tensors);
    else
        ps_convnet_store(model->convnet, tensors);
    if (model->code)
        ps_code_store(model->code, tensors);
    const int status = ps_tensors_encode(tensors, bytes, error);
    ps_tensors_destroy(tensors);
    return status;
}

int ps_model_save(const ps_model *model, const char *path, ps_error *error)
{
    ps_bytes bytes = {0};
    int status = ps_model_encode(model, &bytes, error);
    if (!status)
        status = ps_file_replace(path, &(ps_span){bytes.data, bytes.size}, 1, error);
    ps_bytes_free(&bytes);
    return status;
}

int ps_model_clone(ps_model **copy, const ps_model *model, ps_error *error)
{
    ps_bytes bytes = {0};
    int status = ps_model_encode(model, &bytes, error);
    if (!status)
        status = ps_model_decode(copy, bytes.data, bytes.size, error);
    ps_bytes_free(&bytes);
    return status;
}

static size_t code_floats(const ps_code *code)
{
    return code ? (size_t)code->dimension * (code->frame ? code->bits + 1 : 1) : 0;
}

bool ps_model_same_shape(const ps_model *a, const ps_model *b)
{
    if (a->kind != b->kind || ps_model_patch_side(a) != ps_model_patch_side(b) ||
        code_floats(a->code) != code_floats(b->code))
        return false;
    if (a->rbm)
        return a->rbm->floats == b->rbm->floats && a->rbm->visible == b->rbm->visible &&
               a->rbm->shape.factors == b->rbm->shape.factors &&
               a->rbm->shape.hidden == b->rbm->shape.hidden &&
               a->rbm->shape.autoencoder == b->rbm->shape.autoencoder;
    if (a->encoder)
        return ps_encoder_same_plan(&a->encoder->plan, &b->encoder->plan);
    return !a->convnet ||
           (b->convnet &&
            !strcmp(a->convnet->architecture.config.layers,
                    b->convnet->architecture.config.layers) &&
            a->convnet->architecture.config.output == b->convnet->architecture.config.output);
}

void ps_model_assign(ps_model *to, const ps_model *from)
{
    to->version = from->version;
    to->updates = from->updates;
    if (from->code)
        memcpy(to->code->centre, from->code->centre, sizeof(float) * code_floats(from->code));
    if (from->rbm) {
        memcpy(to->rbm->parameters, from->rbm->parameters, sizeof(float) * from->rbm->floats);
        to->rbm->unrelated = from->rbm->unrelated;
    } else if (from->encoder) {
        memcpy(to->encoder->parameters, from->encoder->parameters,
               sizeof(float) * from->encoder->floats);
    } else {
        const ps_architecture *architecture = &from->convnet->architecture;
        memcpy(to->convnet->parameters, from->convnet->parameters,
               sizeof(float) * (architecture->parameter_count + architecture->statistic_count));
    }
}

int ps_model_patch_side(const ps_model *model)
{
    if (model->rbm)
        return model->rbm->shape.input;
    if (model->encoder)
        return model->encoder->plan.input;
    return model->convnet ? model->convnet->architecture.config.input : PS_SIFT_SIDE;
}

ps_descriptor_type ps_model_descriptor_type(const ps_model *model)
{
    if (model->rbm)
        return (ps_descriptor_type){PS_METRIC_L2, model->rbm->shape.hidden};
    if (model->code)
        return (ps_descriptor_type){PS_METRIC_HAMMING, model->code->bits};
    if (model->convnet)
        return ps_convnet_output_type(model->convnet);
    if (model->encoder)
        return ps_encoder_output_type(model->encoder);
    const int side = ps_model_patch_side(model);
    return (ps_descriptor_type){PS_METRIC_L2,
                                model->kind == PS_MODEL_RAW ? side * side : PS_SIFT_LENGTH};
}
