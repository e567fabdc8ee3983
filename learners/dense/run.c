/* Step n draws all its randomness from the seed and n, so a run that is stopped and resumed ends as
 * an unbroken one does, to the bit.
 *
 * The rate rises briefly and then falls to zero. Invented pairs teach the most at first, and the
 * share of real ones rises as the run goes on. */
#include "learners/dense/run.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "learners/dense/animation.h"
#include "learners/dense/reader.h"

enum { CHECKPOINT_VERSION = 1, WARM_UP = 60 /* steps */ };
enum { NET_STREAM, PAIR_STREAM, LOSS_STREAM, READER_STREAM, VIDEO_STREAM };

#define FROZEN_SHARE 0.1 /* of the steps, the last, in which batch norm is as at inference */

static const char checkpoint_format[] = "patchstream-dense-checkpoint";

struct ps_dense_run {
    ps_dense_run_config config;
    const ps_footage *footage;
    const char *checkpoint;
    ps_dense_model *model;
    ps_thread_pool *pool;
    ps_dense_trainer *trainer;
    ps_reader_trainer *reader;
    ps_dense_pair *pairs;
    float *canvases;
    ps_bytes identity; /* all that decides the net */
    ps_dense_progress progress;
};

enum { CANVAS = PS_DENSE_CROP * PS_DENSE_CROP * PS_CANVAS_FLOATS };

static uint64_t seed_of(const ps_dense_run *run, int stream, int64_t index)
{
    return ps_random_stream(ps_random_stream(run->config.seed, (uint64_t)stream).state,
                            (uint64_t)index)
        .state;
}

static int start_trainer(ps_dense_run *run, ps_error *error)
{
    const ps_dense_training *t = &run->config.training;
    const ps_optimizer_config adam = {
        .kind = PS_OPTIMIZER_ADAM, .rate = t->rate, .momentum = 0.9f, .decay = 0.99f, .clip = 3};
    return ps_dense_trainer_create(&run->trainer, run->model, t->batch, &adam, run->pool, error);
}

static int restore(ps_dense_run *run, const ps_tensors *tensors, ps_error *error)
{
    const char *identity = ps_tensors_text(tensors, "run");
    if (!identity || strcmp(identity, (const char *)run->identity.data) != 0)
        return PS_FAIL(error,
                       "it is of a run with other footage or settings; remove it to start afresh");
    int64_t step;
    ps_span model;
    PS_TRY(ps_tensors_integer(tensors, "step", 0, run->config.steps, &step, error));
    run->progress.step = (int)step;
    PS_TRY(ps_tensors_blob(tensors, "model", &model, error));
    PS_TRY(ps_dense_model_decode(&run->model, model.data, model.size, error));
    PS_TRY(start_trainer(run, error));
    return ps_optimizer_restore(ps_dense_trainer_optimizer(run->trainer), 0, tensors, error);
}

static int resume(ps_dense_run *run, ps_error *error)
{
    ps_bytes bytes = {0};
    ps_tensors *tensors = NULL;
    const bool failed =
        ps_file_read(run->checkpoint, (size_t)4 * PS_MAX_MODEL_BYTES, &bytes, error) ||
        ps_tensors_decode(&tensors, bytes.data, bytes.size, checkpoint_format, CHECKPOINT_VERSION,
                          error) ||
        restore(run, tensors, error);
    if (failed)
        ps_error_prefix(error, "cannot resume from %s", run->checkpoint);
    ps_tensors_destroy(tensors);
    ps_bytes_free(&bytes);
    return failed ? PS_FAILED : PS_OK;
}

static int start_model(ps_dense_model **model, const ps_dense_run_config *config, uint64_t seed,
                       ps_error *error)
{
    if (config->from)
        return ps_dense_model_open(model, config->from, error);
    if (!*config->training.layers)
        return PS_REFUSE(error,
                         "a new dense net needs dense_training.layers; give --config dense-model");
    return ps_dense_model_create(model, config->training.layers, seed, error);
}

int ps_dense_run_check(const ps_dense_run_config *config, ps_error *error)
{
    if (config->steps > INT32_MAX - config->training.videos)
        return PS_REFUSE(error, "%d steps are too many", config->steps);
    ps_dense_model *model;
    PS_TRY(start_model(&model, config, 0, error));
    int status = ps_dense_model_start_reader(model, config->training.reader, PS_EVIDENCE, 0, error);
    if (!status && model->reader.architecture.dimension != PS_READINGS)
        status = PS_REFUSE(error, "dense_training.reader must end in %d outputs", PS_READINGS);
    ps_dense_model_destroy(model);
    return status;
}

static int begin(ps_dense_run *run, ps_error *error)
{
    const ps_dense_run_config *config = &run->config;
    const ps_dense_training *t = &config->training;
    const ps_footage_totals totals = ps_footage_count(run->footage);
    ps_bytes_printf(&run->identity,
                    "%s; %d steps of %d at %g, %g real; seed %" PRIu64 "; %" PRId64
                    " frames, %" PRId64 " chains",
                    config->from ? config->from : t->layers, run->config.steps, t->batch, t->rate,
                    t->real, config->seed, totals.frames, totals.chains);
    run->pairs = ps_alloc((size_t)t->batch, sizeof *run->pairs);
    run->canvases = ps_alloc((size_t)t->batch * CANVAS, sizeof(float));
    if (run->identity.failed || !run->pairs || !run->canvases)
        return PS_NO_MEMORY(error);
    PS_TRY(ps_thread_pool_create(&run->pool, config->threads, error));
    if (ps_file_exists(run->checkpoint))
        return resume(run, error);
    PS_TRY(start_model(&run->model, config, seed_of(run, NET_STREAM, 0), error));
    run->model->version += run->config.steps > 0;
    return start_trainer(run, error);
}

int ps_dense_run_open(ps_dense_run **out, const ps_dense_run_config *config,
                      const ps_footage *footage, const char *checkpoint, ps_error *error)
{
    ps_dense_run *run = ps_alloc(1, sizeof *run);
    if (!run)
        return PS_NO_MEMORY(error);
    *run = (ps_dense_run){*config, footage, .checkpoint = checkpoint};
    PS_RETURN_NEW(out, run, ps_dense_run_destroy, begin(run, error));
}

void ps_dense_run_destroy(ps_dense_run *run)
{
    if (!run)
        return;
    ps_reader_trainer_destroy(run->reader);
    ps_dense_trainer_destroy(run->trainer);
    ps_thread_pool_destroy(run->pool);
    ps_dense_model_destroy(run->model);
    ps_bytes_free(&run->identity);
    free(run->pairs);
    free(run->canvases);
    free(run);
}

ps_dense_progress ps_dense_run_tell(const ps_dense_run *run)
{
    ps_dense_progress progress = run->progress;
    progress.done = progress.step >= run->config.steps + run->config.training.videos;
    return progress;
}

static void invent_pair(void *context, int index)
{
    ps_dense_run *run = context;
    const ps_dense_training *t = &run->config.training;
    ps_random random = {seed_of(run, PAIR_STREAM, (int64_t)run->progress.step * t->batch + index)};
    const bool real =
        ps_random_unit(&random) * (float)run->config.steps < t->real * (float)run->progress.step;
    ps_dense_pair_invent(&run->pairs[index], run->footage, real,
                         run->canvases + (size_t)index * CANVAS, &random);
}

static int update_net(ps_dense_run *run, ps_error *error)
{
    const int step = run->progress.step;
    const double left = 1 - (double)step / run->config.steps;
    if (left <= FROZEN_SHARE)
        ps_dense_trainer_freeze(run->trainer);
    ps_thread_pool_run(run->pool, invent_pair, run, run->config.training.batch);
    double losses[PS_DENSE_LEVELS];
    PS_TRY(ps_dense_trainer_step(run->trainer, run->pairs, (float)fmin((step + 1.) / WARM_UP, left),
                                 seed_of(run, LOSS_STREAM, step), losses, error));
    run->progress.loss = losses[PS_DENSE_FINE] + losses[PS_DENSE_MIDDLE] + losses[PS_DENSE_COARSE];
    return PS_OK;
}

static int update_reader(ps_dense_run *run, int video, ps_error *error)
{
    const ps_dense_training *t = &run->config.training;
    if (!run->reader) {
        PS_TRY(ps_dense_model_start_reader(run->model, t->reader, PS_EVIDENCE,
                                           seed_of(run, READER_STREAM, 0), error));
        PS_TRY(ps_reader_trainer_create(&run->reader, run->model, run->footage, run->config.isa,
                                        run->pool, error));
    }
    return ps_reader_trainer_step(run->reader, 1 - (float)video / (float)t->videos,
                                  seed_of(run, VIDEO_STREAM, video), &run->progress.loss, error);
}

int ps_dense_run_advance(ps_dense_run *run, ps_error *error)
{
    const int video = run->progress.step - run->config.steps;
    PS_TRY(video < 0 ? update_net(run, error) : update_reader(run, video, error));
    run->progress.step++;
    return PS_OK;
}

int ps_dense_run_checkpoint(ps_dense_run *run, ps_error *error)
{
    ps_tensors *tensors;
    PS_TRY(ps_tensors_create(&tensors, checkpoint_format, CHECKPOINT_VERSION, error));
    ps_bytes model = {0};
    int status = ps_dense_model_encode(run->model, &model, error);
    ps_tensors_put_text(tensors, "run", (const char *)run->identity.data);
    ps_tensors_put_integer(tensors, "step", PS_MIN(run->progress.step, run->config.steps));
    ps_tensors_put_blob(tensors, "model", &model);
    ps_optimizer_store(ps_dense_trainer_optimizer(run->trainer), 0, tensors);
    if (!status)
        status = ps_tensors_save(tensors, run->checkpoint, error);
    ps_tensors_destroy(tensors);
    ps_bytes_free(&model);
    return status;
}

int ps_dense_run_finish(const ps_dense_run *run, const char *path, ps_error *error)
{
    ps_bytes bytes = {0};
    int status = ps_dense_model_encode(run->model, &bytes, error);
    if (!status)
        status = ps_file_replace(path, &(ps_span){bytes.data, bytes.size}, 1, error);
    ps_bytes_free(&bytes);
    if (!status && unlink(run->checkpoint) && errno != ENOENT)
        return PS_FAIL(error, "cannot remove %s: %s", run->checkpoint, strerror(errno));
    return status;
}
