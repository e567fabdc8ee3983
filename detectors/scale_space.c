/* Gaussian scale space (Lowe, 2004), laid out as VLFeat lays it out.
 *
 * Level l of octave o is the picture blurred to sigma = 1.6 2^(l/3) pixels of that octave, for
 * l = 0..5, and sampled at every 2^o-th pixel. The picture is taken to come with a blur of 0.5.
 * Blurs add in squares, so each level is made from the one before with
 *
 *     sqrt(sigma(l)^2 - sigma(l-1)^2),
 *
 * a kernel cut at 4 sigma, and the border continued outward. Level 3, with every other pixel
 * dropped, is level 0 of the next octave. Octave 0 also keeps the picture itself and a level at
 * sigma 1.1, because the patches of small keypoints need less blur than 1.6.
 *
 * A small picture is first doubled by linear interpolation, which keeps pixel 0 in place. A
 * large one is first reduced by averaging k x k blocks, which puts pixel 0 at (k - 1) / 2. */
#include "detectors/scale_space.h"

#include <string.h>

#include "detectors/blur.h"

enum { MIN_SIDE = 12, EXTRA_LEVELS = -PS_LEVEL_PICTURE };

struct ps_scale_space {
    ps_detector_config config;
    ps_detector_kernels kernels;
    ps_scale_layout layout;
    int picture_width, picture_height;
    ps_plane planes[EXTRA_LEVELS + PS_MAX_OCTAVES * PS_LEVELS];
    float *memory; /* all planes, then the blur's scratch */
    size_t floats, capacity;
};

static int working_side(int side, float step)
{
    return step < 1 ? 2 * side : side / (int)step;
}

ps_scale_layout ps_scale_layout_for(const ps_detector_config *config, int width, int height)
{
    ps_scale_layout layout = {.step = 1};
    const float pixels = (float)width * (float)height;
    if (pixels < (float)config->double_below)
        layout.step = 0.5f;
    else
        while (pixels > (float)config->reduce_above * layout.step * layout.step)
            layout.step *= 2;
    layout.origin = layout.step < 1 ? 0 : (layout.step - 1) / 2;
    const int side = working_side(PS_MIN(width, height), layout.step);
    while (layout.octaves < PS_MAX_OCTAVES && side >> layout.octaves >= MIN_SIDE)
        layout.octaves++;
    return layout;
}

int ps_scale_space_create(ps_scale_space **out, const ps_detector_config *config, ps_isa isa,
                          ps_error *error)
{
    ps_scale_space *space = ps_alloc(1, sizeof *space);
    if (!space)
        return PS_NO_MEMORY(error);
    space->config = *config;
    ps_detector_kernels_init(&space->kernels, isa);
    *out = space;
    return PS_OK;
}

void ps_scale_space_destroy(ps_scale_space *space)
{
    if (space)
        free(space->memory);
    free(space);
}

/* One row more than the height, for bilinear reads at the last row. */
static size_t plane_floats(const ps_plane *plane)
{
    return (size_t)plane->stride * ((size_t)plane->height + 1);
}

static int resize(ps_scale_space *space, int width, int height, ps_error *error)
{
    if (width < 1 || height < 1 || width > PS_MAX_SIDE || height > PS_MAX_SIDE ||
        width * height > PS_MAX_PIXELS)
        return PS_FAIL(error, "a picture of %dx%d is outside the limits", width, height);
    if (width == space->picture_width && height == space->picture_height)
        return PS_OK;
    space->picture_width = space->layout.octaves = 0;
    space->floats = 0;
    const ps_scale_layout layout = ps_scale_layout_for(&space->config, width, height);
    const int count = EXTRA_LEVELS + layout.octaves * PS_LEVELS;
    size_t floats = 0;
    for (int i = 0; i < count; i++) {
        const int octave = PS_MAX(i - EXTRA_LEVELS, 0) / PS_LEVELS;
        ps_plane *plane = &space->planes[i];
        plane->width = working_side(width, layout.step) >> octave;
        plane->height = working_side(height, layout.step) >> octave;
        /* An odd number of cache lines, so that the rows of a blur fall in different sets. */
        plane->stride = ps_round_up(plane->width + PS_ROW_SLACK, 16) | 16;
        floats += plane_floats(plane);
    }
    const size_t needed = floats + (size_t)PS_BLUR_SCRATCH(space->planes[0].width);
    if (needed > space->capacity) {
        free(space->memory);
        space->memory = ps_alloc(needed, sizeof(float));
        space->capacity = space->memory ? needed : 0;
    }
    if (!space->memory)
        return PS_NO_MEMORY(error);
    for (int i = 0; i < count; i++) {
        space->planes[i].pixels = space->memory + space->floats;
        space->floats += plane_floats(&space->planes[i]);
    }
    space->layout = layout;
    space->picture_width = width;
    space->picture_height = height;
    return PS_OK;
}

static void load_doubled(const ps_plane *to, const ps_image *picture)
{
    for (int y = 0; y < to->height; y++) {
        const uint8_t *upper = picture->pixels + y / 2 * picture->stride;
        const uint8_t *lower =
            picture->pixels + PS_MIN((y + 1) / 2, picture->height - 1) * picture->stride;
        float *restrict row = to->pixels + y * to->stride;
        const int last = picture->width - 1;
        for (int x = 0; x < last; x++) {
            row[2 * x] = 0.5f * (float)(upper[x] + lower[x]);
            row[2 * x + 1] = 0.25f * (float)(upper[x] + lower[x] + upper[x + 1] + lower[x + 1]);
        }
        row[2 * last] = row[2 * last + 1] = 0.5f * (float)(upper[last] + lower[last]);
    }
}

static inline void load_reduced(const ps_plane *to, const ps_image *picture, int factor)
{
    const float share = 1 / (float)(factor * factor);
    const int width = to->width;
    for (int y = 0; y < to->height; y++) {
        float *restrict row = to->pixels + y * to->stride;
        const uint8_t *from = picture->pixels + y * factor * picture->stride;
        for (int x = 0; x < width; x++) {
            int sum = 0;
            for (int dy = 0; dy < factor; dy++)
                for (int dx = 0; dx < factor; dx++)
                    sum += from[dy * picture->stride + x * factor + dx];
            row[x] = share * (float)sum;
        }
    }
}

static void blur_to(ps_scale_space *space, const ps_plane *to, int level, const ps_plane *from,
                    float sigma)
{
    const float wanted = ps_level_sigma(level), added = sqrtf(wanted * wanted - sigma * sigma);
    ps_blur_plane(&space->kernels, to, from, added, (int)ceilf(4 * added),
                  space->memory + space->floats);
}

static void decimate(const ps_plane *to, const ps_plane *from)
{
    for (int y = 0; y < to->height; y++) {
        float *restrict row = to->pixels + y * to->stride;
        const float *source = from->pixels + 2 * y * from->stride;
        for (int x = 0; x < to->width; x++)
            row[x] = source[2 * x];
    }
}

int ps_scale_space_build(ps_scale_space *space, const ps_image *picture, ps_error *error)
{
    PS_TRY(resize(space, picture->width, picture->height, error));
    if (!space->layout.octaves)
        return PS_OK;
    const float step = space->layout.step;
    if (step < 1)
        load_doubled(space->planes, picture);
    else if (step == 1) /* a constant factor lets the usual case vectorise */
        load_reduced(space->planes, picture, 1);
    else
        load_reduced(space->planes, picture, (int)step);

    const float native = ps_level_sigma(PS_LEVEL_PICTURE) / fminf(step, 1);
    for (int level = PS_LEVEL_SOFTENED; level <= 0; level++)
        blur_to(space, &space->planes[EXTRA_LEVELS + level], level, space->planes, native);
    for (int i = 1; i < space->layout.octaves * PS_LEVELS; i++) {
        const ps_plane *plane = &space->planes[EXTRA_LEVELS + i];
        const int level = i % PS_LEVELS;
        if (level)
            blur_to(space, plane, level, plane - 1, ps_level_sigma(level - 1));
        else
            decimate(plane, plane - PS_LEVELS + PS_LEVELS_PER_OCTAVE);
    }
    return PS_OK;
}

const void *ps_scale_space_export(const ps_scale_space *space, size_t *size)
{
    *size = space->floats * sizeof(float);
    return space->memory;
}

int ps_scale_space_import(ps_scale_space *space, int width, int height, const void *data,
                          size_t size, ps_error *error)
{
    PS_TRY(resize(space, width, height, error));
    if (size != space->floats * sizeof(float))
        return PS_FAIL(error, "the scale space does not fit a picture of %dx%d", width, height);
    memcpy(space->memory, data, size);
    return PS_OK;
}

ps_scale_layout ps_scale_space_layout(const ps_scale_space *space)
{
    return space->layout;
}

const ps_detector_kernels *ps_scale_space_kernels(const ps_scale_space *space)
{
    return &space->kernels;
}

ps_plane ps_scale_space_level(const ps_scale_space *space, int octave, int level)
{
    return space->planes[EXTRA_LEVELS + octave * PS_LEVELS + level];
}

float ps_level_sigma(int level)
{
    if (level < 0)
        return level == PS_LEVEL_PICTURE ? 0.5f : 1.1f;
    return PS_BASE_SIGMA * exp2f((float)level / PS_LEVELS_PER_OCTAVE);
}
