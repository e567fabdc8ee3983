/* Memory that later forks share, and that grows as it is written. It is closed as any file is. */
#pragma once

#include "core/file.h"

/* Returns its descriptor. */
int ps_memory_file_create(ps_error *error);
int ps_memory_file_write(int file, int64_t offset, ps_span bytes, ps_error *error);

/* Its first bytes, to read or change; ps_shared_free lets go of them. None give NULL. */
int ps_memory_file_map(int file, size_t size, void **bytes, ps_error *error);

/* Likewise, but a copy of them. */
int ps_memory_file_copy(int file, size_t size, void **bytes, ps_error *error);
