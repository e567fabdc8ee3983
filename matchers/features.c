#include "matchers/features.h"

#include <string.h>

void ps_held_features_free(ps_held_features *held)
{
    free(held->keypoints);
    free(held->descriptors);
    free(held->patches);
    free(held->tracks);
    *held = (ps_held_features){0};
}

int ps_features_hold(ps_held_features *held, const ps_features *features, size_t descriptor_size,
                     size_t patch_size, ps_error *error)
{
    const size_t count = (size_t)features->count;
    if (features->count > held->capacity || !held->capacity) {
        /* Counts vary from frame to frame, so some room is spared. */
        const size_t room = PS_MAX(count, (size_t)held->capacity * 3 / 2 + 1);
        ps_held_features_free(held);
        held->keypoints = ps_alloc(room, sizeof *held->keypoints);
        held->descriptors = ps_alloc(room, descriptor_size);
        held->patches = ps_alloc(room, patch_size);
        held->tracks = ps_alloc(room, sizeof *held->tracks);
        if (!held->keypoints || !held->descriptors || !held->patches || !held->tracks)
            return PS_NO_MEMORY(error);
        held->capacity = (int)room;
    }
    held->count = features->count;
    held->descriptor_size = descriptor_size;
    held->patch_size = patch_size;
    for (size_t i = 0; i < count; i++) {
        held->keypoints[i] = features->keypoints ? features->keypoints[i] : (ps_keypoint){0};
        held->tracks[i] = -1;
    }
    if (features->descriptors)
        memcpy(held->descriptors, features->descriptors, count * descriptor_size);
    if (features->patches)
        memcpy(held->patches, features->patches, count * patch_size);
    return PS_OK;
}

void ps_features_copy_point(ps_held_features *to, int to_index, const ps_held_features *from,
                            int from_index)
{
    memmove(ps_descriptor_at(to, to_index), ps_descriptor_at(from, from_index),
            to->descriptor_size);
    memmove(ps_patch_at(to, to_index), ps_patch_at(from, from_index), to->patch_size);
    to->keypoints[to_index] = from->keypoints[from_index];
    to->tracks[to_index] = from->tracks[from_index];
}
