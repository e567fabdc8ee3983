#include "tests/support/emulated.h"
#include "tests/support/intrinsics.h"

#define ps_detector_kernels_avx512 emulated_detector_kernels_avx512
#include "detectors/kernels_avx512.c" // NOLINT(bugprone-suspicious-include): built twice
