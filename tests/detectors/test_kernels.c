/* Each vectorised kernel against its plain C twin, at every remainder of the vector width. */
#include "tests/support/pictures.h"

enum { MAX_COUNT = 70, STRIDE = 128, ROWS = 40, GUARD = 12345 };

static ps_detector_kernels plain, fast;
static ps_random chance = {1};

static const float *prepare(const float *rows[ROWS])
{
    if (ps_cpu_isa(PS_ISA_AVX2) != PS_ISA_AVX2)
        skip();
    ps_detector_kernels_init(&plain, PS_ISA_C);
    ps_detector_kernels_init(&fast, PS_ISA_AVX2);
    CHECK(fast.blur != plain.blur);
    const float *pixels = random_floats((size_t)ROWS * STRIDE, 255, &chance);
    for (int y = 0; y < ROWS; y++)
        rows[y] = pixels + y * STRIDE + 1;
    return pixels;
}

TEST(blur_and_subtract)
{
    const float *rows[ROWS];
    prepare(rows);
    const float *taps = random_floats(17, 0.1f, &chance);
    for (int count = 1; count <= MAX_COUNT; count++) {
        float wanted[STRIDE], got[STRIDE];
        got[count + PS_ROW_SLACK] = GUARD;
        plain.blur(wanted, rows + 16, taps, count % 17, count);
        fast.blur(got, rows + 16, taps, count % 17, count);
        for (int x = 0; x < count; x++)
            NEAR(got[x], wanted[x], 1e-3);
        plain.subtract(wanted, rows[0], rows[1], count);
        fast.subtract(got, rows[0], rows[1], count);
        assert_memory_equal(got, wanted, count * sizeof *got);
        CHECK(got[count + PS_ROW_SLACK] == GUARD);
    }
}

TEST(extrema)
{
    int total = 0;
    for (int round = 0; round < 10 * MAX_COUNT; round++) {
        const float *rows[ROWS];
        float *pixels = (float *)prepare(rows);
        for (int i = 0; round % 2 && i < 9 * STRIDE; i++)
            pixels[i] = roundf(pixels[i] / 16) * 16; /* ties are not extrema */
        int wanted[STRIDE], got[STRIDE];
        const float threshold = 255 * ps_random_unit(&chance);
        const int count = plain.extrema(wanted, rows, threshold, round / 10);
        assert_int_equal(fast.extrema(got, rows, threshold, round / 10), count);
        assert_memory_equal(got, wanted, count * sizeof *got);
        total += count;
    }
    AT_LEAST(total, 500);
}

TEST(gradients)
{
    const float *rows[ROWS];
    memset((float *)prepare(rows), 0, 4 * sizeof(float) * STRIDE); /* some flat rows */
    for (int count = 1; count <= MAX_COUNT; count++) {
        float bins[2][STRIDE], weights[2][STRIDE];
        const float *row = rows[1 + count % 30];
        plain.gradients(bins[0], weights[0], row, STRIDE, rows[35], 0.01f, count);
        fast.gradients(bins[1], weights[1], row, STRIDE, rows[35], 0.01f, count);
        for (int x = 0; x < count; x++) {
            NEAR(bins[1][x], bins[0][x], 1e-4);
            NEAR(weights[1][x], weights[0][x], 1e-3);
            const float truth = atan2f(row[x + STRIDE] - row[x - STRIDE], row[x + 1] - row[x - 1]);
            NEAR(ps_angle_difference(bins[0][x] * 2 * PS_PI / PS_ORIENTATION_BINS, truth), 0, 1e-3);
        }
    }
}

TEST(sample)
{
    const float *rows[ROWS];
    const ps_plane plane = {(float *)prepare(rows), 90, ROWS - 1, STRIDE};
    for (int round = 0; round < 200; round++) {
        const int side = 8 * (1 + round % 8);
        const float *r = random_floats(6, 2, &chance);
        const ps_grid grid = {{45 + 30 * r[0], 20 + 30 * r[1]}, {r[2], r[3]}, {r[4], r[5]}};
        uint8_t *wanted = scratch((size_t)side, (size_t)side),
                *got = scratch((size_t)side, (size_t)side);
        plain.sample(wanted, side, &plane, &grid);
        fast.sample(got, side, &plane, &grid);
        for (int i = 0; i < side * side; i++)
            NEAR(got[i], wanted[i], 1);
    }
}

TEST_MAIN(CASE(blur_and_subtract), CASE(extrema), CASE(gradients), CASE(sample))
