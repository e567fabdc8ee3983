/* One frame's keypoints with what is known of each. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

/* Borrowed. Only the keypoints need be aligned. */
typedef struct {
    int count;
    const ps_keypoint *keypoints;
    const void *descriptors;
    const uint8_t *patches; /* NULL unless they will be described again, or scored */
} ps_features;

/* An owned copy, with tracks. Zero-initialise it. */
typedef struct {
    int64_t frame;
    int count, capacity;
    size_t descriptor_size, patch_size;
    ps_keypoint *keypoints;
    uint8_t *descriptors, *patches;
    int64_t *tracks;
} ps_held_features;

/* Copies the features, whose tracks are then unknown (-1). `patch_size` may be 0. An array that is
 * NULL only gets room. */
int ps_features_hold(ps_held_features *held, const ps_features *features, size_t descriptor_size,
                     size_t patch_size, ps_error *error);
void ps_held_features_free(ps_held_features *held);

/* Copies all that is known of one point, within a set or to another of the same sizes. */
void ps_features_copy_point(ps_held_features *to, int to_index, const ps_held_features *from,
                            int from_index);

static inline ps_features ps_features_lend(const ps_held_features *held)
{
    return (ps_features){held->count, held->keypoints, held->descriptors, held->patches};
}

static inline uint8_t *ps_descriptor_at(const ps_held_features *held, int index)
{
    return held->descriptors + index * held->descriptor_size;
}

static inline uint8_t *ps_patch_at(const ps_held_features *held, int index)
{
    return held->patches + index * held->patch_size;
}
