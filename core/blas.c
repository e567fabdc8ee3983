/* OpenBLAS does two things that this file guards against.
 *
 * As it is loaded it starts a thread for each core, unless OPENBLAS_NUM_THREADS says otherwise. So
 * it is loaded on demand, after the command has set that, and plain matching never loads it.
 *
 * It maps a buffer for each of its threads and each call under way, keeps it for the next call, and
 * tries for ever if it cannot have one. So a first call is made as soon as its room is known to be
 * there. Under a limit on memory, later calls take turns with that buffer whenever there is no room
 * for more. */
#include "core/blas.h"

#include <assert.h>
#include <cblas.h>
#include <dlfcn.h>
#include <lapacke.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/basics.h"
#include "core/memory.h"

#define OPENBLAS "libopenblas.so.0"
#define LAPACKE "liblapacke.so.3"

enum {
    BUFFER_BYTES = 129 << 20,
    MAX_BLAS_THREADS = 64,
    WORK_PER_ROW = 66, /* what LAPACK's blocked algorithms can use */
};

#define BLAS_FUNCTIONS(X)                                                                          \
    X(cblas_sgemm) X(cblas_ssyrk) X(openblas_get_num_threads) X(openblas_set_num_threads)
#define LAPACKE_FUNCTIONS(X)                                                                       \
    X(LAPACKE_dgeev_work) X(LAPACKE_dgesv_work) X(LAPACKE_dposv_work) X(LAPACKE_ssyev_work)

static struct {
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    BLAS_FUNCTIONS(DECLARE)
    LAPACKE_FUNCTIONS(DECLARE)
    atomic_int prepared; /* the most threads that there has been room for; 0 until it is loaded */
    atomic_int callers;
    atomic_bool limited;
} lib;

/* Held alone while loading, and by a call that must not overlap with another. */
static pthread_rwlock_t turn = PTHREAD_RWLOCK_INITIALIZER;

static bool is_limited(int resource)
{
    struct rlimit limit;
    return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

static bool has_room(int buffers)
{
    const size_t size = (size_t)buffers * BUFFER_BYTES;
    void *trial = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && !munmap(trial, size);
}

static int require_room(int buffers, ps_error *error)
{
    if (!has_room(buffers))
        return PS_FAIL(error,
                       "out of memory: OpenBLAS needs %d MiB of address space for each of %d "
                       "threads (see ulimit -v and cpu.threads)",
                       BUFFER_BYTES >> 20, buffers);
    return PS_OK;
}

/* Those of OpenBLAS that loading it would start, and the caller's. */
static int threads_after_loading(void)
{
    const char *setting = getenv("OPENBLAS_NUM_THREADS");
    const long asked = setting ? strtol(setting, NULL, 10) : 0;
    const long cores = PS_MIN(sysconf(_SC_NPROCESSORS_CONF), MAX_BLAS_THREADS);
    return (int)(asked > 0 ? PS_MIN(asked, cores) : cores);
}

static int load(ps_error *error)
{
    void *blas = dlopen(OPENBLAS, RTLD_NOW | RTLD_NOLOAD);
    const int threads = blas ? 1 : threads_after_loading();
    /* The room of one more buffer holds the code and the threads' stacks. */
    PS_TRY(require_room(threads > 1 ? threads + 1 : 1, error));
    blas = blas ? blas : dlopen(OPENBLAS, RTLD_NOW);
    void *lapacke = blas ? dlopen(LAPACKE, RTLD_NOW) : NULL;
    bool found = lapacke;
#define FIND_BLAS(name) found = found && (lib.name = dlsym(blas, #name));
#define FIND_LAPACKE(name) found = found && (lib.name = dlsym(lapacke, #name));
    BLAS_FUNCTIONS(FIND_BLAS)
    LAPACKE_FUNCTIONS(FIND_LAPACKE)
    if (!found)
        return PS_FAIL(error, "cannot load OpenBLAS and LAPACKE: %s", dlerror());
    PS_TRY(require_room(1, error));
    /* A factorisation takes a buffer however small it is, as a product does not. */
    lib.LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', 1, 1, &(double){1}, 1, &(double){1}, 1);
    lib.prepared = 1;
    return PS_OK;
}

static int make_ready(int threads, ps_error *error)
{
    lib.limited = is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA);
    if (threads <= lib.prepared)
        return PS_OK;
    pthread_rwlock_wrlock(&turn);
    int status = lib.prepared ? PS_OK : load(error);
    if (!status && threads > lib.prepared && !(status = require_room(threads, error)))
        lib.prepared = threads;
    pthread_rwlock_unlock(&turn);
    return status;
}

int ps_blas_load(ps_error *error)
{
    return make_ready(1, error);
}

int ps_blas_prepare(int threads, ps_error *error)
{
    PS_TRY(make_ready(PS_MAX(threads, 1), error));
    /* After a fork, this call starts OpenBLAS's own threads again, and they take buffers. */
    if (lib.openblas_get_num_threads() != 1)
        lib.openblas_set_num_threads(1);
    return PS_OK;
}

/* Returns what `end_call` takes. A buffer is left to spare, for what other threads allocate. */
static bool begin_call(void)
{
    assert(lib.prepared);
    if (!lib.limited)
        return false;
    if (has_room(++lib.callers + 1))
        pthread_rwlock_rdlock(&turn);
    else
        pthread_rwlock_wrlock(&turn);
    return true;
}

static void end_call(bool locked)
{
    if (!locked)
        return;
    pthread_rwlock_unlock(&turn);
    lib.callers--;
}

static CBLAS_TRANSPOSE sense_of(ps_factor factor)
{
    return factor.transposed ? CblasTrans : CblasNoTrans;
}

void ps_product(int rows, int columns, int depth, float alpha, ps_factor a, ps_factor b, float beta,
                float *out)
{
    const bool locked = begin_call();
    lib.cblas_sgemm(CblasRowMajor, sense_of(a), sense_of(b), rows, columns, depth, alpha, a.values,
                    a.stride, b.values, b.stride, beta, out, columns);
    end_call(locked);
}

void ps_gram(int size, int depth, float alpha, ps_factor a, float *out)
{
    const bool locked = begin_call();
    lib.cblas_ssyrk(CblasRowMajor, CblasLower, sense_of(a), size, depth, alpha, a.values, a.stride,
                    0, out, size);
    end_call(locked);
}

int ps_symmetric_eigenvectors(int size, float *matrix, float *values, ps_error *error)
{
    PS_SCRATCH(float, work, size *WORK_PER_ROW, error);
    const bool locked = begin_call();
    const int failed = lib.LAPACKE_ssyev_work(LAPACK_COL_MAJOR, 'V', 'U', size, matrix, size,
                                              values, work, size * WORK_PER_ROW);
    end_call(locked);
    return failed ? PS_FAIL(error, "the principal components could not be found") : PS_OK;
}

bool ps_solve_square(int size, double *matrix, double *right)
{
    lapack_int pivots[PS_MAX_SMALL_MATRIX];
    const bool locked = begin_call();
    const int failed =
        lib.LAPACKE_dgesv_work(LAPACK_COL_MAJOR, size, size, matrix, size, pivots, right, size);
    end_call(locked);
    return !failed;
}

bool ps_solve_positive(int size, double *matrix, int stride, double *right)
{
    const bool locked = begin_call();
    const int failed =
        lib.LAPACKE_dposv_work(LAPACK_COL_MAJOR, 'U', size, 1, matrix, stride, right, size);
    end_call(locked);
    return !failed;
}

bool ps_eigenvectors(int size, double *matrix, double *imaginary, double *vectors)
{
    double real[PS_MAX_SMALL_MATRIX], work[PS_MAX_SMALL_MATRIX * WORK_PER_ROW];
    const bool locked = begin_call();
    const int failed =
        lib.LAPACKE_dgeev_work(LAPACK_COL_MAJOR, 'N', 'V', size, matrix, size, real, imaginary,
                               NULL, size, vectors, size, work, PS_COUNT(work));
    end_call(locked);
    return !failed;
}
