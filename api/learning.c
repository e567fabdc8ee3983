#include "api/learning.h"

#include "core/clock.h"

/* Replay shares its room among this many sources, by their remainder. */
enum { SHARES = 256 };

#define MAX_EARNED 50.0         /* updates that go on after the pairs have stopped */
#define ENDLESS_DENSE_RATE 0.5f /* the share of learn.dense_rate at which that stops falling */

static int open_assessor(ps_learning *loop, const ps_model *model, const ps_dense_model *dense,
                         ps_error *error)
{
    const ps_judge_setup setup = {loop->config->detector,
                                  ps_matcher_setup_for(loop->config, model, false), NULL};
    loop->first_version = model->version;
    return ps_assessor_create(&loop->assessor, &setup, model, dense, error);
}

int ps_learning_open(ps_learning *loop, const char *folder, const ps_models *models,
                     const ps_config *config, ps_budget budget, ps_error *error)
{
    const size_t side = (size_t)ps_mined_side(ps_model_patch_side(models->model));
    *loop =
        (ps_learning){config, budget, .pair_size = 2 * side * side, .saved_at = ps_wall_seconds()};
    const ps_online_config online = ps_config_online(config);
    const ps_dense_model *dense = ps_learns_dense(config, models->model) ? models->dense : NULL;
    /* Opening brings the models up to what was saved. That is this run's work only after a restart.
     */
    if (budget.restarted)
        PS_TRY(open_assessor(loop, models->model, dense, error));
    PS_TRY(ps_online_open(&loop->learner, models->model, models->rbm, online, folder, error));
    if (dense)
        PS_TRY(ps_dense_learner_open(&loop->dense, dense, &online, ps_online_pool(loop->learner),
                                     folder, error));
    if (!budget.restarted)
        PS_TRY(open_assessor(loop, models->model, ps_learning_dense(loop), error));
    char path[PS_PATH_SIZE];
    PS_TRY(ps_path_join(path, folder, PS_START_FILE, error));
    return models->start.size ? ps_file_save(path, &models->start, error) : PS_OK;
}

/* The dense net is judged once it has had `dense_updates` of its own. */
static int publish(ps_learning *loop, int dense_updates, ps_error *error)
{
    int changed, dense = 0;
    PS_TRY(changed = ps_online_publish(loop->learner, error));
    if (loop->dense)
        PS_TRY(dense = ps_dense_learner_publish(loop->dense, dense_updates, error));
    if (dense && !changed)
        ps_online_raise_version(loop->learner);
    loop->published |= changed || dense;
    return PS_OK;
}

int ps_learning_save(ps_learning *loop, ps_error *error)
{
    PS_TRY(publish(loop, 1, error));
    loop->unsaved = false;
    PS_TRY(ps_online_save(loop->learner, error));
    if (loop->dense)
        PS_TRY(ps_dense_learner_save(loop->dense, error));
    loop->saved_at = ps_wall_seconds();
    return PS_OK;
}

int ps_learning_close(ps_learning *loop, bool save, ps_error *error)
{
    const int status = save && loop->unsaved ? ps_learning_save(loop, error) : PS_OK;
    ps_dense_learner_destroy(loop->dense);
    ps_assessor_destroy(loop->assessor);
    ps_bytes_free(&loop->matches);
    ps_online_destroy(loop->learner);
    return status;
}

static int64_t source_of(int64_t clip, int camera)
{
    return camera < 0 ? clip : (clip & 0xffff) * SHARES + camera % SHARES;
}

static int add_frames(ps_learning *loop, ps_span packed, int camera, ps_error *error)
{
    while (packed.size) {
        ps_mined_frames mined;
        PS_TRY(ps_mined_frames_next(&packed, &mined, &loop->matches, error));
        mined.source = source_of(mined.source, camera);
        if (mined.use == PS_FOR_VERDICT)
            PS_TRY(ps_assessor_add(loop->assessor, &mined, error));
        else if (loop->dense)
            PS_TRY(ps_dense_learner_add(loop->dense, &mined, error));
    }
    return PS_OK;
}

int ps_learning_add(ps_learning *loop, const ps_mined_pairs *pairs, int camera, ps_error *error)
{
    for (int i = 0; i < pairs->outcome_count; i++) {
        ps_outcome outcome = pairs->outcomes[i];
        outcome.source = source_of(outcome.source, camera);
        ps_online_add_outcome(loop->learner, &outcome);
    }
    for (int i = 0; i < pairs->count; i++) {
        ps_pair_origin origin = pairs->origins[i];
        if (ps_use_of_frame(origin.source, origin.frames[0]) == PS_FOR_VERDICT ||
            ps_use_of_frame(origin.source, origin.frames[1]) == PS_FOR_VERDICT)
            continue;
        origin.source = source_of(origin.source, camera);
        ps_online_add(loop->learner, &origin, pairs->patches + i * loop->pair_size);
    }
    const ps_config *config = loop->config;
    loop->earned =
        fmin(loop->earned + (double)pairs->count * config->learn.max_reuse / config->train.batch,
             fmax(MAX_EARNED, config->learn.updates_per_frame));
    return add_frames(loop, pairs->frames, camera, error);
}

int ps_learning_pairs(const ps_learning *loop)
{
    return ps_replay_count(ps_online_replay(loop->learner));
}

bool ps_learning_is_ready(const ps_learning *loop)
{
    return loop->earned >= 1 && ps_online_is_warm(loop->learner, loop->config->train.batch);
}

double ps_learning_progress(const ps_learning *loop)
{
    const ps_budget *b = &loop->budget;
    const int64_t steps = b->steps         ? b->steps
                          : b->minutes > 0 ? INT64_MAX
                                           : loop->config->learn.steps;
    const double of_time =
        b->minutes > 0 ? (ps_wall_seconds() - b->started) / (60 * b->minutes) : 0;
    return fmax((double)(b->used + ps_online_totals_of(loop->learner).updates) / (double)steps,
                of_time);
}

static int update_dense(ps_learning *loop, ps_error *error)
{
    const float share =
        fmaxf(1 - (float)ps_learning_progress(loop), loop->budget.endless ? ENDLESS_DENSE_RATE : 0);
    loop->dense_owed += loop->config->learn.dense_updates;
    while (loop->dense_owed >= 1) {
        loop->dense_owed--;
        PS_TRY(ps_dense_learner_update(loop->dense, share, error));
    }
    return PS_OK;
}

int ps_learning_update(ps_learning *loop, ps_error *error)
{
    const ps_budget *b = &loop->budget;
    /* Weights on their way to diverging must not replace the last checkpoint. */
    loop->unsaved = false;
    if (loop->dense)
        PS_TRY(update_dense(loop, error));
    PS_TRY(ps_online_update(
        loop->learner, (ps_pace){ps_learning_progress(loop), b->endless, b->reproducible}, error));
    loop->unsaved = true;
    loop->earned--;
    if (ps_online_totals_of(loop->learner).updates % loop->config->learn.publish_every == 0)
        PS_TRY(publish(loop, loop->config->learn.publish_every, error));
    return b->checkpoints &&
                   ps_wall_seconds() - loop->saved_at >= loop->config->learn.checkpoint_seconds
               ? ps_learning_save(loop, error)
               : PS_OK;
}

int ps_learning_assess(ps_learning *loop, ps_error *error)
{
    const ps_model *model = ps_online_published(loop->learner);
    if (ps_online_subject(loop->learner) != model)
        return ps_online_assess(loop->learner, error);
    return ps_learning_totals(loop).changed
               ? ps_assessor_judge(loop->assessor, model, ps_learning_dense(loop), &loop->verdict,
                                   error)
               : PS_OK;
}

int ps_learning_compare_with_default(ps_learning *loop, ps_learning_verdict *verdict,
                                     ps_error *error)
{
    PS_SCOPED(ps_model) *rival = NULL;
    PS_SCOPED(ps_dense_model) *dense = NULL;
    PS_TRY(ps_model_open(&rival, "default", error));
    if (loop->dense)
        PS_TRY(ps_dense_model_open(&dense, "dense", error));
    return ps_assessor_compare(loop->assessor, rival, dense, ps_online_published(loop->learner),
                               ps_learning_dense(loop), verdict, error);
}

ps_online_totals ps_learning_totals(const ps_learning *loop)
{
    ps_online_totals totals = ps_online_totals_of(loop->learner);
    if (loop->dense)
        ps_dense_learner_count(loop->dense, &totals);
    totals.changed =
        totals.published || ps_online_published(loop->learner)->version != loop->first_version;
    totals.warm = ps_online_is_warm(loop->learner, loop->config->train.batch);
    totals.verdict = loop->verdict;
    return totals;
}

const ps_dense_model *ps_learning_dense(const ps_learning *loop)
{
    return loop->dense ? ps_dense_learner_published(loop->dense) : NULL;
}
