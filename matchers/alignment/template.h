/* A patch that is ready to be aligned into other pictures. */
#pragma once

#include "matchers/alignment/pyramid.h"
#include "matchers/alignment/warp.h"

/* What an alignment may change: the number of a warp's parameters. A fixed template is only scored.
 */
typedef enum { PS_FIXED = 0, PS_SHIFT = 2, PS_AFFINE = 6 } ps_freedom;

typedef struct {
    ps_template_patch patch; /* first, so that it is as well aligned as the whole */
    ps_point ramp;           /* the slope of the patch, which does not count toward a score */
    float blur;              /* a pixel of the level that it was cut from, in samples */
    float contrast;          /* its deviation, in greys; 0 if it is too plain to be aligned */
    float sharpness;         /* how fast it changes along its weakest direction, for each sample */
    float solver[10][8];     /* from a picture's moments to a step, padded to whole vectors */
} ps_template;

/* Returns whether the patch can be aligned. */
bool ps_template_cut(ps_template *template, const ps_pyramid *pyramid, const ps_warp *warp,
                     ps_freedom freedom);

/* Improves the warp by at most `steps` steps, and returns the correlation there, from -1 to 1. It
 * is -1 if the template is too plain, or if the warp leaves the picture or loses its shape. */
float ps_align(const ps_template *template, const ps_pyramid *pyramid, ps_warp *warp, int steps);

/* Likewise, for video, where guesses are good and there are many to try. It ends at a step of under
 * `last_step` samples, or as soon as the score cannot be expected to reach `least`. */
float ps_align_quickly(const ps_template *template, const ps_pyramid *pyramid, ps_warp *warp,
                       float least, float last_step);

/* Scores the template with the warp moved by 0 to 15 samples across, much faster than aligning it
 * at each place would. Shading is not allowed for. */
void ps_template_slide(const ps_template *template, const ps_pyramid *pyramid, const ps_warp *warp,
                       float scores[PS_TEMPLATE_SIDE]);

/* How alike parts of a patch and of a picture are, from -1 to 1. Unlike the score of the whole,
 * these stay high while something covers the patch's edge. */
typedef struct {
    float middle; /* of the middle 8 x 8 samples */
    float corner; /* of the best 12 x 12, which are in a corner */
    float misfit; /* the variance of the difference in the middle, in square greys */
} ps_part_scores;

/* All are 0 if the template is too plain, or if the warp leaves the picture. */
ps_part_scores ps_template_score_parts(const ps_template *template, const ps_pyramid *pyramid,
                                       const ps_warp *warp);

/* Whether an alignment with this score fixes a place. One of a faint edge can slide along it. A
 * `spacing` in pixels, unless it is 0, also asks for a precision in pixels. */
bool ps_template_pins(const ps_template *template, float score, float spacing);

/* Of a place, in square pixels. */
typedef struct {
    float xx, xy, yy;
} ps_covariance;

/* How uncertain the place is that an alignment with this score has ended at. */
ps_covariance ps_template_covariance(const ps_template *template, const ps_warp *warp, float score);

/* The distance between two patches of unit length that have this correlation. */
static inline float ps_patch_distance(float correlation)
{
    return sqrtf(2 - 2 * ps_clampf(correlation, -1, 1));
}
