#include "api/learning.h"

#include "core/clock.h"

/* Replay shares its room among this many sources, by their remainder. */
enum { SHARES = 256 };

#define MAX_EARNED 50.0 /* updates that go on after the pairs have stopped */

int ps_learning_open(ps_learning *loop, const char *folder, const ps_models *models,
                     const ps_config *config, ps_budget budget, ps_error *error)
{
    const size_t side = (size_t)ps_mined_side(ps_model_patch_side(models->model));
    *loop =
        (ps_learning){config, budget, .pair_size = 2 * side * side, .saved_at = ps_wall_seconds()};
    PS_TRY(ps_online_open(&loop->learner, models->model, models->rbm, ps_config_online(config),
                          folder, error));
    char path[PS_PATH_SIZE];
    PS_TRY(ps_path_join(path, folder, PS_START_FILE, error));
    return models->start.size ? ps_file_save(path, &models->start, error) : PS_OK;
}

static int publish(ps_learning *loop, ps_error *error)
{
    const int changed = ps_online_publish(loop->learner, error);
    PS_TRY(changed);
    loop->published |= changed;
    return PS_OK;
}

int ps_learning_save(ps_learning *loop, ps_error *error)
{
    PS_TRY(publish(loop, error));
    loop->unsaved = false;
    PS_TRY(ps_online_save(loop->learner, error));
    loop->saved_at = ps_wall_seconds();
    return PS_OK;
}

int ps_learning_close(ps_learning *loop, bool save, ps_error *error)
{
    const int status = save && loop->unsaved ? ps_learning_save(loop, error) : PS_OK;
    ps_online_destroy(loop->learner);
    return status;
}

static int64_t source_of(int64_t clip, int camera)
{
    return camera < 0 ? clip : (clip & 0xffff) * SHARES + camera % SHARES;
}

void ps_learning_add(ps_learning *loop, const ps_mined_pairs *pairs, int camera)
{
    for (int i = 0; i < pairs->outcome_count; i++) {
        ps_outcome outcome = pairs->outcomes[i];
        outcome.source = source_of(outcome.source, camera);
        ps_online_add_outcome(loop->learner, &outcome);
    }
    for (int i = 0; i < pairs->count; i++) {
        ps_pair_origin origin = pairs->origins[i];
        origin.source = source_of(origin.source, camera);
        ps_online_add(loop->learner, &origin, pairs->patches + i * loop->pair_size);
    }
    const ps_config *config = loop->config;
    loop->earned =
        fmin(loop->earned + (double)pairs->count * config->learn.max_reuse / config->train.batch,
             fmax(MAX_EARNED, config->learn.updates_per_frame));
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

int ps_learning_update(ps_learning *loop, ps_error *error)
{
    const ps_budget *b = &loop->budget;
    /* Weights on their way to diverging must not replace the last checkpoint. */
    loop->unsaved = false;
    PS_TRY(ps_online_update(
        loop->learner, (ps_pace){ps_learning_progress(loop), b->endless, b->reproducible}, error));
    loop->unsaved = true;
    loop->earned--;
    if (ps_online_totals_of(loop->learner).updates % loop->config->learn.publish_every == 0)
        PS_TRY(publish(loop, error));
    return b->checkpoints &&
                   ps_wall_seconds() - loop->saved_at >= loop->config->learn.checkpoint_seconds
               ? ps_learning_save(loop, error)
               : PS_OK;
}
