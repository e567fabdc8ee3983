#include "core/assets.h"
#include "descriptors/describer.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

#define LEARN                                                                                      \
    "patchstream learn clip.y4m --keypoints 40 --set learn.replay=64 --set learn.held_out=32 "     \
    "--set mining.min_motion=0 --set mining.max_gap=2" EVERY_PAIR UNDOUBLED

TEST(every_preset_learns_from_footage_trains_is_scored_and_matches)
{
    save_scene("small", 16, 10, 1);
    save_clip("clip.y4m", 5, 1);
    int models = 0;
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        ps_config *config = config_with(NULL);
        OK(ps_settings_load(ps_config_settings(config), preset->name, &problem));
        if (strcmp(config->describer.model, "random-variational") != 0)
            continue;
        models++;
        const char *options = text("--config %s --set train.batch=4 --steps 1", preset->name);
        expect_status(0,
                      text("rm -rf run && " LEARN "--out run --report learned.html %s "
                           "&& patchstream train small --out m --from run/convnet.safetensors %s "
                           "&& patchstream eval small --model m --report page.html >/dev/null "
                           "&& patchstream match clip.y4m --model m --keypoints 20 "
                           "--geometry none --jsonl -" UNDOUBLED,
                           options, options));
        ps_model *model;
        OK(ps_model_open(&model, "m", &problem));
        CHECK(model->kind == &ps_variational_kind && model->updates == 2);
        CHECK((ps_model_descriptor_type(model).metric == PS_METRIC_GAUSSIAN) ==
              !config->variational.clusters);
        ps_model_destroy(model);
        const char *page = read_file("page.html", NULL), *learned = read_file("learned.html", NULL);
        const bool decodes = config->variational.latents;
        CHECK(strstr(page, " filters, ") && strstr(learned, " filters, "));
        CHECK(!!strstr(page, "makes of its means") == decodes);
        CHECK(!!strstr(learned, "Samples: ") == decodes);
        json_t *frames = read_frames("out.txt");
        if (!json_array_size(field(frames, 1, "matches")))
            fail_at(__FILE__, __LINE__, "%s matched nothing", preset->name);
        json_decref(frames);
    }
    AT_LEAST(models, 7);
}

TEST(a_learner_resumes_only_with_suitable_settings)
{
    save_clip("clip.y4m", 5, 1);
    const char *command = LEARN "--out run --steps 2 --set train.batch=4";
    expect_status(0, text("%s --config vaerim && cp run/convnet.safetensors before", command));
    expect_refusal(2, "give its preset", command);
    CHECK(same_contents("before", "run/convnet.safetensors"));
    expect_status(0, text("%s --config vaerim", command));
    CHECK(!same_contents("before", "run/convnet.safetensors"));
}

TEST(the_first_format_describes_as_it_did_and_trains_on)
{
    const char *path = source_path("tests/data/variational-1");
    static const float expected[] = {0.49056f, 0.42905f, 0.08039f};
    uint8_t patch[8 * 8];
    float descriptor[PS_COUNT(expected)];
    for (int i = 0; i < PS_COUNT(patch); i++)
        patch[i] = (uint8_t)(i * i);
    ps_model *model;
    ps_describer *describer;
    OK(ps_model_open(&model, path, &problem));
    OK(ps_describer_create(&describer, model, ps_config_arithmetic(config_with(NULL)), &problem));
    ps_describe(describer, patch, 1, descriptor);
    for (int k = 0; k < PS_COUNT(expected); k++)
        NEAR(descriptor[k], expected[k], 1e-4);
    ps_describer_destroy(describer);
    ps_model_destroy(model);
    save_scene("small", 16, 10, 1);
    expect_status(0, text("patchstream model info '%s' && "
                          "patchstream train small --config vaerim --from '%s' --steps 1 --out m",
                          path, path));
    CHECK(strstr(read_file("out.txt", NULL), "gaussian, of variance 1.065"));
}

TEST_MAIN(CASE(every_preset_learns_from_footage_trains_is_scored_and_matches),
          CASE(a_learner_resumes_only_with_suitable_settings),
          CASE(the_first_format_describes_as_it_did_and_trains_on))
