/* What a second camera adds to the tracker's frames: where it sees each keypoint, and with a
 * calibration, the points in space and the rig's motion. */
#pragma once

#include "matchers/id_table.h"
#include "matchers/stereo/disparity.h"

/* It has no padding. */
typedef struct {
    int32_t index;     /* of the keypoint */
    ps_point right;    /* its place in the right picture */
    float position[3]; /* in the left camera's frame, in metres; NaN without a calibration */
} ps_stereo_point;

typedef struct {
    const ps_stereo_point *points; /* in the order of their keypoints */
    int count;
    bool has_motion;
    ps_relative_pose motion; /* of the left camera, from the reference to this frame */
} ps_stereo_result;

/* Zero-initialise it. */
typedef struct {
    ps_pyramid pyramids[2];
    ps_field field;
    ps_bytes points, sightings, reference;
    ps_id_table reference_tracks;
} ps_stereo;

void ps_stereo_free(ps_stereo *stereo);

/* Refuses pictures of other sizes than the rig is for. The right one may have no pixels. */
int ps_stereo_check(const ps_rig *rig, const ps_image *left, const ps_image *right,
                    ps_error *error);

typedef struct {
    ps_stereo_pair pair;  /* its pyramids that are NULL are built from the pictures */
    ps_image left, right; /* the second has no pixels if that camera has dropped the frame */
    float pixel;          /* of detection */
    ps_isa isa;
    const int64_t *tracks; /* of the keypoints */
    bool has_reference;    /* which is the last frame that became it */
    bool becomes_reference;
} ps_stereo_frame;

/* The result lasts until the next frame. */
int ps_stereo_push(ps_stereo *stereo, const ps_stereo_frame *frame, ps_stereo_result *result,
                   ps_error *error);
