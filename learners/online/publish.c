/* The descriptor, the RBM and the ranking are judged apart, each on tracks that it was not trained
 * on. The gate's choices flatter whatever it has chosen, so the verdict that the user is given
 * comes from still other footage, which decides nothing. */
#include "learners/online/journal.h"
#include "learners/online/learner.h"
#include "learners/online/online.h"

enum { CALIBRATION_PATCHES = 512, MIN_HELD_OUT = 24 };

int ps_online_centre_code(ps_online *learner, ps_error *error)
{
    ps_trained_model *t = &learner->descriptor;
    if (!learner->uncentred || !ps_replay_count(&learner->replays[PS_FOR_TRAINING]))
        return PS_OK;
    /* Until now the code meant nothing, so the gate must not take it for the origin, nor roll back
     * to it. */
    PS_TRY(ps_trainer_calibrate(t->trainer, CALIBRATION_PATCHES, error));
    t->model->version++;
    ps_model_assign(t->published, t->model);
    ps_model_assign(t->origin, t->model);
    learner->uncentred = t->measured = false;
    learner->recoded = true;
    ps_gate_destroy(t->gate);
    t->gate = NULL;
    return PS_OK;
}

static int hold(ps_online *learner, ps_trained_model *t, ps_use use, ps_error *error)
{
    const ps_online_config *config = &learner->config;
    const ps_replay *replay = &learner->replays[use];
    if (!t->gate)
        PS_TRY(ps_gate_create(&t->gate, t->origin, config->learn.held_out,
                              config->trainer.loss.lookalike, config->trainer.isa, error));
    PS_SCRATCH(ps_pair, pairs, ps_replay_count(replay), error);
    ps_batch batch = {.pairs = pairs};
    ps_replay_list(replay, &batch);
    t->measured = false;
    return ps_gate_hold(t->gate, &batch, error);
}

/* Measures the starting and the published weights on the pairs that are held out now. */
static int measure_baselines(ps_online *learner, ps_trained_model *t, ps_error *error)
{
    if (t->measured)
        return PS_OK;
    PS_TRY(hold(learner, t, PS_FOR_GATE, error));
    PS_TRY(ps_gate_error(t->gate, t->origin, &t->origin_error, error));
    if (ps_is_gated(learner, t))
        PS_TRY(ps_gate_error(t->gate, t->published, &t->published_error, error));
    t->measured = true;
    return PS_OK;
}

static bool is_subject(const ps_online *learner, const ps_trained_model *t)
{
    return t->published == ps_online_subject(learner);
}

static int judge(ps_online *learner, ps_trained_model *t, ps_journal_entry *entry, ps_error *error)
{
    const int held_out = ps_replay_count(&learner->replays[PS_FOR_GATE]);
    const bool gated = ps_is_gated(learner, t);
    entry->verdict = t->diverged ? PS_REFUSED_DIVERGED : gated ? PS_UNJUDGED : PS_PUBLISHED;
    if (t->diverged || held_out < MIN_HELD_OUT || !(gated || is_subject(learner, t)))
        return PS_OK;
    ps_held_out_error now;
    PS_TRY(measure_baselines(learner, t, error));
    PS_TRY(ps_gate_error(t->gate, t->model, &now, error));
    /* A fresh fit has its units in a new order, so its drift would say nothing. */
    const bool drifts = !t->from_scratch && !t->trainer->refits;
    if (drifts)
        PS_TRY(ps_gate_drift(t->gate, t->model, &entry->drift, error));
    const bool worse = now.soft > t->published_error.soft || now.error > t->origin_error.error;
    if (gated)
        entry->verdict = drifts && !(entry->drift <= learner->config.learn.max_drift)
                             ? PS_REFUSED_DRIFTED
                         : worse ? PS_REFUSED_WORSE
                                 : PS_PUBLISHED;
    if (entry->verdict == PS_PUBLISHED)
        t->published_error = now;
    entry->error = 100 * now.error;
    entry->origin_error = 100 * t->origin_error.error;
    if (is_subject(learner, t)) {
        learner->totals.held_out = held_out;
        learner->totals.error = 100 * t->published_error.error;
        learner->totals.origin_error = entry->origin_error;
    }
    return PS_OK;
}

/* Returns 1 if its new weights are published. */
static int decide(ps_online *learner, ps_trained_model *t, ps_error *error)
{
    if (!t->unpublished)
        return 0;
    ps_journal_entry entry = {
        .loss = learner->totals.loss, .error = NAN, .origin_error = NAN, .drift = NAN};
    PS_TRY(ps_trainer_calibrate(t->trainer, CALIBRATION_PATCHES, error));
    PS_TRY(judge(learner, t, &entry, error));
    const bool passed = entry.verdict == PS_PUBLISHED;
    entry.updates = t->model->updates;
    if (passed) {
        t->model->version++;
        ps_model_assign(t->published, t->model);
    } else {
        t->published->updates = t->model->updates; /* it counts the attempts, as the log does */
        ps_model_assign(t->model, t->published);
        ps_trainer_forget(t->trainer);
    }
    t->diverged = false;
    t->unpublished = 0;
    entry.version = t->model->version;
    if (t == &learner->rbm)
        (*(passed ? &learner->totals.rbm_published : &learner->totals.rbm_refused))++;
    if (is_subject(learner, t)) {
        (*(passed ? &learner->totals.published : &learner->totals.refused))++;
        PS_TRY(ps_journal_append(learner->journal_path, &entry, error));
    }
    return passed;
}

int ps_online_publish(ps_online *learner, ps_error *error)
{
    ps_trained_model *descriptor = &learner->descriptor;
    PS_TRY(ps_online_centre_code(learner, error));
    const bool ranks = descriptor->unpublished &&
                       ps_ranking_trainer_publish(learner->ranking, &descriptor->model->ranking);
    descriptor->published->ranking = descriptor->model->ranking;
    learner->totals.rankings += ranks;
    const int describes = decide(learner, descriptor, error);
    PS_TRY(describes);
    const int scores = decide(learner, &learner->rbm, error);
    PS_TRY(scores);
    /* The frames bear the descriptor's version, so it stands for the ranking and the scorer too. */
    const bool others = ranks || (scores && learner->config.rbm_in_use), recoded = learner->recoded;
    if (others && !describes)
        ps_online_raise_version(learner);
    learner->recoded = false;
    return describes || others || recoded;
}

int ps_online_assess(ps_online *learner, ps_error *error)
{
    ps_trained_model *t = &learner->rbm;
    const int pairs = ps_replay_count(&learner->replays[PS_FOR_VERDICT]);
    if (!learner->first_rbm || pairs < MIN_HELD_OUT || !learner->totals.updates)
        return PS_OK;
    PS_TRY(hold(learner, t, PS_FOR_VERDICT, error));
    learner->totals.rbm_pairs = pairs;
    return ps_gate_compare(t->gate, learner->first_rbm, t->published, &learner->totals.rbm_errors,
                           error);
}
