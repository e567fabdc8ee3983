/* Runs a network on byte patches. */
#pragma once

#include "core/cpu.h"
#include "descriptors/convnet/convnet.h"

typedef struct ps_inference ps_inference;

/* Packs the weights as they are now; the network is borrowed. With `bytes` it runs in 8 bits if
 * its layers allow that. */
int ps_inference_create(ps_inference **inference, const ps_convnet *net, ps_isa isa, bool bytes,
                        ps_error *error);
void ps_inference_destroy(ps_inference *inference);

/* A patch's output does not depend on the others that it is run with. */
void ps_inference_run(ps_inference *inference, const uint8_t *patches, int count, float *outputs);

/* The same from inputs that are taken as they are. The network must be running in floats. */
void ps_inference_run_floats(ps_inference *inference, const float *inputs, int count,
                             float *outputs);

/* Shows one patch's feature maps after each layer, but for those folded into the one before.
 * The network must be running in floats. */
typedef void ps_map_watcher(void *context, int layer, const float *maps);
void ps_inference_watch(ps_inference *inference, const uint8_t *patch, ps_map_watcher *watcher,
                        void *context);
