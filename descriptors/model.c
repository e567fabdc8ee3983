#include "descriptors/model.h"

#include <string.h>
#include <zlib.h>

#include "core/assets.h"

static const char format_name[] = "patchstream-model";
static const ps_tensor_spec hidden_spec = {"ranking.hidden",
                                           0,
                                           PS_F32,
                                           2,
                                           {PS_RANKING_INPUTS, PS_RANKING_UNITS}},
                            output_spec = {"ranking.output", 0, PS_F32, 1, {PS_RANKING_UNITS}};

#define KIND(name) &ps_##name##_kind,
static const ps_model_kind *const fixed_kinds[] = {PS_FIXED_KINDS(KIND) NULL};
static const ps_model_kind *const learned_kinds[] = {PS_LEARNED_KINDS(KIND) NULL};

static const ps_model_kind *find_kind(const ps_model_kind *const *kinds, const char *name)
{
    while (*kinds && strcmp(name, (*kinds)->name) != 0)
        kinds++;
    return *kinds;
}

int ps_model_create(ps_model **model, const ps_model_kind *kind, void *weights, ps_error *error)
{
    if (!(*model = ps_alloc(1, sizeof **model))) {
        free(weights);
        return PS_NO_MEMORY(error);
    }
    **model = (ps_model){.kind = kind, .weights = weights};
    return PS_OK;
}

void ps_model_destroy(ps_model *model)
{
    if (!model)
        return;
    free(model->code);
    free(model->weights);
    free(model);
}

static int restore(ps_model **out, const ps_tensors *tensors, ps_error *error)
{
    const char *name = ps_tensors_text(tensors, "kind");
    const ps_model_kind *kind = name ? find_kind(learned_kinds, name) : NULL;
    if (!kind)
        return PS_FAIL(error, "a model of kind '%s' needs a newer patchstream", name ? name : "");
    PS_TRY(ps_model_create(out, kind, NULL, error));
    ps_model *model = *out;
    PS_TRY(ps_tensors_integer(tensors, "version", 0, INT64_MAX / 2, &model->version, error));
    PS_TRY(ps_tensors_integer(tensors, "updates", 0, INT64_MAX / 2, &model->updates, error));
    PS_TRY(kind->restore(&model->weights, tensors, error));
    if (ps_tensors_text(tensors, "ranking")) {
        PS_TRY(ps_tensors_get(tensors, hidden_spec, model->ranking.hidden, error));
        PS_TRY(ps_tensors_get(tensors, output_spec, model->ranking.output, error));
    }
    if (!kind->takes_code)
        return PS_OK;
    return ps_code_restore(&model->code, ps_model_descriptor_type(model).length, tensors, error);
}

int ps_model_decode(ps_model **out, const void *data, size_t size, ps_error *error)
{
    ps_tensors *tensors;
    PS_TRY(ps_tensors_decode(&tensors, data, size, format_name, PS_MODEL_FORMAT_VERSION, error));
    ps_model *model = NULL;
    const int status = restore(&model, tensors, error);
    ps_tensors_destroy(tensors);
    PS_RETURN_NEW(out, model, ps_model_destroy, status);
}

int ps_model_read(const char *name, ps_bytes *bytes, ps_error *error)
{
    const ps_asset *shipped = ps_asset_find(ps_shipped_models, name);
    if (shipped) {
        ps_bytes_append(bytes, shipped->data, shipped->size);
        return ps_bytes_status(bytes, error);
    }
    if (!ps_file_exists(name))
        return PS_FAIL(error, "there is no model file or built-in model '%s'", name);
    return ps_file_read(name, PS_MAX_MODEL_BYTES, bytes, error);
}

int ps_model_open(ps_model **model, const char *name, ps_error *error)
{
    const ps_model_kind *fixed = find_kind(fixed_kinds, name);
    if (fixed)
        return ps_model_create(model, fixed, NULL, error);
    ps_bytes bytes = {0};
    int status = ps_model_read(name, &bytes, error);
    if (!status && (status = ps_model_decode(model, bytes.data, bytes.size, error)))
        ps_error_prefix(error, "model %s", name);
    ps_bytes_free(&bytes);
    return status;
}

int ps_model_encode(const ps_model *model, ps_bytes *bytes, ps_error *error)
{
    PS_SCOPED(ps_tensors) *tensors = NULL;
    /* A file has the oldest version that can hold it. A ranking is all that version 2 adds, and a
     * kind's `store` may raise it further. */
    const bool ranks = ps_ranking_is_trained(&model->ranking);
    PS_TRY(ps_tensors_create(&tensors, format_name, ranks ? 2 : 1, error));
    if (ranks) {
        ps_tensors_put_text(tensors, "ranking", "rings");
        ps_tensors_put(tensors, hidden_spec, model->ranking.hidden);
        ps_tensors_put(tensors, output_spec, model->ranking.output);
    }
    ps_tensors_put_text(tensors, "kind", model->kind->name);
    ps_tensors_put_integer(tensors, "version", model->version);
    ps_tensors_put_integer(tensors, "updates", model->updates);
    model->kind->store(model->weights, tensors);
    if (model->code)
        ps_code_store(model->code, tensors);
    return ps_tensors_encode(tensors, bytes, error);
}

int ps_model_save(const ps_model *model, const char *path, ps_error *error)
{
    PS_SCOPED(ps_bytes) file = {0};
    PS_TRY(ps_model_encode(model, &file, error));
    return ps_file_save(path, &file, error);
}

int ps_tensors_put_model(ps_tensors *tensors, const char *name, const ps_model *model,
                         ps_error *error)
{
    PS_SCOPED(ps_bytes) file = {0};
    PS_TRY(ps_model_encode(model, &file, error));
    void *room =
        ps_tensors_put_new(tensors, (ps_tensor_spec){name, 0, PS_U8, 1, {(int64_t)file.size}});
    return room && memcpy(room, file.data, file.size) ? PS_OK : PS_NO_MEMORY(error);
}

int ps_tensors_model(const ps_tensors *tensors, const char *name, ps_model **model, ps_error *error)
{
    ps_span file;
    PS_TRY(ps_tensors_blob(tensors, name, &file, error));
    return ps_model_decode(model, file.data, file.size, error);
}

int ps_model_fingerprint(const ps_model *model, uint64_t *fingerprint, ps_error *error)
{
    PS_SCOPED(ps_bytes) file = {0};
    ps_model counted = *model;
    counted.updates = 0; /* refused updates count too, and change no weight */
    if (ps_model_is_learned(model))
        PS_TRY(ps_model_encode(&counted, &file, error));
    ps_bytes_puts(&file, model->kind->name); /* all that a fixed model has */
    *fingerprint = crc32_z(0, file.data, file.size);
    return ps_bytes_status(&file, error);
}

int ps_model_clone(ps_model **copy, const ps_model *model, ps_error *error)
{
    PS_SCOPED(ps_bytes) bytes = {0};
    PS_TRY(ps_model_encode(model, &bytes, error));
    return ps_model_decode(copy, bytes.data, bytes.size, error);
}

static size_t code_floats(const ps_code *code)
{
    return code ? (size_t)code->dimension * (code->frame ? code->bits + 1 : 1) : 0;
}

bool ps_model_same_shape(const ps_model *a, const ps_model *b)
{
    return a->kind == b->kind && ps_model_patch_side(a) == ps_model_patch_side(b) &&
           code_floats(a->code) == code_floats(b->code) &&
           (!ps_model_is_learned(a) || a->kind->same_shape(a->weights, b->weights));
}

void ps_model_assign(ps_model *to, const ps_model *from)
{
    to->version = from->version;
    to->updates = from->updates;
    to->ranking = from->ranking;
    if (from->code)
        memcpy(to->code->centre, from->code->centre, sizeof(float) * code_floats(from->code));
    from->kind->assign(to->weights, from->weights);
}

int ps_model_patch_side(const ps_model *model)
{
    return model->kind->io(model->weights).patch_side;
}

ps_descriptor_type ps_model_descriptor_type(const ps_model *model)
{
    return model->code ? (ps_descriptor_type){PS_METRIC_HAMMING, model->code->bits}
                       : model->kind->io(model->weights).output;
}
