#include "core/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void *ps_alloc(size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        return NULL;
    const bool large = total / HUGE_PAGE >= 2;
    void *memory;
    if (posix_memalign(&memory, large ? HUGE_PAGE : CACHE_LINE, total ? total : 1))
        return NULL;
    /* Only advice: it spares the TLB when patches are cut from all over a scale space. */
    if (large)
        (void)madvise(memory, total / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memset(memory, 0, total);
}

void *ps_alloc_with_floats(size_t size, size_t count, float **floats)
{
    const size_t head = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE / sizeof(float);
    float *memory = ps_alloc(head + count, sizeof(float));
    *floats = memory ? memory + head : NULL;
    return memory;
}

bool ps_grow(void *array_pointer, size_t *capacity, size_t count, size_t size)
{
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    if (array && count <= *capacity)
        return true;
    const size_t wanted = count + count / 4 + 16;
    size_t total;
    if (wanted < count || __builtin_mul_overflow(wanted, size, &total))
        return false;
    array = realloc(array, total ? total : 1);
    if (!array)
        return false;
    memcpy(array_pointer, &array, sizeof array);
    *capacity = wanted;
    return true;
}

void ps_scratch_free(void *array_pointer)
{
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    free(array);
}

void *ps_shared_alloc(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void ps_shared_free(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

void *ps_bytes_extend(ps_bytes *bytes, size_t size)
{
    if (bytes->failed || size >= SIZE_MAX - bytes->size ||
        !ps_grow(&bytes->data, &bytes->capacity, bytes->size + size + 1, 1)) {
        bytes->failed = true;
        return NULL;
    }
    uint8_t *added = bytes->data + bytes->size;
    bytes->size += size;
    bytes->data[bytes->size] = 0;
    return added;
}

void ps_bytes_append(ps_bytes *bytes, const void *data, size_t size)
{
    void *added = ps_bytes_extend(bytes, size);
    if (added && size)
        memcpy(added, data, size);
}

void ps_bytes_puts(ps_bytes *bytes, const char *text)
{
    ps_bytes_append(bytes, text, strlen(text));
}

void ps_bytes_printf(ps_bytes *bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *added = length < 0 ? NULL : ps_bytes_extend(bytes, (size_t)length);
    if (!added) {
        bytes->failed = true;
        return;
    }
    va_start(arguments, format);
    (void)vsnprintf(added, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void ps_bytes_free(ps_bytes *bytes)
{
    free(bytes->data);
    *bytes = (ps_bytes){0};
}
