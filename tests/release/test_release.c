/* What the manual of version 0.1.0 shows goes on working. The folder of that name holds its header
 * and lists of what it accepted, less what the changelog has withdrawn. */
#include "tests/support/program.h"

#define RELEASE "tests/release/0.1.0/"

/* The lines of a list, and then NULL. */
static char **lines_of(const char *name)
{
    size_t size, count = 0;
    char *list = read_file(source_path(text(RELEASE "%s", name)), &size), *rest;
    char **lines = scratch(size + 1, sizeof *lines);
    for (char *line = strtok_r(list, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        lines[count++] = line;
    CHECK(count);
    return lines;
}

#define FIND_PROGRAM                                                                               \
    "build=$(dirname \"$(command -v patchstream)\"); program=$build/tests/release/program; "

TEST(a_program_built_for_the_release_runs_with_this_library)
{
    expect_status(0, FIND_PROGRAM "LD_LIBRARY_PATH=$build \"$program\"");
    assert_string_equal(read_file("out.txt", NULL), PS_VERSION "\n");
}

TEST(the_library_has_every_function)
{
    expect_status(0, FIND_PROGRAM "nm -D --defined-only \"$build/libpatchstream.so.0\" >exported");
    const char *exported = read_file("exported", NULL);
    for (char **name = lines_of("functions.txt"); *name; name++)
        if (!strstr(exported, text(" T %s\n", *name)))
            fail_at(__FILE__, __LINE__, "%s is not exported", *name);
}

/* A line is a command and a flag, with a sample value if it takes one. With --help the flags are
 * read, and nothing is run. */
TEST(every_command_takes_its_flags)
{
    const char *with_values = "";
    for (char **line = lines_of("flags.txt"); *line; line++) {
        const int length = (int)strcspn(*line, " ");
        const char *command = text("patchstream %.*s --help", length, *line);
        /* Alone, for if it wanted a value now it would swallow the next flag unnoticed. */
        if (!strchr(*line, '='))
            expect_status(0, text("%s%s", command, *line + length));
        else
            with_values = text("%s%s", with_values, *line + length);
        if (!line[1] || strncmp(line[0], line[1], (size_t)length + 1) != 0) {
            expect_status(0, text("%s%s", command, with_values));
            with_values = "";
        }
    }
}

/* A line is a key with its choices, or else with its default. */
TEST(every_key_takes_its_choices)
{
    const char *command = "patchstream config";
    for (char **line = lines_of("keys.txt"); *line; line++) {
        char *choices = *line;
        const char *key = strsep(&choices, "=");
        while (choices)
            command = text("%s --set '%s=%s'", command, key, strsep(&choices, "|"));
    }
    expect_status(0, command);
}

TEST(every_preset_loads)
{
    const char *command = "patchstream config";
    for (char **name = lines_of("presets.txt"); *name; name++)
        command = text("%s --config %s", command, *name);
    expect_status(0, command);
}

TEST_MAIN(CASE(a_program_built_for_the_release_runs_with_this_library),
          CASE(the_library_has_every_function), CASE(every_command_takes_its_flags),
          CASE(every_key_takes_its_choices), CASE(every_preset_loads))
