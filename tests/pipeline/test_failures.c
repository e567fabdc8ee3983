/* Wrong requests, signals, and stages that die. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/pictures.h"
#include "tests/support/program.h"

#define LEARNING                                                                                   \
    "--model fast --keypoints 100 --set train.batch=16 --set mining.max_gap=4 "                    \
    "--set learn.updates_per_frame=0.5 --set learn.held_out=32 --set learn.replay=500 "            \
    "--set rbm_training.batch=16 --set mining.min_change=0" UNDOUBLED

TEST(a_wrong_request_gets_one_line_and_harms_no_file)
{
    save_clip("clip.y4m", 3, 1);
    write_text("notes.txt", text("%02000d\n", 0));
    write_text("fake.mp4", "no video");
    write_text("fake.png", "no picture");
    write_text("vast.y4m", "YUV4MPEG2 W12000 H12000 F25:1 Cmono\nFRAME\n");
    write_text("bad.ini", "[matcher]\nration = 1\n");
    expect_status(0, text("cp clip.y4m copy.y4m; mkdir empty broken; head -c 5000 '%s' | tee "
                          "cut.model >broken/convnet.safetensors",
                          source_path("descriptors/models/default.safetensors")));
    const struct {
        int status;
        const char *arguments, *words;
    } cases[] = {
        {1, "missing.mp4", "cannot read missing.mp4: No such file"},
        {1, "clip.y4m fake.mp4", "fake.mp4"},
        {1, "clip.y4m fake.png", "fake.png"},
        {1, "notes.txt", "notes.txt"},
        {1, "empty", "holds no videos"},
        {1, "- <fake.mp4", "stage decode failed: cannot read standard input"},
        {1, "clip.y4m --model cut.model", "model cut.model: damaged"},
        {1, "clip.y4m --model surf", "no model file"},
        {1, "clip.y4m --learn broken", "damaged"},
        {1, "clip.y4m --learn notes.txt", "not a folder"},
        {1, "clip.y4m --reference clip.y4m", "no image"},
        {1, "clip.y4m --video nowhere/v.mp4", "cannot write nowhere/v.mp4"},
        {2, "", "no input"},
        {2, "clip.y4m --colour", "unknown option '--colour'"},
        {2, "clip.y4m --key 5", "unknown option '--key'"},
        {2, "clip.y4m --frames", "needs a value"},
        {2, "clip.y4m --frames -1", "positive"},
        {2, "clip.y4m --keypoints 1e9", "--keypoints"},
        {2, "clip.y4m --geometry conformal", "one of none|"},
        {2, "clip.y4m --set cpu.iza=c", "'cpu.isa'"},
        {2, "clip.y4m --config bad.ini", "bad.ini:2"},
        {2, "clip.y4m --model sift --learn run", "no weights"},
        {2, "clip.y4m --jsonl ./clip.y4m", "is an input"},
        {2, "- --jsonl clip.y4m <clip.y4m", "is an input"},
        {2, "clip.y4m --jsonl kept.mp4", "two outputs"},
        {2, "clip.y4m --video v.txt", "end it in"},
        {2, "clip.y4m --start soon", "--start takes"},
        {2, "- --size 99999x2", "--size takes"},
        {2, "clip.y4m --set pipeline.address=tcp://*:1", "needs pipeline.key"},
        {1, "clip.y4m --mask fake.png", "mask fake.png"},
        {1, "clip.y4m --start 3", "past the last frame"},
        {1, "v4l2:/dev/null", "not a V4L2 camera"},
        {1, "lavfi:nonsense", "would not take that graph"},
        {1, "vast.y4m", "over the limit"},
    };
    write_text("kept.jsonl", "kept");
    write_text("kept.mp4", "kept");
    for (int i = 0; i < PS_COUNT(cases); i++) {
        expect_refusal(
            cases[i].status, cases[i].words,
            text("patchstream match --jsonl kept.jsonl --video kept.mp4 %s", cases[i].arguments));
        assert_string_equal(read_file("kept.jsonl", NULL), "kept");
        assert_string_equal(read_file("kept.mp4", NULL), "kept");
    }
    CHECK(same_contents("clip.y4m", "copy.y4m") &&
          same_contents("cut.model", "broken/convnet.safetensors"));
    expect_refusal(2, "unknown command", "patchstream watch");
    expect_refusal(2, "--out", "patchstream learn clip.y4m");
}

TEST(lost_output_is_a_failure)
{
    save_clip("clip.y4m", 12, 1);
    expect_refusal(1, "stage sink failed: cannot write /dev/full",
                   "patchstream match clip.y4m --jsonl /dev/full");
    expect_refusal(1, "cannot write full.mp4",
                   "ln -s /dev/full full.mp4 && patchstream match clip.y4m --video full.mp4");
    expect_refusal(0, "Broken pipe", "patchstream match clip.y4m --jsonl - | head -n 1");
}

/* Starts the full loop on a pipe, and returns once 30 frames are out and it waits for more. */
static pid_t start_endless(int *pipe)
{
    save_clip("clip.y4m", 30, 1);
    expect_status(0, "rm -rf run feed m.jsonl && mkfifo feed");
    const pid_t pid =
        start("exec patchstream match - --learn run --jsonl m.jsonl --video m.mp4 "
              "--quiet --set pipeline.window=3 --set pipeline.restarts=0 " LEARNING " <feed");
    size_t size;
    const char *clip = read_file("clip.y4m", &size);
    CHECK((*pipe = open("feed", O_WRONLY | O_CLOEXEC)) >= 0 &&
          write(*pipe, clip, size) == (ssize_t)size);
    await_lines("m.jsonl", 31);
    return pid;
}

TEST(a_signal_drains_the_run_and_saves_the_model)
{
    for (int to_group = 0; to_group < 2; to_group++) { /* as kill and as Ctrl-C send them */
        int pipe;
        const pid_t pid = start_endless(&pipe);
        CHECK(!kill(to_group ? -pid : pid, to_group ? SIGINT : SIGTERM));
        assert_int_equal(finish(pid), 0);
        expect_nothing_left(pid);
        close(pipe);
        json_t *frames = read_frames("m.jsonl");
        assert_int_equal(json_array_size(frames), 30);
        json_decref(frames);
        expect_status(0, "patchstream model info run/convnet.safetensors && ffmpeg -v error "
                         "-xerror -i m.mp4 -f null -");
    }
}

TEST(without_restarts_a_killed_stage_is_named_and_what_was_learned_is_kept)
{
    const char *stages[] = {"decode", "learn"};
    for (int i = 0; i < PS_COUNT(stages); i++) {
        int pipe;
        const pid_t pid = start_endless(&pipe);
        CHECK(!kill(stage_pid(pid, stages[i]), SIGKILL));
        assert_int_equal(finish(pid), 1);
        expect_nothing_left(pid);
        close(pipe);
        assert_string_equal(read_file("err.txt", NULL),
                            text("patchstream: stage %s failed: Killed\n", stages[i]));
        CHECK(!strcmp(stages[i], "learn") || ps_file_exists("run/convnet.safetensors"));
    }
}

static void await_orphans(pid_t group)
{
    alarm(120);
    while (waitpid(-group, NULL, 0) > 0)
        continue;
    alarm(0);
    expect_nothing_left(group);
}

TEST(a_folder_has_one_learner_and_a_killed_supervisor_no_orphans)
{
    int pipe;
    const pid_t pid = start_endless(&pipe);
    assert_int_equal(finish(start("patchstream learn clip.y4m --out run")), 1);
    CHECK(strstr(read_file("err.txt", NULL), "another run is using it"));
    CHECK(!kill(pid, SIGKILL));
    assert_int_equal(finish(pid), 128 + SIGKILL);
    await_orphans(pid);
    close(pipe);
}

TEST(a_stage_that_is_blocked_does_not_outlive_the_supervisor)
{
    save_clip("clip.y4m", 3, 1);
    CHECK(!mkfifo("unread.mkv", 0600));
    const pid_t pid = start("exec patchstream match clip.y4m --video unread.mkv --model fast "
                            "--set pipeline.stall_seconds=0" UNDOUBLED);
    /* The number of the system call that it waits in. */
    await_words(text("/proc/%d/syscall", stage_pid(pid, "sink")),
                text("%d 0xffffff9c ", SYS_openat));
    CHECK(!kill(pid, SIGKILL) && finish(pid) == 128 + SIGKILL);
    await_orphans(pid);
}

TEST(a_signal_to_one_stage_does_not_end_the_input)
{
    int pipe;
    const pid_t pid = start_endless(&pipe);
    CHECK(!kill(stage_pid(pid, "decode"), SIGTERM) && !kill(stage_pid(pid, "learn"), SIGINT));
    for (int frame = 0; frame < 8; frame++) {
        const char *black = scratch(CLIP_WIDTH, CLIP_HEIGHT);
        CHECK(ps_write_all(pipe, "FRAME\n", 6) &&
              ps_write_all(pipe, black, CLIP_WIDTH * CLIP_HEIGHT));
    }
    close(pipe);
    assert_int_equal(finish(pid), 0);
    assert_int_equal((int)end_figure("m.jsonl", "frames"), 38);
}

TEST(a_limit_on_memory_fails_at_once)
{
#ifdef __SANITIZE_ADDRESS__
    skip(); /* the sanitizer reserves terabytes */
#endif
    save_clip("clip.y4m", 12, 1);
    expect_refusal(1, "out of memory",
                   "ulimit -v 1500000; patchstream learn clip.y4m --out run --set cpu.threads=12");
}

TEST(a_name_that_is_not_utf8_leaves_a_report_valid)
{
    save_clip("caf\xe9.y4m", 12, 1);
    expect_status(0,
                  "patchstream eval caf*.y4m --model fast --keypoints 60 --report r.html" UNDOUBLED
                  "&& iconv -f UTF-8 -t UTF-8 r.html | grep -F 'caf?.y4m'");
}

TEST(stages_run_by_hand_and_a_worker_that_comes_back_is_fed_again)
{
    save_clip("clip.y4m", 12, 1);
    expect_status(0, "mkdir sockets && mkfifo held && patchstream match - --keypoints 100 --jsonl "
                     "whole.jsonl --set tracker.keyframe_interval=2 <clip.y4m");
    const char *options =
        "- --keypoints 100 --jsonl hand.jsonl --set "
        "pipeline.address=ipc://sockets --set pipeline.workers=1 --set tracker.keyframe_interval=2";
    const char *stages[] = {"describe", "decode", "detect", "match", "sink"};
    pid_t pids[PS_COUNT(stages)];
    for (int i = 0; i < PS_COUNT(stages); i++)
        pids[i] = start(
            text("exec patchstream stage %s %s %s", stages[i], options, i == 1 ? "<held" : ""));
    size_t size;
    const char *clip = read_file("clip.y4m", &size);
    const size_t last_two = 2 * (CLIP_WIDTH * CLIP_HEIGHT + strlen("FRAME\n"));
    const int pipe = open("held", O_WRONLY | O_CLOEXEC);
    CHECK(pipe >= 0 && write(pipe, clip, size - last_two) == (ssize_t)(size - last_two));
    await_lines("hand.jsonl", 11);
    /* The last keyframe goes to a worker that will never take them. */
    CHECK(!kill(pids[0], SIGSTOP) &&
          write(pipe, clip + size - last_two, last_two) == (ssize_t)last_two && !close(pipe));
    usleep(300000);
    CHECK(!kill(pids[0], SIGKILL) && finish(pids[0]) == 128 + SIGKILL);
    pids[0] = start(text("exec patchstream stage describe %s", options));
    for (int i = 0; i < PS_COUNT(stages); i++)
        assert_int_equal(finish(pids[i]), 0);
    CHECK(same_contents("whole.jsonl", "hand.jsonl") && !rmdir("sockets"));
}

TEST_MAIN(CASE(a_wrong_request_gets_one_line_and_harms_no_file), CASE(lost_output_is_a_failure),
          CASE(a_signal_drains_the_run_and_saves_the_model),
          CASE(without_restarts_a_killed_stage_is_named_and_what_was_learned_is_kept),
          CASE(a_folder_has_one_learner_and_a_killed_supervisor_no_orphans),
          CASE(a_stage_that_is_blocked_does_not_outlive_the_supervisor),
          CASE(a_signal_to_one_stage_does_not_end_the_input), CASE(a_limit_on_memory_fails_at_once),
          CASE(a_name_that_is_not_utf8_leaves_a_report_valid),
          CASE(stages_run_by_hand_and_a_worker_that_comes_back_is_fed_again))
