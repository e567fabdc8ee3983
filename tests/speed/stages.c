/* Times each stage's work beside its peer, on one core and a generated 640x480 picture. */

#include "descriptors/describer.h"
#include "detectors/patches.h"
#include "learners/matrix.h"
#include "learners/pairs/leaves.h"
#include "learners/pairs/replay.h"
#include "learners/trainer.h"
#include "matchers/search/nearest.h"
#include "tests/support/pictures.h"
#include "tests/support/timing.h"

enum { MATRIX = 1024, SIDE = 32, CHAINS = 12, FMA_STEPS = 100000 };

typedef struct {
    ps_image picture;
    ps_scale_space *space;
    ps_detector *detector;
    const ps_keypoint *keypoints;
    int count;
    uint8_t *patches;
    ps_describer *describer;
    float *descriptors, *matrices;
    ps_search *search;
    ps_match *matches;
    ps_trainer *trainer;
    uint64_t step;
} bench;

static void build_pyramid(void *context)
{
    bench *b = context;
    OK(ps_scale_space_build(b->space, &b->picture, &problem));
}

static void find_keypoints(void *context)
{
    bench *b = context;
    OK(b->count = ps_detect(b->detector, b->space, &b->keypoints, &problem));
}

static void detect(void *context)
{
    build_pyramid(context);
    find_keypoints(context);
}

static void extract(void *context)
{
    bench *b = context;
    ps_cut_patches(b->space, b->keypoints, b->count, SIDE, b->patches);
}

static void describe(void *context)
{
    bench *b = context;
    ps_describe(b->describer, b->patches, b->count, b->descriptors);
}

static void search(void *context)
{
    bench *b = context;
    OK(ps_search_mutual(b->search, b->descriptors, b->count, b->descriptors, b->count, 0.95f,
                        b->matches, &problem));
}

static void multiply(void *context)
{
    float *m = ((bench *)context)->matrices;
    ps_multiply(MATRIX, MATRIX, MATRIX, 1, m, false, m + MATRIX * MATRIX, false, 0,
                m + 2 * MATRIX * MATRIX);
}

static void train(void *context)
{
    bench *b = context;
    double loss;
    OK(ps_trainer_step(b->trainer, 0.1f, b->step++, &loss, &problem));
}

#ifdef __x86_64__
#define FMA_CHAINS(vector)                                                                         \
    for (int i = 0; i < FMA_STEPS; i++)                                                            \
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n"                                          \
                     "vfmadd231ps %%" vector "15, %%" vector "15, %%" vector "\\n\n.endr" ::       \
                         : "memory")

/* Nothing but independent multiply-adds, of zeros. No vector register outlives a call. */
static __attribute__((noinline)) void fma_chains(void *wide)
{
    __asm__ volatile("vzeroall");
    if (*(bool *)wide)
        FMA_CHAINS("zmm");
    else
        FMA_CHAINS("ymm");
    __asm__ volatile("vzeroupper");
}
#endif

/* Billions of multiply-adds a second; NaN where there is no FMA. */
static double fma_peak(void)
{
#ifdef __x86_64__
    bool wide = ps_cpu_isa(PS_ISA_AUTO) == PS_ISA_AVX512;
    if (ps_cpu_isa(PS_ISA_AUTO) >= PS_ISA_AVX2)
        return 1e-9 * FMA_STEPS * CHAINS * (wide ? 16 : 8) / least_seconds(fma_chains, &wide, 0.5);
#endif
    return NAN;
}

static void time_detection(bench *b)
{
    ps_config *config = config_with("detector.backend=vlfeat", NULL);
    OK(ps_scale_space_create(&b->space, &config->detector, PS_ISA_AUTO, &problem));
    OK(ps_detector_create(&b->detector, &config->detector, &problem));
    const double pyramid = least_seconds(build_pyramid, b, 0.5);
    const double theirs = least_seconds(find_keypoints, b, 1); /* it builds its own pyramid */
    ps_detector_destroy(b->detector);
    config->detector.backend = PS_BACKEND_SIMD;
    OK(ps_detector_create(&b->detector, &config->detector, &problem));
    const double ours = least_seconds(detect, b, 1);
    printf("DoG with orientations  %6.2f ms, %.2f of it the pyramid; VLFeat %.1f ms: %.1f times\n",
           1e3 * ours, 1e3 * pyramid, 1e3 * theirs, theirs / ours);
    b->patches = scratch((size_t)b->count, (size_t)SIDE * SIDE);
    printf("%d patches           %6.2f ms\n", b->count, 1e3 * least_seconds(extract, b, 0.5));
}

static void time_network(bench *b, const char *name, const char *precision, double sgemm)
{
    const ps_config *config = config_with(text("describer.precision=%s", precision), NULL);
    ps_model *model;
    OK(ps_model_open(&model, name, &problem));
    OK(ps_describer_create(&b->describer, model, ps_config_arithmetic(config), &problem));
    const ps_descriptor_type type = ps_model_descriptor_type(model);
    OK(ps_search_create(&b->search, type, PS_ISA_AUTO,
                        config->describer.precision == PS_PRECISION_INT8, &problem));
    b->descriptors = scratch((size_t)b->count, ps_descriptor_size(type));
    b->matches = scratch((size_t)b->count, sizeof *b->matches);
    const double seconds = least_seconds(describe, b, 1);
    const double rate =
        1e-9 * b->count * (double)ps_model_convnet(model)->architecture.multiply_adds / seconds;
    printf("%-7s in %-5s       %6.2f ms, %.1f billion multiply-adds a second, %.0f%% of sgemm; "
           "search %.2f ms\n",
           name, precision, 1e3 * seconds, rate, 100 * rate / sgemm,
           1e3 * least_seconds(search, b, 0.3));
    ps_search_destroy(b->search);
    ps_describer_destroy(b->describer);
    ps_model_destroy(model);
}

static void time_training(bench *b)
{
    enum { PAIRS = 8000, PATCHES = 1000 };
    const ps_config *config = config_with(NULL);
    const size_t side = (size_t)ps_mined_side(SIDE);
    uint8_t *patches = scratch(PATCHES, side * side);
    const int count = ps_cut_dead_leaves(patches, PATCHES, 42, (int)side, 1, &problem);
    AT_LEAST(count, 2);
    ps_replay replay;
    ps_model *model;
    ps_thread_pool *pool;
    OK(ps_replay_open(&replay, PAIRS, SIDE, &problem));
    for (int i = 0; i < PAIRS; i++)
        ps_reservoir_add(replay.pairs, 0, i, patches + i % (count - 1) * side * side,
                         &(ps_random){0});
    OK(ps_model_start(&model, "random", ps_config_start(config), false, &problem));
    OK(ps_thread_pool_create(&pool, 1, &problem));
    OK(ps_trainer_create(&b->trainer, model, (ps_pair_source){ps_replay_draw, &replay},
                         ps_config_trainer(config), pool, &problem));
    printf("training %.1fM multiply-adds, with augmentation: %.0f pairs a second\n",
           1e-6 * (double)ps_model_convnet(model)->architecture.multiply_adds,
           config->train.batch / least_seconds(train, b, 3));
    ps_trainer_destroy(b->trainer);
    ps_thread_pool_destroy(pool);
    ps_model_destroy(model);
    ps_reservoir_destroy(replay.pairs);
}

int main(void)
{
    bench b = {.picture = dead_leaves(640, 480, 1),
               .matrices = random_floats((size_t)3 * MATRIX * MATRIX, 1, &(ps_random){1})};
    time_detection(&b);
    OK(ps_blas_prepare(1, &problem));
    const double sgemm = 1e-9 * MATRIX * MATRIX * MATRIX / least_seconds(multiply, &b, 1);
    printf("FMA peak %.1f, OpenBLAS sgemm %.1f billion multiply-adds a second\n", fma_peak(),
           sgemm);
    time_network(&b, "default", "float", sgemm);
    time_network(&b, "default", "int8", sgemm);
    time_network(&b, "fast", "int8", sgemm);
    time_training(&b);
    ps_detector_destroy(b.detector);
    ps_scale_space_destroy(b.space);
    return 0;
}
