#include "matchers/stereo/stereo.h"

#define MAX_DEPTH 1e6 /* metres */

typedef struct {
    ps_point left, right; /* the second may be NaN */
} sighting;

void ps_stereo_free(ps_stereo *s)
{
    ps_pyramid_free(&s->pyramids[0]);
    ps_pyramid_free(&s->pyramids[1]);
    ps_field_free(&s->field);
    ps_bytes_free(&s->points);
    ps_bytes_free(&s->sightings);
    ps_bytes_free(&s->reference);
    ps_id_table_free(&s->reference_tracks);
}

int ps_stereo_check(const ps_rig *rig, const ps_image *left, const ps_image *right, ps_error *error)
{
    const bool has_sizes = rig->sizes[0][0];
    for (int i = 0; has_sizes && i < (right->pixels ? 2 : 1); i++) {
        const ps_image *picture = i ? right : left;
        if (picture->width != rig->sizes[i][0] || picture->height != rig->sizes[i][1])
            return PS_FAIL(error, "the %s picture is %dx%d, but the rig's cam%d is for %dx%d",
                           i ? "right" : "left", picture->width, picture->height, i,
                           rig->sizes[i][0], rig->sizes[i][1]);
    }
    if (!has_sizes && right->pixels &&
        (left->width != right->width || left->height != right->height))
        return PS_FAIL(error,
                       "the left picture is %dx%d and the right one %dx%d; cameras that differ "
                       "need a camchain file",
                       left->width, left->height, right->width, right->height);
    return PS_OK;
}

static int find_right_places(ps_stereo *s, const ps_stereo_frame *frame, sighting *seen,
                             ps_error *error)
{
    ps_stereo_pair pair = frame->pair;
    if (!pair.left.pyramid) {
        pair.left.pyramid = &s->pyramids[0];
        PS_TRY(ps_pyramid_build(&s->pyramids[0], &frame->left, frame->pixel, frame->isa, error));
    }
    pair.right = &s->pyramids[1];
    s->pyramids[1].keeps_finer_levels = pair.left.pyramid->keeps_finer_levels;
    PS_TRY(ps_pyramid_build(&s->pyramids[1], &frame->right, frame->pixel, frame->isa, error));
    PS_TRY(ps_find_disparities(&pair, &s->field, error));
    for (const ps_link *link = s->field.links; link < s->field.links + s->field.count; link++)
        seen[link->index].right = link->to.centre;
    return PS_OK;
}

/* A point that is too far away to have a depth is not listed, but helps to measure the rotation. */
static int list_points(ps_stereo *s, const ps_stereo_pair *pair, const sighting *seen,
                       ps_stereo_result *result, ps_error *error)
{
    const bool calibrated = ps_rig_is_known(pair->rig);
    s->points.size = 0;
    ps_stereo_point *points = ps_bytes_extend(&s->points, pair->left.count * sizeof *points);
    if (!points)
        return PS_NO_MEMORY(error);
    *result = (ps_stereo_result){.points = points};
    for (int i = 0; i < pair->left.count; i++) {
        double p[3] = {NAN, NAN, NAN};
        if (isnan(seen[i].right.x))
            continue;
        if (calibrated)
            ps_rig_triangulate(pair->rig, seen[i].left, seen[i].right, p);
        if (!calibrated || p[2] > 1 / MAX_DEPTH)
            points[result->count++] = (ps_stereo_point){
                i, seen[i].right, {(float)(p[0] / p[2]), (float)(p[1] / p[2]), (float)(1 / p[2])}};
    }
    return PS_OK;
}

static ps_relative_pose inverse_of(const ps_relative_pose *pose)
{
    const double *t = pose->translation;
    ps_relative_pose inverse = {.rotation = ps_matrix3_transpose(&pose->rotation)};
    ps_matrix3_apply(&inverse.rotation, (double[]){-t[0], -t[1], -t[2]}, inverse.translation);
    return inverse;
}

/* It needs depths in only one of the two frames. If the reference has few, it goes backward. */
static int measure_motion(const ps_stereo *s, const ps_stereo_frame *frame, const sighting *seen,
                          ps_stereo_result *result, ps_error *error)
{
    const ps_stereo_pair *pair = &frame->pair;
    const sighting *reference = (const void *)s->reference.data;
    PS_SCRATCH(ps_rig_match, matches, pair->left.count, error);
    int count = 0, depths[2] = {0};
    for (int j = 0; j < pair->left.count; j++) {
        const int i = ps_id_table_find(&s->reference_tracks, frame->tracks[j]);
        if (i < 0)
            continue;
        matches[count++] =
            (ps_rig_match){{reference[i].left, reference[i].right, seen[j].left, seen[j].right}};
        depths[0] += !isnan(reference[i].right.x);
        depths[1] += !isnan(seen[j].right.x);
    }
    const bool backward = 2 * depths[0] < depths[1];
    for (int k = 0; backward && k < count; k++) {
        const ps_point *v = matches[k].views;
        const ps_rig_match reversed = {{v[2], v[3], v[0], v[1]}};
        matches[k] = reversed;
    }
    ps_relative_pose motion;
    const int fitting = ps_rig_motion(pair->rig, matches, count, pair->config.tolerance, pair->seed,
                                      &motion, error);
    if ((result->has_motion = fitting >= pair->config.min_inliers))
        result->motion = backward ? inverse_of(&motion) : motion;
    return PS_MIN(fitting, PS_OK);
}

int ps_stereo_push(ps_stereo *s, const ps_stereo_frame *frame, ps_stereo_result *result,
                   ps_error *error)
{
    const ps_view *left = &frame->pair.left;
    s->sightings.size = 0;
    sighting *seen = ps_bytes_extend(&s->sightings, left->count * sizeof *seen);
    if (!seen)
        return PS_NO_MEMORY(error);
    for (int i = 0; i < left->count; i++)
        seen[i] = (sighting){{left->keypoints[i].x, left->keypoints[i].y}, {NAN, NAN}};
    if (frame->right.pixels)
        PS_TRY(find_right_places(s, frame, seen, error));
    PS_TRY(list_points(s, &frame->pair, seen, result, error));
    if (frame->has_reference && ps_rig_is_known(frame->pair.rig))
        PS_TRY(measure_motion(s, frame, seen, result, error));
    if (!frame->becomes_reference)
        return PS_OK;
    const ps_bytes spare = s->reference;
    s->reference = s->sightings;
    s->sightings = spare;
    return ps_id_table_build(&s->reference_tracks, frame->tracks, sizeof *frame->tracks,
                             left->count, error);
}
