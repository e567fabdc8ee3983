/* patchstream train */
#include "core/clock.h"
#include "evaluation/report/learning.h"
#include "evaluation/training/offline.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

/* The model, and what ps_offline_open puts beside it. */
static int claim_outputs(const ps_options *options, ps_error *error)
{
    static const char *const endings[] = {"", ".log", ".checkpoint"};
    for (int i = 0; i < PS_COUNT(endings); i++) {
        char path[PS_PATH_SIZE];
        PS_TRY(ps_path_format(path, error, "%s%s", options->out, endings[i]));
        ps_paths_write(options->paths, path, i ? PS_WRITE_FILE : PS_WRITE_MODEL);
    }
    ps_paths_write(options->paths, options->report, PS_WRITE_FILE);
    return ps_paths_claim(options->paths, error);
}

static int protect_scene(const ps_scene *scene, const ps_options *options, ps_error *error)
{
    ps_paths_read_scene(options->paths, scene);
    return ps_paths_claim(options->paths, error);
}

static int add_scene(ps_labelled *pairs, bool unpaired, const char *folder,
                     const ps_options *options, ps_error *error)
{
    if (options->validate && ps_file_same(folder, options->validate))
        return PS_REFUSE(error, "%s cannot both be trained on and validate", folder);
    PS_SCOPED(ps_scene) *scene = NULL;
    PS_TRY(ps_scene_open(&scene, folder, error));
    const char *list = options->pairs ? options->pairs : ps_scene_file(scene, PS_TRAINING_LIST);
    PS_TRY(protect_scene(scene, options, error));
    if (list && !unpaired)
        PS_TRY(ps_scene_read_pairs(scene, list, error));
    return ps_labelled_add(pairs, scene, error);
}

static int add_pictures(ps_labelled *pairs, const char *name, const ps_options *options,
                        ps_error *error)
{
    if (options->pairs)
        return PS_REFUSE(error, "--pairs is for scenes, and not for labelled pictures");
    PS_SCOPED(ps_pictures) *pictures = NULL;
    PS_TRY(ps_open_pictures(&pictures, name, options->paths, error));
    return ps_labelled_add_pictures(pairs, pictures, error);
}

static void show_progress(const ps_config *config, const ps_offline_progress *p,
                          double seconds_a_step)
{
    const long long left = (long long)(seconds_a_step * (double)(config->train.steps - p->step));
    if (p->step % config->train.validate_every)
        ps_show_progress("step %lld/%d  loss %.4f  %lld:%02lld:%02lld left", (long long)p->step,
                         config->train.steps, p->loss, left / 3600, left / 60 % 60, left % 60);
    else if (p->fpr95 < 0)
        ps_say("step %lld/%d  loss %.4f  %lld:%02lld:%02lld left\n", (long long)p->step,
               config->train.steps, p->loss, left / 3600, left / 60 % 60, left % 60);
    else
        ps_say("step %lld/%d  loss %.4f  validation FPR95 %.2f  at most %lld:%02lld:%02lld left\n",
               (long long)p->step, config->train.steps, p->loss, p->fpr95, left / 3600,
               left / 60 % 60, left % 60);
}

static int train(ps_offline *run, const ps_options *options, ps_error *error)
{
    const ps_config *config = &options->config;
    PS_TRY(ps_watch_for_interruption(error));
    ps_offline_progress p = ps_offline_tell(run);
    const int64_t first = p.step;
    if (first && !options->quiet)
        ps_say("resuming at step %lld\n", (long long)first);
    const double started = ps_wall_seconds();
    for (double saved = started; !p.done;) {
        PS_TRY(ps_offline_advance(run, error));
        p = ps_offline_tell(run);
        if (p.rolled_back)
            ps_say("step %lld left a NaN or a runaway weight, and was rolled back\n",
                   (long long)p.step);
        const bool stopping = ps_interrupted;
        if (stopping || ps_wall_seconds() - saved >= config->learn.checkpoint_seconds) {
            PS_TRY(ps_offline_checkpoint(run, error));
            saved = ps_wall_seconds();
        }
        if (stopping)
            return PS_FAIL(error, "interrupted at step %lld; the same command resumes",
                           (long long)p.step);
        if (!options->quiet)
            show_progress(config, &p, (ps_wall_seconds() - started) / (double)(p.step - first));
    }
    const double seconds = ps_wall_seconds() - started;
    PS_TRY(ps_offline_finish(run, error));
    if (options->quiet)
        return PS_OK;
    ps_say("%lld steps in %.1f s, %.0f patches a second; saved %s\n", (long long)(p.step - first),
           seconds, p.patches_a_step * (double)(p.step - first) / fmax(seconds, 1e-3),
           options->out);
    if (p.best_fpr95 >= 0)
        ps_say("it has the weights of step %lld, whose validation FPR95 was %.2f\n",
               (long long)p.best_step, p.best_fpr95);
    return PS_OK;
}

static int report(const ps_offline *run, const ps_scene *validation, const ps_options *options,
                  ps_error *error)
{
    char path[PS_PATH_SIZE]; /* which cannot be taken for a built-in name */
    PS_TRY(ps_path_format(path, error, "%s%s", *options->out == '/' ? "" : "./", options->out));
    PS_SCOPED(ps_model) *model = NULL, *rival = NULL;
    PS_SCOPED(ps_thread_pool) *pool = NULL;
    PS_TRY(ps_model_open(&model, path, error));
    PS_TRY(ps_model_open(&rival, "default", error));
    PS_TRY(ps_thread_pool_create(&pool, options->config.cpu.threads, error));
    ps_evaluation compared[] = {{validation, "default", .model = rival},
                                {validation, options->out, .model = model}};
    for (int i = 0; validation && i < PS_COUNT(compared); i++) {
        const int status =
            ps_evaluate(&compared[i], ps_config_offline(&options->config).eval, true, pool, error);
        free(compared[i].scored);
        PS_TRY(status);
    }
    PS_SCOPED(ps_bytes) loss = {0}, fpr95 = {0};
    ps_offline_curves(run, &loss, &fpr95);
    const ps_training_about about = {
        options->out, options->config.describer.model, &options->arguments, model, &loss,
        &fpr95,       validation ? compared : NULL};
    return ps_report_training(&about, options->report, error);
}

static int load(const ps_options *options, ps_labelled **pairs, ps_scene **validation,
                ps_error *error)
{
    if (!options->arguments.count || !options->out)
        return PS_REFUSE(error, "train needs a scene and --out MODEL");
    PS_TRY(claim_outputs(options, error));
    /* A wrong network should not wait for gigabytes of patches to load. */
    ps_model *model;
    PS_TRY(ps_model_start(&model, options->config.describer.model,
                          ps_config_start(&options->config), true, error));
    const bool unpaired = ps_trainer_kind_of(model)->unpaired;
    ps_model_destroy(model);
    if (unpaired && options->pairs)
        return PS_REFUSE(error, "--pairs is of no use to a model that learns from single patches");
    if (options->validate && ps_names_pictures(options->validate))
        return PS_REFUSE(error, "--validate takes a scene, and not labelled pictures");
    if (options->validate) {
        PS_TRY(ps_scene_open(validation, options->validate, error));
        PS_TRY(ps_scene_read_pairs(*validation, NULL, error));
        PS_TRY(protect_scene(*validation, options, error));
    }
    PS_TRY(ps_labelled_create(pairs, unpaired, error));
    for (int i = 0; i < options->arguments.count; i++) {
        const char *name = options->arguments.paths[i];
        PS_TRY(ps_is_folder(name) && !ps_names_pictures(name)
                   ? add_scene(*pairs, unpaired, name, options, error)
                   : add_pictures(*pairs, name, options, error));
    }
    return PS_OK;
}

int ps_train_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    (void)output;
    if (ps_trains_dense_model(options)) {
        PS_TRY(ps_watch_for_interruption(error));
        return ps_train_dense_model(options, error);
    }
    ps_labelled *pairs = NULL;
    ps_scene *validation = NULL;
    ps_offline *run = NULL;
    int status = load(options, &pairs, &validation, error);
    if (!status && !(status = ps_offline_open(&run, ps_config_offline(&options->config), pairs,
                                              validation, options->out, error)))
        status = train(run, options, error);
    if (!status && options->report)
        status = report(run, validation, options, error);
    ps_offline_destroy(run);
    ps_scene_destroy(validation);
    ps_labelled_destroy(pairs);
    return status;
}
