/* OpenBLAS under a limit on memory, where by itself it would wait for ever. */
#include "core/blas.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/thread_pool.h"
#include "tests/support/program.h"

enum { SIZE = 256, THREADS = 4, PRODUCTS = 200, REFUSED = 2 };

static float ones[SIZE * SIZE], products[THREADS][SIZE * SIZE];

static void accumulate(void *context, int thread)
{
    (void)context;
    const ps_factor factor = {ones, SIZE, false};
    for (int i = 0; i < PRODUCTS; i++)
        ps_product(SIZE, SIZE, SIZE, 1, factor, factor, 1, products[thread]);
}

static int multiply_within(rlim_t spare_mebibytes)
{
    ps_thread_pool *pool;
    ps_bytes sizes = {0};
    if (ps_thread_pool_create(&pool, THREADS, &problem) ||
        ps_file_read("/proc/self/statm", 1000, &sizes, &problem))
        return 1;
    const rlim_t limit =
        strtoul((char *)sizes.data, NULL, 10) * getpagesize() + (spare_mebibytes << 20);
    if (setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}))
        return 1;
    if (ps_blas_prepare(1, &problem))
        return strstr(problem.message, "out of memory") ? REFUSED : 1;
    for (int i = 0; i < SIZE * SIZE; i++)
        ones[i] = 1;
    ps_thread_pool_run(pool, accumulate, NULL, THREADS);
    for (int thread = 0; thread < THREADS; thread++)
        if (products[thread][SIZE] != SIZE * PRODUCTS)
            return 1;
    return 0;
}

static int status_within(rlim_t spare_mebibytes, const char *blas_threads)
{
#ifdef __SANITIZE_ADDRESS__
    skip(); /* the sanitizer reserves terabytes */
#endif
    const pid_t pid = fork();
    CHECK(pid >= 0);
    if (!pid)
        _exit(setpgid(0, 0) || setenv("OPENBLAS_NUM_THREADS", blas_threads, 1)
                  ? 1
                  : multiply_within(spare_mebibytes));
    return finish(pid);
}

TEST(with_no_room_for_a_buffer_it_is_refused)
{
    assert_int_equal(status_within(20, "1"), REFUSED);
    assert_int_equal(status_within(150, "1"), REFUSED); /* the code fits, and then no buffer does */
}

TEST(with_room_for_one_buffer_threads_take_turns)
{
    assert_int_equal(status_within(240, "1"), 0);
}

TEST(it_is_not_loaded_without_room_for_its_own_threads)
{
    if (sysconf(_SC_NPROCESSORS_CONF) < 2)
        skip();
    assert_int_equal(status_within(240, "2"), REFUSED);
    assert_int_equal(status_within(1000, "2"), 0);
}

TEST_MAIN(CASE(with_no_room_for_a_buffer_it_is_refused),
          CASE(with_room_for_one_buffer_threads_take_turns),
          CASE(it_is_not_loaded_without_room_for_its_own_threads))
