/* Least squares, by Adam. With x the inputs, h = max(0, W' x) and e = w . h - outcome, half the
 * squared error has the gradients e h for w, and e x (w [h > 0])' for W.
 *
 * A ranking that was trained on varied footage should not be remade by one clip, so while it adapts
 * its weights are pulled toward those that it started from. */
#include "learners/ranking/trainer.h"

#include "learners/optimizer.h"
#include "learners/paired.h"
#include "learners/pairs/reservoir.h"

enum { BATCH = 256, MIN_OUTCOMES = 1024, HELD_OUT = 4096, SLOT = 64 };
enum { WEIGHTS = sizeof(ps_ranking_net) / sizeof(float), ITEM = PS_RANKING_INPUTS + 1 };

#define PULL 0.01f

_Static_assert(offsetof(ps_outcome, value) - offsetof(ps_outcome, inputs) ==
                   PS_RANKING_INPUTS * sizeof(float),
               "an item is the inputs and then the value");

typedef union {
    ps_ranking_net ranking;
    float all[WEIGHTS];
} weights;

struct ps_ranking_trainer {
    weights now;
    ps_optimizer *optimizer;
    ps_reservoir *training, *held_out;
};

static const ps_tensor_spec weights_spec = {"ranking", 0, PS_F32, 1, {WEIGHTS}};

static int assemble(ps_ranking_trainer *t, int capacity, ps_error *error)
{
    const ps_optimizer_config adam = {PS_OPTIMIZER_ADAM, .rate = 0.005f, .momentum = 0.9f,
                                      .decay = 0.99f, .weight_decay = 1e-5f};
    PS_TRY(ps_optimizer_create(&t->optimizer, &adam, WEIGHTS, error));
    PS_TRY(ps_reservoir_create(&t->training,
                               (ps_tensor_spec){"items", 0, PS_F32, 2, {capacity, ITEM}}, error));
    return ps_reservoir_create(&t->held_out,
                               (ps_tensor_spec){"items", 0, PS_F32, 2, {HELD_OUT, ITEM}}, error);
}

int ps_ranking_trainer_create(ps_ranking_trainer **out, const ps_ranking_net *start, int capacity,
                              uint64_t seed, ps_error *error)
{
    ps_ranking_trainer *t = ps_alloc(1, sizeof *t);
    if (!t)
        return PS_NO_MEMORY(error);
    t->now.ranking = *start;
    ps_random random = {seed};
    for (int i = 0; !ps_ranking_is_trained(start) && i < PS_RANKING_INPUTS; i++)
        for (int k = 0; k < PS_RANKING_UNITS; k++)
            t->now.ranking.hidden[i][k] = ps_random_within(&random, 0.2f);
    PS_RETURN_NEW(out, t, ps_ranking_trainer_destroy,
                  assemble(t, PS_MAX(capacity, MIN_OUTCOMES), error));
}

void ps_ranking_trainer_destroy(ps_ranking_trainer *t)
{
    if (!t)
        return;
    free(t->optimizer);
    ps_reservoir_destroy(t->training);
    ps_reservoir_destroy(t->held_out);
    free(t);
}

void ps_ranking_trainer_add(ps_ranking_trainer *t, const ps_outcome *outcome, ps_random *random)
{
    const bool held = ps_use_of(outcome->source, outcome->track) == PS_FOR_GATE;
    ps_reservoir_add(held ? t->held_out : t->training, outcome->source, outcome->track,
                     (const char *)outcome + offsetof(ps_outcome, inputs), random);
}

float ps_ranking_loss(const ps_ranking_net *ranking, const float inputs[PS_RANKING_INPUTS],
                      float value, ps_ranking_net *gradient)
{
    float units[PS_RANKING_UNITS], slopes[PS_RANKING_UNITS];
    const float miss = ps_ranking_score(ranking, inputs, units) - value;
    if (!gradient)
        return miss * miss;
    for (int k = 0; k < PS_RANKING_UNITS; k++) {
        gradient->output[k] += miss * units[k];
        slopes[k] = units[k] > 0 ? miss * ranking->output[k] : 0;
    }
    for (int i = 0; i < PS_RANKING_INPUTS; i++)
        for (int k = 0; k < PS_RANKING_UNITS; k++)
            gradient->hidden[i][k] += inputs[i] * slopes[k];
    return miss * miss;
}

void ps_ranking_trainer_step(ps_ranking_trainer *t, float rate_share, const ps_ranking_net *origin,
                             ps_random *random)
{
    const int count = ps_reservoir_count(t->training);
    if (count < MIN_OUTCOMES)
        return;
    weights gradient = {0};
    for (int n = 0; n < BATCH; n++) {
        const float *item = ps_reservoir_item(t->training, ps_random_below(random, count));
        ps_ranking_loss(&t->now.ranking, item, item[PS_RANKING_INPUTS], &gradient.ranking);
    }
    const weights start = ps_ranking_is_trained(origin) ? (weights){*origin} : t->now;
    for (int i = 0; i < WEIGHTS; i++)
        gradient.all[i] = gradient.all[i] / BATCH + PULL * (t->now.all[i] - start.all[i]);
    /* A gradient that is not finite changes nothing. */
    (void)ps_optimizer_step(t->optimizer, t->now.all, gradient.all, rate_share);
}

bool ps_ranking_trainer_publish(const ps_ranking_trainer *t, ps_ranking_net *ranking)
{
    ps_paired_sums sums = {0};
    for (int n = 0; n < ps_reservoir_count(t->held_out); n++) {
        const float *item = ps_reservoir_item(t->held_out, n), value = item[PS_RANKING_INPUTS];
        ps_paired_add(&sums, 1, ps_ranking_loss(ranking, item, value, NULL),
                      ps_ranking_loss(&t->now.ranking, item, value, NULL));
    }
    const bool better = ps_paired_finish(&sums, 0).high < 0;
    if (better)
        *ranking = t->now.ranking;
    return better;
}

void ps_ranking_trainer_store(const ps_ranking_trainer *t, ps_tensors *tensors)
{
    ps_tensors_put(tensors, weights_spec, t->now.all);
    ps_optimizer_store(t->optimizer, SLOT, tensors);
    ps_reservoir_store(t->training, tensors, "outcomes");
    ps_reservoir_store(t->held_out, tensors, "held_out_outcomes");
}

int ps_ranking_trainer_restore(ps_ranking_trainer *t, const ps_tensors *tensors, ps_random *random,
                               ps_error *error)
{
    PS_TRY(ps_tensors_get(tensors, weights_spec, t->now.all, error));
    PS_TRY(ps_optimizer_restore(t->optimizer, SLOT, tensors, error));
    PS_TRY(ps_reservoir_restore(t->training, tensors, "outcomes", random, error));
    return ps_reservoir_restore(t->held_out, tensors, "held_out_outcomes", random, error);
}
