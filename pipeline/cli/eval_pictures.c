/* patchstream eval PICTURES --train PICTURES */
#include "evaluation/report/transfer.h"
#include "pipeline/cli/commands.h"
#include "stages/runtime/terminal.h"

typedef struct {
    const ps_options *options;
    ps_pictures *training, *test;
    ps_thread_pool *pool;
    ps_transfer_result *results; /* each model's methods */
    int methods, count;
} session;

int ps_open_pictures(ps_pictures **pictures, const char *name, ps_paths *paths, ps_error *error)
{
    PS_TRY(ps_pictures_open(pictures, name, ps_warn, error));
    ps_paths_read_all(paths, &(*pictures)->files, PS_READ_INPUT);
    return ps_paths_claim(paths, error);
}

static int check_options(const ps_options *o, ps_error *error)
{
    if (o->descriptors.count || o->pairs || o->hpatches || o->frames)
        return PS_REFUSE(error, "--descriptors, --pairs, --hpatches and --frames are not for "
                                "labelled pictures");
    if (o->arguments.count > 1)
        return PS_REFUSE(error, "eval takes one set of labelled pictures, and nothing beside it");
    if (!o->train && !o->check)
        return PS_REFUSE(error, "labelled pictures are classified by others, which --train names; "
                                "to split one set, give SET@even --train SET@odd");
    return PS_OK;
}

static int check_pictures(const ps_pictures *pictures, ps_bytes *output, ps_error *error)
{
    for (int i = 0; i < pictures->count; i++)
        PS_TRY(ps_pictures_read_patch(pictures, i, (uint8_t[PS_SCENE_AREA]){0}, error));
    ps_bytes_printf(output, "%s: %d pictures, %d classes\n", pictures->name, pictures->count,
                    pictures->classes.count);
    return PS_OK;
}

static int score_model(const session *s, ps_transfer_result *results, ps_error *error)
{
    const ps_config *config = &s->options->config;
    ps_transfer transfer = {.how = {results->model, ps_config_eval(config), s->pool},
                            .words = {config->eval.window, config->eval.stride, config->eval.cost},
                            .training = s->training,
                            .test = s->test};
    int status = PS_OK;
    for (ps_transfer_result *r = results; r < results + s->methods && !status; r++) {
        if (!s->options->quiet)
            ps_show_progress("scoring %d of %d", (int)(r - s->results) + 1, s->count);
        status = ps_transfer_score(&transfer, r, error);
    }
    ps_transfer_free(&transfer);
    return status;
}

static int evaluate(session *s, ps_bytes *output, ps_error *error)
{
    const ps_options *o = s->options;
    for (int i = 0; i < s->count; i++)
        PS_TRY(ps_transfer_parse(&s->results[i].method,
                                 o->methods.count ? o->methods.paths[i % s->methods] : "neighbours",
                                 error));
    ps_paths_write(o->paths, o->report, PS_WRITE_FILE);
    PS_TRY(ps_open_pictures(&s->test, o->arguments.paths[0], o->paths, error));
    if (o->train)
        PS_TRY(ps_open_pictures(&s->training, o->train, o->paths, error));
    if (o->check) {
        PS_TRY(check_pictures(s->test, output, error));
        return s->training ? check_pictures(s->training, output, error) : PS_OK;
    }
    const int shared = ps_pictures_shared(s->test, s->training);
    if (shared)
        ps_say("patchstream: warning: %d of the pictures are also trained on\n", shared);
    PS_TRY(ps_thread_pool_create(&s->pool, o->config.cpu.threads, error));
    for (int i = 0; i < s->count; i += s->methods)
        PS_TRY(score_model(s, s->results + i, error));
    ps_say("%s", "");
    if (!o->json)
        ps_bytes_printf(output, "%d pictures of %s, classified by %d of %s\n", s->test->count,
                        s->test->name, s->training->count, s->training->name);
    ps_put_transfer_results(output, s->results, s->count, o->json ? PS_AS_JSON : PS_AS_TEXT);
    return o->report ? ps_report_transfer(s->training, s->test, s->results, s->count / s->methods,
                                          s->methods, o->report, error)
                     : PS_OK;
}

int ps_eval_pictures(const ps_options *options, ps_model *const *models, const char *const *names,
                     int count, ps_bytes *output, ps_error *error)
{
    PS_TRY(check_options(options, error));
    session s = {.options = options, .methods = PS_MAX(options->methods.count, 1)};
    s.count = count * s.methods;
    PS_ALLOC(s.results, s.count, error);
    for (int i = 0; i < s.count; i++)
        s.results[i] =
            (ps_transfer_result){.name = names[i / s.methods], .model = models[i / s.methods]};
    const int status = evaluate(&s, output, error);
    for (int i = 0; i < s.count; i++)
        free(s.results[i].truths);
    free(s.results);
    ps_thread_pool_destroy(s.pool);
    ps_pictures_destroy(s.training);
    ps_pictures_destroy(s.test);
    return status;
}
