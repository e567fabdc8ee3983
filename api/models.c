#include "api/models.h"

#include <stdio.h>
#include <string.h>

#include "api/first_models.h"
#include "learners/adaptation/learner.h"
#include "learners/online/online.h"
#include "learners/start.h"

/* Returns 1 if the folder has that file, whose path then replaces the name. */
static int prefer_saved(const char *folder, const char *file, char name[PS_TEXT_SIZE],
                        ps_error *error)
{
    char saved[PS_PATH_SIZE];
    PS_TRY(ps_path_join(saved, folder, file, error));
    if (!ps_file_exists(saved))
        return 0;
    return snprintf(name, PS_TEXT_SIZE, "%s", saved) < PS_TEXT_SIZE
               ? 1
               : PS_FAIL(error, "path too long: %s", saved);
}

int ps_models_name_folder(ps_config *config, ps_error *error)
{
    char folder[PS_TEXT_SIZE], *name = config->describer.model;
    if (ps_model_name_is_built_in(name) || !ps_is_folder(name))
        return PS_OK;
    memcpy(folder, name, sizeof folder);
    const int saved = prefer_saved(folder, PS_CONVNET_FILE, name, error);
    if (saved <= 0)
        return saved ? saved
                     : PS_FAIL(error, "%s is a folder, but no learner has saved a model in it",
                               folder);
    if (!strcmp(config->describer.rbm, "auto"))
        PS_TRY(prefer_saved(folder, PS_RBM_FILE, config->describer.rbm, error));
    if (!strcmp(config->describer.dense, "dense"))
        PS_TRY(prefer_saved(folder, PS_DENSE_FILE, config->describer.dense, error));
    return PS_OK;
}

/* As for the descriptor, a folder refuses a named model that it would not use. */
static int open_dense(ps_models *m, ps_config *config, const char *folder, ps_error *error)
{
    char asked[PS_TEXT_SIZE], *name = config->describer.dense;
    memcpy(asked, name, sizeof asked);
    const int saved = folder ? prefer_saved(folder, PS_DENSE_FILE, name, error) : 0;
    PS_TRY(saved);
    PS_TRY(ps_dense_model_open(&m->dense, name, error));
    if (!saved || !strcmp(asked, "dense"))
        return PS_OK;
    PS_SCOPED(ps_dense_model) *named = NULL;
    PS_TRY(ps_dense_model_open(&named, asked, error));
    const int used = ps_dense_model_equals(named, m->dense)
                         ? 1
                         : ps_dense_learner_started_from(folder, named, error);
    return used ? PS_MIN(used, PS_OK)
                : PS_REFUSE(error,
                            "%s has learned from another dense model, and would not use %s; give a "
                            "new folder",
                            folder, asked);
}

/* A learner starts from the models in its folder, if it has saved any. */
static int open_for_learner(ps_models *m, ps_config *config, ps_model_use use, ps_error *error)
{
    char *name = config->describer.model, *rbm_name = config->describer.rbm;
    bool named = use.named || strcmp(name, "default") != 0;
    if (!strcmp(name, "random-rbm")) { /* it learns alone, beside a convnet that stays as it is */
        if (!strcmp(rbm_name, "auto"))
            (void)snprintf(rbm_name, PS_TEXT_SIZE, "random-rbm");
        (void)snprintf(name, PS_TEXT_SIZE, "default");
        config->rbm_training.share = 1;
        named = false;
    }
    const __typeof__(config->describer) asked = config->describer;
    if (!strcmp(rbm_name, "auto") && !strcmp(name, "random"))
        (void)snprintf(rbm_name, PS_TEXT_SIZE, "random-rbm");
    int saved, rbm_saved;
    PS_TRY(saved = prefer_saved(use.folder, PS_CONVNET_FILE, name, error));
    PS_TRY(rbm_saved = prefer_saved(use.folder, PS_RBM_FILE, rbm_name, error));
    PS_TRY(ps_model_start(&m->model, name, ps_config_start(config), true, error));
    if (ps_model_rbm(m->model))
        return PS_REFUSE(error,
                         "the learner's model is a convnet or an encoder; name the RBM beside it "
                         "with --set describer.rbm=%s",
                         name);
    PS_TRY(ps_model_start_scorer(&m->rbm, rbm_name, ps_config_start(config), error));
    if (saved && named)
        PS_TRY(
            ps_first_models_check(use.folder, false, asked.model, name, m->model, config, error));
    if (rbm_saved && strcmp(asked.rbm, "auto") != 0)
        PS_TRY(ps_first_models_check(use.folder, true, asked.rbm, rbm_name, m->rbm, config, error));
    return saved ? PS_OK : ps_first_models_encode(m->model, m->rbm, config, &m->start, error);
}

int ps_models_open(ps_models *m, ps_config *config, ps_model_use use, ps_error *error)
{
    const char *name = config->describer.model, *rbm = config->describer.rbm;
    *m = (ps_models){0};
    if (ps_names_dense_model(name)) {
        memcpy(config->describer.dense, name, PS_TEXT_SIZE);
        (void)snprintf(config->describer.model, PS_TEXT_SIZE, "default");
        use.named = false;
    }
    PS_TRY(use.folder ? open_for_learner(m, config, use, error)
                      : ps_model_start(&m->model, name, ps_config_start(config),
                                       use.trained_elsewhere, error));
    if (use.dense || config->tracker.dense ||
        ((use.folder || use.trained_elsewhere) && ps_learns_dense(config, m->model)))
        PS_TRY(open_dense(m, config, use.folder, error));
    if (ps_model_rbm(m->model) && !ps_model_rbm(m->model)->shape.tied)
        return PS_REFUSE(
            error, "%s has untied filters, and can only score matches: --set describer.rbm=%s",
            name, name);
    if (use.scoring && !m->rbm)
        PS_TRY(ps_model_start_scorer(&m->rbm, rbm, ps_config_start(config), error));
    if (use.scoring && ps_model_patch_side(m->rbm) > ps_model_patch_side(m->model))
        return PS_REFUSE(
            error, "%s cannot score the matches of %s, whose patches are smaller than its own",
            strcmp(rbm, "auto") ? rbm : "the shipped RBM", name);
    return PS_OK;
}

void ps_models_close(ps_models *models)
{
    ps_model_destroy(models->model);
    ps_model_destroy(models->rbm);
    ps_dense_model_destroy(models->dense);
    ps_bytes_free(&models->start);
    *models = (ps_models){0};
}

ps_adapter_setup ps_adapter_setup_for(const ps_config *config, ps_dense_model *model,
                                      const ps_target_list *targets)
{
    return (ps_adapter_setup){config->adapt,
                              model,
                              targets,
                              (uint64_t)config->pipeline.seed,
                              (ps_isa)config->cpu.isa,
                              config->cpu.threads};
}

ps_matcher_setup ps_matcher_setup_for(const ps_config *config, const ps_model *model,
                                      bool with_patches)
{
    return (ps_matcher_setup){
        config->matcher, ps_config_arithmetic(config), ps_model_descriptor_type(model),
        with_patches ? ps_model_patch_side(model) : 0, (uint64_t)config->pipeline.seed};
}

ps_tracker_setup ps_tracker_setup_for(const ps_config *config, const ps_model *model,
                                      const ps_model *rbm)
{
    return (ps_tracker_setup){config->tracker,
                              config->matcher,
                              config->detector,
                              config->loops,
                              ps_config_arithmetic(config),
                              (uint64_t)config->pipeline.seed,
                              model,
                              rbm,
                              .view_motion = config->colmap.motion,
                              .view_gap = config->colmap.gap};
}
