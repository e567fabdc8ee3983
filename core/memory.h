/* Arrays and byte strings that grow. They are released with free(). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "core/error.h"

/* A zeroed array on a cache line, or NULL. An empty array is a valid allocation. */
void *ps_alloc(size_t count, size_t size) __attribute__((malloc, warn_unused_result));

/* A zeroed struct of `size` bytes with `count` floats after it, in one allocation; or NULL. */
void *ps_alloc_with_floats(size_t size, size_t count, float **floats);

/* Makes room for `count` items in the array that `*array_pointer` points to, keeping what it
 * holds. On failure the array is unchanged. */
bool ps_grow(void *array_pointer, size_t *capacity, size_t count, size_t size)
    __attribute__((warn_unused_result));

/* These two return a failure to the caller, as PS_TRY does. */
#define PS_ALLOC(array, count, error)                                                              \
    PS_TRY(((array) = ps_alloc((size_t)(count), sizeof *(array))) ? PS_OK : PS_NO_MEMORY(error))
#define PS_GROW(array, capacity, count, error)                                                     \
    PS_TRY(ps_grow(&(array), &(capacity), (size_t)(count), sizeof *(array)) ? PS_OK                \
                                                                            : PS_NO_MEMORY(error))

/* `PS_SCOPED(ps_bytes) text = {0};` is released wherever its block is left, so PS_TRY may follow
 * it. It must be initialised. The type's header says how it is released, by one of the other two.
 */
#define PS_SCOPED(type) __attribute__((cleanup(type##_leave_scope))) type
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define PS_SCOPE_STRUCT(type, release)                                                             \
    static inline void type##_leave_scope(type *variable)                                          \
    {                                                                                              \
        release(variable);                                                                         \
    }
#define PS_SCOPE_POINTER(type, destroy)                                                            \
    static inline void type##_leave_scope(type **variable)                                         \
    {                                                                                              \
        destroy(*variable);                                                                        \
    }

/* Declares an array as PS_ALLOC makes it, which lasts until its block is left. */
#define PS_SCRATCH(type, array, count, error)                                                      \
    __attribute__((cleanup(ps_scratch_free))) type *array = NULL;                                  \
    PS_ALLOC(array, count, error)
/* NOLINTEND(bugprone-macro-parentheses) */
void ps_scratch_free(void *array_pointer);

/* Zeroed memory that later forks share, and that costs nothing until it is touched; or NULL. */
void *ps_shared_alloc(size_t size) __attribute__((warn_unused_result));
void ps_shared_free(void *memory, size_t size);

/* A byte string; zero-initialise it. A failed append sets `failed` and makes the later ones do
 * nothing, so a writer checks once, at the end. A NUL follows the data. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} ps_bytes;

/* Lengthens the string and returns the new, uninitialised part, or NULL. */
void *ps_bytes_extend(ps_bytes *bytes, size_t size);
void ps_bytes_append(ps_bytes *bytes, const void *data, size_t size);
void ps_bytes_puts(ps_bytes *bytes, const char *text);
void ps_bytes_printf(ps_bytes *bytes, const char *format, ...) PS_PRINTF(2, 3);
void ps_bytes_free(ps_bytes *bytes);
PS_SCOPE_STRUCT(ps_bytes, ps_bytes_free)

static inline int ps_bytes_status(const ps_bytes *bytes, ps_error *error)
{
    return bytes->failed ? PS_NO_MEMORY(error) : PS_OK;
}
