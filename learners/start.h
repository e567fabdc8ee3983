/* The models that a run starts from. */
#pragma once

#include "descriptors/convnet/convnet.h"
#include "descriptors/rbm/rbm.h"
#include "learners/trainer.h"

typedef struct ps_start_config {
    uint64_t seed;
    ps_network_config network; /* the shapes of new models */
    ps_rbm_shape rbm;
    ps_encoder_shape encoder;
    ps_variational_shape variational;
    int code_kind, code_bits;
    ps_trainer_config trainer; /* what a model for training must suit */
} ps_start_config;

/* Whether the name is that of a new model, and whether it is that or any other that is no file. */
bool ps_model_name_is_new(const char *name);
bool ps_model_name_is_built_in(const char *name);

/* As ps_model_open, or a new one: `random`, `random-rbm` or another kind's `new_name`. For
 * `training`, it must have weights, and gets the code that the config asks for. */
int ps_model_start(ps_model **model, const char *name, ps_start_config config, bool training,
                   ps_error *error);

/* The RBM that `name`, a value of describer.rbm, stands for. After a failure too, destroy it. */
int ps_model_start_scorer(ps_model **model, const char *name, ps_start_config config,
                          ps_error *error);
