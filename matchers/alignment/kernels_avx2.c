#include "matchers/alignment/kernels.h"

#include <immintrin.h>
#include <stdbool.h>

#include "core/basics.h"

enum { SIDE = PS_TEMPLATE_SIDE, BITS = PS_FRACTION_BITS };

/* The sums of neighbouring pairs of bytes from a column on, weighted [1 2 1] over the rows. */
static inline __m256i pairs_down(const uint8_t *const rows[3], int x)
{
    __m256i sum = _mm256_setzero_si256();
    for (int r = 0; r < 3; r++)
        sum = _mm256_add_epi16(sum,
                               _mm256_maddubs_epi16(_mm256_loadu_si256((const void *)(rows[r] + x)),
                                                    _mm256_set1_epi8(r == 1 ? 2 : 1)));
    return sum;
}

/* The result is in the high bytes. */
static inline __m256i brightened(__m256i a, __m256i b, int gain)
{
    return _mm256_add_epi16(
        _mm256_mullo_epi16(_mm256_add_epi16(a, b), _mm256_set1_epi16((int16_t)gain)),
        _mm256_set1_epi16(128));
}

/* Even and odd pixels are summed apart, and share the pair between them. */
static void smooth_avx2(uint8_t *out, const uint8_t *const shared[3], int gain, int count)
{
    const uint8_t *const rows[3] = {shared[0], shared[1], shared[2]};
    for (int x = 0; x < count; x += 32) {
        const __m256i middle = pairs_down(rows, x),
                      even = brightened(pairs_down(rows, x - 1), middle, gain),
                      odd = brightened(middle, pairs_down(rows, x + 1), gain);
        _mm256_storeu_si256((void *)(out + x),
                            _mm256_or_si256(_mm256_srli_epi16(even, 8),
                                            _mm256_and_si256(odd, _mm256_set1_epi16(-256))));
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

/* The six bits after the point are the low ones of a value's second byte. This puts them in the
 * bytes of its lane that `mask` has. */
static inline __m256i fraction(__m256i values, int32_t mask)
{
    _Static_assert(BITS == 8 + 6, "they end with that byte");
    const __m256i second = _mm256_setr_epi32(0x01010101, 0x05050505, 0x09090909, 0x0d0d0d0d,
                                             0x01010101, 0x05050505, 0x09090909, 0x0d0d0d0d);
    return _mm256_and_si256(_mm256_shuffle_epi8(values, second),
                            _mm256_set1_epi32(mask & 0x3f3f3f3f));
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
            t->rows[i] = _mm256_abs_epi8(_mm256_sub_epi8(fraction(y, -1), _mm256_set1_epi16(64)));
            t->columns[i] =
                _mm256_abs_epi8(_mm256_sub_epi8(fraction(x, 0x00ff00ff), _mm256_set1_epi32(64)));
            xs = _mm256_add_epi32(xs, down_x);
            ys = _mm256_add_epi32(ys, down_y);
        }
    }
}

static void sample_avx2(float samples[PS_TEMPLATE_AREA], const ps_paired_plane *plane,
                        const ps_fixed_grid *grid, const ps_template_patch *soon)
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
    for (ptrdiff_t v = 0; v < SIDE; v++) {
        ps_prefetch_row(soon, (int)v);
#pragma GCC unroll 2
        for (ptrdiff_t i = 2 * v; i < 2 * v + 2; i++)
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

/* The sum of a column's running sums has row v in it `rows` - v times. So it gives the sum of the
 * values times their distances from the middle, with no multiplication for each. */
static inline __m256 moment_of(__m256 sum, __m256 of_sums, int rows)
{
    return _mm256_fmsub_ps(sum, _mm256_set1_ps((float)(rows + 1) / 2), of_sums);
}

/* For eight columns, with only the rows' part of the window. */
typedef struct {
    __m256 level, levels, value, square, across, acrosses, down, downs;
} column_sums;

static inline __attribute__((always_inline)) void
add_row(column_sums *c, const float *samples, const float *at, float weight, bool inside)
{
    const __m256 s = _mm256_loadu_ps(samples), ws = _mm256_mul_ps(_mm256_set1_ps(weight), s);
    c->level = _mm256_add_ps(c->level, ws);
    c->levels = _mm256_add_ps(c->levels, c->level);
    c->square = _mm256_fmadd_ps(ws, s, c->square);
    c->value = _mm256_fmadd_ps(_mm256_loadu_ps(at), ws, c->value);
    if (!inside)
        return;
    c->across = _mm256_fmadd_ps(_mm256_sub_ps(_mm256_loadu_ps(at + 1), _mm256_loadu_ps(at - 1)), ws,
                                c->across);
    c->down = _mm256_fmadd_ps(_mm256_sub_ps(_mm256_loadu_ps(at + SIDE), _mm256_loadu_ps(at - SIDE)),
                              ws, c->down);
    c->acrosses = _mm256_add_ps(c->acrosses, c->across);
    c->downs = _mm256_add_ps(c->downs, c->down);
}

static void moments_avx2(ps_moments *sums, const float samples[PS_TEMPLATE_AREA],
                         const ps_template_patch *patch, const float window[PS_TEMPLATE_AREA])
{
    enum { LAST = PS_TEMPLATE_AREA - SIDE };
    __m256 basis[4] = {0}, gradient[6] = {0}, square = {0};
    const __m256 scale = _mm256_set1_ps(1 / window[0]);
#pragma GCC unroll 2
    for (int left = 0; left < SIDE; left += 8) {
        const float *at = patch->values + left;
        column_sums c = {0};
        add_row(&c, samples + left, at, window[0], false);
#pragma GCC unroll 1 /* or GCC spills the running sums */
        for (ptrdiff_t i = SIDE; i < LAST; i += SIDE)
            add_row(&c, samples + left + i, at + i, window[i], true);
        add_row(&c, samples + left + LAST, at + LAST, window[LAST], false);
        const __m256 w = _mm256_mul_ps(_mm256_loadu_ps(window + left), scale),
                     u = _mm256_add_ps(_mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7),
                                       _mm256_set1_ps((float)left - (SIDE - 1) / 2.f)),
                     half = _mm256_mul_ps(w, _mm256_setr_ps(left ? 0.5f : 0, 0.5f, 0.5f, 0.5f, 0.5f,
                                                            0.5f, 0.5f, left ? 0 : 0.5f)),
                     half_u = _mm256_mul_ps(half, u);
        basis[0] = _mm256_fmadd_ps(c.level, w, basis[0]);
        basis[1] = _mm256_fmadd_ps(c.level, _mm256_mul_ps(w, u), basis[1]);
        basis[2] = _mm256_fmadd_ps(moment_of(c.level, c.levels, SIDE), w, basis[2]);
        basis[3] = _mm256_fmadd_ps(c.value, w, basis[3]);
        gradient[0] = _mm256_fmadd_ps(c.across, half, gradient[0]);
        gradient[1] = _mm256_fmadd_ps(c.down, half, gradient[1]);
        gradient[2] = _mm256_fmadd_ps(c.across, half_u, gradient[2]);
        gradient[3] = _mm256_fmadd_ps(moment_of(c.across, c.acrosses, SIDE - 2), half, gradient[3]);
        gradient[4] = _mm256_fmadd_ps(c.down, half_u, gradient[4]);
        gradient[5] = _mm256_fmadd_ps(moment_of(c.down, c.downs, SIDE - 2), half, gradient[5]);
        square = _mm256_fmadd_ps(c.square, w, square);
    }
    const __m128 rest = totals(gradient[4], gradient[5], square, square);
    _mm_storeu_ps(sums->basis, totals(basis[0], basis[1], basis[2], basis[3]));
    _mm_storeu_ps(sums->gradient, totals(gradient[0], gradient[1], gradient[2], gradient[3]));
    sums->gradient[4] = rest[0];
    sums->gradient[5] = rest[1];
    sums->square = rest[2];
}

void ps_alignment_kernels_avx2(ps_alignment_kernels *kernels)
{
    *kernels = (ps_alignment_kernels){smooth_avx2, sample_avx2, moments_avx2};
}
