/* For benchmarks. */
#ifndef PS_TESTS_SUPPORT_TIMING_H
#define PS_TESTS_SUPPORT_TIMING_H

#include <math.h>

#include "core/clock.h"

/* The time of one call, in the best of the rounds that fit in `seconds`, and three at the least. */
static inline double least_seconds(void (*run)(void *), void *context, double seconds)
{
    double least = INFINITY;
    const double until = ps_wall_seconds() + seconds;
    for (int rounds = 0, calls = 1; rounds < 3 || ps_wall_seconds() < until; rounds++) {
        const double started = ps_wall_seconds();
        for (int i = 0; i < calls; i++)
            run(context);
        const double took = ps_wall_seconds() - started;
        least = fmin(least, took / calls);
        calls *= took < 0.002 ? 2 : 1;
    }
    return least;
}

#endif
