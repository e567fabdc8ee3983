/* Matches two views by their descriptors: mutual nearest neighbours, the RBM's veto, and geometry.
 * The match stage, the COLMAP output and the library all call this. */
#pragma once

#include "descriptors/describer.h"
#include "descriptors/rbm/scorer.h"
#include "matchers/features.h"
#include "matchers/geometry/geometry.h"

typedef struct ps_matcher ps_matcher;

/* Everything that a matcher is made from. */
typedef struct {
    ps_matcher_config config;
    ps_arithmetic arithmetic;
    ps_descriptor_type type;
    int patch_side; /* of the patches that come with the features, or 0 if none do */
    uint64_t seed;
} ps_matcher_setup;

/* Its arrays are valid until the matcher's next call. */
typedef struct {
    const ps_match *candidates, *matches; /* before geometry, and after it */
    int candidate_count, count;
    ps_geometry geometry;
} ps_two_views;

int ps_matcher_create(ps_matcher **matcher, const ps_matcher_setup *setup, ps_error *error);
void ps_matcher_destroy(ps_matcher *matcher);

/* From now on, scores each match, and applies matcher.rbm_veto. The scorer is borrowed. */
void ps_matcher_score_with(ps_matcher *matcher, ps_scorer *scorer);

/* From now on, the first view and the second are of these cameras. */
void ps_matcher_use_cameras(ps_matcher *matcher, const ps_camera cameras[2]);

/* With a scorer: scores matches, drops those that are vetoed, and returns how many are left. */
int ps_matcher_score(const ps_matcher *matcher, const ps_features *from, const ps_features *to,
                     ps_match *matches, int count);

ps_descriptor_type ps_matcher_type(const ps_matcher *matcher);

/* Lends the mutual nearest neighbours that pass the veto, and returns their number. */
int ps_match_descriptors(ps_matcher *matcher, const ps_features *first, const ps_features *second,
                         const ps_match **candidates, ps_error *error);

/* Those, and geometry. `pixel` is the size of a pixel of detection in the second view, 1 unless
 * that was reduced. */
int ps_match_views(ps_matcher *matcher, const ps_features *first, const ps_features *second,
                   float pixel, uint64_t seed, ps_two_views *result, ps_error *error);
