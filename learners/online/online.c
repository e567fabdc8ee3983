/* A new model learns from scratch: it starts at the full rate, and every version is published,
 * since it has nothing to lose and its error falls only on the whole. A trained model adapts, at
 * learn.adapt_rate of that, with its batch norm held still, and behind the gate. A run that was
 * interrupted starts again from the rate that it had reached. */
#include "learners/online/online.h"

#include <sys/file.h>
#include <unistd.h>

#include "core/clock.h"
#include "learners/online/learner.h"

enum { LOSS_MEMORY = 20, OUTCOMES_FOR_A_PAIR = 2 };

static int take_up(ps_online *learner, ps_trained_model *t, ps_error *error)
{
    t->share = t->first_share =
        t->model->updates ? fmaxf(t->share, learner->config.learn.adapt_rate) : 1;
    t->from_scratch |= !t->model->updates;
    PS_TRY(ps_model_clone(&t->published, t->model, error));
    if (!t->origin)
        PS_TRY(ps_model_clone(&t->origin, t->model, error));
    return ps_is_gated(learner, t) ? ps_trainer_adapt(t->trainer, t->origin, error) : PS_OK;
}

static int assemble(ps_online *learner, const char *folder, ps_error *error)
{
    const ps_online_config *config = &learner->config;
    const ps_model *model = learner->descriptor.model;
    PS_TRY(ps_online_claim(learner, folder, error));
    PS_TRY(ps_thread_pool_create(&learner->pool, config->threads, error));
    for (int use = 0; use < PS_USES; use++)
        PS_TRY(
            ps_replay_open(&learner->replays[use],
                           use == PS_FOR_TRAINING ? config->learn.replay : config->learn.held_out,
                           ps_model_patch_side(model), error));
    const ps_pair_source source = {ps_replay_draw, &learner->replays[PS_FOR_TRAINING]};
    ps_trained_model *trained[] = {&learner->descriptor, &learner->rbm};
    for (int i = 0; i < 2; i++)
        PS_TRY(ps_trainer_create(&trained[i]->trainer, trained[i]->model, source, config->trainer,
                                 learner->pool, error));
    PS_TRY(ps_ranking_trainer_create(&learner->ranking, &model->ranking,
                                     OUTCOMES_FOR_A_PAIR * config->learn.replay, config->seed,
                                     error));
    PS_TRY(ps_online_resume(learner, error));
    learner->uncentred = model->updates && model->code && !ps_code_is_centred(model->code);
    if (ps_is_rbm_alone(learner))
        PS_TRY(ps_model_clone(&learner->first_rbm, learner->rbm.model, error));
    PS_TRY(take_up(learner, &learner->descriptor, error));
    return take_up(learner, &learner->rbm, error);
}

int ps_online_open(ps_online **out, ps_model *model, ps_model *rbm, ps_online_config config,
                   const char *folder, ps_error *error)
{
    ps_online *learner = ps_alloc(1, sizeof *learner);
    if (!learner)
        return PS_NO_MEMORY(error);
    learner->config = config;
    learner->descriptor.model = model;
    learner->rbm.model = rbm;
    learner->random = ps_random_stream(config.seed, (uint64_t)model->updates);
    learner->lock = -1;
    PS_RETURN_NEW(out, learner, ps_online_destroy, assemble(learner, folder, error));
}

void ps_online_destroy(ps_online *learner)
{
    if (!learner)
        return;
    ps_trained_model *trained[] = {&learner->descriptor, &learner->rbm};
    for (int i = 0; i < 2; i++) {
        ps_trainer_destroy(trained[i]->trainer);
        ps_gate_destroy(trained[i]->gate);
        ps_model_destroy(trained[i]->published);
        ps_model_destroy(trained[i]->origin);
    }
    ps_model_destroy(learner->first_rbm);
    ps_ranking_trainer_destroy(learner->ranking);
    ps_thread_pool_destroy(learner->pool);
    for (int use = 0; use < PS_USES; use++)
        ps_reservoir_destroy(learner->replays[use].pairs);
    if (learner->lock >= 0) {
        flock(learner->lock, LOCK_UN); /* or a forked child, which shares it, would keep it */
        close(learner->lock);
    }
    free(learner);
}

void ps_online_add(ps_online *learner, const ps_pair_origin *origin, const uint8_t *patches)
{
    ps_use use = ps_use_of(origin->source, origin->track);
    if (use == PS_FOR_VERDICT && !ps_is_rbm_alone(learner))
        use = PS_FOR_TRAINING;
    ps_reservoir_add(learner->replays[use].pairs, origin->source, origin->track, patches,
                     &learner->random);
    if (use == PS_FOR_GATE)
        learner->descriptor.measured = learner->rbm.measured = false;
}

void ps_online_add_outcome(ps_online *learner, const ps_outcome *outcome)
{
    ps_ranking_trainer_add(learner->ranking, outcome, &learner->random);
}

const ps_replay *ps_online_replay(const ps_online *learner)
{
    return &learner->replays[PS_FOR_TRAINING];
}

bool ps_online_is_warm(const ps_online *learner, int least)
{
    const ps_online_config *config = &learner->config;
    return ps_replay_count(ps_online_replay(learner)) >=
           PS_MIN(PS_MAX(least, config->learn.warm_up), config->learn.replay);
}

/* Returns as ps_trainer_step does. */
static int train_once(ps_online *learner, ps_trained_model *p, ps_pace pace, double *loss,
                      ps_error *error)
{
    const ps_online_config *config = &learner->config;
    p->share = fmaxf(p->first_share * ps_schedule(&config->trainer.optimizer, pace.progress),
                     pace.endless ? config->learn.adapt_rate : 0);
    const double started = ps_cpu_seconds();
    const int outcome =
        ps_trainer_step(p->trainer, p->share, ps_random_bits(&learner->random), loss, error);
    const double seconds = ps_cpu_seconds() - started;
    p->cost += pace.reproducible ? p->trainer->work : seconds;
    p->unpublished++;
    if (p == &learner->rbm) {
        learner->totals.rbm_updates++;
        learner->totals.rbm_seconds += seconds;
        learner->totals.rollbacks += outcome == PS_ROLLED_BACK;
    }
    return outcome;
}

int ps_online_update(ps_online *learner, ps_pace pace, ps_error *error)
{
    const double share = learner->config.trainer.rbm.share;
    ps_online_totals *totals = &learner->totals;
    PS_TRY(ps_online_centre_code(learner, error));
    ps_trained_model *t = ps_is_rbm_alone(learner) ? &learner->rbm : &learner->descriptor;
    const bool gated = ps_is_gated(learner, t);
    double loss;
    const int outcome = train_once(learner, t, pace, &loss, error);
    totals->updates++;
    if (outcome == PS_DIVERGED && gated)
        t->diverged = true;
    else if (outcome < 0)
        return PS_FAILED;
    else
        totals->loss += (loss - totals->loss) / (double)PS_MIN(totals->updates, LOSS_MEMORY);
    if (ps_is_rbm_alone(learner))
        return PS_OK;
    ps_ranking_trainer_step(learner->ranking, t->share, gated ? &t->origin->ranking : NULL,
                            &learner->random);
    while ((1 - share) * learner->rbm.cost < share * t->cost)
        PS_TRY(train_once(learner, &learner->rbm, pace, &loss, error));
    return PS_OK;
}

const ps_model *ps_online_published(const ps_online *learner)
{
    return learner->descriptor.published;
}

const ps_model *ps_online_published_rbm(const ps_online *learner)
{
    return learner->rbm.published;
}

const ps_model *ps_online_subject(const ps_online *learner)
{
    return ps_is_rbm_alone(learner) ? learner->rbm.published : learner->descriptor.published;
}

void ps_online_skip_version(ps_online *learner, int64_t version)
{
    ps_trained_model *t = &learner->descriptor;
    if (t->published->version < version)
        t->published->version = t->model->version = version + 1;
}

void ps_online_raise_version(ps_online *learner)
{
    learner->descriptor.published->version = ++learner->descriptor.model->version;
}

ps_thread_pool *ps_online_pool(const ps_online *learner)
{
    return learner->pool;
}

ps_online_totals ps_online_totals_of(const ps_online *learner)
{
    return learner->totals;
}
