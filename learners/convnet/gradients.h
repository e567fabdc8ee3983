/* Single layers in training, over a run of samples; private to backprop.c. */
#pragma once

#include "descriptors/convnet/layers.h"
#include "descriptors/kernels/conv.h"

/* Each array starts at the run's first sample. `d_x` is the gradient of the loss in x. */
typedef struct {
    const ps_layer *layer;
    int count;
    const float *in, *other;
    float *out;
    const float *d_out;
    float *d_in;             /* NULL if nothing needs it */
    bool to_other;           /* `d_in` is the gradient in `other` */
    const float *parameters; /* of the whole network */
    float *d_parameters;     /* added to */
    float *scratch;
    const ps_conv_kernels *kernels;
} ps_layer_pass;

/* The floats of scratch that a convolution needs. */
size_t ps_conv_scratch(const ps_layer *layer);
void ps_conv_forward(const ps_layer_pass *pass);
void ps_conv_backward(const ps_layer_pass *pass);

/* The same for a convolution of large maps and few channels, which is not worth unrolling. */
bool ps_conv_is_direct(const ps_layer *layer);
size_t ps_direct_scratch(const ps_layer *layer);
void ps_direct_forward(const ps_layer_pass *pass);
void ps_direct_backward(const ps_layer_pass *pass);

/* One sample, through a layer of layers.h. `random` starts as it did going forward. */
void ps_layer_backward(const ps_layer_pass *pass, ps_random *random);
