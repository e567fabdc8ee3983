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

enum { RUN = 1024 };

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

typedef struct {
    ps_plane plane;
    ps_point centre;
    ps_grid grid;
} cut;

static cut plan_cut(const ps_scale_space *space, const ps_keypoint *keypoint, float sigmas,
                    int side)
{
    const ps_scale_layout layout = ps_scale_space_layout(space);
    const float spacing = sigmas * keypoint->sigma / (float)side;
    int octave, level;
    choose_level(spacing / 2 / layout.step, layout.octaves, &octave, &level);

    const float step = layout.step * (float)(1 << octave);
    const float c = cosf(keypoint->angle) * spacing / step,
                s = sinf(keypoint->angle) * spacing / step;
    cut planned = {ps_scale_space_level(space, octave, level),
                   {(keypoint->x - layout.origin) / step, (keypoint->y - layout.origin) / step},
                   {.across = {c, s}, .down = {-s, c}}};
    ps_grid_centre(&planned.grid, planned.centre, side);
    return planned;
}

void ps_cut_patch(const ps_scale_space *space, const ps_keypoint *keypoint, float sigmas, int side,
                  uint8_t *patch)
{
    if (!ps_scale_space_layout(space).octaves) {
        memset(patch, 0, (size_t)side * side);
        return;
    }
    const cut planned = plan_cut(space, keypoint, sigmas, side);
    ps_scale_space_kernels(space)->sample(patch, side, &planned.plane, &planned.grid);
}

typedef struct {
    float place; /* first, for ps_ascending_floats */
    int index;
} visit;

/* Keypoints come best first, from all over. They are taken level by level from the top down, so
 * that one patch's pixels are still in cache for the next. */
static void cut_in_order(const ps_scale_space *space, const ps_keypoint *keypoints, int count,
                         int side, uint8_t *patches)
{
    cut cuts[RUN];
    visit order[RUN];
    const int16_t *origin = ps_scale_space_level(space, 0, PS_LEVEL_PICTURE).pixels;
    for (int i = 0; i < count; i++) {
        const cut *c = &cuts[i];
        cuts[i] = plan_cut(space, &keypoints[i], PS_PATCH_SIGMAS, side);
        order[i] =
            (visit){(float)(c->plane.pixels - origin) + c->centre.y * (float)c->plane.stride, i};
    }
    qsort(order, (size_t)count, sizeof *order, ps_ascending_floats);
    for (int i = 0; i < count; i++) {
        const cut *now = &cuts[order[i].index],
                  *next = &cuts[order[PS_MIN(i + 1, count - 1)].index];
        ps_prefetch_box(&next->plane, next->centre,
                        (fabsf(next->grid.across.x) + fabsf(next->grid.across.y)) * (float)side /
                            2);
        ps_scale_space_kernels(space)->sample(patches + (size_t)order[i].index * side * side, side,
                                              &now->plane, &now->grid);
    }
}

void ps_cut_patches(const ps_scale_space *space, const ps_keypoint *keypoints, int count, int side,
                    uint8_t *patches)
{
    if (!ps_scale_space_layout(space).octaves) {
        memset(patches, 0, (size_t)count * side * side);
        return;
    }
    for (int first = 0; first < count; first += RUN)
        cut_in_order(space, keypoints + first, PS_MIN(RUN, count - first), side,
                     patches + (size_t)first * side * side);
}
