/* Radii have a density proportional to r^-3, which makes the picture look alike at every scale. */
#include "learners/pairs/leaves.h"

#include <string.h>

#include "core/random.h"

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
