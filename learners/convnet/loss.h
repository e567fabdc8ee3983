/* Losses over a batch of positive pairs, which supplies its own negatives. */
#ifndef PS_LEARNERS_CONVNET_LOSS_H
#define PS_LEARNERS_CONVNET_LOSS_H

#include "core/config.h"
#include "core/random.h"
#include "descriptors/distance.h"
#include "learners/pairs/pair.h"

typedef struct ps_loss ps_loss;

/* The metric is PS_METRIC_L2 or PS_METRIC_GAUSSIAN. */
int ps_loss_create(ps_loss **loss, const ps_loss_config *config, ps_descriptor_type type,
                   int max_pairs, ps_error *error);
void ps_loss_destroy(ps_loss *loss);

/* Descriptors 2 i and 2 i + 1 are those of pair i. Returns the mean loss, and writes its gradient
 * with respect to each descriptor. `alike` marks pairs that are no negatives (lookalikes.h), or is
 * NULL. */
double ps_loss_evaluate(ps_loss *loss, const ps_batch *batch, const bool *alike,
                        const float *descriptors, ps_random *random, float *gradient);

#endif
