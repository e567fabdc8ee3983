/* The models that a learner's folder started from. Naming one of those again resumes, and naming
 * another is refused, since the folder's own weights would be used in its place. */
#pragma once

#include "api/config.h"

/* Encodes the folder's PS_START_FILE, for models that were opened by the names in the config. */
int ps_first_models_encode(const ps_model *model, const ps_model *rbm, const ps_config *config,
                           ps_bytes *file, ps_error *error);

/* Refuses the name of a descriptor, or of an RBM, unless the folder started from that model or has
 * arrived at it. `saved` is the one that it has, under `path`. */
int ps_first_models_check(const char *folder, bool rbm, const char *name, const char *path,
                          const ps_model *saved, const ps_config *config, ps_error *error);
