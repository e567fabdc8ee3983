/* The page's routes (docs/reference/formats.md). These run on the server's thread. */
#include <string.h>

#include "core/clock.h"
#include "core/text.h"
#include "descriptors/rbm/rbm.h"
#include "evaluation/report/figures.h"
#include "evaluation/report/learning.h"
#include "evaluation/report/page.h"
#include "media/still.h"
#include "stages/outputs/view/state.h"
#include "stages/runtime/shared.h"

/* A run has stalled when no frame has come for this long, and for this many of its intervals. */
#define STALL_SECONDS 2.0
#define STALL_INTERVALS 5

/* Takes the item. The array becomes NULL if either is. */
static void append(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item)) {
        json_decref(*array);
        *array = NULL;
    }
}

static json_t *number(double value)
{
    return !isfinite(value)                 ? json_null()
           : value == (double)llrint(value) ? json_integer(llrint(value))
                                            : json_real(value);
}

static json_t *text_or_null(const char *text)
{
    return text && *text ? ps_json_string(text, strlen(text)) : json_null();
}

static double cpu_of(ps_graph graph, const ps_shown_figures *f, ps_stage_kind kind)
{
    const bool extracts = kind == PS_STAGE_DETECT && !ps_graph_has(graph, PS_STAGE_EXTRACT);
    return f->loads[kind].cpu + (extracts ? f->loads[PS_STAGE_EXTRACT].cpu : 0);
}

/* Whether the stages together use so little of one core that none of them is to blame. */
static bool is_waiting(ps_graph graph, const ps_shown_figures *f, double rate)
{
    double cpu = 0;
    for (ps_stage_kind kind = 0; kind < PS_STAGE_COUNT; kind++)
        cpu += ps_graph_has(graph, kind) ? cpu_of(graph, f, kind) : 0;
    return rate * cpu < 0.5;
}

/* What sets the run's rate. That is the source if the stages keep up with it, and otherwise the
 * stage whose processes have the most to do. Learning never holds a live source back. */
static const char *limit_of(const ps_run *run, const ps_shown_figures *f, double rate)
{
    ps_stage_kind busiest = PS_STAGE_DECODE;
    double most = 0;
    for (ps_stage_kind kind = 0; kind < PS_STAGE_COUNT; kind++) {
        if (!ps_graph_has(run->graph, kind) || (f->live && ps_stages[kind].when & PS_LEARNING))
            continue;
        /* The decoder's time is also that of the frames which the others had no room for. */
        const double cpu = cpu_of(run->graph, f, kind) / ps_graph_processes(run->graph, kind) /
                           (kind == PS_STAGE_DECODE ? 1 + f->dropping : 1);
        busiest = cpu > most ? kind : busiest;
        most = fmax(most, cpu);
    }
    /* A pipe that is read as fast as it fills leaves most of the credits unused. */
    const bool keeps_up = f->live ? f->dropping < 0.02
                                  : run->spool && rate * most < 0.5 &&
                                        rate * f->latency < run->config.pipeline.window / 2.0;
    return keeps_up ? "source" : ps_stages[busiest].name;
}

static json_t *describe_stages(ps_graph graph, const ps_shown_figures *f, double rate)
{
    json_t *stages = json_array();
    for (ps_stage_kind kind = 0; kind < PS_STAGE_COUNT; kind++) {
        if (!ps_graph_has(graph, kind))
            continue;
        const bool learning = ps_stages[kind].when & PS_LEARNING;
        const double cpu = cpu_of(graph, f, kind);
        const double own_rate =
            rate * (learning ? 1 - (double)f->unlearned / (double)(f->totals.frames + 1) : 1);
        /* Little's law: the frames in a stage are its rate times their stay. */
        const double queue =
            fmin(own_rate * f->loads[kind].latency, learning ? f->learner_lag + 1 : PS_MAX_WINDOW);
        const json_int_t dropped = kind == PS_STAGE_DECODE  ? f->totals.dropped
                                   : kind == PS_STAGE_LEARN ? f->unlearned
                                                            : 0;
        append(&stages,
               json_pack("{ss si so so so so sI}", "name", ps_stages[kind].name, "processes",
                         ps_graph_processes(graph, kind), "rate", number(own_rate), "cpu_ms",
                         number(1000 * cpu), "latency_ms", number(1000 * f->loads[kind].latency),
                         "queue", number(queue), "dropped", dropped));
    }
    return stages;
}

static json_t *describe_learning(const ps_run *run, const ps_shown_figures *f)
{
    const ps_learner_report *learner = &f->totals.learner;
    const ps_online_totals *learned = &learner->learned;
    json_t *curve = json_array(), *swaps = json_array();
    for (int i = 0; i < f->points; i++)
        append(&curve, json_pack("[oooo]", number(f->curve[i].updates), number(f->curve[i].loss),
                                 number(f->curve[i].error), number(f->curve[i].origin_error)));
    for (int i = 0; i < f->swaps; i++)
        append(&swaps, json_pack("{sI sI sI}", "frame", (json_int_t)f->swap[i].frame, "version",
                                 (json_int_t)f->swap[i].version, "updates",
                                 (json_int_t)f->swap[i].updates));
    ps_bytes sentence = {0};
    if (run->learn_folder)
        ps_put_learning_verdict(&sentence, learned);
    json_t *verdict = sentence.failed ? NULL : text_or_null((const char *)sentence.data);
    ps_bytes_free(&sentence);
    return json_pack(
        "{so sb so sb sb sI sI sI sI sI sI sI sI so so}", "verdict", verdict, "final",
        learner->final != 0, "rbm_kind",
        text_or_null(run->models.rbm ? ps_rbm_name(ps_model_rbm(run->models.rbm)) : NULL), "shared",
        run->learn_server != NULL, "paused", learner->paused != 0, "dense_published",
        (json_int_t)learned->dense_published, "dense_refused", (json_int_t)learned->dense_refused,
        "pairs", (json_int_t)learner->pairs, "updates", (json_int_t)learned->updates, "rbm_updates",
        (json_int_t)learned->rbm_updates, "published", (json_int_t)learned->published, "refused",
        (json_int_t)learned->refused, "rankings", (json_int_t)learned->rankings, "curve", curve,
        "swaps", swaps);
}

/* The value of --follow that chooses the same in a run that drops no frame; or nothing, if the
 * source would not give that frame again. */
static void put_option(ps_bytes *text, const ps_run *run, const ps_query *query,
                       const ps_kept_frame *kept)
{
    const ps_bookmark *mark = &kept->info.mark;
    const ps_point *c = query->corners;
    if (kept->info.live && (mark->input >= run->inputs.count ||
                            ps_input_kind_of(run->inputs.paths[mark->input]) != PS_INPUT_FILE))
        return;
    for (int k = 0; k < (query->kind == PS_PLANE ? 4 : 1); k++)
        ps_bytes_printf(text, "%s%g,%g", k ? "," : "", c[k].x, c[k].y);
    if (query->kind == PS_BOX)
        ps_bytes_printf(text, ",%.5g,%.5g", c[2].x - c[0].x, c[2].y - c[0].y);
    ps_bytes_printf(text, "@%lld", (long long)(kept->frame.number + mark->dropped));
}

/* Call it under the lock. */
static json_t *describe_target(const ps_view_state *state)
{
    static const char *const kinds[PS_TARGET_KINDS] = {"point", "box", "plane"};
    const ps_kept_frame *kept = state->choice.frame;
    if (!kept)
        return json_null();
    PS_SCOPED(ps_bytes) option = {0};
    put_option(&option, state->run, &state->choice.query, kept);
    const bool answered = state->choice.answered == state->choice.number;
    return option.failed
               ? NULL
               : json_pack("{ss sI sb so so}", "kind", kinds[state->choice.query.kind], "frame",
                           (json_int_t)kept->frame.number, "live", kept->info.live, "follow",
                           text_or_null((const char *)option.data), "failure",
                           text_or_null(answered ? state->choice.failure.message : NULL));
}

static json_t *describe_state(ps_view_state *state)
{
    static const char *const outcomes[] = {"running", "finished", "stopped", "failed"};
    const ps_run *run = state->run;
    pthread_mutex_lock(&state->lock);
    const ps_shown_figures f = state->figures;
    const bool has_model = state->models->size;
    const json_int_t frames = state->history.recent.end, choice = state->choice.answered;
    json_t *target = describe_target(state);
    pthread_mutex_unlock(&state->lock);
    const double idle = ps_unix_seconds() - f.last_at;
    const bool ended = f.outcome != PS_RUN_GOES_ON, away = !ended && run->shared->sources_away,
               stalled = !ended && idle > fmax(STALL_SECONDS, STALL_INTERVALS * f.interval);
    const double rate = f.interval > 0 && !stalled ? 1 / f.interval : 0;
    return json_pack(
        "{ss so so sb sb so sI so so so so sb so sI sI sI sI sI so so so}", "state",
        away      ? "reconnecting"
        : stalled ? "stalled"
                  : outcomes[f.outcome],
        "reason", text_or_null(f.failure.message), "idle_seconds", number(idle), "ended", ended,
        "has_model", has_model, "model", text_or_null(run->config.describer.model), "version",
        (json_int_t)f.version, "stages", describe_stages(run->graph, &f, rate), "rate",
        number(rate), "source_rate",
        f.totals.rate > 0 && !f.stills ? number(f.totals.rate) : json_null(), "limit",
        text_or_null(rate > 0 ? limit_of(run, &f, rate) : NULL), "waiting",
        is_waiting(run->graph, &f, rate), "latency_ms", number(1000 * f.latency), "frames", frames,
        "dropped", (json_int_t)f.totals.dropped, "restarts", (json_int_t)run->shared->restarts,
        "damaged", (json_int_t)f.totals.damaged, "choice", choice, "target", target, "loops",
        run->config.tracker.seeks_loops ? json_integer(f.totals.loops) : json_null(), "learning",
        ps_run_learns(run) ? describe_learning(run, &f) : json_null());
}

static void copy_out(ps_view_state *state, const ps_bytes *from, ps_bytes *to)
{
    pthread_mutex_lock(&state->lock);
    ps_bytes_append(to, from->data, from->size);
    pthread_mutex_unlock(&state->lock);
}

/* The program may be gone before the page can ask again, so its files go with the outcome. */
static json_t *describe_end(ps_view_state *state)
{
    json_t *end = describe_state(state);
    const ps_bytes *const files[] = {state->models, &state->choice.path};
    for (int i = 0; i < 2 && json_is_true(json_object_get(end, "ended")); i++) {
        PS_SCOPED(ps_bytes) file = {0}, text = {0};
        copy_out(state, files[i], &file);
        ps_put_base64(&text, &file);
        if (json_object_set_new(end, i ? "path_file" : "model_file",
                                text.failed ? NULL : text_or_null((const char *)text.data))) {
            json_decref(end);
            return NULL;
        }
    }
    return end;
}

static void put_pairs(ps_view_state *state, ps_bytes *out)
{
    const int side = ps_mined_side(ps_model_patch_side(state->run->models.model));
    ps_bytes patches = {0};
    copy_out(state, &state->pairs, &patches);
    const int count = (int)(patches.size / (2 * (size_t)side * side));
    if (count && !patches.failed)
        ps_page_pairs(out, patches.data, count, side, 4, "The two ends of the latest tracks.");
    ps_bytes_free(&patches);
}

static void put_filters(ps_view_state *state, ps_bytes *out)
{
    for (int i = 0; i < 2; i++) {
        ps_bytes file = {0};
        ps_model *model = NULL;
        ps_error error;
        copy_out(state, &state->models[i], &file);
        out->failed |=
            file.size && (file.failed || ps_model_decode(&model, file.data, file.size, &error) ||
                          ps_figures_of(model)->filters(out, model->weights, &error));
        ps_model_destroy(model);
        ps_bytes_free(&file);
    }
}

static int set_pause(ps_view_state *state, bool paused, ps_http_reply *reply, ps_error *error)
{
    if (!ps_run_learns(state->run))
        return PS_REFUSE(error, "this run does not learn");
    state->pause = paused;
    return ps_http_put_json(reply, json_object(), error);
}

int ps_view_answer(void *context, const ps_http_request *request, ps_http_reply *reply,
                   ps_error *error)
{
    ps_view_state *state = context;
    const char *path = request->path;
    PS_TRY(ps_view_answer_frames(state, request, reply, error));
    if (reply->type)
        return PS_OK;
    if (request->posted)
        return strcmp(path, "/pause") != 0 && strcmp(path, "/resume") != 0
                   ? PS_OK
                   : set_pause(state, !strcmp(path, "/pause"), reply, error);
    if (!strcmp(path, "/state") || !strcmp(path, "/end")) {
        reply->waits = !strcmp(path, "/end");
        return ps_http_put_json(reply, (reply->waits ? describe_end : describe_state)(state),
                                error);
    }
    if (!strcmp(path, "/pairs") || !strcmp(path, "/filters")) {
        reply->type = PS_HTTP_HTML;
        (strcmp(path, "/pairs") ? put_filters : put_pairs)(state, &reply->body);
    } else if (!strcmp(path, "/path")) {
        copy_out(state, &state->choice.path, &reply->body);
        reply->type = "text/csv";
        reply->file_name = "path.csv";
        return PS_OK; /* empty if nothing is followed, as the page may be late to know */
    } else if (!strcmp(path, "/model") || !strcmp(path, "/rbm")) {
        const bool rbm = !strcmp(path, "/rbm");
        copy_out(state, &state->models[rbm], &reply->body);
        reply->type = reply->body.size ? "application/octet-stream" : NULL;
        reply->file_name = rbm ? PS_RBM_FILE : "model.safetensors";
    }
    return ps_http_put_asset(reply, path, "page");
}
