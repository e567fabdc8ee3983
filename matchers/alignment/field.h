/* A sparse field of motion: points of a reference, each linked to its place in another picture. */
#pragma once

#include "matchers/alignment/warp.h"
#include "matchers/geometry/geometry.h"
#include "matchers/grid.h"

typedef struct {
    ps_point from; /* first, for the grid */
    ps_warp to;    /* its centre is the point's place; the rest maps the point's surroundings */
    float score;   /* the correlation of its patches */
    int index;     /* of the point, for the caller */
    float travel;  /* pixels from the first place that it had in the picture; or infinity */
    bool tracked;  /* it was aligned by a track's own template */
    bool grown;    /* other links predicted it, and not the descriptor */
    bool kept;     /* for ps_field_thin */
} ps_link;

/* The link of a point that is known to have these shapes in the two pictures. */
static inline ps_link ps_link_between(const ps_warp *then, const ps_warp *now, float score,
                                      int index)
{
    return (ps_link){then->centre,
                     ps_warp_between(then, now),
                     score,
                     index,
                     .travel = ps_apart(then->centre, now->centre),
                     .tracked = true};
}

/* Zero-initialise it. */
typedef struct {
    ps_link *links;
    int count;
    size_t capacity;
    ps_point_grid grid;
} ps_field;

void ps_field_free(ps_field *field);

/* Makes room for `count` links in all, which are then added without a check. */
int ps_field_reserve(ps_field *field, int count, ps_error *error);

/* The functions below see the links as they were at the last call of one of these two. The second
 * first drops the links that are not `kept`. */
int ps_field_index(ps_field *field, ps_error *error);
int ps_field_thin(ps_field *field, ps_error *error);

/* Where a link says that a point near it has gone. */
static inline ps_warp ps_link_predict(const ps_link *link, ps_point point)
{
    return (ps_warp){ps_warp_point(&link->to, ps_point_minus(point, link->from)), link->to.across,
                     link->to.down};
}

/* Sets the median of what the nearest links say, and returns the distance to the nearest, which is
 * then field->grid.found[0]; or infinity, if there are none. */
float ps_field_predict(ps_field *field, ps_point point, ps_warp *map);

/* Whether the second has moved as the first says that it would. `tolerance` is in pixels. */
bool ps_links_agree(const ps_link *a, const ps_link *b, float tolerance);

/* Whether at least `needed` of about `asked` links around this one have moved as it says they
 * would. */
bool ps_field_supports(ps_field *field, const ps_link *link, int needed, int asked,
                       float tolerance);

/* Indexes the field, and drops those of the links from `known` on that lack that support. */
int ps_field_keep_supported(ps_field *field, int known, int needed, int asked, float tolerance,
                            ps_error *error);

/* Fits config->geometry, and marks as `kept` the links that agree with it. */
int ps_field_fit(ps_field *field, const ps_matcher_config *config, uint64_t seed,
                 ps_geometry *geometry, ps_error *error);

/* What a homography does around a point. */
ps_warp ps_homography_near(const ps_geometry *plane, ps_point point);
