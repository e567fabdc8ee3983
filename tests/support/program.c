#include "tests/support/program.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_US = 5000, PATIENCE_TICKS = 240 * 200 };

pid_t start(const char *command)
{
    const char *program = getenv("PATCHSTREAM");
    program = program ? program : source_path("build/patchstream");
    OK(ps_folder_make("tmp", &problem));
    const char *path =
        text("%.*s:%s", (int)(strrchr(program, '/') - program), program, getenv("PATH"));
    CHECK(!setenv("PATH", path, 1) && !setenv("TMPDIR", "tmp", 1));
    CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1)); /* so that orphans can be waited for */
    const char *line = text("exec </dev/null >out.txt 2>err.txt; %s", command);
    const pid_t pid = fork();
    CHECK(pid >= 0);
    setpgid(pid, pid);
    if (!pid) {
        execl("/bin/sh", "sh", "-c", line, (char *)NULL);
        _exit(127);
    }
    return pid;
}

int finish(pid_t pid)
{
    int outcome;
    for (int tick = 0; tick < PATIENCE_TICKS; tick++, usleep(TICK_US))
        if (waitpid(pid, &outcome, WNOHANG) == pid)
            return WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome);
    kill(-pid, SIGKILL);
    fail_at(__FILE__, __LINE__, "the command hung");
}

void expect_nothing_left(pid_t group)
{
    CHECK(kill(-group, 0) && errno == ESRCH);
    CHECK(!rmdir("tmp"));
}

void expect_status(int status, const char *command)
{
    const pid_t pid = start(command);
    const int got = finish(pid);
    if (got != status)
        fail_at(__FILE__, __LINE__, "'%s' gave status %d, not %d: %s", command, got, status,
                read_file("err.txt", NULL));
    expect_nothing_left(pid);
}

void expect_refusal(int status, const char *words, const char *command)
{
    expect_status(status, command);
    const char *said = read_file("err.txt", NULL), *end = strchr(said, '\n');
    if (!strstr(said, words) || !end || end[1])
        fail_at(__FILE__, __LINE__, "'%s' did not say one line about '%s', but: %s", command, words,
                said);
}

void await_lines(const char *path, int lines)
{
    for (int tick = 0; tick < PATIENCE_TICKS; tick++, usleep(TICK_US)) {
        ps_bytes file = {0};
        int count = 0;
        if (!ps_file_read(path, SIZE_MAX, &file, &problem))
            for (size_t i = 0; i < file.size; i++)
                count += file.data[i] == '\n';
        ps_bytes_free(&file);
        if (count >= lines)
            return;
    }
    fail_at(__FILE__, __LINE__, "%s never had %d lines", path, lines);
}

const char *await_words(const char *path, const char *words)
{
    for (int tick = 0; tick < PATIENCE_TICKS; tick++, usleep(TICK_US)) {
        ps_bytes file = {0};
        const char *at = ps_file_read(path, SIZE_MAX, &file, &problem)
                             ? NULL
                             : strstr((const char *)file.data, words);
        const char *rest = at ? text("%s", at + strlen(words)) : NULL;
        ps_bytes_free(&file);
        if (rest)
            return rest;
    }
    fail_at(__FILE__, __LINE__, "%s never said '%s'", path, words);
}

pid_t find_stage(pid_t group, const char *stage)
{
    ps_path_list processes = {0};
    OK(ps_path_list_add_folder(&processes, "/proc", &problem));
    pid_t found = 0;
    for (int i = 0; i < processes.count && !found; i++) {
        const pid_t pid = (pid_t)strtol(processes.paths[i] + strlen("/proc/"), NULL, 10);
        ps_bytes about = {0};
        const char *name = text("(ps-%s) ", stage), *at;
        if (pid > 0 && getpgid(pid) == group &&
            !ps_file_read(text("/proc/%d/stat", pid), 4096, &about, &problem) &&
            (at = strstr((const char *)about.data, name)) && at[strlen(name)] != 'Z')
            found = pid;
        ps_bytes_free(&about);
    }
    ps_path_list_free(&processes);
    return found;
}

pid_t stage_pid(pid_t group, const char *stage)
{
    for (int tick = 0; tick < PATIENCE_TICKS && !kill(group, 0); tick++, usleep(TICK_US)) {
        const pid_t found = find_stage(group, stage);
        if (found)
            return found;
    }
    fail_at(__FILE__, __LINE__, "there is no stage %s", stage);
}

int bind_loopback(int type, int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int file = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    CHECK(file >= 0 && !bind(file, (void *)&address, sizeof address) &&
          !getsockname(file, (void *)&address, &(socklen_t){sizeof address}) &&
          (type != SOCK_STREAM || !listen(file, 8)));
    *port = ntohs(address.sin_port);
    return file;
}

int free_port(void)
{
    int port;
    close(bind_loopback(SOCK_STREAM, &port));
    return port;
}

double end_figure(const char *path, const char *key)
{
    const char *end = strstr(read_file(path, NULL), "{\"type\":\"end\"");
    json_t *record = end ? json_loads(end, 0, NULL) : NULL;
    CHECK(json_is_number(json_object_get(record, key)));
    const double value = json_number_value(json_object_get(record, key));
    json_decref(record);
    return value;
}

static void check_frame(const json_t *frames, size_t index)
{
    json_int_t number, source_frame, width, height, model;
    const char *source;
    double time;
    json_t *reference, *keypoints, *tracks, *matches, *geometry;
    CHECK(!json_unpack(json_array_get(frames, index), "{sIsssIsFsIsIsIsososososo}", "frame",
                       &number, "source", &source, "source_frame", &source_frame, "time", &time,
                       "width", &width, "height", &height, "model", &model, "reference", &reference,
                       "keypoints", &keypoints, "tracks", &tracks, "matches", &matches, "geometry",
                       &geometry));
    CHECK((size_t)number == index && json_array_size(tracks) == json_array_size(keypoints));
    CHECK(json_is_null(geometry) || json_array_size(json_object_get(geometry, "matrix")) == 9);
    for (size_t j = 0; j < json_array_size(keypoints); j++) {
        CHECK(json_array_size(json_array_get(keypoints, j)) == 5);
        BETWEEN(number_at(keypoints, j, 0), 0, (double)width);
        BETWEEN(number_at(keypoints, j, 1), 0, (double)height);
        for (size_t other = 0; other < j; other++)
            CHECK(json_integer_value(json_array_get(tracks, other)) !=
                  json_integer_value(json_array_get(tracks, j)));
    }
    CHECK(json_is_null(reference) ? !json_array_size(matches)
                                  : json_integer_value(reference) < number);
    const json_t *earlier = field(frames, (size_t)json_integer_value(reference), "tracks");
    for (size_t k = 0; k < json_array_size(matches); k++)
        CHECK(json_equal(json_array_get(earlier, (size_t)number_at(matches, k, 0)),
                         json_array_get(tracks, (size_t)number_at(matches, k, 1))));
}

static bool has_type(const json_t *record, const char *type)
{
    const char *stated = json_string_value(json_object_get(record, "type"));
    return stated && !strcmp(stated, type);
}

json_t *read_frames(const char *path)
{
    json_t *records = json_array();
    char *rest;
    for (char *line = strtok_r(read_file(path, NULL), "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        CHECK(!json_array_append_new(records, json_loads(line, JSON_REJECT_DUPLICATES, NULL)));
    CHECK(has_type(json_array_get(records, 0), "header") && !json_array_remove(records, 0));
    const size_t count = json_array_size(records) - 1;
    CHECK(has_type(json_array_get(records, count), "end"));
    json_int_t matches = 0;
    for (size_t i = 0; i < count; i++) {
        CHECK(has_type(json_array_get(records, i), "frame"));
        check_frame(records, i);
        matches += (json_int_t)json_array_size(field(records, i, "matches"));
    }
    CHECK(json_integer_value(field(records, count, "frames")) == (json_int_t)count);
    CHECK(json_integer_value(field(records, count, "matches")) == matches);
    CHECK(!json_array_remove(records, count));
    return records;
}
