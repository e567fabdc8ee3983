/* Layers other than convolutions and batch norm.
 *
 *     maxout g      the largest of each g adjacent channels (Goodfellow et al., 2013)
 *     lwta g        that largest in its place, and zero for the others (Srivastava et al., 2013)
 *     stochpool     one value of the window, x_k with probability exp(x_k) / sum exp(x); at
 *                   inference, the mean under those probabilities
 *     dropout p     each feature map zeroed with probability p, the rest scaled by 1 / (1 - p)
 *     unit          x / sqrt(|x|^2 + 1e-10)
 *     scale k       k x; if it is learned, each channel has a k of its own
 *     upsample n    each pixel n x n times, or if perforated, once with zeros to its right and
 *                   below; if bilinear, those are the means of their neighbours, of which the ones
 *                   beyond the border are zero
 *     blur          the filter (1 2 1) / 4 across and down, with the border's pixels repeated */
#include "descriptors/convnet/layers.h"

#include <string.h>

static float sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static void pool_stochastic(const ps_layer *layer, const float *window, float *out,
                            ps_random *random)
{
    const int area = layer->size * layer->size;
    for (int c = 0; c < layer->in.channels; c++) {
        const float largest = out[c];
        float total = 0, weighted = 0;
        for (int k = 0; k < area; k++) {
            const float value = window[ps_window_offset(layer, k) + c];
            const float weight = expf(value - largest);
            total += weight;
            weighted += weight * value;
            /* Reservoir sampling: each value ends up chosen in proportion to its weight. */
            if (random && ps_random_unit(random) * total < weight)
                out[c] = value;
        }
        if (!random)
            out[c] = weighted / total;
    }
}

static void pool(const ps_layer *layer, const float *restrict in, float *restrict out,
                 ps_random *random)
{
    const int channels = layer->in.channels, area = layer->size * layer->size;
    for (int pixel = 0; pixel < layer->out.side * layer->out.side; pixel++, out += channels) {
        const float *window = in + ps_window_start(layer, pixel);
        memcpy(out, window, (size_t)channels * sizeof *out);
        for (int k = 1; k < area; k++) {
            const float *values = window + ps_window_offset(layer, k);
            if (layer->kind == PS_LAYER_AVGPOOL)
                for (int c = 0; c < channels; c++)
                    out[c] += values[c];
            else
                for (int c = 0; c < channels; c++)
                    out[c] = PS_MAX(out[c], values[c]);
        }
        if (layer->kind == PS_LAYER_AVGPOOL)
            for (int c = 0; c < channels; c++)
                out[c] /= (float)area;
        else if (layer->kind == PS_LAYER_STOCHPOOL)
            pool_stochastic(layer, window, out, random);
    }
}

static void drop_maps(const ps_layer *layer, const float *in, float *out, ps_random *random)
{
    const int count = ps_shape_size(layer->in), channels = layer->in.channels;
    for (int c = 0; c < channels; c++) {
        float gain = 1;
        if (random)
            gain = ps_random_unit(random) < layer->drop ? 0 : 1 / (1 - layer->drop);
        for (int i = c; i < count; i += channels)
            out[i] = gain * in[i];
    }
}

static void join(const ps_layer *layer, const float *in, const float *other, float *restrict out)
{
    const int count = ps_shape_size(layer->out), own = layer->in.channels,
              more = layer->out.channels - own;
    if (layer->kind == PS_LAYER_CONCAT) {
        for (int pixel = 0; pixel < layer->in.side * layer->in.side; pixel++, out += own + more) {
            memcpy(out, in + pixel * own, sizeof(float) * own);
            memcpy(out + own, other + pixel * more, sizeof(float) * more);
        }
    } else if (layer->kind == PS_LAYER_MULTIPLY) {
        for (int i = 0; i < count; i++)
            out[i] = in[i] * other[i];
    } else {
        const float sign = layer->kind == PS_LAYER_ADD ? 1 : -1;
        for (int i = 0; i < count; i++)
            out[i] = in[i] + sign * other[i];
    }
}

static void scale(const ps_layer *layer, const float *parameters, const float *in,
                  float *restrict out)
{
    const int count = ps_shape_size(layer->in), channels = layer->in.channels;
    for (int i = 0; !layer->weight_count && i < count; i++)
        out[i] = layer->factor * in[i];
    for (int i = 0; layer->weight_count && i < count; i += channels)
        for (int c = 0; c < channels; c++)
            out[i + c] = parameters[layer->weights + c] * in[i + c];
}

static void upsample(const ps_layer *layer, const float *in, float *restrict out)
{
    const int channels = layer->in.channels;
    for (int pixel = 0; pixel < layer->out.side * layer->out.side; pixel++, out += channels) {
        const int from = ps_upsampled_from(layer, pixel);
        for (int c = 0; c < channels; c++)
            out[c] = from < 0 ? 0 : in[from * channels + c];
    }
}

static void interpolate(ps_shape shape, const float *in, float *restrict out)
{
    const int step = shape.channels, row = shape.side * step;
    for (int y = 0; y < shape.side; y++)
        for (int x = 0; x < shape.side; x++, in += step) {
            float *restrict to = out + 4 * y * row + 2 * x * step;
            const float *next = x + 1 < shape.side ? in + step : in;
            const float share = x + 1 < shape.side ? 0.5f : 0;
            for (int c = 0; c < step; c++) {
                to[c] = in[c];
                to[step + c] = 0.5f * in[c] + share * next[c];
            }
        }
    for (int y = 0; y < shape.side; y++, out += 4 * row) {
        const float *next = y + 1 < shape.side ? out + 4 * row : out;
        const float share = y + 1 < shape.side ? 0.5f : 0;
        for (int i = 0; i < 2 * row; i++)
            out[2 * row + i] = 0.5f * out[i] + share * next[i];
    }
}

static void blur(ps_shape shape, const float *in, float *restrict out)
{
    const int step = shape.channels, row = shape.side * step;
    for (int y = 0; y < shape.side; y++, in += row, out += row) {
        const float *above = y ? in - row : in, *below = y + 1 < shape.side ? in + row : in;
        for (int i = 0; i < row; i++) {
            const int left = i < step ? i : i - step, right = i + step < row ? i + step : i;
            out[i] = (above[left] + above[right] + below[left] + below[right] +
                      2 * (above[i] + below[i] + in[left] + in[right]) + 4 * in[i]) /
                     16;
        }
    }
}

void ps_layer_forward(const ps_layer *layer, const float *parameters, const float *in,
                      const float *other, float *restrict out, ps_random *random)
{
    const int count = ps_shape_size(layer->out), group = layer->group;
    switch (layer->kind) {
    case PS_LAYER_RELU:
        for (int i = 0; i < count; i++)
            out[i] = in[i] > 0 ? in[i] : 0;
        break;
    case PS_LAYER_TANH: /* several times as fast as tanhf */
        for (int i = 0; i < count; i++)
            out[i] = 2 * sigmoid(2 * in[i]) - 1;
        break;
    case PS_LAYER_SIGMOID:
        for (int i = 0; i < count; i++)
            out[i] = sigmoid(in[i]);
        break;
    case PS_LAYER_ABS:
        for (int i = 0; i < count; i++)
            out[i] = fabsf(in[i]);
        break;
    case PS_LAYER_MAXOUT:
        for (int i = 0; i < count; i++)
            out[i] = in[i * group + ps_winner(in + i * group, group)];
        break;
    case PS_LAYER_LWTA:
        memset(out, 0, (size_t)count * sizeof *out);
        for (int i = 0; i < count; i += group) {
            const int winner = i + ps_winner(in + i, group);
            out[winner] = in[winner];
        }
        break;
    case PS_LAYER_DROPOUT:
        drop_maps(layer, in, out, random);
        break;
    case PS_LAYER_UNIT: {
        const float gain = 1 / sqrtf(ps_dot(in, in, (size_t)count) + PS_UNIT_EPSILON);
        for (int i = 0; i < count; i++)
            out[i] = gain * in[i];
        break;
    }
    case PS_LAYER_ADD:
    case PS_LAYER_SUBTRACT:
    case PS_LAYER_MULTIPLY:
    case PS_LAYER_CONCAT:
        join(layer, in, other, out);
        break;
    case PS_LAYER_SCALE:
        scale(layer, parameters, in, out);
        break;
    case PS_LAYER_UPSAMPLE:
        if (layer->bilinear)
            interpolate(layer->in, in, out);
        else
            upsample(layer, in, out);
        break;
    case PS_LAYER_BLUR:
        blur(layer->in, in, out);
        break;
    case PS_LAYER_RESHAPE:
        memcpy(out, in, sizeof(float) * count);
        break;
    case PS_LAYER_SLICE:
        for (int i = 0; i < count; i += layer->out.channels, in += layer->in.channels)
            memcpy(out + i, in + layer->first, sizeof(float) * layer->out.channels);
        break;
    default:
        pool(layer, in, out, random);
    }
}

void ps_layer_pad(const ps_layer *layer, const void *in, void *padded, size_t size)
{
    const size_t pixel = size * layer->in.channels, row = pixel * layer->in.side;
    const size_t stride = pixel * ps_layer_padded_input(layer).side;
    char *corner = (char *)padded + layer->pad * (stride + pixel);
    for (int y = 0; y < layer->in.side; y++)
        if (row == 32) /* the usual patch, whose rows are too short for a call to pay */
            memcpy(corner + y * stride, (const char *)in + y * row, 32);
        else
            memcpy(corner + y * stride, (const char *)in + y * row, row);
}
