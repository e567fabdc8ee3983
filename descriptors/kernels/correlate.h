/* The correlation of one dense feature with a run of others, for each instruction set. */
#pragma once

#include <stdint.h>

#include "core/cpu.h"

/* The length of a feature. The correlation of two is their dot product over its square. */
enum { PS_DENSE_UNIT = 1 << 14 };

#define PS_TO_CORRELATION (1.f / PS_DENSE_UNIT / PS_DENSE_UNIT)

/* Channels come in sixteens, up to 64, and the cells lie side by side. Every kernel gives the same
 * result. */
typedef void ps_correlate(float *scores, const int16_t *cells, int count, const int16_t *feature,
                          int channels);

/* The best kernel that the processor runs, no higher than `limit`. */
ps_correlate *ps_correlate_for(ps_isa limit);
ps_correlate ps_correlate_c, ps_correlate_neon, ps_correlate_avx2, ps_correlate_avx512;
