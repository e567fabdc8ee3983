/* Link a, which takes p to q with the local map L, expects a link from p' to end at q + L (p' - p).
 * Another link agrees with it if it ends there, to within a share of the length of L (p' - p), and
 * if its own map is much like L. False links seldom agree with each other, so agreement tells true
 * ones apart without a model of the whole scene, and on things that move by themselves. */
#include "matchers/alignment/field.h"

enum { VOTERS = 5 };

#define BEND 0.25f      /* the share by which a neighbour may miss */
#define MAP_CHANGE 0.6f /* between two maps that agree, relative to their size */

void ps_field_free(ps_field *field)
{
    free(field->links);
    ps_point_grid_free(&field->grid);
}

int ps_field_reserve(ps_field *field, int count, ps_error *error)
{
    return ps_grow(&field->links, &field->capacity, (size_t)count, sizeof *field->links)
               ? PS_OK
               : PS_NO_MEMORY(error);
}

int ps_field_index(ps_field *field, ps_error *error)
{
    return ps_point_grid_build(&field->grid, field->links, sizeof *field->links, field->count,
                               error);
}

int ps_field_thin(ps_field *field, ps_error *error)
{
    int kept = 0;
    for (int k = 0; k < field->count; k++)
        if (field->links[k].kept)
            field->links[kept++] = field->links[k];
    field->count = kept;
    return ps_field_index(field, error);
}

static ps_point median_of_five(const ps_point p[VOTERS])
{
    /* The least and the greatest of the first four cannot be the median. */
    const ps_point low = {PS_MAX(PS_MIN(p[0].x, p[1].x), PS_MIN(p[2].x, p[3].x)),
                          PS_MAX(PS_MIN(p[0].y, p[1].y), PS_MIN(p[2].y, p[3].y))},
                   high = {PS_MIN(PS_MAX(p[0].x, p[1].x), PS_MAX(p[2].x, p[3].x)),
                           PS_MIN(PS_MAX(p[0].y, p[1].y), PS_MAX(p[2].y, p[3].y))};
    return (ps_point){ps_median_of_three(low.x, high.x, p[4].x),
                      ps_median_of_three(low.y, high.y, p[4].y)};
}

float ps_field_predict(ps_field *field, ps_point point, ps_warp *map)
{
    const int count = ps_point_grid_nearest(&field->grid, point, VOTERS);
    if (!count)
        return INFINITY;
    const ps_link *voters[VOTERS];
    ps_point centres[VOTERS], across[VOTERS], down[VOTERS];
    for (int k = 0; k < VOTERS; k++) {
        voters[k] = &field->links[field->grid.found[k % count]];
        across[k] = voters[k]->to.across;
        down[k] = voters[k]->to.down;
    }
    *map = (ps_warp){{0, 0}, median_of_five(across), median_of_five(down)};
    for (int k = 0; k < VOTERS; k++)
        centres[k] = ps_point_plus(voters[k]->to.centre,
                                   ps_warp_vector(map, ps_point_minus(point, voters[k]->from)));
    map->centre = median_of_five(centres);
    return ps_apart(voters[0]->from, point);
}

bool ps_links_agree(const ps_link *a, const ps_link *b, float tolerance)
{
    const ps_point expected = ps_link_predict(a, b->from).centre;
    /* One spot may have several keypoints, which are no evidence for each other. */
    return ps_apart(a->from, b->from) > 2 * tolerance &&
           ps_apart(expected, b->to.centre) < tolerance + BEND * ps_apart(expected, a->to.centre) &&
           ps_apart(a->to.across, b->to.across) + ps_apart(a->to.down, b->to.down) <
               MAP_CHANGE * (ps_length(a->to.across) + ps_length(a->to.down));
}

/* A cell holds two links on average. */
static float radius_of(const ps_field *field, int asked)
{
    return field->grid.cell * sqrtf((float)asked / (2 * PS_PI));
}

bool ps_field_supports(ps_field *field, const ps_link *link, int needed, int asked, float tolerance)
{
    float radius = radius_of(field, asked);
    int count;
    while ((count = ps_point_grid_within(&field->grid, link->from, radius)) <
           PS_MIN(asked / 2, field->grid.count))
        radius *= 1.5f;
    for (int k = 0; k < count && needed; k++)
        needed -= ps_links_agree(link, &field->links[field->grid.found[k]], tolerance);
    return !needed;
}

/* Links are often listed in the order of their places, which spares most of them the search. */
static bool is_supported_in_list(const ps_field *field, int index, int needed, float radius,
                                 float tolerance)
{
    const ps_link *link = &field->links[index];
    for (int k = PS_MAX(index - 2, 0); needed && k < PS_MIN(index + 3, field->count); k++)
        needed -= ps_apart(link->from, field->links[k].from) < radius &&
                  ps_links_agree(link, &field->links[k], tolerance);
    return !needed;
}

int ps_field_keep_supported(ps_field *field, int known, int needed, int asked, float tolerance,
                            ps_error *error)
{
    PS_TRY(ps_field_index(field, error));
    const float radius = radius_of(field, asked);
    for (int k = 0; k < field->count; k++)
        field->links[k].kept = k < known ||
                               is_supported_in_list(field, k, needed, radius, tolerance) ||
                               ps_field_supports(field, &field->links[k], needed, asked, tolerance);
    return ps_field_thin(field, error);
}

int ps_field_fit(ps_field *field, const ps_matcher_config *config, uint64_t seed,
                 ps_geometry *geometry, ps_error *error)
{
    const int count = field->count;
    ps_keypoint *ends = ps_alloc(2 * (size_t)count, sizeof *ends);
    ps_match *matches = ps_alloc((size_t)count, sizeof *matches);
    int fitting = ends && matches ? 0 : PS_NO_MEMORY(error);
    for (int k = 0; !fitting && k < count; k++) {
        ps_link *link = &field->links[k];
        ends[k] = (ps_keypoint){.x = link->from.x, link->from.y};
        ends[count + k] = (ps_keypoint){.x = link->to.centre.x, link->to.centre.y};
        matches[k] = (ps_match){k, k, 1 - link->score, 0};
        link->kept = false;
    }
    if (!fitting)
        fitting = ps_verify(config, ends, ends + count, matches, count, seed, geometry, error);
    for (int k = 0; k < fitting; k++)
        field->links[matches[k].i].kept = true;
    free(ends);
    free(matches);
    return PS_MIN(fitting, PS_OK);
}

ps_warp ps_homography_near(const ps_geometry *plane, ps_point p)
{
    if (plane->cameras[0].count || plane->cameras[1].count) {
        const ps_point centre = ps_geometry_nearest(plane, p, p);
        return (ps_warp){
            centre, ps_point_minus(ps_geometry_nearest(plane, (ps_point){p.x + 1, p.y}, p), centre),
            ps_point_minus(ps_geometry_nearest(plane, (ps_point){p.x, p.y + 1}, p), centre)};
    }
    const double *h = plane->matrix;
    const double k = 1 / (h[6] * p.x + h[7] * p.y + h[8]), x = k * (h[0] * p.x + h[1] * p.y + h[2]),
                 y = k * (h[3] * p.x + h[4] * p.y + h[5]);
    return (ps_warp){{(float)x, (float)y},
                     {(float)(k * (h[0] - x * h[6])), (float)(k * (h[3] - y * h[6]))},
                     {(float)(k * (h[1] - x * h[7])), (float)(k * (h[4] - y * h[7]))}};
}
