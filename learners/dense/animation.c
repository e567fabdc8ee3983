/* Invents animations. The numbers here are the ranges that the net and the reader learn to expect,
 * so they are wide: footage has few animals or people, and these must stand in for them. Lengths
 * are in pixels of the reduced picture, and rates in radians a frame. */
#include "learners/dense/animation.h"

#include <string.h>

enum { MAX_BODIES = 4, MAX_LIMBS = 5, CONTRAST_SAMPLES = 24 };

typedef struct {
    const ps_footage *footage;
    ps_random *random;
    float travel;
    float pace;   /* of all changes */
    ps_swing pan; /* of the scenery, when the camera follows the bodies */
} inventor;

static bool chance(const inventor *v, float share)
{
    return ps_random_unit(v->random) < share;
}

static float uniform(const inventor *v, float low, float high)
{
    return low + (high - low) * ps_random_unit(v->random);
}

static float log_uniform(const inventor *v, float low, float high)
{
    return low * powf(high / low, ps_random_unit(v->random));
}

static float any_angle(const inventor *v)
{
    return uniform(v, 0, 2 * PS_PI);
}

/* Of up to that size, and about that rate. */
static ps_swing swing(const inventor *v, float size, float rate)
{
    ps_swing made;
    made.size = uniform(v, 0, size);
    made.rate = v->pace * rate * log_uniform(v, 0.5f, 2);
    made.phase = any_angle(v);
    return made;
}

static ps_swing rare_swing(const inventor *v, float share, float size, float rate)
{
    return swing(v, chance(v, share) ? size : 0, rate);
}

static ps_ripple ripple(const inventor *v, float size, float rate, float wavelength)
{
    const float wave = 2 * PS_PI / wavelength * log_uniform(v, 0.6f, 1.6f), angle = any_angle(v);
    return (ps_ripple){swing(v, size, rate), {wave * cosf(angle), wave * sinf(angle)}};
}

/* A slow sweep, and a quick bob or shake. `vigour` scales the changes of shape. */
static ps_movement movement(const inventor *v, float travel, float vigour)
{
    ps_movement m = {0};
    const float bob = chance(v, 0.5f) ? 6 : 1;
    m.x[0] = swing(v, travel, 0.06f);
    m.y[0] = swing(v, 0.6f * travel, 0.06f);
    m.x[1] = swing(v, bob, 0.5f);
    m.y[1] = swing(v, bob, 0.5f);
    m.roll = swing(v, vigour * (chance(v, 0.2f) ? 0.8f : 0.3f), 0.08f);
    m.zoom = swing(v, vigour * 0.35f, 0.05f);
    m.stretch = swing(v, vigour * 0.2f, 0.08f);
    m.shear = swing(v, vigour * 0.25f, 0.08f);
    return m;
}

/* A place in a frame, its mean colour, and how much its surroundings vary. */
typedef struct {
    const ps_image *frame;
    ps_point place;
    float mean[3], contrast;
} swatch;

static swatch any_swatch(const inventor *v)
{
    const ps_segment *segment = ps_footage_draw(v->footage, v->random);
    swatch s = {.frame = &segment->views[ps_random_below(v->random, PS_SEGMENT_VIEWS)]};
    s.place.x = uniform(v, 0.12f, 0.88f) * (float)s.frame->width;
    s.place.y = uniform(v, 0.12f, 0.88f) * (float)s.frame->height;
    for (int i = 0, last = 0; i < CONTRAST_SAMPLES; i++) {
        const int x = ps_clamp((int)(s.place.x + uniform(v, -32, 32)), 0, s.frame->width - 1),
                  y = ps_clamp((int)(s.place.y + uniform(v, -32, 32)), 0, s.frame->height - 1);
        const uint8_t *pixel = s.frame->pixels + y * s.frame->stride + 3 * x;
        for (int c = 0; c < 3; c++)
            s.mean[c] += (float)pixel[c] / CONTRAST_SAMPLES;
        s.contrast += i ? fabsf((float)(pixel[1] - last)) / CONTRAST_SAMPLES : 0;
        last = pixel[1];
    }
    return s;
}

/* Bare sky and walls teach little, so they get two more draws. */
static swatch choose_swatch(const inventor *v)
{
    swatch s = any_swatch(v);
    for (int i = 0; i < 2 && s.contrast < uniform(v, 4, 24); i++)
        s = any_swatch(v);
    return s;
}

static void keep_colours(ps_sprite *sprite)
{
    for (int c = 0; c < 3; c++)
        for (int k = 0; k < 4; k++)
            sprite->colour[c][k] = (float)(c == k);
}

/* Gives the texture another mean colour and contrast, and mixes its hues. */
static void recolour(const inventor *v, ps_sprite *sprite, const swatch *s)
{
    const float contrast = log_uniform(v, 0.22f, 1.8f), light = uniform(v, 25, 215),
                vivid = log_uniform(v, 0.1f, 0.9f), mixing = uniform(v, 0, 1.5f);
    for (int c = 0; c < 3; c++) {
        const float tint = 1 + uniform(v, -vivid, vivid);
        float *row = sprite->colour[c], sum = 0;
        for (int k = 0; k < 3; k++)
            sum += row[k] = uniform(v, -mixing, mixing);
        row[3] = fminf(light * tint, 240);
        for (int k = 0; k < 3; k++) {
            row[k] = contrast * (row[k] + (tint - sum) / 3);
            row[3] -= row[k] * s->mean[k];
        }
    }
}

/* `life` is 1 for what is alive, and less for scenery. */
static void dress(const inventor *v, ps_sprite *sprite, float life)
{
    const swatch s = choose_swatch(v), other = any_swatch(v);
    const float scale = log_uniform(v, 0.7f, 1.7f), angle = chance(v, 0.5f) ? 0 : any_angle(v);
    sprite->texture = *s.frame;
    sprite->mapping = ps_warp_of(&(ps_keypoint){s.place.x, s.place.y, scale, angle, 0});
    keep_colours(sprite);
    if (chance(v, 0.6f * life))
        recolour(v, sprite, &s);
    /* What fades in is other detail of the same stuff, or something else altogether. */
    const bool alike = chance(v, 0.7f);
    sprite->overlay = alike ? *s.frame : *other.frame;
    sprite->overlay_offset = ps_point_minus(other.place, s.place);
    if (alike) {
        sprite->overlay_offset.x = uniform(v, -20, 20);
        sprite->overlay_offset.y = uniform(v, -20, 20);
    }
    sprite->fade = ripple(v, chance(v, 0.8f * life) ? (alike ? 1 : 0.6f) : 0, 0.12f, 70);
    sprite->shades[0] = ripple(v, 0.3f * life, 0.1f, 120);
    sprite->shades[1] = ripple(v, chance(v, 0.25f) ? 0.3f * life : 0, 0.15f, 70);
    sprite->focus = rare_swing(v, 0.2f, 2.2f, 0.06f);
}

/* A bend's size is the strain that it causes. All of them together stay well under 1. */
static void bend(const inventor *v, ps_sprite *sprite, float strain)
{
    for (int i = 0; i < PS_BENDS; i++)
        sprite->bends[i] = ripple(v, strain, 0.12f * (float)(i + 1), 120 / (float)(i + 1));
}

static void outline(const inventor *v, ps_sprite *sprite, float width, float height)
{
    sprite->radii = (ps_point){width, height};
    sprite->wobbles[0] = ripple(v, 0.2f, 0.08f, 2.5f);
    sprite->wobbles[1] = ripple(v, 0.1f, 0.12f, 1.1f);
    sprite->solidity = 100;
    sprite->softness = log_uniform(v, 1, 2.5f);
}

static void add_limb(const inventor *v, ps_animation *animation, const ps_sprite *body, float size)
{
    ps_sprite *limb = &animation->sprites[animation->count++];
    *limb = *body;
    if (chance(v, 0.5f)) {
        dress(v, limb, 1);
    } else {
        limb->mapping.centre.x += uniform(v, -size, size);
        limb->mapping.centre.y += uniform(v, -size, size);
    }
    const float length = size * uniform(v, 0.3f, 1), around = any_angle(v);
    outline(v, limb, fmaxf(length * log_uniform(v, 0.15f, 0.7f), 3), length);
    limb->joint =
        (ps_point){-0.7f * body->radii.x * sinf(around), 0.7f * body->radii.y * cosf(around)};
    limb->reach = 0.8f * length;
    limb->heading = around + uniform(v, -0.7f, 0.7f);
    limb->limb = swing(v, 0.7f, 0.18f);
    limb->turn = rare_swing(v, limb->radii.x > 8 ? 0.4f : 0, 0.7f, 0.1f);
}

/* Leaves, a fence or a pole. */
static void make_screen(const inventor *v, ps_sprite *sprite, float size)
{
    if (chance(v, 0.5f)) {
        outline(v, sprite, log_uniform(v, 2.5f, 14), 3 * size);
        return;
    }
    const float wavelength = log_uniform(v, 24, 70), depth = wavelength / (2 * PS_PI);
    outline(v, sprite, 1.5f * size, 1.5f * size);
    for (int i = 0; i < PS_COUNT(sprite->holes); i++) {
        sprite->holes[i] = ripple(v, 0, 0, wavelength);
        sprite->holes[i].swing.size = depth;
    }
    sprite->solidity = depth * uniform(v, -0.8f, 0.3f);
}

static void add_body(const inventor *v, ps_animation *animation)
{
    const ps_size picture = animation->size;
    const float size = log_uniform(v, 10, 0.5f * (float)PS_MIN(picture.width, picture.height));
    const bool screen = chance(v, 0.2f), rigid = screen || chance(v, 0.25f);
    const int first = animation->count++;
    ps_sprite body = {0};
    body.movement = movement(v, v->travel * log_uniform(v, 0.2f, 1), screen ? 0.3f : 1);
    body.movement.centre.x = uniform(v, -0.42f, 0.42f) * (float)picture.width;
    body.movement.centre.y = uniform(v, -0.42f, 0.42f) * (float)picture.height;
    body.movement.angle = any_angle(v);
    dress(v, &body, rigid ? 0.6f : 1);
    bend(v, &body, rigid ? 0.02f : 0.19f);
    outline(v, &body, size * log_uniform(v, 0.5f, 1.2f), size);
    body.roundness = uniform(v, -0.1f, 0.4f);
    if (screen) {
        make_screen(v, &body, size);
        if (v->pan.size > 0) {
            body.movement.x[0] = v->pan;
            body.movement.x[0].size *= uniform(v, 0.5f, 1.5f);
        }
    } else {
        body.turn = rare_swing(v, 0.6f, 0.9f, 0.07f);
    }
    const int limbs = screen ? 0 : ps_random_below(v->random, rigid ? 2 : MAX_LIMBS + 1);
    for (int i = 0; i < limbs; i++)
        add_limb(v, animation, &body, size);
    /* Some of the limbs are behind it. */
    ps_sprite *place = &animation->sprites[first + ps_random_below(v->random, limbs + 1)];
    animation->sprites[first] = *place;
    *place = body;
}

static void choose_camera(const inventor *v, ps_animation *animation)
{
    const float travel = chance(v, 0.2f) ? 0 : v->travel * log_uniform(v, 0.15f, 1);
    animation->camera = movement(v, travel, chance(v, 0.3f) ? 0.6f : 0.15f);
    animation->camera.centre =
        (ps_point){(float)animation->size.width / 2, (float)animation->size.height / 2};
    animation->shutter = chance(v, 0.5f) ? 0.1f : uniform(v, 0.3f, 1.2f);
    animation->exposure =
        chance(v, 0.1f) ? log_uniform(v, 0.2f, 0.7f) : log_uniform(v, 0.75f, 1.25f);
    animation->noise = log_uniform(v, 0.3f, chance(v, 0.2f) ? 10 : 2.5f);
    const float light = chance(v, 0.3f) ? 1 : 0.3f;
    animation->gain = swing(v, 0.35f * light, 0.1f);
    animation->gamma = swing(v, 0.3f * light, 0.1f);
    for (int c = 0; c < 3; c++)
        animation->tints[c] = swing(v, 0.1f * light, 0.1f);
    animation->flare = rare_swing(v, 0.15f, 0.35f, 0.08f);
    animation->grey = chance(v, 0.12f);
    animation->seed = ps_random_bits(v->random);
}

void ps_animation_invent(ps_animation *animation, const ps_footage *footage, ps_size size,
                         float travel, ps_random *random)
{
    inventor v = {footage, random, travel, .pace = 1};
    v.pace = log_uniform(&v, 0.45f, 2);
    *animation = (ps_animation){.size = size, .count = 1};
    choose_camera(&v, animation);
    ps_sprite *background = animation->sprites;
    background->movement = movement(&v, 0.3f * travel, 0.3f);
    background->movement.x[1].size = background->movement.y[1].size = 0;
    if (chance(&v, 0.4f)) {
        v.pan = swing(&v, 400, 0.035f);
        v.pan.phase = uniform(&v, -0.4f, 0) + (chance(&v, 0.5f) ? PS_PI : 0);
        background->movement.x[0] = v.pan;
    }
    dress(&v, background, 0.5f);
    bend(&v, background, chance(&v, 0.25f) ? 0.12f : chance(&v, 0.5f) ? 0.02f : 0);
    for (int bodies = 1 + ps_random_below(random, MAX_BODIES);
         bodies && animation->count + MAX_LIMBS < PS_MAX_SPRITES; bodies--)
        add_body(&v, animation);
}

void ps_sprite_disguise(ps_sprite *sprite, const ps_sprite *model, ps_random *random)
{
    const inventor v = {.random = random};
    ps_keypoint key = {.sigma = ps_warp_scale(&model->mapping)};
    key.x = uniform(&v, 0, (float)model->texture.width);
    key.y = uniform(&v, 0, (float)model->texture.height);
    key.angle = any_angle(&v);
    sprite->mapping = ps_warp_of(&key);
    sprite->texture = model->texture;
    memmove(sprite->colour, model->colour, sizeof sprite->colour);
}

void ps_animation_add_spot(ps_animation *animation, ps_random *random)
{
    const inventor v = {.random = random};
    ps_sprite *background = animation->sprites, *spot = background + 1;
    if (animation->count == PS_MAX_SPRITES)
        return;
    memmove(spot + 1, spot, sizeof *spot * (size_t)(animation->count++ - 1));
    *spot = *background;
    const float radius = uniform(&v, 15, 45);
    outline(&v, spot, radius, radius * uniform(&v, 0.7f, 1.4f));
    spot->joint.x = uniform(&v, -0.4f, 0.4f) * (float)animation->size.width;
    spot->joint.y = uniform(&v, -0.4f, 0.4f) * (float)animation->size.height;
    memset(spot->colour, 0, sizeof spot->colour);
    const float light = uniform(&v, 30, 210);
    for (int c = 0; c < 3; c++)
        spot->colour[c][3] = light + uniform(&v, -25, 25);
}

void ps_animation_set_background(ps_animation *animation, const ps_image *frame, ps_point middle)
{
    ps_sprite *background = animation->sprites;
    background->texture = *frame;
    background->mapping.centre = middle;
    background->fade.swing.size = background->movement.x[0].size = 0;
    keep_colours(background);
}
