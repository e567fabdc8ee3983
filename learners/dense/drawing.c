/* Draws an animation. Each sprite is drawn by itself, as RGBA with the colours times the opacity,
 * blurred by its own motion and focus, and laid over those behind it. Then comes the camera: gain,
 * tint, gamma and noise. */
#include <stdlib.h>
#include <string.h>

#include "core/luma.h"
#include "learners/dense/sprite.h"

enum { CELL = 4 /* pixels between exact samples of a sprite */, MAX_TAPS = 4, MAX_SMEAR = 10 };

typedef struct {
    int left, top, right, bottom;
} box;

typedef float rgba __attribute__((vector_size(16)));

/* A sample as two vectors, to interpolate it. */
typedef union {
    ps_sprite_sample sample;
    rgba halves[2];
} sample_lanes;

/* A coordinate in 256ths of a pixel, mirrored into a texture's side. */
static inline int mirrored(float coordinate, int side)
{
    const int last = 256 * (side - 1);
    int at = abs((int)(256 * coordinate));
    if (at >= last) {
        at %= 2 * last;
        at = PS_MIN(PS_MIN(at, 2 * last - at), last - 1);
    }
    return at;
}

static inline rgba texel_at(const uint8_t *pixel)
{
    typedef uint8_t bytes __attribute__((vector_size(16)));
    typedef uint16_t words __attribute__((vector_size(16)));
    typedef int32_t integers __attribute__((vector_size(16)));
    int32_t packed;
    memcpy(&packed, pixel, sizeof packed);
    /* As shuffles, since GCC 12 widens a vector one lane at a time. */
    const words wide =
        (words)__builtin_shufflevector((bytes)(integers){packed}, (bytes){0}, 0, 16, 1, 17, 2, 18,
                                       3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return __builtin_convertvector(
        (integers)__builtin_shufflevector(wide, (words){0}, 0, 8, 1, 9, 2, 10, 3, 11), rgba);
}

/* Its fourth lane means nothing. */
static inline rgba look_up(const ps_image *texture, ps_point at)
{
    const int x = mirrored(at.x, texture->width), y = mirrored(at.y, texture->height);
    const uint8_t *pixel = texture->pixels + (y >> 8) * texture->stride + 3 * (x >> 8);
    const float right = (float)(x & 255) / 256, below = (float)(y & 255) / 256;
    const rgba a = texel_at(pixel), b = texel_at(pixel + 3), c = texel_at(pixel + texture->stride),
               d = texel_at(pixel + texture->stride + 3);
    const rgba upper = a + right * (b - a), lower = c + right * (d - c);
    return upper + below * (lower - upper);
}

static inline rgba shade(const ps_sprite *sprite, const ps_sprite_sample *s, const rgba colour[4])
{
    const float cover = ps_sprite_cover(sprite, s);
    if (cover == 0)
        return (rgba){0};
    rgba texel = look_up(&sprite->texture, s->texel);
    if (s->fade != 0)
        texel +=
            fabsf(s->fade) *
            (look_up(&sprite->overlay, ps_point_plus(s->texel, sprite->overlay_offset)) - texel);
    rgba result =
        s->shade * (texel[0] * colour[0] + texel[1] * colour[1] + texel[2] * colour[2] + colour[3]);
    result[3] = 1;
    return cover * result;
}

static sample_lanes between(sample_lanes a, sample_lanes b, int step)
{
    for (int h = 0; h < 2; h++)
        a.halves[h] += (float)step / CELL * (b.halves[h] - a.halves[h]);
    return a;
}

static sample_lanes exact(const ps_sprite_pose *pose, int x, int y)
{
    return (sample_lanes){ps_sprite_sample_at(pose, (ps_point){(float)x, (float)y})};
}

/* `nodes` is room for a row of samples. */
static void paint(const ps_sprite_pose *pose, box b, int width, sample_lanes *nodes, rgba *layer)
{
    rgba colour[4];
    for (int k = 0; k < 4; k++)
        colour[k] = (rgba){pose->sprite->colour[0][k], pose->sprite->colour[1][k],
                           pose->sprite->colour[2][k], 0};
    for (int x = b.left; x <= b.right; x += CELL)
        nodes[x / CELL] = exact(pose, x, b.top);
    for (int y = b.top; y < b.bottom; y += CELL) {
        sample_lanes lower_left = exact(pose, b.left, y + CELL);
        for (int x = b.left; x < b.right; x += CELL) {
            const sample_lanes lower_right = exact(pose, x + CELL, y + CELL);
            for (int v = 0; v < CELL; v++) {
                const sample_lanes left = between(nodes[x / CELL], lower_left, v),
                                   right = between(nodes[x / CELL + 1], lower_right, v);
                for (int u = 0; u < CELL; u++) {
                    const sample_lanes here = between(left, right, u);
                    layer[(y + v) * width + x + u] = shade(pose->sprite, &here.sample, colour);
                }
            }
            nodes[x / CELL] = lower_left;
            lower_left = lower_right;
        }
        nodes[b.right / CELL] = lower_left;
    }
}

/* The mean along the line from -reach to reach. Returns false, and does nothing, if that is short.
 */
static bool smear(const rgba *in, rgba *restrict out, box b, int width, ps_point reach)
{
    const int taps = PS_MIN((int)(ps_length(reach) + 0.4f), MAX_TAPS);
    if (!taps)
        return false;
    const float weight = 1 / (float)(2 * taps + 1);
    for (int y = b.top; y < b.bottom; y++) {
        memset(out + y * width + b.left, 0, sizeof *out * (b.right - b.left));
        for (int t = -taps; t <= taps; t++) {
            const int dx = (int)lrintf(reach.x * (float)t / (float)taps),
                      dy = (int)lrintf(reach.y * (float)t / (float)taps);
            const rgba *row = in + ps_clamp(y + dy, b.top, b.bottom - 1) * width;
            for (int x = b.left; x < b.right; x++)
                out[y * width + x] += weight * row[ps_clamp(x + dx, b.left, b.right - 1)];
        }
    }
    return true;
}

static box bounds_of(const ps_sprite_pose *pose, ps_size size, float margin)
{
    const ps_warp *w = &pose->to_picture;
    if (pose->sprite->radii.x == 0)
        return (box){0, 0, size.width, size.height};
    const float a = PS_SPRITE_EXTENT(pose->sprite->radii.x),
                b = PS_SPRITE_EXTENT(pose->sprite->radii.y);
    const float x = hypotf(a * w->across.x, b * w->down.x) + margin,
                y = hypotf(a * w->across.y, b * w->down.y) + margin;
    return (box){ps_clamp((int)(w->centre.x - x), 0, size.width) / CELL * CELL,
                 ps_clamp((int)(w->centre.y - y), 0, size.height) / CELL * CELL,
                 ps_round_up(ps_clamp((int)(w->centre.x + x), 0, size.width), CELL),
                 ps_round_up(ps_clamp((int)(w->centre.y + y), 0, size.height), CELL)};
}

static void draw_sprite(const ps_animation *animation, int index, float time, rgba *picture,
                        uint8_t *fronts)
{
    const int width = animation->size.width, pixels = width * animation->size.height;
    const ps_sprite_pose pose = ps_sprite_pose_at(animation, index, time);
    const ps_point shift = ps_point_minus(
        ps_sprite_pose_at(animation, index, time + animation->shutter / 2).to_picture.centre,
        pose.to_picture.centre);
    const float kept = MAX_SMEAR / fmaxf(ps_length(shift), MAX_SMEAR),
                focus = fabsf(ps_swing_at(pose.sprite->focus, time));
    const ps_point blurs[] = {{kept * shift.x, kept * shift.y}, {focus, 0}, {0, focus}};
    const box b = bounds_of(&pose, animation->size, ps_length(blurs[0]) / 2);
    if (b.left == b.right || b.top == b.bottom)
        return;
    rgba *layer = picture + pixels, *spare = layer + pixels;
    paint(&pose, b, width, (sample_lanes *)spare, layer);
    for (int y = b.top; y < b.bottom; y++)
        for (int i = y * width + b.left; i < y * width + b.right; i++)
            fronts[i] = layer[i][3] >= 0.5f ? (uint8_t)index : fronts[i];
    for (int i = 0; i < PS_COUNT(blurs); i++)
        if (smear(layer, spare, b, width, blurs[i])) {
            rgba *smeared = spare;
            spare = layer;
            layer = smeared;
        }
    for (int y = b.top; y < b.bottom; y++)
        for (int i = y * width + b.left; i < y * width + b.right; i++)
            picture[i] = index ? layer[i] + (1 - layer[i][3]) * picture[i] : layer[i];
}

static void expose(const ps_animation *animation, float time, const rgba *picture, uint8_t *rgb)
{
    float curves[3][256];
    const float gamma = expf(ps_swing_at(animation->gamma, time)),
                flare = fabsf(ps_swing_at(animation->flare, time));
    for (int c = 0; c < 3; c++) {
        const float gain = animation->exposure * expf(ps_swing_at(animation->gain, time) +
                                                      ps_swing_at(animation->tints[c], time));
        for (int i = 0; i < 256; i++)
            curves[c][i] = 255 * (flare + (1 - flare) * gain * powf((float)i / 255, gamma)) + 0.5f;
    }
    ps_random random = ps_random_stream(animation->seed, (uint64_t)(int64_t)(256 * time));
    const float unit = animation->noise / 104; /* the deviation of a difference of random bytes */
    for (int i = 0; i < animation->size.width * animation->size.height; i++, rgb += 3) {
        uint64_t bits = ps_random_bits(&random);
        const int shared = (int)(bits >> 56) - (int)(bits >> 48 & 255);
        for (int c = 0; c < 3; c++, bits >>= 16) {
            const int own = (int)(bits & 255) - (int)(bits >> 8 & 255);
            const float value = curves[c][(int)ps_clampf(picture[i][c] + 0.5f, 0, 255)];
            rgb[c] = (uint8_t)ps_clampf(value + unit * ((float)shared + 0.5f * (float)own), 0, 255);
        }
        if (animation->grey)
            rgb[0] = rgb[1] = rgb[2] = (uint8_t)ps_luma(rgb[0], rgb[1], rgb[2]);
    }
}

void ps_animation_draw(const ps_animation *animation, float time, float *canvas, uint8_t *rgb,
                       uint8_t *fronts)
{
    for (int i = 0; i < animation->count; i++)
        draw_sprite(animation, i, time, (rgba *)canvas, fronts);
    expose(animation, time, (rgba *)canvas, rgb);
}
