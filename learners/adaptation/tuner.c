/* The pairs that teach most are those that small steps have confirmed, but that the net misses in
 * one jump. So each is measured as it comes, and of two that are drawn the harder is trained on. */
#include "learners/adaptation/tuner.h"

struct ps_tuner {
    ps_dense_model *model;
    ps_tuner_config config;
    ps_thread_pool *pool;
    ps_dense_trainer *trainer; /* NULL until it is needed */
    ps_reservoir *replay;
    ps_jump jump;    /* without a net, if the weights have changed */
    ps_jump teacher; /* without a net, unless it rehearses */
    float teacher_weight;
    ps_crop added;
    ps_dense_pair batch[PS_TUNER_BATCH];
};

int ps_tuner_create(ps_tuner **out, ps_dense_model *model, ps_tuner_config config,
                    ps_thread_pool *pool, ps_error *error)
{
    ps_tuner *t;
    PS_ALLOC(t, 1, error);
    t->model = model;
    t->config = config;
    t->pool = pool;
    PS_RETURN_NEW(out, t, ps_tuner_destroy, ps_crops_create(&t->replay, config.replay, error));
}

void ps_tuner_destroy(ps_tuner *t)
{
    if (!t)
        return;
    ps_dense_trainer_destroy(t->trainer);
    ps_reservoir_destroy(t->replay);
    ps_jump_free(&t->jump);
    ps_jump_free(&t->teacher);
    free(t);
}

int ps_tuner_rehearse(ps_tuner *t, const ps_dense_model *teacher, float weight, ps_error *error)
{
    t->teacher_weight = weight;
    return ps_jump_use(&t->teacher, teacher, t->config.isa, error);
}

int ps_tuner_add(ps_tuner *t, const ps_dense_pair *pair, int64_t source, ps_random *random,
                 ps_error *error)
{
    if (!t->jump.net)
        PS_TRY(ps_jump_use(&t->jump, t->model, t->config.isa, error));
    t->added.pair = *pair;
    PS_TRY(ps_jump_error(&t->jump, pair, &t->added.error, error));
    ps_reservoir_add(t->replay, source, 0, &t->added, random);
    return PS_OK;
}

int ps_tuner_pairs(const ps_tuner *t)
{
    return ps_reservoir_count(t->replay);
}

static int draw_slot(const ps_tuner *t, ps_random *random)
{
    const int one = ps_random_below(random, ps_tuner_pairs(t)),
              other = ps_random_below(random, ps_tuner_pairs(t));
    const ps_crop *a = ps_reservoir_item(t->replay, one), *b = ps_reservoir_item(t->replay, other);
    return a->error > b->error ? one : other;
}

/* Two pairs of one source may show the same place, so rivals are sought in the others. */
static void draw_batch(ps_tuner *t, const ps_dense_pair *rehearsed, ps_random *random)
{
    int64_t sources[PS_TUNER_BATCH] = {-1};
    if (rehearsed)
        t->batch[0] = *rehearsed;
    for (int i = rehearsed != NULL; i < PS_TUNER_BATCH; i++) {
        const int slot = draw_slot(t, random);
        t->batch[i] = ((const ps_crop *)ps_reservoir_item(t->replay, slot))->pair;
        sources[i] = ps_reservoir_point(t->replay, slot);
    }
    for (int i = 0; i < PS_TUNER_BATCH; i++) {
        unsigned others = 0;
        for (int view = 0; view < 2 * PS_TUNER_BATCH; view++)
            others |= (unsigned)(sources[view / 2] != sources[i]) << view;
        for (int k = 0; k < t->batch[i].count; k++)
            t->batch[i].matches[k].absent_from = (uint8_t)others;
    }
}

int ps_tuning_trainer_create(ps_dense_trainer **trainer, ps_dense_model *model, float rate,
                             ps_thread_pool *pool, ps_error *error)
{
    const ps_optimizer_config adam = {
        .kind = PS_OPTIMIZER_ADAM, .rate = rate, .momentum = 0.9f, .decay = 0.99f, .clip = 3};
    PS_TRY(ps_dense_trainer_create(trainer, model, PS_TUNER_BATCH, &adam, pool, error));
    ps_dense_trainer_freeze(*trainer);
    return ps_dense_trainer_seek_rivals(*trainer, error);
}

int ps_tuner_update(ps_tuner *t, const ps_dense_pair *rehearsed, float rate_share,
                    ps_random *random, ps_error *error)
{
    if (!t->trainer)
        PS_TRY(ps_tuning_trainer_create(&t->trainer, t->model, t->config.rate, t->pool, error));
    draw_batch(t, rehearsed, random);
    ps_jump_free(&t->jump);
    if (rehearsed) {
        t->batch->count = 0;
        const ps_frame_pair views = ps_frame_pair_of(t->batch);
        PS_TRY(ps_jump_load(&t->teacher, &views, error));
    }
    ps_dense_trainer_distil(t->trainer, rehearsed ? t->teacher.maps : NULL, t->teacher_weight);
    double losses[PS_DENSE_LEVELS];
    return ps_dense_trainer_step(t->trainer, t->batch, rate_share, ps_random_bits(random), losses,
                                 error);
}

void ps_tuner_forget(ps_tuner *t)
{
    ps_jump_free(&t->jump);
    if (t->trainer)
        ps_optimizer_reset(ps_dense_trainer_optimizer(t->trainer));
}

ps_reservoir *ps_tuner_replay(const ps_tuner *t)
{
    return t->replay;
}
