/* Convolution in training, on the direct kernels. With few channels, unrolling the windows for a
 * matrix product costs as much as the product.
 *
 * The gradient in the input is a convolution too. With stride s, input pixel i meets output pixel
 * (i + pad) / s - m through tap (i + pad) % s + s m. So the input's pixels fall into s x s phases,
 * and each phase is a convolution of dY with its own taps, in reverse. */
#include "learners/convnet/gradients.h"

#include <string.h>

enum {
    MIN_SIDE = 16,
    MAX_CHANNELS = 64,
    BLOCK = 4 * PS_WINDOW_TILE, /* windows that meet all the weights while they are in cache */
};

/* The parts of the scratch. */
typedef struct {
    float *weights, *biases, *block, *padded;
} workspace;

bool ps_conv_is_direct(const ps_layer *layer)
{
    return layer->kind == PS_LAYER_CONV && layer->stride <= layer->size &&
           layer->in.side >= layer->stride && layer->out.side >= MIN_SIDE &&
           layer->out.channels % PS_PANEL == 0 && layer->out.channels <= MAX_CHANNELS;
}

static size_t widest(const ps_layer *layer)
{
    return (size_t)ps_round_up(PS_MAX(layer->in.channels, layer->out.channels), PS_PANEL);
}

static size_t weight_room(const ps_layer *layer)
{
    return (size_t)layer->size * layer->size * layer->out.channels *
           ps_round_up(layer->in.channels + PS_GRADIENT_TILE, PS_PANEL);
}

/* The border that dY needs, as a layer that ps_layer_pad takes. */
static ps_layer reversed(const ps_layer *layer)
{
    return (ps_layer){.in = layer->out, .pad = layer->size + layer->stride - 2};
}

size_t ps_direct_scratch(const ps_layer *layer)
{
    const ps_layer back = reversed(layer);
    return weight_room(layer) + (BLOCK + 1) * widest(layer) + PS_GRADIENT_TILE +
           (size_t)PS_MAX(ps_shape_size(ps_layer_padded_input(layer)),
                          ps_shape_size(ps_layer_padded_input(&back)));
}

static workspace workspace_of(const ps_layer_pass *pass)
{
    float *biases = pass->scratch + weight_room(pass->layer), *block = biases + widest(pass->layer);
    memset(pass->scratch, 0, sizeof(float) * (size_t)(block - pass->scratch));
    return (workspace){pass->scratch, biases, block, block + BLOCK * widest(pass->layer)};
}

/* One sample with the layer's border of zeros. */
static const float *with_border(const ps_layer *layer, const float *in, float *padded)
{
    const ps_shape shape = ps_layer_padded_input(layer);
    const int row = shape.side * shape.channels, edge = layer->pad * shape.channels;
    memset(padded, 0, sizeof(float) * (layer->pad * row + edge));
    for (int y = 1; y <= layer->in.side; y++)
        memset(padded + (layer->pad + y) * row - edge, 0,
               sizeof(float) * (y < layer->in.side ? 2 * edge : layer->pad * row + edge));
    ps_layer_pad(layer, in, padded, sizeof(float));
    return padded;
}

/* A rectangle of pixels in a map, counted in floats. */
typedef struct {
    int first, across, down;
} lattice;

/* The places of `count` of its pixels from `index` on, and then zeros up to a whole block. */
static void list_places(lattice l, int columns, int index, int count, int32_t places[BLOCK])
{
    for (int i = 0, x = index % columns, y = index / columns; i < BLOCK; i++) {
        places[i] = i < count ? l.first + y * l.down + x * l.across : 0;
        if (++x == columns) {
            x = 0;
            y++;
        }
    }
}

static void convolve(const ps_layer_pass *pass, ps_conv_job job, lattice from, int columns,
                     int rows, float *out, lattice to)
{
    int32_t starts[BLOCK], places[BLOCK];
    float *block = job.output;
    const bool packed = to.across == job.channels && to.down == columns * to.across;
    job.starts = starts;
    for (int index = 0; index < columns * rows; index += BLOCK) {
        job.count = PS_MIN(BLOCK, columns * rows - index);
        list_places(from, columns, index, job.count, starts);
        job.output = packed && job.count == BLOCK ? out + to.first + index * to.across : block;
        pass->kernels->conv_f32(&job);
        if (job.output != block)
            continue;
        list_places(to, columns, index, job.count, places);
        for (int i = 0; i < job.count; i++)
            memcpy(out + places[i], block + i * job.channels, sizeof(float) * job.channels);
    }
}

static lattice windows_of(const ps_layer *layer)
{
    const int across = layer->stride * layer->in.channels;
    return (lattice){0, across, across * ps_layer_padded_input(layer).side};
}

void ps_direct_forward(const ps_layer_pass *pass)
{
    const ps_layer *layer = pass->layer;
    const workspace w = workspace_of(pass);
    const int depth = ps_layer_fan_in(layer), channels = layer->out.channels;
    for (int c = 0; pass->count && c < channels; c++)
        for (int k = 0; k < depth; k++)
            w.weights[ps_packed_f32(c, k, depth)] =
                pass->parameters[layer->weights + c * depth + k];
    memcpy(w.biases, pass->parameters + layer->biases, sizeof(float) * layer->bias_count);
    for (size_t i = 0; i < (size_t)pass->count; i++) {
        const float *in = pass->in + i * ps_shape_size(layer->in);
        const ps_conv_job job = {.input = layer->pad ? with_border(layer, in, w.padded) : in,
                                 .rows = layer->size,
                                 .run = layer->size * layer->in.channels,
                                 .row_stride = windows_of(layer).down / layer->stride,
                                 .weights = w.weights,
                                 .biases = w.biases,
                                 .channels = channels,
                                 .output = w.block};
        convolve(pass, job, windows_of(layer), layer->out.side, layer->out.side,
                 pass->out + i * ps_shape_size(layer->out),
                 (lattice){0, channels, channels * layer->out.side});
    }
}

static void add_weight_gradient(const ps_layer_pass *pass)
{
    const ps_layer *layer = pass->layer;
    const workspace w = workspace_of(pass);
    const int channels = layer->out.channels, pixels = layer->out.side * layer->out.side;
    const int used = layer->size * layer->in.channels, run = ps_round_up(used, PS_GRADIENT_TILE);
    int32_t starts[BLOCK];
    for (size_t i = 0; i < (size_t)pass->count; i++) {
        /* Even with no border it is copied, since runs are rounded up past its end. */
        const float *in = with_border(layer, pass->in + i * ps_shape_size(layer->in), w.padded);
        for (int index = 0; index < pixels; index += BLOCK) {
            const int count = PS_MIN(BLOCK, pixels - index);
            const float *d_out = pass->d_out + (i * pixels + index) * channels;
            list_places(windows_of(layer), layer->out.side, index, count, starts);
            for (int v = 0; v < layer->size; v++)
                pass->kernels->gradient_f32(&(ps_conv_gradient_job){
                    in + v * windows_of(layer).down / layer->stride, d_out, starts, count, run,
                    channels, w.weights + v * run * channels});
            float *restrict d_biases = pass->d_parameters + layer->biases;
            for (int p = 0; layer->bias_count && p < count; p++)
                for (int c = 0; c < channels; c++)
                    d_biases[c] += d_out[p * channels + c];
        }
    }
    float *d_weights = pass->d_parameters + layer->weights;
    for (int c = 0; pass->count && c < channels; c++)
        for (int v = 0; v < layer->size; v++)
            for (int k = 0; k < used; k++)
                *d_weights++ += w.weights[(v * run + k) * channels + c];
}

/* Along one axis, of the input pixels from `phase` on: how many there are, how many taps each
 * meets, the last of those, and the output pixel that the first meets through it. */
typedef struct {
    int pixels, taps, last_tap, first_output;
} phase_axis;

static phase_axis axis_of(const ps_layer *layer, int phase)
{
    const int s = layer->stride, tap = (phase + layer->pad) % s;
    const int taps = (layer->size - tap + s - 1) / s;
    return (phase_axis){(layer->in.side - phase + s - 1) / s, taps, tap + s * (taps - 1),
                        (phase + layer->pad) / s - (taps - 1)};
}

static void set_input_gradient(const ps_layer_pass *pass, int phase_x, int phase_y)
{
    const ps_layer *layer = pass->layer, back = reversed(layer);
    const workspace w = workspace_of(pass);
    const phase_axis x = axis_of(layer, phase_x), y = axis_of(layer, phase_y);
    const int in = layer->in.channels, out = layer->out.channels, s = layer->stride;
    const int row = ps_layer_padded_input(&back).side * out, depth = x.taps * y.taps * out;
    for (int k = 0; pass->count && k < depth; k++) {
        const int u = x.last_tap - s * (k / out % x.taps), v = y.last_tap - s * (k / out / x.taps);
        const float *weights = pass->parameters + layer->weights +
                               ((k % out * layer->size + v) * layer->size + u) * in;
        for (int c = 0; c < in; c++)
            w.weights[ps_packed_f32(c, k, depth)] = weights[c];
    }
    for (size_t i = 0; i < (size_t)pass->count; i++) {
        const float *d_out = pass->d_out + i * ps_shape_size(layer->out);
        const ps_conv_job job = {.input = back.pad ? with_border(&back, d_out, w.padded) : d_out,
                                 .rows = y.taps,
                                 .run = x.taps * out,
                                 .row_stride = row,
                                 .weights = w.weights,
                                 .biases = w.biases,
                                 .channels = in,
                                 .output = w.block};
        convolve(
            pass, job,
            (lattice){(back.pad + y.first_output) * row + (back.pad + x.first_output) * out, out,
                      row},
            x.pixels, y.pixels, pass->d_in + i * ps_shape_size(layer->in),
            (lattice){(phase_y * layer->in.side + phase_x) * in, s * in, s * layer->in.side * in});
    }
}

void ps_direct_backward(const ps_layer_pass *pass)
{
    add_weight_gradient(pass);
    for (int y = 0; pass->d_in && y < pass->layer->stride; y++)
        for (int x = 0; x < pass->layer->stride; x++)
            set_input_gradient(pass, x, y);
}
