#include <signal.h>

#include "core/assets.h"
#include "descriptors/model.h"
#include "tests/support/models.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

#define TINY                                                                                       \
    " --set network.input=16 --set 'network.layers=conv 8 size=4 stride=2, batchnorm, relu, "      \
    "dropout 0.05, dense 32, batchnorm, unit' --set train.batch=32 "

static ps_model counters_of(const char *name)
{
    ps_model *model;
    OK(ps_model_open(&model, name, &problem));
    const ps_model counters = {.updates = model->updates};
    ps_model_destroy(model);
    return counters;
}

TEST(training_beats_raw_pixels_on_another_scene_and_codes_keep_most_of_it)
{
    save_scene("one", 512, 100, 1);
    save_scene("two", 512, 1000, 2);
    expect_status(0, "patchstream train one --steps 150 --out m --set augment.lighting=0 --set "
                     "augment.sunlight=0" TINY
                     "&& patchstream train one --from m --steps 0 --out coded --set "
                     "code.kind=frame --set code.bits=256"
                     "&& patchstream eval two --model raw --model m --model coded --json");
    BETWEEN(eval_figure(1, "fpr95"), 0, eval_figure(0, "fpr95") / 2);
    BETWEEN(eval_figure(2, "fpr95"), 0, eval_figure(1, "fpr95") + 5);
    CHECK(eval_figure(2, "bytes") == 32);
    expect_status(0, "patchstream train one --validate two --steps 4 --set train.validate_every=2 "
                     "--out 'a b' --report r.html" TINY);
    const char *page = read_file("r.html", NULL);
    CHECK(strstr(page, "default is better than a b") && strstr(page, "--model &#39;./a b&#39;"));
    CHECK(strstr(page, "Training loss") && strstr(page, "FPR95; lower") && strstr(page, "Layer 0"));
}

TEST(a_killed_run_ends_as_an_unbroken_one_does)
{
    save_scene("three", 256, 100, 1);
    save_scene("four", 256, 100, 2);
    const char *kinds[] = {
        TINY "--set optimizer.kind=adam --set optimizer.rate=0.01",
        "--config rbm --set rbm.factors=64 --set rbm.hidden=16 --set "
        "rbm_training.batch=32 --set rbm_training.persistent=yes",
        "--config mcrbm --set encoder.input=8 --set encoder.components=16 --set encoder.factors=32 "
        "--set encoder.units=32 --set encoder.means=8 --set train.batch=16 --set "
        "encoder_training.sample=256 --set encoder_training.pool_after=30"};
    for (int i = 0; i < PS_COUNT(kinds); i++) {
        const char *command = text("patchstream train three --validate four --steps 120 --set "
                                   "train.validate_every=14 --set train.patience=0 %s",
                                   kinds[i]);
        expect_status(0, text("rm -f broken* && %s --out whole --set cpu.threads=1", command));
        for (int round = 0; round < 2; round++) {
            const pid_t pid =
                start(text("exec %s --out broken --set learn.checkpoint_seconds=0", command));
            if (round) /* the log may be long enough already, before signals are caught */
                await_words("err.txt", "resuming at step");
            await_lines("broken.log", 2 + 2 * round);
            CHECK(!kill(pid, round ? SIGINT : SIGKILL));
            assert_int_equal(finish(pid), round ? 1 : 128 + SIGKILL);
        }
        expect_refusal(1, "other scenes or settings", text("%s --out broken --seed 2", command));
        expect_status(0, text("%s --out broken", command));
        CHECK(strstr(read_file("err.txt", NULL), "resuming at step") &&
              strstr(read_file("err.txt", NULL), " left"));
        CHECK(same_contents("whole", "broken") && same_contents("whole.log", "broken.log") &&
              !ps_file_exists("broken.checkpoint"));
    }
}

TEST(training_stops_when_validation_stalls_and_keeps_the_best)
{
    save_scene("five", 256, 100, 1);
    save_scene("six", 256, 100, 2);
    expect_status(
        0,
        "patchstream train five --validate six --out m --steps 1000 --set train.validate_every=2 "
        "--set train.patience=3 --set optimizer.rate=0 --set 'network.layers=dense 8'");
    assert_int_equal(counters_of("m").updates, 2);
    CHECK(strstr(read_file("m.log", NULL), "\n8,") && !strstr(read_file("m.log", NULL), "\n10,"));
    expect_refusal(1, "diverged",
                   "patchstream train five --out wild --set 'network.layers=dense 8' --set "
                   "loss.kind=drlim --set optimizer.rate=100");
    CHECK(!ps_file_exists("wild"));
    expect_refusal(2, "both", "patchstream train five --validate five/ --out m");
}

TEST(every_preset_network_trains_learns_and_matches)
{
    save_scene("small", 16, 10, 1);
    save_clip("clip.y4m", 5, 1);
    int networks = 0;
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        const ps_config *config = preset_with(preset->name, "");
        if (strcmp(config->describer.model, "random") != 0)
            continue;
        networks++;
        /* Centring a code takes thousands of patches, so those get a network that is quick. */
        const char *quick = config->code.kind == PS_CODE_KEEP
                                ? ""
                                : "--set 'network.layers=avgpool 4, dense 32, sigmoid'";
        const char *options = text("--config %s --set train.batch=2 %s", preset->name, quick);
        expect_status(
            0,
            text("rm -rf run && patchstream train small --steps 1 --out m %s && patchstream match "
                 "clip.y4m --learn run --jsonl - "
                 "--keypoints 24 --geometry none --set learn.gate=no --set learn.held_out=32 "
                 "--set mining.min_motion=0 --set mining.max_gap=2 --set mining.min_change=0 "
                 "--set learn.updates_per_frame=1 --set rbm_training.share=0 "
                 "--set learn.replay=64 --set learn.dense_updates=0 %s --model m" UNDOUBLED,
                 options, options));
        json_t *frames = read_frames("out.txt");
        if (!json_array_size(field(frames, 1, "matches")) ||
            counters_of("run/convnet.safetensors").updates < 2)
            fail_at(__FILE__, __LINE__, "%s did not both match and learn: %s", preset->name,
                    read_file("err.txt", NULL));
        json_decref(frames);
    }
    AT_LEAST(networks, 20);
}

TEST(the_first_checkpoint_format_still_resumes)
{
    save_scene("small", 16, 10, 1);
    expect_status(0, text("cp '%s' m.checkpoint && patchstream train small --out m --config '%s'",
                          source_path("tests/data/checkpoint-1"),
                          source_path("tests/data/checkpoint-1.ini")));
    CHECK(strstr(read_file("err.txt", NULL), "resuming at step"));
    assert_int_equal(counters_of("m").updates, 2000);
}

TEST_MAIN(CASE(training_beats_raw_pixels_on_another_scene_and_codes_keep_most_of_it),
          CASE(a_killed_run_ends_as_an_unbroken_one_does),
          CASE(training_stops_when_validation_stalls_and_keeps_the_best),
          CASE(every_preset_network_trains_learns_and_matches),
          CASE(the_first_checkpoint_format_still_resumes))
