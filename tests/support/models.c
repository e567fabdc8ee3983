#include "tests/support/models.h"

#include "descriptors/describer.h"

ps_config *preset_with(const char *preset, const char *settings)
{
    ps_config *config = config_with(NULL);
    const char *ini = text("preset=%s\n%s", preset, settings);
    OK(ps_settings_parse(ps_config_settings(config), ini, strlen(ini), "test", &problem));
    return config;
}

training begin_training(const char *name, const ps_config *config, ps_pair_source source,
                        int threads)
{
    training t;
    OK(ps_model_start(&t.model, name, ps_config_start(config), true, &problem));
    OK(ps_thread_pool_create(&t.pool, threads, &problem));
    OK(ps_trainer_create(&t.trainer, t.model, source, ps_config_trainer(config), t.pool, &problem));
    return t;
}

void end_training(training *t)
{
    ps_trainer_destroy(t->trainer);
    ps_thread_pool_destroy(t->pool);
    ps_model_destroy(t->model);
}

double train_once(const training *t, float rate_share, int seed)
{
    double loss;
    OK(ps_trainer_step(t->trainer, rate_share, (uint64_t)seed, &loss, &problem));
    return loss;
}

float *descriptors_of(const ps_model *model, const uint8_t *patches, int count)
{
    float *descriptors =
        scratch((size_t)count, ps_descriptor_size(ps_model_descriptor_type(model)));
    ps_describer *describer;
    OK(ps_describer_create(&describer, model, ps_config_arithmetic(config_with(NULL)), &problem));
    ps_describe(describer, patches, count, descriptors);
    ps_describer_destroy(describer);
    return descriptors;
}

void expect_stored_descriptor(const char *file, const float wanted[3], double tolerance)
{
    uint8_t patch[8 * 8];
    for (int i = 0; i < PS_COUNT(patch); i++)
        patch[i] = (uint8_t)(i * i);
    ps_model *model;
    OK(ps_model_open(&model, source_path(file), &problem));
    const float *descriptor = descriptors_of(model, patch, 1);
    for (int k = 0; k < 3; k++)
        NEAR(descriptor[k], wanted[k], tolerance);
    ps_model_destroy(model);
}

int64_t updates_of(const char *path, const ps_model_kind *kind)
{
    ps_model *model;
    OK(ps_model_open(&model, path, &problem));
    assert_ptr_equal(model->kind, kind);
    const int64_t updates = model->updates;
    ps_model_destroy(model);
    return updates;
}

void expect_preset_works(const char *options, const char *learned, const ps_model_kind *kind)
{
    expect_status(0, text("rm -rf run && patchstream learn clip.y4m --out run --steps 1 %s "
                          "--report learned.html" FEW_PAIRS
                          "&& patchstream train small --out m --from run/%s --steps 1 %s "
                          "&& patchstream eval small --model m --report page.html >/dev/null "
                          "&& patchstream match clip.y4m --model m --keypoints 20 --geometry none "
                          "--jsonl -" UNDOUBLED,
                          options, learned, options));
    assert_int_equal(updates_of("m", kind), 2);
    json_t *frames = read_frames("out.txt");
    if (!json_array_size(field(frames, 1, "matches")))
        fail_at(__FILE__, __LINE__, "%s matched nothing", options);
    json_decref(frames);
}
