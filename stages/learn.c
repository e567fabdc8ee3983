/* The learn stage. It acknowledges a file's frame once it has made that frame's share of updates,
 * and a live one at once, to train in what time is left. Under `learn` it goes on after the last
 * frame, until its budget is used. Beside matching the budget is endless. */
#include <sys/resource.h>

#include "core/clock.h"
#include "stages/runtime/reporter.h"
#include "stages/runtime/shared.h"

enum { NICENESS = 12, MIN_PAIRS = 16 };

#define REPORT_SECONDS 0.2
#define SHOW_SECONDS 4.0    /* the RBM changes without a new version */
#define ASSESSING_SHARE 0.1 /* of the time, at most, for the verdict on the way */

typedef struct {
    ps_stage *stage;
    ps_learning loop;
    ps_reporter reporter;
    double owed; /* updates, by the frames of a file */
    double reported_at, shown_at;
    double assess_from; /* on the wall clock */
    bool live, unassessed;
} learner;

static bool may_train(learner *l)
{
    ps_stage_check_signals(l->stage);
    return !l->stage->draining && (l->loop.budget.endless || ps_learning_progress(&l->loop) < 1);
}

static int send_weights(learner *l, ps_error *error)
{
    const ps_run *run = l->stage->run;
    PS_SCOPED(ps_packet) *packet = NULL;
    PS_TRY(ps_weights_packet(&packet, ps_online_published(l->loop.learner),
                             ps_run_scores(run) ? ps_online_published_rbm(l->loop.learner) : NULL,
                             ps_learning_dense(&l->loop), error));
    return ps_best_effort(ps_socket_send(l->stage->control, 0, packet, PS_ALL_SECTIONS, error));
}

/* Only the live page shows a verdict before the end. */
static int assess_if_due(learner *l, ps_error *error)
{
    const double now = ps_wall_seconds();
    if (!(l->stage->run->needs & PS_NEEDS_LEARNER) || !l->unassessed || now < l->assess_from ||
        l->reporter.report.final)
        return PS_OK;
    PS_TRY(ps_learning_assess(&l->loop, error));
    l->assess_from = now + (ps_wall_seconds() - now) / ASSESSING_SHARE;
    l->unassessed = false;
    return PS_OK;
}

static int report(learner *l, ps_error *error)
{
    const ps_run *run = l->stage->run;
    const double now = ps_wall_seconds();
    const bool shown =
        run->needs & PS_NEEDS_LEARNER && (l->loop.published || now - l->shown_at > SHOW_SECONDS);
    if (l->loop.published && l->loop.budget.endless)
        PS_TRY(send_weights(l, error));
    l->unassessed |= l->loop.published;
    l->loop.published = false;
    PS_TRY(assess_if_due(l, error));
    if (!l->reporter.report.final && !shown && now - l->reported_at < REPORT_SECONDS)
        return PS_OK;
    l->reported_at = now;
    ps_reporter_update(&l->reporter, &l->loop);
    PS_SCOPED(ps_packet) *weights = NULL;
    if (shown) {
        l->shown_at = now;
        PS_TRY(ps_weights_packet(&weights, ps_online_published(l->loop.learner),
                                 ps_online_published_rbm(l->loop.learner), NULL, error));
    }
    return ps_reporter_send(&l->reporter, weights, error);
}

static int update(learner *l, ps_error *error)
{
    PS_TRY(ps_learning_update(&l->loop, error));
    l->stage->run->shared->learned++;
    return report(l, error);
}

static int finish(learner *l, ps_error *error)
{
    const int pairs = ps_learning_pairs(&l->loop);
    const bool endless = l->loop.budget.endless;
    /* A trained model is still good with nothing learned, and a new one is not. */
    if (!endless && pairs < MIN_PAIRS && !l->stage->run->models.model->updates &&
        !l->stage->draining)
        return PS_FAIL(
            error, "only %d pairs could be mined; learning needs footage with texture and motion",
            pairs);
    while (!endless && pairs >= MIN_PAIRS && may_train(l))
        PS_TRY(update(l, error));
    return ps_reporter_finish(&l->reporter, &l->loop, error);
}

static int keep_up(learner *l, ps_error *error)
{
    if (!l->live && !l->reporter.report.paused && ps_learning_is_ready(&l->loop))
        l->owed += l->loop.config->learn.updates_per_frame;
    while (l->owed >= 1 && may_train(l)) {
        PS_TRY(update(l, error));
        l->owed--;
    }
    return may_train(l) ? PS_OK : ps_stage_tell(l->stage, PS_ENOUGH, 0, NULL, error);
}

static int on_packet(void *context, ps_packet **packet, ps_frame_info *info, ps_error *error)
{
    learner *l = context;
    const int kind = ps_packet_kind(*packet);
    if (kind == PS_PAUSE) {
        l->reporter.report.paused = ps_packet_number(*packet) != 0;
        l->reported_at = 0;
        return report(l, error);
    }
    if (kind == PS_WANT) {
        ps_online_skip_version(l->loop.learner, ps_packet_number(*packet));
        return send_weights(l, error);
    }
    if (!info)
        return PS_OK;
    /* The end comes again if another stage was killed meanwhile. */
    if (!l->reporter.report.final) {
        ps_mined_pairs pairs;
        l->live = info->live;
        PS_TRY(ps_reporter_read(&l->reporter, *packet, info, &pairs, error));
        PS_TRY(ps_learning_add(&l->loop, &pairs, -1, error));
        l->stage->run->shared->learned++;
        PS_TRY(kind == PS_END ? finish(l, error) : keep_up(l, error));
    }
    PS_TRY(report(l, error));
    return ps_reporter_acknowledge(&l->reporter, info, error);
}

static int use_spare_time(void *context, ps_error *error)
{
    learner *l = context;
    const ps_learner_report *state = &l->reporter.report;
    if (!l->live || state->paused || state->final || !ps_learning_is_ready(&l->loop) ||
        !may_train(l))
        return 0;
    PS_TRY(update(l, error));
    return 1;
}

int ps_learn_main(ps_stage *stage, ps_error *error)
{
    const ps_run *run = stage->run;
    if (run->learn_server)
        return ps_learn_client_main(stage, error);
    /* Only a courtesy, which the trainer's threads inherit. It cannot be taken back, and at the
     * very lowest priority a busy machine would never let the learner save and stop. */
    if (run->budget.endless)
        (void)setpriority(PRIO_PROCESS, 0, NICENESS);

    learner l = {.stage = stage, .reporter.stage = stage};
    const int64_t updates = run->models.model->updates;
    ps_budget budget = run->budget;
    budget.restarted = run->restarted;
    int status =
        ps_learning_open(&l.loop, run->learn_folder, &run->models, &run->config, budget, error);
    /* Opening brings the model up to what a killed learner of this run had saved. */
    l.loop.budget.used = run->restarted ? run->models.model->updates - updates : 0;
    if (!status)
        status = ps_stage_serve(stage, on_packet, use_spare_time, &l, error);
    /* Another stage's failure is no reason to lose what was learned. */
    const int closed = ps_learning_close(&l.loop, !status, error);
    ps_reporter_free(&l.reporter);
    return status ? status : closed;
}
