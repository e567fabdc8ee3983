/* The frames of a command that reads its inputs itself, and starts no stages. */
#pragma once

#include "pipeline/cli/options.h"

typedef struct {
    const ps_options *options;
    ps_path_list list;
    ps_mask *mask; /* or NULL */
    ps_playlist *playlist;
    ps_playlist_frame frame; /* in hand */
    int64_t taken;
} ps_command_inputs;

/* Claims the inputs, with the outputs that have been noted. Close it after a failure too. */
int ps_command_inputs_open(ps_command_inputs *inputs, const ps_options *options, ps_error *error);

/* Warns of any damage that was met. */
void ps_command_inputs_close(ps_command_inputs *inputs);

/* Returns 1 for a frame; 0 at the end, after --frames or after an interruption; or a failure. */
int ps_command_inputs_next(ps_command_inputs *inputs, ps_error *error);

int ps_load_mask(ps_mask **mask, const char *path, ps_error *error);

/* From now on the first SIGINT or SIGTERM only sets the flag. A second ends the program at once. */
extern atomic_bool ps_interrupted;
int ps_watch_for_interruption(ps_error *error);
