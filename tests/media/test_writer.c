#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "media/writer.h"
#include "tests/support/program.h"

enum { SIDE = 64, GIVEN = 8 };

static ps_writer *put_frames(const char *path, int written, int count)
{
    static uint8_t pixels[3 * SIDE * SIDE];
    ps_writer *writer;
    OK(ps_writer_open(&writer, path, SIDE, SIDE, 25, written, &problem));
    for (int i = 0; i < count; i++) {
        memset(pixels, 100 + 10 * i, sizeof pixels);
        OK(ps_writer_put(writer, &(ps_image){pixels, SIDE, SIDE, 3 * (ptrdiff_t)SIDE}, 0,
                         &problem));
    }
    return writer;
}

TEST(a_video_has_every_frame_even_if_its_writer_is_killed_after_the_last)
{
    const char *const paths[] = {"a.mp4", "a.mkv", "a.avi"};
    for (int i = 0; i < 2 * PS_COUNT(paths); i++) {
        const char *path = paths[i / 2];
        const int more = i % 2;
        const pid_t pid = fork();
        if (!pid) {
            put_frames(path, 0, GIVEN);
            (void)raise(SIGKILL);
        }
        CHECK(pid > 0 && waitpid(pid, NULL, 0) == pid);
        ps_writer *writer = put_frames(path, GIVEN, more);
        OK(ps_writer_finish(writer, false, &problem));
        ps_writer_destroy(writer);
        expect_status(0,
                      text("test $(ffmpeg -v error -xerror -i %s -f framecrc - | grep -c ^0) = %d",
                           path, GIVEN + more));
    }
}

TEST_MAIN(CASE(a_video_has_every_frame_even_if_its_writer_is_killed_after_the_last))
