/* Where a sprite's texture is in the picture.
 *
 * From a place x of the picture, the inverse of the sprite's affine pose gives p, and its bends
 * give s = p + b(p), in which the outline is drawn. A sprite of half width a is wrapped around a
 * cylinder of radius r = a / WRAP, so the place on its surface is u = (r (asin(s.x / r) + turn),
 * s.y): as it turns, texture narrows and leaves at one side, and new texture comes at the other.
 * The way back, from u to x, inverts b by iteration. */
#include "learners/dense/sprite.h"

#define WRAP 0.75f
#define MAX_SINE 0.98f /* beyond which the surface runs straight on */

enum { UNBENDING_STEPS = 12 };

static float ripple_at(const ps_ripple *ripple, ps_point p, float time)
{
    ps_swing swing = ripple->swing;
    swing.phase += ripple->wave.x * p.x + ripple->wave.y * p.y;
    return ps_swing_at(swing, time);
}

static ps_warp rotation(ps_point centre, float angle)
{
    return ps_warp_of(&(ps_keypoint){centre.x, centre.y, 1, angle, 0});
}

static ps_warp composed(ps_warp outer, ps_warp inner)
{
    ps_warp both = ps_warp_after(&outer, &inner);
    both.centre = ps_warp_point(&outer, inner.centre);
    return both;
}

static ps_warp inverted(const ps_warp *warp)
{
    ps_warp inverse = ps_warp_between(warp, &(ps_warp){{0, 0}, {1, 0}, {0, 1}});
    inverse.centre = ps_warp_vector(&inverse, (ps_point){-warp->centre.x, -warp->centre.y});
    return inverse;
}

static ps_warp movement_at(const ps_movement *m, float time)
{
    const ps_point centre = {m->centre.x + ps_swing_at(m->x[0], time) + ps_swing_at(m->x[1], time),
                             m->centre.y + ps_swing_at(m->y[0], time) + ps_swing_at(m->y[1], time)};
    const float zoom = expf(ps_swing_at(m->zoom, time)),
                stretch = expf(ps_swing_at(m->stretch, time));
    return composed(rotation(centre, m->angle + ps_swing_at(m->roll, time)),
                    (ps_warp){{0, 0},
                              {zoom * stretch, 0},
                              {zoom * ps_swing_at(m->shear, time), zoom / stretch}});
}

ps_sprite_pose ps_sprite_pose_at(const ps_animation *animation, int index, float time)
{
    const ps_sprite *sprite = &animation->sprites[index];
    const ps_warp body =
        composed(movement_at(&animation->camera, time), movement_at(&sprite->movement, time));
    const ps_warp limb =
        composed(rotation(sprite->joint, sprite->heading + ps_swing_at(sprite->limb, time)),
                 ps_warp_upright((ps_point){0, sprite->reach}, 1));
    const ps_warp pose = composed(body, limb);
    return (ps_sprite_pose){sprite, time, ps_swing_at(sprite->turn, time), pose, inverted(&pose)};
}

/* Each bend moves things at 45 degrees to its wave, which both shears and stretches them. */
static ps_point bend_at(const ps_sprite_pose *pose, ps_point p)
{
    ps_point sum = {0, 0};
    for (const ps_ripple *bend = pose->sprite->bends; bend < pose->sprite->bends + PS_BENDS;
         bend++) {
        const float size = ripple_at(bend, p, pose->time) / (sqrtf(2) * ps_length(bend->wave));
        sum.x += size * (bend->wave.x - bend->wave.y);
        sum.y += size * (bend->wave.x + bend->wave.y);
    }
    return sum;
}

ps_sprite_sample ps_sprite_sample_at(const ps_sprite_pose *pose, ps_point place)
{
    const ps_sprite *sprite = pose->sprite;
    const ps_point p = ps_warp_point(&pose->from_picture, place),
                   s = ps_point_plus(p, bend_at(pose, p));
    ps_sprite_sample sample = {.shade = 1 + ripple_at(&sprite->shades[0], s, pose->time) +
                                        ps_clampf(4 * ripple_at(&sprite->shades[1], s, pose->time),
                                                  -sprite->shades[1].swing.size,
                                                  sprite->shades[1].swing.size),
                               .fade = ripple_at(&sprite->fade, s, pose->time)};
    ps_point u = s;
    if (sprite->radii.x > 0) {
        sample.radial = (ps_point){s.x / sprite->radii.x, s.y / sprite->radii.y};
        sample.rim = 1 + ripple_at(&sprite->wobbles[0], sample.radial, pose->time) +
                     ripple_at(&sprite->wobbles[1], sample.radial, pose->time);
        sample.solid = sprite->solidity + ripple_at(&sprite->holes[0], s, 0) +
                       ripple_at(&sprite->holes[1], s, 0);
        sample.shade *= 1 - sprite->roundness * PS_MIN(sample.radial.x * sample.radial.x, 1);
    }
    if (sprite->turn.size > 0) {
        const float r = sprite->radii.x / WRAP, sine = ps_clampf(s.x / r, -MAX_SINE, MAX_SINE);
        u.x = r * (asinf(sine) + pose->turn) + s.x - r * sine;
    }
    sample.texel = ps_warp_point(&sprite->mapping, u);
    return sample;
}

/* The front sprite at a place, among those from `first` on; or -1. */
static int front_at(const ps_animation *animation, int first, ps_point place, float time)
{
    for (int i = animation->count - 1; i >= first; i--) {
        const ps_sprite_pose pose = ps_sprite_pose_at(animation, i, time);
        const ps_point p = ps_warp_point(&pose.from_picture, place), radii = pose.sprite->radii;
        if (i && (fabsf(p.x) > PS_SPRITE_EXTENT(radii.x) || fabsf(p.y) > PS_SPRITE_EXTENT(radii.y)))
            continue;
        const ps_sprite_sample sample = ps_sprite_sample_at(&pose, place);
        if (ps_sprite_cover(pose.sprite, &sample) >= 0.5f)
            return i;
    }
    return -1;
}

bool ps_animation_locate(const ps_animation *animation, ps_mark mark, float time, ps_point *place)
{
    const ps_sprite_pose pose = ps_sprite_pose_at(animation, mark.sprite, time);
    const ps_warp unmapping = inverted(&pose.sprite->mapping);
    ps_point s = ps_warp_point(&unmapping, mark.texel);
    bool faces = true;
    if (pose.sprite->turn.size > 0) {
        const float r = pose.sprite->radii.x / WRAP, angle = s.x / r - pose.turn,
                    limit = asinf(MAX_SINE);
        faces = fabsf(angle) < limit;
        s.x = r * sinf(ps_clampf(angle, -limit, limit));
    }
    ps_point p = s;
    for (int i = 0; i < UNBENDING_STEPS; i++)
        p = ps_point_minus(s, bend_at(&pose, p));
    *place = ps_warp_point(&pose.to_picture, p);
    return faces && place->x >= 0 && place->y >= 0 &&
           place->x <= (float)(animation->size.width - 1) &&
           place->y <= (float)(animation->size.height - 1) &&
           front_at(animation, mark.sprite, *place, time) == mark.sprite;
}
