/* patchstream match, track, learn and stage: checks all that can be checked before anything is
 * written, and then starts the stages. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/cpu.h"
#include "evaluation/patches/export.h"
#include "media/playlist.h"
#include "pipeline/cli/commands.h"
#include "pipeline/supervisor/supervisor.h"
#include "stages/runtime/shared.h"
#include "stages/runtime/terminal.h"

static int list_right_inputs(ps_run *run, const ps_options *options, bool reads, ps_error *error)
{
    const char *name = options->stereo;
    if (!name)
        return ps_rig_is_known(&run->config.tracker.rig) && options->command == PS_COMMAND_MATCH
                   ? PS_REFUSE(error, "--baseline and --rig need a second camera; give --stereo")
                   : PS_OK;
    if (run->reference == PS_REFERENCE_FIXED || options->out)
        return PS_REFUSE(error, "--stereo does not go with a reference image, or with --out");
    run->stereo = true;
    if (!reads || !strcmp(name, "beside"))
        return PS_OK;
    const char *left = run->inputs.paths[0];
    if (!strcmp(name, left) && ps_input_kind_of(name) != PS_INPUT_FILE)
        return PS_REFUSE(error, "both cameras are one input; if it packs their pictures side by "
                                "side, write --stereo beside");
    PS_TRY(ps_inputs_add(&run->right_inputs, name, ps_warn, error));
    return ps_inputs_check(&run->right_inputs, &run->config.source, ps_warn, error);
}

static int list_inputs(ps_run *run, const ps_options *options, int first, ps_error *error)
{
    const char *reference = options->reference;
    /* Of stages run by hand, only decode reads the inputs, which may be on its host alone. */
    const bool reads =
        !first || (options->arguments.count && !strcmp(options->arguments.paths[0], "decode"));
    if (options->arguments.count < first)
        return PS_REFUSE(error, "no stage named; see patchstream stage --help");
    if (reads && options->arguments.count == first)
        return PS_REFUSE(error,
                         "no input given; name a video, images, a folder, or - for standard input");
    if (reference && !strcmp(reference, "first")) {
        run->reference = PS_REFERENCE_FIRST;
    } else if (reference && strcmp(reference, "previous") != 0) {
        run->reference = PS_REFERENCE_FIXED;
        ps_reader *reader = NULL;
        const bool is_image = !reads || (ps_input_kind_of(reference) == PS_INPUT_FILE &&
                                         !ps_reader_open(&reader, reference, NULL, error) &&
                                         ps_reader_tell(reader).still);
        ps_reader_close(reader);
        if (!is_image)
            return PS_FAIL(error,
                           "--reference takes previous, first or an image, and %s is no image that "
                           "can be read",
                           reference);
        PS_TRY(ps_path_list_add(&run->inputs, reference, error));
    }
    for (int i = first; i < options->arguments.count; i++) {
        const char *name = options->arguments.paths[i];
        const int status = ps_inputs_add(&run->inputs, name, reads ? ps_warn : NULL, error);
        PS_TRY(status && !reads ? ps_path_list_add(&run->inputs, name, error) : status);
        run->live |= ps_input_is_live(name, &run->config.source);
    }
    if (reads)
        PS_TRY(ps_inputs_check(&run->inputs, &run->config.source, ps_warn, error));
    return list_right_inputs(run, options, reads, error);
}

static void size_pipeline(ps_run *run)
{
    ps_config *config = &run->config;
    /* Detecting and describing are each about a third of the work. */
    if (!config->pipeline.workers)
        config->pipeline.workers = ps_clamp((ps_cpu_cores() + 1) / 2, 1, 8);
    run->graph.workers = config->pipeline.workers;
    /* The learner acknowledges in bursts, and the others should not idle between them. */
    if (!config->pipeline.window)
        config->pipeline.window = 4 + 3 * config->pipeline.workers + (ps_run_learns(run) ? 9 : 0);
}

/* A stage on another host cannot see the files of the others. */
static bool is_needed_by(const ps_options *options, ps_stage_kind kind)
{
    return options->command != PS_COMMAND_STAGE ||
           !strcmp(options->arguments.paths[0], ps_stages[kind].name);
}

static int check_addresses(ps_run *run, const ps_options *options, ps_error *error)
{
    const ps_pipeline_config *config = &run->config.pipeline;
    const char *list = config->remote;
    for (size_t length; (length = strcspn(list += strspn(list, ", "), ", ")); list += length)
        run->remote |= 1u << ps_stage_named(list, length);
    if (run->remote & (PS_STAGE(DECODE) | PS_STAGE(COUNT)) || (run->remote && !*config->address))
        return PS_REFUSE(error, "pipeline.remote takes the names of stages other than decode, and "
                                "needs pipeline.address");
    const bool by_hand = options->command == PS_COMMAND_STAGE;
    const ps_endpoint endpoints[] = {
        ps_endpoint_at(config, by_hand || *config->address ? config->address : NULL,
                       !by_hand ||
                           (options->arguments.count && is_needed_by(options, PS_STAGE_DECODE))),
        ps_endpoint_at(config, options->listen, true),
        ps_endpoint_at(config, run->learn_server, false)};
    for (int i = 0; i < PS_COUNT(endpoints); i++)
        if (endpoints[i].address)
            PS_TRY(ps_endpoint_check(&endpoints[i], error));
    return PS_OK;
}

static int choose_outputs(ps_run *run, const ps_options *options, ps_error *error)
{
    bool any = options->learn || options->jsonl || options->loops, colmap = false;
    for (int i = 0; ps_outputs[i]; i++)
        if ((run->outputs[i] = options->outputs[i])) {
            any = true;
            colmap |= !strcmp(ps_outputs[i]->option, "colmap");
            run->needs |= ps_outputs[i]->needs;
        }
    if (options->out && any)
        return PS_REFUSE(error,
                         "--out is learn's, and does not go with --learn or with match's outputs");
    return run->exhaustive && !colmap ? PS_REFUSE(error, "--exhaustive goes with --colmap") : PS_OK;
}

static int make_room_for_places(ps_run *run, ps_error *error)
{
    const ps_tracker_setup setup = ps_run_tracker_setup(run);
    run->places.size = ps_tracker_places_size(&setup);
    return (run->places.data = ps_shared_alloc(run->places.size))
               ? PS_OK
               : PS_FAIL(error, "there is no memory for %d places; lower loops.places",
                         setup.loops.places);
}

static const char *socket_path(const char *address)
{
    return address && !strncmp(address, "ipc://", 6) ? address + 6 : NULL;
}

/* Only the outputs of the stages that are on this host. */
static int claim_paths(const ps_run *run, const ps_options *options, ps_error *error)
{
    static const char *const models[] = {PS_CONVNET_FILE, PS_RBM_FILE, PS_DENSE_FILE, NULL},
                             *const state[] = {PS_STATE_FILE, PS_DENSE_STATE_FILE, PS_START_FILE,
                                               PS_JOURNAL_FILE, NULL},
                             *const scene[] = {"info.txt", "m50_*.txt", "patches*.bmp", NULL};
    const bool sink = is_needed_by(options, PS_STAGE_SINK),
               learner = is_needed_by(options, PS_STAGE_LEARN) && run->learn_folder;
    ps_paths *paths = options->paths;
    ps_paths_read_inputs(paths, &run->inputs);
    ps_paths_read_inputs(paths, &run->right_inputs);
    ps_paths_write(paths, sink ? run->jsonl : NULL, PS_WRITE_FILE);
    for (int i = 0; sink && ps_outputs[i]; i++) {
        const char *target = run->outputs[i];
        if (ps_outputs[i]->files)
            ps_paths_write_in(paths, target, ps_outputs[i]->files, PS_WRITE_FILE);
        else
            ps_paths_write(paths, ps_outputs[i]->is_file ? target : socket_path(target),
                           PS_WRITE_FILE);
    }
    if (is_needed_by(options, PS_STAGE_DECODE)) /* the coordinator's inbox */
        ps_paths_write_in(paths, socket_path(run->config.pipeline.address),
                          (const char *[]){"0", NULL}, PS_WRITE_FILE);
    if (learner) {
        ps_paths_write_in(paths, run->learn_folder, models, PS_WRITE_MODEL);
        ps_paths_write_in(paths, run->learn_folder, state, PS_WRITE_FILE);
        ps_paths_write_in(paths, run->save_pairs, scene, PS_WRITE_FILE);
        ps_paths_write(paths, run->report, PS_WRITE_FILE);
    }
    PS_TRY(ps_paths_claim(paths, error));
    for (int i = 0; sink && ps_outputs[i]; i++)
        if (run->outputs[i] && ps_outputs[i]->check)
            PS_TRY(ps_outputs[i]->check(run->outputs[i], run, error));
    return learner && run->save_pairs ? ps_export_check(run->save_pairs, error) : PS_OK;
}

static int prepare(ps_run *run, const ps_options *options, ps_error *error)
{
    const bool by_hand = options->command == PS_COMMAND_STAGE;
    if (options->command == PS_COMMAND_LEARN && !options->out)
        return PS_REFUSE(error, "learn needs --out DIR");
    if (ps_run_goes_both_ways(run))
        PS_TRY(ps_check_track_inputs(options, error));
    PS_TRY(choose_outputs(run, options, error));
    PS_TRY(ps_config_read_camera(&run->config, error));
    PS_TRY(check_addresses(run, options, error));
    size_pipeline(run);
    if (options->listen && options->arguments.count)
        return PS_REFUSE(error, "--listen takes no inputs; each camera runs match --learn %s",
                         options->listen);
    if (!options->listen)
        PS_TRY(list_inputs(run, options, by_hand, error));
    PS_TRY(ps_list_targets(run, options, error));
    if (ps_run_goes_both_ways(run))
        PS_TRY(ps_prepare_track(run, options, error));
    if (*run->config.source.mask &&
        (is_needed_by(options, PS_STAGE_DETECT) || is_needed_by(options, PS_STAGE_PAIR) ||
         (run->config.tracker.align &&
          (is_needed_by(options, PS_STAGE_MATCH) ||
           (run->needs & PS_NEEDS_MASK && is_needed_by(options, PS_STAGE_SINK))))))
        PS_TRY(ps_load_mask(&run->mask, run->config.source.mask, error));
    const ps_model_use use = {run->learn_folder, run->learn_server, ps_run_scores(run),
                              options->model_named,
                              run->targets.count || run->needs & PS_NEEDS_DENSE};
    PS_TRY(ps_models_open(&run->models, &run->config, use, error));
    if (run->config.tracker.seeks_loops && is_needed_by(options, PS_STAGE_MATCH))
        PS_TRY(make_room_for_places(run, error));
    /* Forked stages share one model, and a learner's own stages fetch its weights. */
    if (*run->config.pipeline.address && !run->learn_folder)
        PS_TRY(ps_model_fingerprint(run->models.model, &run->fingerprint, error));
    PS_TRY(claim_paths(run, options, error));
    /* Opening has put a saved file in place of the name, or `default` beside a new RBM. */
    if (!run->quiet && !by_hand && strcmp(run->config.describer.model, "default") != 0 &&
        strcmp(run->config.describer.model, options->config.describer.model) != 0)
        ps_say("resuming from %s, version %lld\n", run->config.describer.model,
               (long long)run->models.model->version);
    return PS_OK;
}

static int run_one_stage(ps_run *run, const ps_options *options, ps_error *error)
{
    const char *name = options->arguments.paths[0];
    const int64_t worker = PS_MAX(options->worker, 1);
    const ps_stage_kind kind = ps_stage_named(name, strlen(name));
    if (kind < PS_STAGE_COUNT && is_needed_by(options, kind) &&
        worker <= ps_graph_processes(run->graph, kind))
        return ps_stage_run(run, kind, (int)worker - 1, error);
    return PS_REFUSE(error, "a run with these options has no stage '%s' number %lld", name,
                     (long long)worker);
}

int ps_run_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    (void)output; /* records are written as they come; stages/table.c has a frame's way to them */
    const bool is_track = options->command == PS_COMMAND_TRACK;
    const bool remote = options->learn && ps_address_is_tcp(options->learn);
    const bool endless = options->listen ? !options->steps && options->minutes == 0 : !options->out;
    ps_run run = {.config = options->config,
                  .graph.purpose = (options->out ? 0 : PS_MATCHING) |
                                   (options->out || options->learn ? PS_LEARNING : 0) |
                                   (options->config.pipeline.split_extract ? PS_SPLIT : 0),
                  .frames = options->frames,
                  .budget = {options->steps, options->minutes, ps_wall_seconds(),
                             .endless = endless, .reproducible = !endless && options->minutes == 0,
                             .checkpoints = true},
                  .jsonl = is_track ? NULL : options->jsonl,
                  .report = options->report,
                  .save_pairs = options->save_pairs,
                  .learn_folder = options->out ? options->out
                                  : remote     ? NULL
                                               : options->learn,
                  .learn_server = remote ? options->learn : NULL,
                  .exhaustive = options->exhaustive,
                  .reconstructs = options->command == PS_COMMAND_RECONSTRUCT,
                  .shared = ps_shared_alloc(sizeof(ps_shared)),
                  .quiet = options->quiet};
    run.config.tracker.seeks_loops = options->loops;
    if (is_track)
        ps_config_for_track(&run.config);
    int status = run.shared ? prepare(&run, options, error) : PS_NO_MEMORY(error);
    if (!status && is_track && run.config.adapt.enabled)
        status = ps_adapt_to_clip(&run, error);
    if (!status)
        status = options->listen ? ps_learn_server_run(&run, options->listen, error)
                 : options->command == PS_COMMAND_STAGE ? run_one_stage(&run, options, error)
                 : is_track                             ? ps_run_track(&run, options, error)
                                                        : ps_supervise(&run, error);
    /* An interruption is how a live source ends, but a part of a file is not what was asked for. */
    if (!status && run.reconstructs && run.shared->draining && !run.live)
        status = PS_FAIL(error, "interrupted before the mapper started");
    const int files[] = {run.query_frames, run.clip_frames, run.target_rows};
    for (int i = 0; i < PS_COUNT(files); i++)
        if (files[i] > 0)
            close(files[i]);
    ps_targets_free(&run.targets);
    ps_models_close(&run.models);
    ps_mask_destroy(run.mask);
    ps_shared_free((void *)run.places.data, run.places.size);
    ps_shared_free(run.shared, sizeof(ps_shared));
    ps_path_list_free(&run.inputs);
    ps_path_list_free(&run.right_inputs);
    return status;
}
