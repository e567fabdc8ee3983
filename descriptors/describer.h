/* Patches in, descriptors out, whatever the model. One thread uses a describer at a time. */
#pragma once

#include "descriptors/model.h"

typedef struct ps_describer ps_describer;

/* The model is borrowed, and must not change while the describer is in use. Create
 * describers before starting threads: for SIFT, VLFeat rewrites a global table each time. */
int ps_describer_create(ps_describer **describer, const ps_model *model, ps_arithmetic arithmetic,
                        ps_error *error);
void ps_describer_destroy(ps_describer *describer);
PS_SCOPE_POINTER(ps_describer, ps_describer_destroy)

/* Patches are of ps_model_patch_side, and descriptors of ps_model_descriptor_type. */
void ps_describe(ps_describer *describer, const uint8_t *patches, int count, void *descriptors);

/* Once, and in floats, for measurements that rounding would drown. */
int ps_describe_exactly(const ps_model *model, ps_isa isa, const uint8_t *patches, int count,
                        void *descriptors, ps_error *error);
