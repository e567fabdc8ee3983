/* patchstream reconstruct: `match --colmap`, then COLMAP's mapper, and then a check of its model.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "matchers/multiview/consistency.h"
#include "pipeline/cli/commands.h"
#include "pipeline/reconstruction/scene.h"
#include "stages/outputs/colmap/review.h"
#include "stages/runtime/terminal.h"

enum { USUAL_VIEWS = 150, NAMED_VIEWS = 8 };

/* Of colmap.motion. Whoever asks for a number of views gets it, unless the camera stands still. */
#define ASKED_MOTION 0.25f

/* Adds the frames that will be taken of an input. Returns 0 if it does not say. */
static int count_frames(const char *path, const ps_options *options, double *frames,
                        ps_error *error)
{
    const ps_source_config *source = &options->config.source;
    ps_reader *reader;
    if (ps_input_kind_of(path) != PS_INPUT_FILE)
        return 0;
    PS_TRY(ps_reader_open(&reader, path, &(ps_reading){.config = source}, error));
    const ps_reader_position input = ps_reader_tell(reader);
    ps_reader_close(reader);
    char *unit;
    const double start = strtod(source->start, &unit) * (*unit ? input.rate : 1);
    *frames += (input.still ? 1 : fmax((double)input.expected - start, 0)) / source->every;
    /* Whoever took photographs has chosen the views already. */
    return input.still ? options->views > 0 : input.expected > 0;
}

static int space_views(const ps_options *options, ps_config *config, ps_error *error)
{
    PS_SCOPED(ps_path_list) inputs = {0};
    double frames = 0;
    int known = 1;
    for (int i = 0; i < options->arguments.count; i++)
        PS_TRY(ps_inputs_add(&inputs, options->arguments.paths[i], NULL, error));
    for (int i = 0; i < inputs.count && known; i++)
        PS_TRY(known = count_frames(inputs.paths[i], options, &frames, error));
    if (options->frames && (known ? (double)options->frames < frames : options->views > 0))
        frames = (double)options->frames;
    else if (!known)
        return options->views ? PS_REFUSE(error, "--views needs --frames here, since the input "
                                                 "does not say how long it is")
                              : PS_OK;
    if (options->views)
        config->colmap.motion *= ASKED_MOTION;
    config->colmap.gap =
        fmaxf(config->colmap.gap,
              (float)(frames / (double)(options->views ? options->views : USUAL_VIEWS)));
    return PS_OK;
}

static int write_database(const ps_options *options, ps_error *error)
{
    ps_options matching = *options;
    sigset_t signals;
    matching.out = NULL;
    for (int i = 0; ps_outputs[i]; i++)
        if (!strcmp(ps_outputs[i]->option, "colmap"))
            matching.outputs[i] = options->out;
    PS_TRY(space_views(options, &matching.config, error));
    /* The supervisor leaves blocked the signals that are to end the mapper and us. */
    sigprocmask(SIG_BLOCK, NULL, &signals);
    PS_TRY(ps_run_command(&matching, NULL, error));
    sigprocmask(SIG_SETMASK, &signals, NULL);
    return PS_OK;
}

static void tell_result(const ps_scene_model *scene, const char *verdict)
{
    const int views = scene->graph.view_count, left_out = views - scene->agreement.placed;
    if (!scene->quiet)
        ps_say("views        %d of %d placed\npoints       %d, with a mean error of %.2f px\n"
               "check        %s\nreport       %s/" PS_REPORT_FILE "\n",
               scene->agreement.placed, views, scene->model.point_count, scene->model.error,
               verdict, scene->folder);
    PS_SCOPED(ps_bytes) names = {0};
    for (int v = 0, named = 0; v < views && named < NAMED_VIEWS; v++)
        if (!scene->model.views[v].placed)
            ps_bytes_printf(&names, "%s%s", named++ ? ", " : "", scene->names.paths[v]);
    if (left_out)
        ps_say("patchstream: warning: %d of %d views were left out: %s%s\n", left_out, views,
               names.data ? (const char *)names.data : "",
               left_out > NAMED_VIEWS ? ", and the others that the report lists" : "");
}

static int build_scene(ps_scene_model *scene, ps_error *error)
{
    PS_SCOPED(ps_bytes) verdict = {0};
    PS_TRY(scene->rejected =
               ps_load_view_graph(scene->folder, &scene->graph, &scene->names, error));
    PS_TRY(ps_check_pairs(&scene->graph, error));
    PS_TRY(ps_map_scene(scene, error));
    if (!scene->agreement.wrong) {
        PS_TRY(ps_write_points(scene, error));
        PS_TRY(ps_write_transforms(scene, error));
    }
    PS_TRY(ps_write_scene_report(scene, error));
    PS_TRY(ps_record_results(scene->folder, error));
    ps_put_agreement(&verdict, scene);
    PS_TRY(ps_bytes_status(&verdict, error));
    if (scene->agreement.wrong)
        return PS_FAIL(error, "%s; see %s/" PS_REPORT_FILE, (const char *)verdict.data,
                       scene->folder);
    tell_result(scene, (const char *)verdict.data);
    return PS_OK;
}

int ps_reconstruct_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    static const char *const results[] = {PS_TRANSFORMS_FILE, PS_POINTS_FILE, PS_REPORT_FILE, NULL};
    (void)output;
    ps_config config = options->config;
    PS_SCOPED(ps_path_list) earlier = {0};
    if (!options->out || !options->arguments.count)
        return PS_REFUSE(error, "expected: patchstream reconstruct INPUT... --out DIR");
    PS_TRY(ps_config_read_camera(&config, error));
    PS_TRY(ps_check_exportable(config.matcher.cameras, error));
    PS_TRY(ps_require_colmap(error));
    PS_TRY(ps_list_earlier_results(options->out, &earlier, error));
    ps_paths_write_in(options->paths, options->out, results, PS_WRITE_FILE);
    PS_TRY(write_database(options, error));
    for (int i = 0; i < earlier.count; i++)
        if (unlink(earlier.paths[i]) && errno != ENOENT)
            return PS_FAIL(error, "cannot remove %s: %s", earlier.paths[i], strerror(errno));
    ps_scene_model scene = {options->out, config.matcher.cameras->count > 0,
                            .quiet = options->quiet};
    const int status = build_scene(&scene, error);
    ps_view_graph_free(&scene.graph);
    ps_path_list_free(&scene.names);
    ps_sparse_model_free(&scene.model);
    return status;
}
