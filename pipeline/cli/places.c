/* patchstream index INPUT... --out FILE, and locate QUERY... --index FILE */
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "api/index.h"
#include "core/clock.h"
#include "core/text.h"
#include "media/mask_image.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

enum { DEFAULT_TOP = 5 };

/* A commit rewrites up to 50 MB, so slow ones are made more seldom. */
#define COMMIT_SECONDS 1.0
#define WORK_PER_COMMIT 10

static atomic_bool interrupted;

typedef struct {
    const ps_options *options;
    ps_path_list inputs;
    ps_mask *mask;
    uint32_t mask_checksum;
    int64_t *last_taken; /* of each input, the number of a frame */
    ps_index *index;
    ps_playlist *playlist;
    /* The frame in hand. */
    ps_playlist_frame frame;
    ps_image picture;
    char *name;
    int64_t taken;
} job;

static void note_interrupt(int signal)
{
    (void)signal;
    interrupted = true;
}

static int open_mask(job *j, const char *path, ps_error *error)
{
    ps_image image = {0};
    PS_TRY(ps_load_mask(&j->mask, path, error));
    const int status = ps_mask_image_read(&image, path, error);
    j->mask_checksum = status ? 0 : ps_picture_checksum(&image);
    ps_mask_image_free(&image);
    return status;
}

static int open_job(job *j, const char *path, bool adding, ps_error *error)
{
    const ps_options *options = j->options;
    const ps_source_config *source = &options->config.source;
    if (!options->arguments.count)
        return PS_REFUSE(error,
                         "no input given; name a video, images, a folder, or - for standard input");
    for (int i = 0; i < options->arguments.count; i++)
        PS_TRY(ps_inputs_add(&j->inputs, options->arguments.paths[i], ps_warn, error));
    ps_paths_read_inputs(options->paths, &j->inputs);
    ps_paths_write(options->paths, adding ? path : NULL, PS_WRITE_DATABASE);
    PS_TRY(ps_paths_claim(options->paths, error));
    PS_TRY(ps_inputs_check(&j->inputs, source, ps_warn, error));
    if (*source->mask)
        PS_TRY(open_mask(j, source->mask, error));
    if (!(j->last_taken = ps_alloc((size_t)j->inputs.count, sizeof *j->last_taken)))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_index_open(&j->index, path, &options->config, adding, error));
    /* A second signal ends the program at once. */
    const struct sigaction action = {.sa_handler = note_interrupt,
                                     .sa_flags = SA_RESETHAND | SA_RESTART};
    if (sigaction(SIGINT, &action, NULL) || sigaction(SIGTERM, &action, NULL))
        return PS_FAIL(error, "cannot watch for signals");
    const ps_playlist_setup setup = {
        &j->inputs, {.config = source, &interrupted, ps_warn}, .lanes = 1};
    return ps_playlist_open(&j->playlist, &setup, error);
}

static void close_job(job *j)
{
    if (j->frame.mark.damaged)
        ps_say("patchstream: warning: %" PRId64 " damaged packets or frames in the input\n",
               j->frame.mark.damaged);
    if (interrupted)
        ps_say("patchstream: warning: interrupted after %" PRId64 " frames\n", j->taken);
    ps_playlist_close(j->playlist);
    ps_index_close(j->index);
    ps_mask_destroy(j->mask);
    ps_path_list_free(&j->inputs);
    free(j->last_taken);
    free(j->name);
}

static bool has_enough(const job *j)
{
    return j->options->frames && j->taken == j->options->frames;
}

/* Returns 1 for a frame, 0 at the end, or a failure. */
static int next_frame(job *j, ps_error *error)
{
    const int status = has_enough(j) ? 0 : ps_playlist_next(j->playlist, &j->frame, error);
    if (status <= 0)
        return status;
    j->taken++;
    j->last_taken[j->frame.mark.input] = j->frame.mark.at.index;
    free(j->name);
    if (!(j->name = ps_input_public_name(j->inputs.paths[j->frame.mark.input])))
        return PS_NO_MEMORY(error);
    PS_TRY(ps_reader_grey(j->frame.reader, &j->picture, error));
    return 1;
}

/* A file is known by its real path, so that another spelling of its name adds nothing. */
static bool find_file(const char *input, char real[PATH_MAX])
{
    return ps_input_kind_of(input) == PS_INPUT_FILE && realpath(input, real);
}

static int add_frame(job *j, ps_error *error)
{
    char real[PATH_MAX];
    const bool is_file = find_file(j->inputs.paths[j->frame.mark.input], real);
    const ps_frame_origin origin = {is_file ? real : j->name, j->name,
                                    is_file ? PS_REPLACE_FROM_FRAME : PS_KEEP_BOTH,
                                    j->frame.mark.at.index, .settings = j->mask_checksum};
    return ps_index_add(j->index, origin, &j->picture, j->mask, error);
}

/* The index may have later frames of a file than were taken now. Either they were passed over, or
 * the file has been cut short, and only counting its frames can tell. */
static int remove_vanished(job *j, int input, ps_error *error)
{
    char real[PATH_MAX];
    int64_t last = 0;
    if (find_file(j->inputs.paths[input], real))
        PS_TRY(ps_index_last(j->index, real, &last, error));
    if (last <= j->last_taken[input])
        return PS_OK;
    ps_reader *reader;
    const ps_reading how = {.config = &j->options->config.source, &interrupted};
    PS_TRY(ps_reader_open(&reader, j->inputs.paths[input], &how, error));
    int status;
    while ((status = ps_reader_next(reader, error)) > 0 && ps_reader_tell(reader).at.index < last &&
           !interrupted)
        continue;
    const int64_t count = ps_reader_tell(reader).at.index + 1;
    ps_reader_close(reader);
    return status || interrupted ? PS_MIN(status, PS_OK)
                                 : ps_index_cut(j->index, real, count, error);
}

/* If an input fails, the frames before it are kept. */
static int add_frames(job *j, ps_error *error)
{
    int status;
    for (double due = ps_wall_seconds() + COMMIT_SECONDS; (status = next_frame(j, error)) > 0;) {
        PS_TRY(add_frame(j, error));
        if (!j->options->quiet)
            ps_show_progress("%" PRId64 " frames  input %" PRId64 " of %d", j->taken,
                             j->frame.mark.input + 1, j->inputs.count);
        const double before = ps_wall_seconds();
        if (before < due)
            continue;
        PS_TRY(ps_index_commit(j->index, error));
        const double now = ps_wall_seconds();
        due = now + fmax(COMMIT_SECONDS, WORK_PER_COMMIT * (now - before));
    }
    const int ended = has_enough(j) ? (int)j->frame.mark.input : j->inputs.count;
    for (int input = 0; input < ended && !status && !interrupted; input++)
        status = remove_vanished(j, input, error);
    PS_TRY(ps_index_commit(j->index, error));
    return status;
}

int ps_index_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    (void)output;
    if (!options->out || !strcmp(options->out, "-"))
        return PS_REFUSE(error, "index needs --out FILE");
    job j = {.options = options};
    int status = open_job(&j, options->out, true, error);
    if (!status && !(status = add_frames(&j, error)) && !options->quiet) {
        const ps_index_totals totals = ps_index_tell(j.index);
        ps_say("frames       %" PRId64 " added, %" PRId64 " already there, %" PRId64
               " replaced, %" PRId64 " removed\n"
               "index        %s, %.1f MB\n",
               totals.added, totals.present, totals.replaced, totals.removed, options->out,
               1e-6 * (double)ps_file_size(options->out));
    }
    close_job(&j);
    return status;
}

/* A file that is not where it was is always given by its absolute path. */
static bool is_missing(const ps_answer *answer)
{
    return *answer->source == '/' && !ps_file_exists(answer->source);
}

static void put_json(const job *j, const ps_answer *answers, int count, ps_bytes *output)
{
    ps_bytes_puts(output, j->taken > 1 ? ",{\"query\":" : "{\"query\":");
    ps_put_json_path(output, j->name);
    ps_bytes_printf(output, ",\"query_frame\":%" PRId64 ",\"places\":[", j->frame.mark.at.index);
    for (const ps_answer *a = answers; a < answers + count; a++) {
        ps_bytes_puts(output, a > answers ? ",{\"source\":" : "{\"source\":");
        ps_put_json_path(output, a->source);
        ps_bytes_printf(
            output, ",\"source_frame\":%" PRId64 ",\"matches\":%d,\"verified\":%s,\"missing\":%s}",
            a->source_frame, a->matches, a->verified ? "true" : "false",
            is_missing(a) ? "true" : "false");
    }
    ps_bytes_puts(output, "]}");
}

/* A name that would break its line of the table is quoted as for a shell. */
static void put_name(ps_bytes *output, const char *name)
{
    bool quoted = false;
    for (const char *c = name; *c; c++)
        quoted |= (unsigned char)*c < ' ';
    ps_bytes_puts(output, quoted ? "$'" : "");
    for (; *name; name++)
        if (quoted && ((unsigned char)*name < ' ' || strchr("'\\", *name)))
            ps_bytes_printf(output, "\\x%02x", *name);
        else
            ps_bytes_append(output, name, 1);
    ps_bytes_puts(output, quoted ? "'" : "");
}

static void put_table(const job *j, const ps_answer *answers, int count, ps_bytes *output)
{
    if (!ps_reader_tell(j->frame.reader).still)
        ps_bytes_printf(output, "frame %" PRId64 " of ", j->frame.mark.at.index);
    put_name(output, j->name);
    ps_bytes_puts(output,
                  count ? "\n  verified  matches    frame  source\n" : "\n  nothing is like it\n");
    for (const ps_answer *a = answers; a < answers + count; a++) {
        ps_bytes_printf(output, "  %-8s %8d %8" PRId64 "  ", a->verified ? "yes" : "no", a->matches,
                        a->source_frame);
        put_name(output, a->source);
        ps_bytes_puts(output, is_missing(a) ? "  (missing)\n" : "\n");
    }
}

static int locate_frames(job *j, ps_bytes *output, ps_error *error)
{
    const ps_options *options = j->options;
    int status;
    ps_bytes_puts(output, options->json ? "{\"results\":[" : "");
    while ((status = next_frame(j, error)) > 0) {
        const ps_answer *answers;
        const int count =
            ps_index_locate(j->index, &j->picture, j->mask,
                            options->top ? (int)options->top : DEFAULT_TOP, &answers, error);
        PS_TRY(count);
        (options->json ? put_json : put_table)(j, answers, count, output);
    }
    ps_bytes_puts(output, options->json ? "]}\n" : "");
    return status;
}

int ps_locate_command(const ps_options *options, ps_bytes *output, ps_error *error)
{
    if (!options->index)
        return PS_REFUSE(error, "locate needs --index FILE, which `patchstream index` makes");
    if (options->top > PS_MAX_ANSWERS)
        return PS_REFUSE(error, "--top is at most %d", PS_MAX_ANSWERS);
    job j = {.options = options};
    int status = open_job(&j, options->index, false, error);
    if (!status)
        status = locate_frames(&j, output, error);
    close_job(&j);
    return status;
}
