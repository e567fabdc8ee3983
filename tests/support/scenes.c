#include "tests/support/scenes.h"

#include <jansson.h>

#include "evaluation/patches/scene.h"
#include "tests/support/pictures.h"

enum { SHEET = 1024, PALETTE_AT = 54, PIXELS_AT = PALETTE_AT + 1024, DISTINCT_SHEETS = 16 };

static void put_header(uint8_t *file)
{
    const uint32_t fields[] = {
        PIXELS_AT + SHEET * SHEET, 0, PIXELS_AT, 40, SHEET, SHEET, 1 | 8 << 16};
    file[0] = 'B';
    file[1] = 'M';
    memcpy(file + 2, fields, sizeof fields);
    for (int grey = 0; grey < 256; grey++)
        memset(file + PALETTE_AT + 4 * grey, grey, 3);
}

static void draw_sheet(uint8_t *pixels, const ps_image *world, ps_random *random)
{
    ps_point centre = {0};
    for (int i = 0; i < PS_SHEET_PATCHES; i++) {
        const float *r = random_floats(6, 1, random);
        centre = i % 2 ? centre : (ps_point){WORLD / 2.f + 300 * r[0], WORLD / 2.f + 300 * r[1]};
        const view v = {centre, {32 + 4 * r[2], 32 + 4 * r[3]}, 1.5f + 0.2f * r[4], 0.2f * r[5]};
        const ps_image patch = render(world, &v, PS_SCENE_SIDE, PS_SCENE_SIDE);
        for (int y = 0; y < PS_SCENE_SIDE; y++) /* a BMP's rows run upward */
            memcpy(pixels + (SHEET - 1 - i / 16 * PS_SCENE_SIDE - y) * SHEET +
                       i % 16 * PS_SCENE_SIDE,
                   patch.pixels + y * PS_SCENE_SIDE, PS_SCENE_SIDE);
    }
}

static void save_lines(const char *path, ps_bytes *lines)
{
    OK(ps_bytes_status(lines, &problem));
    write_file(path, lines->data, lines->size);
    ps_bytes_free(lines);
}

void save_scene(const char *folder, int patches, int pairs, uint64_t seed)
{

    OK(ps_folder_make(folder, &problem));
    const ps_image world = dead_leaves(WORLD, WORLD, seed);
    ps_random random = {seed};
    uint8_t *file = scratch(PIXELS_AT + SHEET * SHEET, 1);
    put_header(file);
    for (int sheet = 0; sheet * PS_SHEET_PATCHES < patches; sheet++) {
        if (sheet < DISTINCT_SHEETS) /* a huge scene is for timing, and may repeat itself */
            draw_sheet(file + PIXELS_AT, &world, &random);
        write_file(text("%s/patches%04d.bmp", folder, sheet), file, PIXELS_AT + SHEET * SHEET);
    }
    ps_bytes lines = {0};
    for (int patch = 0; patch < patches; patch++)
        ps_bytes_printf(&lines, "%d 0\n", patch / 2);
    save_lines(text("%s/info.txt", folder), &lines);
    const int points = PS_MAX(patches / 2, 2);
    for (int i = 0; i < pairs; i++) {
        const int a = ps_random_below(&random, points),
                  b = i % 2 ? (a + 1 + ps_random_below(&random, points - 1)) % points : a;
        ps_bytes_printf(&lines, "%d %d 0 %d %d 0 0\n", 2 * a, a, 2 * b + 1, b);
    }
    save_lines(text("%s/m50_%d_%d_0.txt", folder, pairs, pairs), &lines);
}

double eval_figure(size_t index, const char *key)
{
    json_t *root = json_loads(read_file("out.txt", NULL), 0, NULL);
    const json_t *value =
        json_object_get(json_array_get(json_object_get(root, "results"), index), key);
    CHECK(json_is_number(value) || json_is_null(value));
    const double number = json_is_null(value) ? NAN : json_number_value(value);
    json_decref(root);
    return number;
}
