#include "api/sets.h"

#include <string.h>

#include "matchers/geometry/plane.h"

_Static_assert(sizeof(ps_feature) == sizeof(ps_keypoint), "keypoints are lent as features");

enum { MAX_PATCH_SIDE = 64 };

/* Sums of the squares of such numbers stay far from the largest float. */
#define MAX_MAGNITUDE 1e9f

int ps_owned_features_create(ps_owned_features **out, const ps_feature_arrays *a, ps_error *error)
{
    const size_t count = (size_t)a->count,
                 size = ps_descriptor_size((ps_descriptor_type){
                     a->binary ? PS_METRIC_HAMMING : PS_METRIC_L2, a->dimension}),
                 area = (size_t)a->patch_side * a->patch_side;
    ps_owned_features *set = ps_alloc(1, sizeof *set);
    if (!set || !(set->keypoints = ps_alloc(count, sizeof *set->keypoints)) ||
        !(set->descriptors = ps_alloc(count, size)) ||
        (area && !(set->patches = ps_alloc(count, area)))) {
        ps_feature_set_free((void *)set);
        return PS_NO_MEMORY(error);
    }
    if (count)
        memcpy(set->keypoints, a->features, count * sizeof *set->keypoints);
    if (count && a->descriptors)
        memcpy(set->descriptors, a->descriptors, count * size);
    if (count && area && a->patches)
        memcpy(set->patches, a->patches, count * area);
    set->public = (ps_feature_set){a->count,         (const void *)set->keypoints,
                                   a->dimension,     a->binary != 0,
                                   set->descriptors, a->width,
                                   a->height,        a->weights,
                                   a->patch_side,    set->patches};
    *out = set;
    return PS_OK;
}

void ps_feature_set_free(ps_feature_set *set)
{
    ps_owned_features *whole = (void *)set;
    if (!whole)
        return;
    free(whole->keypoints);
    free(whole->descriptors);
    free(whole->patches);
    free(whole);
}

int ps_call_check_count(const void *features, int count, ps_error *error)
{
    if (count < 0 || count > PS_MAX_KEYPOINTS)
        return PS_FAIL(error, "there may be from 0 to %d keypoints, not %d", PS_MAX_KEYPOINTS,
                       count);
    if (count)
        PS_NEED(features, error);
    return PS_OK;
}

static int check_values(const ps_feature_arrays *a, ps_error *error)
{
    for (int i = 0; i < a->count; i++) {
        const ps_feature *f = &a->features[i];
        if (!(fabsf(f->x) <= 2 * PS_MAX_SIDE && fabsf(f->y) <= 2 * PS_MAX_SIDE))
            return PS_FAIL(error, "keypoint %d is at %g,%g, which is in no picture", i, f->x, f->y);
        for (int k = 0; !a->binary && k < a->dimension; k++) {
            const float value = ((const float *)a->descriptors)[(size_t)i * a->dimension + k];
            if (!(fabsf(value) <= MAX_MAGNITUDE))
                return PS_FAIL(error, "descriptor %d holds %g, and the limit is %g either way", i,
                               value, MAX_MAGNITUDE);
        }
    }
    return PS_OK;
}

static int copy_arrays(const ps_feature_arrays *arrays, ps_feature_set **set, ps_error *error)
{
    PS_NEED_PLACE(set, error);
    PS_NEED(arrays, error);
    PS_TRY(ps_call_check_count(arrays->features, arrays->count, error));
    if (arrays->count)
        PS_NEED(arrays->descriptors, error);
    if (arrays->dimension < 1 || arrays->dimension > PS_MAX_UNITS ||
        (arrays->binary && arrays->dimension % 32))
        return PS_FAIL(error,
                       "a descriptor has from 1 to %d floats, or bits in a multiple of 32, not %d",
                       PS_MAX_UNITS, arrays->dimension);
    if (PS_MIN(arrays->width, arrays->height) < 0 ||
        PS_MAX(arrays->width, arrays->height) > PS_MAX_SIDE || !arrays->width != !arrays->height)
        return PS_FAIL(error, "%dx%d is not the size of a picture", arrays->width, arrays->height);
    if (arrays->patch_side < 0 || arrays->patch_side > MAX_PATCH_SIDE)
        return PS_FAIL(error, "a patch has a side of at most %d, not %d", MAX_PATCH_SIDE,
                       arrays->patch_side);
    if (arrays->count && arrays->patch_side)
        PS_NEED(arrays->patches, error);
    PS_TRY(check_values(arrays, error));
    ps_owned_features *made;
    PS_TRY(ps_owned_features_create(&made, arrays, error));
    *set = &made->public;
    return PS_OK;
}

int ps_feature_set_create(const ps_feature_arrays *arrays, ps_feature_set **set, ps_message *why)
{
    PS_RETURN_CALL(why, copy_arrays(arrays, set, &call.error));
}

int ps_match_set_create(ps_match_set **out, const ps_keypoint *first, const ps_keypoint *second,
                        const ps_match *matches, int count, const ps_geometry *found, bool scored,
                        ps_error *error)
{
    const ps_geometry geometry = ps_geometry_without_doubt(found);
    ps_match_set *set = *out =
        ps_alloc(1, sizeof *set + count * (sizeof(ps_correspondence) + 2 * sizeof(ps_feature) +
                                           sizeof(float)));
    if (!set)
        return PS_NO_MEMORY(error);
    ps_correspondence *pairs = (void *)(set + 1);
    ps_feature *ends = (void *)(pairs + count);
    float *scores = (void *)(ends + 2 * count);
    for (int k = 0; k < count; k++) {
        const ps_match *m = &matches[k];
        pairs[k] = (ps_correspondence){m->i, m->j, m->distance};
        if (first)
            memcpy(&ends[k], &first[m->i], sizeof *ends);
        memcpy(&ends[count + k], &second[m->j], sizeof *ends);
        scores[k] = m->score;
    }
    *set = (ps_match_set){count,
                          pairs,
                          geometry.kind,
                          .first = first || !count ? ends : NULL,
                          .second = ends + count,
                          .scores = scored ? scores : NULL};
    memcpy(set->matrix, geometry.matrix, sizeof set->matrix);
    memcpy(set->rotation, geometry.rotation, sizeof set->rotation);
    memcpy(set->translation, geometry.translation, sizeof set->translation);
    return PS_OK;
}

void ps_match_set_free(ps_match_set *set)
{
    free(set);
}
