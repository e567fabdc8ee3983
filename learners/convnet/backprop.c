/* Backpropagation.
 *
 * The batch is cut into a fixed number of shards, each with its own sums, which are added in
 * order: the result is the same on any number of threads.
 *
 * Layers run backward in the reverse of their order. The last reader of a map sets its gradient and
 * the others add to that, as layers that share weights all add to the gradient in those.
 *
 * Batch norm (Ioffe and Szegedy, 2015) ties the samples together. For each channel, over all N
 * values of the batch,
 *
 *     z = (x - mean) / s,   s = sqrt(variance + epsilon),   y = gamma z + beta,
 *     dbeta = sum dy,   dgamma = sum dy z,   dx = gamma (dy - dbeta / N - z dgamma / N) / s.
 *
 * So in each direction the shards first take sums, and then apply a linear map made of them.
 * With frozen statistics the samples are independent again, and dx = gamma dy / s. */
#include "learners/convnet/backprop.h"

#include <string.h>

#include "core/blas.h"
#include "learners/convnet/gradients.h"

enum { SHARDS = 8 };

/* The weight of one batch in the running statistics of batch norm, at the full rate. It falls
 * with the rate: weights that barely move have statistics that barely move. */
#define STATISTICS_PACE 0.1f
#define MIN_STATISTICS_PACE 0.005f

typedef struct {
    float *d_parameters, *scratch;
    double *sums; /* for each channel: of u, then of u x */
} shard;

struct ps_backprop {
    const ps_convnet *net;
    ps_thread_pool *pool;
    ps_conv_kernels kernels;
    int samples;
    bool frozen;
    float *maps[PS_MAX_LAYERS + 1], *statistics;
    bool needs_gradient[PS_MAX_LAYERS + 1];
    int buffer_of[PS_MAX_LAYERS + 1]; /* of the gradient in each map */
    float *buffers[PS_MAX_LAYERS + 1];
    float *spare; /* for a gradient that is to be added to another; NULL in a chain */
    shard shards[SHARDS];
    /* The layer at work. */
    int index;
    bool backward, to_other;
    uint64_t seed;
    const float *d_out;
    float *d_in, *d_total; /* the first is added to the second, unless that is NULL */
    float of_x[PS_MAX_DIMENSION], of_dy[PS_MAX_DIMENSION], constant[PS_MAX_DIMENSION];
};

static bool allocate(ps_backprop *b)
{
    const ps_architecture *architecture = &b->net->architecture;
    const size_t samples = (size_t)b->samples;
    size_t scratch = 0;
    bool ok =
        (b->maps[0] = ps_alloc(samples * ps_shape_size(architecture->layers->in), sizeof(float)));
    for (int i = 0; ok && i < architecture->layer_count; i++) {
        const ps_layer *layer = &architecture->layers[i];
        ok = (b->maps[i + 1] = ps_alloc(samples * ps_shape_size(layer->out), sizeof(float)));
        if (ps_layer_is_linear(layer))
            scratch = PS_MAX(scratch, ps_conv_is_direct(layer) ? ps_direct_scratch(layer)
                                                               : ps_conv_scratch(layer));
    }
    const int count = ps_architecture_buffers(architecture, NULL, b->buffer_of);
    for (int i = 0; ok && i < count; i++)
        ok = (b->buffers[i] = ps_alloc(samples * architecture->largest_map, sizeof(float)));
    if (ok && architecture->graph)
        ok = (b->spare = ps_alloc(samples * architecture->largest_map, sizeof(float)));
    for (shard *s = b->shards; ok && s < b->shards + SHARDS; s++)
        ok = (s->d_parameters = ps_alloc((size_t)architecture->parameter_count, sizeof(float))) &&
             (s->scratch = ps_alloc(scratch, sizeof(float))) &&
             (s->sums = ps_alloc(PS_MAX_DIMENSION, 2 * sizeof(double)));
    return ok && (b->statistics = ps_alloc((size_t)architecture->statistic_count, sizeof(float)));
}

/* A map needs its gradient if it depends on a parameter, or on an input that needs one. */
static void find_needs(ps_backprop *b)
{
    for (int i = 0; i < b->net->architecture.layer_count; i++) {
        const ps_layer *layer = &b->net->architecture.layers[i];
        b->needs_gradient[i + 1] = layer->weight_count || b->needs_gradient[layer->from] ||
                                   b->needs_gradient[layer->other];
    }
}

int ps_backprop_create(ps_backprop **out, const ps_convnet *net, int samples, ps_thread_pool *pool,
                       ps_error *error)
{
    PS_TRY(ps_blas_load(error));
    ps_backprop *b = ps_alloc(1, sizeof *b);
    if (!b)
        return PS_NO_MEMORY(error);
    b->net = net;
    b->pool = pool;
    b->samples = samples;
    ps_conv_kernels_init(&b->kernels, PS_ISA_AUTO);
    find_needs(b);
    PS_RETURN_NEW(out, b, ps_backprop_destroy,
                  allocate(b)
                      ? PS_OK
                      : PS_FAIL(error, "out of memory for a batch of %d patches; lower train.batch",
                                samples));
}

void ps_backprop_destroy(ps_backprop *b)
{
    if (!b)
        return;
    for (int i = 0; i <= PS_MAX_LAYERS; i++) {
        free(b->maps[i]);
        free(b->buffers[i]);
    }
    for (shard *s = b->shards; s < b->shards + SHARDS; s++) {
        free(s->d_parameters);
        free(s->scratch);
        free(s->sums);
    }
    free(b->spare);
    free(b->statistics);
    free(b);
}

void ps_backprop_freeze(ps_backprop *b)
{
    b->frozen = true;
}

float *ps_backprop_input(ps_backprop *b)
{
    return b->maps[0];
}

const float *ps_backprop_head(const ps_backprop *b, int map)
{
    return b->maps[map];
}

float *ps_backprop_head_gradient(ps_backprop *b, int map)
{
    return b->buffers[b->buffer_of[map]];
}

const float *ps_backprop_statistics(const ps_backprop *b)
{
    return b->statistics;
}

void ps_backprop_track_input(ps_backprop *b)
{
    b->needs_gradient[0] = true;
    find_needs(b);
}

const float *ps_backprop_input_gradient(const ps_backprop *b)
{
    return b->buffers[b->buffer_of[0]];
}

bool ps_backprop_is_finite(const ps_backprop *b)
{
    const ps_architecture *architecture = &b->net->architecture;
    const float *gradient = b->shards->d_parameters;
    return isfinite(ps_dot(gradient, gradient, (size_t)architecture->parameter_count)) &&
           isfinite(ps_dot(b->statistics, b->statistics, (size_t)architecture->statistic_count));
}

void ps_backprop_descend(const ps_backprop *b, ps_convnet *net, ps_optimizer *optimizer,
                         float rate_share, int64_t update)
{
    ps_optimizer_step(optimizer, net->parameters, b->shards->d_parameters, rate_share);
    ps_convnet_constrain(net);
    const float pace =
        fmaxf(fmaxf(STATISTICS_PACE * rate_share, MIN_STATISTICS_PACE), 1 / (float)update);
    for (int i = 0; i < net->architecture.statistic_count; i++)
        net->statistics[i] += pace * (b->statistics[i] - net->statistics[i]);
}

/* The floats of `samples` in a map. */
static size_t floats_in(const ps_backprop *b, int map, int samples)
{
    return (size_t)samples * ps_shape_size(ps_map_shape(&b->net->architecture, map));
}

static ps_layer_pass pass_of(const ps_backprop *b, int part, int first, int count)
{
    const ps_layer *layer = &b->net->architecture.layers[b->index];
    const size_t in = floats_in(b, layer->from, first), other = floats_in(b, layer->other, first),
                 out = floats_in(b, b->index + 1, first);
    return (ps_layer_pass){
        .layer = layer,
        .count = count,
        .in = b->maps[layer->from] + in,
        .other = b->maps[layer->other] + other,
        .out = b->maps[b->index + 1] + out,
        .d_out = b->backward ? b->d_out + out : NULL,
        .d_in = b->backward && b->d_in ? b->d_in + (b->to_other ? other : in) : NULL,
        .to_other = b->to_other,
        .parameters = b->net->parameters,
        .d_parameters = b->shards[part].d_parameters,
        .scratch = b->shards[part].scratch,
        .kernels = &b->kernels,
    };
}

static ps_layer_pass shard_pass(const ps_backprop *b, int part)
{
    const int first = ps_share_start(b->samples, SHARDS, part);
    return pass_of(b, part, first, ps_share_start(b->samples, SHARDS, part + 1) - first);
}

/* Sums u and u x in each channel, u being x going forward and dy going back. Floats add up one
 * sample, and doubles the samples. */
static void sum_channels(void *context, int part)
{
    const ps_backprop *b = context;
    const ps_layer_pass pass = shard_pass(b, part);
    const int channels = pass.layer->in.channels,
              pixels = pass.layer->in.side * pass.layer->in.side;
    const float *x = pass.in, *u = b->backward ? pass.d_out : x;
    double *sums = memset(b->shards[part].sums, 0, 2 * sizeof(double) * channels);
    for (int i = 0; i < pass.count; i++) {
        float plain[PS_MAX_DIMENSION], times_x[PS_MAX_DIMENSION];
        memset(plain, 0, sizeof(float) * channels);
        memset(times_x, 0, sizeof(float) * channels);
        for (int p = 0; p < pixels; p++, x += channels, u += channels)
            for (int c = 0; c < channels; c++) {
                plain[c] += u[c];
                times_x[c] += u[c] * x[c];
            }
        for (int c = 0; c < channels; c++) {
            sums[c] += plain[c];
            sums[channels + c] += times_x[c];
        }
    }
}

static void plan_batchnorm(ps_backprop *b, const ps_layer *layer)
{
    if (!b->frozen || (b->backward && layer->weight_count))
        ps_thread_pool_run(b->pool, sum_channels, b, SHARDS);
    const int channels = layer->in.channels;
    const double n = (double)b->samples * layer->in.side * layer->in.side;
    float *means = b->statistics + layer->statistics, *variances = means + channels;
    for (int c = 0; c < channels; c++) {
        double plain = 0, times_x = 0;
        for (const shard *s = b->shards; s < b->shards + SHARDS; s++) {
            plain += s->sums[c];
            times_x += s->sums[channels + c];
        }
        if (b->frozen) {
            means[c] = b->net->statistics[layer->statistics + c];
            variances[c] = b->net->statistics[layer->statistics + channels + c];
        } else if (!b->backward) {
            means[c] = (float)(plain / n);
            variances[c] = (float)fmax(times_x / n - plain / n * plain / n, 0);
        }
        const double s = sqrt((double)variances[c] + PS_BATCHNORM_EPSILON);
        const double gain = (layer->weight_count ? b->net->parameters[layer->weights + c] : 1) / s;
        if (!b->backward) {
            b->of_x[c] = (float)gain;
            b->constant[c] =
                (float)((layer->bias_count ? b->net->parameters[layer->biases + c] : 0) -
                        gain * means[c]);
            continue;
        }
        const double d_gamma = (times_x - means[c] * plain) / s;
        b->of_dy[c] = (float)gain;
        b->of_x[c] = b->frozen ? 0 : (float)(-gain * d_gamma / (n * s));
        b->constant[c] = b->frozen ? 0 : (float)(-gain * plain / n - b->of_x[c] * means[c]);
        if (layer->weight_count) {
            b->shards->d_parameters[layer->weights + c] += (float)d_gamma;
            b->shards->d_parameters[layer->biases + c] += (float)plain;
        }
    }
}

static void apply_batchnorm(const ps_backprop *b, const ps_layer_pass *pass)
{
    const int channels = pass->layer->in.channels;
    const size_t total = (size_t)pass->count * ps_shape_size(pass->layer->in);
    const float *x = pass->in, *dy = pass->d_out;
    float *restrict result = dy ? pass->d_in : pass->out;
    for (size_t at = 0; result && at < total; at += channels)
        if (dy)
            for (int c = 0; c < channels; c++)
                result[at + c] = b->of_dy[c] * dy[at + c] + b->of_x[c] * x[at + c] + b->constant[c];
        else
            for (int c = 0; c < channels; c++)
                result[at + c] = b->of_x[c] * x[at + c] + b->constant[c];
}

static void run_shard(void *context, int part)
{
    const ps_backprop *b = context;
    const ps_layer_pass pass = shard_pass(b, part);
    const ps_layer *layer = pass.layer;
    if (ps_conv_is_direct(layer)) {
        (b->backward ? ps_direct_backward : ps_direct_forward)(&pass);
    } else if (ps_layer_is_linear(layer)) {
        (b->backward ? ps_conv_backward : ps_conv_forward)(&pass);
    } else if (layer->kind == PS_LAYER_BATCHNORM) {
        apply_batchnorm(b, &pass);
    } else {
        const int first = ps_share_start(b->samples, SHARDS, part);
        for (int i = 0; i < pass.count; i++) {
            const ps_layer_pass one = pass_of(b, part, first + i, 1);
            ps_random random =
                ps_random_stream(b->seed, ((uint64_t)i * SHARDS + part) * PS_MAX_LAYERS + b->index);
            if (b->backward)
                ps_layer_backward(&one, &random);
            else
                ps_layer_forward(layer, one.parameters, one.in, one.other, one.out, &random);
        }
    }
    if (!pass.d_in || !b->d_total)
        return;
    float *restrict total = b->d_total + (pass.d_in - b->d_in);
    const size_t count = floats_in(b, b->to_other ? layer->other : layer->from, pass.count);
    for (size_t i = 0; i < count; i++)
        total[i] += pass.d_in[i];
}

static void run_layer(ps_backprop *b, int index)
{
    const ps_layer *layer = &b->net->architecture.layers[b->index = index];
    if (layer->kind == PS_LAYER_BATCHNORM)
        plan_batchnorm(b, layer);
    ps_thread_pool_run(b->pool, run_shard, b, SHARDS);
}

const float *ps_backprop_forward(ps_backprop *b, uint64_t seed)
{
    b->seed = seed;
    b->backward = false;
    for (int index = 0; index < b->net->architecture.layer_count; index++)
        run_layer(b, index);
    return b->maps[b->net->architecture.layer_count];
}

/* From the layer's output to one of its inputs. */
static void run_backward(ps_backprop *b, int index, bool to_other)
{
    const ps_layer *layer = &b->net->architecture.layers[index];
    const int map = to_other ? layer->other : layer->from;
    const bool adds =
        b->net->architecture.last_reader[map] != index || (to_other && layer->other == layer->from);
    float *d_map = b->needs_gradient[map] ? b->buffers[b->buffer_of[map]] : NULL;
    b->to_other = to_other;
    b->d_total = adds ? d_map : NULL;
    b->d_in = b->d_total ? b->spare : d_map;
    run_layer(b, index);
}

float *ps_backprop_backward(ps_backprop *b, const float *d_outputs)
{
    const int count = b->net->architecture.parameter_count;
    for (shard *s = b->shards; s < b->shards + SHARDS; s++)
        memset(s->d_parameters, 0, sizeof(float) * count);
    b->backward = true;
    const int last = b->net->architecture.layer_count - 1;
    for (int index = last; index >= 0; index--) {
        if (!b->needs_gradient[index + 1])
            continue;
        b->d_out = index == last ? d_outputs : b->buffers[b->buffer_of[index + 1]];
        run_backward(b, index, false);
        if (ps_layer_joins(&b->net->architecture.layers[index]))
            run_backward(b, index, true);
    }
    float *restrict total = b->shards->d_parameters;
    for (const shard *s = b->shards + 1; s < b->shards + SHARDS; s++)
        for (int i = 0; i < count; i++)
            total[i] += s->d_parameters[i];
    return total;
}
