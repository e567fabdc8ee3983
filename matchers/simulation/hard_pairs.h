/* Matches two photographs that the descriptor cannot match as they are: a steep view with a frontal
 * one, a night with a day, or a thermal picture with a visible one. */
#pragma once

#include "descriptors/describer.h"
#include "detectors/detector.h"
#include "matchers/alignment/growth.h"
#include "matchers/matcher.h"

typedef struct {
    ps_growth growth; /* that has been tried; its candidates are not used */
    /* A picture that comes again under the same number is not simulated again. */
    int64_t numbers[2];
    ps_describer *describer;
    const ps_ranking_net *ranking;
    const ps_mask *mask; /* of both pictures, or NULL */
} ps_hard_pair;

typedef struct ps_hard_matcher ps_hard_matcher;

/* It costs nothing until it meets a hard pair. */
int ps_hard_matcher_create(ps_hard_matcher **out, const ps_matcher_setup *matcher,
                           const ps_detector_config *detector, int patch_side, ps_error *error);
void ps_hard_matcher_destroy(ps_hard_matcher *matcher);

/* For when the weights change, or numbers will be given again. The matcher may be NULL. */
void ps_hard_matcher_forget(ps_hard_matcher *matcher);

/* Takes the field and the geometry that ps_grow_matches has given. If those have too few links, and
 * simulation finds enough, it replaces them. The result depends only on the pair. */
int ps_match_hard_pair(ps_hard_matcher *matcher, const ps_hard_pair *pair, ps_field *field,
                       ps_geometry *geometry, ps_error *error);
