/* The plain C kernel, which defines what the vectorised ones must compute. */
#include "descriptors/kernels/correlate.h"

void ps_correlate_c(float *scores, const int16_t *cells, int count, const int16_t *feature,
                    int channels)
{
    for (int i = 0; i < count; i++, cells += channels) {
        int32_t sum = 0;
        for (int c = 0; c < channels; c++)
            sum += cells[c] * feature[c];
        scores[i] = PS_TO_CORRELATION * (float)sum;
    }
}

ps_correlate *ps_correlate_for(ps_isa limit)
{
#ifdef __x86_64__
    return ps_cpu_isa(limit) >= PS_ISA_AVX512 ? ps_correlate_avx512
           : ps_cpu_isa(limit) >= PS_ISA_AVX2 ? ps_correlate_avx2
                                              : ps_correlate_c;
#elif defined __aarch64__
    return ps_cpu_isa(limit) >= PS_ISA_NEON ? ps_correlate_neon : ps_correlate_c;
#else
    (void)limit;
    return ps_correlate_c;
#endif
}
