/* The graph keeps to what OpenCV 4.6 runs, whose broadcasting is not to be relied on. So a sum over
 * a map is a convolution as large as the map, and it is spread out again by a transposed one. */
#include "descriptors/convnet/convnet.h"

#include <stdio.h>
#include <string.h>

#include "descriptors/convnet/layers.h"
#include "descriptors/convnet/packing.h"
#include "descriptors/normalise.h"

enum { IR_VERSION = 7, OPSET = 13, FLOAT = 1, INT = 2, INT64 = 7, INTS = 7 };

/* Writing protocol buffers. ONNX needs so little of them that a library would outweigh it. */
static void proto_varint(ps_bytes *out, uint64_t value)
{
    do
        ps_bytes_append(out, &(uint8_t){(uint8_t)((value & 127) | (value > 127 ? 128 : 0))}, 1);
    while (value >>= 7);
}

static void proto_integer(ps_bytes *out, int field, int64_t value)
{
    proto_varint(out, (uint64_t)field << 3);
    proto_varint(out, (uint64_t)value);
}

static void proto_data(ps_bytes *out, int field, const void *data, size_t size)
{
    proto_varint(out, (uint64_t)field << 3 | 2);
    proto_varint(out, size);
    ps_bytes_append(out, data, size);
}

static void proto_text(ps_bytes *out, int field, const char *text)
{
    proto_data(out, field, text, strlen(text));
}

/* Releases the part. */
static void proto_message(ps_bytes *out, int field, ps_bytes *part)
{
    proto_data(out, field, part->data, part->size);
    out->failed |= part->failed;
    ps_bytes_free(part);
}

typedef struct {
    char text[16];
} name;

typedef struct {
    ps_bytes nodes, tensors;
    ps_bytes attributes; /* of the next node */
    ps_bytes values;     /* of the next tensor */
    int names;
} graph;

static name new_name(graph *g)
{
    name made;
    (void)snprintf(made.text, sizeof made.text, "t%d", g->names++);
    return made;
}

static void add_floats(graph *g, float value, int count)
{
    while (count--)
        ps_bytes_append(&g->values, &value, sizeof value);
}

static name tensor(graph *g, int type, const int *shape, int rank)
{
    const name made = new_name(g);
    ps_bytes part = {0};
    for (int i = 0; i < rank; i++)
        proto_integer(&part, 1, shape[i]);
    proto_integer(&part, 2, type);
    proto_text(&part, 8, made.text);
    proto_message(&part, 9, &g->values);
    proto_message(&g->tensors, 5, &part);
    return made;
}

static name filled(graph *g, float value, const int shape[4])
{
    add_floats(g, value, shape[0] * shape[1] * shape[2] * shape[3]);
    return tensor(g, FLOAT, shape, 4);
}

static name vector(graph *g, float value, int count)
{
    add_floats(g, value, count);
    return tensor(g, FLOAT, &count, 1);
}

static void add_attribute(graph *g, const char *key, const int *values, int count)
{
    ps_bytes part = {0};
    proto_text(&part, 1, key);
    for (int i = 0; i < count; i++)
        proto_integer(&part, 8, values[i]);
    proto_integer(&part, 20, INTS);
    proto_message(&g->attributes, 5, &part);
}

static void add_number(graph *g, const char *key, int value)
{
    ps_bytes part = {0};
    proto_text(&part, 1, key);
    proto_integer(&part, 3, value);
    proto_integer(&part, 20, INT);
    proto_message(&g->attributes, 5, &part);
}

static void add_window(graph *g, int height, int width, int down, int across, int pad)
{
    add_attribute(g, "kernel_shape", (int[]){height, width}, 2);
    add_attribute(g, "strides", (int[]){down, across}, 2);
    add_attribute(g, "pads", (int[]){pad, pad, pad, pad}, 4);
}

static name named_node(graph *g, const char *operation, const name *inputs, int count, name output)
{
    ps_bytes *part = &g->attributes;
    for (int i = 0; i < count; i++)
        proto_text(part, 1, inputs[i].text);
    proto_text(part, 2, output.text);
    proto_text(part, 4, operation);
    proto_message(&g->nodes, 1, part);
    return output;
}

static name node(graph *g, const char *operation, const name *inputs, int count)
{
    return named_node(g, operation, inputs, count, new_name(g));
}

static name unary(graph *g, const char *operation, name x)
{
    return node(g, operation, &x, 1);
}

static name binary(graph *g, const char *operation, name a, name b)
{
    return node(g, operation, (name[]){a, b}, 2);
}

/* weight sum(x) + bias, as a map of one value. */
static name total(graph *g, name x, ps_shape shape, float weight, float bias)
{
    const name weights = filled(g, weight, (int[]){1, shape.channels, shape.side, shape.side}),
               biases = vector(g, bias, 1);
    add_window(g, shape.side, shape.side, 1, 1, 0);
    return node(g, "Conv", (name[]){x, weights, biases}, 3);
}

/* One value plus `bias`, all over a map. */
static name spread(graph *g, name x, ps_shape shape, float bias)
{
    const name weights = filled(g, 1, (int[]){1, shape.channels, shape.side, shape.side}),
               biases = vector(g, bias, shape.channels);
    add_window(g, shape.side, shape.side, 1, 1, 0);
    return node(g, "ConvTranspose", (name[]){x, weights, biases}, 3);
}

/* x / (sqrt(weight sum x^2 + inside) + outside). */
static name divide_by_length(graph *g, name x, ps_shape shape, float weight, float inside,
                             float outside)
{
    const name length = unary(g, "Sqrt", total(g, binary(g, "Mul", x, x), shape, weight, inside));
    return binary(g, "Div", x, spread(g, length, shape, outside));
}

/* Batch norm too is one of these, with a window of one pixel. */
static name convolve(graph *g, name x, const ps_convnet *net, const ps_layer *layer)
{
    const bool norm = layer->kind == PS_LAYER_BATCHNORM;
    const bool folds = !norm &&
                       layer + 1 < net->architecture.layers + net->architecture.layer_count &&
                       layer[1].kind == PS_LAYER_BATCHNORM;
    const int size = norm ? 1 : layer->size, area = size * size, in = layer->in.channels,
              out = layer->out.channels;
    float biases[PS_MAX_DIMENSION];
    for (int c = 0; c < out; c++) {
        float gain = 1;
        biases[c] = !norm && layer->bias_count ? net->parameters[layer->biases + c] : 0;
        if (norm || folds)
            ps_batchnorm_fold(net, layer + folds, c, &gain, &biases[c]);
        for (int k = 0; k < in * area; k++)
            add_floats(
                g,
                gain *
                    (norm
                         ? (float)(k == c)
                         : net->parameters[layer->weights + (c * area + k % area) * in + k / area]),
                1);
    }
    const name weights = tensor(g, FLOAT, (int[]){out, in, size, size}, 4);
    ps_bytes_append(&g->values, biases, out * sizeof *biases);
    const name offsets = tensor(g, FLOAT, &out, 1);
    add_window(g, size, size, norm ? 1 : layer->stride, norm ? 1 : layer->stride, layer->pad);
    return node(g, "Conv", (name[]){x, weights, offsets}, 3);
}

static name pool(graph *g, const char *operation, name x, const ps_layer *layer)
{
    add_window(g, layer->size, layer->size, layer->stride, layer->stride, 0);
    return unary(g, operation, x);
}

static name reshape(graph *g, name x, int channels, int height, int width)
{
    ps_bytes_append(&g->values, (int64_t[]){-1, channels, height, width}, 4 * sizeof(int64_t));
    return binary(g, "Reshape", x, tensor(g, INT64, (int[]){4}, 1));
}

static name maxout(graph *g, name x, const ps_layer *layer)
{
    x = reshape(g, x, layer->out.channels, layer->group, layer->in.side * layer->in.side);
    add_window(g, layer->group, 1, 1, 1, 0);
    return reshape(g, unary(g, "MaxPool", x), layer->out.channels, layer->out.side,
                   layer->out.side);
}

static name add_layer(graph *g, name x, const ps_convnet *net, const ps_layer *layer)
{
    switch (layer->kind) {
    case PS_LAYER_RELU:
        return unary(g, "Relu", x);
    case PS_LAYER_TANH:
        return unary(g, "Tanh", x);
    case PS_LAYER_SIGMOID:
        return unary(g, "Sigmoid", x);
    case PS_LAYER_ABS:
        return unary(g, "Abs", x);
    case PS_LAYER_MAXOUT:
        return maxout(g, x, layer);
    case PS_LAYER_MAXPOOL:
        return pool(g, "MaxPool", x, layer);
    case PS_LAYER_AVGPOOL:
        return pool(g, "AveragePool", x, layer);
    case PS_LAYER_STOCHPOOL: {
        const name chances = unary(g, "Exp", x);
        const name weighted = pool(g, "AveragePool", binary(g, "Mul", x, chances), layer);
        return binary(g, "Div", weighted, pool(g, "AveragePool", chances, layer));
    }
    case PS_LAYER_DROPOUT:
        return x;
    case PS_LAYER_UNIT:
        return divide_by_length(g, x, layer->in, 1, PS_UNIT_EPSILON, 0);
    case PS_LAYER_BATCHNORM:
        return layer > net->architecture.layers && ps_layer_is_linear(layer - 1)
                   ? x
                   : convolve(g, x, net, layer);
    default:
        return convolve(g, x, net, layer);
    }
}

/* Its first dimension is the batch. One of 0 may have any size. */
static void put_port(ps_bytes *out, int field, const char *port, const int *shape, int rank)
{
    ps_bytes dimensions = {0}, array = {0}, type = {0}, part = {0};
    for (int i = 0; i <= rank; i++) {
        if (i && shape[i - 1])
            proto_integer(&part, 1, shape[i - 1]);
        else if (!i)
            proto_text(&part, 2, "N");
        proto_message(&dimensions, 1, &part);
    }
    proto_integer(&array, 1, FLOAT);
    proto_message(&array, 2, &dimensions);
    proto_message(&type, 1, &array);
    proto_text(&part, 1, port);
    proto_message(&part, 2, &type);
    proto_message(out, field, &part);
}

static int finish(graph *g, ps_bytes *file, ps_error *error)
{
    proto_text(&g->nodes, 2, "patchstream");
    ps_bytes_append(&g->nodes, g->tensors.data, g->tensors.size);
    g->nodes.failed |= g->tensors.failed;
    ps_bytes_free(&g->tensors);
    proto_integer(file, 1, IR_VERSION);
    proto_text(file, 2, "patchstream");
    proto_text(file, 3, PS_VERSION);
    proto_message(file, 7, &g->nodes);
    ps_bytes opset = {0};
    proto_integer(&opset, 2, OPSET);
    proto_message(file, 8, &opset);
    return ps_bytes_status(file, error);
}

int ps_convnet_to_onnx(const ps_convnet *net, ps_bytes *file, ps_error *error)
{
    const ps_architecture *architecture = &net->architecture;
    const ps_layer *layers = architecture->layers, *end = layers + architecture->layer_count;
    if (architecture->graph)
        return PS_FAIL(error,
                       "this network is a graph, and only a chain of layers can be exported");
    for (const ps_layer *layer = layers; layer < end; layer++)
        if (layer->kind == PS_LAYER_LWTA)
            return PS_FAIL(error, "a network with an lwta layer cannot be exported");
    const ps_shape patch = layers->in;
    const float share = 1 / (float)ps_shape_size(patch);
    const name input = {"patches"};
    graph g = {0};
    name x = binary(&g, "Add", input, spread(&g, total(&g, input, patch, -share, 0), patch, 0));
    x = divide_by_length(&g, x, patch, share, 0, PS_DEVIATION_FLOOR);
    for (const ps_layer *layer = layers; layer < end; layer++)
        x = add_layer(&g, x, net, layer);
    named_node(&g, "Flatten", &x, 1, (name){"descriptors"});

    put_port(&g.nodes, 11, "patches", (int[]){1, patch.side, patch.side}, 3);
    put_port(&g.nodes, 12, "descriptors", &architecture->dimension, 1);
    return finish(&g, file, error);
}

/* gain x + bias, or if `summed`, with the sum of x over the channels in place of x. */
static name pointwise(graph *g, name x, int channels, bool summed, float gain, float bias)
{
    for (int i = 0; i < channels * channels; i++)
        add_floats(g, summed || i % (channels + 1) == 0 ? gain : 0, 1);
    const name weights = tensor(g, FLOAT, (int[]){channels, channels, 1, 1}, 4),
               biases = vector(g, bias, channels);
    add_window(g, 1, 1, 1, 1, 0);
    return node(g, "Conv", (name[]){x, weights, biases}, 3);
}

static name interpolate(graph *g, name x, int channels)
{
    static const float taps[4] = {0.5f, 1, 0.5f, 0};
    for (int i = 0; i < 16 * channels; i++)
        add_floats(g, taps[i / 4 % 4] * taps[i % 4], 1);
    const name weights = tensor(g, FLOAT, (int[]){channels, 1, 4, 4}, 4),
               biases = vector(g, 0, channels);
    add_window(g, 4, 4, 2, 2, 1);
    add_number(g, "group", channels);
    return node(g, "ConvTranspose", (name[]){x, weights, biases}, 3);
}

int ps_convnet_heads_to_onnx(const ps_convnet *net, const char *const *heads, const int *head_maps,
                             ps_bytes *file, ps_error *error)
{
    const ps_architecture *architecture = &net->architecture;
    const int colours = architecture->layers->in.channels;
    graph g = {0};
    name maps[PS_MAX_LAYERS + 1];
    maps[0] = pointwise(&g, (name){"picture"}, colours, false, 1 / PS_INPUT_GAIN,
                        -PS_INPUT_ZERO / PS_INPUT_GAIN);
    put_port(&g.nodes, 11, "picture", (int[]){colours, 0, 0}, 3);
    for (int i = 0; i < architecture->layer_count; i++) {
        const ps_layer *layer = &architecture->layers[i];
        if (layer->kind == PS_LAYER_CONCAT) {
            add_number(&g, "axis", 1);
            maps[i + 1] = binary(&g, "Concat", maps[layer->from], maps[layer->other]);
        } else {
            maps[i + 1] = layer->bilinear ? interpolate(&g, maps[layer->from], layer->in.channels)
                                          : add_layer(&g, maps[layer->from], net, layer);
        }
    }
    for (int i = 0; heads[i]; i++) {
        const int channels = ps_map_shape(architecture, head_maps[i]).channels;
        const name x = maps[head_maps[i]], square = pointwise(&g, binary(&g, "Mul", x, x), channels,
                                                              true, 1, PS_UNIT_EPSILON);
        name output;
        (void)snprintf(output.text, sizeof output.text, "%s", heads[i]);
        named_node(&g, "Div", (name[]){x, unary(&g, "Sqrt", square)}, 2, output);
        put_port(&g.nodes, 12, heads[i], (int[]){channels, 0, 0}, 3);
    }
    return finish(&g, file, error);
}
