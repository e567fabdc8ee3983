/* Stages that are killed, that hang, or that cannot write. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "descriptors/model.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"

/* With enough keyframes that the workers have something to lose. */
#define QUICK "--model fast --keypoints 60 --set tracker.keyframe_interval=2" UNDOUBLED
#define LEARNING                                                                                   \
    "--learn run --set train.batch=8 --set mining.max_gap=3 --set mining.min_change=0 "            \
    "--set learn.updates_per_frame=0.3 --set learn.gate=no --set learn.held_out=32 "               \
    "--set learn.publish_every=2 --set learn.checkpoint_seconds=0.1 --set learn.replay=200 "       \
    "--set rbm_training.share=0 "

static const char *const stages[] = {"decode", "detect", "describe", "match",
                                     "sink",   "pair",   "learn"};

static bool is_running(pid_t pid)
{
    siginfo_t about = {0};
    CHECK(!waitid(P_PID, (id_t)pid, &about, WEXITED | WNOHANG | WNOWAIT));
    return !about.si_pid;
}

static void expect_readable(const char *path)
{
    ps_model *model = NULL;
    if (ps_file_exists(path))
        OK(ps_model_open(&model, path, &problem));
    ps_model_destroy(model);
}

/* Kills stages in turn, each at a random moment, until the run ends or `most` are killed. Clears
 * the bit of each victim in `spared`. */
static int harass(pid_t group, int kinds, int most, unsigned *spared, ps_random *random)
{
    static int turn;
    int kills = 0;
    await_lines("got.jsonl", 2);
    while (kills < most && is_running(group)) {
        usleep(1000 * (useconds_t)ps_random_below(random, kills % 3 ? 250 : 20));
        const pid_t victim = find_stage(group, stages[turn % kinds]);
        if (victim && !kill(victim, SIGKILL)) {
            *spared &= ~(1u << turn++ % kinds);
            kills++;
        }
        expect_readable("run/convnet.safetensors");
        expect_readable("run/rbm.safetensors");
    }
    return kills;
}

/* A tracker that was started again takes up the points of the last frame that was written. */
static void expect_tracks_go_on(const json_t *wanted, const json_t *got, size_t frame)
{
    const json_t *matches = field(got, frame, "matches"), *now = field(got, frame, "keypoints"),
                 *then = field(got, (size_t)json_integer_value(field(got, frame, "reference")),
                               "keypoints"),
                 *h = json_object_get(field(got, frame, "geometry"), "matrix");
    AT_LEAST((double)json_array_size(matches),
             0.5 * (double)json_array_size(field(wanted, frame, "matches")) - 15);
    for (size_t k = 0; k < json_array_size(matches); k++) {
        const size_t i = (size_t)number_at(matches, k, 0), j = (size_t)number_at(matches, k, 1);
        double mapped[3] = {0};
        for (size_t e = 0; e < 9; e++)
            mapped[e / 3] += json_number_value(json_array_get(h, e)) *
                             (e % 3 < 2 ? number_at(then, i, e % 3) : 1);
        NEAR(mapped[0] / mapped[2], number_at(now, j, 0), 5);
        NEAR(mapped[1] / mapped[2], number_at(now, j, 1), 5);
    }
}

/* The first `same` of these fields must be equal. Track ids may differ, since lost tracks are not
 * picked up across a restart. */
static void expect_same_frames(int same)
{
    static const char *const names[] = {"source",    "source_frame", "time",    "reference",
                                        "keypoints", "matches",      "geometry"};
    json_t *wanted = read_frames("wanted.jsonl"), *got = read_frames("got.jsonl");
    assert_int_equal(json_array_size(got), json_array_size(wanted));
    json_int_t next_track = 0;
    for (size_t i = 0; i < json_array_size(got); i++) {
        for (int k = 0; k < same; k++)
            if (!json_equal(field(got, i, names[k]), field(wanted, i, names[k])))
                fail_at(__FILE__, __LINE__, "frame %zu differs in its %s", i, names[k]);
        expect_tracks_go_on(wanted, got, i);
        CHECK(!i || json_integer_value(field(got, i, "model")) >=
                        json_integer_value(field(got, i - 1, "model")));
        /* An id is new, or was in use lately, or is the lasting reference's. */
        const json_int_t first_new = next_track;
        const size_t reference = (size_t)json_integer_value(field(got, i, "reference"));
        for (size_t j = 0; j < json_array_size(field(got, i, "tracks")); j++) {
            const json_t *id = json_array_get(field(got, i, "tracks"), j);
            bool known = json_integer_value(id) >= first_new;
            for (size_t back = 0; back <= PS_MIN(i, same == 4 ? 51 : 4) && !known; back++) {
                const json_t *earlier = field(got, back ? i - back : reference, "tracks");
                for (size_t k = 0; k < json_array_size(earlier); k++)
                    known |= json_equal(id, json_array_get(earlier, k));
            }
            CHECK(known);
            next_track = PS_MAX(next_track, json_integer_value(id) + 1);
        }
    }
    json_decref(wanted);
    json_decref(got);
}

TEST(killed_stages_lose_and_repeat_no_frame)
{
    const struct {
        const char *options, *output;
        int kinds, same;
    } runs[] = {
        {"--set pipeline.workers=2", "--jsonl got.jsonl --video got.mp4", 5, 4},
        {"--config redetect --reference first --every 2", "--jsonl - >got.jsonl", 5, 7},
        {"--reference first.pgm", LEARNING "--jsonl got.jsonl", 7, 4},
        {"--config redetect --set pipeline.workers=2", "--jsonl got.jsonl", 5, 7},
    };
    save_clip("clip.y4m", 50, 1);
    expect_status(0, "ffmpeg -v error -i clip.y4m -g 10 clip.mp4 -frames 1 first.pgm");
    const int copies = 3;
    const char *inputs = "clip.y4m";
    for (int i = 1; i < copies; i++)
        inputs = text("%s clip.mp4", inputs);
    ps_random random = {1};
    int kills = 0;
    unsigned spared = (1u << PS_COUNT(stages)) - 1;
    for (int i = 0; kills < 21 || spared || i < PS_COUNT(runs); i++) {
        const int r = i % PS_COUNT(runs);
        const char *command =
            text("patchstream match %s --geometry homography " QUICK "%s", inputs, runs[r].options);
        expect_status(0, text("rm -rf run got.* && %s --jsonl wanted.jsonl", command));
        const pid_t pid = start(text("exec %s %s", command, runs[r].output));
        kills += harass(pid, runs[r].kinds, 7, &spared, &random);
        if (finish(pid))
            fail_at(__FILE__, __LINE__, "%s", read_file("err.txt", NULL));
        expect_nothing_left(pid);
        expect_same_frames(runs[r].same);
        CHECK(ps_file_exists("run/convnet.safetensors") == (runs[r].kinds == 7));
        if (!r)
            expect_status(
                0,
                text("test $(ffmpeg -v error -xerror -i got.mp4 -f framecrc - | grep -c ^0) = %d",
                     50 * copies));
    }
    print_message("# %d kills\n", kills);
}

/* This alone is what `make kills` runs, and otherwise it is short. */
__attribute__((constructor)) static void heed_kills(void)
{
    if (getenv("PATCHSTREAM_KILLS"))
        cmocka_set_test_filter("many_kills_*");
}

TEST(many_kills_with_tracking_loops_and_learning_leave_nothing_behind)
{
    const char *asked = getenv("PATCHSTREAM_KILLS");
    const int total = asked ? (int)strtol(asked, NULL, 10) : 7, copies = asked ? 8 : 2;
    save_clip("clip.y4m", 30, 1);
    const char *command = "patchstream match --loops --geometry homography " QUICK
                          "--set pipeline.workers=2 --set pipeline.restarts=1000";
    for (int i = 0; i < copies; i++)
        command = text("%s clip.y4m", command);
    expect_status(0, text("%s --jsonl wanted.jsonl", command));
    ps_random random = {1};
    int kills = 0, runs = 0;
    for (unsigned spared = (1u << PS_COUNT(stages)) - 1; kills < total || spared; runs++) {
        expect_status(0, "rm -rf run got.*");
        const pid_t pid =
            start(text("exec %s " LEARNING "--jsonl got.jsonl --video got.mp4", command));
        kills += harass(pid, PS_COUNT(stages), ps_clamp(total - kills, 1, 100), &spared, &random);
        if (finish(pid))
            fail_at(__FILE__, __LINE__, "%s", read_file("err.txt", NULL));
        expect_nothing_left(pid);
        expect_same_frames(4);
        expect_status(
            0,
            text(
                "! find . -name '*.partial' | grep . >&2 && test $(ffprobe -v error -count_packets "
                "-show_entries stream=nb_read_packets -of csv=p=0 got.mp4) = %d",
                30 * copies));
    }
    print_message("# %d kills in %d runs of %d frames\n", kills, runs, 30 * copies);
}

/* A new ranking chooses other keypoints, and a frame that is sent again must keep its own. */
TEST(matches_index_the_written_keypoints_while_the_ranking_changes)
{
    enum { BEFORE_KILL = 15 };
    save_clip("clip.y4m", 40, 1);
    expect_status(0, "patchstream learn $(yes clip.y4m | head -8) --every 8 --steps 1 "
                     "--from random --keypoints 600 --out run --set train.batch=8 --set "
                     "rbm_training.share=0");
    const char *command = "patchstream match clip.y4m --frames 26 --config redetect --reference "
                          "first --geometry homography --keypoints 150";
    expect_status(0, text("%s --model run/convnet.safetensors --jsonl wanted.jsonl", command));
    /* With few frames under way, a new ranking soon reaches the records. */
    const pid_t pid = start(text("exec %s --jsonl got.jsonl " LEARNING "--set learn.held_out=256 "
                                 "--set learn.updates_per_frame=2 --set pipeline.window=4",
                                 command));
    await_lines("got.jsonl", 1 + BEFORE_KILL);
    CHECK(!kill(stage_pid(pid, "match"), SIGKILL));
    assert_int_equal(finish(pid), 0);
    CHECK(strstr(read_file("err.txt", NULL), "stage match died"));
    json_t *wanted = read_frames("wanted.jsonl"), *got = read_frames("got.jsonl");
    /* The reference has the first ranking's keypoints, and the frame before the kill has others. */
    CHECK(json_equal(field(got, 0, "keypoints"), field(wanted, 0, "keypoints")));
    CHECK(!json_equal(field(got, BEFORE_KILL - 1, "keypoints"),
                      field(wanted, BEFORE_KILL - 1, "keypoints")));
    assert_int_equal(json_array_size(got), 26);
    for (size_t i = 1; i < json_array_size(got); i++) {
        AT_LEAST((double)json_array_size(field(got, i, "matches")), 15);
        expect_tracks_go_on(wanted, got, i);
    }
    json_decref(wanted);
    json_decref(got);
}

static void put(int pipe, const char *data, size_t size)
{
    CHECK(ps_write_all(pipe, data, size));
}

TEST(a_pipe_is_taken_up_again_and_its_gap_counted)
{
    save_clip("clip.y4m", 40, 1);
    expect_status(0, "ffmpeg -v error -y -i clip.y4m -g 5 -q 2 clip.ts && mkfifo feed");
    for (int i = 0; i < 2; i++) {
        size_t size;
        const char *name = i ? "clip.ts" : "clip.y4m", *clip = read_file(name, &size);
        expect_status(0, text("rm -f got.jsonl; patchstream match %s --config redetect --jsonl "
                              "wanted.jsonl " QUICK,
                              name));
        const pid_t pid =
            start(text("exec patchstream match %s --config redetect --jsonl got.jsonl " QUICK,
                       i ? "feed" : "- <feed"));
        const int pipe = open("feed", O_WRONLY | O_CLOEXEC);
        put(pipe, clip, size * 3 / 4);
        await_lines("got.jsonl", 3);
        CHECK(!kill(stage_pid(pid, "decode"), SIGKILL));
        put(pipe, clip + size * 3 / 4, size - size * 3 / 4);
        close(pipe);
        assert_int_equal(finish(pid), 0);
        json_t *wanted = read_frames("wanted.jsonl"), *got = read_frames("got.jsonl");
        assert_int_equal(json_array_size(got) + (size_t)end_figure("got.jsonl", "dropped"), 40);
        for (size_t k = 0; k < json_array_size(got); k++)
            CHECK(
                json_equal(field(got, k, "keypoints"),
                           field(wanted, (size_t)json_integer_value(field(got, k, "source_frame")),
                                 "keypoints")));
        json_decref(wanted);
        json_decref(got);
    }
}

#define ENDLESS "'lavfi:testsrc2=s=160x120:r=20' " QUICK

TEST(a_live_source_goes_on_without_its_learner_and_counts_a_gap)
{
    const pid_t pid = start("exec patchstream match " ENDLESS LEARNING
                            "--jsonl live.jsonl --set pipeline.stall_seconds=0");
    await_lines("live.jsonl", 3);
    const pid_t learner = stage_pid(pid, "learn");
    CHECK(!kill(learner, SIGSTOP));
    await_lines("live.jsonl", 80); /* past any credits that it could hold */
    CHECK(!kill(learner, SIGKILL) && !kill(stage_pid(pid, "decode"), SIGKILL));
    await_lines("live.jsonl", 100);
    CHECK(!kill(pid, SIGTERM) && !finish(pid));
    json_t *got = read_frames("live.jsonl");
    const size_t count = json_array_size(got);
    AT_LEAST(end_figure("live.jsonl", "dropped"), 1);
    assert_int_equal(json_integer_value(field(got, count - 1, "source_frame")) + 1,
                     (json_int_t)count + json_integer_value(field(got, count - 1, "dropped")));
    json_decref(got);
}

TEST(a_stage_that_keeps_dying_or_hangs_ends_the_run)
{
    CHECK(!mkfifo("feed", 0600));
    pid_t pid = start("exec patchstream match - --set pipeline.restarts=2 0<>feed");
    for (pid_t last = 0; is_running(pid); usleep(1000)) {
        const pid_t victim = find_stage(pid, "describe");
        if (victim && victim != last)
            kill(last = victim, SIGKILL);
    }
    assert_int_equal(finish(pid), 1);
    CHECK(strstr(read_file("err.txt", NULL), "stage describe keeps dying: Killed, 3 times"));
    expect_nothing_left(pid);

    pid = start("exec patchstream match " ENDLESS
                "--jsonl hung.jsonl --video hung.mp4 --set pipeline.stall_seconds=3");
    await_lines("hung.jsonl", 30);
    CHECK(!kill(stage_pid(pid, "sink"), SIGSTOP));
    assert_int_equal(finish(pid), 1);
    CHECK(strstr(read_file("err.txt", NULL), "stage sink hangs"));
    expect_nothing_left(pid);
    /* Its writer was killed. */
    expect_status(0, "test $(ffmpeg -v error -i hung.mp4 -f framecrc - | grep -c ^0) -ge 20");
}

TEST(a_slow_reader_is_waited_for_and_a_full_disk_spoils_no_model)
{
    save_clip("clip.y4m", 40, 1);
    expect_status(0, "patchstream match clip.y4m --jsonl - --set pipeline.stall_seconds=2 "
                     "--model fast | (sleep 4; cat) >got.jsonl");
    assert_int_equal((int)end_figure("got.jsonl", "frames"), 40);

    const char *learn = "patchstream match clip.y4m --frames 12 --quiet " QUICK LEARNING;
    expect_status(0, text("%s && cp -r run before", learn));
    expect_refusal(1, "File too large", text("ulimit -f 200; %s", learn));
    CHECK(same_contents("run/convnet.safetensors", "before/convnet.safetensors") &&
          same_contents("run/state.safetensors", "before/state.safetensors") &&
          !ps_file_exists("run/state.safetensors.partial"));
}

/* Kills the learner once it has begun to train, unless it has saved by then. */
static bool kill_unsaved_learner(pid_t group)
{
    await_lines("run/log.csv", 2);
    const pid_t learner = find_stage(group, "learn");
    if (!learner || kill(learner, SIGSTOP))
        return false;
    const bool unsaved = !ps_file_exists("run/state.safetensors");
    return !kill(learner, unsaved ? SIGKILL : SIGCONT) && unsaved;
}

/* No update is made before the last frame, so the learner that takes over has no pairs unless the
 * footage is read again. A run that ends too soon to be caught is repeated at greater length. */
TEST(learning_from_files_mines_again_after_its_learner_is_killed)
{
    save_clip("clip.y4m", 30, 1);
    bool killed = false;
    for (int steps = 300; !killed; steps *= 4) {
        CHECK(steps < 100000);
        expect_status(0, "rm -rf run");
        const pid_t pid = start(text(
            "exec patchstream learn clip.y4m --out run --from random --steps %d --keypoints 100 "
            "--set train.batch=8 --set learn.publish_every=1 --set learn.held_out=32 "
            "--set learn.updates_per_frame=0 --set rbm_training.share=0 "
            "--set 'network.layers=avgpool 4, dense 16'" UNDOUBLED EVERY_PAIR,
            steps));
        killed = kill_unsaved_learner(pid);
        assert_int_equal(finish(pid), 0);
        expect_nothing_left(pid);
        CHECK(!killed || strstr(read_file("err.txt", NULL),
                                "stage learn died (Killed), and is started again"));
        expect_status(
            0,
            text("patchstream model info run/convnet.safetensors | grep -x 'updates *%d'", steps));
    }
}

TEST_MAIN(CASE(matches_index_the_written_keypoints_while_the_ranking_changes),
          CASE(killed_stages_lose_and_repeat_no_frame),
          CASE(many_kills_with_tracking_loops_and_learning_leave_nothing_behind),
          CASE(a_pipe_is_taken_up_again_and_its_gap_counted),
          CASE(a_live_source_goes_on_without_its_learner_and_counts_a_gap),
          CASE(a_stage_that_keeps_dying_or_hangs_ends_the_run),
          CASE(a_slow_reader_is_waited_for_and_a_full_disk_spoils_no_model),
          CASE(learning_from_files_mines_again_after_its_learner_is_killed))
