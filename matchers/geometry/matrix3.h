/* Vectors of three doubles, and 3 x 3 matrices row by row. */
#pragma once

#include <math.h>
#include <stdbool.h>

typedef struct {
    double m[9];
} ps_matrix3;

#define PS_IDENTITY ((ps_matrix3){{1, 0, 0, 0, 1, 0, 0, 0, 1}})

static inline double ps_dot3(const double *a, const double *b)
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static inline void ps_cross3(const double *a, const double *b, double *out)
{
    for (int i = 0; i < 3; i++)
        out[i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3];
}

/* Returns the length that it had. */
static inline double ps_normalise3(double *a)
{
    const double length = sqrt(ps_dot3(a, a));
    for (int i = 0; i < 3; i++)
        a[i] /= length;
    return length;
}

static inline void ps_matrix3_apply(const ps_matrix3 *a, const double *vector, double *out)
{
    for (int r = 0; r < 3; r++)
        out[r] = ps_dot3(a->m + 3 * r, vector);
}

/* [v]x, which takes u to v x u. */
static inline ps_matrix3 ps_matrix3_cross(const double *v)
{
    return (ps_matrix3){{0, -v[2], v[1], v[2], 0, -v[0], -v[1], v[0], 0}};
}

static inline ps_matrix3 ps_matrix3_transpose(const ps_matrix3 *a)
{
    const double *m = a->m;
    return (ps_matrix3){{m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]}};
}

static inline ps_matrix3 ps_matrix3_multiply(const ps_matrix3 *a, const ps_matrix3 *b)
{
    ps_matrix3 product = {0};
    for (int i = 0; i < 9; i++)
        for (int k = 0; k < 3; k++)
            product.m[i] += a->m[i / 3 * 3 + k] * b->m[3 * k + i % 3];
    return product;
}

/* The inverse, times the determinant. */
static inline ps_matrix3 ps_matrix3_adjugate(const ps_matrix3 *a)
{
    ps_matrix3 cofactors;
    for (int r = 0; r < 3; r++)
        ps_cross3(a->m + (r + 1) % 3 * 3, a->m + (r + 2) % 3 * 3, cofactors.m + 3 * r);
    return ps_matrix3_transpose(&cofactors);
}

/* A rotation, and then another about w. Cayley's formula turns by the length of a small w. */
static inline ps_matrix3 ps_matrix3_turn(const ps_matrix3 *rotation, const double w[3])
{
    const ps_matrix3 cross = ps_matrix3_cross(w);
    ps_matrix3 step = ps_matrix3_multiply(&cross, &cross);
    for (int i = 0; i < 9; i++)
        step.m[i] = (i % 4 == 0) + (cross.m[i] + step.m[i] / 2) / (1 + ps_dot3(w, w) / 4);
    return ps_matrix3_multiply(&step, rotation);
}

/* A rotation's transpose is its adjugate, and its rows have unit length. */
static inline bool ps_matrix3_is_rotation(const ps_matrix3 *a, double tolerance)
{
    const ps_matrix3 adjugate = ps_matrix3_adjugate(a), transposed = ps_matrix3_transpose(a);
    bool is = fabs(ps_dot3(a->m, a->m) - 1) < tolerance;
    for (int i = 0; i < 9; i++)
        is &= fabs(adjugate.m[i] - transposed.m[i]) < tolerance;
    return is;
}
