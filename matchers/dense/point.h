/* What the dense search remembers of a point. Places are in pixels of the reduced picture, but for
 * `position`. */
#pragma once

#include "matchers/alignment/template.h"
#include "matchers/dense/correlation.h"

/* The views of a point: at its birth, when it was last visible, and a running mean of those. */
enum { PS_VIEW_FIRST, PS_VIEW_LAST, PS_VIEW_MEAN, PS_VIEWS };

enum { PS_DENSE_OLD = 30 }; /* frames, beyond which the reader makes no difference */

enum { PS_NEARBY, PS_ANYWHERE };

/* The correlations by which candidates are compared: that of each view at the middle level, and
 * that of flow. */
enum { PS_FLOW_SCORE = PS_VIEWS, PS_SCORES };

/* The levels that place a point; the coarse one only finds it. */
enum { PS_PLACING_LEVELS = PS_DENSE_COARSE };

typedef struct {
    ps_dense_feature feature;
    /* How far off ps_locate finds the feature in its own picture. It errs likewise in others. */
    ps_point biases[PS_PLACING_LEVELS];
    float spreads[PS_PLACING_LEVELS]; /* of that */
    float colour[3];
} ps_dense_view;

/* A frame in which points were born: its pixels, and the coarse features of their homes. */
typedef struct {
    int users;
    ps_size size;
    uint8_t *rgb;
    ps_dense_level coarse;
    bool whole; /* all its cells are computed */
} ps_dense_origin;

typedef struct {
    ps_point position; /* in pixels of the full picture */
    float confidence;  /* the chance that it is visible, and within PS_DENSE_TOLERANCE of that */

    ps_point place, velocity, trend; /* the last is a running mean of the velocity */
    ps_point straying; /* and this, while it is sure, of its motion against the scene */
    ps_point in_scene; /* where the scene has taken its recent places */
    bool helper;
    float precision;        /* the chance that it is within PS_DENSE_PRECISE */
    int age, hidden;        /* frames since its birth, and since it was last visible */
    int waited[2];          /* and since it was last sought nearby, and anywhere */
    float nearness;         /* the chance that it is within PS_DENSE_NEAR, visible or not */
    float usual[PS_SCORES]; /* a running mean of the scores of its candidates that were visible */
    ps_dense_view views[PS_VIEWS];
    ps_dense_origin *origin; /* NULL once it is removed */
    ps_point birthplace;
    ps_cells home; /* the coarse cells of the origin among which it must be the best match */
    ps_template patches[2]; /* of birth: a narrow one, and one that is `width` times as wide */
    float width;
    ps_warp shape; /* of the first where they last fitted, in pixels of the full picture */
} ps_dense_point;

#define PS_DENSE_TOLERANCE 7.f /* about 4/256 of the width of a wide picture */
#define PS_DENSE_PRECISE 1.5f
#define PS_DENSE_NEAR 14.f
#define PS_DENSE_SURE 0.8f    /* the confidence with which its motion is trusted */
#define PS_DENSE_VISIBLE 0.5f /* the least confidence of a point that is called visible */

#define PS_SHAPE_SCORE 0.7f /* an alignment that does worse says nothing of a patch's shape */

static inline ps_warp ps_warp_scaled(ps_warp warp, float factor)
{
    return ps_warp_after(&warp, &(ps_warp){{0, 0}, {factor, 0}, {0, factor}});
}

/* What the search is given, all borrowed. The colours and the pyramid must stay valid for as long
 * as points are added or placed in this frame, or its maps asked for. */
typedef struct {
    ps_image colour; /* the whole frame at any size; that of ps_dense_size saves resampling it */
    int channels;    /* 3, or 1 for grey */
    const ps_pyramid *pyramid;
    const ps_pyramid *last; /* of the frame of the last step; NULL if this one does not follow it */
} ps_dense_frame;

/* One frame, as the search sees it. */
typedef struct {
    ps_dense_maps *maps;
    const ps_pyramid *pyramid;
    ps_size size, full; /* of the reduced picture, and of the picture */
} ps_dense_picture;

/* The size of a pixel of the reduced picture. */
static inline float ps_dense_scale(const ps_dense_picture *p)
{
    return sqrtf((float)p->full.width * (float)p->full.height /
                 (float)(p->size.width * p->size.height));
}

/* The mean over the few pixels around a place. */
void ps_dense_colour(const ps_dense_maps *maps, ps_point place, float colour[3]);

/* From maps, and the packed picture that they hold. It has one user. */
int ps_dense_origin_create(ps_dense_origin **origin, ps_dense_maps *maps, const uint8_t *rgb,
                           ps_error *error);

/* Drops one user, and sets the pointer to NULL, which it may be already. */
void ps_dense_origin_release(ps_dense_origin **origin);

/* Computes the point's home in it, from the maps that it was made of, and adds a user. */
ps_dense_origin *ps_dense_origin_join(ps_dense_origin *origin, ps_dense_maps *maps,
                                      const ps_dense_point *point);

void ps_dense_view_read(ps_dense_view *view, ps_dense_maps *maps, ps_point place);

/* Gives a point, which is zeroed or in use, a new birth. The origin is of this picture. */
void ps_dense_point_anchor(ps_dense_point *point, const ps_dense_picture *picture,
                           ps_dense_origin *origin, ps_point position);

/* Moves it, and keeps its birth. */
void ps_dense_point_put(ps_dense_point *point, const ps_dense_picture *picture, ps_point position,
                        float confidence);

/* Replaces its views by that of its birth and, if it is visible, one from the maps. */
void ps_dense_point_renew(ps_dense_point *point, const ps_dense_view *first, ps_dense_maps *maps);

/* Takes a view of the point at its place, and gives that this share of the mean. */
void ps_dense_point_see(ps_dense_point *point, ps_dense_maps *maps, float share);

/* Keeps its place in proportion when the frames change their size. */
void ps_dense_point_resize(ps_dense_point *point, const ps_dense_picture *from,
                           const ps_dense_picture *to);
