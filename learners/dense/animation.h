/* A made-up video with exact truth: layers cut from footage that move, bend, turn and hide one
 * another, under changing light, blur and noise. It can be drawn at any time, in frames. */
#pragma once

#include "learners/dense/footage.h"
#include "matchers/alignment/warp.h"

enum { PS_MAX_SPRITES = 40, PS_BENDS = 4 };

/* A quantity that changes with time t: size sin(rate t + phase). */
typedef struct {
    float size, rate, phase;
} ps_swing;

/* One that changes with the place p too: its phase has wave . p added. */
typedef struct {
    ps_swing swing;
    ps_point wave;
} ps_ripple;

/* How a body, or the camera, moves. */
typedef struct {
    ps_point centre;
    float angle;
    ps_swing x[2], y[2], roll, zoom, stretch, shear;
} ps_movement;

/* One layer. Its own coordinates are in pixels from the middle of its outline. */
typedef struct {
    ps_movement movement; /* of its body */
    ps_point joint;       /* of a limb, on the body */
    float reach, heading; /* from the joint to its middle */
    ps_swing limb;
    ps_ripple bends[PS_BENDS];
    ps_swing turn; /* about its own y axis, as a cylinder does */

    ps_point radii; /* of its elliptical outline; 0 for the background */
    ps_ripple wobbles[2], holes[2];
    float solidity, softness;

    ps_image texture, overlay; /* the second fades in and out, as wrinkles and reflections do */
    ps_warp mapping;           /* from its surface to the texture */
    ps_point overlay_offset;
    ps_ripple fade, shades[2];
    float roundness;    /* how much darker its rim is */
    float colour[3][4]; /* an affine map of RGB */
    ps_swing focus;
} ps_sprite;

typedef struct {
    ps_size size;
    ps_movement camera;
    ps_sprite sprites[PS_MAX_SPRITES]; /* from back to front */
    int count;
    float shutter; /* the share of a frame's time that it is open */
    float exposure, noise;
    ps_swing gain, gamma, tints[3], flare;
    bool grey;
    uint64_t seed;
} ps_animation;

/* A point that is fixed to a sprite's texture. */
typedef struct {
    int sprite;
    ps_point texel;
} ps_mark;

/* The footage is borrowed. Things travel about `travel` pixels. */
void ps_animation_invent(ps_animation *animation, const ps_footage *footage, ps_size size,
                         float travel, ps_random *random);

/* Gives a sprite another part of the texture of `model`, which may be itself, in the same colours.
 */
void ps_sprite_disguise(ps_sprite *sprite, const ps_sprite *model, ps_random *random);

/* Paints a plain spot on the background, where only the surroundings can place a point. */
void ps_animation_add_spot(ps_animation *animation, ps_random *random);

/* Makes the background a real frame, with `middle` near the middle of the picture. */
void ps_animation_set_background(ps_animation *animation, const ps_image *frame, ps_point middle);

/* Draws packed RGB, and the number of the front sprite at each pixel. `canvas` is room for
 * PS_CANVAS_FLOATS for each pixel. The sides are multiples of 4. */
enum { PS_CANVAS_FLOATS = 12 };
void ps_animation_draw(const ps_animation *animation, float time, float *canvas, uint8_t *rgb,
                       uint8_t *fronts);

/* A point such as a person would choose in that drawing: more often on a body than not, more often
 * on some detail than not, and not right beside something that stands before it. */
ps_mark ps_animation_pick(const ps_animation *animation, float time, const uint8_t *rgb,
                          const uint8_t *fronts, ps_random *random);

/* Gives a mark's place in the picture, and returns whether it shows there. */
bool ps_animation_locate(const ps_animation *animation, ps_mark mark, float time, ps_point *place);

static inline float ps_swing_at(ps_swing swing, float time)
{
    return swing.size == 0 ? 0 : swing.size * sinf(swing.rate * time + swing.phase);
}
