/* Shared memory for the pictures, patches and descriptors of the frames under way, a slot for each
 * frame. What lies there is not copied from stage to stage. */
#pragma once

#include "core/file.h"

typedef enum { PS_POOL_PICTURES, PS_POOL_PATCHES, PS_POOL_DESCRIPTORS, PS_POOL_PARTS } ps_pool_part;

/* All zero if the run has none. */
typedef struct {
    ps_span memory;
    size_t ends[PS_POOL_PARTS]; /* of each part, from the start of its slot */
} ps_frame_pool;

/* Room for `size` bytes in a slot, counted from 1; or NULL if the pool has no such room. */
static inline void *ps_frame_pool_room(const ps_frame_pool *pool, int slot, ps_pool_part part,
                                       size_t size)
{
    const size_t slot_bytes = pool->ends[PS_POOL_PARTS - 1],
                 start = part ? pool->ends[part - 1] : 0;
    if (!slot || !slot_bytes || slot * slot_bytes > pool->memory.size ||
        size > pool->ends[part] - start)
        return NULL;
    return (uint8_t *)pool->memory.data + (slot - 1) * slot_bytes + start;
}
