/* PCA whitening of an RBM's input. With no components these only copy. */
#ifndef PS_LEARNERS_RBM_WHITENING_H
#define PS_LEARNERS_RBM_WHITENING_H

#include "descriptors/rbm/rbm.h"

/* From rows of normalised patches, which it spoils. `strength` is 1 for full whitening. */
int ps_whitening_fit(ps_rbm *rbm, float *patches, int count, float strength, ps_error *error);

/* From normalised patches, `stride` floats apart, to rows of visible units. */
void ps_whiten(const ps_rbm *rbm, const float *patches, int stride, int count, float *visible);

/* The pixels that a row of visible units stands for, less the mean patch; or, for a `filter`, the
 * weights that it puts on the pixels. */
void ps_unwhiten(const ps_rbm *rbm, const float *visible, bool filter, float *pixels);

#endif
