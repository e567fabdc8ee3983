#include "matchers/tracking/detections.h"

#include <string.h>

void ps_detections_free(ps_detections *d)
{
    ps_extractor_close(&d->extractor);
    ps_held_features_free(&d->features);
    ps_held_features_free(&d->sample);
    ps_bytes_free(&d->flags);
    ps_bytes_free(&d->scratch);
}

void ps_detections_begin(ps_detections *d, const ps_frame *frame)
{
    d->frame = frame;
    d->detected = d->has_space = false;
}

int ps_detections_find(ps_detections *d, ps_error *error)
{
    if (d->detected)
        return PS_OK;
    const ps_frame *frame = d->frame;
    ps_features found = frame->features ? *frame->features : (ps_features){0};
    if (!frame->features) {
        PS_TRY(found.count = ps_extractor_detect(&d->extractor, &frame->picture, frame->mask,
                                                 d->ranking, &found.keypoints, error));
        d->has_space = true;
    }
    PS_TRY(ps_features_hold(&d->features, &found, d->descriptor_size, d->patch_size, error));
    d->flags.size = 0;
    if (!(d->described = ps_bytes_extend(&d->flags, 3 * sizeof(bool) * found.count)))
        return PS_NO_MEMORY(error);
    d->taken = d->described + found.count;
    memset(d->described, found.descriptors != NULL, (size_t)found.count);
    memset(d->taken, false, (size_t)found.count);
    d->detected = true;
    return PS_OK;
}

int ps_detections_find_gaps(ps_detections *d, const ps_gaps *gaps, ps_error *error)
{
    ps_detector_fill_gaps(d->extractor.detector, gaps);
    const int status = ps_detections_find(d, error);
    ps_detector_fill_gaps(d->extractor.detector, NULL);
    return status;
}

/* Describes those that lack a descriptor, or only those of them that are not taken. */
static int describe(ps_detections *d, bool only_gaps, ps_error *error)
{
    bool *skipped = d->taken + d->features.count; /* the last third of the flags */
    for (int j = 0; j < d->features.count; j++) {
        skipped[j] = d->described[j] || (only_gaps && d->taken[j]);
        d->described[j] |= !skipped[j];
    }
    return ps_describe_points(d, &d->features, skipped, error);
}

int ps_detections_describe(ps_detections *d, ps_error *error)
{
    PS_TRY(ps_detections_find(d, error));
    return describe(d, false, error);
}

int ps_detections_describe_gaps(ps_detections *d, ps_error *error)
{
    return describe(d, true, error);
}

int ps_detections_sample(ps_detections *d, int cells, ps_error *error)
{
    const float width = (float)d->frame->picture.width, height = (float)d->frame->picture.height;
    const int columns = ps_clamp((int)sqrtf((float)cells * width / height), 1, PS_MAX(cells, 1)),
              rows = PS_MAX(cells / columns, 1);
    PS_SCRATCH(bool, filled, PS_MAX(cells, 1), error);
    PS_SCRATCH(bool, passed, d->features.count, error);
    int count = 0;
    for (int j = 0; j < d->features.count; j++) {
        const ps_keypoint *key = &d->features.keypoints[j];
        bool *cell = &filled[ps_clamp((int)(key->y * (float)rows / height), 0, rows - 1) * columns +
                             ps_clamp((int)(key->x * (float)columns / width), 0, columns - 1)];
        count += !(passed[j] = *cell);
        *cell = true;
    }
    PS_TRY(describe(d, passed, error));
    PS_TRY(ps_features_hold(&d->sample, &(ps_features){.count = count}, d->descriptor_size,
                            d->patch_size, error));
    for (int j = 0, k = 0; j < d->features.count; j++)
        if (!passed[j])
            ps_features_copy_point(&d->sample, k++, &d->features, j);
    return PS_OK;
}

int ps_detections_build_space(ps_detections *d, ps_error *error)
{
    if (!d->has_space)
        PS_TRY(ps_scale_space_build(d->extractor.space, &d->frame->picture, error));
    d->has_space = true;
    return PS_OK;
}

int ps_describe_points(ps_detections *d, ps_held_features *points, const bool *done,
                       ps_error *error)
{
    int count = 0;
    for (int i = 0; i < points->count; i++)
        count += !done[i];
    if (!count)
        return PS_OK;
    PS_TRY(ps_detections_build_space(d, error));
    const size_t area = (size_t)d->patch_side * d->patch_side;
    d->scratch.size = 0;
    ps_keypoint *keypoints =
        ps_bytes_extend(&d->scratch, count * (sizeof *keypoints + d->descriptor_size + area));
    if (!keypoints)
        return PS_NO_MEMORY(error);
    uint8_t *descriptors = (uint8_t *)(keypoints + count),
            *patches = descriptors + count * d->descriptor_size;
    for (int i = 0, k = 0; i < points->count; i++)
        if (!done[i])
            keypoints[k++] = points->keypoints[i];
    ps_cut_patches(d->extractor.space, keypoints, count, d->patch_side, patches);
    ps_describe(d->describer, patches, count, descriptors);
    for (int i = 0, k = 0; i < points->count; i++)
        if (!done[i]) {
            memcpy(ps_descriptor_at(points, i), descriptors + k * d->descriptor_size,
                   d->descriptor_size);
            memcpy(ps_patch_at(points, i), patches + k++ * area, d->patch_size);
        }
    return PS_OK;
}
