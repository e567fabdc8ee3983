#include "tests/support/emulated.h"
#include "tests/support/intrinsics.h"

#define ps_conv_kernels_avx512 emulated_conv_kernels_avx512
#include "descriptors/kernels/conv_avx512.c" // NOLINT(bugprone-suspicious-include): built twice
