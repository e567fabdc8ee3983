/* Evens out an update of a net's convolutions over all of its directions. */
#pragma once

#include "descriptors/convnet/convnet.h"

/* The floats of scratch that it needs. */
size_t ps_orthogonal_scratch(const ps_architecture *architecture);

/* The net's parameters have just been moved from `before`. Each convolution's change keeps its
 * singular vectors, and gets equal singular values and a root mean square of `size`. */
void ps_orthogonalise_update(ps_convnet *net, const float *before, float size, float *scratch);
