/* A few threads that share out numbered jobs. They sleep between runs and never spin, because
 * the cores are shared with the other stages. */
#pragma once

#include "core/memory.h"

typedef struct ps_thread_pool ps_thread_pool;
typedef void ps_job(void *context, int index);

/* `threads` counts the caller; 0 means one for each core. */
int ps_thread_pool_create(ps_thread_pool **pool, int threads, ps_error *error);
void ps_thread_pool_destroy(ps_thread_pool *pool);
PS_SCOPE_POINTER(ps_thread_pool, ps_thread_pool_destroy)
int ps_thread_pool_size(const ps_thread_pool *pool);

/* Runs job(context, 0) to job(context, count - 1), in any order, and waits for them all. */
void ps_thread_pool_run(ps_thread_pool *pool, ps_job *job, void *context, int count);

/* Where part `index` of `parts` nearly equal parts of `total` items starts. */
static inline int ps_share_start(int total, int parts, int index)
{
    return (int)((long long)total * index / parts);
}
