/* What the tracker is given for each frame. */
#pragma once

#include "detectors/mask.h"
#include "matchers/features.h"
#include "matchers/geometry/matrix3.h"

typedef struct {
    int64_t number;
    double time;      /* in seconds */
    bool still;       /* it is a photograph, and may be far from the last */
    ps_image picture; /* if nothing is aligned and it has `features`, only its size is used */
    int turns; /* the right angles, clockwise, by which the picture was turned to be upright */
    const ps_mask *mask;
    /* Its detections, if others have made them in advance; or NULL, which leaves that work to the
     * tracker. They need have only keypoints. */
    const ps_features *features;
    ps_image
        colour; /* packed RGB of any size, for the dense search; without pixels it has the grey */
    ps_image right; /* what a second camera saw at the same time; it may have no pixels */
    /* What a gyroscope says of a calibrated camera: X in the last frame is R X in this; or NULL. */
    const ps_matrix3 *rotation;
} ps_frame;
