/* A convolution made ready for the kernels, with the batch norm and ReLU after it folded in. */
#pragma once

#include "descriptors/convnet/convnet.h"
#include "descriptors/kernels/conv.h"

/* In bytes, a normalised patch is PS_INPUT_ZERO + PS_INPUT_GAIN x. */
#define PS_INPUT_ZERO 128
#define PS_INPUT_GAIN 26.f

enum { PS_PACKED_BATCH = PS_WINDOW_TILE };

typedef struct {
    ps_conv_job job; /* but for input, output and count */
    int layers;      /* of the network that it stands for */
    void *padded;    /* a batch of inputs with their border; NULL if the layer has none */
    /* If it has gains, the narrow kernel runs, and writes inside the next convolution's border. */
    ps_narrow_output narrow;
} ps_packed_conv;

/* Whether every convolution of the network can run in bytes, which those of a graph never do. */
bool ps_convnet_fits_bytes(const ps_convnet *net);

/* On failure too, release it with ps_packed_conv_free. */
int ps_conv_pack(ps_packed_conv *packed, const ps_convnet *net, int index, bool bytes,
                 ps_error *error);

/* The weights alone, in bytes, for a caller that lays out its own windows. They are never for the
 * narrow kernel: a picture is not normalised as a patch is, and its sharp edges would overflow. */
int ps_conv_pack_bytes(ps_packed_conv *packed, const ps_convnet *net, int index, ps_error *error);
void ps_packed_conv_free(ps_packed_conv *packed);
