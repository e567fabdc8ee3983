/* Radii have a density proportional to r^-3, which makes the picture look alike at every scale. */
#include "learners/pairs/leaves.h"

#include <string.h>

#include "core/random.h"
#include "detectors/extractor.h"

enum { PICTURE_SIDE = 640, PLANKS = 900 };

void ps_draw_dead_leaves(uint8_t *pixels, int width, int height, uint64_t seed)
{
    memset(pixels, 128, (size_t)width * height);
    ps_random random = {seed};
    for (int leaf = 0; leaf < width * height / 30; leaf++) {
        const float radius = 2.5f / sqrtf(0.005f + ps_random_unit(&random));
        const float cx = (float)width * ps_random_unit(&random),
                    cy = (float)height * ps_random_unit(&random);
        const float grey = 255 * ps_random_unit(&random);
        for (int y = PS_MAX(0, (int)(cy - radius)); y < PS_MIN(height, (int)(cy + radius + 2)); y++)
            for (int x = PS_MAX(0, (int)(cx - radius)); x < PS_MIN(width, (int)(cx + radius + 2));
                 x++) {
                const float dx = (float)x - cx, dy = (float)y - cy, under = pixels[y * width + x];
                const float cover = ps_clampf(radius - sqrtf(dx * dx + dy * dy), 0, 1);
                pixels[y * width + x] = (uint8_t)(under + cover * (grey - under) + 0.5f);
            }
    }
}

/* Discs alone have no straight edges, corners or plain surfaces, which built scenes are made of. */
static void draw_planks(uint8_t *pixels, ps_random *random)
{
    for (int plank = 0; plank < PLANKS; plank++) {
        float r[7];
        for (int k = 0; k < PS_COUNT(r); k++)
            r[k] = ps_random_unit(random);
        /* They keep to the left two thirds, near three directions, and later ones are thinner. */
        const float cx = 0.6f * PICTURE_SIDE * r[0], cy = PICTURE_SIDE * r[1],
                    length = 8 + 50 * r[2] * r[2];
        const float width = 0.7f + 25 * r[3] * powf(1 - (float)plank / PLANKS, 4),
                    angle = (float)(plank % 3) * 0.8f + 0.2f * r[4];
        const float c = cosf(angle), s = sinf(angle), reach = length + width,
                    opacity = width > 4 ? 1 : r[6];
        for (int y = PS_MAX(0, (int)(cy - reach)); y < PS_MIN(PICTURE_SIDE, (int)(cy + reach)); y++)
            for (int x = PS_MAX(0, (int)(cx - reach)); x < PS_MIN(PICTURE_SIDE, (int)(cx + reach));
                 x++) {
                const float dx = (float)x - cx, dy = (float)y - cy,
                            under = pixels[y * PICTURE_SIDE + x];
                const float inside =
                    fminf(length - fabsf(c * dx + s * dy), width - fabsf(c * dy - s * dx));
                pixels[y * PICTURE_SIDE + x] =
                    (uint8_t)(under + opacity * ps_clampf(inside, 0, 1) * (255 * r[5] - under) +
                              0.5f);
            }
    }
}

int ps_cut_dead_leaves(uint8_t *patches, int count, float sigmas, int side, uint64_t seed,
                       ps_error *error)
{
    /* Fixed here, so that new defaults for the detector change neither training nor the gate. */
    const ps_detector_config config = {.backend = PS_BACKEND_SIMD,
                                       .keypoints = count,
                                       .orientations = 1,
                                       .double_below = 150000,
                                       .reduce_above = 2400000,
                                       .peak_threshold = 0.002f,
                                       .edge_threshold = 8,
                                       .spread = 0.25f,
                                       .scale_preference = 0.2f};
    PS_SCRATCH(uint8_t, pixels, PICTURE_SIDE * PICTURE_SIDE, error);
    ps_draw_dead_leaves(pixels, PICTURE_SIDE, PICTURE_SIDE, seed);
    ps_random random = ps_random_stream(seed, 1);
    draw_planks(pixels, &random);
    const ps_image picture = {pixels, PICTURE_SIDE, PICTURE_SIDE, PICTURE_SIDE};
    PS_SCOPED(ps_extractor) extractor = {0};
    const ps_keypoint *keypoints;
    PS_TRY(ps_extractor_open(&extractor, &config, PS_ISA_AUTO, error));
    const int found = ps_extractor_detect(&extractor, &picture, NULL, NULL, &keypoints, error);
    for (int i = 0; i < found; i++)
        /* A closer view is plainer and softer. */
        ps_cut_patch(extractor.space, &keypoints[i],
                     sigmas * exp2f(-1.3f * ps_random_unit(&random)), side,
                     patches + (size_t)i * side * side);
    return found;
}
