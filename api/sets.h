/* Sets of features and of matches, as the library keeps them. */
#pragma once

#include "api/call.h"

/* The public part points to the arrays. */
typedef struct {
    ps_feature_set public;
    ps_keypoint *keypoints;
    void *descriptors;
    uint8_t *patches;
} ps_owned_features;

/* Copies the arrays. Descriptors that are NULL only get room, as do patches if they have a side. */
int ps_owned_features_create(ps_owned_features **set, const ps_feature_arrays *arrays,
                             ps_error *error);

static inline ps_features ps_features_of(const ps_feature_set *set)
{
    return (ps_features){set->count, (const void *)set->features, set->descriptors, set->patches};
}

/* Checks that there are not too many, and that there is an array of them. */
int ps_call_check_count(const void *features, int count, ps_error *error);

/* One allocation. The matches index the two arrays of keypoints, of which the first may be NULL. */
int ps_match_set_create(ps_match_set **set, const ps_keypoint *first, const ps_keypoint *second,
                        const ps_match *matches, int count, const ps_geometry *geometry,
                        bool scored, ps_error *error);
