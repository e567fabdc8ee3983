/* The geometry of a sprite at one time; private to the animation's files. */
#pragma once

#include "learners/dense/animation.h"

/* How far from its middle a sprite of that radius shows, with its wobbles and bends. */
#define PS_SPRITE_EXTENT(radius) (1.35f * (radius) + 8)

typedef struct {
    const ps_sprite *sprite;
    float time, turn;
    ps_warp to_picture, from_picture;
} ps_sprite_pose;

/* What is at one place of the picture. It changes smoothly enough to be interpolated. */
typedef struct {
    ps_point texel;
    ps_point radial; /* the place over the radii */
    float rim;       /* the length of `radial` at the outline */
    float solid;     /* how far it is from a hole, in about pixels */
    float shade, fade;
} ps_sprite_sample;

ps_sprite_pose ps_sprite_pose_at(const ps_animation *animation, int sprite, float time);
ps_sprite_sample ps_sprite_sample_at(const ps_sprite_pose *pose, ps_point place);

/* Its opacity. */
static inline float ps_sprite_cover(const ps_sprite *sprite, const ps_sprite_sample *sample)
{
    if (sprite->radii.x == 0)
        return 1;
    const float inside =
        (sample->rim - ps_length(sample->radial)) * PS_MIN(sprite->radii.x, sprite->radii.y);
    return ps_clampf(0.5f + PS_MIN(inside, sample->solid) / sprite->softness, 0, 1);
}
