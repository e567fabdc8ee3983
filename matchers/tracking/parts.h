/* The parts of the tracker; private to assembly.c, which makes them, and tracker.c, which uses
 * them.
 */
#pragma once

#include "matchers/alignment/specks.h"
#include "matchers/geometry/plane.h"
#include "matchers/multiview/selection.h"
#include "matchers/targets/follower.h"
#include "matchers/tracking/aligner.h"
#include "matchers/tracking/redetector.h"
#include "matchers/tracking/setup.h"
#include "matchers/tracking/uncertainty.h"

struct ps_tracker {
    ps_tracker_setup setup;
    ps_describer *first_describer, *adopted_describer; /* the second may be NULL */
    ps_scorer *scorer;
    ps_matcher *matcher;

    ps_track_store store;
    ps_detections detections;
    ps_aligner aligner;
    ps_redetector redetector;
    ps_dense_search *search; /* NULL until it is needed, and so is the follower */
    ps_follower *follower;
    ps_plane_history plane;
    ps_uncertainty uncertainty;
    ps_view_selector selector;
    ps_loop_finder *loop_finder;
    void *own_places;

    ps_reference now, previous, anchor;
    bool has_now, has_anchor;
    ps_pyramid pyramids[3]; /* of those three, which may share one */
    ps_speck_filter specks;
    ps_stereo stereo;
    ps_step step;
    ps_field motion;
    ps_bytes how_found, covariances, matches, done, place_descriptors;
};

static inline ps_matcher_setup ps_tracker_matcher_setup(const ps_tracker_setup *setup,
                                                        bool with_patches)
{
    return (ps_matcher_setup){setup->matcher, setup->arithmetic,
                              ps_model_descriptor_type(setup->model),
                              with_patches ? ps_model_patch_side(setup->model) : 0, setup->seed};
}

static inline ps_loops_setup ps_tracker_loops_setup(const ps_tracker_setup *setup)
{
    return (ps_loops_setup){setup->loops, ps_tracker_matcher_setup(setup, false),
                            setup->detector.keypoints};
}
