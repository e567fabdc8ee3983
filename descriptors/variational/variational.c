#include "descriptors/variational/variational.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/random.h"
#include "descriptors/convnet/inference.h"
#include "descriptors/normalise.h"

enum { FORMAT_VERSION = 3 };
enum { CHUNK = 64 }; /* patches whose outputs are held at once */

static const ps_tensor_spec variance_spec = {"variance", 0, PS_F32, 1, {1}};

static int parse_encoder(ps_architecture *encoder, const ps_variational_shape *shape,
                         ps_error *error)
{
    PS_TRY(ps_check_patch_side(shape->input, "variational.input", error));
    const int outputs = ps_variational_outputs(shape);
    if (shape->clusters == 1 || !outputs)
        return PS_REFUSE(error, "variational.clusters must be at least 2, or else 0 if there are "
                                "variational.latents");
    if (outputs > PS_MAX_UNITS)
        return PS_REFUSE(error,
                         "twice variational.latents and variational.clusters together pass "
                         "the limit of %d outputs",
                         PS_MAX_UNITS);
    char layers[PS_TEXT_SIZE];
    if (snprintf(layers, sizeof layers, "%s, dense %d", shape->encoder, outputs) >= PS_TEXT_SIZE)
        return PS_REFUSE(error, "variational.encoder is too long");
    return ps_architecture_parse_graph(encoder, layers, (ps_shape){shape->input, 1},
                                       "variational.encoder", error);
}

static int parse_decoder(ps_architecture *decoder, const ps_variational_shape *shape,
                         ps_error *error)
{
    PS_TRY(ps_architecture_parse_graph(decoder, shape->decoder, (ps_shape){1, shape->latents},
                                       "variational.decoder", error));
    const ps_shape out = ps_architecture_output(decoder);
    if (ps_shape_size(out) != shape->input * shape->input || (out.side > 1 && out.channels > 1))
        return PS_REFUSE(error,
                         "variational.decoder ends in a %dx%dx%d map, and must end in "
                         "%dx%dx1 or in %d units",
                         out.side, out.side, out.channels, shape->input, shape->input,
                         shape->input * shape->input);
    return PS_OK;
}

int ps_variational_create(ps_variational **out, const ps_variational_shape *shape, uint64_t seed,
                          ps_error *error)
{
    ps_architecture encoder, decoder = {0};
    PS_TRY(parse_encoder(&encoder, shape, error));
    if (shape->latents)
        PS_TRY(parse_decoder(&decoder, shape, error));
    const size_t first = ps_convnet_floats(&encoder), all = first + ps_convnet_floats(&decoder);
    if (all * sizeof(float) > PS_MAX_MODEL_BYTES - (1 << 20))
        return PS_REFUSE(error, "the encoder and the decoder are too large for one model file");
    float *floats;
    ps_variational *model = ps_alloc_with_floats(sizeof *model, all, &floats);
    if (!model)
        return PS_NO_MEMORY(error);
    model->shape = *shape;
    model->floats = all;
    model->variance = 1;
    ps_convnet_init(&model->encoder, &encoder, floats, seed);
    ps_convnet_init(&model->decoder, &decoder, floats + first, ps_random_bits(&(ps_random){seed}));
    *out = model;
    return PS_OK;
}

void ps_softmax(const float *logits, int count, float *probabilities)
{
    float largest = logits[0], sum = 0;
    for (int k = 1; k < count; k++)
        largest = PS_MAX(largest, logits[k]);
    for (int k = 0; k < count; k++)
        sum += probabilities[k] = expf(logits[k] - largest);
    for (int k = 0; k < count; k++)
        probabilities[k] /= sum;
}

static void store(const void *weights, ps_tensors *tensors)
{
    const ps_variational *model = weights;
    const ps_variational_shape *shape = &model->shape;
    ps_tensors_put_integer(tensors, "format_version", FORMAT_VERSION);
    ps_tensors_put_integer(tensors, "input", shape->input);
    ps_tensors_put_integer(tensors, "latents", shape->latents);
    ps_tensors_put_integer(tensors, "clusters", shape->clusters);
    ps_tensors_put_text(tensors, "encoder", shape->encoder);
    ps_convnet_put_tensors(&model->encoder, "encoder.", tensors);
    if (!shape->latents)
        return;
    ps_tensors_put_integer(tensors, "likelihood", shape->likelihood);
    ps_tensors_put_text(tensors, "decoder", shape->decoder);
    ps_convnet_put_tensors(&model->decoder, "decoder.", tensors);
    ps_tensors_put(tensors, variance_spec, &model->variance);
}

static int restore(void **weights, const ps_tensors *tensors, ps_error *error)
{
    ps_variational_shape shape = {0};
    PS_TRY(ps_tensors_int(tensors, "input", 0, 64, &shape.input, error));
    PS_TRY(ps_tensors_int(tensors, "latents", 0, PS_MAX_UNITS, &shape.latents, error));
    PS_TRY(ps_tensors_int(tensors, "clusters", 0, PS_MAX_UNITS, &shape.clusters, error));
    PS_TRY(ps_tensors_copy_text(tensors, "encoder", shape.encoder, PS_TEXT_SIZE, error));
    if (shape.latents) {
        PS_TRY(ps_tensors_int(tensors, "likelihood", 0, PS_LIKELIHOOD_BERNOULLI, &shape.likelihood,
                              error));
        PS_TRY(ps_tensors_copy_text(tensors, "decoder", shape.decoder, PS_TEXT_SIZE, error));
    }
    ps_variational *model;
    if (ps_variational_create(&model, &shape, 0, error))
        return PS_FAILED;
    *weights = model;
    PS_TRY(ps_convnet_get_tensors(&model->encoder, "encoder.", tensors, error));
    if (!shape.latents)
        return PS_OK;
    PS_TRY(ps_convnet_get_tensors(&model->decoder, "decoder.", tensors, error));
    PS_TRY(ps_tensors_get(tensors, variance_spec, &model->variance, error));
    return model->variance > 0 ? PS_OK : PS_FAIL(error, "the pixels' variance is not positive");
}

static bool same_shape(const void *weights, const void *other)
{
    const ps_variational_shape *a = &((const ps_variational *)weights)->shape,
                               *b = &((const ps_variational *)other)->shape;
    return a->latents == b->latents && a->clusters == b->clusters &&
           !strcmp(a->encoder, b->encoder) &&
           (!a->latents || (a->likelihood == b->likelihood && !strcmp(a->decoder, b->decoder)));
}

static void assign(void *weights, const void *other)
{
    ps_variational *to = weights;
    const ps_variational *from = other;
    memcpy(to->encoder.parameters, from->encoder.parameters, sizeof(float) * from->floats);
    to->variance = from->variance;
}

static void summarise(const void *weights, ps_bytes *text)
{
    const ps_variational *model = weights;
    const ps_variational_shape *shape = &model->shape;
    const ps_architecture *encoder = &model->encoder.architecture;
    ps_bytes_printf(text,
                    "parameters     %d\nmultiply-adds  %" PRId64 "\nlatents        %d\n"
                    "clusters       %d\nencoder        %s\n",
                    encoder->parameter_count + model->decoder.architecture.parameter_count,
                    encoder->multiply_adds, shape->latents, shape->clusters,
                    encoder->config.layers + strspn(encoder->config.layers, ", "));
    if (!shape->latents)
        return;
    ps_bytes_printf(text, "decoder        %s\n", shape->decoder);
    if (shape->likelihood == PS_LIKELIHOOD_GAUSSIAN)
        ps_bytes_printf(text, "likelihood     gaussian, of variance %.4g\n", model->variance);
    else
        ps_bytes_puts(text, "likelihood     bernoulli\n");
}

static ps_model_io io(const void *weights)
{
    const ps_variational_shape *shape = &((const ps_variational *)weights)->shape;
    return (ps_model_io){shape->input,
                         shape->clusters
                             ? (ps_descriptor_type){PS_METRIC_L2, shape->clusters}
                             : (ps_descriptor_type){PS_METRIC_GAUSSIAN, 2 * shape->latents}};
}

typedef struct {
    const ps_variational_shape *shape;
    ps_inference *inference;
    float *outputs;
} describing;

static int open_state(void **state, const void *weights, ps_arithmetic arithmetic, ps_error *error)
{
    const ps_variational *model = weights;
    float *outputs;
    describing *d = *state = ps_alloc_with_floats(
        sizeof *d, (size_t)CHUNK * ps_variational_outputs(&model->shape), &outputs);
    if (!d)
        return PS_NO_MEMORY(error);
    *d = (describing){&model->shape, NULL, outputs};
    return ps_inference_create(&d->inference, &model->encoder, arithmetic.isa, false, error);
}

static void describe(void *state, const uint8_t *patches, int count, float *descriptors)
{
    const describing *d = state;
    const size_t pixels = (size_t)d->shape->input * d->shape->input;
    const int clusters = d->shape->clusters, outputs = ps_variational_outputs(d->shape);
    if (!clusters) {
        ps_inference_run(d->inference, patches, count, descriptors);
        return;
    }
    for (int i = 0; i < count; i++) {
        if (i % CHUNK == 0)
            ps_inference_run(d->inference, patches + i * pixels, PS_MIN(CHUNK, count - i),
                             d->outputs);
        ps_softmax(d->outputs + i % CHUNK * outputs + 2 * d->shape->latents, clusters,
                   descriptors + (size_t)i * clusters);
    }
}

static void close_state(void *state)
{
    ps_inference_destroy(((describing *)state)->inference);
    free(state);
}

const ps_model_kind ps_variational_kind = {
    .name = "variational",
    .takes_code = true,
    .io = io,
    .open = open_state,
    .describe = describe,
    .close = close_state,
    .restore = restore,
    .store = store,
    .same_shape = same_shape,
    .assign = assign,
    .summarise = summarise,
};
