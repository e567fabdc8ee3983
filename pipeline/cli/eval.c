/* patchstream eval */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/basics.h"
#include "core/text.h"
#include "evaluation/report/evaluation.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

enum { MAX_ENTRIES = 256 };

typedef struct {
    const ps_options *options;
    ps_thread_pool *pool;
    ps_scene *scenes[MAX_ENTRIES];
    const char *names[MAX_ENTRIES];
    ps_model *models[MAX_ENTRIES]; /* NULL for a file of descriptors */
    int scene_count, model_count;
    ps_evaluation *results;
} session;

static void put_table(const session *s, ps_bytes *output)
{
    int scene_width = (int)strlen("scene"), model_width = (int)strlen("model");
    for (int i = 0; i < s->scene_count; i++)
        scene_width = PS_MAX(scene_width, (int)strlen(s->scenes[i]->name));
    for (int i = 0; i < s->model_count; i++)
        model_width = PS_MAX(model_width, (int)strlen(s->names[i]));
    ps_bytes_printf(
        output,
        "%-*s  %-*s   pairs   FPR95     95%% interval  rank-1  ROC area   bytes  patches/s\n",
        scene_width, "scene", model_width, "model");
    for (const ps_evaluation *e = s->results; e < s->results + s->scene_count * s->model_count;
         e++) {
        char rank1[16] = "-", speed[32] = "-";
        if (!isnan(e->rank1))
            (void)snprintf(rank1, sizeof rank1, "%.1f", e->rank1);
        if (e->patches_per_second > 0)
            (void)snprintf(speed, sizeof speed, "%.0f", e->patches_per_second);
        ps_bytes_printf(output, "%-*s  %-*s %7d %7.2f %6.2f to %6.2f %7s %9.2f %7zu %10s\n",
                        scene_width, e->scene->name, model_width, e->name, e->scene->pair_count,
                        e->metrics.fpr95, e->metrics.low, e->metrics.high, rank1,
                        e->metrics.roc_area, e->descriptor_bytes, speed);
    }
}

static void put_optional(ps_bytes *output, const char *key, double value, bool known)
{
    ps_bytes_printf(output, ",\"%s\":", key);
    if (known)
        ps_bytes_printf(output, "%.6g", value);
    else
        ps_bytes_puts(output, "null");
}

static void put_json(const session *s, ps_bytes *output)
{
    ps_bytes_puts(output, "{\"results\":[");
    for (const ps_evaluation *e = s->results; e < s->results + s->scene_count * s->model_count;
         e++) {
        ps_bytes_puts(output, e == s->results ? "{\"scene\":" : ",{\"scene\":");
        ps_put_json_string(output, e->scene->name, strlen(e->scene->name));
        ps_bytes_puts(output, ",\"model\":");
        ps_put_json_string(output, e->name, strlen(e->name));
        ps_bytes_printf(output, ",\"pairs\":%d,\"fpr95\":%.6g", e->scene->pair_count,
                        e->metrics.fpr95);
        put_optional(output, "rank1", e->rank1, !isnan(e->rank1));
        ps_bytes_printf(
            output,
            ",\"fpr95_interval\":[%.6g,%.6g],\"roc_area\":%.6g,\"distance\":\"%s\",\"bytes\":%zu",
            e->metrics.low, e->metrics.high, e->metrics.roc_area, e->distance, e->descriptor_bytes);
        put_optional(output, "patches_per_second", e->patches_per_second,
                     e->patches_per_second > 0);
        ps_bytes_puts(output, "}");
    }
    ps_bytes_puts(output, "]}\n");
}

static int open_models(session *s, ps_error *error)
{
    const ps_options *options = s->options;
    for (int i = 0; i < options->models.count; i++)
        s->names[s->model_count++] = options->models.paths[i];
    if (!s->model_count && !options->descriptors.count)
        s->names[s->model_count++] = options->config.describer.model;
    for (int i = 0; i < s->model_count; i++)
        PS_TRY(ps_model_open(&s->models[i], s->names[i], error));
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
    uint8_t *patches = ps_alloc(PS_SHEET_PATCHES, PS_SCENE_AREA);
    int status = patches ? PS_OK : PS_NO_MEMORY(error);
    for (int sheet = 0; sheet < scene->sheet_count && !status; sheet++)
        status = ps_scene_read_sheet(scene, sheet, patches, error);
    free(patches);
    ps_bytes_printf(output, "%s: %d patches, %d points, %d pairs, %d matching\n", scene->name,
                    scene->patch_count, scene->point_count, scene->pair_count, scene->match_count);
    return status;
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
    PS_TRY(open_models(s, error));
    /* HPatches too is a folder of folders of pictures. */
    if (options->train || options->methods.count ||
        (!options->hpatches && ps_names_pictures(options->arguments.paths[0])))
        return ps_eval_pictures(options, s->models, s->names, s->model_count, output, error);
    for (int i = 0; i < options->arguments.count; i++)
        if (ps_names_a_clip(options->arguments.paths[i]))
            return ps_eval_clips(options, s->models, s->names, s->model_count, output, error);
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
    if (!(s->results = ps_alloc((size_t)count, sizeof *s->results)))
        return PS_NO_MEMORY(error);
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
    (options->json ? put_json : put_table)(s, output);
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
    }
    ps_thread_pool_destroy(s.pool);
    return status;
}
