/* The state file holds everything, the two models included, and is replaced in one step: after a
 * crash the learner is as it was at one moment. The model files are copies, for use elsewhere. */
#include "learners/online/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "learners/online/journal.h"
#include "learners/online/learner.h"

enum { STATE_FORMAT_VERSION = 3 };

#define MAX_STATE_BYTES ((size_t)128 << 30)

static const char state_format[] = "patchstream-learner";
static const char *const replay_names[PS_USES] = {
    [PS_FOR_GATE] = "held_out", [PS_FOR_VERDICT] = "verdict", [PS_FOR_TRAINING] = "replay"};

/* What each of the two models is stored under. */
typedef struct {
    const char *model, *origin, *share, *from_scratch;
} stored_keys;
static const stored_keys descriptor_keys = {"convnet", "origin", "rate_share", "schooling"},
                         rbm_keys = {"rbm", "rbm.origin", "rbm.rate_share", "rbm.from_scratch"};
static const ps_tensor_spec random_spec = {"random", 0, PS_I64, 1, {1}};

int ps_online_claim(ps_online *learner, const char *folder, ps_error *error)
{
    PS_TRY(ps_path_join(learner->descriptor.path, folder, PS_CONVNET_FILE, error));
    PS_TRY(ps_path_join(learner->rbm.path, folder, PS_RBM_FILE, error));
    PS_TRY(ps_path_join(learner->state_path, folder, PS_STATE_FILE, error));
    PS_TRY(ps_path_join(learner->journal_path, folder, PS_JOURNAL_FILE, error));
    PS_TRY(ps_folder_make(folder, error));
    learner->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (learner->lock < 0 || access(folder, W_OK) || flock(learner->lock, LOCK_EX | LOCK_NB))
        return PS_FAIL(error, "cannot use %s: %s", folder,
                       errno == EWOULDBLOCK ? "another learner is using it" : strerror(errno));
    return PS_OK;
}

/* Returns 1 if the state goes with the model in training; and 0 if the user has put a model of
 * another shape in the folder. A model file is older than the state only after a crash between the
 * two. */
static int catch_up(ps_trained_model *trained, const ps_tensors *tensors, const char *name,
                    ps_error *error)
{
    PS_SCOPED(ps_model) *stored = NULL;
    PS_TRY(ps_tensors_model(tensors, name, &stored, error));
    const bool fits = ps_model_same_shape(trained->model, stored);
    if (fits && (!ps_file_exists(trained->path) || trained->model->version < stored->version))
        ps_model_assign(trained->model, stored);
    return fits;
}

/* Without a record of its origin, a model is taken to start here. Returns as catch_up does. */
static int restore_trained(ps_online *learner, ps_trained_model *t, const stored_keys *keys,
                           const ps_tensors *tensors, bool has_model, ps_error *error)
{
    const int fits = has_model ? catch_up(t, tensors, keys->model, error) : 1;
    if (fits <= 0)
        return fits;
    double share;
    int64_t from_scratch;
    PS_TRY(ps_tensors_real(tensors, keys->share, 0, 1, &share, error));
    t->share = (float)share;
    PS_TRY(ps_trainer_restore(t->trainer, tensors, error));
    const bool running = t->share > learner->config.learn.adapt_rate;
    if (!ps_tensors_text(tensors, keys->from_scratch)) {
        t->from_scratch = has_model && running;
        return 1;
    }
    PS_TRY(ps_tensors_integer(tensors, keys->from_scratch, 0, 1, &from_scratch, error));
    /* A new model whose rate has run down is the origin of whatever it learns next. */
    t->from_scratch = from_scratch && running && !(t->model->updates && t->trainer->refits);
    if (t->from_scratch || !from_scratch)
        PS_TRY(ps_tensors_model(tensors, keys->origin, &t->origin, error));
    if (t->origin && !ps_model_same_shape(t->origin, t->model))
        return PS_FAIL(error, "its starting model is not of the same shape as its latest");
    return 1;
}

/* Version 1 has the convnet's optimiser and the replay buffer only. Version 2 lacks the pairs for
 * the verdict, the ranking, and the RBM's origin. */
static int restore(ps_online *learner, const ps_tensors *tensors, ps_error *error)
{
    PS_TRY(ps_tensors_get(tensors, random_spec, &learner->random.state, error));
    int64_t version, logged;
    PS_TRY(ps_tensors_integer(tensors, "format_version", 1, STATE_FORMAT_VERSION, &version, error));
    PS_TRY(restore_trained(learner, &learner->descriptor, &descriptor_keys, tensors, version > 1,
                           error));
    const ps_use by_version[] = {PS_FOR_TRAINING, PS_FOR_GATE, PS_FOR_VERDICT};
    for (const ps_use *use = by_version; use < by_version + PS_MIN(version, PS_USES); use++)
        PS_TRY(ps_reservoir_restore(learner->replays[*use].pairs, tensors, replay_names[*use],
                                    &learner->random, error));
    if (version == 1)
        return PS_OK;
    PS_TRY(restore_trained(learner, &learner->rbm, &rbm_keys, tensors, true, error));
    if (version > 2)
        PS_TRY(ps_ranking_trainer_restore(learner->ranking, tensors, &learner->random, error));
    PS_TRY(ps_tensors_integer(tensors, "logged", 0, INT64_MAX, &logged, error));
    return ps_journal_rewind(learner->journal_path, logged, error);
}

int ps_online_resume(ps_online *learner, ps_error *error)
{
    const char *path = learner->state_path;
    if (!ps_file_exists(path))
        return PS_OK;
    PS_SCOPED(ps_tensors) *tensors = NULL;
    if (!ps_tensors_load(&tensors, path, MAX_STATE_BYTES, state_format, STATE_FORMAT_VERSION,
                         error) &&
        !restore(learner, tensors, error))
        return PS_OK;
    ps_error_prefix(error, "%s (remove it to go on from the weights alone)", path);
    return PS_FAILED;
}

int ps_online_read_origin(ps_model **origin, const char *folder, bool rbm, ps_error *error)
{
    char path[PS_PATH_SIZE];
    *origin = NULL;
    PS_TRY(ps_path_join(path, folder, PS_STATE_FILE, error));
    if (!ps_file_exists(path))
        return PS_OK;
    const stored_keys *keys = rbm ? &rbm_keys : &descriptor_keys;
    PS_SCOPED(ps_tensors) *tensors = NULL;
    PS_TRY_IN(
        ps_tensors_load(&tensors, path, MAX_STATE_BYTES, state_format, STATE_FORMAT_VERSION, error),
        error, "%s", path);
    if (ps_tensors_text(tensors, keys->from_scratch))
        PS_TRY_IN(ps_tensors_model(tensors, keys->origin, origin, error), error, "%s", path);
    return PS_OK;
}

static int store_trained(const ps_trained_model *t, const stored_keys *keys, ps_tensors *tensors,
                         ps_error *error)
{
    PS_TRY(ps_tensors_put_model(tensors, keys->model, t->published, error));
    PS_TRY(ps_tensors_put_model(tensors, keys->origin, t->origin, error));
    ps_tensors_put_real(tensors, keys->share, t->share);
    ps_tensors_put_integer(tensors, keys->from_scratch, t->from_scratch);
    ps_trainer_store(t->trainer, tensors);
    return PS_OK;
}

int ps_online_save(ps_online *learner, ps_error *error)
{
    PS_SCOPED(ps_tensors) *tensors = NULL;
    PS_TRY(ps_tensors_create(&tensors, state_format, STATE_FORMAT_VERSION, error));
    PS_TRY(store_trained(&learner->descriptor, &descriptor_keys, tensors, error));
    PS_TRY(store_trained(&learner->rbm, &rbm_keys, tensors, error));
    ps_tensors_put_integer(tensors, "logged", ps_file_size(learner->journal_path));
    ps_tensors_put(tensors, random_spec, &learner->random.state);
    for (int use = 0; use < PS_USES; use++)
        ps_reservoir_store(learner->replays[use].pairs, tensors, replay_names[use]);
    ps_ranking_trainer_store(learner->ranking, tensors);
    PS_TRY(ps_tensors_save(tensors, learner->state_path, error));
    PS_TRY(ps_model_save(learner->descriptor.published, learner->descriptor.path, error));
    return ps_model_save(learner->rbm.published, learner->rbm.path, error);
}
