/* The pose of a region whose points move as one, from a grid of patches of its views. */
#pragma once

#include "matchers/regions/view.h"

enum { PS_MAX_PATCHES = 256 };

/* The view of its birth, which does not drift; and a later one, for when that no longer serves. */
enum { PS_FIRST_VIEW, PS_RECENT_VIEW, PS_REGION_VIEWS };

/* The result of looking for a region. */
typedef struct {
    ps_matrix3 pose;
    int count;         /* of the patches that agree with it */
    float share;       /* their part of the texture that could be seen, from 0 to 1 */
    float first_share; /* likewise, of those that came from the first view */
    float score;       /* their mean correlation */
    float deviation;   /* expected of the worst corner, in the region's coordinates */
    bool agrees[PS_MAX_PATCHES];
} ps_patch_fit;

/* Zero-initialise it, and do not move it. */
typedef struct {
    bool planar;   /* the pose is any homography; otherwise it only turns and stretches */
    ps_point half; /* of the region */
    float reach;   /* of the grid, as a share of that */
    int columns, rows;
    ps_view views[PS_REGION_VIEWS];
    bool in_recent[PS_MAX_PATCHES]; /* the recent view shows the region there */
    bool agreed[PS_MAX_PATCHES];    /* in the last frame; for the owner to set */
    float usual_share;              /* of late; likewise */
} ps_patches;

int ps_patches_start(ps_patches *patches, bool planar, const ps_region_picture *picture,
                     const ps_matrix3 *pose, ps_point half, ps_error *error);
void ps_patches_free(ps_patches *patches);

/* Takes the recent view. `shown` says which patches to use from it, beside those that the first
 * view lacks, or is NULL for all. */
int ps_patches_renew(ps_patches *patches, const ps_region_picture *picture, const ps_matrix3 *pose,
                     const bool *shown, ps_error *error);

/* Keeps only the first view. */
void ps_patches_forget(ps_patches *patches);

/* Moves the region in a view as it was moved from a fit, so that the next fit keeps that.
 */
void ps_patches_amend(ps_patches *patches, int view, const ps_matrix3 *fitted,
                      const ps_matrix3 *pose);

/* Improves a guess by optical flow from the last frame, in which the region had `last_pose`. */
int ps_patches_flow(const ps_patches *patches, const ps_pyramid *last, const ps_matrix3 *last_pose,
                    const ps_pyramid *now, ps_matrix3 *guess, ps_error *error);

/* Improves a rough guess, by larger patches of the views. */
int ps_patches_approach(const ps_patches *patches, const ps_pyramid *now, ps_matrix3 *guess,
                        ps_error *error);

/* Aligns the views, from a guess of which some part is right to a few samples. */
int ps_patches_fit(const ps_patches *patches, const ps_pyramid *now, const ps_matrix3 *guess,
                   ps_patch_fit *fit, ps_error *error);
