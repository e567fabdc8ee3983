/* Photographs as cameras, scanners and editors save them, made here by the vips command. */
#include "media/mask_image.h"
#include "media/reader.h"
#include "tests/support/pictures.h"
#include "tests/support/program.h"

#define MATCH "patchstream match --model fast --keypoints 100 --jsonl m.jsonl" UNDOUBLED

enum { WIDTH = 96, HEIGHT = 64 };

static ps_image save_plain(void)
{
    const ps_image picture = dead_leaves(WIDTH, HEIGHT, 1);
    save_pgm("plain.pgm", &picture);
    return picture;
}

/* Less their mean, if `shifted`. */
static void expect_like(const char *path, const ps_image *wanted, double tolerance, bool shifted)
{
    const ps_image got = load_image(path);
    const int area = wanted->width * wanted->height;
    if (got.width != wanted->width || got.height != wanted->height)
        fail_at(__FILE__, __LINE__, "%s is %dx%d", path, got.width, got.height);
    double shift = 0, sum = 0;
    for (int i = 0; shifted && i < area; i++)
        shift += (double)(got.pixels[i] - wanted->pixels[i]) / area;
    for (int i = 0; i < area; i++)
        sum += fabs(got.pixels[i] - wanted->pixels[i] - shift);
    check_range_at(__FILE__, __LINE__, path, sum / area, 0, tolerance);
}

TEST(every_layout_and_depth_gives_the_same_picture)
{
    const ps_image picture = save_plain();
    const struct {
        const char *name, *command;
        double tolerance;
    } forms[] = {
        {"tiled.tif", "copy plain.pgm tiled.tif[tile,tile-width=32,tile-height=32]", 0},
        {"jpeg.tif", "copy plain.pgm jpeg.tif[compression=jpeg,Q=98]", 2},
        {"adam7.png", "copy plain.pgm adam7.png[interlace]", 0},
        {"a.heic", "copy plain.pgm a.heic[Q=90]", 3},
        {"a.avif", "copy plain.pgm a.avif[Q=90,effort=0]", 3},
        {"float.tif", "cast plain.pgm float.tif float", 0.5},
        {"unit.tif", "linear plain.pgm unit.tif 0.00392 0", 0.5},
        {"10.tif", "linear plain.pgm x.v 4 0 && vips cast x.v 10.tif ushort", 0},
        {"12.tif", "linear plain.pgm x.v 16 0 && vips cast x.v 12.tif ushort", 0},
        {"heat.tif", "linear plain.pgm x.v 2 29000 && vips cast x.v heat.tif ushort", 0.5},
        {"a[1].png", "copy plain.pgm x.png && mv x.png 'a[1].png'", 0},
    };
    for (int i = 0; i < PS_COUNT(forms); i++) {
        expect_status(0, text("vips %s", forms[i].command));
        expect_like(forms[i].name, &picture, forms[i].tolerance, *forms[i].name == 'h');
    }
}

/* Its fine texture is all at full contrast already, and a narrow window would make it two tones. */
TEST(a_picture_that_is_not_crushed_loses_no_greys)
{
    const ps_image picture = save_plain();
    uint8_t *pixels = (uint8_t *)picture.pixels;
    ps_random random = {1};
    const uint8_t *noise = random_bytes(WIDTH * HEIGHT, &random);
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        pixels[i] = (uint8_t)(pixels[i] * 3 / 4 + noise[i] / 4);
    save_pgm("plain.pgm", &picture);
    expect_status(0, "vips linear plain.pgm x.v 256 0 && vips cast x.v deep.tif ushort");
    expect_like("deep.tif", &picture, 0, false);
}

/* The scene warms up, so a window chosen afresh at the fourth page would give other greys. */
TEST(a_series_is_taken_up_again_with_the_same_greys)
{
    const ps_image picture = save_plain();
    uint16_t *samples = scratch(5 * WIDTH * HEIGHT, sizeof *samples);
    for (int i = 0; i < 5 * WIDTH * HEIGHT; i++)
        samples[i] = (uint16_t)(9000 + 2 * picture.pixels[i % (WIDTH * HEIGHT)] +
                                9 * (i / (WIDTH * HEIGHT)));
    write_file("heat.raw", samples, sizeof *samples * 5 * WIDTH * HEIGHT);
    expect_status(0, "vips rawload heat.raw series.tif[page-height=64] 96 320 1 --format ushort");
    ps_reader *first, *second;
    ps_image wanted, got;
    OK(ps_reader_open(&first, "series.tif", NULL, &problem));
    OK(ps_reader_open(&second, "series.tif", NULL, &problem));
    for (int page = 0; page < 4; page++) {
        assert_int_equal(ps_reader_next(first, &problem), 1);
        OK(ps_reader_grey(first, &wanted, &problem));
    }
    assert_int_equal(ps_reader_return(second, ps_reader_tell(first).at, &problem), 1);
    assert_int_equal(ps_reader_next(second, &problem), 1);
    OK(ps_reader_grey(second, &got, &problem));
    assert_memory_equal(got.pixels, wanted.pixels, WIDTH);
    assert_int_equal(ps_reader_next(second, &problem), 1);
    assert_int_equal(ps_reader_tell(second).at.index, 4);
    assert_int_equal(ps_reader_next(second, &problem), 0);
    FAILS(ps_reader_return(second, (ps_reader_place){.index = 5}, &problem), "has changed");
    ps_reader_close(first);
    ps_reader_close(second);
}

/* A file of libvips's own format has a header, the pixels, and then its tags in XML. */
static void set_tags(const char *path, const char *fields)
{
    const char *tags = text(
        "<root xmlns='http://www.vips.ecs.soton.ac.uk/vips/8.14.1'><meta>%s</meta></root>", fields);
    const ps_span parts[] = {{read_file(path, NULL), 64 + WIDTH * HEIGHT}, {tags, strlen(tags)}};
    OK(ps_file_replace(path, parts, 2, &problem));
}

TEST(orientation_and_resolution_are_heeded)
{
    const ps_image picture = save_plain();
    expect_status(0, "vips rot plain.pgm side.v d270 && vips shrinkv plain.pgm low.v 2 && "
                     "ffmpeg -v error -i plain.pgm -vf scale=72:64,setsar=4/3 frame.png");
    set_tags("side.v", "<field type='gint' name='orientation'>6</field>");
    expect_status(0, "vips copy side.v side.jpg[Q=99]"); /* a PNG gets its tags only from EXIF */
    const char *endings[] = {"tif", "png", "webp"};
    for (int i = 0; i < PS_COUNT(endings); i++) {
        expect_status(0, text("vips copy side.jpg side.%s[Q=98]", endings[i]));
        expect_like(text("side.%s", endings[i]), &picture, 2, false);
    }
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "scan.jpg" : "scan.png";
        expect_status(0, text("vips copy low.v %s --xres 11.811 --yres 5.9055", name));
        expect_like(name, &picture, 10, false);
    }
    expect_like("frame.png", &picture, 8, false);
}

TEST(exif_gives_the_focal_length)
{
    save_plain();
    expect_status(0, "vips copy plain.pgm a.v");
    set_tags("a.v",
             "<field type='VipsRefString' name='exif-ifd0-Make'>Acme</field>"
             "<field type='VipsRefString' name='exif-ifd2-FocalLength'>49/2</field>"
             "<field type='VipsRefString' name='exif-ifd2-FocalPlaneXResolution'>254/2</field>");
    expect_status(0, "vips copy a.v a.jpg");
    ps_reader *reader;
    OK(ps_reader_open(&reader, "a.jpg", NULL, &problem));
    OK(ps_reader_next(reader, &problem));
    NEAR(ps_reader_provenance(reader).focal_length, 24.5 * 127 / 25.4, 1e-6);
    CHECK(ps_reader_provenance(reader).device);
    ps_reader_close(reader);
}

/* The mask is a PNG, so that a photograph is decoded both before the stages start and after. */
TEST(stills_of_any_format_match_and_damage_is_counted)
{
    const ps_image picture = dead_leaves(160, 120, 1);
    save_pgm("plain.pgm", &picture);
    expect_status(0, "mkdir set && vips copy plain.pgm set/1.avif[effort=0] && "
                     "vips copy plain.pgm set/2.heic && vips copy plain.pgm set/3.jpg && "
                     "vips copy plain.pgm a.gif && vips linear plain.pgm white.png 0 255 --uchar");
    expect_status(0, MATCH "set a.gif a.gif --mask white.png");
    json_t *frames = read_frames("m.jsonl");
    assert_int_equal(json_array_size(frames), 5);
    for (size_t i = 1; i < 5; i++)
        AT_LEAST((double)json_array_size(field(frames, i, "matches")), 15);
    json_decref(frames);
    assert_int_equal((int)end_figure("m.jsonl", "damaged"), 0);

    expect_status(0, "vips copy plain.pgm a.png && vips copy plain.pgm pages.webp[page-height=60]");
    const char *names[] = {"set/3.jpg", "a.png"};
    for (int i = 0; i < PS_COUNT(names); i++) {
        size_t size;
        const char *file = read_file(names[i], &size);
        write_file(text("cut%d", i), file, size * 6 / 10);
    }
    expect_status(0, MATCH "cut0 cut1 pages.webp");
    assert_int_equal((int)end_figure("m.jsonl", "damaged"), 2);
    CHECK(strstr(read_file("err.txt", NULL), "left out of 1 file, such as pages.webp"));
}

TEST(a_bad_input_far_down_the_list_harms_no_output)
{
    save_plain();
    write_text("m.jsonl", "kept");
    expect_status(0, "mkdir set && vips copy plain.pgm a.png && for n in $(seq 89); do "
                     "ln a.png set/$n.png; done && head -c 20 a.png >set/90.png");
    expect_refusal(1, "set/90.png", MATCH "set");
    expect_refusal(2, "--reference is given twice",
                   MATCH "a.png --reference set/1.png --reference set/2.png");
    assert_string_equal(read_file("m.jsonl", NULL), "kept");
    expect_refusal(0, "--jsonl was given more than once", MATCH "a.png --quiet --jsonl n.jsonl");
}

/* Each is four pixels of grey and alpha. PAM keeps libvips out of the child of a process that has
 * used it. */
TEST(a_mask_may_mark_by_transparency)
{
    const struct {
        uint8_t pixels[8];
        const char *used;
    } masks[] = {{{255, 255, 255, 0, 0, 0, 0, 255}, "1000"},
                 {{0, 255, 0, 0, 255, 0, 0, 255}, "0110"},
                 {{60, 255, 200, 255, 200, 0, 10, 255}, "1101"},
                 {{60, 255, 200, 255, 200, 255, 10, 255}, "0110"}};
    static const char header[] =
        "P7\nWIDTH 4\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n";
    for (int i = 0; i < PS_COUNT(masks); i++) {
        OK(ps_file_replace("mask.pam", (ps_span[]){{header, strlen(header)}, {masks[i].pixels, 8}},
                           2, &problem));
        ps_image image;
        OK(ps_mask_image_read(&image, "mask.pam", &problem));
        for (int x = 0; x < 4; x++)
            assert_int_equal(image.pixels[x] >= 128, masks[i].used[x] == '1');
        ps_mask_image_free(&image);
    }
}

TEST_MAIN(CASE(every_layout_and_depth_gives_the_same_picture),
          CASE(a_picture_that_is_not_crushed_loses_no_greys),
          CASE(a_series_is_taken_up_again_with_the_same_greys),
          CASE(orientation_and_resolution_are_heeded), CASE(exif_gives_the_focal_length),
          CASE(stills_of_any_format_match_and_damage_is_counted),
          CASE(a_bad_input_far_down_the_list_harms_no_output),
          CASE(a_mask_may_mark_by_transparency))
