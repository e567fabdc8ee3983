/* The limits that alignment, tracking and linking share. A number that one file alone needs is at
 * the top of that file.
 *
 * A score is the correlation of two aligned patches, from -1 to 1. The more places a guess could
 * have come from, the likelier it is that one of them aligns by chance, so the less is known
 * beforehand, the higher the score that is asked for.
 *
 * A sample is the step between two values of a template. A pixel is one of detection, which is
 * larger than the picture's own if that was reduced. */
#pragma once

#include <stdbool.h>

#include "core/image.h"

/* Unrelated patches reach this after a few steps, so a coarse window under it gives no guess. */
#define PS_CHANCE_SCORE 0.4f
/* Enough for a guess that will itself be aligned and checked. */
#define PS_GUESS_SCORE 0.5f
/* For a place that the descriptor or a homography has named, which leaves little to chance. */
#define PS_NAMED_SCORE 0.7f
/* For a place to which optical flow has followed the point from the frame before. */
#define PS_FLOWED_SCORE 0.75f
/* For a place that the neighbours' motion has predicted. */
#define PS_PREDICTED_SCORE 0.8f
/* For a point that was lost, which is tried at many places in many frames. */
#define PS_RETURNED_SCORE 0.88f
/* A patch that aligns this well has kept its look. */
#define PS_UNCHANGED_SCORE 0.9f
/* A prediction that aligns this well needs no second opinion. */
#define PS_SURE_SCORE 0.92f
/* Some error remains at a correlation of 1, so what a score leaves unexplained is taken from this.
 */
#define PS_PERFECT_SCORE 1.002f

/* The step between a template's samples, in sigmas of its keypoint. Its 16 samples then cover the
 * blob and its rim. */
#define PS_SAMPLE_SIGMAS 0.45f
/* Samples from its start within which alignment converges. One that goes further has slid. */
#define PS_ALIGNMENT_REACH 2.f

/* Pixels by which a prediction from the neighbours may be off. */
#define PS_NEAR_PIXELS 12.f
/* Pixels within which another point's motion says something of this one's. */
#define PS_NEIGHBOUR_PIXELS 40.f
/* Pixels within which two keypoints are on one spot. */
#define PS_SAME_SPOT_PIXELS 2.f

/* A link is believed if so many of about so many around it have moved as it has. */
enum { PS_SUPPORTERS = 2, PS_NEIGHBOURS = 10 };

/* Two detections of one point are less than a level and a half of the scale space apart. */
static inline bool ps_same_scale(const ps_keypoint *a, const ps_keypoint *b)
{
    return fmaxf(a->sigma / b->sigma, b->sigma / a->sigma) < 1.4f;
}
