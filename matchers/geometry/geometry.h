/* Robust verification of matches by a fundamental matrix, a homography, or a special case of one.
 */
#pragma once

#include "core/image.h"
#include "core/memory.h"
#include "matchers/geometry/kinds.h"
#include "matchers/search/nearest.h"

/* The point nearest to q that the model allows for p; with no model, q. All three are
 * in the pictures as they were taken. It is NaN where a camera's model ends. */
ps_point ps_geometry_nearest(const ps_geometry *geometry, ps_point p, ps_point q);

/* About the error of that match, to compare with matcher.tolerance. */
float ps_geometry_error(const ps_geometry *geometry, ps_point p, ps_point q);

/* Fits config->geometry, and keeps the matches that agree with it, in their order; none, if
 * nothing fits. Returns their number, or a failure. The result depends only on the arguments. */
int ps_verify(const ps_matcher_config *config, const ps_keypoint *first, const ps_keypoint *second,
              ps_match *matches, int count, uint64_t seed, ps_geometry *geometry, ps_error *error);
