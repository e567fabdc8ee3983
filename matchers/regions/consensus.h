/* The motion that most of a few pairs of points share, and that of a whole picture. */
#pragma once

#include "matchers/alignment/template.h"
#include "matchers/geometry/kinds.h"

enum { PS_MAX_MOVES = 256 };

typedef struct {
    ps_keypoint from[PS_MAX_MOVES], to[PS_MAX_MOVES];
    int count;
} ps_moves;

static inline void ps_moves_add(ps_moves *moves, ps_point from, ps_point to)
{
    moves->from[moves->count] = (ps_keypoint){.x = from.x, .y = from.y};
    moves->to[moves->count++] = (ps_keypoint){.x = to.x, .y = to.y};
}

/* Fits a similarity or an affine map, and returns how many moves end within about `tolerance` of
 * it, or a failure. If they are fewer than `least`, it returns 0 and the identity. */
int ps_consensus(const ps_moves *moves, int kind, float tolerance, int least, ps_warp *map,
                 ps_error *error);

/* The motion of most of the picture. `map` holds that of the frame before, which is favoured. It
 * returns as above. */
int ps_picture_motion(const ps_pyramid *from, const ps_pyramid *to, ps_warp *map, ps_error *error);

/* An overview is a whole picture in one template. Its correlation with a later picture survives a
 * blur, and falls at a cut. */
void ps_overview_cut(ps_template *overview, const ps_pyramid *picture);
float ps_overview_score(const ps_template *overview, const ps_pyramid *picture);
