#include "core/assets.h"
#include "tests/support/models.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

TEST(every_preset_learns_from_footage_trains_is_scored_and_matches)
{
    save_scene("small", 16, 10, 1);
    save_clip("clip.y4m", 5, 1);
    int models = 0;
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        const ps_config *config = preset_with(preset->name, "");
        if (strcmp(config->describer.model, "random-variational") != 0)
            continue;
        models++;
        expect_preset_works(text("--config %s --set train.batch=4", preset->name),
                            "convnet.safetensors", &ps_variational_kind);
        ps_model *model;
        OK(ps_model_open(&model, "m", &problem));
        CHECK((ps_model_descriptor_type(model).metric == PS_METRIC_GAUSSIAN) ==
              !config->variational.clusters);
        ps_model_destroy(model);
        const char *page = read_file("page.html", NULL), *learned = read_file("learned.html", NULL);
        const bool decodes = config->variational.latents;
        CHECK(strstr(page, " filters, ") && strstr(learned, " filters, "));
        CHECK(!!strstr(page, "makes of its means") == decodes);
        CHECK(!!strstr(learned, "Samples: ") == decodes);
    }
    AT_LEAST(models, 7);
}

TEST(a_learner_resumes_only_with_suitable_settings)
{
    save_clip("clip.y4m", 5, 1);
    const char *command =
        "patchstream learn clip.y4m --out run --steps 2 --set train.batch=4" FEW_PAIRS;
    expect_status(0, text("%s --config vaerim && cp run/convnet.safetensors before", command));
    expect_refusal(2, "give its preset", command);
    CHECK(same_contents("before", "run/convnet.safetensors"));
    expect_status(0, text("%s --config vaerim", command));
    CHECK(!same_contents("before", "run/convnet.safetensors"));
}

TEST(the_first_format_describes_as_it_did_and_trains_on)
{
    const char *path = source_path("tests/data/variational-1");
    expect_stored_descriptor("tests/data/variational-1", (float[]){0.49056f, 0.42905f, 0.08039f},
                             1e-4);
    save_scene("small", 16, 10, 1);
    expect_status(0, text("patchstream model info '%s' && "
                          "patchstream train small --config vaerim --from '%s' --steps 1 --out m",
                          path, path));
    CHECK(strstr(read_file("out.txt", NULL), "gaussian, of variance 1.065"));
}

TEST_MAIN(CASE(every_preset_learns_from_footage_trains_is_scored_and_matches),
          CASE(a_learner_resumes_only_with_suitable_settings),
          CASE(the_first_format_describes_as_it_did_and_trains_on))
