/* Chooses the frames that a reconstruction should have, which are called its views. */
#pragma once

#include "matchers/features.h"
#include "matchers/id_table.h"

/* Zero-initialise it, and clear `has_view` when another video starts. */
typedef struct {
    bool has_view;
    ps_held_features last; /* the keypoints of the last view */
    ps_id_table tracks;    /* and its tracks */
    int shared;            /* with the frame before this one */
    float usual_sharpness;
} ps_view_selector;

typedef struct {
    float motion;  /* in pixels */
    int keypoints; /* the fewest that a view of a video has */
    float gap;     /* frames for each view, unless the overlap needs more views */
} ps_view_rule;

typedef struct {
    int64_t number;
    bool still;
    const ps_held_features *features; /* with their tracks */
    const ps_image *picture;          /* without pixels, every frame counts as sharp */
} ps_view_candidate;

void ps_view_selector_free(ps_view_selector *selector);

/* Returns 1 if the next frame is a view. */
int ps_select_view(ps_view_selector *selector, const ps_view_candidate *frame, ps_view_rule rule,
                   ps_error *error);
