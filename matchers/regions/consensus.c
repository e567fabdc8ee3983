#include "matchers/regions/consensus.h"

#include "matchers/alignment/flow.h"
#include "matchers/geometry/geometry.h"
#include "matchers/limits.h"

enum { GRID = 6, MIN_SCENE_MOVES = 8, WHOLE_STEPS = 4 };
enum { STEADY_VOTES = 3 }; /* so that a large thing that passes is not taken for the scene */

#define SCENE_SAMPLES 160.f /* along the picture's longer side */
#define WHOLE_SAMPLES 18.f
#define SCENE_REACH 0.1f /* of that side */

int ps_consensus(const ps_moves *moves, int kind, float tolerance, int least, ps_warp *map,
                 ps_error *error)
{
    ps_match matches[PS_MAX_MOVES];
    for (int i = 0; i < moves->count; i++)
        matches[i] = (ps_match){.i = i, .j = i};
    const ps_matcher_config config = {
        .geometry = kind, .min_inliers = least, .tolerance = tolerance / 2};
    ps_geometry geometry;
    const int count =
        ps_verify(&config, moves->from, moves->to, matches, moves->count, 1, &geometry, error);
    const double *m = geometry.matrix;
    *map = count > 0 ? (ps_warp){{(float)m[2], (float)m[5]},
                                 {(float)m[0], (float)m[3]},
                                 {(float)m[1], (float)m[4]}}
                     : ps_warp_upright((ps_point){0, 0}, 1);
    return count;
}

int ps_picture_motion(const ps_pyramid *from, const ps_pyramid *to, ps_warp *map, ps_error *error)
{
    const float side = (float)PS_MAX(from->width, from->height),
                spacing = fmaxf(1, side / SCENE_SAMPLES);
    ps_moves moves;
    moves.count = 0;
    for (int row = 0; row < GRID; row++)
        for (int column = 0; column < GRID; column++) {
            const ps_point point = {((float)column + 0.5f) * (float)from->width / GRID,
                                    ((float)row + 0.5f) * (float)from->height / GRID};
            ps_point shift = {0, 0};
            if (ps_flow(from, to, point, spacing, SCENE_REACH * side, &shift) < PS_FLOWED_SCORE)
                continue;
            const ps_point place = ps_point_plus(point, shift);
            const bool steady = ps_apart(place, ps_warp_point(map, point)) < spacing;
            for (int k = 0; k < (steady ? STEADY_VOTES : 1); k++)
                ps_moves_add(&moves, point, place);
        }
    return ps_consensus(&moves, PS_GEOMETRY_SIMILARITY, spacing, MIN_SCENE_MOVES, map, error);
}

static ps_warp whole_of(const ps_pyramid *picture)
{
    const float width = (float)picture->width, height = (float)picture->height;
    return (ps_warp){
        {width / 2, height / 2}, {width / WHOLE_SAMPLES, 0}, {0, height / WHOLE_SAMPLES}};
}

void ps_overview_cut(ps_template *overview, const ps_pyramid *picture)
{
    const ps_warp whole = whole_of(picture);
    ps_template_cut(overview, picture, &whole, PS_SHIFT);
}

float ps_overview_score(const ps_template *overview, const ps_pyramid *picture)
{
    ps_warp whole = whole_of(picture);
    return ps_align(overview, picture, &whole, WHOLE_STEPS);
}
