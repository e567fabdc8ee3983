/* patchstream eval */
#include <string.h>

#include "evaluation/report/evaluation.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

enum { MAX_ENTRIES = 256 };

typedef struct {
    const ps_options *options;
    ps_thread_pool *pool;
    ps_scene *scenes[MAX_ENTRIES];
    const char *names[MAX_ENTRIES];
    ps_model *models[MAX_ENTRIES];      /* NULL for a file of descriptors */
    ps_dense_model *dense[MAX_ENTRIES]; /* for clips */
    int scene_count, model_count;
    ps_evaluation *results;
} session;

/* A learner's folder gives both of its models. On clips a dense model may be named alone too. */
static int open_model(session *s, int index, bool for_clips, ps_error *error)
{
    ps_config config = s->options->config;
    const char *name = s->names[index];
    PS_TRY(ps_settings_set(ps_config_settings(&config),
                           for_clips && ps_names_dense_model(name) ? "describer.dense"
                                                                   : "describer.model",
                           name, error));
    PS_TRY(ps_models_name_folder(&config, error));
    ps_paths_read(s->options->paths, config.describer.model, PS_READ_MODEL);
    ps_paths_read(s->options->paths, config.describer.dense, PS_READ_MODEL);
    PS_TRY(ps_model_open(&s->models[index], config.describer.model, error));
    return for_clips ? ps_dense_model_open(&s->dense[index], config.describer.dense, error) : PS_OK;
}

static int open_models(session *s, bool for_clips, ps_error *error)
{
    const ps_options *options = s->options;
    for (int i = 0; i < options->models.count; i++)
        s->names[s->model_count++] = options->models.paths[i];
    if (!s->model_count && !options->descriptors.count)
        s->names[s->model_count++] = options->config.describer.model;
    for (int i = 0; i < s->model_count; i++)
        PS_TRY(open_model(s, i, for_clips, error));
    for (int i = 0; i < options->descriptors.count; i++)
        s->names[s->model_count++] = options->descriptors.paths[i];
    return PS_OK;
}

/* A model's folder is named after it, without its path or ending. */
static int hpatches_folder(const session *s, int model, char folder[PS_PATH_SIZE], ps_error *error)
{
    PS_TRY(ps_path_join(folder, s->options->hpatches, ps_path_name(s->names[model]), error));
    char *ending = strstr(ps_path_name(folder), ".safetensors");
    if (ending)
        *ending = 0;
    return PS_OK;
}

static int export_hpatches(const session *s, ps_bytes *output, ps_error *error)
{
    const ps_options *options = s->options;
    if (options->descriptors.count || options->report || options->json)
        return PS_REFUSE(error, "--hpatches does not go with --descriptors, --report or --json");
    for (int m = 0; m < s->model_count; m++) {
        char folder[PS_PATH_SIZE], earlier[PS_PATH_SIZE];
        PS_TRY(hpatches_folder(s, m, folder, error));
        for (int other = 0; other < m; other++)
            if (!hpatches_folder(s, other, earlier, error) && !strcmp(folder, earlier))
                return PS_REFUSE(error, "two models would both be written to %s", folder);
        ps_paths_write_in(options->paths, folder, (const char *[]){"*.csv", NULL}, PS_WRITE_FILE);
        PS_TRY(ps_paths_claim(options->paths, error));
        int strips = 0;
        for (int i = 0; i < options->arguments.count; i++) {
            const int count =
                ps_hpatches_describe(options->arguments.paths[i], s->models[m],
                                     ps_config_arithmetic(&options->config), folder, error);
            PS_TRY(count);
            strips += count;
        }
        ps_bytes_printf(output, "%s: %d strips\n", folder, strips);
    }
    return PS_OK;
}

static int check_scene(const ps_scene *scene, ps_bytes *output, ps_error *error)
{
    PS_SCRATCH(uint8_t, patches, PS_SHEET_PATCHES * PS_SCENE_AREA, error);
    for (int sheet = 0; sheet < scene->sheet_count; sheet++)
        PS_TRY(ps_scene_read_sheet(scene, sheet, patches, error));
    ps_bytes_printf(output, "%s: %d patches, %d points, %d pairs, %d matching\n", scene->name,
                    scene->patch_count, scene->point_count, scene->pair_count, scene->match_count);
    return PS_OK;
}

void ps_paths_read_scene(ps_paths *paths, const ps_scene *scene)
{
    for (int i = 0; i < scene->files.count; i++)
        if (ps_scene_uses(scene->files.paths[i]))
            ps_paths_read(paths, scene->files.paths[i], PS_READ_INPUT);
}

static int evaluate_all(session *s, ps_bytes *output, ps_error *error)
{
    const ps_options *options = s->options;
    bool clips = false;
    for (int i = 0; i < options->arguments.count; i++)
        clips |= ps_names_a_clip(options->arguments.paths[i]);
    PS_TRY(open_models(s, clips, error));
    /* HPatches too is a folder of folders of pictures. */
    if (options->train || options->methods.count ||
        (!options->hpatches && ps_names_pictures(options->arguments.paths[0])))
        return ps_eval_pictures(options, s->models, s->names, s->model_count, output, error);
    if (clips)
        return ps_eval_clips(options, s->models, s->dense, s->names, s->model_count, output, error);
    if (options->frames)
        return PS_REFUSE(error, "--frames is for clips, and not for scenes");
    if (options->hpatches)
        return export_hpatches(s, output, error);
    for (; s->scene_count < options->arguments.count; s->scene_count++) {
        ps_scene **scene = &s->scenes[s->scene_count];
        PS_TRY(ps_scene_open(scene, options->arguments.paths[s->scene_count], error));
        PS_TRY(ps_scene_read_pairs(*scene, options->pairs, error));
        ps_paths_read_scene(options->paths, *scene);
        if (options->check)
            PS_TRY(check_scene(*scene, output, error));
    }
    if (options->check)
        return PS_OK;
    ps_paths_write(options->paths, options->report, PS_WRITE_FILE);
    PS_TRY(ps_paths_claim(options->paths, error));
    const int count = s->scene_count * s->model_count;
    PS_ALLOC(s->results, count, error);
    PS_TRY(ps_thread_pool_create(&s->pool, options->config.cpu.threads, error));
    for (int i = 0; i < count; i++) {
        ps_evaluation *e = &s->results[i];
        *e = (ps_evaluation){.scene = s->scenes[i / s->model_count],
                             .name = s->names[i % s->model_count],
                             .model = s->models[i % s->model_count]};
        if (!options->quiet)
            ps_show_progress("scoring %d of %d", i + 1, count);
        PS_TRY(ps_evaluate(e, ps_config_eval(&options->config), true, s->pool, error));
    }
    ps_say("%s", "");
    ps_put_evaluations(output, s->results, count, options->json ? PS_AS_JSON : PS_AS_TEXT);
    return options->report ? ps_report_evaluations(s->results, s->scene_count, s->model_count,
                                                   options->report, error)
                           : PS_OK;
}

int ps_eval_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    if (!options->arguments.count)
        return PS_REFUSE(error, "no scene or clip given; see patchstream eval --help");
    if (options->arguments.count > MAX_ENTRIES ||
        options->models.count + options->descriptors.count > MAX_ENTRIES)
        return PS_REFUSE(error, "the limit is %d scenes and as many models", MAX_ENTRIES);
    session s = {.options = options};
    const int status = evaluate_all(&s, output, error);
    for (int i = 0; s.results && i < s.scene_count * s.model_count; i++)
        free(s.results[i].scored);
    free(s.results);
    for (int i = 0; i < MAX_ENTRIES; i++) {
        ps_scene_destroy(s.scenes[i]);
        ps_model_destroy(s.models[i]);
        ps_dense_model_destroy(s.dense[i]);
    }
    ps_thread_pool_destroy(s.pool);
    return status;
}
