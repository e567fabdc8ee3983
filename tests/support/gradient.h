/* Checks a gradient against finite differences. */
#ifndef PS_TESTS_SUPPORT_GRADIENT_H
#define PS_TESTS_SUPPORT_GRADIENT_H

#include "tests/support/check.h"

typedef double objective(void *context);

/* Moves every `stride`-th of `count` values, on which the objective depends, and puts it back. */
void check_gradient(const char *name, objective *f, void *context, float *values,
                    const float *gradient, int count, int stride);

#endif
