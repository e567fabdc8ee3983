#include "core/assets.h"
#include "tests/support/models.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

#define SMALL                                                                                      \
    "--set encoder.input=16 --set encoder_training.sample=256 --set train.batch=2 --set "          \
    "rbm.factors=16 --set rbm.tied=yes --set rbm.components=0 --set rbm_training.batch=2 "

TEST(every_preset_learns_from_footage_trains_is_scored_and_matches)
{
    save_scene("small", 16, 10, 1);
    save_clip("clip.y4m", 5, 1);
    int models = 0;
    for (const ps_asset *preset = ps_presets; preset->name; preset++) {
        const ps_config *config = preset_with(preset->name, "");
        const bool gated = config->rbm.autoencoder;
        if (!gated && strcmp(config->describer.model, "random-encoder") != 0)
            continue;
        models++;
        expect_preset_works(text("--config %s " SMALL, preset->name),
                            gated ? "rbm.safetensors" : "convnet.safetensors",
                            gated ? &ps_rbm_kind : &ps_encoder_kind);
        CHECK(strstr(read_file("page.html", NULL),
                     gated ? "Filter pairs" : text("filters of this %s", config->encoder.method)));
        CHECK(strstr(read_file("learned.html", NULL),
                     gated ? "factors" : text("filters of this %s", config->encoder.method)));
    }
    AT_LEAST(models, 11);
}

#define TINY_LEARN                                                                                 \
    "patchstream learn clip.y4m --keypoints 100 --set learn.replay=400 --set mining.min_motion=0 " \
    "--set mining.max_gap=2 --set mining.min_change=0 --set encoder.input=8 --set "                \
    "encoder.components=16 --set encoder.units=32 "                                                \
    "--set encoder_training.sample=512" UNDOUBLED

TEST(settings_that_would_ruin_a_model_are_refused_first)
{
    save_clip("clip.y4m", 5, 1);
    expect_status(
        0, TINY_LEARN
        "--config autoencoder-sparse --out kept --steps 2 && cp kept/convnet.safetensors before");
    expect_refusal(2, "give its preset", TINY_LEARN "--out kept --steps 2");
    CHECK(same_contents("before", "kept/convnet.safetensors"));
    expect_refusal(2, "encoder_training.sample",
                   TINY_LEARN "--config kmeans --out none --set encoder.units=600");
    expect_refusal(2, "--pairs", "patchstream train scene --config pca --pairs list --out none");
}

TEST(a_code_given_to_a_trained_model_is_centred)
{
    save_clip("clip.y4m", 8, 1);
    expect_status(
        0, TINY_LEARN
        "--config grbm --out coded --steps 20 && rm coded/state.safetensors && " TINY_LEARN
        "--config grbm --out coded --steps 1 --set code.kind=median --set learn.max_drift=0 "
        "&& patchstream match clip.y4m --model coded/convnet.safetensors --geometry none --jsonl "
        "-");
    json_t *frames = read_frames("out.txt");
    AT_LEAST(json_array_size(field(frames, 1, "matches")), 20);
    json_decref(frames);
}

TEST(a_fresh_fit_is_judged_by_its_error_alone)
{
    save_clip("clip.y4m", 24, 1);
    expect_status(0, TINY_LEARN "--config kmeans --out fits && " TINY_LEARN
                                "--config kmeans --out fits --steps 8");
    const char *log = read_file("fits/log.csv", NULL);
    CHECK(strstr(log, "refused: worse") && !strstr(log, "drifted") && !strstr(log, "unjudged"));
}

TEST(the_preset_of_a_pair_model_goes_on_from_the_one_named)
{
    save_clip("clip.y4m", 5, 1);
    expect_status(
        0, TINY_LEARN
        "--config autoencoder-gated --set rbm.factors=16 --out first --steps 2 && " TINY_LEARN
        "--config autoencoder-gated --set describer.rbm=first/rbm.safetensors --out second --steps "
        "1");
    assert_int_equal(updates_of("second/rbm.safetensors", &ps_rbm_kind), 3);
}

TEST(matching_learns_nothing_before_its_warm_up)
{
    save_clip("clip.y4m", 8, 1);
    const char *command = "patchstream match clip.y4m --model fast --keypoints 100 --set "
                          "train.batch=4 --set learn.replay=2000 "
                          "--set learn.updates_per_frame=1 --set mining.min_motion=0 --set "
                          "mining.max_gap=2 --set mining.min_change=0 --jsonl out.jsonl" UNDOUBLED;
    expect_status(0, text("%s --learn cold --set learn.warm_up=2000", command));
    CHECK(strstr(read_file("err.txt", NULL), "learn.warm_up") &&
          strstr(read_file("out.jsonl", NULL), "\"updates\":0,"));
    expect_status(0, text("%s --learn warm --set learn.warm_up=20", command));
    CHECK(!strstr(read_file("out.jsonl", NULL), "\"updates\":0,"));
}

static double logged_loss(const char *log, int step)
{
    const char *line = strstr(read_file(log, NULL), text("\n%d,", step));
    CHECK(line);
    return strtod(strchr(strchr(line, ',') + 1, ',') + 1, NULL);
}

TEST(training_ignores_the_labels_and_lowers_the_cost)
{
    save_scene("one", 256, 100, 1);
    const char *options = "--config autoencoder-deep --set encoder.input=8 --set "
                          "encoder.units=64,32 --set train.batch=8 "
                          "--set optimizer.rate=0.01 --set train.validate_every=10 --steps 150";
    expect_status(
        0, text("cp -r one unlabelled && rm unlabelled/m50* && seq -f '%%g 0' 256 > "
                "unlabelled/info.txt && "
                "patchstream train one --out a %s && patchstream train unlabelled --out b %s",
                options, options));
    CHECK(same_contents("a", "b"));
    BETWEEN(logged_loss("a.log", 150), 0, logged_loss("a.log", 10) / 2);
    expect_refusal(
        1, "diverged",
        text(
            "patchstream train one --out wild %s --set optimizer.kind=sgd --set optimizer.rate=100",
            options));
}

TEST(the_first_encoder_format_describes_as_it_did_and_trains_on)
{
    const char *path = source_path("tests/data/encoder-1");
    expect_stored_descriptor("tests/data/encoder-1", (float[]){0.58154f, 0.57332f, 0.57717f}, 1e-4);
    const int64_t updates = updates_of(path, &ps_encoder_kind);
    save_scene("small", 16, 10, 1);
    expect_status(0, text("patchstream train small --config mcrbm --from '%s' --steps 1 --out m && "
                          "patchstream model info m",
                          path));
    CHECK(strstr(read_file("out.txt", NULL), "mcrbm") &&
          updates_of("m", &ps_encoder_kind) == updates + 1);
}

TEST_MAIN(CASE(every_preset_learns_from_footage_trains_is_scored_and_matches),
          CASE(settings_that_would_ruin_a_model_are_refused_first),
          CASE(a_code_given_to_a_trained_model_is_centred),
          CASE(a_fresh_fit_is_judged_by_its_error_alone),
          CASE(the_preset_of_a_pair_model_goes_on_from_the_one_named),
          CASE(matching_learns_nothing_before_its_warm_up),
          CASE(training_ignores_the_labels_and_lowers_the_cost),
          CASE(the_first_encoder_format_describes_as_it_did_and_trains_on))
