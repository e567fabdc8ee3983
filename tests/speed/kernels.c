/* Times each kernel at every instruction set that this processor has, on one core. */
#include "matchers/kernels.h"
#include "core/clock.h"
#include "descriptors/kernels/conv.h"
#include "tests/support/pictures.h"

enum { WIDTH = 640, STRIDE = 688, ROWS = 64, WINDOWS = 384, DEPTH = 288, CHANNELS = 64 };

typedef struct {
    ps_detector_kernels detector;
    ps_conv_kernels conv;
    ps_search_kernels search;
    float *pixels, *out;
    const float *rows[ROWS];
    ps_conv_job floats, bytes;
} bench;

static void run_blur(bench *b)
{
    b->detector.blur(b->out, b->rows + 8, b->pixels, 8, WIDTH);
}

static void run_subtract(bench *b)
{
    b->detector.subtract(b->out, b->rows[0], b->rows[1], WIDTH);
}

static void run_extrema(bench *b)
{
    int found[WIDTH];
    b->detector.extrema(found, b->rows, 1, WIDTH);
}

static void run_gradients(bench *b)
{
    b->detector.gradients(b->out, b->out + STRIDE, b->rows[2], STRIDE, b->pixels, 1, WIDTH);
}

static void run_sample(bench *b)
{
    b->detector.sample((uint8_t *)b->out, 32, &(ps_plane){b->pixels, WIDTH, ROWS - 1, STRIDE},
                       &(ps_grid){{300, 2}, {1.2f, 0.6f}, {-0.6f, 1.2f}});
}

static void run_conv_f32(bench *b)
{
    b->conv.conv_f32(&b->floats);
}

static void run_conv_u8(bench *b)
{
    b->conv.conv_u8(&b->bytes);
}

static void run_scan(bench *b)
{
    b->search.scan(b->pixels, 0, b->out, b->out + STRIDE, WIDTH);
}

static void run_hamming(bench *b)
{
    b->search.hamming(b->out, b->bytes.input, b->bytes.input, 8, WIDTH);
}

static double least_seconds(void (*run)(bench *), bench *b)
{
    double least = INFINITY;
    for (int round = 0; round < 10; round++) {
        const double started = ps_wall_seconds();
        int calls = 0;
        for (; ps_wall_seconds() - started < 0.01; calls += 8)
            for (int i = 0; i < 8; i++)
                run(b);
        least = fmin(least, (ps_wall_seconds() - started) / calls);
    }
    return least;
}

int main(void)
{
    const struct {
        const char *name, *unit;
        void (*run)(bench *);
        double units;
    } kernels[] = {
        {"blur, 17 taps", "pixels", run_blur, WIDTH},
        {"subtract", "pixels", run_subtract, WIDTH},
        {"extrema", "pixels", run_extrema, WIDTH},
        {"gradients", "pixels", run_gradients, WIDTH},
        {"sample", "pixels", run_sample, 32 * 32},
        {"conv, floats", "multiply-adds", run_conv_f32, WINDOWS * DEPTH * CHANNELS},
        {"conv, bytes", "multiply-adds", run_conv_u8, WINDOWS * DEPTH * CHANNELS},
        {"scan", "distances", run_scan, WIDTH},
        {"hamming, 256 bits", "distances", run_hamming, WIDTH},
    };
    ps_random random = {1};
    bench b = {.pixels = random_floats((size_t)ROWS * STRIDE, 100, &random),
               .out = scratch((size_t)WINDOWS * CHANNELS, sizeof(float))};
    for (int y = 0; y < ROWS; y++)
        b.rows[y] = b.pixels + y * STRIDE;
    int32_t starts[WINDOWS];
    for (int i = 0; i < WINDOWS; i++)
        starts[i] = 64 * i;
    b.bytes = b.floats = (ps_conv_job){b.pixels, starts,   WINDOWS,  3,        DEPTH / 3, 320,
                                       b.pixels, b.pixels, b.pixels, CHANNELS, true,      b.out};
    b.bytes.input = random_bytes((size_t)ROWS * STRIDE, &random);
    b.bytes.weights = scratch(DEPTH, CHANNELS);

    for (int k = 0; k < PS_COUNT(kernels); k++) {
        printf("%-18s", kernels[k].name);
        for (ps_isa isa = PS_ISA_C; isa <= ps_cpu_isa(PS_ISA_AUTO); isa++) {
            ps_detector_kernels_init(&b.detector, isa);
            ps_conv_kernels_init(&b.conv, isa);
            ps_search_kernels_init(&b.search, isa);
            printf("  %s %6.2f", ps_isa_name(isa),
                   1e-9 * kernels[k].units / least_seconds(kernels[k].run, &b));
        }
        printf("  billion %s a second\n", kernels[k].unit);
    }
    return 0;
}
