/* Each kernel of the network against its plain C twin, over partial tiles and panels. */
#include "descriptors/kernels/pixels.h"
#include "tests/support/emulated.h"
#include "tests/support/pictures.h"

enum { INPUTS = 2000, ROW_STRIDE = 101, ROUNDS = 120, GUARD = 0x5a };

static ps_conv_job random_job(int round, bool bytes, ps_random *random)
{
    ps_conv_job job = {.count = 1 + round % 53,
                       .rows = 1 + round % 4,
                       .row_stride = ROW_STRIDE,
                       .rectify = round / 4 % 2};
    job.grouped = bytes && round % 7 < 3;
    job.run = job.grouped ? PS_GROUP * (1 + ps_random_below(random, 4))
                          : (bytes ? 4 : 1) * (1 + ps_random_below(random, 19));
    job.channels = bytes ? PS_PANEL * (1 + round % 5) : 1 + ps_random_below(random, 70);
    const size_t channels = (size_t)ps_round_up(job.channels, PS_PANEL),
                 weights = channels * job.rows * job.run;
    const int windows = ps_round_up(job.count, PS_WINDOW_TILE);
    int32_t *starts = scratch((size_t)windows, sizeof *starts);
    for (int i = 0; i < windows; i++)
        starts[i] = ps_random_below(random, INPUTS - 4 * ROW_STRIDE);
    job.starts = starts;
    job.scales = random_floats(channels, 0.005f, random);
    job.biases = random_floats(channels, bytes ? 200 : 1, random);
    if (!bytes) {
        job.input = random_floats(INPUTS, 1, random);
        job.weights = random_floats(weights, 1, random);
        return job;
    }
    /* Every third round is at the very limit of the 16-bit sums. */
    job.input = round % 3 ? random_bytes(INPUTS, random) : memset(scratch(INPUTS, 1), 255, INPUTS);
    int8_t *packed = scratch(weights, 1);
    const int most = job.grouped ? 16 : 64;
    for (size_t i = 0; i < weights; i++)
        packed[i] = (int8_t)(round % 3 ? ps_random_below(random, 2 * most + 1) - most
                                       : 2 * most * ps_random_below(random, 2) - most);
    job.weights = packed;
    return job;
}

static void compare_narrow(const ps_conv_kernels *plain, const ps_conv_kernels *fast)
{
    CHECK(fast->conv_narrow != plain->conv_narrow);
    ps_random random = {2};
    for (int round = 0; round < ROUNDS; round++) {
        ps_conv_job job = random_job(round, true, &random);
        const int windows = ps_round_up(job.count, PS_WINDOW_TILE), pitch = job.channels + 5;
        int32_t *places = scratch((size_t)windows, sizeof *places);
        for (int i = 0; i < windows; i++)
            places[i] = i * pitch;
        const ps_narrow_output to = {random_words((size_t)job.channels, INT16_MAX, &random),
                                     random_words((size_t)job.channels, 400, &random), places};
        const size_t row = (size_t)pitch * (job.rectify ? 1 : 2), room = row * windows;
        const void *wanted = job.output = memset(scratch(room, 1), GUARD, room);
        plain->conv_narrow(&job, &to);
        job.output = memset(scratch(room, 1), GUARD, room);
        fast->conv_narrow(&job, &to);
        assert_memory_equal(job.output, wanted, row * job.count);
    }
}

static void compare_gradient(const ps_conv_kernels *plain, const ps_conv_kernels *fast)
{
    ps_random random = {4};
    for (int round = 0; round < ROUNDS / 4; round++) {
        const ps_conv_job windows = random_job(round, false, &random);
        ps_conv_gradient_job job = {.input = windows.input,
                                    .starts = windows.starts,
                                    .count = windows.count,
                                    .run = PS_GRADIENT_TILE * (1 + round % 4),
                                    .channels = PS_PANEL * (1 + round % 3)};
        const size_t count = (size_t)job.run * job.channels + 1;
        job.d_output = random_floats((size_t)job.count * job.channels, 1, &random);
        float *wanted = job.sums = random_floats(count, 1, &random),
              *got = memcpy(scratch(count, sizeof *got), wanted, count * sizeof *got);
        plain->gradient_f32(&job);
        job.sums = got;
        fast->gradient_f32(&job);
        for (size_t i = 0; i < count; i++)
            NEAR(got[i], wanted[i], 2e-5);
    }
}

static void compare_with_c(const ps_conv_kernels *fast)
{
    ps_conv_kernels plain;
    ps_conv_kernels_init(&plain, PS_ISA_C);
    CHECK(fast->conv_f32 != plain.conv_f32 && fast->conv_u8 != plain.conv_u8);
    compare_narrow(&plain, fast);
    ps_random random = {1};
    for (int round = 0; round < 2 * ROUNDS; round++) {
        const bool bytes = round >= ROUNDS;
        ps_conv_job job = random_job(round, bytes, &random);
        const size_t value = bytes && job.rectify ? 1 : sizeof(float);
        const size_t room = value * ps_round_up(job.count, PS_WINDOW_TILE) * job.channels;
        const float *wanted = job.output = scratch(room, 1);
        (bytes ? plain.conv_u8 : plain.conv_f32)(&job);
        const float *got = job.output = memset(scratch(room + 1, 1), GUARD, room + 1);
        (bytes ? fast->conv_u8 : fast->conv_f32)(&job);
        CHECK(((const uint8_t *)got)[room] == GUARD);
        if (bytes)
            assert_memory_equal(got, wanted, value * job.count * job.channels);
        for (int i = 0; !bytes && i < job.count * job.channels; i++)
            NEAR(got[i], wanted[i], 2e-5);
    }
}

static void compare_level(ps_isa isa)
{
    if (ps_cpu_isa(isa) != isa)
        skip();
    ps_conv_kernels kernels, plain;
    ps_conv_kernels_init(&kernels, isa);
    ps_conv_kernels_init(&plain, PS_ISA_C);
    compare_with_c(&kernels);
    compare_gradient(&plain, &kernels);
}

TEST(avx2_or_neon)
{
    compare_level(vector_isa());
}

TEST(dotprod)
{
    compare_level(PS_ISA_DOTPROD);
}

TEST(avx512_on_this_processor)
{
    compare_level(PS_ISA_AVX512);
}

TEST(avx512_emulated)
{
    ps_conv_kernels kernels;
    emulated_conv_kernels_avx512(&kernels);
    compare_with_c(&kernels);
}

TEST(correlation)
{
    enum { MOST = 37 };
    ps_correlate *const kernels[] = {ps_correlate_for(vector_isa()), ps_correlate_for(PS_ISA_AUTO),
                                     emulated_correlate_avx512};
    CHECK(kernels[0] != ps_correlate_c);
    ps_random random = {5};
    for (int round = 0; round < 4 * MOST; round++) {
        const int count = 1 + round / 4, channels = 16 * (1 + round % 4);
        const int16_t *cells = random_words((size_t)count * channels, 4000, &random),
                      *feature = random_words((size_t)channels, 4000, &random);
        float wanted[MOST + 1] = {0};
        ps_correlate_c(wanted, cells, count, feature, channels);
        for (int k = 0; k < PS_COUNT(kernels); k++) {
            float got[MOST + 1] = {0};
            kernels[k](got, cells, count, feature, channels);
            assert_memory_equal(got, wanted, sizeof got);
        }
    }
}

TEST(pixels)
{
    ps_pixel_kernels plain, fast;
    ps_pixel_kernels_init(&plain, PS_ISA_C);
    ps_pixel_kernels_init(&fast, vector_isa());
    CHECK(fast.sum != plain.sum && fast.rescale != plain.rescale);
    ps_random random = {3};
    for (int count = 32; count <= 64 * 64; count += 32) {
        const size_t size = (size_t)count;
        const uint8_t *pixels =
            count % 5 ? random_bytes(size, &random) : memset(scratch(size, 1), 255, size);
        assert_int_equal(fast.sum(pixels, count).sum, plain.sum(pixels, count).sum);
        assert_int_equal(fast.sum(pixels, count).squares, plain.sum(pixels, count).squares);
        const float gain = 3 * ps_random_unit(&random),
                    offset = 128 - 255 * gain * ps_random_unit(&random);
        uint8_t *wanted = scratch(size, 1), *got = scratch(size, 1);
        plain.rescale(wanted, pixels, count, gain, offset);
        fast.rescale(got, pixels, count, gain, offset);
        assert_memory_equal(got, wanted, size);
    }
}

TEST_MAIN(CASE(pixels), CASE(correlation), CASE(avx2_or_neon), CASE(dotprod),
          CASE(avx512_on_this_processor), CASE(avx512_emulated))
