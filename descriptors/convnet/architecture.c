#include "descriptors/convnet/architecture.h"

#include <stdio.h>
#include <string.h>

#include "core/basics.h"
#include "descriptors/normalise.h"

enum { MAX_PARAMETERS = 1 << 24, MAX_MAP = 1 << 20, MAX_ALL_MAPS = 1 << 26 };
enum { MAX_WINDOW = 64, MAX_NAME = 31 };

static const char *const names[] = {
    "conv",     "dense",   "batchnorm", "relu",      "tanh",    "sigmoid", "abs",   "maxout",
    "lwta",     "maxpool", "avgpool",   "stochpool", "dropout", "unit",    "add",   "subtract",
    "multiply", "concat",  "scale",     "upsample",  "blur",    "reshape", "slice", "inhibit"};

typedef struct {
    ps_architecture *net;
    ps_shape input;
    const char *const *heads; /* or NULL */
    int *head_maps;
    char names[PS_MAX_LAYERS + 1][MAX_NAME + 1]; /* of each map, or empty */
    /* Within a repeat: the rounds still to come, where its text and its layers start, and how many
     * layers a round has, which is 0 during the first. */
    bool repeating;
    int rounds, round_text, first_layer, round_length;
} parser;

const char *ps_layer_name(ps_layer_kind kind)
{
    return names[kind];
}

static bool is_pooling(const ps_layer *layer)
{
    return layer->kind >= PS_LAYER_MAXPOOL && layer->kind <= PS_LAYER_STOCHPOOL;
}

static int take_count(const char *word, int low, int high, int *count, ps_error *error)
{
    long long value;
    if (!word || !ps_parse_integer(word, low, high, &value))
        return PS_REFUSE(error, "expected a whole number from %d to %d", low, high);
    *count = (int)value;
    return PS_OK;
}

/* The latest map of that name, or -1. */
static int map_named(const parser *p, const char *name)
{
    int map = p->net->layer_count;
    while (map >= 0 && (!*name || strcasecmp(p->names[map], name) != 0))
        map--;
    return map;
}

static int take_map(const parser *p, const char *name, int *map, ps_error *error)
{
    if (!name)
        return PS_REFUSE(error, "expected the name of an earlier layer");
    if ((*map = map_named(p, name)) < 0)
        return PS_REFUSE(error, "no earlier layer is named '%s'", name);
    return PS_OK;
}

static int take_real(const char *word, double low, double high, const char *what, float *real,
                     ps_error *error)
{
    double value;
    if (!word || !ps_parse_real(word, low, high, &value))
        return PS_REFUSE(error, "expected a %s from %g to %g", what, low, high);
    *real = (float)value;
    return PS_OK;
}

static char *next_word(char **rest)
{
    return strtok_r(NULL, " \t", rest);
}

/* The word that follows some layers' kinds. */
static int take_argument(const parser *p, ps_layer *layer, char **rest, ps_error *error)
{
    if (ps_layer_joins(layer))
        return take_map(p, next_word(rest), &layer->other, error);
    if (is_pooling(layer) || layer->kind == PS_LAYER_UPSAMPLE || layer->kind == PS_LAYER_RESHAPE)
        return take_count(next_word(rest), 1, MAX_WINDOW, &layer->size, error);
    switch (layer->kind) {
    case PS_LAYER_CONV:
    case PS_LAYER_DENSE:
    case PS_LAYER_SLICE:
        return take_count(next_word(rest), 1, PS_MAX_DIMENSION, &layer->out.channels, error);
    case PS_LAYER_MAXOUT:
    case PS_LAYER_LWTA:
        return take_count(next_word(rest), 2, 64, &layer->group, error);
    case PS_LAYER_DROPOUT:
        return take_real(next_word(rest), 0, 0.95, "probability", &layer->drop, error);
    case PS_LAYER_SCALE:
        return take_real(next_word(rest), -1000, 1000, "factor", &layer->factor, error);
    default:
        return PS_OK;
    }
}

/* Sets `*learned` if the layer is to have weights that its kind may go without. */
static int take_option(const parser *p, ps_layer *layer, const char *word, bool *learned,
                       ps_error *error)
{
    const bool conv = layer->kind == PS_LAYER_CONV;
    if (conv && !strncasecmp(word, "size=", 5))
        return take_count(word + 5, 1, MAX_WINDOW, &layer->size, error);
    if (conv && !strncasecmp(word, "pad=", 4))
        return take_count(word + 4, 0, 16, &layer->pad, error);
    if ((conv || is_pooling(layer)) && !strncasecmp(word, "stride=", 7))
        return take_count(word + 7, 1, MAX_WINDOW, &layer->stride, error);
    if (layer->kind == PS_LAYER_SLICE && !strncasecmp(word, "first=", 6))
        return take_count(word + 6, 0, PS_MAX_DIMENSION, &layer->first, error);
    if (!strncasecmp(word, "from=", 5)) {
        p->net->graph = true;
        return take_map(p, word + 5, &layer->from, error);
    }
    if (!strncasecmp(word, "share=", 6)) {
        int map;
        PS_TRY(take_map(p, word + 6, &map, error));
        if (!map || !p->net->layers[map - 1].weight_count)
            return PS_REFUSE(error, "'%s' has no weights to share", word + 6);
        layer->owner = p->net->layers[map - 1].owner;
    } else if (layer->kind == PS_LAYER_UPSAMPLE && !strcasecmp(word, "perforated")) {
        layer->perforated = true;
    } else if (layer->kind == PS_LAYER_UPSAMPLE && !strcasecmp(word, "bilinear")) {
        if (layer->size != 2)
            return PS_REFUSE(error, "a bilinear upsampling can only double its input");
        layer->bilinear = true;
    } else if ((layer->kind == PS_LAYER_BATCHNORM && !strcasecmp(word, "affine")) ||
               (layer->kind == PS_LAYER_SCALE && !strcasecmp(word, "learned"))) {
        *learned = true;
    } else {
        return PS_REFUSE(error, "'%s' is not an option of %s", word, names[layer->kind]);
    }
    return PS_OK;
}

static int check_map(int side, int channels, ps_error *error)
{
    if (channels > PS_MAX_DIMENSION)
        return PS_REFUSE(error, "it passes the limit of %d channels", PS_MAX_DIMENSION);
    if ((int64_t)side * side * channels > MAX_MAP)
        return PS_REFUSE(error, "its feature maps pass the limit of %d values", MAX_MAP);
    return PS_OK;
}

/* Of a convolution or a pooling. */
static int shape_windows(ps_layer *layer, ps_error *error)
{
    if (layer->kind == PS_LAYER_DENSE)
        layer->size = layer->in.side;
    if (layer->kind == PS_LAYER_INHIBIT)
        layer->size = 1;
    if (!layer->size)
        return PS_REFUSE(error, "size= is missing");
    if (!layer->stride)
        layer->stride = is_pooling(layer) ? layer->size : 1;
    const int side = ps_layer_padded_input(layer).side;
    if (layer->size > side)
        return PS_REFUSE(error, "a window of %d does not fit its %dx%d input", layer->size, side,
                         side);
    layer->out.side = (side - layer->size) / layer->stride + 1;
    PS_TRY(check_map(side, PS_MAX(layer->in.channels, layer->out.channels), error));
    if (ps_layer_is_linear(layer)) {
        if ((int64_t)ps_layer_fan_in(layer) * layer->out.channels > MAX_PARAMETERS)
            return PS_REFUSE(error, "it passes the limit of %d parameters", MAX_PARAMETERS);
        layer->weight_count = ps_layer_fan_in(layer) * layer->out.channels;
        layer->bias_count = layer->kind == PS_LAYER_INHIBIT ? 0 : layer->out.channels;
    }
    return PS_OK;
}

static int shape_layer(ps_layer *layer, ps_shape other, ps_error *error)
{
    const ps_shape in = layer->in;
    layer->out = (ps_shape){in.side, layer->out.channels ? layer->out.channels : in.channels};
    if (ps_layer_is_linear(layer) || is_pooling(layer))
        return shape_windows(layer, error);
    if (layer->group && in.channels % layer->group)
        return PS_REFUSE(error, "%d channels do not divide into groups of %d", in.channels,
                         layer->group);
    if (layer->first + layer->out.channels > in.channels)
        return PS_REFUSE(error, "its input has only %d channels", in.channels);
    if (other.side != in.side || (other.channels != in.channels && layer->kind != PS_LAYER_CONCAT))
        return PS_REFUSE(error, "it cannot join maps of %dx%dx%d and %dx%dx%d", in.side, in.side,
                         in.channels, other.side, other.side, other.channels);
    if (layer->kind == PS_LAYER_MAXOUT && layer->group) {
        layer->out.channels /= layer->group;
    } else if (layer->kind == PS_LAYER_CONCAT) {
        layer->out.channels += other.channels;
    } else if (layer->kind == PS_LAYER_UPSAMPLE) {
        layer->out.side *= layer->size;
    } else if (layer->kind == PS_LAYER_RESHAPE && layer->size) {
        layer->out = (ps_shape){layer->size, ps_shape_size(in) / (layer->size * layer->size)};
        if (ps_shape_size(layer->out) != ps_shape_size(in))
            return PS_REFUSE(error, "%d values do not fill maps of %dx%d", ps_shape_size(in),
                             layer->size, layer->size);
    }
    return check_map(layer->out.side, layer->out.channels, error);
}

static int take_name(const char *text, char name[MAX_NAME + 1], ps_error *error)
{
    int end = 0;
    if (sscanf(text, " %31[A-Za-z0-9_] %n", name, &end) != 1 || text[end])
        return PS_REFUSE(error, "a name is 1 to %d letters, digits or underscores", MAX_NAME);
    return PS_OK;
}

/* Sets the next layer from "[NAME:] KIND [ARGUMENT] [OPTION]...", which it spoils. */
static int parse_layer(parser *p, char *text, ps_error *error)
{
    ps_architecture *net = p->net;
    const int index = net->layer_count;
    char *colon = strchr(text, ':'), *rest;
    if (colon) {
        *colon = 0;
        PS_TRY(take_name(text, p->names[index + 1], error));
    }
    const char *word = strtok_r(colon ? colon + 1 : text, " \t", &rest);
    int kind = 0;
    while (kind < PS_COUNT(names) && (!word || strcasecmp(word, names[kind]) != 0))
        kind++;
    if (kind == PS_COUNT(names))
        return PS_REFUSE(error, "there is no layer '%s'", word ? word : "");
    net->graph |= colon || kind > PS_LAYER_UNIT;
    ps_layer *layer = &net->layers[index];
    *layer = (ps_layer){.kind = (ps_layer_kind)kind,
                        .from = index,
                        .owner = p->round_length ? layer[-p->round_length].owner : index};
    bool learned = false;
    PS_TRY(take_argument(p, layer, &rest, error));
    while ((word = next_word(&rest)))
        PS_TRY(take_option(p, layer, word, &learned, error));
    if (!ps_layer_joins(layer))
        layer->other = layer->from;
    layer->in = index ? ps_map_shape(net, layer->from) : p->input;
    if (learned)
        layer->weight_count = layer->in.channels;
    if (learned && kind == PS_LAYER_BATCHNORM)
        layer->bias_count = layer->in.channels;
    PS_TRY(shape_layer(layer, ps_map_shape(net, layer->other), error));
    const ps_layer *owner = &net->layers[layer->owner];
    if (owner->weight_count != layer->weight_count ||
        (owner->weight_count && (owner->kind != layer->kind || owner->size != layer->size ||
                                 owner->in.channels != layer->in.channels)))
        return PS_REFUSE(error, "it cannot share the weights of layer %d, of another kind or shape",
                         layer->owner + 1);
    return PS_OK;
}

/* Reads the item of the list that is `length` characters at `start`. It may move `*next`, where the
 * item after it starts, back to the start of a repeat. */
static int parse_item(parser *p, int start, int length, int *next, ps_error *error)
{
    ps_architecture *net = p->net;
    char text[PS_TEXT_SIZE], *rest;
    (void)snprintf(text, sizeof text, "%.*s", length, net->config.layers + start);
    const char *word = strtok_r(text, " \t", &rest);
    if (word && !strcasecmp(word, "repeat")) {
        if (p->repeating)
            return PS_REFUSE(error, "one repeat cannot hold another");
        PS_TRY(take_count(next_word(&rest), 1, PS_MAX_LAYERS, &p->rounds, error));
        p->repeating = net->graph = true;
        p->round_text = *next;
        p->first_layer = net->layer_count;
    } else if (word && !strcasecmp(word, "end")) {
        if (!p->repeating)
            return PS_REFUSE(error, "this end has no repeat");
        if (!p->round_length)
            p->round_length = net->layer_count - p->first_layer;
        if ((p->repeating = --p->rounds))
            *next = p->round_text;
        else
            p->round_length = 0;
    } else {
        if (net->layer_count == PS_MAX_LAYERS)
            return PS_REFUSE(error, "a network cannot have more than %d layers", PS_MAX_LAYERS);
        (void)snprintf(text, sizeof text, "%.*s", length, net->config.layers + start);
        const int blanks = (int)strspn(text, " \t");
        PS_TRY(parse_layer(p, text, error));
        net->layers[net->layer_count].text = start + blanks;
        net->layers[net->layer_count++].text_length = length - blanks;
        return PS_OK;
    }
    return next_word(&rest) ? PS_REFUSE(error, "expected a comma after %s", word) : PS_OK;
}

static int parse_list(parser *p, const char *key, ps_error *error)
{
    const char *list = p->net->config.layers;
    strcpy(p->names[0], "input");
    for (int next = 0; list[next += (int)strspn(list + next, ",")];) {
        const int start = next, length = (int)strcspn(list + start, ",");
        next += length;
        if (parse_item(p, start, length, &next, error)) {
            ps_error_prefix(error, "%s, layer %d", key, p->net->layer_count + 1);
            return PS_USAGE;
        }
    }
    return p->repeating ? PS_REFUSE(error, "%s has a repeat with no end", key) : PS_OK;
}

static int find_readers(const parser *p, const char *key, ps_error *error)
{
    ps_architecture *net = p->net;
    for (int i = 0; i < net->layer_count; i++)
        net->last_reader[net->layers[i].from] = net->last_reader[net->layers[i].other] = i;
    for (int i = 0; p->heads && p->heads[i]; i++) {
        const int map = p->head_maps[i] = map_named(p, p->heads[i]);
        if (map <= 0 || net->last_reader[map])
            return PS_REFUSE(error, "%s needs a layer named `%s` that no other reads", key,
                             p->heads[i]);
        net->last_reader[map] = net->layer_count;
    }
    net->last_reader[net->layer_count] = net->layer_count;
    for (int i = 0; i + 1 < net->layer_count; i++) {
        if (!net->last_reader[i + 1])
            return PS_REFUSE(error, "%s, layer %d: no later layer reads its output", key, i + 1);
        net->layers[i].feeds_next = net->last_reader[i + 1] == i + 1 && i + 1 != net->depth;
    }
    return PS_OK;
}

static int place_parameters(ps_architecture *net, const char *key, ps_error *error)
{
    int values = 0;
    for (int i = 0; i < net->layer_count && net->parameter_count <= MAX_PARAMETERS; i++) {
        ps_layer *layer = &net->layers[i];
        if ((values += ps_shape_size(layer->out)) > MAX_ALL_MAPS)
            return PS_REFUSE(error, "the maps of %s together pass the limit of %d values", key,
                             MAX_ALL_MAPS);
        if (ps_layer_is_linear(layer))
            net->multiply_adds += (int64_t)layer->weight_count * layer->out.side * layer->out.side;
        if (layer->owner == i) {
            if (ps_layer_is_linear(layer) && layer->feeds_next &&
                layer[1].kind == PS_LAYER_BATCHNORM)
                layer->bias_count = 0; /* it would be subtracted again */
            layer->weights = net->parameter_count;
            net->parameter_count += layer->weight_count + layer->bias_count;
        }
        layer->weights = net->layers[layer->owner].weights;
        layer->biases = layer->weights + layer->weight_count;
        layer->bias_count = net->layers[layer->owner].bias_count;
        layer->statistics = net->statistic_count;
        if (layer->kind == PS_LAYER_BATCHNORM)
            net->statistic_count += 2 * layer->in.channels;
        net->largest_map = PS_MAX(net->largest_map, ps_shape_size(ps_layer_padded_input(layer)));
        net->largest_map = PS_MAX(net->largest_map, ps_shape_size(layer->out));
    }
    if (!net->parameter_count || net->parameter_count > MAX_PARAMETERS)
        return PS_REFUSE(error, "%s must have from 1 to %d parameters", key, MAX_PARAMETERS);
    return PS_OK;
}

/* The network holds only its config. The layer named `output`, if there is one, gives the outputs.
 */
static int parse(parser *p, const char *output, const char *key, ps_error *error)
{
    ps_architecture *net = p->net;
    PS_TRY(parse_list(p, key, error));
    const int named = map_named(p, output);
    net->depth = named > 0 ? named : net->layer_count;
    net->dimension = ps_shape_size(ps_architecture_output(net));
    PS_TRY(find_readers(p, key, error));
    return place_parameters(net, key, error);
}

int ps_architecture_parse_graph(ps_architecture *net, const char *layers, ps_shape input,
                                const char *key, ps_error *error)
{
    return ps_architecture_parse_heads(net, layers, input, key, NULL, NULL, error);
}

int ps_architecture_parse_heads(ps_architecture *net, const char *layers, ps_shape input,
                                const char *key, const char *const *heads, int *maps,
                                ps_error *error)
{
    *net = (ps_architecture){.config.input = input.side};
    if (snprintf(net->config.layers, PS_TEXT_SIZE, "%s", layers) >= PS_TEXT_SIZE)
        return PS_REFUSE(error, "%s is too long", key);
    if (check_map(input.side, input.channels, error)) {
        ps_error_prefix(error, "the input of %s", key);
        return PS_USAGE;
    }
    return parse(&(parser){.net = net, .input = input, .heads = heads, .head_maps = maps}, "", key,
                 error);
}

int ps_architecture_parse(ps_architecture *net, const ps_network_config *config, ps_error *error)
{
    *net = (ps_architecture){.config = *config};
    PS_TRY(ps_check_patch_side(config->input, "network.input", error));
    PS_TRY(parse(&(parser){.net = net, .input = {config->input, 1}}, "descriptor", "network.layers",
                 error));
    if (config->output == PS_OUTPUT_GAUSSIAN && net->dimension % 2)
        return PS_REFUSE(error, "a Gaussian needs an even number of outputs");
    const int side = ps_architecture_output(net).side;
    if (side != 1)
        return PS_REFUSE(error, "network.layers ends in a %dx%d map; add a dense layer", side,
                         side);
    return PS_OK;
}

int ps_architecture_buffers(const ps_architecture *net, const int *lengths,
                            int buffers[PS_MAX_LAYERS + 1])
{
    int busy_until[PS_MAX_LAYERS + 1] = {net->last_reader[0]}, count = 1;
    buffers[0] = 0;
    for (int index = 0, map; index < net->layer_count; index = map) {
        map = index + (lengths ? lengths[index] : 1);
        int buffer = 0;
        while (buffer < count && busy_until[buffer] >= index)
            buffer++;
        count = PS_MAX(count, buffer + 1);
        buffers[map] = buffer;
        busy_until[buffer] = net->last_reader[map];
    }
    return count;
}
