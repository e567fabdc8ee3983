#include <unistd.h>

#include "media/playlist.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"

/* Each frame as its clip's digit, or with `indices` as its own. */
static const char *played(const char *name, int lanes, bool indices, const ps_config *config)
{
    ps_path_list inputs = {0};
    ps_playlist *playlist;
    ps_playlist_frame frame;
    OK(ps_inputs_add(&inputs, name, NULL, &problem));
    OK(ps_playlist_open(&playlist,
                        &(ps_playlist_setup){&inputs, {.config = &config->source}, .lanes = lanes},
                        &problem));
    const char *order = "";
    int status;
    while ((status = ps_playlist_next(playlist, &frame, &problem)) > 0)
        order = text("%s%d", order, (int)(indices ? frame.mark.at.index : frame.mark.clip));
    ps_playlist_close(playlist);
    ps_path_list_free(&inputs);
    return status ? problem.message : order;
}

TEST(stills_form_one_clip_lanes_take_turns_and_frames_are_chosen_in_each)
{
    const ps_image picture = dead_leaves(20, 20, 1);
    OK(ps_folder_make("set", &problem));
    save_clip("set/1.y4m", 4, 1);
    save_pgm("set/2.pgm", &picture);
    save_pgm("set/3.PGM", &picture);
    save_clip("set/10.y4m", 2, 1);
    save_clip("nine.y4m", 9, 1);
    write_text("set/notes.txt", "not a picture");
    assert_string_equal(played("set", 1, false, config_with(NULL)), "00001122");
    assert_string_equal(played("set", 4, false, config_with(NULL)), "01010202");
    assert_string_equal(
        played("set", 1, false, config_with("source.start=1", "source.every=2", NULL)), "0012");
    assert_string_equal(
        played("nine.y4m", 1, true, config_with("source.start=2", "source.every=3", NULL)), "258");
    assert_string_equal(played("nine.y4m", 1, true, config_with("source.start=0.24s", NULL)),
                        "678");
    CHECK(
        strstr(played("nine.y4m", 1, true, config_with("source.start=9", NULL)), "past the last"));
}

static const char *warnings;

static void note_warning(const char *message)
{
    warnings = text("%s%s\n", warnings, message);
}

static const char *listed(const char *name)
{
    ps_path_list inputs = {0};
    warnings = "";
    const char *names = ps_inputs_add(&inputs, name, note_warning, &problem) ? problem.message : "";
    for (int i = 0; i < inputs.count; i++)
        names = text("%s %s", names, inputs.paths[i]);
    ps_path_list_free(&inputs);
    return names;
}

TEST(patterns_are_in_natural_order_and_go_on_past_a_gap)
{
    const char *names[] = {"f100.png", "f009.png", "F10.png", "f7.png",
                           "f012.png", "g[1].png", "50%d.png"};
    for (int i = 0; i < PS_COUNT(names); i++)
        write_text(names[i], "");
    assert_string_equal(listed("[fF]*.png"), " f7.png f009.png F10.png f012.png f100.png");
    assert_string_equal(listed("f%03d.png"), " f7.png f009.png f012.png f100.png");
    CHECK(strstr(warnings, text("%d are missing", 1 + 2 + 87)));
    assert_string_equal(listed("g[1].png"), " g[1].png");
    assert_string_equal(listed("50%d.png"), " 50%d.png");
    assert_string_equal(listed("h*.png"), "no file matches h*.png");
}

static const char *sorted(const char *folder, const char *names)
{
    expect_status(
        0, text("mkdir %s && cd %s && for n in %s; do touch $n.png; done", folder, folder, names));
    CHECK(!chdir(folder));
    const char *order = listed("*");
    CHECK(!chdir(".."));
    return order;
}

TEST(times_are_fractions_and_counts_are_not)
{
    assert_string_equal(sorted("a", "17.15 17.1 17.05 17 9.5 17.2"),
                        " 9.5.png 17.png 17.05.png 17.1.png 17.15.png 17.2.png");
    assert_string_equal(sorted("b", "t0.5s t0.25s t0.125s"), " t0.125s.png t0.25s.png t0.5s.png");
    assert_string_equal(sorted("c", "1.10 1.9 1.11"), " 1.9.png 1.10.png 1.11.png");
    assert_string_equal(sorted("d", "2020.11.3 2020.2.14 2020.2.5"),
                        " 2020.2.5.png 2020.2.14.png 2020.11.3.png");
}

TEST(a_folder_is_read_to_its_depths_and_says_what_it_skips)
{
    expect_status(0, "mkdir -p d/trip/day d/scene/images && cd d && ln -s .. trip/up && touch "
                     "IMG_1.JPG IMG_1.MOV IMG_2.HEIC IMG_2.MOV IMG_1.AAE notes .thumb.jpg "
                     "trip/day/a.avif scene/database.db scene/images/IMG_1.jpg && mkfifo p1.png");
    assert_string_equal(listed("d"),
                        " d/IMG_1.JPG d/IMG_2.HEIC d/trip/day/a.avif d/IMG_1.MOV d/IMG_2.MOV");
    assert_string_equal(
        warnings, "d: 2 skipped as not named as a video or an image (IMG_1.AAE and others)\n"
                  "d: 1 skipped as hidden (.thumb.jpg)\n"
                  "d: 1 skipped as a COLMAP project (scene)\n"
                  "d: 1 skipped as a link to a folder that is read already (up)\n"
                  "d: 1 skipped as a pipe or a device, which is read only by name (p1.png)\n");
    assert_string_equal(listed("d/p*"), "no file matches d/p*");
    assert_string_equal(listed("d/p%d.png"), "no file matches d/p%d.png");
}

TEST(a_file_comes_before_a_protocol_and_a_password_is_not_shown)
{
    assert_int_equal(ps_input_kind_of("lavfi:x"), PS_INPUT_GRAPH);
    write_text("lavfi:x", "");
    assert_int_equal(ps_input_kind_of("lavfi:x"), PS_INPUT_FILE);
    char *name = ps_input_public_name("RTSP://me:p@ss@camera:554/a@b");
    assert_string_equal(name, "RTSP://me@camera:554/a@b");
    free(name);
}

TEST_MAIN(CASE(stills_form_one_clip_lanes_take_turns_and_frames_are_chosen_in_each),
          CASE(patterns_are_in_natural_order_and_go_on_past_a_gap),
          CASE(times_are_fractions_and_counts_are_not),
          CASE(a_folder_is_read_to_its_depths_and_says_what_it_skips),
          CASE(a_file_comes_before_a_protocol_and_a_password_is_not_shown))
