/* Draws a picture as another camera would have taken it: from elsewhere, or in other tones. */
#pragma once

#include "matchers/alignment/pyramid.h"
#include "matchers/alignment/warp.h"

typedef enum { PS_TONE_PLAIN, PS_TONE_NEGATIVE, PS_TONE_EDGES } ps_tone;

/* The part of a picture that a rendering shows. Its pixel p lies at ps_warp_point(&map, p), and the
 * map's two axes are about at right angles. */
typedef struct {
    ps_warp map;
    int width, height;
} ps_window;

/* Zero-initialise it. */
typedef struct {
    ps_image picture;
    ps_bytes pixels, scratch;
} ps_rendering;

void ps_rendering_free(ps_rendering *rendering);

/* The least window with these axes that holds a whole picture. */
ps_window ps_window_around(const ps_pyramid *picture, const ps_warp *axes);

/* Two windows in which two pictures look alike, if `map` takes the first's points to the second's.
 * Neither has pixels smaller than `steps` says. Returns false if they have nothing in common. */
bool ps_windows_in_common(const ps_pyramid *const pictures[2], const ps_warp *map,
                          const float steps[2], ps_window windows[2]);

int ps_render(ps_rendering *rendering, const ps_pyramid *picture, const ps_window *window,
              ps_tone tone, ps_error *error);

/* The map that undoes one which takes p to ps_warp_point(map, p). */
static inline ps_warp ps_map_inverse(const ps_warp *map)
{
    ps_warp inverse = ps_warp_between(map, &(ps_warp){{0, 0}, {1, 0}, {0, 1}});
    inverse.centre = ps_warp_vector(&inverse, (ps_point){-map->centre.x, -map->centre.y});
    return inverse;
}

/* `inner`, and then `outer`. */
static inline ps_warp ps_map_after(const ps_warp *outer, const ps_warp *inner)
{
    ps_warp both = ps_warp_after(outer, inner);
    both.centre = ps_warp_point(outer, inner->centre);
    return both;
}

/* How much more it lengthens one direction than the other. A mirror gives infinity. */
static inline float ps_warp_tilt(const ps_warp *w)
{
    const ps_warp unit = ps_warp_upright(w->centre, 1 / ps_warp_scale(w)),
                  shape = ps_warp_after(&unit, w);
    const float stretch = ps_warp_stretch(&shape);
    return stretch * stretch;
}
