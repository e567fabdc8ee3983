/* --view: keeps what the page shows up to date. */
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "stages/outputs/view/choice.h"
#include "stages/runtime/shared.h"
#include "stages/runtime/terminal.h"

enum { RECENT_FRAMES = 30 };

/* How long an open page may take to be sent the outcome. The second is less than the supervisor
 * waits for a stage that it has told to quit. */
#define TELLING_SECONDS 10.0
#define QUITTING_SECONDS 2.0

typedef struct {
    ps_stage *stage;
    ps_view_state state;
    ps_http *server;
    ps_choice choice;
    int64_t frames_seen;
    int64_t version, dropped; /* at the last frame */
    double cpu_seconds;
    int64_t curve_step; /* updates between its points */
} viewer;

static void replace(ps_bytes *bytes, const void *data, size_t size)
{
    bytes->size = 0;
    ps_bytes_append(bytes, data, size);
}

static int check(const char *target, const ps_run *run, ps_error *error)
{
    (void)run;
    return ps_http_parse_port(target, &(int){0}, error);
}

static int open_output(void *self, const char *target, ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    viewer *v = self;
    int wanted;
    PS_TRY(ps_http_parse_port(target, &wanted, error));
    v->stage = stage;
    v->curve_step = 1;
    v->state.run = run;
    v->state.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    v->state.pause = -1;
    v->state.figures.last_at = ps_unix_seconds();
    v->state.figures.version = run->models.model->version;
    const ps_model *models[] = {run->models.model, run->models.rbm};
    for (int i = 0; i < 2; i++)
        if (models[i] && ps_model_is_learned(models[i]))
            PS_TRY(ps_model_encode(models[i], &v->state.models[i], error));
    ps_progress *progress = &run->shared->progress;
    _Static_assert(sizeof progress->view_secret > PS_HTTP_SECRET_LENGTH, "room for the secret");
    const int earlier = progress->view_port;
    ps_http_address page = {.port = earlier ? earlier : wanted};
    if (earlier)
        memcpy(page.secret, progress->view_secret, sizeof page.secret);
    PS_TRY(
        ps_http_start(&v->server, &page, PS_HTTP_IN_BACKGROUND, ps_view_answer, &v->state, error));
    memcpy(progress->view_secret, page.secret, sizeof page.secret);
    progress->view_port = page.port;
    if (!earlier)
        ps_say("Watch at http://127.0.0.1:%d/%s/\n", page.port, page.secret);
    return PS_OK;
}

static void follow(double *mean, double value, int64_t count)
{
    *mean += (fmax(value, 0) - *mean) / (double)PS_MIN(PS_MAX(count, 1), RECENT_FRAMES);
}

static void note_loads(viewer *v, const ps_frame_info *info)
{
    ps_shown_figures *f = &v->state.figures;
    const double now = ps_unix_seconds(), cpu_seconds = ps_clock(CLOCK_THREAD_CPUTIME_ID);
    const int64_t count = ++v->frames_seen;
    double arrived = info->mark.at.clock;
    for (ps_stage_kind kind = 0; kind < PS_STAGE_COUNT; kind++) {
        if (!ps_stage_in(ps_stages_before(PS_STAGE_SINK) & ~ps_stages_for(PS_LEARNING), kind))
            continue;
        follow(&f->loads[kind].cpu, info->seconds[kind], count);
        follow(&f->loads[kind].latency, info->left[kind] - arrived, count);
        arrived = fmax(arrived, info->left[kind]);
    }
    follow(&f->loads[PS_STAGE_SINK].latency, now - arrived, count);
    follow(&f->latency, now - info->mark.at.clock, count);
    if (count > 1) {
        follow(&f->loads[PS_STAGE_SINK].cpu, cpu_seconds - v->cpu_seconds, count - 1);
        follow(&f->interval, now - f->last_at, count - 1);
        follow(&f->dropping, (double)(info->mark.dropped - v->dropped), count - 1);
    }
    f->last_at = now;
    f->live = info->live;
    f->stills = info->still;
    f->learner_lag = info->learner_lag;
    v->dropped = info->mark.dropped;
    v->cpu_seconds = cpu_seconds;
    f->unlearned += !info->to_learn.round;
}

static void extend_curve(viewer *v, const ps_learner_report *learner)
{
    const ps_online_totals *learned = &learner->learned;
    ps_shown_figures *f = &v->state.figures;
    const double last = f->points ? f->curve[f->points - 1].updates : 0;
    if ((double)learned->updates < last) /* the learner has started again */
        f->points = f->swaps = 0;
    else if (f->points && (double)learned->updates == last) /* perhaps judged since */
        f->points--;
    else if (!learned->updates ||
             ((double)learned->updates < last + (double)v->curve_step && !learner->final))
        return;
    if (f->points == PS_CURVE_POINTS) {
        for (f->points = 0; f->points < PS_CURVE_POINTS / 2; f->points++)
            f->curve[f->points] = f->curve[2 * f->points + 1];
        v->curve_step = 1 + learned->updates / f->points;
    }
    f->curve[f->points].updates = (double)learned->updates;
    f->curve[f->points].loss = learned->loss;
    f->curve[f->points].error = learned->held_out ? learned->error : NAN;
    f->curve[f->points++].origin_error = learned->held_out ? learned->origin_error : NAN;
}

static void take_report(viewer *v, const ps_packet *report, const ps_totals *totals)
{
    ps_view_state *state = &v->state;
    ps_shown_figures *f = &state->figures;
    const ps_learner_report *learner = &totals->learner;
    const struct {
        int section;
        ps_bytes *kept;
    } parts[] = {{PS_SECTION_PATCHES, &state->pairs},
                 {PS_SECTION_MODEL, &state->models[0]},
                 {PS_SECTION_RBM, &state->models[1]}};
    pthread_mutex_lock(&state->lock);
    for (int i = 0; i < PS_COUNT(parts); i++) {
        const ps_span span = ps_packet_section(report, parts[i].section);
        if (span.size)
            replace(parts[i].kept, span.data, span.size);
    }
    double arrived = learner->left[PS_STAGE_DETECT];
    for (ps_stage_kind kind = 0; kind < PS_STAGE_COUNT && learner->frames; kind++)
        if (ps_stages[kind].when & PS_LEARNING) {
            f->loads[kind].cpu = learner->seconds[kind] / (double)learner->frames;
            follow(&f->loads[kind].latency, learner->left[kind] - arrived, 5);
            arrived = learner->left[kind];
        }
    if (ps_packet_section(report, PS_SECTION_MODEL).size)
        f->version = learner->version;
    extend_curve(v, learner);
    f->totals.learner = *learner;
    pthread_mutex_unlock(&state->lock);
}

static int attend(void *self, const ps_packet *report, const ps_totals *totals, ps_error *error)
{
    viewer *v = self;
    if (report)
        take_report(v, report, totals);
    ps_choice_advance(&v->choice, &v->state);
    const int pause = atomic_exchange(&v->state.pause, -1);
    return pause < 0 ? PS_OK : ps_stage_tell(v->stage, PS_PAUSE, pause, NULL, error);
}

static int write_frame(void *self, const ps_output_frame *frame, const ps_totals *totals,
                       ps_error *error)
{
    viewer *v = self;
    ps_view_state *state = &v->state;
    ps_shown_figures *f = &state->figures;
    pthread_mutex_lock(&state->lock);
    if (v->frames_seen && frame->info->model != v->version) {
        if (f->swaps == PS_SHOWN_SWAPS)
            memmove(f->swap, f->swap + 1, --f->swaps * sizeof *f->swap);
        f->swap[f->swaps].frame = frame->number;
        f->swap[f->swaps].version = frame->info->model;
        f->swap[f->swaps++].updates = totals->learner.learned.updates;
    }
    v->version = frame->info->model;
    ps_history_add(&state->history, frame);
    note_loads(v, frame->info);
    f->totals = *totals;
    pthread_mutex_unlock(&state->lock);
    return attend(self, NULL, totals, error);
}

static int finish(void *self, const ps_totals *totals, ps_error *error)
{
    (void)error;
    ps_view_state *state = &((viewer *)self)->state;
    pthread_mutex_lock(&state->lock);
    state->figures.totals = *totals;
    pthread_mutex_unlock(&state->lock);
    return PS_OK;
}

/* Only the first outcome counts. `failure` is NULL if the outputs are complete. */
static void conclude(viewer *v, const ps_error *failure, double patience)
{
    ps_shown_figures *f = &v->state.figures;
    if (f->outcome != PS_RUN_GOES_ON)
        return;
    /* The supervisor's signal may reach this stage last. */
    const bool stopped = v->stage->draining || v->stage->run->shared->draining;
    pthread_mutex_lock(&v->state.lock);
    f->outcome = failure ? PS_RUN_FAILED : stopped ? PS_RUN_STOPPED : PS_RUN_FINISHED;
    f->failure = failure ? *failure : (ps_error){0};
    pthread_mutex_unlock(&v->state.lock);
    for (const double end = ps_wall_seconds() + patience;
         !ps_http_release(v->server) && ps_wall_seconds() < end; ps_stage_check_signals(v->stage))
        ps_sleep(0.01);
}

static void linger(void *self)
{
    viewer *v = self;
    ps_stage *stage = v->stage;
    const int hold = stage->run->config.view.hold;
    ps_stage_check_signals(stage);
    ps_choice_advance(&v->choice, &v->state);
    conclude(v, NULL, TELLING_SECONDS);
    if (stage->draining || hold == PS_HOLD_NO || (hold == PS_HOLD_AUTO && !isatty(STDERR_FILENO)))
        return;
    ps_say("The page stays up until Ctrl-C.\n");
    for (; !stage->draining; ps_stage_check_signals(stage)) {
        ps_choice_advance(&v->choice, &v->state);
        ps_sleep(PS_TICK_MS / 1000.0);
    }
}

static const ps_error *failure_of(const ps_stage *stage)
{
    static const ps_error early = {.message = "it was told to quit before its end"};
    const ps_shared *shared = stage->run->shared;
    const ps_error *own = &shared->stages[PS_STAGE_SINK].error;
    return stage->finished || shared->over ? NULL
           : *shared->failure.message      ? &shared->failure
           : *own->message                 ? own
                                           : &early;
}

static void close_output(void *self)
{
    viewer *v = self;
    if (v->server)
        conclude(v, failure_of(v->stage), QUITTING_SECONDS);
    ps_http_stop(v->server);
    ps_choice_free(&v->choice);
    ps_kept_frame_release(v->state.choice.frame);
    ps_bytes_free(&v->state.choice.path);
    ps_history_free(&v->state.history);
    for (int i = 0; i < 2; i++)
        ps_bytes_free(&v->state.models[i]);
    ps_bytes_free(&v->state.pairs);
}

const ps_output ps_view_output = {
    "view",
    "[PORT]",
    "show the run on a web page, on this host only",
    .needs = PS_NEEDS_DENSE | PS_NEEDS_COLOUR | PS_NEEDS_LEARNER,
    .size = sizeof(viewer),
    .open = open_output,
    .write = write_frame,
    .finish = finish,
    .close = close_output,
    .check = check,
    .attend = attend,
    .linger = linger,
};
