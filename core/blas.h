/* Linear algebra, by OpenBLAS and LAPACKE. One of the first two functions must have succeeded
 * before any other is called. */
#pragma once

#include <stdbool.h>

#include "core/error.h"

/* Loads the libraries, if that has not been done. */
int ps_blas_load(ps_error *error);

/* The same, for this many threads that each multiply matrices of their own. That does better than
 * sharing out products as small as ours, so it holds OpenBLAS to one thread for each caller. */
int ps_blas_prepare(int threads, ps_error *error);

/* A matrix whose rows are `stride` floats apart, or its transpose. */
typedef struct {
    const float *values;
    int stride;
    bool transposed;
} ps_factor;

/* out = alpha a b + beta out, where a is rows x depth. The rows of `out` are packed. */
void ps_product(int rows, int columns, int depth, float alpha, ps_factor a, ps_factor b, float beta,
                float *out);

/* The lower triangle of out = alpha a a', where a is size x depth. */
void ps_gram(int size, int depth, float alpha, ps_factor a, float *out);

/* Replaces a symmetric matrix, of which it reads the lower triangle, with rows of eigenvectors.
 * The eigenvalues rise. */
int ps_symmetric_eigenvectors(int size, float *matrix, float *values, ps_error *error);

/* The rest take small matrices that go column by column, and destroy them. They return whether
 * they found a result. */
enum { PS_MAX_SMALL_MATRIX = 16 };

/* Replaces the square matrix `right` with the X of matrix X = right. */
bool ps_solve_square(int size, double *matrix, double *right);

/* The same for a vector, and the upper triangle of a positive definite matrix. */
bool ps_solve_positive(int size, double *matrix, int stride, double *right);

/* Column k of `vectors` is a right eigenvector wherever imaginary[k] is zero. */
bool ps_eigenvectors(int size, double *matrix, double *imaginary, double *vectors);
