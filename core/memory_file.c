#include "core/memory_file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int fail(ps_error *error)
{
    return PS_FAIL(error, "out of shared memory: %s", strerror(errno));
}

int ps_memory_file_create(ps_error *error)
{
    const int file = memfd_create("patchstream", MFD_CLOEXEC);
    return file < 0 ? fail(error) : file;
}

int ps_memory_file_write(int file, int64_t offset, ps_span bytes, ps_error *error)
{
    return lseek(file, offset, SEEK_SET) >= 0 && ps_write_all(file, bytes.data, bytes.size)
               ? PS_OK
               : fail(error);
}

int ps_memory_file_map(int file, size_t size, void **bytes, ps_error *error)
{
    void *mapped = size ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : NULL;
    *bytes = mapped == MAP_FAILED ? NULL : mapped;
    return mapped == MAP_FAILED ? fail(error) : PS_OK;
}

int ps_memory_file_copy(int file, size_t size, void **bytes, ps_error *error)
{
    void *mapped;
    *bytes = NULL;
    PS_TRY(ps_memory_file_map(file, size, &mapped, error));
    if (size && (*bytes = ps_shared_alloc(size)))
        memcpy(*bytes, mapped, size);
    ps_shared_free(mapped, size);
    return size && !*bytes ? PS_NO_MEMORY(error) : PS_OK;
}
