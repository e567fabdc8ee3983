/* A network's weights. Their tensors in a file have PyTorch's names and shapes. */
#include "descriptors/convnet/convnet.h"

#include <stdio.h>
#include <string.h>

#include "core/random.h"
#include "descriptors/normalise.h"

enum { NAME_SIZE = 80 };

void ps_convnet_constrain(ps_convnet *net)
{
    for (int i = 0; i < net->architecture.layer_count; i++) {
        const ps_layer *layer = &net->architecture.layers[i];
        const int units = layer->in.channels;
        for (int unit = 0; layer->kind == PS_LAYER_INHIBIT && layer->owner == i && unit < units;
             unit++) {
            float *row = net->parameters + layer->weights + unit * units;
            for (int k = 0; k < units; k++)
                row[k] = PS_MIN(row[k], 0);
            row[unit] = 0;
            const bool vanished = ps_dot(row, row, (size_t)units) < 1e-12f;
            for (int k = 0; vanished && k < units; k++)
                row[k] = k == unit ? 0 : -1;
            ps_scale_to_unit(row, units, PS_NORMALISE_L2);
        }
    }
}

/* Uniform weights of variance 1 / fan-in, which carries a signal's size through tanh or batch
 * norm. */
void ps_convnet_init(ps_convnet *net, const ps_architecture *architecture, float *floats,
                     uint64_t seed)
{
    *net = (ps_convnet){*architecture, floats, floats + architecture->parameter_count};
    for (int i = 0; i < architecture->layer_count; i++) {
        const ps_layer *layer = &architecture->layers[i];
        ps_random random = ps_random_stream(seed, (uint64_t)i);
        const float gain = layer->kind == PS_LAYER_SCALE ? layer->factor : 1;
        for (int k = 0; layer->owner == i && k < layer->weight_count; k++)
            floats[layer->weights + k] =
                ps_layer_is_linear(layer)
                    ? ps_random_within(&random, sqrtf(3 / (float)ps_layer_fan_in(layer)))
                    : gain;
        for (int c = 0; layer->kind == PS_LAYER_BATCHNORM && c < layer->in.channels; c++)
            net->statistics[layer->statistics + layer->in.channels + c] = 1;
    }
    ps_convnet_constrain(net);
}

int ps_convnet_create(ps_convnet **out, const ps_network_config *config, uint64_t seed,
                      ps_error *error)
{
    ps_architecture architecture;
    PS_TRY(ps_architecture_parse(&architecture, config, error));
    float *floats;
    ps_convnet *net = ps_alloc_with_floats(sizeof *net, ps_convnet_floats(&architecture), &floats);
    if (!net)
        return PS_NO_MEMORY(error);
    ps_convnet_init(net, &architecture, floats, seed);
    *out = net;
    return PS_OK;
}

typedef struct {
    ps_tensor_spec spec;
    float *values;
    /* The file has [outputs][channels][pixels], and memory [outputs][pixels][channels]. */
    int outputs, channels, pixels;
} stored_array;

static stored_array stored_vector(const char *name, int index, float *values, int count)
{
    return (stored_array){{name, index, PS_F32, 1, {count}}, values, count, 1, 1};
}

static int arrays_of(const ps_convnet *net, int index, stored_array arrays[4])
{
    const ps_layer *layer = &net->architecture.layers[index];
    const int in = layer->in.channels, out = layer->out.channels;
    int count = 0;
    if (layer->weight_count && layer->owner == index)
        arrays[count++] =
            stored_vector("layers.%d.weight", index, net->parameters + layer->weights, out);
    if (count && ps_layer_is_linear(layer)) {
        const bool dense = layer->kind == PS_LAYER_DENSE;
        arrays->spec.rank = dense ? 2 : 4;
        arrays->spec.shape[1] = dense ? ps_layer_fan_in(layer) : in;
        arrays->spec.shape[2] = arrays->spec.shape[3] = layer->size;
        arrays->channels = in;
        arrays->pixels = layer->size * layer->size;
    }
    if (layer->bias_count && layer->owner == index)
        arrays[count++] =
            stored_vector("layers.%d.bias", index, net->parameters + layer->biases, out);
    if (layer->kind == PS_LAYER_BATCHNORM) {
        float *means = net->statistics + layer->statistics;
        arrays[count++] = stored_vector("layers.%d.running_mean", index, means, out);
        arrays[count++] = stored_vector("layers.%d.running_var", index, means + out, out);
    }
    return count;
}

/* Transposes each of `count` matrices of floats, which need not be aligned. */
static void transpose(void *to, const void *from, int count, int rows, int columns)
{
    for (size_t start = 0; count--; start += (size_t)rows * columns)
        for (size_t r = 0; r < (size_t)rows; r++)
            for (size_t c = 0; c < (size_t)columns; c++)
                memcpy((char *)to + (start + c * rows + r) * sizeof(float),
                       (const char *)from + (start + r * columns + c) * sizeof(float),
                       sizeof(float));
}

/* The result borrows `name`. */
static ps_tensor_spec prefixed(ps_tensor_spec spec, const char *prefix, char name[NAME_SIZE])
{
    (void)snprintf(name, NAME_SIZE, "%s%s", prefix, spec.name);
    spec.name = name;
    return spec;
}

void ps_convnet_put_tensors(const ps_convnet *net, const char *prefix, ps_tensors *tensors)
{
    char name[NAME_SIZE];
    for (int i = 0; i < net->architecture.layer_count; i++) {
        stored_array arrays[4];
        const int count = arrays_of(net, i, arrays);
        for (const stored_array *array = arrays; array < arrays + count; array++) {
            void *stored = ps_tensors_put_new(tensors, prefixed(array->spec, prefix, name));
            if (stored)
                transpose(stored, array->values, array->outputs, array->pixels, array->channels);
        }
    }
}

static int restore_layer(ps_convnet *net, int index, const char *prefix, const ps_tensors *tensors,
                         ps_error *error)
{
    char name[NAME_SIZE];
    stored_array arrays[4];
    const int count = arrays_of(net, index, arrays);
    for (const stored_array *array = arrays; array < arrays + count; array++) {
        const uint8_t *stored;
        PS_TRY(ps_tensors_view(tensors, prefixed(array->spec, prefix, name), &stored, error));
        transpose(array->values, stored, array->outputs, array->channels, array->pixels);
    }
    const ps_layer *layer = &net->architecture.layers[index];
    for (int c = 0; layer->kind == PS_LAYER_BATCHNORM && c < layer->in.channels; c++)
        if (net->statistics[layer->statistics + layer->in.channels + c] < 0)
            return PS_FAIL(error, "layer %d has a negative variance", index);
    return PS_OK;
}

int ps_convnet_get_tensors(ps_convnet *net, const char *prefix, const ps_tensors *tensors,
                           ps_error *error)
{
    for (int i = 0; i < net->architecture.layer_count; i++)
        PS_TRY(restore_layer(net, i, prefix, tensors, error));
    return PS_OK;
}

void ps_batchnorm_fold(const ps_convnet *net, const ps_layer *layer, int channel, float *gain,
                       float *offset)
{
    const float *statistics = net->statistics + layer->statistics + channel;
    *gain = 1 / sqrtf(statistics[layer->in.channels] + PS_BATCHNORM_EPSILON);
    if (layer->weight_count)
        *gain *= net->parameters[layer->weights + channel];
    *offset =
        (layer->bias_count ? net->parameters[layer->biases + channel] : 0) - *gain * *statistics;
}
