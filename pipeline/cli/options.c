#include "pipeline/cli/options.h"

#include <getopt.h>
#include <string.h>

#include "core/assets.h"
#include "core/basics.h"
#include "learners/start.h"
#include "stages/runtime/terminal.h"

enum {
    MATCH = PS_COMMAND_MATCH | PS_COMMAND_STAGE,
    LEARN = PS_COMMAND_LEARN | PS_COMMAND_STAGE,
    TRACK = PS_COMMAND_TRACK,
    TRAIN = PS_COMMAND_TRAIN,
    EVAL = PS_COMMAND_EVAL,
    SCENE = PS_COMMAND_RECONSTRUCT,
    PLACES = PS_COMMAND_INDEX | PS_COMMAND_LOCATE,
    EVERYWHERE = -1,
    FIRST_CODE = 256, /* getopt's code for the first option, above any letter */
};

typedef enum { FLAG, TEXT, PORT, LIST, COUNT, DURATION, KEY, SET, CONFIG, OUTPUTS } option_type;

typedef struct {
    const char *name, *value;
    int commands;
    option_type type;
    size_t offset;
    const char *key, *help;
} option;

#define MEMBER(type, member) type, offsetof(ps_options, member), NULL
#define SETS(key) KEY, 0, key

static const option table[] = {
    {"model", "M", MATCH, SETS("describer.model"),
     "a model file, a learner's folder, or default, fast, rbm, sift, rootsift, raw"},
    {"out", "FILE", PS_COMMAND_INDEX, MEMBER(TEXT, out), "the index to make, or to add to"},
    {"out", "DIR", SCENE, MEMBER(TEXT, out), "the folder for the images, the model and the report"},
    {"views", "N", SCENE, MEMBER(COUNT, views),
     "about how many frames to use (up to 150 of video, and every photograph)"},
    {"index", "FILE", PS_COMMAND_LOCATE, MEMBER(TEXT, index), "the index to search"},
    {"top", "N", PS_COMMAND_LOCATE, MEMBER(COUNT, top), "the most answers to each query (5)"},
    {"model", "M", PLACES, SETS("describer.model"),
     "the model of a new index; an index keeps and uses its own"},
    {"from", "M|random", LEARN, SETS("describer.model"),
     "the model to start from; `default` if not given"},
    {"out", "DIR", LEARN, MEMBER(TEXT, out),
     "the folder to save in, and to resume from if it exists"},
    {"minutes", "N", LEARN, MEMBER(DURATION, minutes), "train for this long"},
    {"steps", "N", LEARN, MEMBER(COUNT, steps), "train for this many updates"},
    {"report", "FILE.html", LEARN, MEMBER(TEXT, report),
     "write a page of learning curves and mined pairs"},
    {"save-pairs", "DIR", LEARN, MEMBER(TEXT, save_pairs),
     "write the mined pairs as a scene, for eval and train"},
    {"keypoints", "N", MATCH | LEARN | EVAL | PLACES | SCENE, SETS("detector.keypoints"),
     "the most keypoints in a frame (1000)"},
    {"geometry", "KIND", MATCH, SETS("matcher.geometry"),
     "auto, none, similarity, affine, homography, fundamental, essential"},
    {"reference", "WHAT", MATCH, MEMBER(TEXT, reference),
     "what to match against: previous, first, or an image file"},
    {"follow", "TARGET", MATCH | TRACK, MEMBER(LIST, follow),
     "[NAME=]X,Y[@FRAME], or X,Y,W,H, or four corners; may be repeated"},
    {"targets", "FILE.csv", MATCH | TRACK, MEMBER(TEXT, targets),
     "follow the rows of name,frame,x,y[,width,height]"},
    {"grid", "N[@FRAME]", MATCH | TRACK, MEMBER(TEXT, grid),
     "follow N rows of N points, up to 100"},
    {"model", "M", TRACK, SETS("describer.model"),
     "a dense model's file or a learner's folder, in place of the shipped one"},
    {"adapt", NULL, TRACK, SETS("adapt.enabled"), "train the dense net on the clip first"},
    {"loops", NULL, MATCH, MEMBER(FLAG, loops), "report when a frame shows an earlier place"},
    {"frames", "N", TRACK | MATCH | LEARN | EVAL | PLACES | SCENE, MEMBER(COUNT, frames),
     "stop after this many frames"},
    {"start", "N|SECONDSs", TRACK | MATCH | LEARN | EVAL | PLACES | SCENE, SETS("source.start"),
     "the first frame to take of each video"},
    {"every", "N", TRACK | MATCH | LEARN | EVAL | PLACES | SCENE, SETS("source.every"),
     "take one frame in N"},
    {"live", NULL, MATCH | LEARN, SETS("source.live"),
     "play the input in real time, and drop frames to keep up"},
    {"mask", "IMAGE", MATCH | LEARN | EVAL | PLACES | SCENE, SETS("source.mask"),
     "find no keypoints where this image is dark"},
    {"size", "WxH", MATCH | LEARN | PLACES | SCENE, SETS("source.size"),
     "the size of a camera's frames, or of raw frames in a pipe"},
    {"rate", "FPS", MATCH | LEARN | PLACES | SCENE, SETS("source.rate"),
     "the frame rate of a camera, or of raw frames"},
    {"format", "NAME", MATCH | LEARN | PLACES | SCENE, SETS("source.format"),
     "the format of a camera or raw frames: mjpeg, rgb24, gray..."},
    {"learn", "DIR|ADDRESS", MATCH, MEMBER(TEXT, learn),
     "learn while matching, or send pairs to tcp://HOST:PORT"},
    {"listen", "ADDRESS", PS_COMMAND_LEARN, MEMBER(TEXT, listen),
     "learn from the cameras that connect to tcp://HOST:PORT"},
    {"jsonl", "FILE|-", MATCH | TRACK, MEMBER(TEXT, jsonl), "write a JSON record for each frame"},
    {"csv", "FILE|-", TRACK, MEMBER(TEXT, csv), "write a row for each target in each frame"},
    {"npz", "FILE", TRACK, MEMBER(TEXT, npz), "write NumPy arrays of the paths"},
    {"blender", "FILE.py", TRACK, MEMBER(TEXT, blender),
     "write a script that makes Blender's tracks"},
    {"video", "FILE", TRACK, MEMBER(TEXT, video), "write the footage with the targets drawn on it"},
    {"view", "[PORT]", TRACK, MEMBER(PORT, editor),
     "place and correct the targets on a web page, on this host only"},
    {NULL, NULL, MATCH, OUTPUTS, 0, NULL, NULL},
    {"camera", "FX,FY,CX,CY", MATCH | SCENE, SETS("camera.calibration"),
     "the calibration; add K1,K2,P1,P2, or give MODEL,PARAMS"},
    {"stereo", "RIGHT|beside", MATCH, MEMBER(TEXT, stereo),
     "a second camera's input, or the right half of each picture"},
    {"baseline", "METRES", MATCH, SETS("camera.baseline"),
     "with --camera, the distance between two rectified cameras"},
    {"rig", "CAMCHAIN.yaml", MATCH, SETS("camera.rig"), "both cameras' calibration, from Kalibr"},
    {"exhaustive", NULL, MATCH | SCENE, MEMBER(FLAG, exhaustive),
     "match all pairs of views for COLMAP"},
    {"onnx", "FILE", PS_COMMAND_MODEL, MEMBER(TEXT, onnx),
     "the ONNX file that `model export M` writes"},
    {"worker", "N", PS_COMMAND_STAGE, MEMBER(COUNT, worker),
     "which copy of the stage this is, from 1 to pipeline.workers"},
    {"out", "MODEL", TRAIN, MEMBER(TEXT, out),
     "the model file to write; an interrupted run resumes"},
    {"validate", "SCENE", TRAIN, MEMBER(TEXT, validate),
     "keep the weights that do best on this scene, and stop early"},
    {"report", "FILE.html", TRAIN, MEMBER(TEXT, report),
     "write a page of curves and filters, with a comparison with default"},
    {"from", "M", TRAIN, SETS("describer.model"), "go on from this model, not from random weights"},
    {"steps", "N", TRAIN, SETS("train.steps"), "the most updates to make"},
    {"model", "M", EVAL, MEMBER(LIST, models),
     "a model to score, `default` if not given; may be repeated"},
    {"descriptors", "FILE.npy", EVAL, MEMBER(LIST, descriptors),
     "score descriptors from a file, a row a patch; may be repeated"},
    {"pairs", "FILE", TRAIN | EVAL, MEMBER(TEXT, pairs),
     "the list of pairs, in place of the scene's usual one"},
    {"train", "PICTURES", EVAL, MEMBER(TEXT, train),
     "the labelled pictures by which to classify the others"},
    {"method", "HOW", EVAL, MEMBER(LIST, methods),
     "neighbours=K (5), words=N, kmeans=K or largest; may be repeated"},
    {"distance", "KIND", EVAL, SETS("eval.distance"),
     "compare by l2, l1, hamming or js, not the model's own distance"},
    {"normalise", "NORM", EVAL, SETS("eval.normalise"),
     "scale descriptors to unit l1 or l2 length first"},
    {"json", NULL, EVAL | PS_COMMAND_LOCATE, MEMBER(FLAG, json),
     "print JSON in place of the table"},
    {"report", "FILE.html", EVAL, MEMBER(TEXT, report),
     "write a page of curves, mistakes and filters"},
    {"hpatches", "OUT", EVAL, MEMBER(TEXT, hpatches),
     "describe HPatches sequences into CSV files under OUT"},
    {"check", NULL, EVAL, MEMBER(FLAG, check),
     "check each scene's files and print its counts, without scoring"},
    {"config", "FILE|PRESET", EVERYWHERE, CONFIG, 0, NULL,
     "read settings from a file or a built-in preset"},
    {"set", "SECTION.KEY=VALUE", EVERYWHERE, SET, 0, NULL,
     "change one setting; `patchstream config` lists them"},
    {"seed", "N", EVERYWHERE, SETS("pipeline.seed"), "seed every random choice (1)"},
    {"quiet", NULL, EVERYWHERE, MEMBER(FLAG, quiet), "print no progress and no summary"},
    {"help", NULL, EVERYWHERE, MEMBER(FLAG, help), "show this help"},
    {"version", NULL, EVERYWHERE, MEMBER(FLAG, version), "show the version"},
};

enum { MAX_OPTIONS = PS_COUNT(table) + PS_MAX_OUTPUTS };

/* Lists a command's options, with one for each output in place of the row OUTPUTS. */
static int list_options(ps_command command, option list[MAX_OPTIONS])
{
    int count = 0;
    for (const option *o = table; o < table + PS_COUNT(table); o++) {
        if (!(o->commands & (int)command))
            continue;
        if (o->type != OUTPUTS)
            list[count++] = *o;
        for (int i = 0; o->type == OUTPUTS && ps_outputs[i]; i++) {
            const ps_output *out = ps_outputs[i];
            list[count++] = (option){out->option,
                                     out->value,
                                     o->commands,
                                     *out->value == '[' ? PORT : TEXT,
                                     offsetof(ps_options, outputs) + i * sizeof(char *),
                                     NULL,
                                     out->help};
        }
    }
    return count;
}

/* Those of one folder of configs/ follow each other. All but the pipeline's are of models. */
static void describe_presets(ps_command command, ps_bytes *text)
{
    enum { WIDTH = 100 };
    const char *folder = "";
    size_t line = 0;
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        const int users = strcmp(preset->folder, "pipeline") ? TRAIN | PS_COMMAND_LEARN : MATCH;
        if (!(command & (users | PS_COMMAND_CONFIG)))
            continue;
        const bool heading = strcmp(preset->folder, folder) != 0;
        if (heading || text->size - line + strlen(preset->name) >= WIDTH) {
            ps_bytes_puts(text, *folder ? "\n" : "\nPresets for --config:\n");
            line = text->size;
            ps_bytes_printf(text, "  %*s", 12, heading ? preset->folder : "");
            ps_bytes_puts(text, heading ? ":" : " ");
        }
        ps_bytes_printf(text, " %s", preset->name);
        folder = preset->folder;
    }
    ps_bytes_puts(text, *folder ? "\n" : "");
}

void ps_options_describe(ps_command command, ps_bytes *text)
{
    option list[MAX_OPTIONS];
    for (const option *o = list, *end = list + list_options(command, list); o < end; o++)
        ps_bytes_printf(text, "  --%s %-*s %s\n", o->name, 22 - (int)strlen(o->name),
                        o->value ? o->value : "", o->help);
    describe_presets(command, text);
}

static int apply_setting(ps_config *config, const char *setting, ps_error *error)
{
    const char *equals = strchr(setting, '=');
    if (!equals)
        return PS_REFUSE(error, "--set takes SECTION.KEY=VALUE, not '%s'", setting);
    char *name = strndup(setting, (size_t)(equals - setting));
    const int status = name ? ps_settings_set(ps_config_settings(config), name, equals + 1, error)
                            : PS_NO_MEMORY(error);
    free(name);
    return status;
}

/* The last value counts, so that a script's own choice can be overridden. */
static int note_repeat(ps_options *options, const option *o, const char *earlier, const char *value,
                       ps_error *error)
{
    if (!earlier || !strcmp(earlier, value))
        return PS_OK;
    if (!strcmp(o->name, "reference") && strcmp(earlier, "first") != 0 &&
        strcmp(earlier, "previous") != 0)
        return PS_REFUSE(error, "--reference is given twice, and a run has only one; "
                                "`patchstream locate` searches among many images");
    options->repeated = o->name;
    return PS_OK;
}

/* A built-in name means the same in every folder. */
static void warn_of_namesake(const char *name, const char *what)
{
    if (ps_file_exists(name) && !ps_is_folder(name))
        ps_say("patchstream: warning: %s is the built-in %s; write ./%s for the file\n", name, what,
               name);
}

static int apply(ps_options *options, const option *o, const char *value, ps_error *error)
{
    void *member = (char *)options + o->offset;
    long long count;
    if (o->value && !*value && o->type != PORT)
        return PS_REFUSE(error, "--%s needs a value", o->name);
    switch (o->type) {
    case FLAG:
        *(bool *)member = true;
        return PS_OK;
    case PORT:
    case TEXT:
        PS_TRY(note_repeat(options, o, *(const char **)member, value, error));
        *(const char **)member = value;
        return PS_OK;
    case LIST:
        return ps_path_list_add(member, value, error);
    case COUNT:
        if (!ps_parse_integer(value, 1, INT64_MAX / 2, &count))
            return PS_REFUSE(error, "--%s takes a positive whole number, not '%s'", o->name, value);
        *(int64_t *)member = count;
        return PS_OK;
    case DURATION:
        if (!ps_parse_real(value, 1e-6, 1e9, member))
            return PS_REFUSE(error, "--%s takes a positive number, not '%s'", o->name, value);
        return PS_OK;
    case KEY:
        if (!strcmp(o->name, "mask"))
            PS_TRY(note_repeat(options, o, options->mask, value, error));
        options->mask = strcmp(o->name, "mask") ? options->mask : value;
        if (!ps_settings_set(ps_config_settings(&options->config), o->key, o->value ? value : "yes",
                             error))
            return PS_OK;
        ps_error_prefix(error, "--%s", o->name);
        return PS_USAGE;
    case SET:
        return apply_setting(&options->config, value, error);
    default:
        if (ps_asset_find(ps_presets, value))
            warn_of_namesake(value, "preset");
        else
            ps_paths_read(options->paths, value, PS_READ_SETTINGS);
        return ps_settings_load(ps_config_settings(&options->config), value, error);
    }
}

/* getopt takes any unambiguous prefix, which a later release's new option would break. */
static bool is_spelt_out(const char *word, const option *o)
{
    return strcspn(word + 2, "=") == strlen(o->name);
}

/* Applies either the --config options or all the others. */
static int read_arguments(ps_options *options, int argc, char **argv, bool configs, ps_error *error)
{
    option list[MAX_OPTIONS];
    struct option known[MAX_OPTIONS + 1] = {0};
    for (int i = 0, count = list_options(options->command, list); i < count; i++)
        known[i] = (struct option){list[i].name,
                                   list[i].type == PORT ? optional_argument : list[i].value != NULL,
                                   NULL, FIRST_CODE + i};
    optind = 0; /* starts getopt afresh */
    for (int code, at = 1; (code = getopt_long(argc, argv, "-:h", known, NULL)) != -1;
         at = optind) {
        const option *o = code >= FIRST_CODE ? &list[code - FIRST_CODE] : NULL;
        if (code == ':')
            return PS_REFUSE(error, "%s needs a value", argv[at]);
        if (code == '?' || (o && !is_spelt_out(argv[at], o)))
            return PS_REFUSE(error, "unknown option '%s'; see patchstream %s --help", argv[at],
                             argv[0]);
        options->help |= code == 'h';
        /* getopt takes an optional value only after an equals sign. */
        if (o && o->type == PORT && !optarg)
            optarg =
                optind < argc && *argv[optind] && !argv[optind][strspn(argv[optind], "0123456789")]
                    ? argv[optind++]
                    : "";
        if (o && (o->type == CONFIG) == configs)
            PS_TRY(apply(options, o, optarg, error));
        if (code == 1 && !configs)
            PS_TRY(ps_path_list_add(&options->arguments, optarg, error));
    }
    for (int i = optind; i < argc && !configs; i++)
        PS_TRY(ps_path_list_add(&options->arguments, argv[i], error));
    return PS_OK;
}

int ps_options_parse(ps_options *options, ps_command command, int argc, char **argv,
                     ps_error *error)
{
    *options = (ps_options){.command = command};
    PS_TRY(ps_paths_create(&options->paths, error));
    ps_config_defaults(&options->config);
    if (command == PS_COMMAND_TRAIN)
        PS_TRY(ps_settings_set(ps_config_settings(&options->config), "describer.model", "random",
                               error));
    if (command & (int)PLACES) /* an index has its own */
        *options->config.describer.model = 0;
    PS_TRY(read_arguments(options, argc, argv, true, error));
    /* Blank for a while, to see whether an option sets it. */
    char *model = options->config.describer.model, configured[PS_TEXT_SIZE];
    memcpy(configured, model, sizeof configured);
    *model = 0;
    PS_TRY(read_arguments(options, argc, argv, false, error));
    if (!(options->model_named = *model))
        memcpy(model, configured, sizeof configured);
    else if (ps_model_name_is_built_in(model))
        warn_of_namesake(model, "model");
    for (int i = 0; i < options->models.count; i++)
        if (ps_model_name_is_built_in(options->models.paths[i]))
            warn_of_namesake(options->models.paths[i], "model");
    PS_TRY(ps_models_name_folder(&options->config, error));
    ps_paths_read_config(options->paths, &options->config);
    ps_paths_read_all(options->paths, &options->models, PS_READ_MODEL);
    ps_paths_read_all(options->paths, &options->descriptors, PS_READ_INPUT);
    ps_paths_read(options->paths, options->pairs, PS_READ_INPUT);
    return PS_OK;
}

void ps_options_free(ps_options *options)
{
    ps_paths_destroy(options->paths);
    ps_path_list_free(&options->arguments);
    ps_path_list_free(&options->models);
    ps_path_list_free(&options->descriptors);
    ps_path_list_free(&options->follow);
    ps_path_list_free(&options->methods);
}
