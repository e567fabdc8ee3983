/* The file has each model's name and a checksum of its weights. A built-in model is known by its
 * name, since a later release may ship other weights under it, and a new one by its shape too. A
 * file is known by its weights, or by its name once it has gone.
 *
 * Folders of version 0.1.0 have no such file. There the gate's origin stands in: it is the first
 * model, unless that was a new one. */
#include "api/first_models.h"

#include <stdio.h>
#include <string.h>

#include "core/assets.h"
#include "descriptors/dense/model.h"
#include "learners/online/online.h"
#include "learners/start.h"

enum { FORMAT_VERSION = 1, MAX_FILE_BYTES = 1 << 16 };

static const char format[] = "patchstream-start";
static const char *const name_keys[] = {"convnet", "rbm"}, *const weights_keys[] = {
                                                               "convnet.weights", "rbm.weights"};

typedef struct {
    char name[PS_TEXT_SIZE]; /* empty if it is not known */
    int64_t weights;         /* -1 likewise */
} first_model;

/* A binary code does not count, since the settings may add one. */
static int checksum_of(const ps_model *model, int64_t *checksum, ps_error *error)
{
    ps_model plain = *model;
    uint64_t fingerprint;
    plain.code = NULL;
    PS_TRY(ps_model_fingerprint(&plain, &fingerprint, error));
    *checksum = (int64_t)fingerprint;
    return PS_OK;
}

static const char *rbm_named(const char *name)
{
    return strcmp(name, "auto") ? name : "rbm";
}

int ps_first_models_encode(const ps_model *model, const ps_model *rbm, const ps_config *config,
                           ps_bytes *file, ps_error *error)
{
    int64_t weights[2];
    PS_SCOPED(ps_tensors) *tensors = NULL;
    PS_TRY(checksum_of(model, &weights[0], error));
    PS_TRY(checksum_of(rbm, &weights[1], error));
    PS_TRY(ps_tensors_create(&tensors, format, FORMAT_VERSION, error));
    const char *const names[] = {config->describer.model, rbm_named(config->describer.rbm)};
    ps_bytes blobs[2]; /* a path need not be UTF-8 */
    for (int i = 0; i < 2; i++) {
        blobs[i] = (ps_bytes){(uint8_t *)names[i], .size = strlen(names[i])};
        ps_tensors_put_blob(tensors, name_keys[i], &blobs[i]);
        ps_tensors_put_integer(tensors, weights_keys[i], weights[i]);
    }
    return ps_tensors_encode(tensors, file, error);
}

static int read_file(const char *path, bool rbm, first_model *first, ps_error *error)
{
    PS_SCOPED(ps_tensors) *tensors = NULL;
    ps_span name;
    PS_TRY(ps_tensors_load(&tensors, path, MAX_FILE_BYTES, format, FORMAT_VERSION, error));
    PS_TRY(ps_tensors_blob(tensors, name_keys[rbm], &name, error));
    (void)snprintf(first->name, PS_TEXT_SIZE, "%.*s", (int)name.size, (const char *)name.data);
    return ps_tensors_integer(tensors, weights_keys[rbm], 0, UINT32_MAX, &first->weights, error);
}

static int name_if_shipped(first_model *first, const char *name, ps_error *error)
{
    PS_SCOPED(ps_model) *shipped = NULL;
    int64_t weights;
    PS_TRY(ps_model_open(&shipped, name, error));
    PS_TRY(checksum_of(shipped, &weights, error));
    if (weights == first->weights)
        (void)snprintf(first->name, PS_TEXT_SIZE, "%s", name);
    return PS_OK;
}

static int find_first(const char *folder, bool rbm, first_model *first, ps_error *error)
{
    char path[PS_PATH_SIZE];
    *first = (first_model){.weights = -1};
    PS_TRY(ps_path_join(path, folder, PS_START_FILE, error));
    if (ps_file_exists(path)) {
        PS_TRY_IN(read_file(path, rbm, first, error), error, "%s", path);
        return PS_OK;
    }
    PS_SCOPED(ps_model) *origin = NULL;
    PS_TRY(ps_online_read_origin(&origin, folder, rbm, error));
    if (origin)
        PS_TRY(checksum_of(origin, &first->weights, error));
    for (const ps_asset *shipped = ps_shipped_models; shipped->name; shipped++)
        if (!ps_names_dense_model(shipped->name))
            PS_TRY(name_if_shipped(first, shipped->name, error));
    return PS_OK;
}

/* Returns 1 if the model of that name is the first, or the one that is saved. */
static int is_either(const ps_model *given, const char *name, const first_model *first,
                     const ps_model *saved, ps_error *error)
{
    if (ps_model_name_is_new(name))
        return (!*first->name || !strcmp(name, first->name)) && given->kind == saved->kind &&
               given->kind->same_shape(given->weights, saved->weights);
    int64_t weights, saved_weights;
    PS_TRY(checksum_of(given, &weights, error));
    PS_TRY(checksum_of(saved, &saved_weights, error));
    return weights == first->weights || weights == saved_weights;
}

int ps_first_models_check(const char *folder, bool rbm, const char *name, const char *path,
                          const ps_model *saved, const ps_config *config, ps_error *error)
{
    const bool built_in = ps_model_name_is_built_in(name);
    if (!built_in && ps_file_same(name, path))
        return PS_OK;
    first_model first;
    PS_TRY(find_first(folder, rbm, &first, error));
    const bool same_name = !strcmp(name, first.name);
    if (same_name && (built_in ? !ps_model_name_is_new(name) : !ps_file_exists(name)))
        return PS_OK;
    PS_SCOPED(ps_model) *given = NULL;
    PS_TRY(ps_model_start(&given, name, ps_config_start(config), false, error));
    const int accepted = is_either(given, name, &first, saved, error);
    if (accepted)
        return PS_MIN(accepted, PS_OK);
    return PS_REFUSE(error,
                     "%s has learned from %s, and would not use %s; to start from that name a new "
                     "folder, and to resume name no model, or %s",
                     folder, *first.name && !same_name ? first.name : "another model", name, path);
}
