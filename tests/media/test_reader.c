/* Inputs are made by ffmpeg, which is also the witness of what they hold. */
#include "media/playlist.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"

#define FFMPEG "ffmpeg -v error -y "

static double mean_difference(const ps_image *a, const ps_image *b)
{
    CHECK(a->width == b->width && a->height == b->height);
    double sum = 0;
    for (int i = 0; i < a->width * a->height; i++)
        sum += abs(a->pixels[i] - b->pixels[i]);
    return sum / (a->width * a->height);
}

TEST(every_format_and_range_gives_the_same_grey)
{
    const ps_image picture = dead_leaves(98, 66, 1);
    save_pgm("plain.pgm", &picture);
    const char *forms[][2] = {
        {"-pix_fmt rgb24", "rgb.png"},
        {"-pix_fmt gray16be", "deep.png"},
        {"-pix_fmt rgba", "alpha.png"},
        {"-q 1", "photo.jpg"},
        {"-pix_fmt yuv420p -qp 0", "limited.mp4"},
        {"-pix_fmt yuv444p10le -qp 0", "ten.mp4"},
        {"-vf scale=out_range=pc -color_range pc -pix_fmt yuv420p10le -c:v ffv1", "full.mkv"},
        {"-f image2 -update 1", "odd: 100%d 'é'.png"},
    };
    for (int i = 0; i < PS_COUNT(forms); i++) {
        expect_status(0, text(FFMPEG "-i plain.pgm %s \"file:%s\"", forms[i][0], forms[i][1]));
        const ps_image read = load_image(forms[i][1]);
        /* JPEG loses about 2; a range taken wrongly would be off by 9. */
        BETWEEN(mean_difference(&read, &picture), 0, strstr(forms[i][1], "jpg") ? 2.5 : 1);
    }
}

TEST(a_turned_video_comes_upright)
{
    save_clip("clip.y4m", 1, 1);
    expect_status(0, FFMPEG "-i clip.y4m -pix_fmt yuv420p clip.mp4");
    for (int degrees = 90; degrees < 360; degrees += 90) {
        expect_status(0, text(FFMPEG
                              "-i clip.mp4 -c copy -metadata:s:v rotate=%d turned.mp4 && " FFMPEG
                              "-i turned.mp4 -pix_fmt gray turned.pgm",
                              degrees));
        const ps_image ours = load_image("turned.mp4"), theirs = load_image("turned.pgm");
        assert_int_equal(ours.width, degrees == 180 ? CLIP_WIDTH : CLIP_HEIGHT);
        BETWEEN(mean_difference(&ours, &theirs), 0, 1);
    }
}

TEST(delayed_frames_come_out_and_time_starts_at_zero)
{
    save_clip("clip.y4m", 12, 1);
    const char *names[] = {"clip.mp4", "clip.ts", "clip.h264", "clip.mjpeg"};
    for (int i = 0; i < PS_COUNT(names); i++) {
        expect_status(0, text(FFMPEG "-i clip.y4m %s %s", i == 1 ? "-c:v libx264" : "", names[i]));
        ps_reader *reader;
        OK(ps_reader_open(&reader, names[i], NULL, &problem));
        for (int frame = 0; frame < 12; frame++) {
            assert_int_equal(ps_reader_next(reader, &problem), 1);
            NEAR(ps_reader_tell(reader).time, frame / 25.0, 1e-6);
        }
        assert_int_equal(ps_reader_next(reader, &problem), 0);
        ps_reader_close(reader);
    }
}

static const char *clips_played(const ps_path_list *inputs, int lanes)
{
    ps_playlist *playlist;
    ps_playlist_frame frame;
    OK(ps_playlist_open(&playlist, inputs, lanes, NULL, &problem));
    const char *order = "";
    while (ps_playlist_next(playlist, &frame, &problem) > 0)
        order = text("%s%d", order, (int)frame.clip);
    ps_playlist_close(playlist);
    return order;
}

TEST(stills_form_one_clip_and_lanes_take_turns)
{
    const ps_image picture = dead_leaves(20, 20, 1);
    OK(ps_folder_make("set", &problem));
    save_clip("set/1.y4m", 4, 1);
    save_pgm("set/2.pgm", &picture);
    save_pgm("set/3.PGM", &picture);
    save_clip("set/10.y4m", 2, 1);
    write_text("set/notes.txt", "not a picture");
    ps_path_list inputs = {0};
    OK(ps_inputs_add(&inputs, "set", &problem));
    assert_string_equal(clips_played(&inputs, 1), "00001122");
    assert_string_equal(clips_played(&inputs, 4), "01010202");
    ps_path_list_free(&inputs);
}

TEST_MAIN(CASE(every_format_and_range_gives_the_same_grey), CASE(a_turned_video_comes_upright),
          CASE(delayed_frames_come_out_and_time_starts_at_zero),
          CASE(stills_form_one_clip_and_lanes_take_turns))
