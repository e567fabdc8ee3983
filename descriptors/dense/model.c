#include "descriptors/dense/model.h"

#include <inttypes.h>
#include <string.h>

#include "descriptors/dense/picture.h"
#include "descriptors/kernels/conv.h"

enum { FORMAT_VERSION = 1 };

static const char format_name[] = "patchstream-dense";
static const char *const head_names[] = {"fine", "middle", "coarse", NULL};

static bool is_head(const ps_architecture *architecture, int index)
{
    return architecture->last_reader[index + 1] == architecture->layer_count;
}

/* The layers from `index` on that run as one in bytes, or 0 if they cannot. */
static int byte_layers(const ps_architecture *architecture, int index)
{
    const ps_layer *layer = &architecture->layers[index];
    if (layer->out.channels % PS_PANEL || layer->out.channels > PS_DENSE_MAX_MAP_CHANNELS ||
        layer->out.side * PS_DENSE_MULTIPLE < PS_DENSE_CROP || layer->out.side >= PS_DENSE_CROP)
        return 0;
    if (layer->kind != PS_LAYER_CONV)
        return (layer->kind == PS_LAYER_CONCAT || layer->bilinear) && !is_head(architecture, index);
    if (layer->size != 2 * layer->pad + 1 || layer->size > PS_DENSE_MAX_WINDOW || layer->stride > 2)
        return 0;
    if (is_head(architecture, index))
        return 1;
    const bool rectified = layer[0].feeds_next && layer[1].kind == PS_LAYER_BATCHNORM &&
                           layer[1].feeds_next && layer[2].kind == PS_LAYER_RELU;
    return rectified && !is_head(architecture, index + 2) ? 3 : 0;
}

static int check_layers(const ps_architecture *architecture, const int heads[PS_DENSE_LEVELS],
                        ps_error *error)
{
    for (int index = 0, count; index < architecture->layer_count; index += count)
        if (!(count = byte_layers(architecture, index)))
            return PS_REFUSE(error, "dense_training.layers, layer %d: it cannot run in 8 bits",
                             index + 1);
    for (int level = 0; level < PS_DENSE_LEVELS; level++) {
        const ps_shape shape = ps_map_shape(architecture, heads[level]);
        if (shape.side * ps_dense_stride(level) != PS_DENSE_CROP ||
            shape.channels > PS_DENSE_MAX_CHANNELS)
            return PS_REFUSE(
                error, "dense_training.layers: `%s` must have stride %d and at most %d channels",
                head_names[level], ps_dense_stride(level), PS_DENSE_MAX_CHANNELS);
    }
    return PS_OK;
}

static int start(ps_convnet *net, const ps_architecture *architecture, uint64_t seed,
                 ps_error *error)
{
    float *floats = ps_alloc(ps_convnet_floats(architecture), sizeof *floats);
    if (!floats)
        return PS_NO_MEMORY(error);
    free(net->parameters);
    ps_convnet_init(net, architecture, floats, seed);
    return PS_OK;
}

static int start_net(ps_dense_model *model, const char *layers, uint64_t seed, ps_error *error)
{
    ps_architecture architecture;
    PS_TRY(ps_architecture_parse_heads(&architecture, layers, (ps_shape){PS_DENSE_CROP, 3},
                                       "dense_training.layers", head_names, model->heads, error));
    PS_TRY(check_layers(&architecture, model->heads, error));
    return start(&model->net, &architecture, seed, error);
}

int ps_dense_model_create(ps_dense_model **out, const char *layers, uint64_t seed, ps_error *error)
{
    ps_dense_model *model = ps_alloc(1, sizeof *model);
    if (!model)
        return PS_NO_MEMORY(error);
    PS_RETURN_NEW(out, model, ps_dense_model_destroy, start_net(model, layers, seed, error));
}

void ps_dense_model_destroy(ps_dense_model *model)
{
    if (!model)
        return;
    free(model->net.parameters);
    free(model->reader.parameters);
    free(model);
}

int ps_dense_model_start_reader(ps_dense_model *model, const char *layers, int inputs,
                                uint64_t seed, ps_error *error)
{
    ps_architecture architecture;
    PS_TRY(ps_architecture_parse_graph(&architecture, layers, (ps_shape){1, inputs},
                                       "dense_training.reader", error));
    return start(&model->reader, &architecture, seed, error);
}

static int restore(ps_dense_model **out, const ps_tensors *tensors, ps_error *error)
{
    char layers[PS_TEXT_SIZE];
    PS_TRY(ps_tensors_copy_text(tensors, "layers", layers, sizeof layers, error));
    if (ps_dense_model_create(out, layers, 0, error))
        return PS_FAILED;
    ps_dense_model *model = *out;
    PS_TRY(ps_tensors_integer(tensors, "version", 0, INT64_MAX / 2, &model->version, error));
    PS_TRY(ps_tensors_integer(tensors, "updates", 0, INT64_MAX / 2, &model->updates, error));
    PS_TRY(ps_convnet_get_tensors(&model->net, "", tensors, error));
    if (!ps_tensors_text(tensors, "reader"))
        return PS_OK;
    int64_t inputs;
    PS_TRY(ps_tensors_integer(tensors, "reader_inputs", 1, PS_MAX_DIMENSION, &inputs, error));
    PS_TRY(ps_tensors_copy_text(tensors, "reader", layers, sizeof layers, error));
    if (ps_dense_model_start_reader(model, layers, (int)inputs, 0, error))
        return PS_FAILED;
    return ps_convnet_get_tensors(&model->reader, "reader.", tensors, error);
}

int ps_dense_model_decode(ps_dense_model **out, const void *data, size_t size, ps_error *error)
{
    ps_tensors *tensors;
    PS_TRY(ps_tensors_decode(&tensors, data, size, format_name, FORMAT_VERSION, error));
    ps_dense_model *model = NULL;
    const int status = restore(&model, tensors, error);
    ps_tensors_destroy(tensors);
    PS_RETURN_NEW(out, model, ps_dense_model_destroy, status);
}

int ps_dense_model_encode(const ps_dense_model *model, ps_bytes *bytes, ps_error *error)
{
    ps_tensors *tensors;
    PS_TRY(ps_tensors_create(&tensors, format_name, FORMAT_VERSION, error));
    ps_tensors_put_integer(tensors, "version", model->version);
    ps_tensors_put_integer(tensors, "updates", model->updates);
    ps_tensors_put_text(tensors, "layers", model->net.architecture.config.layers);
    ps_convnet_put_tensors(&model->net, "", tensors);
    if (model->reader.parameters) {
        const ps_architecture *reader = &model->reader.architecture;
        ps_tensors_put_text(tensors, "reader", reader->config.layers);
        ps_tensors_put_integer(tensors, "reader_inputs", reader->layers->in.channels);
        ps_convnet_put_tensors(&model->reader, "reader.", tensors);
    }
    const int status = ps_tensors_encode(tensors, bytes, error);
    ps_tensors_destroy(tensors);
    return status;
}

int ps_dense_model_clone(ps_dense_model **copy, const ps_dense_model *model, ps_error *error)
{
    PS_SCOPED(ps_bytes) bytes = {0};
    PS_TRY(ps_dense_model_encode(model, &bytes, error));
    return ps_dense_model_decode(copy, bytes.data, bytes.size, error);
}

static size_t bytes_of(const ps_convnet *net)
{
    return net->parameters ? sizeof(float) * ps_convnet_floats(&net->architecture) : 0;
}

static bool same_weights(const ps_convnet *a, const ps_convnet *b)
{
    return bytes_of(a) == bytes_of(b) &&
           (!bytes_of(a) || !memcmp((const void *)a->parameters, b->parameters, bytes_of(a)));
}

bool ps_dense_model_same_shape(const ps_dense_model *a, const ps_dense_model *b)
{
    return !strcmp(a->net.architecture.config.layers, b->net.architecture.config.layers);
}

bool ps_dense_model_equals(const ps_dense_model *a, const ps_dense_model *b)
{
    return ps_dense_model_same_shape(a, b) && same_weights(&a->net, &b->net) &&
           same_weights(&a->reader, &b->reader);
}

void ps_dense_model_assign(ps_dense_model *to, const ps_dense_model *from)
{
    memcpy(to->net.parameters, from->net.parameters, bytes_of(&from->net));
    to->version = from->version;
    to->updates = from->updates;
}

int ps_dense_model_open(ps_dense_model **model, const char *name, ps_error *error)
{
    ps_bytes bytes = {0};
    int status = ps_model_read(name, &bytes, error);
    if (!status && (status = ps_dense_model_decode(model, bytes.data, bytes.size, error)))
        ps_error_prefix(error, "model %s", name);
    ps_bytes_free(&bytes);
    return status;
}

bool ps_names_dense_model(const char *name)
{
    ps_bytes bytes = {0};
    ps_tensors *tensors = NULL;
    ps_error ignored;
    const bool dense =
        !ps_model_read(name, &bytes, &ignored) &&
        !ps_tensors_decode(&tensors, bytes.data, bytes.size, format_name, INT32_MAX, &ignored);
    ps_tensors_destroy(tensors);
    ps_bytes_free(&bytes);
    return dense;
}

int ps_dense_model_to_onnx(const ps_dense_model *model, ps_bytes *file, ps_error *error)
{
    return ps_convnet_heads_to_onnx(&model->net, head_names, model->heads, file, error);
}

void ps_dense_model_summarise(const ps_dense_model *model, ps_bytes *text)
{
    const ps_architecture *architecture = &model->net.architecture;
    ps_bytes_printf(text, "kind           dense\n");
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        ps_bytes_printf(text, "%-14s %d numbers at stride %d\n", head_names[level],
                        ps_dense_channels(model, level), ps_dense_stride(level));
    ps_bytes_printf(text,
                    "version        %" PRId64 "\nupdates        %" PRId64 "\nparameters     %d, "
                    "and %d in the reader\nmultiply-adds  %" PRId64 " for each pixel\n",
                    model->version, model->updates, architecture->parameter_count,
                    model->reader.architecture.parameter_count,
                    architecture->multiply_adds / PS_DENSE_CROP / PS_DENSE_CROP);
}
