/* A new model starts at the full rate, and a trained one at learn.adapt_rate of it; a run that was
 * interrupted starts again from the rate that it had reached. */
#include "learners/learner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/file.h"
#include "learners/optimizer.h"
#include "learners/pairs/replay.h"
#include "learners/trainer.h"

enum { STATE_FORMAT_VERSION = 1, LOSS_MEMORY = 20, CALIBRATION_PATCHES = 512 };

#define MAX_STATE_BYTES ((size_t)128 << 30)

static const char state_format[] = "patchstream-learner";

/* One of the two models that learn. */
typedef struct {
    ps_model *model;
    ps_trainer *trainer;
    float first_share, share; /* of the rate */
    double cost;              /* of its updates so far */
    char path[PS_PATH_SIZE];
} pupil;

struct ps_learner {
    ps_config config;
    pupil convnet, rbm;
    ps_team *team;
    ps_replay *replay;
    ps_random random;
    ps_learner_totals totals;
    int64_t published_updates;
    int lock;
    char state_path[PS_PATH_SIZE];
};

static const ps_tensor_spec random_spec = {"random", 0, PS_I64, 1, {1}};

static int restore_pupil(pupil *p, const ps_tensors *tensors, const char *key, ps_error *error)
{
    if (!ps_file_exists(p->path) ||
        !ps_tensors_text(tensors, key)) /* then the state is not this model's */
        return PS_OK;
    double share;
    PS_TRY(ps_tensors_real(tensors, key, 0, 1, &share, error));
    p->share = (float)share;
    return ps_trainer_restore(p->trainer, tensors, error);
}

static int restore(ps_learner *learner, const ps_tensors *tensors, ps_error *error)
{
    PS_TRY(ps_tensors_get(tensors, random_spec, &learner->random.state, error));
    PS_TRY(restore_pupil(&learner->convnet, tensors, "rate_share", error));
    PS_TRY(restore_pupil(&learner->rbm, tensors, "rbm.rate_share", error));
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
    PS_TRY(ps_path_join(learner->convnet.path, folder, PS_CONVNET_FILE, error));
    PS_TRY(ps_path_join(learner->rbm.path, folder, PS_RBM_FILE, error));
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
                            ps_model_patch_side(learner->convnet.model), error));
    pupil *pupils[] = {&learner->convnet, &learner->rbm};
    for (int i = 0; i < 2; i++)
        PS_TRY(ps_trainer_create(&pupils[i]->trainer, pupils[i]->model,
                                 (ps_pair_source){draw_replayed, learner->replay}, config,
                                 learner->team, error));
    if (ps_file_exists(learner->convnet.path) && ps_file_exists(learner->state_path))
        PS_TRY(resume(learner, error));
    for (int i = 0; i < 2; i++)
        pupils[i]->share = pupils[i]->first_share =
            pupils[i]->model->updates ? fmaxf(pupils[i]->share, config->learn.adapt_rate) : 1;
    return PS_OK;
}

int ps_learner_open(ps_learner **out, ps_model *model, ps_model *rbm, const ps_config *config,
                    const char *folder, ps_error *error)
{
    ps_learner *learner = ps_alloc(1, sizeof *learner);
    if (!learner)
        return PS_NO_MEMORY(error);
    learner->config = *config;
    learner->convnet.model = model;
    learner->rbm.model = rbm;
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
    ps_trainer_destroy(learner->convnet.trainer);
    ps_trainer_destroy(learner->rbm.trainer);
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

static int teach(ps_learner *learner, pupil *p, ps_pace pace, double *loss, ps_error *error)
{
    const ps_config *config = &learner->config;
    p->share = fmaxf(p->first_share * ps_schedule(&config->optimizer, pace.progress),
                     pace.endless ? config->learn.adapt_rate : 0);
    const double started = ps_cpu_seconds();
    const int outcome =
        ps_trainer_step(p->trainer, p->share, ps_random_bits(&learner->random), loss, error);
    PS_TRY(outcome);
    const double seconds = ps_cpu_seconds() - started;
    p->cost += pace.reproducible ? ps_trainer_work(p->trainer) : seconds;
    if (p == &learner->rbm) {
        learner->totals.rbm_updates++;
        learner->totals.rbm_seconds += seconds;
        learner->totals.rollbacks += outcome == PS_ROLLED_BACK;
    }
    return PS_OK;
}

int ps_learner_update(ps_learner *learner, ps_pace pace, ps_error *error)
{
    const double share = learner->config.rbm_training.share;
    ps_learner_totals *totals = &learner->totals;
    double loss;
    PS_TRY(teach(learner, share < 1 ? &learner->convnet : &learner->rbm, pace, &loss, error));
    totals->updates++;
    totals->loss += (loss - totals->loss) / (double)PS_MIN(totals->updates, LOSS_MEMORY);
    while (share < 1 && (1 - share) * learner->rbm.cost < share * learner->convnet.cost)
        PS_TRY(teach(learner, &learner->rbm, pace, &loss, error));
    return PS_OK;
}

ps_learner_totals ps_learner_tell(const ps_learner *learner)
{
    return learner->totals;
}

int ps_learner_publish(ps_learner *learner, ps_error *error)
{
    if (learner->totals.updates == learner->published_updates)
        return 0;
    learner->published_updates = learner->totals.updates;
    PS_TRY(ps_trainer_settle(learner->convnet.trainer, CALIBRATION_PATCHES, error));
    learner->convnet.model->version++; /* which stamps the frames, and so stands for both */
    if (learner->totals.rbm_updates) {
        PS_TRY(ps_trainer_settle(learner->rbm.trainer, CALIBRATION_PATCHES, error));
        learner->rbm.model->version++;
    }
    return 1;
}

int ps_learner_save(ps_learner *learner, ps_error *error)
{
    /* The models go first. A crash before the state leaves them beside an older buffer, which is
     * as good to learn from. */
    PS_TRY(ps_model_save(learner->convnet.model, learner->convnet.path, error));
    PS_TRY(ps_model_save(learner->rbm.model, learner->rbm.path, error));
    ps_tensors *tensors;
    PS_TRY(ps_tensors_create(&tensors, state_format, STATE_FORMAT_VERSION, error));
    ps_tensors_put_real(tensors, "rate_share", learner->convnet.share);
    ps_tensors_put_real(tensors, "rbm.rate_share", learner->rbm.share);
    ps_tensors_put(tensors, random_spec, &learner->random.state);
    ps_trainer_store(learner->convnet.trainer, tensors);
    ps_trainer_store(learner->rbm.trainer, tensors);
    ps_replay_store(learner->replay, tensors);
    const int status = ps_tensors_save(tensors, learner->state_path, error);
    ps_tensors_destroy(tensors);
    return status;
}
