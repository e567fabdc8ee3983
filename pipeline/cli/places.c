/* patchstream index INPUT... --out FILE, and locate QUERY... --index FILE */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "api/index.h"
#include "core/clock.h"
#include "core/text.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

enum { DEFAULT_TOP = 5 };

/* A commit rewrites up to 50 MB, so slow ones are made more seldom. */
#define COMMIT_SECONDS 1.0
#define WORK_PER_COMMIT 10

typedef struct {
    const ps_options *options;
    ps_command_inputs inputs;
    int64_t *last_taken; /* of each input, the number of a frame */
    ps_index *index;
    ps_image picture; /* of the frame in hand */
} job;

static int open_job(job *j, const char *path, bool adding, ps_error *error)
{
    ps_paths_write(j->options->paths, adding ? path : NULL, PS_WRITE_DATABASE);
    PS_TRY(ps_command_inputs_open(&j->inputs, j->options, error));
    PS_ALLOC(j->last_taken, j->inputs.list.count, error);
    PS_TRY(ps_index_open(&j->index, path, &j->options->config, adding, error));
    return ps_watch_for_interruption(error);
}

static void close_job(job *j)
{
    ps_command_inputs_close(&j->inputs);
    if (ps_interrupted)
        ps_tell(ps_warn, "interrupted after %" PRId64 " frames", j->inputs.taken);
    ps_index_close(j->index);
    free(j->last_taken);
}

/* Returns 1 for a frame, 0 at the end, or a failure. */
static int next_frame(job *j, ps_error *error)
{
    const int status = ps_command_inputs_next(&j->inputs, error);
    if (status <= 0)
        return status;
    j->last_taken[j->inputs.frame.mark.input] = j->inputs.frame.mark.at.index;
    PS_TRY(ps_reader_grey(j->inputs.frame.reader, &j->picture, error));
    return 1;
}

static const char *name_of(const job *j)
{
    const char *input = j->inputs.list.paths[j->inputs.frame.mark.input];
    return strcmp(input, "-") ? ps_reader_name(j->inputs.frame.reader) : input;
}

/* A file is known by its real path, so that another spelling of its name adds nothing. */
static bool find_file(const char *input, char real[PATH_MAX])
{
    return ps_input_kind_of(input) == PS_INPUT_FILE && realpath(input, real);
}

static int add_frame(job *j, ps_error *error)
{
    char real[PATH_MAX];
    const char *name = name_of(j);
    const bool is_file = find_file(j->inputs.list.paths[j->inputs.frame.mark.input], real);
    const ps_frame_origin origin = {is_file ? real : name, name,
                                    is_file ? PS_REPLACE_FROM_FRAME : PS_KEEP_BOTH,
                                    .number = j->inputs.frame.mark.at.index};
    return ps_index_add(j->index, origin, &j->picture, j->inputs.mask, error);
}

/* The index may have later frames of a file than were taken now. Either they were passed over, or
 * the file has been cut short, and only counting its frames can tell. */
static int remove_vanished(job *j, int input, ps_error *error)
{
    char real[PATH_MAX];
    int64_t last = 0;
    if (find_file(j->inputs.list.paths[input], real))
        PS_TRY(ps_index_last(j->index, real, &last, error));
    if (last <= j->last_taken[input])
        return PS_OK;
    PS_SCOPED(ps_reader) *reader = NULL;
    const ps_reading how = {.config = &j->options->config.source, &ps_interrupted};
    PS_TRY(ps_reader_open(&reader, j->inputs.list.paths[input], &how, error));
    int status;
    while ((status = ps_reader_next(reader, error)) > 0 && ps_reader_tell(reader).at.index < last &&
           !ps_interrupted)
        continue;
    const int64_t count = ps_reader_tell(reader).at.index + 1;
    return status || ps_interrupted ? PS_MIN(status, PS_OK)
                                    : ps_index_cut(j->index, real, count, error);
}

/* If an input fails, the frames before it are kept. */
static int add_frames(job *j, ps_error *error)
{
    int status;
    for (double due = ps_wall_seconds() + COMMIT_SECONDS; (status = next_frame(j, error)) > 0;) {
        PS_TRY(add_frame(j, error));
        if (!j->options->quiet)
            ps_show_progress("%" PRId64 " frames  input %" PRId64 " of %d", j->inputs.taken,
                             j->inputs.frame.mark.input + 1, j->inputs.list.count);
        const double before = ps_wall_seconds();
        if (before < due)
            continue;
        PS_TRY(ps_index_commit(j->index, error));
        const double now = ps_wall_seconds();
        due = now + fmax(COMMIT_SECONDS, WORK_PER_COMMIT * (now - before));
    }
    const int ended = j->options->frames && j->inputs.taken == j->options->frames
                          ? (int)j->inputs.frame.mark.input
                          : j->inputs.list.count;
    for (int input = 0; input < ended && !status && !ps_interrupted; input++)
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
    ps_bytes_puts(output, j->inputs.taken > 1 ? ",{\"query\":" : "{\"query\":");
    ps_put_json_path(output, name_of(j));
    ps_bytes_printf(output, ",\"query_frame\":%" PRId64 ",\"places\":[",
                    j->inputs.frame.mark.at.index);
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
    if (!ps_reader_tell(j->inputs.frame.reader).still)
        ps_bytes_printf(output, "frame %" PRId64 " of ", j->inputs.frame.mark.at.index);
    put_name(output, name_of(j));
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
            ps_index_locate(j->index, &j->picture, j->inputs.mask,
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
