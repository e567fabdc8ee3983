#define ps_correlate_avx512 emulated_correlate_avx512
#include "tests/support/intrinsics.h"

#include "descriptors/kernels/correlate_avx512.c" // NOLINT(bugprone-suspicious-include): built twice
