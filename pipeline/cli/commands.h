/* The subcommands. */
#pragma once

#include "evaluation/patches/scene.h"
#include "evaluation/transfer/pictures.h"
#include "pipeline/cli/inputs.h"

/* What a command appends to `output` goes to standard output if it succeeds. */
typedef int ps_command_main(const ps_options *options, ps_bytes *output, ps_error *error);

ps_command_main ps_run_command; /* match, track, learn and stage */
ps_command_main ps_train_command, ps_eval_command, ps_model_command;
ps_command_main ps_index_command, ps_locate_command, ps_reconstruct_command;

/* The part of `train` that takes footage, and whether the options are for it. */
bool ps_trains_dense_model(const ps_options *options);
int ps_train_dense_model(const ps_options *options, ps_error *error);

/* The parts of a run that concern targets, in the order of their use. All but the second are for
 * `track` alone. */
int ps_check_track_inputs(const ps_options *options, ps_error *error);
int ps_list_targets(ps_run *run, const ps_options *options, ps_error *error);
int ps_prepare_track(ps_run *run, const ps_options *options, ps_error *error);
int ps_adapt_to_clip(ps_run *run, ps_error *error);
int ps_run_track(ps_run *run, const ps_options *options, ps_error *error);

/* Notes the sheets and lists of a scene as inputs. */
void ps_paths_read_scene(ps_paths *paths, const ps_scene *scene);

/* The part of `eval` that takes footage, and whether an argument is for it. */
bool ps_names_a_clip(const char *name);
int ps_eval_clips(const ps_options *options, ps_model *const *models, ps_dense_model *const *dense,
                  const char *const *names, int count, ps_bytes *output, ps_error *error);

/* Opens labelled pictures, and refuses them if one is an output. Destroy them after that too. */
int ps_open_pictures(ps_pictures **pictures, const char *name, ps_paths *paths, ps_error *error);

/* The part of `eval` that takes labelled pictures. */
int ps_eval_pictures(const ps_options *options, ps_model *const *models, const char *const *names,
                     int count, ps_bytes *output, ps_error *error);
