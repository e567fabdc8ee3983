#include "descriptors/kernels/correlate.h"

#include "core/basics.h"
#include "core/neon.h"

/* The last four cells may overlap those before. */
void ps_correlate_neon(float *scores, const int16_t *cells, int count, const int16_t *feature,
                       int channels)
{
    if (count < 4) {
        ps_correlate_c(scores, cells, count, feature, channels);
        return;
    }
    for (int i = 0; i < count; i += 4) {
        const int first = PS_MIN(i, count - 4);
        int32x4_t sums[4] = {0};
        for (int c = 0; c < channels; c += 8) {
            const int16x8_t own = vld1q_s16(feature + c);
            UNROLLED
            for (int k = 0; k < 4; k++) {
                const int16x8_t other = vld1q_s16(cells + (first + k) * channels + c);
                sums[k] = vmlal_high_s16(vmlal_s16(sums[k], vget_low_s16(own), vget_low_s16(other)),
                                         own, other);
            }
        }
        const int32x4_t totals =
            vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3]));
        vst1q_f32(scores + first, vmulq_n_f32(vcvtq_f32_s32(totals), PS_TO_CORRELATION));
    }
}
