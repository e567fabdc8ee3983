#include "matchers/alignment/kernels.h"

#include <immintrin.h>
#include <stdbool.h>

#include "core/basics.h"

enum { SIDE = PS_TEMPLATE_SIDE, BITS = PS_FRACTION_BITS };

static inline __m256i load_words(const uint8_t *bytes)
{
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)bytes));
}

static inline __m256i one_two_one(__m256i a, __m256i b, __m256i c)
{
    return _mm256_add_epi16(_mm256_add_epi16(a, c), _mm256_add_epi16(b, b));
}

static void smooth_avx2(uint8_t *out, const uint8_t *const rows[3], int gain, int count)
{
    for (int x = 0; x < count; x += 16) {
        __m256i along[3];
        for (int r = 0; r < 3; r++)
            along[r] = one_two_one(load_words(rows[r] + x - 1), load_words(rows[r] + x),
                                   load_words(rows[r] + x + 1));
        const __m256i scaled = _mm256_mullo_epi16(one_two_one(along[0], along[1], along[2]),
                                                  _mm256_set1_epi16((int16_t)gain));
        const __m256i grey = _mm256_srli_epi16(_mm256_add_epi16(scaled, _mm256_set1_epi16(128)), 8);
        _mm_storeu_si128((void *)(out + x), _mm_packus_epi16(_mm256_castsi256_si128(grey),
                                                             _mm256_extracti128_si256(grey, 1)));
    }
}

static inline __m256i clamped(__m256i values, __m256i high)
{
    return _mm256_min_epi32(_mm256_max_epi32(values, _mm256_setzero_si256()), high);
}

static inline void store_grey(float *samples, __m256i sums)
{
    _mm256_storeu_ps(samples, _mm256_fmsub_ps(_mm256_cvtepi32_ps(sums), _mm256_set1_ps(1.f / 4096),
                                              _mm256_set1_ps(128)));
}

/* The six bits after the point. */
static inline __m256i fraction(__m256i values)
{
    return _mm256_and_si256(_mm256_srli_epi32(values, BITS - 6), _mm256_set1_epi32(63));
}

/* Flow's windows are pixels side by side, which need no gathering. */
static bool sample_shifted(float *samples, const ps_paired_plane *plane, const ps_fixed_grid *grid)
{
    const int x = grid->x[0] >> BITS, y = grid->y[0] >> BITS, right = grid->x[0] >> (BITS - 6) & 63,
              below = grid->y[0] >> (BITS - 6) & 63;
    if (grid->x[1] != 1 << BITS || grid->y[2] != 1 << BITS || grid->x[2] || grid->y[1] || x < 0 ||
        y < 0 || x + SIDE >= plane->width || y + SIDE >= plane->height)
        return false;
    const __m256i rows = _mm256_set1_epi16((int16_t)(below << 8 | (64 - below))),
                  columns = _mm256_set1_epi32(right << 16 | (64 - right));
    const uint16_t *at = plane->pairs + y * plane->stride + x;
    for (int v = 0; v < SIDE; v++, at += plane->stride, samples += SIDE) {
        const __m256i first = _mm256_maddubs_epi16(_mm256_loadu_si256((const void *)at), rows),
                      second =
                          _mm256_maddubs_epi16(_mm256_loadu_si256((const void *)(at + 1)), rows);
        const __m256i low = _mm256_madd_epi16(_mm256_unpacklo_epi16(first, second), columns),
                      high = _mm256_madd_epi16(_mm256_unpackhi_epi16(first, second), columns);
        store_grey(samples, _mm256_permute2x128_si256(low, high, 0x20));
        store_grey(samples + 8, _mm256_permute2x128_si256(low, high, 0x31));
    }
    return true;
}

static inline __m256i load_four(const uint16_t *at)
{
    return _mm256_broadcastd_epi32(_mm_loadu_si32(at));
}

/* Twice as fast as the gather instruction on Skylake. */
static inline __m256i gather(const uint16_t *pairs, const uint32_t offsets[8])
{
    const __m256i a = _mm256_blend_epi32(load_four(pairs + offsets[0]),
                                         load_four(pairs + offsets[1]), 2),
                  b = _mm256_blend_epi32(load_four(pairs + offsets[2]),
                                         load_four(pairs + offsets[3]), 8),
                  c = _mm256_blend_epi32(load_four(pairs + offsets[4]),
                                         load_four(pairs + offsets[5]), 32),
                  d = _mm256_blend_epi32(load_four(pairs + offsets[6]),
                                         load_four(pairs + offsets[7]), 128);
    return _mm256_blend_epi32(_mm256_blend_epi32(a, b, 12), _mm256_blend_epi32(c, d, 192), 240);
}

static bool lies_within(const int32_t axis[3], int size)
{
    const int32_t across = (SIDE - 1) * axis[1], down = (SIDE - 1) * axis[2];
    return axis[0] + PS_MIN(across, 0) + PS_MIN(down, 0) >= 0 &&
           axis[0] + PS_MAX(across, 0) + PS_MAX(down, 0) <= (size - 1) << BITS;
}

/* Where each sample's pixels are, and their weights (64 - f, f): in bytes, twice, and then in
 * words. */
typedef struct {
    uint32_t offsets[PS_TEMPLATE_AREA];
    __m256i rows[PS_TEMPLATE_AREA / 8], columns[PS_TEMPLATE_AREA / 8];
} taps;

static inline __attribute__((always_inline)) void find_taps(taps *t, const ps_paired_plane *plane,
                                                            const ps_fixed_grid *grid, bool clamps)
{
    const __m256i last_x = _mm256_set1_epi32((plane->width - 1) << BITS),
                  last_y = _mm256_set1_epi32((plane->height - 1) << BITS),
                  stride = _mm256_set1_epi32((int)plane->stride),
                  lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    const __m256i down_x = _mm256_set1_epi32(grid->x[2]), down_y = _mm256_set1_epi32(grid->y[2]);
    for (int left = 0; left < SIDE; left += 8) {
        __m256i xs = _mm256_add_epi32(_mm256_set1_epi32(grid->x[0] + left * grid->x[1]),
                                      _mm256_mullo_epi32(lanes, _mm256_set1_epi32(grid->x[1]))),
                ys = _mm256_add_epi32(_mm256_set1_epi32(grid->y[0] + left * grid->y[1]),
                                      _mm256_mullo_epi32(lanes, _mm256_set1_epi32(grid->y[1])));
        for (int i = left / 8; i < PS_TEMPLATE_AREA / 8; i += SIDE / 8) {
            const __m256i x = clamps ? clamped(xs, last_x) : xs,
                          y = clamps ? clamped(ys, last_y) : ys;
            _mm256_store_si256(
                (__m256i *)t->offsets + i,
                _mm256_add_epi32(_mm256_mullo_epi32(_mm256_srli_epi32(y, BITS), stride),
                                 _mm256_srli_epi32(x, BITS)));
            t->rows[i] =
                _mm256_add_epi32(_mm256_mullo_epi32(fraction(y), _mm256_set1_epi32(0x00ff00ff)),
                                 _mm256_set1_epi16(64));
            t->columns[i] = _mm256_add_epi32(
                _mm256_mullo_epi32(fraction(x), _mm256_set1_epi32(0xffff)), _mm256_set1_epi32(64));
            xs = _mm256_add_epi32(xs, down_x);
            ys = _mm256_add_epi32(ys, down_y);
        }
    }
}

static void sample_avx2(float samples[PS_TEMPLATE_AREA], const ps_paired_plane *plane,
                        const ps_fixed_grid *grid, const ps_weighted_patch *soon)
{
    if (sample_shifted(samples, plane, grid))
        return;
    /* Positions first and pixels afterwards, so that no load waits for its address. */
    taps t;
    if (lies_within(grid->x, plane->width) && lies_within(grid->y, plane->height))
        find_taps(&t, plane, grid, false);
    else
        find_taps(&t, plane, grid, true);
    const uint16_t *pairs = plane->pairs;
    for (int v = 0; v < SIDE; v++) {
        ps_prefetch_row(soon, v);
        for (int i = v * SIDE / 8; i < (v + 1) * SIDE / 8; i++)
            store_grey(
                samples + 8 * i,
                _mm256_madd_epi16(_mm256_maddubs_epi16(gather(pairs, t.offsets + 8 * i), t.rows[i]),
                                  t.columns[i]));
    }
}

/* The sum of each of four vectors. */
static inline __m128 totals(__m256 a, __m256 b, __m256 c, __m256 d)
{
    const __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
    return _mm_add_ps(_mm256_castps256_ps128(halves), _mm256_extractf128_ps(halves, 1));
}

static void moments_avx2(ps_moments *sums, const float samples[PS_TEMPLATE_AREA],
                         const ps_weighted_patch *patch, const float window[PS_TEMPLATE_AREA])
{
    __m128 basis = _mm_setzero_ps(), first = basis, second = basis;
    for (int left = 0; left < SIDE; left += 8) {
        __m256 level = _mm256_setzero_ps(), level_v = level, value = level, square = level,
               across = level, across_v = level, down = level, down_v = level,
               v = _mm256_set1_ps(-(SIDE - 1) / 2.f);
        for (int i = left; i < PS_TEMPLATE_AREA; i += SIDE) {
            const __m256 s = _mm256_loadu_ps(samples + i), sv = _mm256_mul_ps(s, v),
                         w = _mm256_loadu_ps(window + i), a = _mm256_loadu_ps(patch->across + i),
                         d = _mm256_loadu_ps(patch->down + i), ws = _mm256_mul_ps(w, s);
            level = _mm256_add_ps(level, ws);
            level_v = _mm256_fmadd_ps(w, sv, level_v);
            square = _mm256_fmadd_ps(ws, s, square);
            value = _mm256_fmadd_ps(_mm256_loadu_ps(patch->value + i), s, value);
            across = _mm256_fmadd_ps(a, s, across);
            across_v = _mm256_fmadd_ps(a, sv, across_v);
            down = _mm256_fmadd_ps(d, s, down);
            down_v = _mm256_fmadd_ps(d, sv, down_v);
            v = _mm256_add_ps(v, _mm256_set1_ps(1));
        }
        const __m256 u = _mm256_add_ps(_mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7),
                                       _mm256_set1_ps((float)left - (SIDE - 1) / 2.f));
        basis = _mm_add_ps(basis, totals(level, _mm256_mul_ps(level, u), level_v, value));
        first = _mm_add_ps(first, totals(across, down, _mm256_mul_ps(across, u), across_v));
        second = _mm_add_ps(second, totals(_mm256_mul_ps(down, u), down_v, square, square));
    }
    _mm_storeu_ps(sums->basis, basis);
    _mm_storeu_ps(sums->gradient, first);
    sums->gradient[4] = second[0];
    sums->gradient[5] = second[1];
    sums->square = second[2];
}

void ps_alignment_kernels_avx2(ps_alignment_kernels *kernels)
{
    *kernels = (ps_alignment_kernels){smooth_avx2, sample_avx2, moments_avx2};
}
