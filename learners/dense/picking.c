/* Chooses the points of an animation that are trained on. The reader learns how likely a point is
 * to be held, and that depends on what kind of point it is. */
#include "learners/dense/sprite.h"

enum {
    CLEARANCE = 4, /* from what stands before a point, in pixels */
    RADIUS = 3,    /* of the window in which detail is measured */
    MAX_RIVALS = 8,
    MAX_TRIES = 200,
};

#define TIP_SHARE 0.3f
#define BODY_SHARE 0.6f /* of the rest */

/* Whether a pixel is inside its sprite, and clear of those before it. */
static bool is_clear(const uint8_t *front, int width)
{
    for (int v = -1; v <= 1; v++)
        for (int u = -1; u <= 1; u++)
            if (front[v * width + u] != *front || front[CLEARANCE * (v * width + u)] > *front)
                return false;
    return true;
}

/* The lesser eigenvalue of the colours' structure tensor (Shi and Tomasi, 1994), within a sprite.
 */
static float detail_at(const uint8_t *rgb, const uint8_t *front, int width)
{
    float xx = 0, xy = 0, yy = 0;
    for (int v = -RADIUS; v <= RADIUS; v += 2)
        for (int u = -RADIUS; u <= RADIUS; u += 2)
            for (int c = 0, at = v * width + u; front[at] == *front && c < 3; c++) {
                const uint8_t *pixel = rgb + 3 * at + c;
                const float x = (float)(pixel[3] - pixel[-3]),
                            y = (float)(pixel[3 * width] - pixel[-3 * width]);
                xx += x * x;
                xy += x * y;
                yy += y * y;
            }
    return (xx + yy) / 2 - hypotf((xx - yy) / 2, xy);
}

/* A pixel near the end of some body or limb, like a nose or the tip of a tail; or -1. */
static int pick_tip(const ps_animation *animation, float time, const uint8_t *fronts,
                    ps_random *random)
{
    const int width = animation->size.width, height = animation->size.height;
    const int index = ps_random_below(random, animation->count);
    const ps_sprite_pose pose = ps_sprite_pose_at(animation, index, time);
    const float across = ps_random_within(random, 0.3f) * pose.sprite->radii.x;
    for (int along = (int)PS_SPRITE_EXTENT(pose.sprite->radii.y); index && along > 0; along--) {
        const ps_point place = ps_warp_point(&pose.to_picture, (ps_point){across, (float)along});
        const int x = (int)lrintf(place.x), y = (int)lrintf(place.y), at = y * width + x;
        if (x < CLEARANCE || y < CLEARANCE || x >= width - CLEARANCE || y >= height - CLEARANCE)
            return -1;
        if (fronts[at] == index && is_clear(fronts + at, width) && ps_random_below(random, 2))
            return at;
    }
    return -1;
}

static int pick_detail(ps_size size, const uint8_t *rgb, const uint8_t *fronts, ps_random *random)
{
    const int width = size.width, height = size.height;
    const bool on_body = ps_random_unit(random) < BODY_SHARE;
    int rivals = 1 + ps_random_below(random, MAX_RIVALS), best = height / 2 * width + width / 2;
    float most = -1;
    for (int tries = 0; rivals && tries < MAX_TRIES; tries++) {
        const int x = CLEARANCE + ps_random_below(random, width - 2 * CLEARANCE),
                  at = x + width * (CLEARANCE + ps_random_below(random, height - 2 * CLEARANCE));
        if ((on_body && !fronts[at] && tries < MAX_TRIES / 2) || !is_clear(fronts + at, width))
            continue;
        /* Rivals share a sprite, or the plain ones would never be chosen. */
        if (most >= 0 && fronts[at] != fronts[best])
            continue;
        const float detail = fmaxf(detail_at(rgb + 3 * at, fronts + at, width), 0);
        best = detail > most ? at : best;
        most = fmaxf(most, detail);
        rivals--;
    }
    return best;
}

ps_mark ps_animation_pick(const ps_animation *animation, float time, const uint8_t *rgb,
                          const uint8_t *fronts, ps_random *random)
{
    int best = ps_random_unit(random) < TIP_SHARE ? pick_tip(animation, time, fronts, random) : -1;
    if (best < 0)
        best = pick_detail(animation->size, rgb, fronts, random);
    const int column = best % animation->size.width, row = best / animation->size.width;
    ps_point place;
    place.x = (float)column + ps_random_within(random, 0.5f);
    place.y = (float)row + ps_random_within(random, 0.5f);
    const ps_sprite_pose pose = ps_sprite_pose_at(animation, fronts[best], time);
    return (ps_mark){fronts[best], ps_sprite_sample_at(&pose, place).texel};
}
