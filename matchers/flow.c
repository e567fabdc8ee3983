/* Pyramidal Lucas-Kanade flow (Lucas and Kanade, 1981; Bouguet, 2000).
 *
 * At each octave, from coarse to fine, the shift d of a 12 x 12 window T minimises
 *
 *     sum (I(x + d) + b - T(x))^2,
 *
 * the offset b absorbing a change of exposure. With g the gradient of T less its mean, which
 * takes b out, each Gauss-Newton step is d -= (sum g g')^-1 sum g (I(x + d) - T(x)). The finest
 * octave used is the one where the feature fills the window. A point is accepted if the same
 * procedure, run backward, returns to it (Kalal, Mikolajczyk and Matas, 2010). */
#include "matchers/flow.h"

#include <string.h>

enum { SIDE = 12, AREA = SIDE * SIDE, RIMMED = SIDE + 4, MAX_STEPS = 10 };

#define OCTAVE_REACH 3.f    /* the error that one octave corrects, in its own pixels */
#define MAX_ROUND_TRIP 0.7f /* in pixels of the finest octave used */

int ps_flow_pyramid_take(ps_flow_pyramid *pyramid, const ps_scale_space *space, ps_error *error)
{
    const ps_scale_layout layout = ps_scale_space_layout(space);
    size_t floats = 0;
    for (int octave = 0; octave < layout.octaves; octave++) {
        pyramid->planes[octave] =
            ps_scale_space_level(space, octave, octave ? 0 : PS_LEVEL_SOFTENED);
        floats += (size_t)pyramid->planes[octave].stride * pyramid->planes[octave].height;
    }
    pyramid->layout.octaves = 0;
    if (!ps_grow(&pyramid->memory, &pyramid->capacity, floats, sizeof(float)))
        return PS_NO_MEMORY(error);
    float *next = pyramid->memory;
    for (ps_plane *plane = pyramid->planes; plane < pyramid->planes + layout.octaves; plane++) {
        plane->pixels = memcpy(next, plane->pixels, sizeof(float) * plane->stride * plane->height);
        next += plane->stride * plane->height;
    }
    pyramid->layout = layout;
    return PS_OK;
}

void ps_flow_pyramid_free(ps_flow_pyramid *pyramid)
{
    free(pyramid->memory);
}

bool ps_flow_pyramids_alike(const ps_flow_pyramid *a, const ps_flow_pyramid *b)
{
    return a->layout.octaves && a->layout.octaves == b->layout.octaves &&
           a->layout.step == b->layout.step && a->planes->width == b->planes->width &&
           a->planes->height == b->planes->height;
}

/* side x side bilinear samples around a point; beyond the plane its border continues. */
static inline void read_window(const ps_plane *plane, ps_point centre, int side,
                               float *restrict out)
{
    const float x = centre.x - (float)(side - 1) / 2, y = centre.y - (float)(side - 1) / 2;
    const int left = (int)(x + 64) - 64, top = (int)(y + 64) - 64; /* floors */
    const float fx = x - (float)left, fy = y - (float)top;
    float edged[(RIMMED + 1) * (RIMMED + 1)];
    const float *pixels = edged;
    ptrdiff_t stride = RIMMED + 1;
    if (left >= 0 && top >= 0 && left + side < plane->width && top + side < plane->height) {
        stride = plane->stride;
        pixels = plane->pixels + top * stride + left;
    } else {
        for (int v = 0; v <= side; v++) {
            const float *row =
                plane->pixels + ps_clamp(top + v, 0, plane->height - 1) * plane->stride;
            for (int u = 0; u <= side; u++)
                edged[v * stride + u] = row[ps_clamp(left + u, 0, plane->width - 1)];
        }
    }
    const float w00 = (1 - fx) * (1 - fy), w01 = fx * (1 - fy), w10 = (1 - fx) * fy, w11 = fx * fy;
    for (int v = 0; v < side; v++, pixels += stride, out += side)
#pragma GCC unroll 1 /* leaves this loop, rather than the one around it, to be vectorised */
        for (int u = 0; u < side; u++)
            out[u] = w00 * pixels[u] + w01 * pixels[u + 1] + w10 * pixels[stride + u] +
                     w11 * pixels[stride + u + 1];
}

static bool is_near(const ps_plane *plane, ps_point point, float margin)
{
    return point.x >= -margin && point.y >= -margin &&
           point.x <= (float)plane->width - 1 + margin &&
           point.y <= (float)plane->height - 1 + margin;
}

static void remove_mean(float *values)
{
    float columns[SIDE] = {0}, sum = 0;
    for (int v = 0; v < SIDE; v++)
        for (int u = 0; u < SIDE; u++)
            columns[u] += values[v * SIDE + u];
    for (int u = 0; u < SIDE; u++)
        sum += columns[u];
    for (int i = 0; i < AREA; i++)
        values[i] -= sum / AREA;
}

/* Improves `end` at one octave, until a step is shorter than `precision`. */
static bool align(const ps_plane *from, const ps_plane *to, ps_point start, float precision,
                  ps_point *end)
{
    float rimmed[RIMMED * RIMMED], window[AREA], gx[AREA], gy[AREA];
    read_window(from, start, RIMMED, rimmed);
    for (int v = 0; v < SIDE; v++) {
        const float *row = rimmed + (v + 2) * RIMMED + 2;
#pragma GCC unroll 1
        for (int u = 0; u < SIDE; u++) {
            window[v * SIDE + u] = row[u];
            gx[v * SIDE + u] = (row[u + 1] - row[u - 1]) / 2;
            gy[v * SIDE + u] = (row[u + RIMMED] - row[u - RIMMED]) / 2;
        }
    }
    remove_mean(gx);
    remove_mean(gy);
    const float xx = ps_dot(gx, gx, AREA), xy = ps_dot(gx, gy, AREA), yy = ps_dot(gy, gy, AREA);
    const float determinant = xx * yy - xy * xy;
    if (!(determinant > 0.5f * (xx + yy))) /* flat, or a straight edge */
        return false;
    const float tx = ps_dot(gx, window, AREA), ty = ps_dot(gy, window, AREA);
    ps_point at = *end;
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        if (!is_near(to, at, SIDE / 2.f))
            return false;
        read_window(to, at, SIDE, window);
        const float bx = ps_dot(gx, window, AREA) - tx, by = ps_dot(gy, window, AREA) - ty;
        const float dx = (yy * bx - xy * by) / determinant, dy = (xx * by - xy * bx) / determinant;
        at = (ps_point){at.x - dx, at.y - dy};
        if (dx * dx + dy * dy < precision * precision)
            break;
    }
    *end = at;
    return is_near(to, at, 0);
}

static bool descend(const ps_flow_pyramid *from, const ps_flow_pyramid *to, ps_point point,
                    int coarsest, int finest, ps_point *motion)
{
    bool aligned = false;
    for (int octave = coarsest; octave >= finest; octave--) {
        const float step = from->layout.step * (float)(1 << octave), origin = from->layout.origin;
        const ps_point start = {(point.x - origin) / step, (point.y - origin) / step};
        ps_point end = {start.x + motion->x / step, start.y + motion->y / step};
        /* A coarse octave that fails leaves the guess to the next. */
        aligned = is_near(&from->planes[octave], start, SIDE / 2.f) &&
                  align(&from->planes[octave], &to->planes[octave], start,
                        octave > finest ? 0.3f : 0.05f, &end);
        if (aligned)
            *motion = (ps_point){(end.x - start.x) * step, (end.y - start.y) * step};
    }
    return aligned;
}

bool ps_flow_follow(const ps_flow_pyramid *from, const ps_flow_pyramid *to, ps_point point,
                    float sigma, float reach, ps_point *motion)
{
    const float step = from->layout.step;
    const int top = from->layout.octaves - 1;
    int finest = 0;
    while (finest < top && sigma > 4 * step * (float)(1 << finest))
        finest++;
    int coarsest = finest;
    while (coarsest < top && reach > OCTAVE_REACH * step * (float)(1 << coarsest))
        coarsest++;
    /* The way back starts from the guess, not from the result, which would prove nothing. */
    ps_point back = {-motion->x, -motion->y};
    return descend(from, to, point, coarsest, finest, motion) &&
           descend(to, from, (ps_point){point.x + motion->x, point.y + motion->y}, coarsest, finest,
                   &back) &&
           hypotf(motion->x + back.x, motion->y + back.y) <
               MAX_ROUND_TRIP * step * (float)(1 << finest);
}
