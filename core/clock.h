/* Clocks, in seconds. */
#ifndef PS_CORE_CLOCK_H
#define PS_CORE_CLOCK_H

#include <time.h>

static inline double ps_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double ps_wall_seconds(void)
{
    return ps_clock(CLOCK_MONOTONIC);
}

/* CPU time of all threads of this process. */
static inline double ps_cpu_seconds(void)
{
    return ps_clock(CLOCK_PROCESS_CPUTIME_ID);
}

#endif
