/* A crop keeps the footage's own pixels, since their noise and blur are part of what is to be
 * learned. But a chain only follows what changes little and stays in view, so most second crops are
 * turned and zoomed, and most are partly covered by another piece of their frame. */
#include "learners/adaptation/frame_pair.h"

#include <string.h>

enum { SIDE = PS_DENSE_CROP, RINGS = 6, RING_WIDTH = 16, MARGIN = 8 };

#define SHIFT 24.f /* of each crop, lest the net learn places from the border */
#define WARPED_SHARE 0.75f
#define MAX_TURN 0.35f
#define MAX_ZOOM 0.25f /* as a logarithm */
#define COVERED_SHARE 0.75f
#define MAX_COVER 32.f /* in radius */

static const ps_point middle = {SIDE / 2.f, SIDE / 2.f};

static void sample(const ps_image *frame, ps_point at, uint8_t rgb[3])
{
    const float x = ps_clampf(at.x, 0, (float)frame->width - 1),
                y = ps_clampf(at.y, 0, (float)frame->height - 1);
    const int left = PS_MIN((int)x, frame->width - 2), top = PS_MIN((int)y, frame->height - 2);
    const float right = x - (float)left, below = y - (float)top;
    const uint8_t *p = frame->pixels + top * frame->stride + 3 * left, *q = p + frame->stride;
    for (int c = 0; c < 3; c++) {
        const float upper = (float)p[c] + right * (float)(p[c + 3] - p[c]),
                    lower = (float)q[c] + right * (float)(q[c + 3] - q[c]);
        rgb[c] = (uint8_t)(upper + below * (lower - upper) + 0.5f);
    }
}

/* From a crop, with its middle as the origin, to the frame. */
static ps_warp choose_warp(ps_point place, bool warped, ps_random *random)
{
    ps_keypoint key = {.sigma = 1};
    key.x = roundf(place.x + ps_random_within(random, SHIFT));
    key.y = roundf(place.y + ps_random_within(random, SHIFT));
    if (warped) {
        key.sigma = expf(ps_random_within(random, MAX_ZOOM));
        key.angle = ps_random_within(random, MAX_TURN);
    }
    return ps_warp_of(&key);
}

static void draw(const ps_image *frame, const ps_warp *warp, uint8_t *rgb)
{
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++, rgb += 3)
            sample(frame, ps_warp_point(warp, (ps_point){(float)x - middle.x, (float)y - middle.y}),
                   rgb);
}

/* Returns whether the place is in the crop. */
static bool to_crop(const ps_warp *warp, ps_point place, ps_point *cropped)
{
    const ps_point d = ps_point_minus(place, warp->centre);
    const float area = ps_warp_area(warp);
    *cropped = (ps_point){middle.x + (d.x * warp->across.x + d.y * warp->across.y) / area,
                          middle.y + (d.x * warp->down.x + d.y * warp->down.y) / area};
    return cropped->x >= 0 && cropped->y >= 0 && cropped->x <= SIDE - 1 && cropped->y <= SIDE - 1;
}

bool ps_cut_leaves_out(const ps_cut *cut, int view, ps_point place)
{
    to_crop(&cut->warps[view], place, &place);
    return fmaxf(fabsf(place.x - middle.x), fabsf(place.y - middle.y)) > middle.x + MARGIN;
}

static void cover(const ps_image *frame, ps_dense_pair *pair, ps_random *random)
{
    ps_point centre, source;
    centre.x = SIDE * ps_random_unit(random);
    centre.y = SIDE * ps_random_unit(random);
    source.x = (float)ps_random_below(random, frame->width) - centre.x;
    source.y = (float)ps_random_below(random, frame->height) - centre.y;
    const float radius = MAX_COVER * (1 - 0.75f * ps_random_unit(random));
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            const ps_point at = {(float)x, (float)y};
            if (ps_apart(at, centre) < radius)
                sample(frame, ps_point_plus(source, at), pair->views[1] + 3 * (y * SIDE + x));
        }
    for (ps_dense_match *m = pair->matches; m < pair->matches + pair->count; m++)
        m->hidden[1] = ps_apart(m->places[1], centre) < radius;
}

ps_cut ps_frame_pair_cut(const ps_frame_pair *frames, int match, ps_dense_pair *pair,
                         ps_random *random)
{
    const ps_point *around = frames->matches[match].places;
    memset(pair, 0, sizeof *pair); /* it may be stored whole */
    ps_cut cut = {0};
    ps_warp *warps = cut.warps;
    for (int v = 0; v < 2; v++) {
        warps[v] = choose_warp(around[v], v && ps_random_unit(random) < WARPED_SHARE, random);
        draw(&frames->views[v], &warps[v], pair->views[v]);
    }
    for (int ring = 0; ring < RINGS; ring++)
        for (const ps_dense_match *m = frames->matches;
             m < frames->matches + frames->count && pair->count < PS_DENSE_MATCHES; m++) {
            ps_point *places = pair->matches[pair->count].places;
            cut.sources[pair->count] = (int)(m - frames->matches);
            pair->count += (int)ps_apart(m->places[0], around[0]) / RING_WIDTH == ring &&
                           to_crop(&warps[0], m->places[0], &places[0]) &&
                           to_crop(&warps[1], m->places[1], &places[1]);
        }
    if (ps_random_unit(random) < COVERED_SHARE)
        cover(&frames->views[1], pair, random);
    return cut;
}

int ps_frame_pair_check(const ps_frame_pair *frames, ps_error *error)
{
    for (int i = 0; i < 2 * frames->count; i++) {
        const ps_dense_match *match = &frames->matches[i / 2];
        const ps_point p = match->places[i % 2];
        const ps_image *view = &frames->views[i % 2];
        const uint8_t *hidden = (const uint8_t *)match->hidden;
        if (!(p.x >= 0 && p.y >= 0 && p.x < (float)view->width && p.y < (float)view->height) ||
            hidden[0] + hidden[1] > 1)
            return PS_FAIL(error, "a mined match is out of range");
    }
    return PS_OK;
}

int ps_crops_create(ps_reservoir **crops, int capacity, ps_error *error)
{
    return ps_reservoir_create(
        crops, (ps_tensor_spec){"pairs", 0, PS_U8, 2, {capacity, sizeof(ps_crop)}}, error);
}

int ps_crops_restore(ps_reservoir *crops, const ps_tensors *tensors, const char *prefix,
                     ps_random *random, ps_error *error)
{
    PS_TRY(ps_reservoir_restore(crops, tensors, prefix, random, error));
    for (int i = 0; i < ps_reservoir_count(crops); i++) {
        const ps_crop *crop = ps_reservoir_item(crops, i);
        const ps_frame_pair frames = ps_frame_pair_of(&crop->pair);
        if (frames.count < 0 || frames.count > PS_DENSE_MATCHES)
            return PS_FAIL(error, "a stored pair has %d matches", frames.count);
        PS_TRY(ps_frame_pair_check(&frames, error));
    }
    return PS_OK;
}
