/* Stages and cameras that meet over TCP, on loopback. */
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "transport/wire.h"

/* With enough keyframes that the workers have something to lose. */
#define QUICK "--model fast --keypoints 60 --set tracker.keyframe_interval=2" UNDOUBLED
#define AS(name) "--set pipeline.key=" name ".key --set pipeline.server_key=main.pub "
#define AS_SERVER "--set pipeline.key=main.key --set pipeline.clients=allowed "

static void make_keys(void)
{
    expect_status(0, "mkdir allowed && for name in main guest stranger; do patchstream keys "
                     "$name; done && cp guest.pub allowed");
    struct stat about;
    CHECK(!stat("main.key", &about) && (about.st_mode & 0777) == 0600);
}

static void expect_turned_away(const char *words, const char *command)
{
    assert_int_equal(finish(start(text("exec %s 2>turned.txt", command))), 1);
    if (!strstr(read_file("turned.txt", NULL), words))
        fail_at(__FILE__, __LINE__, "not '%s', but: %s", words, read_file("turned.txt", NULL));
}

TEST(a_worker_leaves_and_comes_back_and_wrong_keys_are_refused)
{
    make_keys();
    save_clip("clip.y4m", 30, 1);
    expect_status(0, "mkfifo feed && patchstream match - --jsonl wanted.jsonl " QUICK "<clip.y4m");
    const char *options = text(
        QUICK "--set pipeline.workers=2 --set pipeline.address=tcp://127.0.0.1:%d", free_port());
    const char *worker = text("patchstream stage describe %s", options);
    const pid_t run =
        start(text("exec patchstream match - %s " AS_SERVER "--set pipeline.remote=describe "
                   "--jsonl got.jsonl <feed 2>run.txt",
                   options));
    const int pipe = open("feed", O_WRONLY | O_CLOEXEC);
    expect_turned_away("refused this host's key", text("%s " AS("stranger"), worker));
    expect_turned_away("pipeline.server_key",
                       text("%s " AS("guest") "--set pipeline.server_key=stranger.pub", worker));
    expect_refusal(2, "needs pipeline.key", worker);
    expect_turned_away("no such stage",
                       text("%s " AS("guest") "--set pipeline.workers=3 --worker 3", worker));

    const char *second = text("exec %s " AS("guest") "--worker 2", worker);
    pid_t workers[] = {start(text("exec %s " AS("guest"), worker)), start(second)};
    size_t size;
    const char *clip = read_file("clip.y4m", &size);
    for (size_t third = 0; third < 3; third++) {
        CHECK(
            ps_write_all(pipe, clip + size * third / 3, size * (third + 1) / 3 - size * third / 3));
        await_lines("got.jsonl", 10 * ((int)third + 1));
        if (third == 0) /* the first works alone */
            CHECK(!kill(workers[1], SIGKILL) && finish(workers[1]));
        if (third == 1) { /* and then the second, which has come back */
            workers[1] = start(second);
            CHECK(!kill(workers[0], SIGKILL) && finish(workers[0]));
        }
    }
    close(pipe);
    CHECK(!finish(run) && !finish(workers[1]));
    CHECK(same_contents("wanted.jsonl", "got.jsonl"));
}

TEST(stages_that_send_straight_to_each_other_lose_no_frame_when_killed)
{
    make_keys();
    save_clip("clip.y4m", 30, 1);
    CHECK(!mkfifo("feed", 0600));
    const pid_t run = start(text("exec patchstream match - --jsonl got.jsonl " QUICK AS_SERVER
                                 "--set pipeline.workers=1 "
                                 "--set pipeline.address=tcp://127.0.0.1:%d <feed",
                                 free_port()));
    const int pipe = open("feed", O_WRONLY | O_CLOEXEC);
    const char *const victims[] = {"describe", "match", "sink", "detect"};
    const size_t parts = 5;
    size_t size;
    const char *clip = read_file("clip.y4m", &size);
    for (size_t part = 0; part < parts; part++) {
        const size_t from = size * part / parts;
        CHECK(ps_write_all(pipe, clip + from, size * (part + 1) / parts - from));
        await_lines("got.jsonl", 6 * (int)part + 3);
        if (part + 1 < parts)
            CHECK(!kill(stage_pid(run, victims[part]), SIGKILL));
    }
    close(pipe);
    CHECK(!finish(run));
    json_t *frames = read_frames("got.jsonl");
    assert_int_equal(json_array_size(frames), 30);
    for (size_t frame = 1; frame < 30; frame++)
        AT_LEAST((double)json_array_size(field(frames, frame, "matches")), 15);
    json_decref(frames);
}

TEST(another_protocol_version_is_told_so_and_harms_nothing)
{
    CHECK(!mkfifo("feed", 0600));
    CHECK(!mkdir("sockets", 0700));
    const char *folder = "ipc://sockets", *address = "ipc://sockets/0";
    const pid_t run =
        start(text("exec patchstream match - --set pipeline.address=%s 0<>feed 2>run.txt", folder));
    void *context = zmq_ctx_new(), *peer = zmq_socket(context, ZMQ_DEALER);
    ps_wire_header header = {PS_WIRE_MAGIC, PS_WIRE_VERSION + 1, 0, 0, 0, 0, {0}};
    CHECK(!zmq_connect(peer, address) && zmq_send(peer, &header, sizeof header, 0) > 0 &&
          zmq_recv(peer, &header, sizeof header, 0) > 0 && header.version == PS_WIRE_VERSION);
    await_words("run.txt", text("protocol version %d", PS_WIRE_VERSION + 1));
    CHECK(!zmq_close(peer) && !kill(run, SIGTERM) && !finish(run));

    /* And the other way round. */
    char identity[16];
    peer = zmq_socket(context, ZMQ_ROUTER);
    CHECK(!zmq_bind(peer, address));
    const pid_t stage =
        start(text("exec patchstream stage detect --set pipeline.address=%s", folder));
    const int length = zmq_recv(peer, identity, sizeof identity, 0);
    header.version = 1;
    CHECK(length > 0 && zmq_send(peer, identity, (size_t)length, ZMQ_SNDMORE) > 0 &&
          zmq_send(peer, &header, sizeof header, 0) > 0);
    CHECK(finish(stage) == 1 && strstr(read_file("err.txt", NULL), "protocol version 1"));
    CHECK(!zmq_close(peer) && !zmq_ctx_term(context));
}

TEST(two_cameras_feed_one_learner_and_get_its_weights)
{
    make_keys();
    const char *address = text("tcp://127.0.0.1:%d", free_port());
    const pid_t server =
        start(text("exec patchstream learn --listen %s --out server --from random " AS_SERVER
                   "--config fast-model --set train.batch=8 --set learn.replay=500 --set "
                   "learn.publish_every=3 "
                   "--set learn.held_out=32 --set learn.max_reuse=0.2 2>server.txt",
                   address));
    pid_t cameras[2];
    for (int i = 0; i < 2; i++) {
        save_clip(text("%d.y4m", i), 30, (uint64_t)i + 1);
        cameras[i] = start(text(
            "exec patchstream match lavfi:movie=%d.y4m:loop=0,setpts=N/10/TB --learn %s " QUICK AS(
                "guest") "--set mining.max_gap=3 --set mining.min_change=0 --jsonl %d.jsonl",
            i, address, i));
    }
    await_words("server.txt", "camera 2 has joined");
    for (int i = 0; i < 2; i++) {
        /* The server counts from 0, and `fast` starts further on. */
        for (bool newer = false; !newer; usleep(100000)) {
            const char *records = await_words(text("%d.jsonl", i), "\"type\":\"frame\"");
            for (int version = 2; version < 16; version++)
                newer |= strstr(records, text("\"model\":%d,", version)) != NULL;
            CHECK(strlen(records) < 2000000);
        }
        CHECK(!kill(cameras[i], SIGTERM) && !finish(cameras[i]));
        json_decref(read_frames(text("%d.jsonl", i)));
    }
    if (kill(server, SIGINT) || finish(server))
        fail_at(__FILE__, __LINE__, "%s", read_file("server.txt", NULL));
    CHECK(ps_file_exists("server/convnet.safetensors"));
}

TEST_MAIN(CASE(a_worker_leaves_and_comes_back_and_wrong_keys_are_refused),
          CASE(stages_that_send_straight_to_each_other_lose_no_frame_when_killed),
          CASE(another_protocol_version_is_told_so_and_harms_nothing),
          CASE(two_cameras_feed_one_learner_and_get_its_weights))
