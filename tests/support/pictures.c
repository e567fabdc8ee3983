#include "tests/support/pictures.h"

#include "detectors/patches.h"
#include "learners/pairs/leaves.h"
#include "media/reader.h"

ps_point view_apply(const view *v, ps_point point)
{
    const float x = point.x - v->centre.x, y = point.y - v->centre.y;
    const float c = v->zoom * cosf(v->turn), s = v->zoom * sinf(v->turn);
    return (ps_point){v->to.x + c * x - s * y, v->to.y + s * x + c * y};
}

ps_point view_undo(const view *v, ps_point point)
{
    return view_apply(&(view){v->to, v->centre, 1 / v->zoom, -v->turn}, point);
}

ps_image dead_leaves(int width, int height, uint64_t seed)
{
    uint8_t *pixels = scratch((size_t)width, (size_t)height);
    ps_draw_dead_leaves(pixels, width, height, seed);
    return (ps_image){pixels, width, height, width};
}

ps_image render(const ps_image *scene, const view *v, int width, int height)
{
    uint8_t *pixels = scratch((size_t)width, (size_t)height);
    const float c = cosf(v->turn) / v->zoom, s = -sinf(v->turn) / v->zoom;
    for (int y = 0; y < height; y++) {
        const ps_point start = view_undo(v, (ps_point){0, (float)y});
        for (int x = 0; x < width; x++) {
            const float u = ps_clampf(start.x + c * (float)x, 0, (float)scene->width - 1.01f);
            const float w = ps_clampf(start.y + s * (float)x, 0, (float)scene->height - 1.01f);
            const uint8_t *p = scene->pixels + (int)w * scene->stride + (int)u,
                          *q = p + scene->stride;
            const float fx = u - (float)(int)u, fy = w - (float)(int)w;
            pixels[y * width + x] =
                (uint8_t)((1 - fy) * ((1 - fx) * (float)p[0] + fx * (float)p[1]) +
                          fy * ((1 - fx) * (float)q[0] + fx * (float)q[1]) + 0.5f);
        }
    }
    return (ps_image){pixels, width, height, width};
}

ps_image load_image(const char *path)
{
    ps_reader *reader;
    ps_image image;
    OK(ps_reader_open(&reader, path, NULL, &problem));
    OK(ps_reader_next(reader, &problem));
    OK(ps_reader_grey(reader, &image, &problem));
    uint8_t *pixels = scratch((size_t)image.width, (size_t)image.height);
    for (int y = 0; y < image.height; y++)
        memcpy(pixels + y * image.width, image.pixels + y * image.stride, (size_t)image.width);
    ps_reader_close(reader);
    return (ps_image){pixels, image.width, image.height, image.width};
}

static void write_and_free(const char *path, ps_bytes *file)
{
    OK(ps_bytes_status(file, &problem));
    write_file(path, file->data, file->size);
    ps_bytes_free(file);
}

void save_pgm(const char *path, const ps_image *image)
{
    ps_bytes file = {0};
    ps_bytes_printf(&file, "P5\n%d %d\n255\n", image->width, image->height);
    ps_bytes_append(&file, image->pixels, (size_t)image->width * image->height);
    write_and_free(path, &file);
}

view clip_view(int frame)
{
    const float t = (float)frame;
    return (view){{WORLD / 2.f + 130 * sinf(t / 45), WORLD / 2.f + 130 * sinf(t / 70)},
                  {CLIP_WIDTH / 2.f, CLIP_HEIGHT / 2.f},
                  1.1f + 0.25f * sinf(t / 20),
                  t / 80};
}

void save_clip(const char *path, int frames, uint64_t seed)
{
    const ps_image scene = dead_leaves(WORLD, WORLD, seed);
    ps_bytes file = {0};
    ps_bytes_printf(&file, "YUV4MPEG2 W%d H%d F25:1 Ip A1:1 Cmono\n", CLIP_WIDTH, CLIP_HEIGHT);
    for (int frame = 0; frame < frames; frame++) {
        const view v = clip_view(frame);
        ps_bytes_puts(&file, "FRAME\n");
        ps_bytes_append(&file, render(&scene, &v, CLIP_WIDTH, CLIP_HEIGHT).pixels,
                        (size_t)CLIP_WIDTH * CLIP_HEIGHT);
    }
    write_and_free(path, &file);
}

float *random_floats(size_t count, float reach, ps_random *random)
{
    float *values = scratch(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = ps_random_within(random, reach);
    return values;
}

int16_t *random_words(size_t count, int reach, ps_random *random)
{
    int16_t *words = scratch(count, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = (int16_t)(ps_random_below(random, 2 * reach + 1) - reach);
    return words;
}

uint8_t *random_bytes(size_t count, ps_random *random)
{
    uint8_t *bytes = scratch(count, 1);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)ps_random_bits(random);
    return bytes;
}

static ps_scale_space *space_of(const ps_image *picture, const ps_config *config)
{
    ps_scale_space *space;
    OK(ps_scale_space_create(&space, &config->detector, (ps_isa)config->cpu.isa, &problem));
    OK(ps_scale_space_build(space, picture, &problem));
    return space;
}

detection detect_in(const ps_image *picture, const ps_config *config)
{
    ps_scale_space *space = space_of(picture, config);
    ps_detector *detector;
    const ps_keypoint *keypoints;
    detection found;
    OK(ps_detector_create(&detector, &config->detector, &problem));
    OK(found.count = ps_detect(detector, space, &keypoints, &problem));
    found.keypoints = memcpy(scratch((size_t)found.count, sizeof *keypoints), keypoints,
                             found.count * sizeof *keypoints);
    ps_detector_destroy(detector);
    ps_scale_space_destroy(space);
    return found;
}

uint8_t *patches_of(const ps_image *picture, detection found, int side)
{
    ps_scale_space *space = space_of(picture, config_with(NULL));
    uint8_t *patches = scratch((size_t)found.count, (size_t)side * side);
    ps_cut_patches(space, found.keypoints, found.count, side, patches);
    ps_scale_space_destroy(space);
    return patches;
}
