/* The convnet as a kind of model, and the Hobbesian network, which is a convnet with a decoder. */
#include <inttypes.h>
#include <string.h>

#include "descriptors/convnet/inference.h"
#include "descriptors/convnet/packing.h"

enum { GRAPH_FORMAT_VERSION = 3 };

/* Refuses a decoder in a convnet, and a Hobbesian network without one that fits its input. */
static int check_decoder(const ps_convnet *net, const ps_model_kind *kind, ps_error *error)
{
    const ps_architecture *a = &net->architecture;
    const bool decodes = a->depth < a->layer_count;
    if (kind == &ps_convnet_kind)
        return decodes ? PS_REFUSE(error, "network.layers goes on after `descriptor`, as only "
                                          "those of `random-hobbesian` may")
                       : PS_OK;
    const int pixels = ps_shape_size(a->layers->in);
    if (!decodes || ps_shape_size(ps_map_shape(a, a->layer_count)) != pixels)
        return PS_REFUSE(error,
                         "a Hobbesian network needs a layer named `descriptor`, and after it "
                         "layers that end in its input's %d values; see the preset hobbesian",
                         pixels);
    return PS_OK;
}

int ps_convnet_create_model(ps_model **model, const ps_model_kind *kind,
                            const ps_network_config *config, uint64_t seed, ps_error *error)
{
    ps_convnet *net;
    PS_TRY(ps_convnet_create(&net, config, seed, error));
    const int status = check_decoder(net, kind, error);
    if (status)
        free(net);
    return status ? status : ps_model_create(model, kind, net, error);
}

static void store(const void *weights, ps_tensors *tensors)
{
    const ps_convnet *net = weights;
    if (net->architecture.graph)
        ps_tensors_put_integer(tensors, "format_version", GRAPH_FORMAT_VERSION);
    ps_tensors_put_integer(tensors, "input", net->architecture.config.input);
    if (net->architecture.config.output == PS_OUTPUT_GAUSSIAN)
        ps_tensors_put_text(tensors, "output", "gaussian");
    ps_tensors_put_text(tensors, "layers", net->architecture.config.layers);
    ps_convnet_put_tensors(net, "", tensors);
}

static int restore(void **weights, const ps_model_kind *kind, const ps_tensors *tensors,
                   ps_error *error)
{
    int64_t input;
    PS_TRY(ps_tensors_integer(tensors, "input", 8, 64, &input, error));
    ps_network_config config = {.input = (int)input};
    const char *output = ps_tensors_text(tensors, "output");
    if (output && strcmp(output, "gaussian") != 0)
        return PS_FAIL(error, "outputs of kind '%s' need a newer patchstream", output);
    config.output = output ? PS_OUTPUT_GAUSSIAN : PS_OUTPUT_POINT;
    PS_TRY(ps_tensors_copy_text(tensors, "layers", config.layers, PS_TEXT_SIZE, error));
    ps_convnet *net;
    if (ps_convnet_create(&net, &config, 0, error))
        return PS_FAILED;
    *weights = net;
    if (check_decoder(net, kind, error))
        return PS_FAILED;
    return ps_convnet_get_tensors(net, "", tensors, error);
}

static int restore_convnet(void **weights, const ps_tensors *tensors, ps_error *error)
{
    return restore(weights, &ps_convnet_kind, tensors, error);
}

static int restore_hobbesian(void **weights, const ps_tensors *tensors, ps_error *error)
{
    return restore(weights, &ps_hobbesian_kind, tensors, error);
}

static bool same_shape(const void *weights, const void *other)
{
    const ps_convnet *a = weights, *b = other;
    return !strcmp(a->architecture.config.layers, b->architecture.config.layers) &&
           a->architecture.config.output == b->architecture.config.output;
}

static void assign(void *weights, const void *other)
{
    const ps_convnet *to = weights, *from = other;
    memcpy(to->parameters, from->parameters,
           sizeof(float) * ps_convnet_floats(&from->architecture));
}

static void summarise(const void *weights, ps_bytes *output)
{
    const ps_convnet *net = weights;
    const ps_architecture *architecture = &net->architecture;
    ps_bytes_printf(output, "parameters     %d\nmultiply-adds  %" PRId64 "\nruns in 8 bits %s\n",
                    architecture->parameter_count, architecture->multiply_adds,
                    ps_convnet_fits_bytes(net) ? "yes" : "no");
    for (int i = 0; i < architecture->layer_count; i++) {
        const ps_layer *layer = &architecture->layers[i];
        ps_bytes_printf(output, "layer %-8d %-32.*s %dx%dx%d\n", i, layer->text_length,
                        architecture->config.layers + layer->text, layer->out.side, layer->out.side,
                        layer->out.channels);
    }
}

static ps_model_io io(const void *weights)
{
    const ps_convnet *net = weights;
    return (ps_model_io){net->architecture.config.input, ps_convnet_output_type(net)};
}

static int open_state(void **state, const void *weights, ps_arithmetic arithmetic, ps_error *error)
{
    ps_inference *inference;
    PS_TRY(ps_inference_create(&inference, weights, arithmetic.isa,
                               arithmetic.precision == PS_PRECISION_INT8, error));
    *state = inference;
    return PS_OK;
}

static void describe(void *state, const uint8_t *patches, int count, float *outputs)
{
    ps_inference_run(state, patches, count, outputs);
}

static void close_state(void *state)
{
    ps_inference_destroy(state);
}

const ps_model_kind ps_convnet_kind = {
    .name = "convnet",
    .takes_code = true,
    .io = io,
    .open = open_state,
    .describe = describe,
    .close = close_state,
    .restore = restore_convnet,
    .store = store,
    .same_shape = same_shape,
    .assign = assign,
    .summarise = summarise,
};

const ps_model_kind ps_hobbesian_kind = {
    .name = "hobbesian",
    .takes_code = true,
    .io = io,
    .open = open_state,
    .describe = describe,
    .close = close_state,
    .restore = restore_hobbesian,
    .store = store,
    .same_shape = same_shape,
    .assign = assign,
    .summarise = summarise,
};
