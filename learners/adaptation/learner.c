/* New weights pass the gate if they miss no more in one jump than the published ones, on stretches
 * that are held out; and if on generated animations, which stand in for other scenes, they miss at
 * most learn.max_forgetting more than the folder's first weights. The net is measured in 8 bits, as
 * it is used. One pair of each batch is of other such animations, and rehearses the features that
 * the first weights give them. Training on their matches instead would blind the gate.
 *
 * The published weights are in their own file alone, and the state has the rest. Either is valid
 * with an older copy of the other, so a crash between the two costs nothing but the newer one. */
#include "learners/adaptation/learner.h"

#include "learners/adaptation/rehearsal.h"
#include "learners/adaptation/tuner.h"

enum {
    STATE_VERSION = 1,
    HELD_OUT = 48, /* pairs */
    MIN_HELD_OUT = 8,
    REFERENCES = 24,
    MAX_CROPS = 12,      /* from a pair of frames */
    MATCHES_A_CROP = 12, /* of that pair */
    WARM_UP = 8,         /* updates, whenever the optimiser starts */
    REFERENCE_SEED = 1,
};

#define REHEARSAL_WEIGHT 10.f /* for a learn.rehearsal of 1 */
#define MAX_STATE_BYTES ((size_t)16 << 30)

static const char state_format[] = "patchstream-dense-learner";

struct ps_dense_learner {
    ps_learn_config config;
    ps_isa isa;
    ps_dense_model *model, *published, *origin;
    ps_tuner *tuner;
    ps_reservoir *held_out;
    ps_dense_rehearsal *rehearsal; /* NULL until the first update */
    ps_random random;
    int64_t updates, passed, refused;
    int unpublished, warmed;
    bool diverged;
    /* NaN until they are measured: on the held-out pairs, and on the generated ones. */
    float published_error, origin_error;
    ps_crop crop;
    char path[PS_PATH_SIZE], state_path[PS_PATH_SIZE];
};

/* Destroy both after a failure too. */
static int read_state(ps_tensors **tensors, ps_dense_model **origin, const char *path,
                      ps_error *error)
{
    ps_span file;
    PS_TRY(ps_tensors_load(tensors, path, MAX_STATE_BYTES, state_format, STATE_VERSION, error));
    PS_TRY(ps_tensors_blob(*tensors, "origin", &file, error));
    return ps_dense_model_decode(origin, file.data, file.size, error);
}

static int resume(ps_dense_learner *l, ps_error *error)
{
    PS_SCOPED(ps_tensors) *tensors = NULL;
    PS_TRY(read_state(&tensors, &l->origin, l->state_path, error));
    PS_TRY(ps_crops_restore(ps_tuner_replay(l->tuner), tensors, "replay", &l->random, error));
    return ps_crops_restore(l->held_out, tensors, "held_out", &l->random, error);
}

static int assemble(ps_dense_learner *l, const ps_dense_model *model, uint64_t seed,
                    ps_thread_pool *pool, const char *folder, ps_error *error)
{
    PS_TRY(ps_path_join(l->path, folder, PS_DENSE_FILE, error));
    PS_TRY(ps_path_join(l->state_path, folder, PS_DENSE_STATE_FILE, error));
    const bool saved = ps_file_exists(l->path);
    PS_TRY(saved ? ps_dense_model_open(&l->model, l->path, error)
                 : ps_dense_model_clone(&l->model, model, error));
    l->random = ps_random_stream(seed, (uint64_t)l->model->updates);
    PS_TRY(ps_dense_model_clone(&l->published, l->model, error));
    PS_TRY(ps_tuner_create(&l->tuner, l->model,
                           (ps_tuner_config){l->config.dense_replay, l->config.dense_rate, l->isa},
                           pool, error));
    PS_TRY(ps_crops_create(&l->held_out, HELD_OUT, error));
    if (ps_file_exists(l->state_path))
        PS_TRY_IN(resume(l, error), error, "%s (remove it to go on from the weights alone)",
                  l->state_path);
    if (saved && l->origin && ps_dense_model_same_shape(l->origin, l->model))
        return PS_OK;
    ps_dense_model_destroy(l->origin);
    l->origin = NULL;
    return ps_dense_model_clone(&l->origin, l->model, error);
}

int ps_dense_learner_open(ps_dense_learner **out, const ps_dense_model *model,
                          const ps_online_config *config, ps_thread_pool *pool, const char *folder,
                          ps_error *error)
{
    ps_dense_learner *l;
    PS_ALLOC(l, 1, error);
    l->config = config->learn;
    l->isa = config->trainer.isa;
    l->published_error = l->origin_error = NAN;
    PS_RETURN_NEW(out, l, ps_dense_learner_destroy,
                  assemble(l, model, config->seed, pool, folder, error));
}

void ps_dense_learner_destroy(ps_dense_learner *l)
{
    if (!l)
        return;
    ps_tuner_destroy(l->tuner);
    ps_reservoir_destroy(l->held_out);
    ps_dense_rehearsal_destroy(l->rehearsal);
    ps_dense_model_destroy(l->model);
    ps_dense_model_destroy(l->published);
    ps_dense_model_destroy(l->origin);
    free(l);
}

int ps_dense_learner_add(ps_dense_learner *l, const ps_mined_frames *mined, ps_error *error)
{
    const ps_frame_pair *frames = &mined->frames;
    for (int left = PS_MIN(frames->count / MATCHES_A_CROP + 1, MAX_CROPS); left; left--) {
        ps_frame_pair_cut(frames, ps_random_below(&l->random, frames->count), &l->crop.pair,
                          &l->random);
        if (mined->use == PS_FOR_TRAINING) {
            PS_TRY(ps_tuner_add(l->tuner, &l->crop.pair, mined->source, &l->random, error));
        } else {
            ps_reservoir_add(l->held_out, mined->source, 0, &l->crop, &l->random);
            l->published_error = NAN;
        }
    }
    return PS_OK;
}

int ps_dense_learner_update(ps_dense_learner *l, float rate_share, ps_error *error)
{
    if (ps_tuner_pairs(l->tuner) < PS_TUNER_BATCH ||
        (l->config.gate && ps_reservoir_count(l->held_out) < MIN_HELD_OUT))
        return PS_OK;
    if (!l->rehearsal) {
        PS_TRY(
            ps_tuner_rehearse(l->tuner, l->origin, REHEARSAL_WEIGHT * l->config.rehearsal, error));
        PS_TRY(ps_dense_rehearsal_create(&l->rehearsal, l->isa, error));
    }
    const ps_dense_pair *rehearsed = l->config.gate && l->config.rehearsal > 0
                                         ? ps_dense_rehearsal_draw(l->rehearsal, &l->random)
                                         : NULL;
    l->warmed += l->warmed < WARM_UP;
    const int status = ps_tuner_update(l->tuner, rehearsed, rate_share * (float)l->warmed / WARM_UP,
                                       &l->random, error);
    l->updates++;
    l->unpublished++;
    l->diverged |= status == PS_DIVERGED;
    return status == PS_DIVERGED ? PS_OK : status;
}

/* The mean of ps_jump_error, over the generated pairs or the held-out ones. */
static int measure(ps_dense_learner *l, const ps_dense_model *model, bool generated, float *mean,
                   ps_error *error)
{
    PS_SCOPED(ps_jump) jump = {0};
    PS_TRY(ps_jump_use(&jump, model, l->isa, error));
    ps_random random = {REFERENCE_SEED};
    const int count = generated ? REFERENCES : ps_reservoir_count(l->held_out);
    float sum = 0;
    for (int i = 0; i < count; i++) {
        const ps_dense_pair *pair =
            generated ? ps_dense_rehearsal_draw(l->rehearsal, &random)
                      : &((const ps_crop *)ps_reservoir_item(l->held_out, i))->pair;
        float share;
        PS_TRY(ps_jump_error(&jump, pair, &share, error));
        sum += share;
    }
    *mean = sum / (float)count;
    return PS_OK;
}

/* Returns 1 if the weights in training pass. */
static int judge(ps_dense_learner *l, ps_error *error)
{
    if (l->diverged || !l->config.gate)
        return !l->diverged;
    if (isnan(l->published_error))
        PS_TRY(measure(l, l->published, false, &l->published_error, error));
    float own, elsewhere;
    PS_TRY(measure(l, l->model, false, &own, error));
    if (!(own <= l->published_error))
        return 0;
    if (isnan(l->origin_error))
        PS_TRY(measure(l, l->origin, true, &l->origin_error, error));
    PS_TRY(measure(l, l->model, true, &elsewhere, error));
    if (!(elsewhere <= l->origin_error + l->config.max_forgetting))
        return 0;
    l->published_error = own;
    return 1;
}

int ps_dense_learner_publish(ps_dense_learner *l, int least, ps_error *error)
{
    if (l->unpublished < PS_MAX(least, 1))
        return 0;
    const int passed = judge(l, error);
    PS_TRY(passed);
    if (passed) {
        l->model->version++;
        ps_dense_model_assign(l->published, l->model);
    } else {
        ps_dense_model_assign(l->model, l->published);
        ps_tuner_forget(l->tuner);
        l->warmed = 0;
    }
    (*(passed ? &l->passed : &l->refused))++;
    l->unpublished = 0;
    l->diverged = false;
    return passed;
}

const ps_dense_model *ps_dense_learner_published(const ps_dense_learner *l)
{
    return l->published;
}

void ps_dense_learner_count(const ps_dense_learner *l, ps_online_totals *totals)
{
    totals->dense_updates = l->updates;
    totals->dense_published = l->passed;
    totals->dense_refused = l->refused;
}

int ps_dense_learner_save(const ps_dense_learner *l, ps_error *error)
{
    if (!ps_tuner_pairs(l->tuner) && !ps_reservoir_count(l->held_out))
        return PS_OK;
    PS_SCOPED(ps_bytes) origin = {0}, published = {0};
    PS_SCOPED(ps_tensors) *tensors = NULL;
    PS_TRY(ps_tensors_create(&tensors, state_format, STATE_VERSION, error));
    PS_TRY(ps_dense_model_encode(l->origin, &origin, error));
    ps_tensors_put_blob(tensors, "origin", &origin);
    ps_reservoir_store(ps_tuner_replay(l->tuner), tensors, "replay");
    ps_reservoir_store(l->held_out, tensors, "held_out");
    PS_TRY(ps_tensors_save(tensors, l->state_path, error));
    if (!l->passed)
        return PS_OK;
    PS_TRY(ps_dense_model_encode(l->published, &published, error));
    return ps_file_save(l->path, &published, error);
}

int ps_dense_learner_started_from(const char *folder, const ps_dense_model *model, ps_error *error)
{
    char path[PS_PATH_SIZE];
    PS_TRY(ps_path_join(path, folder, PS_DENSE_STATE_FILE, error));
    if (!ps_file_exists(path))
        return 0;
    PS_SCOPED(ps_tensors) *tensors = NULL;
    PS_SCOPED(ps_dense_model) *origin = NULL;
    PS_TRY_IN(read_state(&tensors, &origin, path, error), error, "%s", path);
    return ps_dense_model_equals(origin, model);
}
