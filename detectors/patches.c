/* Patch sampling.
 *
 * Pixel (u, v) of a patch of side n and width w sigma lies at
 *
 *     (x, y) + d R(angle) (u - (n - 1) / 2, v - (n - 1) / 2),        d = w sigma / n.
 *
 * Samples d apart alias unless the picture is blurred to about d / 2 first, so they are taken,
 * bilinearly, from the level of the scale space whose blur is nearest to that in ratio. */
#include "detectors/patches.h"

#include <string.h>

static void choose_level(float blur, int octaves, int *octave, int *level)
{
    const float softened = ps_level_sigma(PS_LEVEL_SOFTENED);
    *octave = 0;
    if (blur * blur < softened * PS_BASE_SIGMA) {
        const bool sharp = blur * blur < ps_level_sigma(PS_LEVEL_PICTURE) * softened;
        *level = sharp ? PS_LEVEL_PICTURE : PS_LEVEL_SOFTENED;
        return;
    }
    const float above_base = PS_LEVELS_PER_OCTAVE * log2f(blur / PS_BASE_SIGMA);
    const int index = (int)lrintf(ps_clampf(above_base, 0, PS_MAX_OCTAVES * PS_LEVELS));
    *octave = PS_MIN(index / PS_LEVELS_PER_OCTAVE, octaves - 1);
    *level = PS_MIN(index - *octave * PS_LEVELS_PER_OCTAVE, PS_LEVELS - 1);
}

void ps_cut_patch(const ps_scale_space *space, const ps_keypoint *keypoint, float sigmas, int side,
                  uint8_t *patch)
{
    const ps_scale_layout layout = ps_scale_space_layout(space);
    if (!layout.octaves) {
        memset(patch, 0, (size_t)side * side);
        return;
    }
    const float spacing = sigmas * keypoint->sigma / (float)side;
    int octave, level;
    choose_level(spacing / 2 / layout.step, layout.octaves, &octave, &level);

    const float step = layout.step * (float)(1 << octave);
    const float c = cosf(keypoint->angle) * spacing / step,
                s = sinf(keypoint->angle) * spacing / step;
    ps_grid grid = {.across = {c, s}, .down = {-s, c}};
    ps_grid_centre(
        &grid,
        (ps_point){(keypoint->x - layout.origin) / step, (keypoint->y - layout.origin) / step},
        side);
    const ps_plane plane = ps_scale_space_level(space, octave, level);
    ps_scale_space_kernels(space)->sample(patch, side, &plane, &grid);
}

typedef struct {
    float place; /* first, for ps_ascending_floats */
    int index;
} visit;

void ps_cut_patches(const ps_scale_space *space, const ps_keypoint *keypoints, int count, int side,
                    uint8_t *patches)
{
    enum { RUN = 2048 };
    /* Keypoints come best first, from all over. Taken scale by scale from the top down, one
     * patch's pixels are still in cache for the next. */
    for (int first = 0; first < count; first += RUN) {
        visit order[RUN];
        const int length = PS_MIN(RUN, count - first);
        for (int i = 0; i < length; i++) {
            const ps_keypoint *key = &keypoints[first + i];
            order[i] = (visit){floorf(2 * log2f(key->sigma)) * PS_MAX_SIDE + key->y, first + i};
        }
        qsort(order, (size_t)length, sizeof *order, ps_ascending_floats);
        for (const visit *v = order; v < order + length; v++)
            ps_cut_patch(space, &keypoints[v->index], PS_PATCH_SIGMAS, side,
                         patches + (size_t)v->index * side * side);
    }
}
