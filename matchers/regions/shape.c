/* The box's features F should be g T, where T is their running mean, drawn a little toward the
 * first, and g is a gain. Two shifts, a zoom and a stretch change T by its gradients, so the search
 * over them is a weighted linear regression of F on those and on T: a Gauss-Newton step, as in
 * alignment. A cell weighs by the inverse of its variance, so limbs and passing background count
 * little. The step is damped, since a box's size changes slowly and its features do not. */
#include "matchers/regions/shape.h"

#include <string.h>

#include "core/blas.h"

enum { C = PS_CHANNELS };
enum { ACROSS, DOWN, ZOOM, STRETCH, GAIN, UNKNOWNS };

#define FIRST_SHARE 0.1f
#define MIN_VARIANCE 0.2f
#define ZOOM_DAMPING 0.8f
#define STRETCH_DAMPING 3.f
#define MIN_GAIN 0.7f
#define MAX_STEP 0.06f

static void read_cells(const ps_shape_model *m, const ps_window *window, ps_warp place, float *out)
{
    place.centre = ps_point_plus(place.centre, (ps_point){PS_CELLS / 2.f, PS_CELLS / 2.f});
    ps_window_read(window, &place, m->columns, m->rows, out);
}

void ps_shape_learn(ps_shape_model *m, const ps_filter *filter, const ps_window *window,
                    const ps_warp *place, float share)
{
    float seen[PS_MAX_SHAPE * C];
    m->columns = filter->columns + 2;
    m->rows = filter->rows + 2;
    read_cells(m, window, *place, seen);
    for (int i = 0; i < m->columns * m->rows; i++) {
        float change[C];
        for (int c = 0; c < C; c++) {
            change[c] = seen[i * C + c] - m->mean[i * C + c];
            m->mean[i * C + c] += share * change[c];
        }
        m->variance[i] = (1 - share) * (m->variance[i] + share * ps_dot(change, change, C));
    }
    if (share == 1)
        memcpy(m->first, m->mean, sizeof m->mean);
}

typedef struct {
    double left[UNKNOWNS][UNKNOWNS], right[UNKNOWNS];
} equations;

static float template_at(const ps_shape_model *m, int i)
{
    return m->mean[i] + FIRST_SHARE * (m->first[i] - m->mean[i]);
}

/* For the cell at (x, y) from the middle. */
static void add_cell(const ps_shape_model *m, const float *seen, int x, int y, equations *eq)
{
    const int cell = (y + m->rows / 2) * m->columns + x + m->columns / 2, row = m->columns * C;
    float basis[3][C], products[3][3];
    for (int c = 0, i = cell * C; c < C; c++, i++) {
        basis[0][c] = (template_at(m, i + C) - template_at(m, i - C)) / 2;
        basis[1][c] = (template_at(m, i + row) - template_at(m, i - row)) / 2;
        basis[2][c] = template_at(m, i);
    }
    for (int a = 0; a < 3; a++)
        for (int b = 0; b <= a; b++)
            products[a][b] = products[b][a] = ps_dot(basis[a], basis[b], C);
    const float u = (float)x, v = (float)y,
                out = ps_length((ps_point){u / (float)(m->columns - 3), v / (float)(m->rows - 3)}),
                weight = expf(-2 * out * out) / (m->variance[cell] + MIN_VARIANCE),
                mixes[UNKNOWNS][3] = {{1, 0, 0}, {0, 1, 0}, {u, v, 0}, {u, -v, 0}, {0, 0, 1}};
    for (int a = 0; a < 3; a++) {
        const float product = ps_dot(basis[a], seen + cell * C, C);
        for (int p = 0; p < UNKNOWNS; p++) {
            eq->right[p] += weight * mixes[p][a] * product;
            for (int q = 0; q <= p; q++)
                eq->left[p][q] += weight * mixes[p][a] * ps_dot(products[a], mixes[q], 3);
        }
    }
}

void ps_shape_fit(const ps_shape_model *m, const ps_window *window, ps_warp *place)
{
    float seen[PS_MAX_SHAPE * C];
    equations eq = {0};
    read_cells(m, window, *place, seen);
    for (int y = 1 - m->rows / 2; y < m->rows / 2; y++)
        for (int x = 1 - m->columns / 2; x < m->columns / 2; x++)
            add_cell(m, seen, x, y, &eq);
    const double unit = eq.left[ZOOM][ZOOM];
    eq.left[ZOOM][ZOOM] += ZOOM_DAMPING * unit;
    eq.left[STRETCH][STRETCH] += STRETCH_DAMPING * unit;
    if (!ps_solve_positive(UNKNOWNS, *eq.left, UNKNOWNS, eq.right))
        return;
    const float k = -1 / fmaxf((float)eq.right[GAIN], MIN_GAIN),
                zoom = ps_clampf(k * (float)eq.right[ZOOM], -MAX_STEP, MAX_STEP),
                stretch = ps_clampf(k * (float)eq.right[STRETCH], -MAX_STEP, MAX_STEP);
    place->across = ps_point_times(place->across, expf(zoom + stretch));
    place->down = ps_point_times(place->down, expf(zoom - stretch));
}
