/* patchstream eval CLIP... */
#include <string.h>

#include "api/models.h"
#include "evaluation/report/clips.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

typedef struct {
    const ps_options *options;
    const char *const *names;
    ps_clip_setup setup;
    ps_command_inputs inputs;
    ps_path_list clips; /* the names that are shown */
    ps_clip_scorer *scorer;
    ps_bytes results;
} comparison;

bool ps_names_a_clip(const char *name)
{
    return !ps_is_folder(name) && (ps_file_exists(name) ||
                                   ps_input_kind_of(name) != PS_INPUT_FILE || strpbrk(name, "*?%"));
}

static int check(comparison *c, ps_error *error)
{
    const ps_options *o = c->options;
    if (o->descriptors.count || o->pairs || o->hpatches || o->check ||
        o->config.eval.distance != PS_DISTANCE_OWN || o->config.eval.normalise)
        return PS_REFUSE(error, "--descriptors, --pairs, --distance, --normalise, --hpatches and "
                                "--check are for scenes, and not for clips");
    for (int i = 0; i < o->arguments.count; i++) {
        const char *name = o->arguments.paths[i];
        if (ps_is_folder(name))
            return PS_REFUSE(error, "%s is a folder; scenes and clips are scored apart", name);
        if (!o->frames && ps_input_is_live(name, &o->config.source))
            return PS_REFUSE(error, "a live source has no end; give --frames");
    }
    ps_paths_write(o->paths, o->report, PS_WRITE_FILE);
    return ps_command_inputs_open(&c->inputs, o, error);
}

static int end_clip(comparison *c, ps_error *error)
{
    if (!c->scorer)
        return PS_OK;
    const char *clip = c->clips.paths[c->clips.count - 1];
    ps_clip_result *results = ps_bytes_extend(&c->results, c->setup.model_count * sizeof *results);
    if (!results)
        return PS_NO_MEMORY(error);
    if (ps_clip_scorer_finish(c->scorer, results, error)) {
        c->results.size -= c->setup.model_count * sizeof *results;
        ps_error_prefix(error, "%s", clip);
        return PS_FAILED;
    }
    for (int m = 0; m < c->setup.model_count; m++) {
        results[m].clip = clip;
        results[m].model = c->names[m];
        if (!c->options->report)
            ps_clip_example_free(&results[m].example);
    }
    ps_clip_scorer_destroy(c->scorer);
    c->scorer = NULL;
    return PS_OK;
}

static int score_clips(comparison *c, ps_error *error)
{
    const ps_playlist_frame *frame = &c->inputs.frame;
    c->setup.judge.mask = c->inputs.mask;
    int status;
    for (int64_t clip = -1; (status = ps_command_inputs_next(&c->inputs, error)) > 0;
         clip = frame->mark.clip) {
        if (frame->mark.clip != clip) {
            PS_TRY(end_clip(c, error));
            c->inputs.taken = 1;
            PS_TRY(ps_path_list_add(&c->clips, ps_reader_name(frame->reader), error));
            PS_TRY(ps_clip_scorer_create(&c->scorer, &c->setup, error));
        }
        ps_image picture, rgb;
        PS_TRY(ps_reader_grey(frame->reader, &picture, error));
        PS_TRY(ps_reader_rgb(frame->reader, &rgb, error));
        const bool still = ps_reader_tell(frame->reader).still;
        PS_TRY(ps_clip_scorer_push(c->scorer, still ? frame->mark.input : frame->mark.at.index,
                                   &picture, &rgb, still, error));
        if (!c->options->quiet)
            ps_show_progress("frame %lld", (long long)c->inputs.taken);
        if (c->inputs.taken == c->options->frames) { /* which counts for each clip */
            PS_TRY(ps_playlist_leave_clip(c->inputs.playlist, error));
            c->inputs.taken = 0;
        }
    }
    PS_TRY(status);
    ps_say("%s", "");
    return c->scorer ? end_clip(c, error) : PS_FAIL(error, "there are no frames to score");
}

static int compare(comparison *c, ps_bytes *output, ps_error *error)
{
    PS_TRY(check(c, error));
    PS_TRY(score_clips(c, error));
    const ps_clip_result *results = (const void *)c->results.data;
    const int count = (int)(c->results.size / sizeof *results), models = c->setup.model_count;
    ps_put_clip_results(output, results, count, models, c->options->json ? PS_AS_JSON : PS_AS_TEXT);
    const char *report = c->options->report;
    return report ? ps_report_clips(results, count, models, report, error) : PS_OK;
}

int ps_eval_clips(const ps_options *options, ps_model *const *models, ps_dense_model *const *dense,
                  const char *const *names, int count, ps_bytes *output, ps_error *error)
{
    const ps_config *config = &options->config;
    comparison c = {options, names,
                    .setup = {{config->eval.max_gap, config->eval.overlap},
                              {config->detector,
                               {config->matcher, ps_config_arithmetic(config),
                                .seed = (uint64_t)config->pipeline.seed},
                               NULL},
                              models,
                              dense,
                              count}};
    const int status = compare(&c, output, error);
    ps_clip_scorer_destroy(c.scorer);
    ps_command_inputs_close(&c.inputs);
    ps_path_list_free(&c.clips);
    for (size_t i = 0; i < c.results.size / sizeof(ps_clip_result); i++)
        ps_clip_example_free(&((ps_clip_result *)c.results.data)[i].example);
    ps_bytes_free(&c.results);
    return status;
}
