/* Tells the plain parts of a picture, whose extrema are noise, from the textured ones.
 *
 * White noise of deviation n greys gives the difference of Gaussians at sigma a deviation of
 *
 *     0.082 n / sigma.
 *
 * Read backward, this turns the root mean square of a difference into an amplitude: the n that
 * would explain it. Noise is measured there, and not between neighbouring pixels, because JPEG and
 * H.264 remove its finest part and leave the part that makes extrema.
 *
 * The picture is cut into blocks of 32 pixels, not counting a doubling. Each has a fine amplitude,
 * at sigma 2, and a coarse one, at sigma 4, pooled over the quietest 2 x 2 blocks that include it.
 * The two are equal for white noise; for a scene, whose contrast is alike at all scales, the coarse
 * one is twice the fine. A block is plain if
 *
 *  - it is white: fine <= 12 and coarse <= 1.4 fine; or
 *  - it is no more than the blotches that compression makes of faint noise: fine <= 6 and
 *    coarse <= 9. In a dark picture real texture is that faint too, so the first limit falls with
 *    the exposure, but not under 1.5, nor under three times the quietest tenth of the blocks.
 *    If over a twentieth of them exceed that, there is a scene in view, and twice is enough.
 *
 * Blotches are small, so beyond sigma 4 their amplitude levels off, while a scene's goes on
 * doubling. A dark picture whose median amplitude at sigma 16 is over twice that at 4 is therefore
 * a dim scene. Its limits all fall with the exposure, as if it had been brightened.
 *
 * The exposure is the brightest grey of the well blurred picture over 128, and at most 1.
 *
 * In a plain block an extremum must reach 6 deviations. In a block next to one, which may be partly
 * plain, it must reach 4 of that neighbour's. The caller's threshold for plain parts holds in plain
 * blocks and where most neighbours are plain. One picture cannot tell faint white texture from
 * noise, so that is rejected too. */
#include "detectors/noise.h"

#include <string.h>

#include "detectors/blur.h"

enum { BLOCK = 32, ROW_SPACING = 4, MEASURED_LEVEL = 1, MAJORITY = 5 };

#define WHITE_GAIN 0.082f
#define MAX_WHITE 12.f
#define MAX_WHITE_RATIO 1.4f
#define MAX_BLOTCHES 6.f
#define MIN_BLOTCHES 1.5f
#define MAX_COARSE_BLOTCHES 9.f
#define WALL_RATIO 3.f
#define SCENE_RATIO 2.f
#define DIM_EXPOSURE 0.5f /* above this, the limit on blotches falls with the exposure anyway */
#define DIM_SCENE_RATIO 2.f
#define MEDIAN_DEVIATION 0.6745f /* the median size of a normal variable */
#define FULL_EXPOSURE 128.f
#define PLAIN_DEVIATIONS 6.f
#define BORDER_DEVIATIONS 4.f

typedef struct {
    float fine, coarse;
} amplitudes;

struct ps_noise_block {
    amplitudes squared;
    amplitudes least; /* response times sigma, in greys and pixels of the measured octave */
    int plain_votes;  /* one from each plain neighbour, and a majority from itself */
};

/* The last block of a row or column takes the remainder. */
static int block_end(int index, int count, int size, int side)
{
    return index + 1 < count ? (index + 1) * size : side;
}

/* Differences are cut off at 4 greys, far above any noise, so that the sum stays in 32 bits. */
static int32_t sum_of_squares(const int16_t *a, const int16_t *b, int count)
{
    enum { LIMIT = 4 * PS_FINE_GREY_UNIT };
    int32_t sum = 0;
    for (int x = 0; x < count; x++) {
        int16_t difference = (int16_t)(a[x] - b[x]);
        difference = (int16_t)PS_MIN(difference, LIMIT);
        difference = (int16_t)PS_MAX(difference, -LIMIT);
        sum += difference * difference;
    }
    return sum;
}

/* Sets the squared fine amplitudes, or the coarse ones, which come from the next octave. Most of a
 * photograph is too strong to be plain even when pooled, and is measured only until that shows. */
static void measure_blocks(ps_noise_map *map, const ps_scale_space *space, bool coarse)
{
    const ps_plane lower = ps_scale_space_fine_level(space, map->octave + coarse, MEASURED_LEVEL);
    const ps_plane upper =
        ps_scale_space_fine_level(space, map->octave + coarse, MEASURED_LEVEL + 1);
    const int size = BLOCK >> coarse;
    const float unit =
        ps_level_sigma(MEASURED_LEVEL) * (coarse ? 2.f : 1.f) / (WHITE_GAIN * PS_FINE_GREY_UNIT);
    const float never_plain = 4 * MAX_WHITE * MAX_WHITE;
    for (int row = 0; row < map->rows; row++) {
        const int top = row * size + ROW_SPACING / 2;
        const int bottom = block_end(row, map->rows, size, lower.height);
        const int sampled_rows = (bottom - top + ROW_SPACING - 1) / ROW_SPACING;
        for (int column = 0; column < map->columns; column++) {
            const int left = column * size;
            const int width = block_end(column, map->columns, size, lower.width) - left;
            const float weight = unit * unit / (float)(sampled_rows * width);
            amplitudes *squared = &map->blocks[row * map->columns + column].squared;
            float *mean = coarse ? &squared->coarse : &squared->fine;
            for (int y = top; y < bottom && squared->fine <= never_plain; y += ROW_SPACING)
                *mean +=
                    weight * (float)sum_of_squares(upper.pixels + y * upper.stride + left,
                                                   lower.pixels + y * lower.stride + left, width);
        }
    }
}

/* A blurred level, so that a few hot pixels do not make a dark picture bright. */
static float exposure_of(const ps_scale_space *space, int measured_octave)
{
    const int octave = PS_MIN(measured_octave + 2, ps_scale_space_layout(space).octaves - 1);
    const ps_plane plane = ps_scale_space_level(space, octave, 0);
    int brightest = -PS_PLANE_REACH;
    for (int y = 0; y < plane.height; y += 4)
        for (int x = 0; x < plane.width; x += 4)
            brightest = PS_MAX(brightest, plane.pixels[y * plane.stride + x]);
    return fminf((float)(brightest + PS_PLANE_REACH) / (PS_GREY_UNIT * FULL_EXPOSURE), 1);
}

static ps_noise_block *block_at(const ps_noise_map *map, int column, int row)
{
    return &map->blocks[ps_clamp(row, 0, map->rows - 1) * map->columns +
                        ps_clamp(column, 0, map->columns - 1)];
}

static amplitudes pool_quietest(const ps_noise_map *map, int column, int row)
{
    amplitudes best = {HUGE_VALF, 0};
    for (int top = PS_MAX(row - 1, 0); top <= PS_MIN(row, PS_MAX(map->rows - 2, 0)); top++)
        for (int left = PS_MAX(column - 1, 0); left <= PS_MIN(column, PS_MAX(map->columns - 2, 0));
             left++) {
            const ps_noise_block *a = block_at(map, left, top), *b = block_at(map, left, top + 1);
            const int next = map->columns > 1;
            const amplitudes sum = {a->squared.fine + a[next].squared.fine + b->squared.fine +
                                        b[next].squared.fine,
                                    a->squared.coarse + a[next].squared.coarse + b->squared.coarse +
                                        b[next].squared.coarse};
            if (sum.fine < best.fine)
                best = sum;
        }
    return (amplitudes){sqrtf(best.fine / 4), sqrtf(best.coarse / 4)};
}

/* The median amplitude of a difference of Gaussians, or 0 if the picture has no such octave. */
static float median_amplitude(const ps_scale_space *space, int measured_octave, int above)
{
    enum { SIDE = 24 };
    const int octave = measured_octave + above;
    if (octave >= ps_scale_space_layout(space).octaves)
        return 0;
    const ps_plane lower = ps_scale_space_fine_level(space, octave, MEASURED_LEVEL),
                   upper = ps_scale_space_fine_level(space, octave, MEASURED_LEVEL + 1);
    float differences[SIDE * SIDE];
    for (int k = 0; k < SIDE * SIDE; k++) {
        const int x = (2 * (k % SIDE) + 1) * lower.width / (2 * SIDE),
                  y = (2 * (k / SIDE) + 1) * lower.height / (2 * SIDE);
        differences[k] = fabsf((float)(int16_t)(upper.pixels[y * upper.stride + x] -
                                                lower.pixels[y * lower.stride + x]));
    }
    return ps_median(differences, SIDE * SIDE) * ps_level_sigma(MEASURED_LEVEL) *
           (float)(1 << above) / (MEDIAN_DEVIATION * WHITE_GAIN * PS_FINE_GREY_UNIT);
}

static float blotch_limit(const ps_noise_map *map)
{
    if (map->is_dim_scene)
        return MAX_BLOTCHES * map->exposure;
    enum { BINS = 50 };
    const float bin_width = MAX_BLOTCHES / SCENE_RATIO / BINS;
    const int count = map->columns * map->rows;
    int histogram[BINS + 1] = {0}, bin = 0;
    for (int i = 0; i < count; i++)
        histogram[(int)fminf(sqrtf(map->blocks[i].squared.fine) / bin_width, BINS)]++;
    for (int quieter = histogram[0]; 10 * quieter < count;)
        quieter += histogram[++bin];
    const float quiet = bin_width * (float)bin;
    int busy = 0;
    for (int i = 0; i < count; i++)
        busy += sqrtf(map->blocks[i].squared.fine) > WALL_RATIO * quiet;
    const float limit = (20 * busy > count ? SCENE_RATIO : WALL_RATIO) * quiet;
    return fmaxf(ps_clampf(limit, MIN_BLOTCHES, MAX_BLOTCHES), MAX_BLOTCHES * map->exposure);
}

static void raise_least(ps_noise_block *block, amplitudes noise, float deviations)
{
    block->least.fine = PS_MAX(block->least.fine, deviations * WHITE_GAIN * noise.fine);
    block->least.coarse = PS_MAX(block->least.coarse, deviations * WHITE_GAIN * noise.coarse);
}

static void classify_blocks(ps_noise_map *map)
{
    const float blotches = blotch_limit(map);
    for (int row = 0; row < map->rows; row++)
        for (int column = 0; column < map->columns; column++) {
            const amplitudes noise = pool_quietest(map, column, row);
            const bool white =
                noise.fine <= MAX_WHITE && noise.coarse <= MAX_WHITE_RATIO * noise.fine;
            if (!white && (noise.fine > blotches || noise.coarse > MAX_COARSE_BLOTCHES))
                continue;
            ps_noise_block *block = block_at(map, column, row);
            block->plain_votes += MAJORITY;
            raise_least(block, noise, PLAIN_DEVIATIONS);
            for (int i = 0; i < 9; i++) {
                ps_noise_block *near = block_at(map, column + i % 3 - 1, row + i / 3 - 1);
                near->plain_votes++;
                raise_least(near, noise, BORDER_DEVIATIONS);
            }
        }
}

int ps_noise_measure(ps_noise_map *map, const ps_scale_space *space, ps_error *error)
{
    const ps_scale_layout layout = ps_scale_space_layout(space);
    map->octave = layout.step < 1;
    map->exposure = 1;
    map->columns = map->rows = 0;
    if (layout.octaves < map->octave + 2) /* too small to measure */
        return PS_OK;
    const ps_plane plane = ps_scale_space_level(space, map->octave, 0);
    const int columns = (plane.width + BLOCK / 2) / BLOCK,
              rows = (plane.height + BLOCK / 2) / BLOCK;
    const size_t count = (size_t)columns * (size_t)rows;
    PS_GROW(map->blocks, map->capacity, count, error);
    memset(map->blocks, 0, count * sizeof *map->blocks);
    map->columns = columns;
    map->rows = rows;
    map->exposure = exposure_of(space, map->octave);
    map->is_dim_scene = map->exposure < DIM_EXPOSURE &&
                        median_amplitude(space, map->octave, 3) >
                            DIM_SCENE_RATIO * median_amplitude(space, map->octave, 1);
    measure_blocks(map, space, false);
    measure_blocks(map, space, true);
    classify_blocks(map);
    return PS_OK;
}

void ps_noise_reject(const ps_noise_map *map, float plain_threshold, ps_extrema *extrema)
{
    if (!map->columns)
        return;
    const float midway = sqrtf(2) * ps_level_sigma(MEASURED_LEVEL);
    const float unit = map->octave ? 0.5f : 1;
    plain_threshold *= map->is_dim_scene ? map->exposure : 1;
    size_t kept = 0;
    for (size_t i = 0; i < extrema->count; i++) {
        const ps_extremum *e = &extrema->items[i];
        const float step = unit * (float)(1 << e->octave), sigma = step * e->sigma;
        const ps_noise_block *block =
            block_at(map, (int)(step * e->x) / BLOCK, (int)(step * e->y) / BLOCK);
        const float least = sigma < midway ? block->least.fine : block->least.coarse;
        if (255 * e->response * sigma >= least &&
            (block->plain_votes < MAJORITY || e->response >= plain_threshold))
            extrema->items[kept++] = *e;
    }
    extrema->count = kept;
}
