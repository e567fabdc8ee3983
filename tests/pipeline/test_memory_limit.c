/* Under `ulimit -v` a command does its work or says why not, and never hangs. */
#include "tests/support/pictures.h"
#include "tests/support/program.h"
#include "tests/support/scenes.h"

enum { STEP_KIB = 60000, MOST_KIB = 2000000 }; /* a step is under half a buffer of OpenBLAS */

static int status_under(int limit, const char *command)
{
    const pid_t pid = start(text("ulimit -v %d; patchstream %s", limit, command));
    const int status = finish(pid);
    expect_nothing_left(pid);
    return status;
}

/* Raises the limit from the least that loads the program until the command succeeds. */
static void expect_a_message_until_it_fits(const char *command)
{
#ifdef __SANITIZE_ADDRESS__
    skip(); /* the sanitizer reserves terabytes */
#endif
    int limit = STEP_KIB, status;
    while (status_under(limit, "--version"))
        CHECK((limit += STEP_KIB) < MOST_KIB);
    bool blamed_openblas = false;
    while ((status = status_under(limit, command))) {
        const char *said = read_file("err.txt", NULL);
        assert_int_equal(status, 1);
        CHECK(strstr(said, "patchstream: ") && (limit += STEP_KIB) < MOST_KIB);
        blamed_openblas |= strstr(said, "out of memory: OpenBLAS") != NULL;
    }
    CHECK(blamed_openblas);
}

TEST(an_essential_matrix)
{
    save_clip("clip.y4m", 4, 1);
    expect_a_message_until_it_fits("match clip.y4m --geometry essential --camera 300,300,160,120 "
                                   "--model fast --keypoints 100 --jsonl m.jsonl" UNDOUBLED);
}

TEST(training)
{
    save_scene("scene", 256, 100, 1);
    expect_a_message_until_it_fits("train scene --config pca --out m --set cpu.threads=2");
}

TEST(the_analogies_of_a_report)
{
    save_scene("scene", 256, 100, 1);
    expect_a_message_until_it_fits("eval scene --model rbm --report r.html --set cpu.threads=1");
}

TEST_MAIN(CASE(an_essential_matrix), CASE(training), CASE(the_analogies_of_a_report))
