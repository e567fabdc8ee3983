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
 * large one is first reduced by averaging k x k blocks, which puts pixel 0 at (k - 1) / 2.
 *
 * Levels are 16-bit. That is too coarse for their differences, in which one faint keypoint in six
 * would come or go, so each has a fine twin, taken before the last rounding. An octave is made in
 * bands of rows, each level as far as the one before allows, so that a band is still in cache when
 * it is read. */
#include "detectors/scale_space.h"

#include <string.h>

#include "detectors/blur.h"

enum { MIN_SIDE = 12, BAND = 32, EXTRA_LEVELS = -PS_LEVEL_PICTURE };

#define KERNEL_SIGMAS 4.f

struct ps_scale_space {
    ps_detector_config config;
    ps_detector_kernels kernels;
    ps_scale_layout layout;
    int picture_width, picture_height;
    ps_plane planes[EXTRA_LEVELS + PS_MAX_OCTAVES * PS_LEVELS];
    int16_t *memory; /* all planes, their fine twins, then the blur's scratch */
    size_t words, capacity;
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
static size_t plane_words(const ps_plane *plane)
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
    space->words = 0;
    const ps_scale_layout layout = ps_scale_layout_for(&space->config, width, height);
    const int count = EXTRA_LEVELS + layout.octaves * PS_LEVELS;
    size_t words = 0;
    for (int i = 0; i < count; i++) {
        const int octave = PS_MAX(i - EXTRA_LEVELS, 0) / PS_LEVELS;
        ps_plane *plane = &space->planes[i];
        plane->width = working_side(width, layout.step) >> octave;
        plane->height = working_side(height, layout.step) >> octave;
        /* An odd number of cache lines, so that the rows of a blur fall in different sets. */
        plane->stride = ps_round_up(plane->width + PS_ROW_SLACK, 32) | 32;
        words += plane_words(plane);
    }
    const size_t needed = 2 * words + (size_t)PS_BLUR_SCRATCH(space->planes[0].width);
    if (needed > space->capacity) {
        free(space->memory);
        space->memory = ps_alloc(needed, sizeof(int16_t));
        space->capacity = space->memory ? needed : 0;
    }
    if (!space->memory)
        return PS_NO_MEMORY(error);
    for (int i = 0; i < count; i++) {
        space->planes[i].pixels = space->memory + space->words;
        space->words += plane_words(&space->planes[i]);
    }
    space->layout = layout;
    space->picture_width = width;
    space->picture_height = height;
    return PS_OK;
}

static void load_doubled(int16_t *restrict row, const ps_image *picture, int y)
{
    const uint8_t *upper = picture->pixels + y / 2 * picture->stride;
    const uint8_t *lower =
        picture->pixels + PS_MIN((y + 1) / 2, picture->height - 1) * picture->stride;
    const int last = picture->width - 1;
    for (int x = 0; x < last; x++) {
        row[2 * x] = (int16_t)(PS_GREY_UNIT / 2 * (upper[x] + lower[x]) - PS_PLANE_REACH);
        row[2 * x + 1] =
            (int16_t)(PS_GREY_UNIT / 4 * (upper[x] + lower[x] + upper[x + 1] + lower[x + 1]) -
                      PS_PLANE_REACH);
    }
    row[2 * last] = row[2 * last + 1] =
        (int16_t)(PS_GREY_UNIT / 2 * (upper[last] + lower[last]) - PS_PLANE_REACH);
}

static inline void load_reduced(int16_t *restrict row, int width, const ps_image *picture, int y,
                                int factor)
{
    const uint8_t *from = picture->pixels + y * factor * picture->stride;
    for (int x = 0; x < width; x++) {
        int sum = 0;
        for (int dy = 0; dy < factor; dy++)
            for (int dx = 0; dx < factor; dx++)
                sum += from[dy * picture->stride + x * factor + dx];
        row[x] = (int16_t)(PS_GREY_UNIT * sum / (factor * factor) - PS_PLANE_REACH);
    }
}

static void load_row(const ps_plane *to, const ps_image *picture, float step, int y)
{
    int16_t *row = to->pixels + y * to->stride;
    if (step < 1)
        load_doubled(row, picture, y);
    else if (step == 1) /* constant factors let the usual cases vectorise */
        load_reduced(row, to->width, picture, y, 1);
    else if (step == 2)
        load_reduced(row, to->width, picture, y, 2);
    else
        load_reduced(row, to->width, picture, y, (int)step);
}

static void decimate_row(const ps_plane *to, const ps_plane *from, int y, size_t twin)
{
    int16_t *restrict row = to->pixels + y * to->stride;
    const int16_t *source = from->pixels + 2 * y * from->stride;
    for (int x = 0, width = to->width; x < width; x++)
        row[x] = source[2 * x];
    for (int x = 0, width = to->width; x < width; x++)
        row[twin + x] = source[twin + 2 * x];
}

/* A level in the making. */
typedef struct {
    const ps_plane *to, *from;
    const int *available; /* rows of `from` */
    int done;
    ps_blur blur;
} level_job;

static void build_octave(ps_scale_space *space, const ps_image *picture, int octave)
{
    const ps_plane *levels = space->planes + EXTRA_LEVELS + octave * PS_LEVELS;
    const int base = octave ? 0 : PS_LEVEL_PICTURE, height = levels->height;
    level_job storage[EXTRA_LEVELS + PS_LEVELS] = {0}, *jobs = storage + EXTRA_LEVELS;
    for (int level = base + 1; level < PS_LEVELS; level++) {
        const int source = level > 0 ? level - 1 : PS_LEVEL_PICTURE;
        const float has = ps_level_sigma(source) / (level > 0 ? 1 : fminf(space->layout.step, 1));
        const float wanted = ps_level_sigma(level), added = sqrtf(wanted * wanted - has * has);
        jobs[level] = (level_job){levels + level, levels + source, &jobs[source].done, 0,
                                  ps_blur_make(added, (int)lrintf(KERNEL_SIGMAS * added))};
    }
    while (jobs[base].done < height) {
        for (const int end = PS_MIN(jobs[base].done + BAND, height); jobs[base].done < end;)
            if (octave)
                decimate_row(levels, levels - PS_LEVELS + PS_LEVELS_PER_OCTAVE, jobs[base].done++,
                             space->words);
            else
                load_row(levels + base, picture, space->layout.step, jobs[base].done++);
        for (level_job *job = jobs + base + 1; job < jobs + PS_LEVELS; job++) {
            const int end = *job->available - (*job->available < height ? job->blur.radius : 0);
            ps_blur_rows(&space->kernels, &job->blur, job->to,
                         job < jobs ? NULL : job->to->pixels + space->words, job->from, job->done,
                         end, space->memory + 2 * space->words);
            job->done = PS_MAX(job->done, end);
        }
    }
}

int ps_scale_space_build(ps_scale_space *space, const ps_image *picture, ps_error *error)
{
    PS_TRY(resize(space, picture->width, picture->height, error));
    for (int octave = 0; octave < space->layout.octaves; octave++)
        build_octave(space, picture, octave);
    return PS_OK;
}

const void *ps_scale_space_export(const ps_scale_space *space, size_t *size)
{
    *size = space->words * sizeof(int16_t);
    return space->memory;
}

int ps_scale_space_import(ps_scale_space *space, int width, int height, const void *data,
                          size_t size, ps_error *error)
{
    PS_TRY(resize(space, width, height, error));
    if (size != space->words * sizeof(int16_t))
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

ps_plane ps_scale_space_fine_level(const ps_scale_space *space, int octave, int level)
{
    ps_plane plane = ps_scale_space_level(space, octave, level);
    plane.pixels += space->words;
    return plane;
}

float ps_level_sigma(int level)
{
    if (level < 0)
        return level == PS_LEVEL_PICTURE ? 0.5f : 1.1f;
    return PS_BASE_SIGMA * exp2f((float)level / PS_LEVELS_PER_OCTAVE);
}
