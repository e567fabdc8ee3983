/* The essential matrices through five correspondences (Stewenius, Engels and Nister, 2006).
 *
 * The five equations q' E p = 0 leave E = x B0 + y B1 + z B2 + w B3. An essential matrix also has
 *
 *     det E = 0    and    2 E E' E - trace(E E') E = 0,
 *
 * which are ten cubics in twenty monomials. With w = 1, elimination expresses the ten monomials
 * that lack w by the vector b of the ten that have it. Multiplying b by x is then a linear map,
 * x b = A b, so each solution is an eigenvector of A, and holds x, y, z and 1 among its entries. */
#include <stddef.h>

#include "core/blas.h"
#include "matchers/geometry/solvers.h"

enum { W = 3, HALF = 10 };

/* The number of a product of three of x, y, z and w. Those with w are the last ten. */
static int monomial(int i, int j, int k)
{
    const int low = PS_MIN(i, PS_MIN(j, k)), high = PS_MAX(i, PS_MAX(j, k)),
              middle = i + j + k - low - high;
    return high * (high + 1) * (high + 2) / 6 + middle * (middle + 1) / 2 + low;
}

static void expand_cubics(const ps_matrix3 basis[4], double cubics[2 * HALF][HALF])
{
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            const ps_matrix3 transposed = ps_matrix3_transpose(&basis[j]),
                             square = ps_matrix3_multiply(&basis[i], &transposed);
            const double trace = square.m[0] + square.m[4] + square.m[8];
            double minors[3];
            ps_cross3(basis[i].m, basis[j].m + 3, minors);
            for (int k = 0; k < 4; k++) {
                const ps_matrix3 cube = ps_matrix3_multiply(&square, &basis[k]);
                double *column = cubics[monomial(i, j, k)];
                for (int e = 0; e < 9; e++)
                    column[e] += 2 * cube.m[e] - trace * basis[k].m[e];
                column[9] += ps_dot3(minors, basis[k].m + 6);
            }
        }
}

static bool make_action(const ps_matrix3 basis[4], double action[HALF][HALF])
{
    double cubics[2 * HALF][HALF] = {0}, size = 0;
    expand_cubics(basis, cubics);
    const bool solved = ps_solve_square(HALF, cubics[0], cubics[HALF]);
    for (int j = 0; j < 4; j++)
        for (int i = 0; i <= j; i++)
            for (int c = 0, product = monomial(i, j, 0); c < HALF; c++)
                size += fabs(action[c][monomial(i, j, W) - HALF] =
                                 product < HALF ? -cubics[HALF + c][product] : product == HALF + c);
    return solved && size < 1e100; /* LAPACK would print if it were given NaN */
}

int ps_essential_from_5(const ps_point_pairs *pairs, const int *sample, ps_matrix3 *solutions)
{
    ps_matrix3 basis[4];
    if (!ps_epipolar_null_space(pairs, sample, 5, basis))
        return 0;
    /* Each weight is one entry of E. A simple motion has zeros there, which w must not be. */
    for (int k = 0; k < W; k++)
        for (int e = 0; e < 9; e++)
            basis[k].m[e] += basis[W].m[e] / sqrt(2 + 3 * k);
    double action[HALF][HALF], vectors[HALF][HALF], imaginary[HALF];
    if (!make_action(basis, action) || !ps_eigenvectors(HALF, action[0], imaginary, vectors[0]))
        return 0;
    int count = 0;
    for (int s = 0; s < HALF; s++) {
        if (imaginary[s] != 0)
            continue;
        solutions[count] = (ps_matrix3){0};
        for (int k = 0; k < 4; k++)
            for (int e = 0; e < 9; e++)
                solutions[count].m[e] += vectors[s][monomial(k, W, W) - HALF] * basis[k].m[e];
        count++;
    }
    return count;
}
