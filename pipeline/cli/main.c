#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "core/basics.h"
#include "core/secrets.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"
#include "transport/keys.h"

static int config_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    if (options->arguments.count)
        return PS_REFUSE(error, "config takes no arguments; name a file or preset with --config");
    ps_config config = options->config;
    ps_settings_write(ps_config_settings(&config), output);
    return PS_OK;
}

static int keys_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    if (options->arguments.count != 1)
        return PS_REFUSE(error, "expected: patchstream keys NAME");
    const char *name = options->arguments.paths[0];
    PS_TRY(ps_keys_make(name, error));
    ps_bytes_printf(output, "%s.key is for this host alone; %s.pub is for its peers\n", name, name);
    return PS_OK;
}

typedef struct {
    const char *name, *arguments, *purpose;
    ps_command id;
    ps_command_main *main;
} command;

static const command commands[] = {
    {"match", "INPUT...", "match points from frame to frame, and learn from them", PS_COMMAND_MATCH,
     ps_run_command},
    {"track", "INPUT", "follow chosen points, boxes and planes through a whole clip",
     PS_COMMAND_TRACK, ps_run_command},
    {"index", "INPUT... --out FILE", "keep frames in an index of places", PS_COMMAND_INDEX,
     ps_index_command},
    {"locate", "QUERY... --index FILE", "find the indexed frames that show the same place",
     PS_COMMAND_LOCATE, ps_locate_command},
    {"reconstruct", "INPUT... --out DIR", "find the cameras and the points of a scene, with COLMAP",
     PS_COMMAND_RECONSTRUCT, ps_reconstruct_command},
    {"learn", "INPUT... --out DIR", "learn a descriptor from footage", PS_COMMAND_LEARN,
     ps_run_command},
    {"train", "SCENE... --out M", "train a model on labelled patches or pictures", PS_COMMAND_TRAIN,
     ps_train_command},
    {"eval", "SCENE...|CLIP...", "score models on labelled patches or pictures, or on footage",
     PS_COMMAND_EVAL, ps_eval_command},
    {"model", "info|export M", "describe a model, or export it", PS_COMMAND_MODEL,
     ps_model_command},
    {"config", "", "print every setting, with its meaning", PS_COMMAND_CONFIG, config_command},
    {"stage", "NAME INPUT...", "run one stage of match or learn by hand", PS_COMMAND_STAGE,
     ps_run_command},
    {"keys", "NAME", "make a host's keys, for stages that meet over TCP", PS_COMMAND_KEYS,
     keys_command},
};

static void describe_program(ps_bytes *output)
{
    ps_bytes_puts(output, "patchstream finds the same points again from frame to frame.\n\n"
                          "Usage: patchstream COMMAND [OPTION]...\n\n");
    for (const command *c = commands; c < commands + PS_COUNT(commands); c++)
        ps_bytes_printf(output, "  %s %-*s %s\n", c->name, 29 - (int)strlen(c->name), c->arguments,
                        c->purpose);
    ps_bytes_puts(
        output, "\nAn INPUT is a video, still images, a folder or pattern of either, - "
                "for standard input,\n"
                "a camera such as /dev/video0, a URL, or lavfi:GRAPH.\n"
                "A SCENE is a folder in the layout of the Brown patch benchmark.\n"
                "In its place may be labelled pictures: a folder for each class, or an IDX file,\n"
                "with @odd, @even or @N after the name to take a part of them.\n"
                "`patchstream COMMAND --help` lists a command's options.\n");
}

static void describe_command(const command *c, ps_bytes *output)
{
    ps_bytes_printf(output, "Usage: patchstream %s %s [OPTION]...\nTo %s.\n\n", c->name,
                    c->arguments, c->purpose);
    ps_options_describe(c->id, output);
}

static int dispatch(int argc, char **argv, ps_bytes *output, ps_error *error)
{
    static const char version[] = "patchstream " PS_VERSION "\n";
    if (argc < 2)
        return PS_REFUSE(error, "no command given; see patchstream --help");
    if (!strcmp(argv[1], "--version")) {
        ps_bytes_puts(output, version);
        return PS_OK;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        describe_program(output);
        return PS_OK;
    }
    const command *c = commands;
    while (strcmp(c->name, argv[1]) != 0)
        if (++c == commands + PS_COUNT(commands))
            return PS_REFUSE(error, "unknown command '%s'; see patchstream --help", argv[1]);
    ps_options options;
    int status = ps_options_parse(&options, c->id, argc - 1, argv + 1, error);
    if (!status && options.help)
        describe_command(c, output);
    else if (!status && options.version)
        ps_bytes_puts(output, version);
    else if (!status)
        status = c->main(&options, output, error);
    if (!status && options.repeated)
        ps_say("patchstream: warning: --%s was given more than once, and only the last was used\n",
               options.repeated);
    ps_options_free(&options);
    return status;
}

/* Any user can list a process's arguments, so the command works from a copy. */
static int dispatch_privately(int argc, char **argv, ps_bytes *output, ps_error *error)
{
    PS_SCOPED(ps_path_list) copy = {0};
    for (int i = 0; i < argc; i++) {
        const size_t length = strlen(argv[i]);
        PS_TRY(ps_path_list_add(&copy, argv[i], error));
        ps_url_hide_secrets(argv[i]);
        memset(argv[i] + strlen(argv[i]), 0, length - strlen(argv[i]));
    }
    return dispatch(argc, copy.paths, output, error);
}

int main(int argc, char **argv)
{
    /* A closed pipe or a file size limit is then an error like any other, with a message. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    ps_error error;
    ps_bytes output = {0};
    /* Whichever library loads OpenBLAS, it is to start no threads: see core/blas.c. */
    int status = setenv("OPENBLAS_NUM_THREADS", "1", 1)
                     ? PS_NO_MEMORY(&error)
                     : dispatch_privately(argc, argv, &output, &error);
    if (!status)
        status = ps_bytes_status(&output, &error);
    if (!status && output.size &&
        (fwrite(output.data, 1, output.size, stdout) != output.size || fflush(stdout)))
        status = PS_FAIL(&error, "cannot write standard output: %s", strerror(errno));
    ps_bytes_free(&output);
    if (status)
        ps_say("patchstream: %s\n", error.message);
    return status == PS_USAGE ? 2 : status ? 1 : 0;
}
