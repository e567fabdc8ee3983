/* Step n draws all its randomness from the seed and n, and the checkpoint holds everything else
 * that the next step reads. So a run that is killed and resumed ends as an unbroken one does, to
 * the bit. */
#include "evaluation/training/offline.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { CHECKPOINT_FORMAT_VERSION = 1, CALIBRATION_PATCHES = 4096 };

static const char checkpoint_format[] = "patchstream-checkpoint";

struct ps_offline {
    ps_offline_config config;
    const ps_labelled *pairs;
    const ps_scene *validation;
    const char *out;
    char log_path[PS_PATH_SIZE], checkpoint_path[PS_PATH_SIZE];
    ps_model *model;
    ps_thread_pool *pool;
    ps_trainer *trainer;
    ps_offline_progress progress;
    ps_bytes settings; /* what makes this run this run, as INI text */
    ps_bytes best, log;
};

static int64_t data_checksum(const ps_offline *run)
{
    const ps_scene *scene = run->validation;
    const uLong sum = ps_labelled_checksum(run->pairs);
    return (int64_t)(scene ? crc32_z(sum, (const Bytef *)scene->points,
                                     sizeof(int) * scene->patch_count)
                           : sum);
}

/* The stored settings are parsed and written again, so that a later release's new keys and new
 * wording do not tell the runs apart. */
static int check_same_run(const ps_offline *run, const ps_tensors *tensors, ps_error *error)
{
    ps_span stored;
    int64_t checksum;
    PS_TRY(ps_tensors_blob(tensors, "settings", &stored, error));
    PS_TRY(ps_tensors_integer(tensors, "data", 0, UINT32_MAX, &checksum, error));
    PS_SCOPED(ps_bytes) again = {0};
    PS_TRY(run->config.write_settings(NULL, &stored, &again, error));
    if (checksum != data_checksum(run) ||
        strcmp((const char *)again.data, (const char *)run->settings.data) != 0)
        return PS_FAIL(error,
                       "it is of a run with other scenes or settings; remove it to start afresh");
    return PS_OK;
}

static int restore(ps_offline *run, const ps_tensors *tensors, ps_error *error)
{
    ps_offline_progress *p = &run->progress;
    ps_span best, log;
    PS_TRY(check_same_run(run, tensors, error));
    PS_TRY(ps_tensors_integer(tensors, "step", 0, INT32_MAX, &p->step, error));
    PS_TRY(ps_tensors_integer(tensors, "best_step", 0, INT32_MAX, &p->best_step, error));
    PS_TRY(ps_tensors_integer(tensors, "stale", 0, INT32_MAX, &p->stale, error));
    PS_TRY(ps_tensors_real(tensors, "loss", -HUGE_VAL, HUGE_VAL, &p->loss, error));
    PS_TRY(ps_tensors_real(tensors, "best_fpr95", -1, 100, &p->best_fpr95, error));
    PS_TRY(ps_tensors_blob(tensors, "best", &best, error));
    PS_TRY(ps_tensors_blob(tensors, "log", &log, error));
    ps_bytes_append(&run->best, best.data, best.size);
    ps_bytes_append(&run->log, log.data, log.size);
    return ps_tensors_model(tensors, "model", &run->model, error);
}

static int start_trainer(ps_offline *run, ps_error *error)
{
    PS_TRY(ps_thread_pool_create(&run->pool, run->config.threads, error));
    return ps_trainer_create(&run->trainer, run->model,
                             (ps_pair_source){ps_labelled_draw, run->pairs},
                             run->config.start.trainer, run->pool, error);
}

static int resume(ps_offline *run, ps_error *error)
{
    PS_SCOPED(ps_tensors) *tensors = NULL;
    if (!ps_tensors_load(&tensors, run->checkpoint_path, (size_t)8 * PS_MAX_MODEL_BYTES,
                         checkpoint_format, CHECKPOINT_FORMAT_VERSION, error) &&
        !restore(run, tensors, error) && !start_trainer(run, error) &&
        !ps_trainer_restore(run->trainer, tensors, error))
        return PS_OK;
    ps_error_prefix(error, "cannot resume from %s", run->checkpoint_path);
    return PS_FAILED;
}

static int begin(ps_offline *run, ps_error *error)
{
    PS_TRY(ps_path_format(run->log_path, error, "%s.log", run->out));
    PS_TRY(ps_path_format(run->checkpoint_path, error, "%s.checkpoint", run->out));
    PS_TRY(run->config.write_settings(run->config.settings, NULL, &run->settings, error));
    if (ps_file_exists(run->checkpoint_path))
        return resume(run, error);
    PS_TRY(ps_model_start(&run->model, run->config.model, run->config.start, true, error));
    run->model->version++;
    ps_bytes_puts(&run->log, "step,rate_share,loss,validation_fpr95\n");
    return start_trainer(run, error);
}

int ps_offline_open(ps_offline **out, ps_offline_config config, const ps_labelled *pairs,
                    const ps_scene *validation, const char *path, ps_error *error)
{
    ps_offline *run = ps_alloc(1, sizeof *run);
    if (!run)
        return PS_NO_MEMORY(error);
    run->config = config;
    run->pairs = pairs;
    run->validation = validation;
    run->out = path;
    run->progress = (ps_offline_progress){.fpr95 = -1, .best_fpr95 = -1};
    PS_RETURN_NEW(out, run, ps_offline_destroy, begin(run, error));
}

void ps_offline_destroy(ps_offline *run)
{
    if (!run)
        return;
    ps_trainer_destroy(run->trainer);
    ps_thread_pool_destroy(run->pool);
    ps_model_destroy(run->model);
    ps_bytes_free(&run->settings);
    ps_bytes_free(&run->best);
    ps_bytes_free(&run->log);
    free(run);
}

ps_offline_progress ps_offline_tell(const ps_offline *run)
{
    ps_offline_progress progress = run->progress;
    const int patience = run->config.patience;
    progress.patches_a_step = 2 * run->trainer->batch_size;
    progress.done = progress.step >= run->config.steps || (patience && progress.stale >= patience);
    return progress;
}

static int validate(ps_offline *run, ps_error *error)
{
    ps_offline_progress *p = &run->progress;
    PS_TRY(ps_trainer_calibrate(run->trainer, CALIBRATION_PATCHES, error));
    ps_evaluation evaluation = {
        .scene = run->validation, .name = "validation", .model = run->model};
    const int status = ps_evaluate(&evaluation, run->config.eval, false, run->pool, error);
    free(evaluation.scored);
    PS_TRY(status);
    p->fpr95 = evaluation.metrics.fpr95;
    if (p->best_fpr95 >= 0 && p->fpr95 >= p->best_fpr95) {
        p->stale++;
        return PS_OK;
    }
    p->best_fpr95 = p->fpr95;
    p->best_step = p->step;
    p->stale = 0;
    run->best.size = 0;
    return ps_model_encode(run->model, &run->best, error);
}

int ps_offline_advance(ps_offline *run, ps_error *error)
{
    const ps_offline_config *config = &run->config;
    ps_offline_progress *p = &run->progress;
    const float share =
        ps_schedule(&config->start.trainer.optimizer, (double)p->step / config->steps);
    double loss;
    const int outcome = ps_trainer_step(
        run->trainer, share, ps_random_stream(config->start.seed, (uint64_t)p->step).state, &loss,
        error);
    PS_TRY(outcome);
    p->rolled_back = outcome == PS_ROLLED_BACK;
    p->loss += (loss - p->loss) / (double)(p->step % config->validate_every + 1);
    if (++p->step % config->validate_every && p->step < config->steps)
        return PS_OK;
    ps_bytes_printf(&run->log, "%" PRId64 ",%.4g,%.6g,", p->step, share, p->loss);
    if (run->validation) {
        PS_TRY(validate(run, error));
        ps_bytes_printf(&run->log, "%.6g", p->fpr95);
    }
    ps_bytes_puts(&run->log, "\n");
    return ps_file_save(run->log_path, &run->log, error);
}

int ps_offline_checkpoint(ps_offline *run, ps_error *error)
{
    const ps_offline_progress *p = &run->progress;
    PS_SCOPED(ps_tensors) *tensors = NULL;
    PS_TRY(ps_tensors_create(&tensors, checkpoint_format, CHECKPOINT_FORMAT_VERSION, error));
    PS_TRY(ps_tensors_put_model(tensors, "model", run->model, error));
    ps_tensors_put_integer(tensors, "data", data_checksum(run));
    ps_tensors_put_integer(tensors, "step", p->step);
    ps_tensors_put_integer(tensors, "best_step", p->best_step);
    ps_tensors_put_integer(tensors, "stale", p->stale);
    ps_tensors_put_real(tensors, "loss", p->loss);
    ps_tensors_put_real(tensors, "best_fpr95", p->best_fpr95);
    ps_trainer_store(run->trainer, tensors);
    ps_tensors_put_blob(tensors, "settings", &run->settings);
    ps_tensors_put_blob(tensors, "best", &run->best);
    ps_tensors_put_blob(tensors, "log", &run->log);
    return ps_tensors_save(tensors, run->checkpoint_path, error);
}

int ps_offline_finish(ps_offline *run, ps_error *error)
{
    if (!run->best.size) {
        PS_TRY(ps_trainer_calibrate(run->trainer, CALIBRATION_PATCHES, error));
        PS_TRY(ps_model_encode(run->model, &run->best, error));
    }
    PS_TRY(ps_file_save(run->out, &run->best, error));
    if (ps_file_exists(run->checkpoint_path) && unlink(run->checkpoint_path))
        return PS_FAIL(error, "cannot remove %s", run->checkpoint_path);
    return PS_OK;
}

void ps_offline_curves(const ps_offline *run, ps_bytes *loss, ps_bytes *fpr95)
{
    enum { STEP, LOSS = 2, FPR95, COLUMNS };
    for (char *at = (char *)run->log.data;
         at && (at = strchr(at, '\n')) && at[1] >= '0' && at[1] <= '9';) {
        float row[COLUMNS];
        int count = 0;
        do
            row[count++] = strtof(at + 1, &at);
        while (count < COLUMNS && *at == ',' && at[1] != '\n');
        if (count > LOSS)
            ps_bytes_append(loss, &(ps_point){row[STEP], row[LOSS]}, sizeof(ps_point));
        if (count > FPR95)
            ps_bytes_append(fpr95, &(ps_point){row[STEP], row[FPR95]}, sizeof(ps_point));
    }
}
