/* Times each kernel at every instruction set that this processor has, on one core. */
#include "matchers/search/kernels.h"
#include "descriptors/kernels/conv.h"
#include "descriptors/kernels/correlate.h"
#include "descriptors/kernels/pixels.h"
#include "detectors/blur.h"
#include "matchers/alignment/kernels.h"
#include "tests/support/pictures.h"
#include "tests/support/timing.h"

enum { WIDTH = 640, STRIDE = 672, ROWS = 64, WINDOWS = 384, DEPTH = 288, CHANNELS = 64 };

typedef struct {
    ps_detector_kernels detector;
    ps_conv_kernels conv;
    ps_correlate *correlate;
    ps_pixel_kernels patch;
    ps_search_kernels search;
    ps_alignment_kernels alignment;
    float *values, *out;
    int16_t *pixels;
    const int16_t *rows[ROWS];
    ps_conv_job floats, bytes;
    ps_narrow_output narrow;
    ps_blur blur;
} bench;

static void run_blur_along(void *context)
{
    bench *b = context;
    b->detector.blur_along((void *)b->out, (void *)(b->out + STRIDE), b->rows[1], b->blur.along, 9,
                           WIDTH);
}

static void run_blur_down(void *context)
{
    bench *b = context;
    b->detector.blur_down((void *)b->out, b->rows + 8, b->blur.down, 8, WIDTH);
}

static void run_subtract(void *context)
{
    bench *b = context;
    b->detector.subtract((void *)b->out, b->rows[0], b->rows[1], WIDTH);
}

static void run_extrema(void *context)
{
    bench *b = context;
    int found[WIDTH];
    b->detector.extrema(found, b->rows, 1, WIDTH);
}

static void run_harmonics(void *context)
{
    bench *b = context;
    float sums[2][PS_HARMONICS + 1];
    b->detector.harmonics(
        sums, &(ps_gradient_window){b->rows[1] + 1, STRIDE, 24, 24, b->values, b->values, -1e9f});
}

static void run_sample(void *context)
{
    bench *b = context;
    b->detector.sample((uint8_t *)b->out, 32, &(ps_plane){b->pixels, WIDTH, ROWS - 1, STRIDE},
                       &(ps_grid){{300, 2}, {1.2f, 0.6f}, {-0.6f, 1.2f}});
}

static void run_sum(void *context)
{
    bench *b = context;
    b->patch.sum(b->bytes.input, 32 * 32);
}

static void run_rescale(void *context)
{
    bench *b = context;
    b->patch.rescale((uint8_t *)b->out, b->bytes.input, 32 * 32, 0.5f, 60);
}

static void run_conv_narrow(void *context)
{
    bench *b = context;
    b->conv.conv_narrow(&b->bytes, &b->narrow);
}

static void run_scan_words(void *context)
{
    bench *b = context;
    b->search.scan_words((void *)b->pixels, 0, (void *)b->out, (void *)(b->out + STRIDE), WIDTH);
}

static void run_conv_f32(void *context)
{
    bench *b = context;
    b->conv.conv_f32(&b->floats);
}

static void run_conv_u8(void *context)
{
    bench *b = context;
    b->conv.conv_u8(&b->bytes);
}

static void run_conv_grouped(void *context)
{
    bench *b = context;
    ps_conv_job job = b->bytes;
    job.grouped = true;
    b->conv.conv_u8(&job);
}

static void run_correlate(void *context)
{
    static const int16_t feature[48] = {PS_DENSE_UNIT};
    bench *b = context;
    b->correlate(b->out, b->pixels, 64, feature, PS_COUNT(feature));
}

static void run_conv_gradient(void *context)
{
    bench *b = context;
    b->conv.gradient_f32(&(ps_conv_gradient_job){b->values, b->values, b->floats.starts, WINDOWS,
                                                 DEPTH, CHANNELS, b->out});
}

static void run_scan(void *context)
{
    bench *b = context;
    b->search.scan(b->values, 0, b->out, b->out + STRIDE, WIDTH);
}

static void run_hamming(void *context)
{
    bench *b = context;
    b->search.hamming(b->out, b->bytes.input, b->bytes.input, 8, WIDTH);
}

static void run_smooth(void *context)
{
    bench *b = context;
    b->alignment.smooth((uint8_t *)b->out,
                        (const uint8_t *[]){(const void *)b->rows[1], (const void *)b->rows[2],
                                            (const void *)b->rows[3]},
                        16, WIDTH);
}

static void run_warp(void *context)
{
    bench *b = context;
    b->alignment.sample(b->out, &(ps_paired_plane){(void *)b->pixels, WIDTH, ROWS, STRIDE},
                        &(ps_fixed_grid){{5000000, 20000, -9000}, {30000, 9000, 20000}},
                        (const void *)b->values);
}

static void run_shift(void *context)
{
    bench *b = context;
    b->alignment.sample(
        b->out, &(ps_paired_plane){(void *)b->pixels, WIDTH, ROWS, STRIDE},
        &(ps_fixed_grid){{5000000, 1 << PS_FRACTION_BITS, 0}, {30000, 0, 1 << PS_FRACTION_BITS}},
        (const void *)b->values);
}

static void run_moments(void *context)
{
    bench *b = context;
    b->alignment.moments((void *)b->out, b->values, (const void *)b->values, b->values);
}

int main(void)
{
    const struct {
        const char *name, *unit;
        void (*run)(void *);
        double units;
    } kernels[] = {
        {"blur down, 17 taps", "pixels", run_blur_down, WIDTH},
        {"blur along", "pixels", run_blur_along, WIDTH},
        {"subtract", "pixels", run_subtract, WIDTH},
        {"extrema", "pixels", run_extrema, WIDTH},
        {"harmonics", "pixels", run_harmonics, 24 * 24},
        {"sample", "pixels", run_sample, 32 * 32},
        {"sum", "pixels", run_sum, 32 * 32},
        {"rescale", "pixels", run_rescale, 32 * 32},
        {"conv, floats", "multiply-adds", run_conv_f32, WINDOWS * DEPTH * CHANNELS},
        {"conv, bytes", "multiply-adds", run_conv_u8, WINDOWS * DEPTH * CHANNELS},
        {"conv, grouped", "multiply-adds", run_conv_grouped, WINDOWS * DEPTH * CHANNELS},
        {"conv, narrow", "multiply-adds", run_conv_narrow, WINDOWS * DEPTH * CHANNELS},
        {"conv, gradient", "multiply-adds", run_conv_gradient, WINDOWS * DEPTH * CHANNELS},
        {"correlate", "multiply-adds", run_correlate, 64 * 48},
        {"scan, floats", "distances", run_scan, WIDTH},
        {"scan, words", "distances", run_scan_words, WIDTH},
        {"hamming, 256 bits", "distances", run_hamming, WIDTH},
        {"smooth", "pixels", run_smooth, WIDTH},
        {"template, warped", "samples", run_warp, PS_TEMPLATE_AREA},
        {"template, shifted", "samples", run_shift, PS_TEMPLATE_AREA},
        {"moments", "samples", run_moments, PS_TEMPLATE_AREA},
    };
    ps_random random = {1};
    bench b = {.blur = ps_blur_make(2, 8),
               .pixels = random_words((size_t)ROWS * STRIDE, PS_PLANE_REACH, &random),
               .values = random_floats((size_t)ROWS * STRIDE, 100, &random),
               .out = scratch((size_t)WINDOWS * CHANNELS, sizeof(float))};
    for (int y = 0; y < ROWS; y++)
        b.rows[y] = b.pixels + y * STRIDE;
    int32_t starts[WINDOWS];
    for (int i = 0; i < WINDOWS; i++)
        starts[i] = 64 * i;
    b.bytes = b.floats =
        (ps_conv_job){b.values, starts,   WINDOWS,  3,    DEPTH / 3, 320,  b.values,
                      b.values, b.values, CHANNELS, true, b.out,     false};
    b.narrow = (ps_narrow_output){b.pixels, b.pixels, starts};
    b.bytes.input = random_bytes((size_t)ROWS * STRIDE, &random);
    b.bytes.weights = scratch(DEPTH, CHANNELS);

    static const char *const isa_names[] = {"c", "neon", "dotprod", "avx2", "avx512"};
    for (int k = 0; k < PS_COUNT(kernels); k++) {
        printf("%-18s", kernels[k].name);
        for (ps_isa isa = PS_ISA_C; isa <= ps_cpu_isa(PS_ISA_AUTO); isa++) {
            if (ps_cpu_isa(isa) != isa)
                continue;
            ps_detector_kernels_init(&b.detector, isa);
            ps_conv_kernels_init(&b.conv, isa);
            b.correlate = ps_correlate_for(isa);
            ps_pixel_kernels_init(&b.patch, isa);
            ps_search_kernels_init(&b.search, isa);
            ps_alignment_kernels_init(&b.alignment, isa);
            printf("  %s %6.2f", isa_names[isa],
                   1e-9 * kernels[k].units / least_seconds(kernels[k].run, &b, 0.1));
        }
        printf("  billion %s a second\n", kernels[k].unit);
    }
    return 0;
}
