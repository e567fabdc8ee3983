#include "matchers/multiview/graph.h"

#include <limits.h>

#include "core/basics.h"

void ps_view_graph_free(ps_view_graph *g)
{
    free(g->cameras);
    free(g->views);
    free(g->pairs);
    free(g->points);
    free(g->matches);
    *g = (ps_view_graph){0};
}

int ps_graph_add_camera(ps_view_graph *g, ps_graph_camera camera, ps_error *error)
{
    if (!ps_grow(&g->cameras, &g->camera_capacity, (size_t)g->camera_count + 1, sizeof camera))
        return PS_NO_MEMORY(error);
    g->cameras[g->camera_count] = camera;
    return g->camera_count++;
}

int ps_graph_add_view(ps_view_graph *g, ps_graph_view view, ps_error *error)
{
    if (view.count >= INT_MAX - g->point_count ||
        !ps_grow(&g->views, &g->view_capacity, (size_t)g->view_count + 1, sizeof view) ||
        !ps_grow(&g->points, &g->point_capacity, (size_t)g->point_count + view.count + 1,
                 sizeof *g->points))
        return PS_NO_MEMORY(error);
    view.first_point = g->point_count;
    g->point_count += view.count;
    g->views[g->view_count] = view;
    return g->view_count++;
}

int ps_graph_add_pair(ps_view_graph *g, ps_graph_pair pair, ps_error *error)
{
    if (pair.count >= INT_MAX - g->match_count ||
        !ps_grow(&g->pairs, &g->pair_capacity, (size_t)g->pair_count + 1, sizeof pair) ||
        !ps_grow(&g->matches, &g->match_capacity, (size_t)g->match_count + pair.count + 1,
                 sizeof *g->matches))
        return PS_NO_MEMORY(error);
    pair.first_match = g->match_count;
    g->match_count += pair.count;
    g->pairs[g->pair_count] = pair;
    return g->pair_count++;
}

void ps_sample_matches(ps_match_sample *s, const ps_view_graph *g, const ps_graph_pair *pair,
                       const ps_camera *first, const ps_camera *second, int most)
{
    s->pairs = (ps_point_pairs){s->coordinates[0], s->coordinates[1],   s->coordinates[2],
                                s->coordinates[3], .first = s->rays[0], .second = s->rays[1]};
    s->taken = PS_MIN(pair->count, PS_MIN(most, PS_SAMPLED_MATCHES));
    for (int k = 0; k < s->taken; k++) {
        const int match = (int)((int64_t)k * pair->count / s->taken), n = s->pairs.count;
        for (int end = 0; end < 2; end++) {
            s->rays[end][n] = ps_camera_undistort(
                end ? second : first, g->points[ps_pair_point(g, pair, match, end)], true);
            s->coordinates[2 * end][n] = s->rays[end][n].at.x;
            s->coordinates[2 * end + 1][n] = s->rays[end][n].at.y;
        }
        s->pairs.count += !isnan(s->pairs.x[n] + s->pairs.u[n]);
    }
}

static double squared_slope(const ps_undistorted *ray, const double *line)
{
    const double x = line[0] * ray->by_x.x + line[1] * ray->by_x.y,
                 y = line[0] * ray->by_y.x + line[1] * ray->by_y.y;
    return x * x + y * y;
}

float ps_sample_error(const ps_match_sample *s, int k, const ps_matrix3 *essential)
{
    const ps_matrix3 transposed = ps_matrix3_transpose(essential);
    const double p[3] = {s->pairs.x[k], s->pairs.y[k], 1}, q[3] = {s->pairs.u[k], s->pairs.v[k], 1};
    double first[3], second[3];
    ps_matrix3_apply(&transposed, q, first);
    ps_matrix3_apply(essential, p, second);
    return (float)(fabs(ps_dot3(q, second)) / sqrt(squared_slope(&s->rays[0][k], first) +
                                                   squared_slope(&s->rays[1][k], second) + 1e-30));
}

float ps_degrees_between(const ps_matrix3 *a, const ps_matrix3 *b)
{
    double trace = 0;
    for (int i = 0; i < 9; i++)
        trace += a->m[i] * b->m[i];
    return acosf(ps_clampf((float)(trace - 1) / 2, -1, 1)) * 180 / PS_PI;
}

ps_matrix3 ps_axes_along(const double *a, const double *b)
{
    ps_matrix3 axes = {{a[0], a[1], a[2]}};
    ps_normalise3(axes.m);
    ps_cross3(a, b, axes.m + 6);
    ps_normalise3(axes.m + 6);
    ps_cross3(axes.m + 6, axes.m, axes.m + 3);
    return axes;
}
