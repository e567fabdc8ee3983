/* A network's layers and shapes, read from text such as "conv 16 size=3 pad=1, relu, dense 32".
 *
 * Feature maps are square and stored channel last: [y][x][channel]. They are numbered: map 0 is the
 * input, and map i + 1 the output of layer i. A layer reads one or two earlier maps, so the layers
 * run in the order of the list. docs/thesis/networks.md has the syntax. */
#pragma once

#include "core/settings.h"
#include "descriptors/distance.h"

enum { PS_OUTPUT_POINT, PS_OUTPUT_GAUSSIAN };

typedef struct {
    int input, output;
    char layers[PS_TEXT_SIZE];
} ps_network_config;

enum { PS_MAX_LAYERS = 128, PS_MAX_DIMENSION = PS_MAX_UNITS };

typedef enum {
    PS_LAYER_CONV,
    PS_LAYER_DENSE, /* a convolution as large as its input */
    PS_LAYER_BATCHNORM,
    PS_LAYER_RELU,
    PS_LAYER_TANH,
    PS_LAYER_SIGMOID,
    PS_LAYER_ABS,
    PS_LAYER_MAXOUT,
    PS_LAYER_LWTA,
    PS_LAYER_MAXPOOL,
    PS_LAYER_AVGPOOL,
    PS_LAYER_STOCHPOOL,
    PS_LAYER_DROPOUT,
    PS_LAYER_UNIT,
    PS_LAYER_ADD, /* these four read two maps */
    PS_LAYER_SUBTRACT,
    PS_LAYER_MULTIPLY,
    PS_LAYER_CONCAT,
    PS_LAYER_SCALE,
    PS_LAYER_UPSAMPLE,
    PS_LAYER_BLUR,
    PS_LAYER_RESHAPE,
    PS_LAYER_SLICE,
    PS_LAYER_INHIBIT, /* a 1x1 convolution, whose weights ps_convnet_constrain limits */
} ps_layer_kind;

typedef struct {
    int side, channels;
} ps_shape;

typedef struct {
    ps_layer_kind kind;
    ps_shape in, out;
    int size, stride, pad; /* of a convolution or a pooling window */
    int group;             /* channels that compete in maxout and lwta */
    int first;             /* channel of a slice */
    float drop, factor;
    bool perforated, bilinear;
    int from, other;       /* the maps that it reads; the same one twice unless it joins two */
    int owner;             /* the first layer that has these weights, which may be itself */
    bool feeds_next;       /* only the next layer needs its output, so the two may be folded */
    int text, text_length; /* its place in config.layers */
    /* Where its part of the network's parameters and statistics starts, and how many it has. A
     * convolution's weights are [out][y][x][in]. Batch norm's, if `affine`, are its gains, and
     * its statistics are the means and then the variances. */
    int weights, weight_count, biases, bias_count, statistics;
} ps_layer;

typedef struct {
    ps_network_config config;
    ps_layer layers[PS_MAX_LAYERS];
    int layer_count, parameter_count, statistic_count;
    /* The first `depth` layers give the `dimension` outputs. Any more are a decoder, which
     * reconstructs the input from those in training. */
    int depth, dimension;
    int last_reader[PS_MAX_LAYERS + 1]; /* of each map; layer_count for the last, and for a head */
    bool graph;      /* it is more than a chain of the layers up to PS_LAYER_UNIT, with no names */
    int largest_map; /* floats, padding included */
    int64_t multiply_adds;
} ps_architecture;

/* A network that describes a patch. */
int ps_architecture_parse(ps_architecture *architecture, const ps_network_config *config,
                          ps_error *error);

/* A network from any map to any map. `key` is the setting that `layers` came from. */
int ps_architecture_parse_graph(ps_architecture *architecture, const char *layers, ps_shape input,
                                const char *key, ps_error *error);

/* A network with several outputs, its heads: the maps of these names, whose numbers it gives in
 * `maps`. No layer may read one. The list of names ends with NULL. */
int ps_architecture_parse_heads(ps_architecture *architecture, const char *layers, ps_shape input,
                                const char *key, const char *const *heads, int *maps,
                                ps_error *error);

/* Gives each map the number of a buffer, which no other map has until its last reader has run, and
 * returns how many there are. Layer i runs as one with the `lengths[i]` - 1 after it, if there are
 * lengths. */
int ps_architecture_buffers(const ps_architecture *architecture, const int *lengths,
                            int buffers[PS_MAX_LAYERS + 1]);

const char *ps_layer_name(ps_layer_kind kind);

static inline int ps_shape_size(ps_shape shape)
{
    return shape.side * shape.side * shape.channels;
}

static inline bool ps_layer_is_linear(const ps_layer *layer)
{
    return layer->kind == PS_LAYER_CONV || layer->kind == PS_LAYER_DENSE ||
           layer->kind == PS_LAYER_INHIBIT;
}

static inline bool ps_layer_joins(const ps_layer *layer)
{
    return layer->kind >= PS_LAYER_ADD && layer->kind <= PS_LAYER_CONCAT;
}

static inline ps_shape ps_map_shape(const ps_architecture *architecture, int map)
{
    return map ? architecture->layers[map - 1].out : architecture->layers[0].in;
}

static inline ps_shape ps_architecture_output(const ps_architecture *architecture)
{
    return ps_map_shape(architecture, architecture->depth);
}

/* The inputs to one output of a convolution. */
static inline int ps_layer_fan_in(const ps_layer *layer)
{
    return layer->size * layer->size * layer->in.channels;
}

static inline ps_shape ps_layer_padded_input(const ps_layer *layer)
{
    return (ps_shape){layer->in.side + 2 * layer->pad, layer->in.channels};
}
