/* A new model starts at the full rate, and a trained one at learn.adapt_rate of it; a run that was
 * interrupted starts again from the rate that it had reached. */
#include "learners/learner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/file.h"
#include "learners/optimizer.h"
#include "learners/pairs/replay.h"
#include "learners/trainer.h"

enum { STATE_FORMAT_VERSION = 1, LOSS_MEMORY = 20, CALIBRATION_PATCHES = 512 };

#define MAX_STATE_BYTES ((size_t)128 << 30)

static const char state_format[] = "patchstream-learner";

struct ps_learner {
    ps_config config;
    ps_model *model;
    ps_team *team;
    ps_trainer *trainer;
    ps_replay *replay;

    ps_random random;
    float first_share, share; /* of the rate */
    double loss;
    int64_t updates, published_updates;
    int lock;
    char model_path[PS_PATH_SIZE], state_path[PS_PATH_SIZE];
};

static const ps_tensor_spec random_spec = {"random", 0, PS_I64, 1, {1}};

static int restore(ps_learner *learner, const ps_tensors *tensors, ps_error *error)
{
    double share;
    PS_TRY(ps_tensors_real(tensors, "rate_share", 0, 1, &share, error));
    learner->share = (float)share;
    PS_TRY(ps_tensors_get(tensors, random_spec, &learner->random.state, error));
    PS_TRY(ps_trainer_restore(learner->trainer, tensors, error));
    return ps_replay_restore(learner->replay, tensors, &learner->random, error);
}

static int resume(ps_learner *learner, ps_error *error)
{
    ps_bytes bytes = {0};
    ps_tensors *tensors = NULL;
    int status = ps_file_read(learner->state_path, MAX_STATE_BYTES, &bytes, error);
    if (!status && (ps_tensors_decode(&tensors, bytes.data, bytes.size, state_format,
                                      STATE_FORMAT_VERSION, error) ||
                    restore(learner, tensors, error))) {
        ps_error_prefix(error, "%s (remove it to go on from the weights alone)",
                        learner->state_path);
        status = PS_FAILED;
    }
    ps_tensors_destroy(tensors);
    ps_bytes_free(&bytes);
    return status;
}

static int claim_folder(ps_learner *learner, const char *folder, ps_error *error)
{
    PS_TRY(ps_path_join(learner->model_path, folder, PS_CONVNET_FILE, error));
    PS_TRY(ps_path_join(learner->state_path, folder, PS_STATE_FILE, error));
    PS_TRY(ps_folder_make(folder, error));
    learner->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (learner->lock < 0 || access(folder, W_OK) || flock(learner->lock, LOCK_EX | LOCK_NB))
        return PS_FAIL(error, "cannot use %s: %s", folder,
                       errno == EWOULDBLOCK ? "another learner is using it" : strerror(errno));
    return PS_OK;
}

static void draw_replayed(const void *replay, int count, ps_random *random, ps_batch *batch)
{
    ps_replay_draw(replay, count, random, batch);
}

static int assemble(ps_learner *learner, const char *folder, ps_error *error)
{
    const ps_config *config = &learner->config;
    PS_TRY(claim_folder(learner, folder, error));
    PS_TRY(ps_team_create(&learner->team, config->cpu.threads, error));
    PS_TRY(ps_replay_create(&learner->replay, config->learn.replay,
                            ps_model_patch_side(learner->model), error));
    PS_TRY(ps_trainer_create(&learner->trainer, learner->model,
                             (ps_pair_source){draw_replayed, learner->replay}, config,
                             learner->team, error));
    if (ps_file_exists(learner->model_path) && ps_file_exists(learner->state_path))
        PS_TRY(resume(learner, error));
    learner->first_share =
        learner->model->updates ? fmaxf(learner->share, config->learn.adapt_rate) : 1;
    return PS_OK;
}

int ps_learner_open(ps_learner **out, ps_model *model, const ps_config *config, const char *folder,
                    ps_error *error)
{
    ps_learner *learner = ps_alloc(1, sizeof *learner);
    if (!learner)
        return PS_NO_MEMORY(error);
    learner->config = *config;
    learner->model = model;
    learner->random = ps_random_stream((uint64_t)config->pipeline.seed, (uint64_t)model->updates);
    learner->lock = -1;
    const int status = assemble(learner, folder, error);
    if (status)
        ps_learner_destroy(learner);
    else
        *out = learner;
    return status;
}

void ps_learner_destroy(ps_learner *learner)
{
    if (!learner)
        return;
    ps_trainer_destroy(learner->trainer);
    ps_team_destroy(learner->team);
    ps_replay_destroy(learner->replay);

    if (learner->lock >= 0)
        close(learner->lock);
    free(learner);
}

void ps_learner_add(ps_learner *learner, const ps_pair_origin *origin, const uint8_t *patches)
{
    ps_replay_add(learner->replay, origin, patches, &learner->random);
}

int ps_learner_pairs_held(const ps_learner *learner)
{
    return ps_replay_count(learner->replay);
}

int ps_learner_update(ps_learner *learner, double progress, bool endless, ps_error *error)
{
    const ps_config *config = &learner->config;
    learner->share = fmaxf(learner->first_share * ps_schedule(&config->optimizer, progress),
                           endless ? config->learn.adapt_rate : 0);

    double loss;
    PS_TRY(ps_trainer_step(learner->trainer, learner->share, ps_random_bits(&learner->random),
                           &loss, error));
    learner->updates++;
    learner->loss += (loss - learner->loss) / (double)PS_MIN(learner->updates, LOSS_MEMORY);
    return PS_OK;
}

double ps_learner_loss(const ps_learner *learner)
{
    return learner->loss;
}

int ps_learner_publish(ps_learner *learner, ps_error *error)
{
    if (learner->updates == learner->published_updates)
        return 0;
    PS_TRY(ps_trainer_settle(learner->trainer, CALIBRATION_PATCHES, error));
    learner->published_updates = learner->updates;
    learner->model->version++;
    return 1;
}

int ps_learner_save(ps_learner *learner, ps_error *error)
{
    /* The model goes first. A crash between the two leaves it beside an older buffer, which is
     * as good to learn from. */
    PS_TRY(ps_model_save(learner->model, learner->model_path, error));
    ps_tensors *tensors;
    PS_TRY(ps_tensors_create(&tensors, state_format, STATE_FORMAT_VERSION, error));
    ps_tensors_put_real(tensors, "rate_share", learner->share);
    ps_tensors_put(tensors, random_spec, &learner->random.state);
    ps_trainer_store(learner->trainer, tensors);
    ps_replay_store(learner->replay, tensors);
    const int status = ps_tensors_save(tensors, learner->state_path, error);
    ps_tensors_destroy(tensors);
    return status;
}
