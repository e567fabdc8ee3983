/* The command line. */
#pragma once

#include "pipeline/cli/paths.h"
#include "stages/outputs/output.h"

/* As bits, so that an option can name those that take it. */
typedef enum {
    PS_COMMAND_MATCH = 1,
    PS_COMMAND_LEARN = 2,
    PS_COMMAND_STAGE = 4,
    PS_COMMAND_MODEL = 8,
    PS_COMMAND_CONFIG = 16,
    PS_COMMAND_TRAIN = 32,
    PS_COMMAND_EVAL = 64,
    PS_COMMAND_KEYS = 128,
    PS_COMMAND_INDEX = 256,
    PS_COMMAND_LOCATE = 512,
    PS_COMMAND_TRACK = 1024,
    PS_COMMAND_RECONSTRUCT = 2048,
} ps_command;

/* Texts point into argv, and are NULL if not given; numbers are 0. */
typedef struct {
    ps_command command;
    ps_config config; /* the defaults, then each --config, then the other options in order */
    ps_paths
        *paths; /* with the files that the options name to be read, for the command to add to */
    const char *stereo;
    const char *repeated; /* an option whose first value a second has replaced */
    ps_path_list arguments, models, descriptors, follow, methods;
    const char *reference, *learn, *out, *jsonl, *validate, *pairs, *report, *save_pairs, *hpatches,
        *listen, *onnx, *mask, *index, *train, *targets, *grid;
    const char *csv, *npz, *blender, *video, *editor; /* of track */
    const char *outputs[PS_MAX_OUTPUTS];              /* in the order of ps_outputs */
    int64_t frames, steps, worker, top, views;
    double minutes;
    bool model_named; /* by an option, even if as `default` */
    bool exhaustive, loops, json, check, quiet, help, version;
} ps_options;

/* argv[0] is the command's name. Free the options after a failure too. */
int ps_options_parse(ps_options *options, ps_command command, int argc, char **argv,
                     ps_error *error);
void ps_options_free(ps_options *options);

/* Appends a line for each option of a command, and then its presets. */
void ps_options_describe(ps_command command, ps_bytes *text);
