/* Chooses the best N of a back end's extrema, spread over the picture.
 *
 * The picture is divided into about 64 square cells. An extremum's strength is its response
 * times sigma^scale_preference, and if k stronger ones share its cell, its merit is
 *
 *     strength / (1 + k / quota)^spread,        quota = N / cells.
 *
 * So a crowded cell gives way gradually, and an empty sky is not filled with noise as it would
 * be under a fixed count for each cell. Extrema are taken in order of merit, each with its
 * orientations, until there are N keypoints.
 *
 * With a learned ranking (ranking.c) and more extrema than places, the strongest three for each
 * place are scored, and their strengths are multiplied by exp(detector.ranking score).
 *
 * With `fill`, extrema that noise explains are dropped (noise.c), and the peak threshold is
 * multiplied by the picture's exposure. Places that are still empty go to two more searches,
 * which go down to half of that threshold:
 *
 *  1. the octave below the first (fine_octave.c), unless the picture is doubled already;
 *  2. the usual octaves again.
 *
 * No threshold falls under an eighth of the peak threshold, where rounding to bytes makes extrema.
 * A later search never displaces an earlier one's keypoints, or a picture just short of N would
 * share few with one that just reaches it. Filling doubles no picture, whatever its size and N: it
 * takes at most these two searches, and 8 bytes for each pixel of octave 0. */
#include "detectors/detector.h"

#include <string.h>

#include "core/sort.h"
#include "detectors/fine_octave.h"
#include "detectors/noise.h"
#include "detectors/orientation.h"

enum { CELLS = 64, MAX_CELLS_ACROSS = 32, SHORTLIST = 3 };

#define LEAST_THRESHOLD_SHARE 0.125f
/* Compression leaves specks on plain surfaces that reach this many peak thresholds. */
#define SPECK_THRESHOLDS 4.f

struct ps_detector {
    ps_detector_config config;
    const ps_mask *mask;
    const ps_ranking_net *ranking;
    const ps_gaps *gaps;
    ps_ring_table rings;
    ps_orienter orienter;
    ps_noise_map noise;
    ps_fine_octave fine_octave;
    ps_extrema extrema; /* of one search */
    ps_ranked *order;   /* twice the extrema: the second half is the sort's scratch */
    size_t order_capacity;
    float stronger[MAX_CELLS_ACROSS][MAX_CELLS_ACROSS]; /* k, over all searches of a picture */
    ps_keypoint *keypoints;
    int count, wanted;
};

int ps_detector_create(ps_detector **out, const ps_detector_config *config, ps_error *error)
{
    ps_detector *detector = ps_alloc(1, sizeof *detector);
    if (!detector ||
        !(detector->keypoints = ps_alloc((size_t)config->keypoints, sizeof(ps_keypoint)))) {
        free(detector);
        return PS_NO_MEMORY(error);
    }
    detector->config = *config;
    ps_orienter_init(&detector->orienter);
    ps_ring_table_init(&detector->rings);
    *out = detector;
    return PS_OK;
}

void ps_detector_destroy(ps_detector *detector)
{
    if (!detector)
        return;
    free(detector->noise.blocks);
    free(detector->fine_octave.words);
    free(detector->extrema.items);
    free(detector->order);
    free(detector->keypoints);
    free(detector);
}

void ps_detector_mask(ps_detector *detector, const ps_mask *mask)
{
    detector->mask = mask;
}

void ps_detector_rank(ps_detector *detector, const ps_ranking_net *ranking)
{
    detector->ranking =
        detector->config.ranking > 0 && ps_ranking_is_trained(ranking) ? ranking : NULL;
}

void ps_detector_fill_gaps(ps_detector *detector, const ps_gaps *gaps)
{
    detector->gaps = gaps;
}

static void apply_mask(ps_detector *detector, const ps_plane *base)
{
    ps_extrema *extrema = &detector->extrema;
    size_t kept = 0;
    for (const ps_extremum *e = extrema->items; e < extrema->items + extrema->count; e++) {
        const float step = (float)(1 << e->octave), x = step * e->x + 0.5f, y = step * e->y + 0.5f;
        const float reach = detector->config.mask_margin * step * e->sigma;
        const float width = (float)base->width, height = (float)base->height;
        if (!ps_mask_touches(detector->mask, (ps_point){(x - reach) / width, (y - reach) / height},
                             (ps_point){(x + reach) / width, (y + reach) / height}))
            extrema->items[kept++] = *e;
    }
    extrema->count = kept;
}

static ps_keypoint keypoint_of(const ps_scale_layout *layout, const ps_extremum *e)
{
    const float step = layout->step * (float)(1 << e->octave);
    return (ps_keypoint){layout->origin + step * e->x, layout->origin + step * e->y,
                         step * e->sigma, 0, e->response};
}

static float strength_of(const ps_detector_config *config, const ps_extremum *e)
{
    return e->response * powf(e->sigma * (float)(1 << e->octave), config->scale_preference);
}

/* Keeps only the strongest extrema, and orders those by their new strengths. */
static void apply_ranking(ps_detector *detector, const ps_scale_space *space, size_t places)
{
    const ps_scale_layout layout = ps_scale_space_layout(space);
    ps_extrema *extrema = &detector->extrema;
    const size_t count = PS_MIN(extrema->count, SHORTLIST * places);
    const ps_ranked last = detector->order[count - 1];
    /* As they were found, row by row, so that one's pixels are still in cache for the next. */
    size_t kept = 0;
    for (size_t i = 0; i < extrema->count; i++) {
        const float strength = strength_of(&detector->config, &extrema->items[i]);
        if (strength < last.merit)
            continue;
        const ps_keypoint key = keypoint_of(&layout, &extrema->items[i]);
        float inputs[PS_RANKING_INPUTS], units[PS_RANKING_UNITS];
        ps_ranking_inputs(&detector->rings, space, &key, inputs);
        const float score = ps_clampf(ps_ranking_score(detector->ranking, inputs, units), -1, 1);
        extrema->items[kept] = extrema->items[i];
        detector->order[kept] =
            (ps_ranked){strength * expf(detector->config.ranking * score), (uint32_t)kept};
        kept++;
    }
    ps_sort_by_merit(detector->order, extrema->count = kept);
}

/* The cells by which keypoints are spread. */
typedef struct {
    float width, height;
    int columns, rows;
} cells;

static cells cells_of(const ps_plane *base)
{
    const float width = (float)base->width, height = (float)base->height;
    return (cells){width, height,
                   ps_clamp((int)lrintf(sqrtf(CELLS * width / height)), 1, MAX_CELLS_ACROSS),
                   ps_clamp((int)lrintf(sqrtf(CELLS * height / width)), 1, MAX_CELLS_ACROSS)};
}

static float *stronger_beside(ps_detector *detector, const cells *c, const ps_extremum *e)
{
    return &detector->stronger[(int)(e->y * (float)(c->rows << e->octave) / c->height)]
                              [(int)(e->x * (float)(c->columns << e->octave) / c->width)];
}

static void keep_gaps(ps_detector *detector, const ps_scale_layout *layout, const cells *c)
{
    ps_extrema *extrema = &detector->extrema;
    size_t kept = 0;
    for (const ps_extremum *e = extrema->items; e < extrema->items + extrema->count; e++) {
        const ps_keypoint key = keypoint_of(layout, e);
        if (detector->gaps->is_taken(detector->gaps->context, (ps_point){key.x, key.y}))
            ++*stronger_beside(detector, c, e);
        else
            extrema->items[kept++] = *e;
    }
    extrema->count = kept;
}

static void rank_extrema(ps_detector *detector, const ps_scale_space *space, const cells *c)
{
    const ps_detector_config *config = &detector->config;
    const ps_extrema *extrema = &detector->extrema;
    ps_ranked *ranking = detector->order;
    for (size_t i = 0; i < extrema->count; i++)
        ranking[i] = (ps_ranked){strength_of(config, &extrema->items[i]), (uint32_t)i};
    ps_sort_by_merit(ranking, extrema->count);
    const size_t places = (size_t)(detector->wanted - detector->count);
    if (detector->ranking && extrema->count > places)
        apply_ranking(detector, space, places);

    const float quota = (float)config->keypoints / (float)(c->columns * c->rows);
    for (size_t i = 0; i < extrema->count; i++) {
        float *stronger = stronger_beside(detector, c, &extrema->items[ranking[i].index]);
        ranking[i].merit *= powf(1 + (*stronger)++ / quota, -config->spread);
    }
    ps_sort_by_merit(ranking, extrema->count);
}

/* Two candidates can be refined to one extremum, and twins would fail every ratio test. They
 * are equally strong, so they are not far apart in the ranking. */
static bool is_repeat(const ps_keypoint *keypoints, int count, const ps_keypoint *key)
{
    for (int i = count - 1; i >= 0 && i >= count - 128; i--)
        if (keypoints[i].x == key->x && keypoints[i].y == key->y)
            return true;
    return false;
}

/* Adds the best of a search's extrema to the keypoints, and empties the list. */
static int take_best(ps_detector *detector, const ps_scale_space *space, ps_error *error)
{
    const ps_detector_config *config = &detector->config;
    const ps_scale_layout layout = ps_scale_space_layout(space);
    ps_extrema *extrema = &detector->extrema;
    PS_GROW(detector->order, detector->order_capacity, 2 * extrema->count, error);
    const ps_plane base = ps_scale_space_level(space, 0, 0);
    if (detector->mask && extrema->count)
        apply_mask(detector, &base);
    const cells c = cells_of(&base);
    if (detector->gaps && extrema->count)
        keep_gaps(detector, &layout, &c);
    rank_extrema(detector, space, &c);

    int count = detector->count;
    for (size_t i = 0; i < extrema->count && count < detector->wanted; i++) {
        ps_extremum *e = &extrema->items[detector->order[i].index];
        ps_keypoint key = keypoint_of(&layout, e);
        if (is_repeat(detector->keypoints, count, &key))
            continue;
        if (i + 1 < extrema->count)
            ps_orient_soon(space, &extrema->items[detector->order[i + 1].index]);
        if (e->angle_count < 0)
            ps_orient(&detector->orienter, space, e);
        const int angles = PS_MIN(e->angle_count, config->orientations);
        for (int k = 0; k < angles && count < detector->wanted; k++) {
            key.angle = e->angles[k];
            detector->keypoints[count++] = key;
        }
    }
    detector->count = count;
    extrema->count = 0;
    return PS_OK;
}

static ps_backend *backend_of(const ps_detector_config *config)
{
    return config->backend == PS_BACKEND_VLFEAT ? ps_dog_vlfeat : ps_dog_simd;
}

static void keep_weaker(ps_extrema *extrema, float response)
{
    size_t kept = 0;
    for (size_t i = 0; i < extrema->count; i++)
        if (extrema->items[i].response < response)
            extrema->items[kept++] = extrema->items[i];
    extrema->count = kept;
}

static int detect_and_fill(ps_detector *detector, const ps_scale_space *space, ps_error *error)
{
    ps_detector_config search = detector->config;
    ps_extrema *extrema = &detector->extrema;
    ps_noise_map *noise = &detector->noise;
    PS_TRY(ps_noise_measure(noise, space, error));
    const float peak = search.peak_threshold;
    const float usual = peak * fmaxf(noise->exposure, LEAST_THRESHOLD_SHARE);
    const float faint = peak * fmaxf(noise->exposure / 2, LEAST_THRESHOLD_SHARE);

    search.peak_threshold = usual;
    PS_TRY(backend_of(&search)(space, &search, extrema, error));
    ps_noise_reject(noise, peak, extrema);
    PS_TRY(take_best(detector, space, error));

    search.peak_threshold = faint;
    /* Below the first octave of a doubled picture there is only its interpolation. */
    if (detector->count < detector->wanted && ps_scale_space_layout(space).step >= 1) {
        PS_TRY(ps_fine_octave_search(&detector->fine_octave, space, &search, extrema, error));
        ps_noise_reject(noise, SPECK_THRESHOLDS * peak, extrema);
        PS_TRY(take_best(detector, space, error));
    }
    if (detector->count == detector->wanted || faint == usual)
        return PS_OK;
    PS_TRY(backend_of(&search)(space, &search, extrema, error));
    keep_weaker(extrema, 0.999f * usual); /* rounding must not let one be taken twice */
    ps_noise_reject(noise, peak, extrema);
    return take_best(detector, space, error);
}

int ps_detect(ps_detector *detector, const ps_scale_space *space, const ps_keypoint **keypoints,
              ps_error *error)
{
    const ps_detector_config *config = &detector->config;
    *keypoints = detector->keypoints;
    if (!ps_scale_space_layout(space).octaves)
        return 0;
    detector->count = 0;
    detector->wanted =
        detector->gaps ? ps_clamp(detector->gaps->wanted, 1, config->keypoints) : config->keypoints;
    detector->extrema.count = 0;
    memset(detector->stronger, 0, sizeof detector->stronger);
    if (config->fill) {
        PS_TRY(detect_and_fill(detector, space, error));
    } else {
        PS_TRY(backend_of(config)(space, config, &detector->extrema, error));
        PS_TRY(take_best(detector, space, error));
    }
    return detector->count;
}
