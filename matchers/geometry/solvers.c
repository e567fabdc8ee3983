/* Linear two-view solvers (Hartley and Zisserman, Multiple View Geometry, chapters 4, 11, 13).
 *
 * With p = (x, y, 1) and q = (u, v, 1), a homography has q ~ H p, which is two linear equations
 * in H, and a fundamental matrix has q' F p = 0, which is one.
 *
 *   - Four points fix H. Seven leave F = F1 + t F2, and det F = 0 is a cubic in t.
 *   - If H maps a plane, a point off it has q and H p on one line through the epipole e. Two such
 *     lines give e, and F = [e]x H.
 *   - With more points, the solution is the least eigenvector of A' A. F is then brought to rank
 *     two by taking out its least right singular vector n: F (I - n n'). */
#include "matchers/geometry/solvers.h"

#include <math.h>
#include <string.h>

static void homography_equations(const ps_point_pairs *pairs, int i, double rows[2][9])
{
    const double x = pairs->x[i], y = pairs->y[i], u = pairs->u[i], v = pairs->v[i];
    memcpy(rows,
           (double[2][9]){{x, y, 1, 0, 0, 0, -u * x, -u * y, -u},
                          {0, 0, 0, x, y, 1, -v * x, -v * y, -v}},
           sizeof(double[2][9]));
}

static void epipolar_equation(const ps_point_pairs *pairs, int i, double row[9])
{
    const double x = pairs->x[i], y = pairs->y[i], u = pairs->u[i], v = pairs->v[i];
    memcpy(row, (double[9]){u * x, u * y, u, v * x, v * y, v, x, y, 1}, sizeof(double[9]));
}

/* The 9 - count vectors that the rows send to zero, by Gauss-Jordan elimination. Fails if the
 * rows are dependent. */
static bool null_space(double rows[][9], int count, ps_matrix3 *basis)
{
    int pivots[9];
    bool taken[9] = {0};
    for (int r = 0; r < count; r++) {
        int pivot = 0;
        for (int c = 1; c < 9; c++)
            pivot = fabs(rows[r][c]) > fabs(rows[r][pivot]) ? c : pivot;
        const double size = rows[r][pivot];
        if (!(fabs(size) > 1e-9))
            return false;
        taken[pivots[r] = pivot] = true;
        for (int c = 0; c < 9; c++)
            rows[r][c] /= size;
        for (int other = 0; other < count; other++) {
            const double factor = other == r ? 0 : rows[other][pivot];
            for (int c = 0; c < 9; c++)
                rows[other][c] -= factor * rows[r][c];
        }
    }
    for (int c = 0; c < 9; c++) {
        if (taken[c])
            continue;
        *basis = (ps_matrix3){0};
        basis->m[c] = 1;
        for (int r = 0; r < count; r++)
            basis->m[pivots[r]] = -rows[r][c];
        basis++;
    }
    return true;
}

static float winding(const float *x, const float *y, int a, int b, int c)
{
    return (x[b] - x[a]) * (y[c] - y[a]) - (y[b] - y[a]) * (x[c] - x[a]);
}

int ps_homography_from_4(const ps_point_pairs *pairs, const int *sample, ps_matrix3 *solution)
{
    double rows[8][9];
    for (int k = 0; k < 4; k++) {
        /* A camera never sees a plane mirrored, and three points on a line fix nothing. */
        const int a = sample[k], b = sample[(k + 1) % 4], c = sample[(k + 2) % 4];
        if (winding(pairs->x, pairs->y, a, b, c) * winding(pairs->u, pairs->v, a, b, c) <= 0)
            return 0;
        homography_equations(pairs, a, rows + 2 * k);
    }
    return null_space(rows, 8, solution);
}

/* The real roots of t^3 + a t^2 + b t + c. */
static int cubic_roots(double a, double b, double c, double roots[3])
{
    const double q = (a * a - 3 * b) / 9, r = (2 * a * a * a - 9 * a * b + 27 * c) / 54;
    if (r * r < q * q * q) {
        const double angle = acos(r / sqrt(q * q * q));
        for (int k = 0; k < 3; k++)
            roots[k] = -2 * sqrt(q) * cos((angle + 2 * M_PI * k) / 3) - a / 3;
        return 3;
    }
    const double s = -copysign(cbrt(fabs(r) + sqrt(r * r - q * q * q)), r);
    roots[0] = s + (s != 0 ? q / s : 0) - a / 3;
    return 1;
}

static double trace_of_product(const ps_matrix3 *a, const ps_matrix3 *b)
{
    const ps_matrix3 product = ps_matrix3_multiply(a, b);
    return product.m[0] + product.m[4] + product.m[8];
}

bool ps_epipolar_null_space(const ps_point_pairs *pairs, const int *sample, int size,
                            ps_matrix3 *basis)
{
    double rows[8][9];
    for (int k = 0; k < size; k++)
        epipolar_equation(pairs, sample[k], rows[k]);
    return null_space(rows, size, basis);
}

int ps_fundamental_from_7(const ps_point_pairs *pairs, const int *sample, ps_matrix3 *solutions)
{
    double roots[3];
    ps_matrix3 f[2];
    if (!ps_epipolar_null_space(pairs, sample, 7, f))
        return 0;
    /* det(A + t B) = det A + t tr(adj(A) B) + t^2 tr(adj(B) A) + t^3 det B */
    const ps_matrix3 first = ps_matrix3_adjugate(&f[0]), second = ps_matrix3_adjugate(&f[1]);
    const double lead = trace_of_product(&second, &f[1]) / 3;
    if (fabs(lead) < 1e-12)
        return 0;
    const int count =
        cubic_roots(trace_of_product(&second, &f[0]) / lead, trace_of_product(&first, &f[1]) / lead,
                    trace_of_product(&first, &f[0]) / 3 / lead, roots);
    for (int k = 0; k < count; k++)
        for (int i = 0; i < 9; i++)
            solutions[k].m[i] = (f[0].m[i] + roots[k] * f[1].m[i]) / (1 + fabs(roots[k]));
    return count;
}

ps_matrix3 ps_fundamental_from_epipole(const ps_matrix3 *plane, const double e[3])
{
    const ps_matrix3 lines = ps_matrix3_cross(e);
    return ps_matrix3_multiply(&lines, plane);
}

int ps_fundamental_from_parallax(const ps_point_pairs *pairs, const int *sample,
                                 const ps_matrix3 *plane, ps_matrix3 *solution)
{
    double lines[2][3], epipole[3];
    for (int k = 0; k < 2; k++) {
        const int i = sample[k];
        const double p[3] = {pairs->x[i], pairs->y[i], 1}, q[3] = {pairs->u[i], pairs->v[i], 1};
        double mapped[3];
        ps_matrix3_apply(plane, p, mapped);
        ps_cross3(mapped, q, lines[k]);
    }
    ps_cross3(lines[0], lines[1], epipole);
    if (!(ps_normalise3(epipole) > 1e-12))
        return 0;
    *solution = ps_fundamental_from_epipole(plane, epipole);
    return 1;
}

/* Inverse iteration on the Cholesky factor of the leading n x n of a symmetric, positive
 * semi-definite matrix, of which the lower triangle is read and overwritten. The factor's diagonal
 * is kept inverted. */
static void least_eigenvector(double a[9][9], int n, double *vector)
{
    double shift = 1e-300;
    for (int i = 0; i < n; i++)
        shift += 1e-13 * a[i][i];
    for (int i = 0; i < n; i++) {
        for (int j = 0; j <= i; j++) {
            for (int k = 0; k < j; k++)
                a[i][j] -= a[i][k] * a[j][k];
            a[i][j] = j < i ? a[i][j] * a[j][j] : 1 / sqrt(fmax(a[i][i], 0) + shift);
        }
        vector[i] = 1 / (i + 1.5);
    }
    for (int round = 0; round < 12; round++) {
        double length = 0;
        for (int i = 0; i < n; i++) {
            for (int k = 0; k < i; k++)
                vector[i] -= a[i][k] * vector[k];
            vector[i] *= a[i][i];
        }
        for (int i = n - 1; i >= 0; i--) {
            for (int k = i + 1; k < n; k++)
                vector[i] -= a[k][i] * vector[k];
            vector[i] *= a[i][i];
            length += vector[i] * vector[i];
        }
        const double gain = 1 / sqrt(length);
        for (int i = 0; i < n; i++)
            vector[i] *= gain;
    }
}

/* Where the product of two of a point's three coordinates is, among the six that differ. */
static const int product_at[3][3] = {{0, 1, 2}, {1, 3, 4}, {2, 4, 5}};

/* Both normal matrices are made of the weighted sums of q_a q_b p_c p_d. */
static void sum_products(const ps_point_pairs *pairs, const float *weights,
                         double sums[restrict 6][6])
{
    enum { AT_ONCE = 4 }; /* the sums do not fit in registers, so each visit adds several */
    for (int i = 0; i < pairs->count;) {
        double p[AT_ONCE][6], q[AT_ONCE][6];
        for (int k = 0; k < AT_ONCE; k++, i++) {
            const int at = PS_MIN(i, pairs->count - 1);
            const double x = pairs->x[at], y = pairs->y[at], u = pairs->u[at], v = pairs->v[at],
                         w = i == at && weights[at] > 0 ? weights[at] : 0;
            memcpy(p[k], (double[]){x * x, x * y, x, y * y, y, 1}, sizeof *p);
            memcpy(q[k], (double[]){w * u * u, w * u * v, w * u, w * v * v, w * v, w}, sizeof *q);
        }
        for (int a = 0; a < 6; a++)
            for (int c = 0; c < 6; c++)
                sums[a][c] +=
                    q[0][a] * p[0][c] + q[1][a] * p[1][c] + (q[2][a] * p[2][c] + q[3][a] * p[3][c]);
    }
}

ps_matrix3 ps_homography_fit(const ps_point_pairs *pairs, const float *weights)
{
    double sums[6][6] = {0}, normal[9][9];
    sum_products(pairs, weights, sums);
    for (int c = 0; c < 3; c++)
        for (int d = 0; d < 3; d++) {
            const int p = product_at[c][d];
            normal[c][d] = normal[3 + c][3 + d] = sums[5][p];
            normal[3 + c][d] = 0;
            normal[6 + c][d] = -sums[2][p];
            normal[6 + c][3 + d] = -sums[4][p];
            normal[6 + c][6 + d] = sums[0][p] + sums[3][p];
        }
    ps_matrix3 h;
    least_eigenvector(normal, 9, h.m);
    return h;
}

ps_matrix3 ps_fundamental_fit(const ps_point_pairs *pairs, const float *weights)
{
    double sums[6][6] = {0}, normal[9][9], gram[9][9], least[3];
    sum_products(pairs, weights, sums);
    for (int i = 0; i < 9; i++)
        for (int j = 0; j <= i; j++)
            normal[i][j] = sums[product_at[i / 3][j / 3]][product_at[i % 3][j % 3]];
    ps_matrix3 f;
    least_eigenvector(normal, 9, f.m);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j <= i; j++)
            gram[i][j] = f.m[i] * f.m[j] + f.m[3 + i] * f.m[3 + j] + f.m[6 + i] * f.m[6 + j];
    least_eigenvector(gram, 3, least);
    for (int r = 0; r < 3; r++) {
        const double along = ps_dot3(f.m + 3 * r, least);
        for (int c = 0; c < 3; c++)
            f.m[3 * r + c] -= along * least[c];
    }
    return f;
}
