#include "descriptors/model.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

#define SMALL                                                                                      \
    " --keypoints 150 --set train.batch=32 --set learn.replay=600 --set mining.max_gap=10 "        \
    "--set learn.dense_updates=0 "

static ps_model counters_of(const char *name)
{
    ps_model *model;
    OK(ps_model_open(&model, name, &problem));
    const ps_model counters = {.version = model->version, .updates = model->updates};
    ps_model_destroy(model);
    return counters;
}

TEST(new_weights_arrive_while_no_frame_is_lost)
{
    save_clip("clip.y4m", 70, 1);
    expect_status(
        0, "patchstream match clip.y4m --learn live --jsonl live/m.jsonl --video live/m.mp4" SMALL
           "--set learn.updates_per_frame=0.5 --set learn.gate=no --set learn.publish_every=3 "
           "--set pipeline.workers=2");
    json_t *frames = read_frames("live/m.jsonl");
    assert_int_equal(json_array_size(frames), 70);
    int swaps = 0;
    for (size_t i = 1; i < 70; i++) {
        const json_int_t rise = json_integer_value(field(frames, i, "model")) -
                                json_integer_value(field(frames, i - 1, "model"));
        AT_LEAST((double)rise, 0);
        swaps += rise > 0;
        AT_LEAST((double)json_array_size(field(frames, i, "matches")), 90);
    }
    AT_LEAST(swaps, 2);
    CHECK(counters_of("live/convnet.safetensors").version >
          json_integer_value(field(frames, 69, "model")));
    json_decref(frames);
}

TEST(new_dense_weights_reach_the_targets_and_the_folder_is_a_model)
{
    save_clip("clip.y4m", 48, 1);
#define FOLLOW " clip.y4m --follow 170,130@26 --follow 140,100,50,40@26"
    expect_status(
        0, "patchstream match" FOLLOW " --jsonl plain.jsonl && "
           "patchstream match" FOLLOW " --learn run --jsonl learned.jsonl" SMALL EVERY_PAIR
           "--set learn.dense_updates=1 --set learn.updates_per_frame=0.25 --set learn.gate=no "
           "--set learn.publish_every=2 --set pipeline.window=3");
    CHECK(strstr(read_file("err.txt", NULL), "the points held"));
    json_t *plain = read_frames("plain.jsonl"), *learned = read_frames("learned.jsonl");
    bool changed = false; /* in any frame, since aligned places may well be equal in one */
    for (size_t frame = 26; frame < 48; frame++)
        for (size_t id = 0; id < 2; id++) {
            const json_t *a = json_array_get(field(plain, frame, "followed"), id),
                         *b = json_array_get(field(learned, frame, "followed"), id);
            CHECK(json_is_true(json_object_get(b, "visible")));
            NEAR(json_number_value(json_object_get(a, "x")),
                 json_number_value(json_object_get(b, "x")), 1);
            changed |= !json_equal(a, b);
        }
    CHECK(changed);
    json_decref(plain);
    json_decref(learned);

#define TRACK "patchstream track clip.y4m --frames 4 --grid 3 "
    expect_status(
        0, TRACK
        "--csv a.csv --model run && " TRACK "--csv b.csv --model run/dense.safetensors && " TRACK
        "--csv c.csv && "
        "patchstream eval clip.y4m --frames 10 --keypoints 100 --model default --model run --json");
    CHECK(same_contents("a.csv", "b.csv") && !same_contents("a.csv", "c.csv"));
    BETWEEN(eval_figure(1, "held"), 70, 100);
    expect_refusal(1, "no learner has saved", "mkdir empty && " TRACK "--csv - --model empty");
    expect_refusal(2, "would be overwritten", TRACK "--model run --csv run/dense.safetensors");

    /* What earlier runs have gained is not this one's. */
    expect_status(0, "patchstream learn lavfi:color=gray:64x48:d=1 --steps 2 --out run --set "
                     "learn.gate=no" SMALL);
    CHECK(strstr(read_file("err.txt", NULL), "Whether learning helped is not known"));
}

static double pairs_mined(const char *flags)
{
    expect_status(
        0, text("rm -rf run && patchstream match long.y4m --learn run --jsonl m.jsonl --model fast "
                "--keypoints 40 "
                "--set learn.updates_per_frame=0 --set mining.max_gap=10 %s" UNDOUBLED EVERY_PAIR,
                flags));
    return end_figure("m.jsonl", "pairs");
}

TEST(beside_matching_only_a_share_of_the_later_frames_is_mined)
{
    save_clip("clip.y4m", 30, 1);
    expect_status(0, "ffmpeg -v error -stream_loop 13 -i clip.y4m -s 160x120 long.y4m");
    /* Of the 120 frames after the first 300, these mine none, 60 and all. */
    const double none = pairs_mined("--set mining.share=0.05"),
                 half = pairs_mined("--set mining.share=0.5"),
                 all = pairs_mined("--set mining.share=1");
    AT_LEAST(none, 100);
    BETWEEN(none / all, 0.6, 0.8);
    BETWEEN((half - none) / (all - none), 0.25, 0.75);
}

TEST(only_so_many_inputs_are_read_at_once)
{
    save_clip("clip.y4m", 30, 1); /* of a second input, the first 15 frames are held out */
    expect_status(0, "ffmpeg -v error -f lavfi -i color=gray:s=160x120 -frames:v 60 blank.y4m");
    for (int inputs = 1; inputs <= 2; inputs++) {
        expect_status(0, text("patchstream learn blank.y4m clip.y4m --frames 60 --steps 1 --out "
                              "run%d --set learn.gate=no "
                              "--set learn.interleave=%d" SMALL EVERY_PAIR,
                              inputs, inputs));
        CHECK(!!strstr(read_file("err.txt", NULL), "Nothing was learned") == (inputs == 1));
    }
}

static double matches_at_a_slant(const char *model)
{
    const ps_image scene = dead_leaves(500, 400, 9);
    save_pgm("a.pgm", &scene);
    expect_status(0, "ffmpeg -v error -y -i a.pgm -vf scale=iw*0.55:ih b.pgm");
    expect_status(0, text("patchstream match a.pgm b.pgm --geometry homography --config redetect "
                          "--jsonl - --model %s",
                          model));
    json_t *frames = read_frames("out.txt");
    const size_t count = json_array_size(field(frames, 1, "matches"));
    json_decref(frames);
    return (double)count;
}

TEST(learning_from_nothing_improves_matching)
{
    save_clip("clip.y4m", 40, 2);
    expect_status(0, "patchstream learn clip.y4m --from random --steps 200 --out taught" SMALL);
    const double before = matches_at_a_slant("random"),
                 after = matches_at_a_slant("taught/convnet.safetensors");
    print_message("# %.0f matches before, %.0f after\n", before, after);
    AT_LEAST(after, 1.5 * before + 20);
}

TEST(a_budget_of_steps_gives_the_same_model_and_naming_the_folder_resumes)
{
    save_clip("one.y4m", 14, 1);
    save_clip("two.y4m", 12, 2);
    const char *command =
        "patchstream learn one.y4m two.y4m --from random --steps 6" SMALL UNDOUBLED EVERY_PAIR;
    expect_status(0, text("%s --out a --set cpu.threads=1", command));
    expect_status(0, text("%s --out b --set cpu.threads=3 --set pipeline.workers=2", command));
    CHECK(same_contents("a/convnet.safetensors", "b/convnet.safetensors"));
    CHECK(same_contents("a/rbm.safetensors", "b/rbm.safetensors"));
    expect_status(0, text("%s --out c --seed 2", command));
    CHECK(!same_contents("a/convnet.safetensors", "c/convnet.safetensors"));

    /* One frame gives no pairs, so these updates come from the saved buffer. */
    expect_status(0, "patchstream learn one.y4m --frames 1 --steps 3 --out a" SMALL);
    assert_int_equal(counters_of("a/convnet.safetensors").updates, 9);
    expect_refusal(1, "only 0 pairs", "patchstream learn one.y4m --frames 1 --from random --out d");
}

TEST(a_folder_resumes_with_its_first_model_and_refuses_another)
{
#define LEARN "patchstream learn c.y4m --steps 1" SMALL UNDOUBLED EVERY_PAIR
    save_clip("c.y4m", 14, 1);
    expect_status(0, LEARN "--from random --out new && " LEARN "--from random --out new");
    assert_int_equal(counters_of("new/convnet.safetensors").updates, 2);
    expect_refusal(2, "new has learned from random", LEARN "--from default --out new");
    expect_refusal(2, "a new folder", "patchstream match c.y4m --model fast --learn new");
    expect_refusal(2, "would not use rbm", LEARN "--set describer.rbm=rbm --out new");
    expect_refusal(2, "from another model",
                   LEARN "--from random --out new --set 'network.layers=dense 32'");

    expect_status(0,
                  "cp new/convnet.safetensors fast && " LEARN "--from ./fast --out file && "
                  "mv fast moved && " LEARN "--from ./fast --out file && " LEARN
                  "--from moved --out file && " LEARN "--from new/convnet.safetensors --out new");
    expect_refusal(2, "from another model",
                   "cp new/convnet.safetensors fast && " LEARN "--from ./fast --out file");
    expect_status(0, LEARN "--from fast --out shipped");
    CHECK(strstr(read_file("err.txt", NULL), "write ./fast for the file"));

    /* As version 0.1.0 left them. */
    expect_status(0, "rm fast */start.safetensors && " LEARN "--from fast --out shipped && " LEARN
                     "--from moved --out file && " LEARN "--from random --out new");
    expect_refusal(2, "has learned from fast", LEARN "--from default --out shipped");
}

/* On a busy machine a short budget may be over before the first update, so it is doubled. */
TEST(a_budget_of_time_ends_the_run)
{
    save_clip("clip.y4m", 14, 1);
    int hundredths = 2;
    do {
        CHECK(hundredths < 100);
        expect_status(
            0, text("rm -rf timed && patchstream learn clip.y4m --minutes 0.%02d --out timed "
                    "--set loss.negatives=random" SMALL UNDOUBLED EVERY_PAIR,
                    hundredths));
        hundredths *= 2;
    } while (counters_of("timed/convnet.safetensors").updates <= counters_of("default").updates);
}

TEST(the_rbm_learns_beside_the_convnet_and_is_swapped_in)
{
    save_clip("clip.y4m", 40, 1);
    const char *command =
        "patchstream match clip.y4m --jsonl - --set matcher.rbm_score=yes --set "
        "learn.updates_per_frame=0.5 --set learn.publish_every=2" SMALL UNDOUBLED EVERY_PAIR;
    const char *learnings[] = {"--learn fresh --set describer.rbm=random-rbm",
                               "--learn wild --set rbm_training.rate=1e6"};
    expect_status(0, text("%s %s", command, learnings[0]));
    json_t *frames = read_frames("out.txt");
    /* A new RBM has no whitening yet, and scores everything 0. */
    CHECK(json_array_size(json_array_get(field(frames, 1, "matches"), 0)) == 4 &&
          number_at(field(frames, 1, "matches"), 0, 3) == 0);
    double size = 0;
    for (size_t k = 0; k < 50; k++)
        size += fabs(number_at(field(frames, 39, "matches"), k, 3));
    CHECK(size > 0);
    json_decref(frames);
    const int64_t updates = counters_of("fresh/rbm.safetensors").updates;
    expect_status(0, "patchstream learn clip.y4m --frames 1 --steps 3 --out fresh --set "
                     "rbm_training.share=1" SMALL);
    assert_int_equal(counters_of("fresh/rbm.safetensors").updates, updates + 3);

    expect_status(0, text("%s %s", command, learnings[1]));
    CHECK(strstr(read_file("err.txt", NULL), "rolled back"));
    expect_status(0, "patchstream model info wild/rbm.safetensors");
}

TEST(footage_with_nothing_in_it_leaves_the_model_alone)
{
    save_clip("clip.y4m", 1, 1);
    const char *sources[] = {"-stream_loop 29 -i clip.y4m -vf noise=alls=8:allf=t",
                             "-f lavfi -i color=black:240x180:d=1",
                             "-f lavfi -i color=gray:240x180:d=1 -vf noise=alls=100:allf=t"};
    for (int i = 0; i < PS_COUNT(sources); i++) {
        expect_status(0, text("rm -rf dull && ffmpeg -v error %s -pix_fmt gray -f yuv4mpegpipe - | "
                              "patchstream learn - --out dull --steps 50" SMALL,
                              sources[i]));
        CHECK(strstr(read_file("err.txt", NULL), "Nothing was learned"));
        CHECK(same_contents("dull/convnet.safetensors",
                            source_path("descriptors/models/default.safetensors")));
    }
}

TEST(a_run_is_reported_and_its_pairs_become_a_scene)
{
    save_clip("clip.y4m", 50, 1);
    const char *command =
        "patchstream learn clip.y4m --out '<b>' --steps 20 --set "
        "learn.publish_every=5 --report r.html --save-pairs mined" SMALL UNDOUBLED EVERY_PAIR;
    expect_status(0, command);
    CHECK(strstr(read_file("err.txt", NULL), "held-out pair of frames"));
    const char *page = read_file("r.html", NULL);
    CHECK(strstr(page, "Training loss") && strstr(page, "have moved from") &&
          strstr(page, "base64,iVBOR") && strstr(page, "&#60;b&#62;"));
    CHECK(strstr(page, "<li>clip.y4m") && strstr(page, "s limit"));
    CHECK(strstr(page, "match CLIP --model &#39;./&#60;b&#62;&#39;"));
    expect_status(0, "test $(wc -l <'<b>/log.csv') = 5 && patchstream eval mined --json");
    BETWEEN(eval_figure(0, "fpr95"), 0, 2);
    expect_refusal(2, "not empty", text("%s --quiet", command));
    const char *poor =
        "patchstream learn clip.y4m --steps 1 --out poor --set 'network.layers=avgpool 8, dense 2' "
        "--set rbm_training.share=0 --report poor.html" UNDOUBLED EVERY_PAIR;
    expect_status(0, text("%s --from random", poor));
    CHECK(strstr(read_file("poor.html", NULL), "It is worse than default"));
    expect_status(0, poor);
    page = read_file("poor.html", NULL);
    const char *counts = strstr(read_file("err.txt", NULL), "versions     ");
    CHECK(counts && strstr(page, text("this run: %.22s", counts + strlen("versions     "))));
    CHECK(strstr(page, "include the earlier runs"));

    expect_status(0, "patchstream learn clip.y4m --frames 12 --config autoencoder-gated --steps 1 "
                     "--out gated --report r.html" UNDOUBLED EVERY_PAIR);
    const char *said = read_file("err.txt", NULL);
    CHECK(strstr(said, "gated autoencoder updates") && !strstr(said, "RBM") &&
          !strstr(said, "resuming"));
    CHECK(strstr(read_file("r.html", NULL), "from the model random-rbm"));
}

TEST(every_format_still_opens_and_resumes)
{
    save_clip("clip.y4m", 1, 1);
    expect_status(0, text("cp -r '%s' old && cp '%s' old/start.safetensors",
                          source_path("tests/data/learner-3"), source_path("tests/data/start-1")));
    expect_refusal(2, "has learned from random",
                   "patchstream learn clip.y4m --from fast --out old");
    for (int version = 1; version <= 3; version++) {
        expect_status(0, text("rm -rf old && cp -r '%s-%d' old && patchstream learn clip.y4m "
                              "--steps 2 --out old" SMALL,
                              source_path("tests/data/learner"), version));
        const char *stored = text("tests/data/learner-%d/convnet.safetensors", version);
        assert_int_equal(counters_of("old/convnet.safetensors").updates,
                         counters_of(source_path(stored)).updates + 2);
    }
}

TEST_MAIN(CASE(new_weights_arrive_while_no_frame_is_lost),
          CASE(new_dense_weights_reach_the_targets_and_the_folder_is_a_model),
          CASE(beside_matching_only_a_share_of_the_later_frames_is_mined),
          CASE(only_so_many_inputs_are_read_at_once), CASE(learning_from_nothing_improves_matching),
          CASE(a_budget_of_steps_gives_the_same_model_and_naming_the_folder_resumes),
          CASE(a_folder_resumes_with_its_first_model_and_refuses_another),
          CASE(a_budget_of_time_ends_the_run),
          CASE(the_rbm_learns_beside_the_convnet_and_is_swapped_in),
          CASE(footage_with_nothing_in_it_leaves_the_model_alone),
          CASE(a_run_is_reported_and_its_pairs_become_a_scene),
          CASE(every_format_still_opens_and_resumes))
