/* Named arrays and text in a safetensors file, under a checksum (docs/reference/formats.md). */
#pragma once

#include "core/file.h"

typedef enum { PS_F32, PS_U8, PS_I64 } ps_dtype;

/* Row-major. The name may hold %d, which `index` replaces. */
typedef struct {
    const char *name;
    int index;
    ps_dtype dtype;
    int rank;
    int64_t shape[4];
} ps_tensor_spec;

typedef struct ps_tensors ps_tensors;

void ps_tensors_destroy(ps_tensors *tensors);
PS_SCOPE_POINTER(ps_tensors, ps_tensors_destroy)

/* Writing. Running out of memory while adding is reported by encode or save. */
int ps_tensors_create(ps_tensors **tensors, const char *format, int version, ps_error *error);
void ps_tensors_put_text(ps_tensors *tensors, const char *key, const char *text);
void ps_tensors_put_integer(ps_tensors *tensors, const char *key, int64_t value);
void ps_tensors_put_real(ps_tensors *tensors, const char *key, double value);

/* `data` is borrowed until the file is encoded or saved. */
void ps_tensors_put(ps_tensors *tensors, ps_tensor_spec spec, const void *data);

/* Bytes of any length, borrowed likewise. */
void ps_tensors_put_blob(ps_tensors *tensors, const char *name, const ps_bytes *bytes);

/* Returns room for the caller to fill, or NULL. */
void *ps_tensors_put_new(ps_tensors *tensors, ps_tensor_spec spec);

int ps_tensors_encode(ps_tensors *tensors, ps_bytes *bytes, ps_error *error);
int ps_tensors_save(ps_tensors *tensors, const char *path, ps_error *error);

/* Reading. Checks the layout, the checksum, the format's name, and that its version is no later
 * than `newest_version`. `data` is borrowed until the tensors are destroyed. */
int ps_tensors_decode(ps_tensors **tensors, const void *data, size_t size, const char *format,
                      int newest_version, ps_error *error);

/* The same from a file of at most `limit` bytes, which the tensors keep. Destroy them after a
 * failure too. */
int ps_tensors_load(ps_tensors **tensors, const char *path, size_t limit, const char *format,
                    int newest_version, ps_error *error);

/* NULL if there is no such field. */
const char *ps_tensors_text(const ps_tensors *tensors, const char *key);

/* These fail if the field is missing, or is past their limits. */
int ps_tensors_copy_text(const ps_tensors *tensors, const char *key, char *text, size_t size,
                         ps_error *error);
int ps_tensors_integer(const ps_tensors *tensors, const char *key, int64_t low, int64_t high,
                       int64_t *value, ps_error *error);
int ps_tensors_int(const ps_tensors *tensors, const char *key, int low, int high, int *value,
                   ps_error *error);
int ps_tensors_real(const ps_tensors *tensors, const char *key, double low, double high,
                    double *value, ps_error *error);

/* Lends a tensor's bytes, which may be unaligned. Type and shape must be as specified, and floats
 * finite. */
int ps_tensors_view(const ps_tensors *tensors, ps_tensor_spec spec, const uint8_t **data,
                    ps_error *error);

/* The same, of a blob. */
int ps_tensors_blob(const ps_tensors *tensors, const char *name, ps_span *bytes, ps_error *error);

/* Copies a tensor out, with the same checks. */
int ps_tensors_get(const ps_tensors *tensors, ps_tensor_spec spec, void *data, ps_error *error);
