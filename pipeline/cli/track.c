/* The targets of match and track, and what patchstream track does before and after its stages. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "media/clip.h"
#include "media/writer.h"
#include "pipeline/cli/commands.h"
#include "pipeline/editor/clicks.h"
#include "pipeline/editor/editor.h"
#include "pipeline/supervisor/supervisor.h"
#include "stages/outputs/track/target_file.h"
#include "stages/outputs/view/http.h"
#include "stages/runtime/terminal.h"

/* What can be known of the footage before it is read; each is 0 otherwise. */
typedef struct {
    int64_t frames;    /* at most */
    int width, height; /* of the first frame */
    const ps_run *run;
} footage;

static int look_at_footage(const ps_run *run, footage *known, ps_error *error)
{
    const ps_source_config *source = &run->config.source;
    const int first = run->reference == PS_REFERENCE_FIXED;
    *known = (footage){.frames = run->frames ? run->frames + first : 0, .run = run};
    if (!ps_run_goes_both_ways(run))
        return PS_OK;
    ps_reader *reader;
    PS_TRY(ps_reader_open(&reader, run->inputs.paths[0], &(ps_reading){.config = source}, error));
    const ps_reader_position position = ps_reader_tell(reader);
    ps_image picture = {0};
    int status = PS_OK;
    if (run->inputs.count == 1 && position.expected) {
        const int64_t taken = (position.expected + source->every - 1) / source->every;
        known->frames = known->frames ? PS_MIN(known->frames, taken) : taken;
    }
    /* A process that will fork must not decode a photograph. */
    if (run->inputs.count == 1 && !position.photo && (status = ps_reader_next(reader, error)) > 0)
        status = ps_reader_grey(reader, &picture, error);
    if (picture.width && !position.still && ps_reader_tell(reader).at.stamp == INT64_MIN)
        ps_say(
            "patchstream: warning: %s has no timestamps to seek by, so the way back through a long "
            "one is slow; `ffmpeg -i FILE -c copy FILE.mp4` gives it some\n",
            ps_reader_name(reader));
    ps_reader_close(reader);
    known->width = picture.width;
    known->height = picture.height;
    return status;
}

/* A video may change its size, so the query's own frame has the last word. */
static int check_in_own_frame(const ps_run *run, const ps_query *query, ps_error *error)
{
    ps_clip *clip;
    ps_playlist_frame frame;
    ps_image picture;
    PS_TRY(ps_clip_open(
        &clip, &(ps_playlist_setup){&run->inputs, .how.config = &run->config.source}, 0, error));
    int status = ps_clip_frame(clip, query->frame, &frame, error);
    if (status > 0 && !(status = ps_reader_grey(frame.reader, &picture, error)))
        status = ps_targets_check(NULL, query, picture.width, picture.height, error);
    ps_clip_close(clip);
    return status;
}

static int check_query(void *context, const ps_query *query, ps_error *error)
{
    const footage *known = context;
    if (known->frames && query->frame >= known->frames)
        return PS_REFUSE(error,
                         "frame %" PRId64 " is after the last frame, %" PRId64
                         "; frames are counted "
                         "as in the records, from 0 whatever --start is",
                         query->frame, known->frames - 1);
    return known->width && ps_targets_check(NULL, query, known->width, known->height, error)
               ? check_in_own_frame(known->run, query, error)
               : PS_OK;
}

typedef int text_reader(ps_target_list *list, const char *text, int64_t first_frame,
                        ps_error *error);

static int add_option(ps_run *run, const char *option, text_reader *add, const char *text,
                      footage *known, ps_error *error)
{
    ps_target_list *list = &run->targets;
    const int before = list->query_count;
    int status = add(list, text, run->reference == PS_REFERENCE_FIXED, error);
    if (!status && list->query_count > before)
        status = check_query(known, &list->queries[before], error);
    if (status)
        ps_error_prefix(error, "--%s %s", option, text);
    return status;
}

int ps_list_targets(ps_run *run, const ps_options *options, ps_error *error)
{
    footage known;
    if (!options->follow.count && !options->targets && !options->grid && !options->editor)
        return ps_run_goes_both_ways(run)
                   ? PS_REFUSE(error, "track needs --follow, --targets, --grid or --view")
                   : PS_OK;
    if (options->out)
        return PS_REFUSE(error, "--out is learn's, and does not go with --follow");
    PS_TRY(look_at_footage(run, &known, error));
    for (int i = 0; i < options->follow.count; i++)
        PS_TRY(add_option(run, "follow", ps_targets_add_text, options->follow.paths[i], &known,
                          error));
    ps_paths_read(options->paths, options->targets, PS_READ_INPUT);
    if (options->targets)
        PS_TRY(ps_target_file_read(&run->targets, options->targets,
                                   run->reference == PS_REFERENCE_FIXED, check_query, &known,
                                   error));
    if (options->grid)
        PS_TRY(add_option(run, "grid", ps_targets_add_grid, options->grid, &known, error));
    ps_targets_sort(&run->targets);
    PS_TRY(ps_targets_check_labels(&run->targets, error));
    return PS_MIN(run->query_frames = ps_memory_file_create(error), PS_OK);
}

int ps_check_track_inputs(const ps_options *options, ps_error *error)
{
    for (int i = 0; i < options->arguments.count; i++)
        if (options->config.source.live ||
            ps_input_kind_of(options->arguments.paths[i]) != PS_INPUT_FILE)
            return PS_REFUSE(error,
                             "track reads its input forward and backward, so that must be a file; "
                             "for a live source or a pipe, use `patchstream match --follow`");
    return PS_OK;
}

static void list_outputs(const ps_options *options, const char *paths[PS_TRACK_OUTPUTS])
{
    const char *const named[PS_TRACK_OUTPUTS] = {options->csv, options->npz, options->blender,
                                                 options->jsonl, options->video};
    memcpy(paths, named, sizeof named);
}

int ps_prepare_track(ps_run *run, const ps_options *options, ps_error *error)
{
    const char *paths[PS_TRACK_OUTPUTS];
    list_outputs(options, paths);
    int count = 0;
    for (int i = 0; i < PS_TRACK_OUTPUTS; i++) {
        count += paths[i] != NULL;
        ps_paths_write(options->paths, paths[i], PS_WRITE_FILE);
    }
    if (!count && !options->editor)
        return PS_REFUSE(
            error, "track needs an output: --csv, --npz, --jsonl, --blender, --video or --view");
    if (options->npz && (!strcmp(options->npz, "-") || ps_file_may_never_end(options->npz)))
        return PS_REFUSE(error, "--npz takes an ordinary file");
    if (options->blender)
        PS_TRY(ps_track_check_blender(run, error));
    if (options->video)
        PS_TRY(ps_writer_check(options->video, error));
    run->needs |= PS_NEEDS_DENSE;
    PS_TRY(run->clip_frames = ps_memory_file_create(error));
    return PS_MIN(run->target_rows = ps_memory_file_create(error), PS_OK);
}

static void summarise(const ps_track_result *r)
{
    const ps_run *run = r->run;
    int64_t visible = 0;
    for (int64_t frame = 0; frame < r->frames; frame++) {
        const ps_followed *followed = ps_track_result_frame(r, frame);
        for (int id = 0; id < run->targets.count; id++)
            visible += ps_is_visible(&followed[id]);
    }
    ps_say("frames       %" PRId64 ", both ways in %.1f s\n", r->frames,
           ps_wall_seconds() - run->budget.started);
    ps_say("targets      %d, visible %.0f%% of the time\n", run->targets.count,
           100 * (double)visible / fmax((double)r->frames * run->targets.count, 1));
}

static int edit(const ps_run *run, const ps_options *options, const char *const *outputs,
                ps_error *error)
{
    int port;
    char saved[PS_PATH_SIZE];
    PS_TRY(ps_http_parse_port(options->editor, &port, error));
    PS_TRY(ps_clicks_path(saved, run, error));
    ps_paths_write(options->paths, saved, PS_WRITE_FILE);
    PS_TRY(ps_paths_claim(options->paths, error));
    return ps_edit(run, port, saved, outputs, error);
}

int ps_run_track(ps_run *run, const ps_options *options, ps_error *error)
{
    const char *paths[PS_TRACK_OUTPUTS];
    list_outputs(options, paths);
    if (options->editor)
        return edit(run, options, paths, error);
    PS_TRY(ps_supervise(run, error));
    ps_track_result result;
    int status = ps_track_result_open(&result, run, error);
    if (!status && result.totals.returned < result.frames - 1)
        ps_say("patchstream: warning: stopped early; of the %" PRId64
               " frames that were followed forward, "
               "the last %" PRId64 " were followed back\n",
               result.frames, result.totals.returned);
    if (!status)
        status = ps_track_write_all(&result, paths, error);
    if (!status && !run->quiet)
        summarise(&result);
    ps_track_result_close(&result);
    return status;
}
