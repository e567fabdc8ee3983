/* A store of items of one size, with room for a fixed number, shared fairly among their sources. */
#pragma once

#include "core/random.h"
#include "descriptors/tensors.h"

typedef struct ps_reservoir ps_reservoir;

/* `items` is their tensor in a file: its name after the prefix, its type, and its shape, which
 * starts with the capacity. The type is PS_U8 or PS_F32. */
int ps_reservoir_create(ps_reservoir **reservoir, ps_tensor_spec items, ps_error *error);
void ps_reservoir_destroy(ps_reservoir *reservoir);
int ps_reservoir_count(const ps_reservoir *reservoir);

/* Sources are numbered within a run, and tracks within a source. */
void ps_reservoir_add(ps_reservoir *reservoir, int64_t source, int64_t track, const void *item,
                      ps_random *random);

/* Valid until the next addition. Items of one track have one `point`. */
const void *ps_reservoir_item(const ps_reservoir *reservoir, int slot);
int64_t ps_reservoir_point(const ps_reservoir *reservoir, int slot);

/* It is borrowed until the tensors are saved, under names that start with `prefix`. */
void ps_reservoir_store(const ps_reservoir *reservoir, ps_tensors *tensors, const char *prefix);

/* Into an empty one of any capacity. Sources added later count as new ones. */
int ps_reservoir_restore(ps_reservoir *reservoir, const ps_tensors *tensors, const char *prefix,
                         ps_random *random, ps_error *error);

/* What the items of a track are used for. It goes by track, so that no view of a point that judges
 * a model was trained on. */
typedef enum { PS_FOR_GATE, PS_FOR_VERDICT, PS_FOR_TRAINING, PS_USES } ps_use;

static inline ps_use ps_use_of(int64_t source, int64_t track)
{
    const uint64_t eighth = ps_random_stream((uint64_t)source, (uint64_t)track).state % 8;
    return eighth < PS_FOR_TRAINING ? (ps_use)eighth : PS_FOR_TRAINING;
}

/* What a stretch of a video's mined frames is used for. No pair with a frame of the verdict's is
 * trained on. The gate here is the dense net's, whose pairs hold whole scenes. Sources start at
 * different places of the pattern, so that short clips take turns. */
enum { PS_STRETCH_FRAMES = 15 };

static inline ps_use ps_use_of_frame(int64_t source, int64_t frame)
{
    const uint64_t eighth = ((uint64_t)frame / PS_STRETCH_FRAMES + 2 * (uint64_t)source) % 8;
    return eighth == 2 ? PS_FOR_VERDICT : eighth == 3 ? PS_FOR_GATE : PS_FOR_TRAINING;
}
