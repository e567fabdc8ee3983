/* A network's weights, as the trainer and the model file see them. */
#pragma once

#include "descriptors/convnet/architecture.h"
#include "descriptors/model.h"

#define PS_BATCHNORM_EPSILON 1e-5f

typedef struct {
    ps_architecture architecture;
    float *parameters;
    float *statistics; /* follow the parameters, in one allocation */
} ps_convnet;

/* A network with random weights, to be released with free(). */
int ps_convnet_create(ps_convnet **net, const ps_network_config *config, uint64_t seed,
                      ps_error *error);

/* The same as a model, whose kind is the convnet's or the Hobbesian network's. */
int ps_convnet_create_model(ps_model **model, const ps_model_kind *kind,
                            const ps_network_config *config, uint64_t seed, ps_error *error);

/* For a model that holds networks among other things. `floats` is borrowed: it has that many zeros,
 * and becomes the parameters and statistics. */
static inline size_t ps_convnet_floats(const ps_architecture *architecture)
{
    return (size_t)architecture->parameter_count + architecture->statistic_count;
}
void ps_convnet_init(ps_convnet *net, const ps_architecture *architecture, float *floats,
                     uint64_t seed);
void ps_convnet_put_tensors(const ps_convnet *net, const char *prefix, ps_tensors *tensors);
int ps_convnet_get_tensors(ps_convnet *net, const char *prefix, const ps_tensors *tensors,
                           ps_error *error);

/* After an update: makes the weights of each `inhibit` layer negative, with a zero diagonal and
 * rows of unit length. */
void ps_convnet_constrain(ps_convnet *net);

/* NULL if the model is of another kind. */
static inline ps_convnet *ps_model_convnet(const ps_model *model)
{
    return model->kind == &ps_convnet_kind ? model->weights : NULL;
}

static inline ps_descriptor_type ps_convnet_output_type(const ps_convnet *net)
{
    const bool gaussian = net->architecture.config.output == PS_OUTPUT_GAUSSIAN;
    return (ps_descriptor_type){gaussian ? PS_METRIC_GAUSSIAN : PS_METRIC_L2,
                                net->architecture.dimension};
}

/* At inference, batch norm is gain x + offset in each channel. */
void ps_batchnorm_fold(const ps_convnet *net, const ps_layer *layer, int channel, float *gain,
                       float *offset);

/* The network as an ONNX model, of opset 13. Its input `patches` is floats from 0 to 255, (N, 1,
 * side, side), and its output `descriptors` is (N, dimension). */
int ps_convnet_to_onnx(const ps_convnet *net, ps_bytes *file, ps_error *error);

/* Likewise for the layers that a dense model may have. The input is a picture of any size, from 0
 * to 255, and the outputs are those maps, with each pixel of unit length. The names end with NULL.
 */
int ps_convnet_heads_to_onnx(const ps_convnet *net, const char *const *heads, const int *head_maps,
                             ps_bytes *file, ps_error *error);
