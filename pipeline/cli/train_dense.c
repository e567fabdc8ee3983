/* patchstream train FOOTAGE... --config dense-model */
#include <inttypes.h>
#include <string.h>

#include "core/clock.h"
#include "evaluation/report/learning.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

enum { STEPS_A_LINE = 200, CURVE_POINTS = 600 };

static const char new_name[] = "random-dense";

typedef struct {
    const ps_options *options;
    char checkpoint[PS_PATH_SIZE];
    ps_command_inputs inputs;
    ps_footage *footage;
    ps_dense_run *run;
} job;

bool ps_trains_dense_model(const ps_options *options)
{
    const char *name = options->config.describer.model;
    return !strcmp(name, new_name) || ps_names_dense_model(name);
}

static int open_inputs(job *j, ps_error *error)
{
    const ps_options *options = j->options;
    if (!options->arguments.count || !options->out)
        return PS_REFUSE(error, "train needs footage and --out MODEL");
    if (options->validate || options->pairs)
        return PS_REFUSE(error, "--validate and --pairs are for scenes, and not for a dense model");
    PS_TRY(ps_path_format(j->checkpoint, error, "%s.checkpoint", options->out));
    for (int i = 0; i < options->arguments.count; i++)
        if (ps_input_is_live(options->arguments.paths[i], &options->config.source))
            return PS_REFUSE(error,
                             "train reads its footage to the end, so it takes no live source");
    ps_paths_write(options->paths, options->out, PS_WRITE_MODEL);
    ps_paths_write(options->paths, j->checkpoint, PS_WRITE_FILE);
    ps_paths_write(options->paths, options->report, PS_WRITE_FILE);
    return ps_command_inputs_open(&j->inputs, options, error);
}

static int read_footage(job *j, ps_error *error)
{
    PS_TRY(ps_footage_create(&j->footage, (ps_isa)j->options->config.cpu.isa, error));
    const ps_playlist_frame *frame = &j->inputs.frame;
    int status;
    for (int64_t clip = 0; (status = ps_command_inputs_next(&j->inputs, error)) > 0;
         clip = frame->mark.clip) {
        if (frame->mark.clip != clip)
            PS_TRY(ps_footage_end_clip(j->footage, error));
        if (!ps_footage_next(j->footage))
            continue;
        ps_image rgb;
        PS_TRY(ps_reader_rgb(frame->reader, &rgb, error));
        PS_TRY(ps_footage_add(j->footage, &rgb, error));
        if (!j->options->quiet)
            ps_show_progress("reading input %" PRId64 " of %d", frame->mark.input + 1,
                             j->inputs.list.count);
    }
    if (status < 0)
        return status;
    if (ps_interrupted)
        return PS_FAIL(error, "interrupted while reading the footage");
    PS_TRY(ps_footage_end_clip(j->footage, error));
    const ps_footage_totals totals = ps_footage_count(j->footage);
    if (!totals.clips)
        return PS_FAIL(error, "the footage has no frame to learn from");
    if (!j->options->quiet)
        ps_say("%" PRId64 " frames gave %" PRId64 " chains that close a cycle\n", totals.frames,
               totals.chains);
    return PS_OK;
}

static void show_progress(const ps_dense_run_config *config, ps_dense_progress p)
{
    if (p.step > config->steps)
        ps_show_progress("the reader's video %d/%d  loss %.3f", p.step - config->steps,
                         config->training.videos, p.loss);
    else if (p.step % STEPS_A_LINE)
        ps_show_progress("step %d/%d  loss %.3f", p.step, config->steps, p.loss);
    else
        ps_say("step %d/%d  loss %.3f\n", p.step, config->steps, p.loss);
}

static int train(job *j, ps_error *error)
{
    const ps_config *c = &j->options->config;
    const ps_dense_run_config config = {
        .training = c->dense_training,
        .steps = c->train.steps,
        .from = strcmp(c->describer.model, new_name) ? c->describer.model : NULL,
        .seed = (uint64_t)c->pipeline.seed,
        .isa = (ps_isa)c->cpu.isa,
        .threads = c->cpu.threads};
    PS_TRY(ps_dense_run_check(&config, error));
    PS_TRY(open_inputs(j, error));
    PS_TRY(read_footage(j, error));
    PS_TRY(ps_dense_run_open(&j->run, &config, j->footage, j->checkpoint, error));
    ps_dense_progress p = ps_dense_run_tell(j->run);
    if (p.step && !j->options->quiet)
        ps_say("resuming at step %d\n", p.step);
    PS_SCOPED(ps_bytes) loss = {0};
    const double started = ps_wall_seconds();
    for (double saved = started; !p.done;) {
        PS_TRY(ps_dense_run_advance(j->run, error));
        p = ps_dense_run_tell(j->run);
        if (p.step <= config.steps && p.step % (config.steps / CURVE_POINTS + 1) == 0)
            ps_bytes_append(&loss, &(ps_point){(float)p.step, (float)p.loss}, sizeof(ps_point));
        const bool stopping = ps_interrupted;
        if (stopping || ps_wall_seconds() - saved >= c->learn.checkpoint_seconds) {
            PS_TRY(ps_dense_run_checkpoint(j->run, error));
            saved = ps_wall_seconds();
        }
        if (stopping)
            return PS_FAIL(error, "interrupted at step %d; the same command resumes",
                           PS_MIN(p.step, config.steps));
        if (!j->options->quiet)
            show_progress(&config, p);
    }
    PS_TRY(ps_dense_run_finish(j->run, j->options->out, error));
    if (!j->options->quiet)
        ps_say("trained for %.1f s; saved %s\n", ps_wall_seconds() - started, j->options->out);
    const ps_training_about about = {j->options->out, c->describer.model, &j->inputs.list,
                                     .loss = &loss, &(ps_bytes){0}};
    return j->options->report ? ps_report_training(&about, j->options->report, error) : PS_OK;
}

int ps_train_dense_model(const ps_options *options, ps_error *error)
{
    job j = {.options = options};
    const int status = train(&j, error);
    ps_dense_run_destroy(j.run);
    ps_footage_destroy(j.footage);
    ps_command_inputs_close(&j.inputs);
    return status;
}
