/* Cameras' stand-ins, raw frames, network servers on loopback, masks and odd pictures. */
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/clock.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"

/* Without alignment a frame's keypoints depend on its pixels alone, so they identify it. */
#define MATCH                                                                                      \
    "patchstream match --config redetect --model fast --keypoints 60 --jsonl m.jsonl" UNDOUBLED

enum { TS_BLOCK = 7 * 188 };

static json_t *run(const char *command, size_t count)
{
    expect_status(0, command);
    json_t *frames = read_frames("m.jsonl");
    assert_int_equal(json_array_size(frames), count);
    return frames;
}

static json_int_t whole(const json_t *frames, size_t frame, const char *name)
{
    return json_integer_value(field(frames, frame, name));
}

TEST(raw_frames_and_odd_names_give_what_the_video_does)
{
    save_clip("clip.y4m", 9, 1);
    json_t *wanted = run(
        "ffmpeg -v error -i clip.y4m -f rawvideo -pix_fmt bgr24 clip.raw && " MATCH "clip.y4m", 9);
    const char *commands[] = {
        "cat clip.raw | " MATCH
        "--start 2 --every 3 --frames 2 --size 240x180 --format bgr24 --rate 50 -",
        "cp clip.y4m './-a b:\"1%d\" é.y4m' && " MATCH "--start 2 --every 3 --frames 2 -- -a*"};
    for (int i = 0; i < 2; i++) {
        json_t *got = run(commands[i], 2);
        CHECK(whole(got, 1, "source_frame") == 5 &&
              json_equal(field(got, 1, "keypoints"), field(wanted, 5, "keypoints")));
        NEAR(json_number_value(field(got, 1, "time")), i ? 0.2 : 0.1, 1e-6);
        assert_string_equal(json_string_value(field(got, 1, "source")),
                            i ? "-a b:\"1%d\" é.y4m" : "-");
        CHECK(!field(got, 1, "clock"));
        json_decref(got);
    }
    json_decref(wanted);
    expect_refusal(1, "raw frames need --size", "cat clip.raw | " MATCH "-");
    expect_refusal(
        1, "index at the end",
        "ffmpeg -v error -stream_loop 3 -i clip.y4m -qp 0 late.mp4 && cat late.mp4 | " MATCH "-");
}

TEST(a_live_source_is_paced_and_drops_what_cannot_be_matched)
{
    json_t *got = run(MATCH "--frames 5 lavfi:testsrc2=s=160x120:r=10", 5);
    const double now = ps_unix_seconds(), last = json_number_value(field(got, 4, "clock"));
    BETWEEN(last, now - 100, now);
    AT_LEAST(last - json_number_value(field(got, 0, "clock")), 0.39);
    json_decref(got);

    save_clip("clip.y4m", 100, 1);
    expect_status(
        0,
        "ffmpeg -v error -y -i clip.y4m -f rawvideo clip.raw && patchstream match clip.raw --live "
        "--size 240x180 --rate 5000 --jsonl m.jsonl");
    AT_LEAST(end_figure("m.jsonl", "dropped"), 10);
    assert_int_equal((int)(end_figure("m.jsonl", "dropped") + end_figure("m.jsonl", "frames")),
                     100);
    json_decref(read_frames("m.jsonl"));
}

TEST(a_mask_keeps_points_out_of_matching_and_learning)
{
    save_clip("clip.y4m", 8, 1);
    uint8_t half[2] = {255, 0};
    save_pgm("mask.pgm", &(ps_image){half, 2, 1, 2});
    for (int align = 0; align < 2; align++) {
        json_t *got = run(
            text(MATCH "clip.y4m --mask mask.pgm --keypoints 40 --set tracker.align=%d", align), 8);
        for (size_t f = 0; f < 8; f++) {
            const json_t *keypoints = field(got, f, "keypoints");
            BETWEEN((double)json_array_size(keypoints), align ? 34 : 40, 40);
            for (size_t j = 0; j < json_array_size(keypoints); j++)
                BETWEEN(number_at(keypoints, j, 0) + 4 * number_at(keypoints, j, 2), 0,
                        CLIP_WIDTH / 2.0);
        }
        json_decref(got);
    }
    /* With all but a sliver masked there is nothing to learn from. */
    uint8_t sliver[100] = {255};
    save_pgm("mask.pgm", &(ps_image){sliver, 100, 1, 100});
    expect_refusal(1, "only 0 pairs",
                   "patchstream learn clip.y4m --mask mask.pgm --from random --out run");
}

TEST(pictures_of_any_size_and_content_get_a_record)
{
    const int sizes[][2] = {{1, 1},   {3, 4001}, {333, 77}, {7680, 4320},
                            {64, 64}, {64, 64},  {64, 64}};
    for (int i = 0; i < PS_COUNT(sizes); i++) {
        const int width = sizes[i][0], height = sizes[i][1];
        uint8_t *pixels = scratch((size_t)width, (size_t)height);
        for (int k = 0; i > 4 && k < 64 * 64; k++) /* one blob */
            pixels[k] =
                (uint8_t)(200 * expf(-powf(hypotf((float)(k % 64) - 30, (float)(k >> 6) - 33) / 6,
                                           2)) +
                          (float)(k % 64) / 2);
        save_pgm(text("odd%d.pgm", i + (i > 2)), &(ps_image){pixels, width, height, width});
    }
    json_t *got =
        run(MATCH "odd%d.pgm --video odd.mp4 --set detector.reduce_above=500000 --keypoints 1", 7);
    CHECK(strstr(read_file("err.txt", NULL), "1 are missing"));
    for (size_t i = 0; i < 7; i++)
        CHECK(whole(got, i, "width") == sizes[i][0] && whole(got, i, "height") == sizes[i][1] &&
              json_array_size(field(got, i, "keypoints")) == (i > 4));
    json_decref(got);
}

typedef struct {
    const char *data;
    size_t size;
} stream;

static void hear_request(int client, char request[2048])
{
    size_t size = 0;
    *request = 0;
    while (!strstr(request, "\r\n\r\n") && size < 2047 && read(client, request + size, 1) == 1)
        request[++size] = 0;
}

/* The first connection breaks off halfway. */
static void serve_http(int client, int connection, stream s)
{
    char request[2048];
    hear_request(client, request);
    dprintf(client, "HTTP/1.0 200 OK\r\nContent-Length: %zu\r\n\r\n", s.size);
    (void)ps_write_all(client, s.data, connection ? s.size : s.size / 2);
}

/* MPEG-TS in RTP, on the same connection. It plays twice, and then is silent. */
static void serve_rtsp(int client, int connection, stream s)
{
    static const char description[] = "v=0\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\n";
    char request[2048] = "";
    while (strncmp(request, "PLAY", 4) != 0) {
        hear_request(client, request);
        const char *number = strstr(request, "CSeq:");
        if (!number || connection > 1)
            pause();
        const bool describe = !strncmp(request, "DESCRIBE", 8);
        dprintf(
            client,
            "RTSP/1.0 200 OK\r\n%.*s\r\nSession: 1\r\nTransport: RTP/AVP/TCP;interleaved=0-1\r\n"
            "Content-Length: %zu\r\n\r\n%s",
            number ? (int)strcspn(number, "\r") : 0, number ? number : "",
            describe ? strlen(description) : 0, describe ? description : "");
    }
    for (size_t at = 0, count = 0; at + TS_BLOCK <= s.size; at += TS_BLOCK, count++, usleep(4000)) {
        const uint8_t header[16] = {'$',  0,  (TS_BLOCK + 12) >> 8,  (TS_BLOCK + 12) & 255,
                                    0x80, 33, (uint8_t)(count >> 8), (uint8_t)count};
        (void)(ps_write_all(client, header, sizeof header) &&
               ps_write_all(client, s.data + at, TS_BLOCK));
    }
}

static stream make_stream(void)
{
    stream s;
    save_clip("clip.y4m", 40, 1);
    expect_status(0, "ffmpeg -v error -y -i clip.y4m -g 4 -q 3 clip.ts");
    s.data = read_file("clip.ts", &s.size);
    return s;
}

static pid_t fork_helper(void)
{
    const pid_t pid = fork();
    CHECK(pid >= 0);
    if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL) || signal(SIGPIPE, SIG_IGN) == SIG_ERR))
        _exit(1);
    return pid;
}

static pid_t start_server(void (*serve)(int, int, stream), stream s, int *port)
{
    const int listener = bind_loopback(SOCK_STREAM, port);
    const pid_t pid = fork_helper();
    if (pid) {
        close(listener);
        return pid;
    }
    for (int connection = 0;; connection++) {
        const int client = accept(listener, NULL, NULL);
        serve(client, connection, s);
        close(client);
    }
}

static void stop(pid_t helper)
{
    CHECK(!kill(helper, SIGKILL) && finish(helper) == 128 + SIGKILL);
}

TEST(a_file_over_http_is_whole_though_the_link_breaks)
{
    int port;
    const pid_t server = start_server(serve_http, make_stream(), &port);
    json_t *got = run(text(MATCH "'http://me:secret@127.0.0.1:%d/clip.ts?t=secret'", port), 40);
    CHECK(whole(got, 39, "source_frame") == 39 &&
          strstr(read_file("err.txt", NULL), "trying again"));
    CHECK(!strstr(read_file("m.jsonl", NULL), "secret") &&
          !strstr(read_file("err.txt", NULL), "secret"));
    json_decref(got);
    stop(server);
}

TEST(no_secret_is_in_a_message_or_the_list_of_processes)
{
    static const char *const refused[] = {"ftp://me:secret@127.0.0.1/a.mp4",
                                          "rtmps://127.0.0.1/a.mp4?token=secret",
                                          "--keypoints=srt://127.0.0.1?passphrase=secret"};
    for (int i = 0; i < PS_COUNT(refused); i++) {
        CHECK(finish(start(text("patchstream match '%s'", refused[i]))));
        const char *said = read_file("err.txt", NULL);
        CHECK(strstr(said, "127.0.0.1") && !strstr(said, "secret"));
    }
    int port;
    const int silent = bind_loopback(SOCK_STREAM, &port);
    const pid_t pid =
        start(text("exec patchstream match 'http://me:secret@127.0.0.1:%d/?t=secret'", port));
    const pid_t stage = stage_pid(pid, "decode");
    CHECK(!finish(start(text("cat /proc/%d/cmdline /proc/%d/cmdline >seen", pid, stage))));
    size_t size;
    const char *seen = read_file("seen", &size);
    CHECK(memmem(seen, size, "me@127", 6) && !memmem(seen, size, "secret", 6));
    CHECK(!kill(-pid, SIGKILL) && finish(pid) && !close(silent));
}

static void serve_motion_jpeg(int client, int connection, stream s)
{
    (void)connection;
    char request[2048];
    hear_request(client, request);
    dprintf(client,
            "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=x\r\n\r\n");
    do {
        dprintf(client, "--x\r\nContent-Type: image/jpeg\r\nContent-Length: %zu\r\n\r\n", s.size);
    } while (ps_write_all(client, s.data, s.size) && ps_write_all(client, "\r\n", 2) &&
             !usleep(200000));
}

TEST(motion_jpeg_is_timed_by_the_clock)
{
    stream s;
    int port;
    save_clip("clip.y4m", 1, 1);
    expect_status(0, "ffmpeg -v error -i clip.y4m frame.jpg");
    s.data = read_file("frame.jpg", &s.size);
    const pid_t server = start_server(serve_motion_jpeg, s, &port);
    json_t *got = run(text(MATCH "http://127.0.0.1:%d/ --frames 8", port), 8);
    NEAR(json_number_value(field(got, 7, "time")),
         json_number_value(field(got, 7, "clock")) - json_number_value(field(got, 0, "clock")),
         0.3);
    AT_LEAST(json_number_value(field(got, 7, "time")), 0.6);
    json_decref(got);
    stop(server);
}

/* The first visit gets five frames, and the next four get nothing. */
static void serve_with_gap(int client, int connection, stream s)
{
    char request[2048];
    hear_request(client, request);
    if (connection > 0 && connection < 5)
        return;
    dprintf(client,
            "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=x\r\n\r\n");
    for (int sent = 0; sent < 5 || connection; sent++, usleep(100000)) {
        dprintf(client, "--x\r\nContent-Type: image/jpeg\r\nContent-Length: %zu\r\n\r\n", s.size);
        if (!ps_write_all(client, s.data, s.size) || !ps_write_all(client, "\r\n", 2))
            return;
    }
}

TEST(a_stream_that_comes_back_has_its_tracks_and_its_gap_is_counted)
{
    stream s;
    int port;
    save_clip("clip.y4m", 1, 1);
    expect_status(0, "ffmpeg -v error -i clip.y4m frame.jpg");
    s.data = read_file("frame.jpg", &s.size);
    const pid_t server = start_server(serve_with_gap, s, &port),
                pid = start(text(MATCH "http://127.0.0.1:%d/ --set tracker.align=yes --frames 8 "
                                       "--view 2>said.txt",
                                 port));
    const char *page = await_words("said.txt", "Watch at ");
    await_words("said.txt", "trying again in 1 s");
    CHECK(!finish(start(text("curl -s --noproxy '*' %.*sstate", (int)strcspn(page, "\n"), page))));
    CHECK(strstr(read_file("out.txt", NULL), "reconnecting"));
    CHECK(!finish(pid));
    const char *said = read_file("said.txt", NULL), *last_try = strstr(said, "every 2 s");
    CHECK(last_try && !strstr(last_try, "trying again") && strstr(last_try, "is back after"));
    json_t *got = read_frames("m.jsonl");
    AT_LEAST(json_number_value(field(got, 7, "time")), 5.75);
    assert_int_equal(whole(got, 7, "source_frame") - 7, (int)end_figure("m.jsonl", "dropped"));
    AT_LEAST(end_figure("m.jsonl", "dropped"), 30);
    CHECK(json_array_size(field(got, 7, "tracks")) == 60);
    NEAR(json_number_value(json_array_get(field(got, 7, "tracks"), 50)), 50, 9);
    json_decref(got);
    stop(server);
    expect_refusal(1, "refused", text(MATCH "http://127.0.0.1:%d/", port));
}

static int server_port;

/* A proxy that joins every caller to the test's own server. */
static void serve_tunnel(int client, int connection, stream s)
{
    (void)connection, (void)s;
    char block[2048];
    hear_request(client, block);
    const struct sockaddr_in to = {
        .sin_family = AF_INET, htons((uint16_t)server_port), {htonl(INADDR_LOOPBACK)}};
    struct pollfd ends[] = {{client, POLLIN, 0}, {socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0}};
    if (!strncmp(block, "CONNECT", 7) && !connect(ends[1].fd, (const void *)&to, sizeof to)) {
        write_text("tunnelled", "");
        dprintf(client, "HTTP/1.0 200 OK\r\n\r\n");
        for (ssize_t got = 1; got > 0 && poll(ends, 2, -1) > 0;) {
            const int from = !ends[0].revents;
            if ((got = read(ends[from].fd, block, sizeof block)) > 0)
                (void)ps_write_all(ends[!from].fd, block, (size_t)got);
        }
    }
    close(ends[1].fd);
}

TEST(https_is_verified_also_through_a_proxy)
{
    save_clip("clip.y4m", 3, 1);
    expect_status(0, "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                     "-subj /CN=localhost -keyout key.pem -out own.pem");
    server_port = free_port();
    const pid_t server = start(text("exec openssl s_server -WWW -accept 127.0.0.1:%d -key key.pem "
                                    "-cert own.pem >server.txt 2>&1",
                                    server_port));
    await_words("server.txt", "ACCEPT");
    const char *match =
        text("unset http_proxy no_proxy; " MATCH "--frames 3 https://localhost:%d/clip.y4m",
             server_port);
    expect_refusal(1, "certificate is not trusted", match);
    expect_refusal(1, "is for another name",
                   text("unset http_proxy; " MATCH
                        "https://127.0.0.1:%d/clip.y4m --set source.certificate=own.pem",
                        server_port));
    json_decref(run(text("%s --set source.verify=no", match), 3));
    int port;
    const pid_t proxy = start_server(serve_tunnel, (stream){0}, &port);
    /* FFmpeg's tunnel leaks four bytes. */
    json_decref(run(text("ASAN_OPTIONS=detect_leaks=0 no_proxy= http_proxy=http://127.0.0.1:%d %s "
                         "--set source.certificate=own.pem",
                         port, strstr(match, MATCH)),
                    3));
    CHECK(ps_file_exists("tunnelled"));
    stop(proxy);
    stop(server);
}

TEST(rtsp_reconnects_backs_off_and_gives_up)
{
    int port;
    const pid_t server = start_server(serve_rtsp, make_stream(), &port);
    expect_status(
        1,
        text(MATCH "rtsp://127.0.0.1:%d/live --set source.timeout=1 --set source.retries=2", port));
    const char *said = read_file("err.txt", NULL), *records = read_file("m.jsonl", NULL);
    CHECK(strstr(said, "timed out after 1 s; trying again in 0.5 s") &&
          strstr(said, "did not come back"));
    const char *last = records;
    for (const char *next; (next = strstr(last + 1, "\"source_frame\":"));)
        last = next;
    AT_LEAST(strtod(last + strlen("\"source_frame\":"), NULL), 60);
    CHECK(strstr(records, "\"clock\":") && !strstr(records, "\"end\""));
    expect_refusal(1, "timed out after 0.2 s",
                   text(MATCH "rtsp://127.0.0.1:%d/ --set source.timeout=0.2", port));
    stop(server);
}

TEST(udp_is_joined_halfway)
{
    const stream s = make_stream();
    int port, own;
    const int sender = bind_loopback(SOCK_DGRAM, &own);
    close(bind_loopback(SOCK_DGRAM, &port));
    const char *command = text(MATCH "'udp://127.0.0.1:%d?localaddr=127.0.0.1' --frames 10", port);
    expect_refusal(1, "timed out", text("%s --set source.timeout=0.2", command));
    const struct sockaddr_in to = {
        .sin_family = AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    const pid_t helper = fork_helper();
    if (!helper)
        for (size_t at = 0;;
             at = at + 2 * (size_t)TS_BLOCK > s.size ? 0 : at + TS_BLOCK, usleep(8000))
            sendto(sender, s.data + at, TS_BLOCK, 0, (const void *)&to, sizeof to);
    json_t *got = run(command, 10);
    AT_LEAST(end_figure("m.jsonl", "matches"), 100);
    json_decref(got);
    stop(helper);
    close(sender);
}

TEST_MAIN(CASE(raw_frames_and_odd_names_give_what_the_video_does),
          CASE(a_live_source_is_paced_and_drops_what_cannot_be_matched),
          CASE(a_mask_keeps_points_out_of_matching_and_learning),
          CASE(pictures_of_any_size_and_content_get_a_record),
          CASE(a_file_over_http_is_whole_though_the_link_breaks),
          CASE(no_secret_is_in_a_message_or_the_list_of_processes),
          CASE(motion_jpeg_is_timed_by_the_clock),
          CASE(a_stream_that_comes_back_has_its_tracks_and_its_gap_is_counted),
          CASE(https_is_verified_also_through_a_proxy),
          CASE(rtsp_reconnects_backs_off_and_gives_up), CASE(udp_is_joined_halfway))
