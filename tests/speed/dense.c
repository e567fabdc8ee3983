/* Times the dense net on one core, beside the most that the processor's byte multipliers can do.
 * pipeline.py times OpenCV's dnn on the same net. */
#include "descriptors/dense/maps.h"
#include "tests/support/pictures.h"
#include "tests/support/timing.h"

enum { CHAINS = 12, STEPS = 100000, REACH = 6 };

static const ps_size size = {512, 288};

#ifdef __x86_64__
#define BYTE_PRODUCTS(instruction, vector)                                                         \
    for (int i = 0; i < STEPS; i++)                                                                \
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction " %%" vector "15, %%" vector \
                     "15, %%" vector "\\n\n.endr" ::                                               \
                         : "memory")

/* Nothing but independent products. No vector register outlives a call. */
static __attribute__((noinline)) void multiply_bytes(void *wide)
{
    __asm__ volatile("vzeroall");
    if (*(bool *)wide)
        BYTE_PRODUCTS("vpdpbusd", "zmm");
    else
        BYTE_PRODUCTS("vpmaddubsw", "ymm");
    __asm__ volatile("vzeroupper");
}
#endif

/* Multiply-adds a second; NaN where it cannot be measured. */
static double byte_peak(void)
{
#ifdef __x86_64__
    bool wide = ps_cpu_isa(PS_ISA_AUTO) == PS_ISA_AVX512;
    if (ps_cpu_isa(PS_ISA_AUTO) >= PS_ISA_AVX2)
        return (double)STEPS * CHAINS * (wide ? 64 : 32) /
               least_seconds(multiply_bytes, &wide, 0.5);
#endif
    return NAN;
}

typedef struct {
    ps_dense_maps *maps;
    const uint8_t *rgb;
} bench;

static void compute_all(void *context)
{
    const bench *b = context;
    ps_dense_maps_load(b->maps, b->rgb);
    for (int level = 0; level < PS_DENSE_LEVELS; level++)
        ps_dense_maps_need(b->maps, level, (ps_cells){0, 0, size.width, size.height});
}

static void compute_around_a_point(void *context)
{
    const bench *b = context;
    ps_dense_maps_load(b->maps, b->rgb);
    for (int level = 0; level < PS_DENSE_LEVELS; level++) {
        const int x = size.width / 2 / ps_dense_stride(level),
                  y = size.height / 2 / ps_dense_stride(level);
        ps_dense_maps_need(b->maps, level,
                           (ps_cells){x - REACH, y - REACH, x + REACH + 1, y + REACH + 1});
    }
}

int main(void)
{
    ps_dense_model *model;
    ps_dense_net *net;
    bench b = {.rgb = dead_leaves(3 * size.width, size.height, 1).pixels};
    OK(ps_dense_model_open(&model, "dense", &problem));
    OK(ps_dense_net_create(&net, model, PS_ISA_AUTO, &problem));
    OK(ps_dense_maps_create(&b.maps, net, size, &problem));
    const double peak = byte_peak(), seconds = least_seconds(compute_all, &b, 1),
                 rate = (double)ps_dense_maps_work(b.maps) / seconds;
    printf("dense net, all of %dx%d: %.2f ms, %.0f billion multiply-adds a second, %.0f%% of the "
           "int8 peak of %.0f\n",
           size.width, size.height, 1e3 * seconds, 1e-9 * rate, 100 * rate / peak, 1e-9 * peak);
    printf("dense net, around one point: %.2f ms\n",
           1e3 * least_seconds(compute_around_a_point, &b, 0.5));
    ps_dense_maps_destroy(b.maps);
    ps_dense_net_destroy(net);
    ps_dense_model_destroy(model);
    return 0;
}
