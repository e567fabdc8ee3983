/* The AVX-512 kernels built on SIMDe, so that any processor can test their logic. */
#ifndef PS_TESTS_SUPPORT_EMULATED_H
#define PS_TESTS_SUPPORT_EMULATED_H

#include "descriptors/kernels/conv.h"
#include "descriptors/kernels/correlate.h"
#include "detectors/kernels.h"

void emulated_conv_kernels_avx512(ps_conv_kernels *kernels);
ps_correlate emulated_correlate_avx512;
void emulated_detector_kernels_avx512(ps_detector_kernels *kernels);

#endif
