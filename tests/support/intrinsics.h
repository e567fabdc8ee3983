/* AVX-512 intrinsics in plain C: SIMDe's, and what it lacks. */
#ifndef PS_TESTS_SUPPORT_INTRINSICS_H
#define PS_TESTS_SUPPORT_INTRINSICS_H

#include <math.h>
#include <string.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* Three conversions that Debian 12's SIMDe lacks, as Intel's manual defines them. */
#define CONVERSION(name, To, From, to_lane, from_lane, expression)                                 \
    static inline To name(From vector)                                                             \
    {                                                                                              \
        from_lane in[16];                                                                          \
        to_lane out[16];                                                                           \
        memcpy(in, &vector, sizeof in);                                                            \
        for (int i = 0; i < 16; i++)                                                               \
            out[i] = (to_lane)(expression);                                                        \
        To result;                                                                                 \
        memcpy(&result, out, sizeof result);                                                       \
        return result;                                                                             \
    }

CONVERSION(integers_to_floats, __m512, __m512i, float, int32_t, in[i])
CONVERSION(floats_to_integers, __m512i, __m512, int32_t, float, lrintf(in[i]))
CONVERSION(saturate_to_bytes, __m128i, __m512i, uint8_t, uint32_t, in[i] > 255 ? 255 : in[i])

#undef _mm512_cvtepi32_ps
#undef _mm512_cvtps_epi32
#undef _mm512_cvtusepi32_epi8
#define _mm512_cvtepi32_ps integers_to_floats
#define _mm512_cvtps_epi32 floats_to_integers
#define _mm512_cvtusepi32_epi8 saturate_to_bytes

/* Its alias for this one has the wrong arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16

/* The instruction wraps around, where SIMDe's signed addition overflows. */
typedef uint16_t wrapping_words __attribute__((vector_size(64)));
#undef _mm512_add_epi16
#define _mm512_add_epi16(a, b) ((__m512i)((wrapping_words)(a) + (wrapping_words)(b)))

#define PS_EMULATE_AVX512

#endif
