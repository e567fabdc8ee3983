/* Simulated views of a picture: their keypoints and descriptors, and what two of them agree on. */
#pragma once

#include "descriptors/describer.h"
#include "detectors/extractor.h"
#include "matchers/alignment/field.h"
#include "matchers/features.h"
#include "matchers/matcher.h"
#include "matchers/simulation/rendering.h"

typedef struct {
    ps_window window;
    ps_tone tone;
    bool upright;              /* its keypoints are not turned to their gradients */
    ps_held_features features; /* in the window's pixels */
} ps_simulated_view;

/* Zero-initialise it, and set the members down to `mask`. The pointers are borrowed. */
typedef struct {
    ps_matcher_setup matcher;
    ps_detector_config detector;
    int patch_side;
    ps_describer *describer;
    const ps_ranking_net *ranking;
    const ps_mask *mask;

    ps_extractor extractor;
    ps_rendering rendering; /* of the view that was made last */
    ps_search *search;
    ps_bytes patches, candidates;
    int candidate_count;
    ps_field field;
} ps_simulator;

/* The matches between two views that one affine map explains. */
typedef struct {
    int spots;   /* their number, with those that lie together counted once */
    ps_warp map; /* from the first picture to the second */
} ps_consensus;

void ps_simulator_free(ps_simulator *simulator);

/* The views that follow have this tilt, and get this share of the detector's keypoints. */
int ps_simulator_prepare(ps_simulator *simulator, float share, float tilt, ps_error *error);

/* Gives features to a view whose other members are set. */
int ps_simulate(ps_simulator *simulator, const ps_pyramid *picture, ps_simulated_view *view,
                ps_error *error);

/* Leaves the mutual nearest neighbours in `candidates`, and if there are spots, a link for each in
 * `field`. */
int ps_find_consensus(ps_simulator *simulator, const ps_simulated_view *first,
                      const ps_simulated_view *second, ps_consensus *consensus, ps_error *error);
