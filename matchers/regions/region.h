/* Follows boxes and planes through frames, and says how sure it is of each. It knows nothing of
 * time but the order of the frames, which may be given in reverse. The results depend on the calls
 * alone. */
#pragma once

#include "matchers/regions/kinds.h"

/* The model is that of the frames' search. Nothing of it is kept. */
int ps_regions_create(ps_regions **regions, const ps_dense_model *model, ps_isa isa,
                      ps_error *error);
void ps_regions_destroy(ps_regions *regions);

/* Moves all its regions into the next frame, which may be of another size. Those that are hidden
 * take turns to be sought, so they add a bounded cost however many they are. */
int ps_regions_step(ps_regions *regions, const ps_region_frame *frame, ps_error *error);

/* Starts a region in the frame of the last step, and lends it until it is removed. Corners that do
 * not go clockwise round a convex shape are refused. */
int ps_regions_add(ps_regions *regions, ps_region_kind kind, const ps_point corners[4],
                   const ps_region **region, ps_error *error);

/* Says where a region is in the frame of the last step. A confidence of 1, which a step never
 * gives, is a user's correction: the region forgets all but its first view, and learns this one.
 * Less is for resuming. Corners are refused as above. */
int ps_regions_place(ps_regions *regions, const ps_region *region, const ps_point corners[4],
                     float confidence, ps_error *error);

void ps_regions_remove(ps_regions *regions, const ps_region *region);

/* Takes other weights, and learns its regions again from the pixels that it has kept. After a
 * failure it has the weights that it had. */
int ps_regions_adopt(ps_regions *regions, const ps_dense_model *model, ps_error *error);
