/* The benchmark's scripts, on generated scenes and a web server of our own on loopback. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

/* Answers GET /NAME with the file mirror/NAME, and knows nothing of ranges. */
static _Noreturn void serve(int listener)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        char request[2048] = {0};
        ps_bytes file = {0};
        const bool found =
            read(client, request, sizeof request - 1) > 5 &&
            !ps_file_read(text("mirror/%.*s", (int)strcspn(request + 5, " "), request + 5),
                          SIZE_MAX, &file, &problem);
        dprintf(client, "HTTP/1.0 %s\r\nContent-Length: %zu\r\n\r\n",
                found ? "200 OK" : "404 Not Found", file.size);
        send(client, file.data, file.size, MSG_NOSIGNAL);
        ps_bytes_free(&file);
    }
    _exit(1);
}

static pid_t start_mirror(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0 && !bind(listener, (void *)&address, sizeof address) &&
          !listen(listener, 4) &&
          !getsockname(listener, (void *)&address, &(socklen_t){sizeof address}));
    *port = ntohs(address.sin_port);
    const pid_t pid = fork();
    if (!pid)
        serve(listener);
    close(listener);
    CHECK(pid > 0);
    return pid;
}

TEST(the_download_is_validated_by_its_contents)
{
    save_scene("scene", 300, 100, 1);
    expect_status(0, "mkdir mirror && cd scene && cp m50* m50_500000_500000_0.txt && mv m50_100_* "
                     "m50_100000_100000_0.txt && zip -q ../mirror/flat * && "
                     "zip -q ../mirror/partial *.txt patches0000.bmp && cd .. && zip -qr "
                     "mirror/nested scene && head -c 9000 mirror/flat.zip >mirror/cut.zip");
    int port;
    const pid_t server = start_mirror(&port);
    const char *get = text("no_proxy=127.0.0.1 '%s' data http://127.0.0.1:%d",
                           source_path("evaluation/scripts/get-brown.sh"), port);
    const char *refused[][2] = {{"absent:300", "cannot download"},
                                {"cut:300", "is damaged"},
                                {"partial:300", "missing"},
                                {"flat:301", "expected 301"}};
    for (int i = 0; i < PS_COUNT(refused); i++) {
        expect_status(1, text("BROWN_SCENES=%s %s", refused[i][0], get));
        CHECK(strstr(read_file("err.txt", NULL), refused[i][1]) && !rmdir("data"));
    }
    expect_status(
        0, text("mkdir data && cp mirror/cut.zip data/flat.zip.partial && BROWN_SCENES='flat:300 "
                "nested:300' %s && patchstream eval data/flat data/nested",
                get));
    CHECK(!kill(server, SIGKILL) && waitpid(server, NULL, 0) == server);
    expect_status(0, text("BROWN_SCENES=flat:300 %s", get)); /* what is there needs no server */
}

TEST(six_splits_print_the_table)
{
    const char *names[] = {"liberty", "notredame", "yosemite"};
    for (int i = 0; i < 3; i++)
        save_scene(text("brown/%s", names[i]), 128, 200, (uint64_t)i);
    expect_status(0, text("'%s' brown work --config fully-connected --steps 2",
                          source_path("evaluation/scripts/six-splits.sh")));
    char *row = strstr(read_file("out.txt", NULL), "\nmodel");
    CHECK(row && strstr(row, "\nsift"));
    row += strlen("\nmodel");
    double figures[6];
    for (int i = 0; i < 6; i++)
        figures[i] = strtod(row, &row);
    expect_status(
        0, "patchstream eval brown/liberty --model work/yosemite-for-liberty.safetensors --json");
    NEAR(figures[4], eval_figure(0, "fpr95"), 0.051);
}

TEST(the_table_of_variants_resumes)
{
    save_scene("scene", 128, 200, 1);
    const char *run = text("WORK='a folder' '%s' scene scene --set train.batch=4",
                           source_path("evaluation/scripts/variants.sh"));
    expect_status(0, text("STEPS=2 ONLY='fully*' %s >first.txt", run));
    const char *row = strstr(read_file("first.txt", NULL), "| fully-connected |  | ");
    expect_status(0, "patchstream eval scene --model 'a folder'/fully*.safetensors --json");
    CHECK(row);
    NEAR(strtod(row + strlen("| fully-connected |  | "), NULL), eval_figure(0, "fpr95"), 0.051);
    expect_status(0, text("PATCHSTREAM=false STEPS=2 ONLY='fully*' %s", run));
    CHECK(same_contents("first.txt", "out.txt"));
    expect_refusal(1, "other scenes, steps", text("STEPS=3 %s", run));
}

TEST(the_adaptation_benchmark_prints_its_table)
{
    save_clip("a clip.y4m", 30, 1);
    expect_status(0,
                  text("OPTIONS='--steps 2 --keypoints 100 --set train.batch=8' '%s' 'a clip.y4m'",
                       source_path("evaluation/scripts/adaptation.sh")));
    char *row = strstr(read_file("out.txt", NULL), "| a clip.y4m | ");
    CHECK(row && strstr(row, "| Mean |"));
    AT_LEAST(strtod(row + strlen("| a clip.y4m | "), &row), 1);
    const double before = strtod(row + strlen(" | "), NULL);
    expect_status(0, "patchstream eval 'a clip.y4m' --start 19 --config redetect --json");
    AT_LEAST(before, 20);
    NEAR(before, eval_figure(0, "correct"), 0.051);
}

TEST_MAIN(CASE(the_adaptation_benchmark_prints_its_table),
          CASE(the_download_is_validated_by_its_contents), CASE(six_splits_print_the_table),
          CASE(the_table_of_variants_resumes))
