/* What a followed point or box looks like, and how well a picture shows it at some pose.
 *
 * A region's coordinates are pixels of the picture in which it was chosen, measured from its
 * centre. Its pose takes them into another picture. */
#pragma once

#include "matchers/alignment/template.h"
#include "matchers/following/pose.h"

enum { PS_MAX_HELPERS = 49 };

typedef struct {
    ps_point half; /* of its width and height */
    float spacing; /* of its templates' samples */
} ps_extent;

/* The result of looking for a region. */
typedef struct {
    ps_warp pose;
    int count;        /* of the helpers that agree with the pose */
    int firm;         /* of those, the ones with more than an edge or a faint texture */
    float share;      /* their weight, from 0 to 1 */
    float score;      /* their mean correlation */
    bool centre_seen; /* of a point: nothing covers the point itself */
    ps_point places[PS_MAX_HELPERS];
    float scores[PS_MAX_HELPERS]; /* -1 for a helper that does not agree */
} ps_region_fit;

typedef struct ps_region ps_region;

int ps_region_create(ps_region **region, bool is_point, ps_error *error);
void ps_region_destroy(ps_region *region);

/* Cuts the templates of a region at `centre`, and returns its extent: that of a box of this size or
 * of a point's surroundings, or a wider one if that has too little texture. */
ps_extent ps_region_choose(ps_region *region, const ps_pyramid *pyramid, ps_point centre,
                           ps_point size);

/* Cuts them anew, for an extent that is known. */
void ps_region_cut(ps_region *region, const ps_pyramid *pyramid, const ps_warp *pose,
                   ps_extent extent);

/* Looks within a few samples of the guess; or further, by optical flow, if `previous` is the
 * picture of the last update. It may be NULL. */
ps_region_fit ps_region_look(const ps_region *region, const ps_pyramid *previous,
                             const ps_pyramid *pyramid, const ps_warp *guess);

/* Takes a sighting as true, and renews the templates that need it, unless something seems to be
 * in front. Returns whether the view was that clear. */
bool ps_region_update(ps_region *region, const ps_pyramid *pyramid, const ps_region_fit *sighting);

/* In place of an update, after the region was cut from another picture: takes a pose as true. With
 * `replaces`, a helper that fails there is cut again from this picture. */
void ps_region_resume(ps_region *region, const ps_pyramid *pyramid, const ps_warp *pose,
                      bool replaces);
