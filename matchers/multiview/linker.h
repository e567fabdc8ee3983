/* Links a new view with several earlier ones, so that each point of the scene is one observation in
 * each view that shows it. This is what structure from motion wants.
 *
 *     ps_linker_begin(linker, &view);
 *     for each earlier view, the most alike first: ps_linker_add(linker, &earlier, error);
 *     ps_linker_finish(linker, mask, margin, error);
 *     for each of them again: ps_linker_pair(linker, k, &pair, error); */
#pragma once

#include "detectors/mask.h"
#include "matchers/matcher.h"
#include "matchers/multiview/view.h"

/* Its arrays are valid until the linker's next call. Matches are between observations. */
typedef struct {
    int id; /* of the earlier view */
    ps_two_views views;
    bool calibrated; /* the matches also fit the cameras, by this matrix */
    double essential[9];
} ps_linked_pair;

typedef struct ps_linker ps_linker;

/* Without `align`, observations are the features as they are, matched by descriptors alone. The
 * scorer is borrowed, and may be NULL. */
int ps_linker_create(ps_linker **linker, const ps_matcher_setup *setup, bool align,
                     ps_scorer *scorer, ps_error *error);
void ps_linker_destroy(ps_linker *linker);

/* The view is borrowed until its last pair has been taken. */
void ps_linker_begin(ps_linker *linker, ps_linked_view *view);

/* Returns how many points the two were found to share, without those that are only implied. */
int ps_linker_add(ps_linker *linker, const ps_linked_view *earlier, ps_error *error);

/* Sets the view's observations, and may drop some of its features. None is within `margin` sigmas
 * of the mask, which may be NULL. */
int ps_linker_finish(ps_linker *linker, const ps_mask *mask, float margin, ps_error *error);

/* The pair of the k-th view that was added. Its geometry is a fundamental matrix, or none. */
int ps_linker_pair(ps_linker *linker, int k, ps_linked_pair *pair, ps_error *error);
