/* Which part of the range of deep samples becomes the 256 greys; private to this folder. */
#pragma once

#include <stdint.h>

/* Zero-initialise it before a video's first frame. */
typedef struct {
    float low, width;
} ps_levels;

/* A pixel, and those PS_PROBE_NEAR and PS_PROBE_FAR to its left and right. All are numbers. */
typedef struct {
    float centre, near[2], far[2];
} ps_probe;

enum { PS_PROBE_NEAR = 3, PS_PROBE_FAR = 18 };

/* Takes probes from all over a frame, and reorders them. Samples are whole numbers under `range`,
 * or floats if that is 0. */
void ps_levels_update(ps_levels *levels, ps_probe *probes, int count, int range);

static inline uint8_t ps_level_of(ps_levels levels, float sample)
{
    const float level = (sample - levels.low) * (256 / levels.width);
    return (uint8_t)(level > 255 ? 255 : level > 0 ? level : 0);
}
