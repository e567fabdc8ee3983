/* Graphs of layers through the commands. test_train.c runs the presets that learn from pairs. */
#include "core/assets.h"
#include "tests/support/models.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

TEST(every_hobbesian_preset_learns_trains_is_scored_and_matches)
{
    save_scene("small", 16, 10, 1);
    save_clip("clip.y4m", 5, 1);
    int models = 0;
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        if (strncmp(preset->name, "hobbesian", 9) != 0)
            continue;
        models++;
        expect_preset_works(text("--config %s --set train.batch=2", preset->name),
                            "convnet.safetensors", &ps_hobbesian_kind);
        expect_status(0, "patchstream model info m >info");
        CHECK(strstr(read_file("info", NULL), "hobbesian"));
        CHECK(strstr(read_file("page.html", NULL), "beside its reconstruction"));
        CHECK(strstr(read_file("learned.html", NULL),
                     strstr(preset->name, "conv") ? "16 of 16 filters" : "Filters: 196 of 196"));
    }
    AT_LEAST(models, 5);
}

TEST(what_a_graph_cannot_do_is_refused)
{
    save_scene("small", 16, 10, 1);
    expect_refusal(2, "needs a layer named `descriptor`",
                   "patchstream train small --from random-hobbesian --out m");
    expect_refusal(
        2, "give its preset",
        text("patchstream train small --from '%s' --out m", source_path("tests/data/hobbesian-3")));
    expect_refusal(
        1, "only a chain of layers can be exported",
        text("patchstream model export '%s' --onnx m", source_path("tests/data/graph-3")));
    expect_status(1, "test -e m");
}

TEST_MAIN(CASE(every_hobbesian_preset_learns_trains_is_scored_and_matches),
          CASE(what_a_graph_cannot_do_is_refused))
