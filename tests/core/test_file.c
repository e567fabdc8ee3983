#include "tests/support/check.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

TEST(a_failed_replacement_leaves_the_old_file)
{
    write_text("kept", "old");
    struct rlimit usual;
    CHECK(!getrlimit(RLIMIT_FSIZE, &usual) && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}));
    const int status = ps_file_replace("kept", &(ps_span){"much longer", 11}, 1, &problem);
    CHECK(!setrlimit(RLIMIT_FSIZE, &usual));
    FAILS(status, "cannot write kept");
    assert_string_equal(read_file("kept", NULL), "old");
    CHECK(!ps_file_exists("kept.partial"));

    OK(ps_file_replace("kept", (ps_span[]){{"ne", 2}, {"w", 1}}, 2, &problem));
    assert_string_equal(read_file("kept", NULL), "new");
}

TEST(one_file_is_known_by_any_name)
{
    write_text("real", "");
    CHECK(!symlink("real", "link"));
    CHECK(ps_file_same("./real", "link") && ps_file_same("unmade", "./unmade"));
    CHECK(!ps_file_same("real", "unmade"));
}

TEST(folders_list_in_natural_order)
{
    OK(ps_folder_make("a/b", &problem));
    write_text("a/b/10.png", "");
    write_text("a/b/2.png", "");
    write_text("a/b/.hidden", "");
    ps_path_list list = {0};
    OK(ps_path_list_add_folder(&list, "a/b/", &problem));
    assert_int_equal(list.count, 2);
    assert_string_equal(list.paths[0], "a/b/2.png");
    ps_path_list_free(&list);
}

TEST_MAIN(CASE(a_failed_replacement_leaves_the_old_file), CASE(one_file_is_known_by_any_name),
          CASE(folders_list_in_natural_order))
