/* The models that a config names, as a run, an engine or a learner starts with them. */
#pragma once

#include "api/config.h"
#include "matchers/matcher.h"

typedef struct {
    ps_model *model;       /* describes patches */
    ps_model *rbm;         /* NULL unless it scores matches or learns */
    ps_dense_model *dense; /* NULL unless it was asked for */
    ps_bytes start;        /* the PS_START_FILE of a learner whose folder is new */
} ps_models;

typedef struct {
    const char *folder; /* of a learner, whose saved models are then preferred; or NULL */
    bool trained_elsewhere, scoring;
    bool named; /* describer.model was chosen, even if it is `default` */
    bool dense; /* there may be targets */
} ps_model_use;

/* If describer.model is a learner's folder, makes the config name the models in it. An RBM or a
 * dense model that the config names itself is kept. */
int ps_models_name_folder(ps_config *config, ps_error *error);

/* Whether a learner of this descriptor trains the dense net too. */
static inline bool ps_learns_dense(const ps_config *config, const ps_model *model)
{
    return config->learn.dense_updates > 0 && config->rbm_training.share < 1 && model->updates &&
           ps_model_convnet(model);
}

/* Makes the config name what was opened. Close them after a failure too. */
int ps_models_open(ps_models *models, ps_config *config, ps_model_use use, ps_error *error);
void ps_models_close(ps_models *models);

/* The RBM scores the matches, unless it is NULL. */
ps_tracker_setup ps_tracker_setup_for(const ps_config *config, const ps_model *model,
                                      const ps_model *rbm);
ps_adapter_setup ps_adapter_setup_for(const ps_config *config, ps_dense_model *model,
                                      const ps_target_list *targets);
ps_matcher_setup ps_matcher_setup_for(const ps_config *config, const ps_model *model,
                                      bool with_patches);
