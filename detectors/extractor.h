/* A picture in, keypoints and their patches out: a scale space and a detector, used together. */
#pragma once

#include "detectors/detector.h"
#include "detectors/patches.h"

typedef struct {
    ps_scale_space *space; /* of the last picture, to cut patches from */
    ps_detector *detector;
} ps_extractor;

/* Close it after a failure too. */
int ps_extractor_open(ps_extractor *extractor, const ps_detector_config *config, ps_isa isa,
                      ps_error *error);
void ps_extractor_close(ps_extractor *extractor);
PS_SCOPE_STRUCT(ps_extractor, ps_extractor_close)

/* Returns as ps_detect does. The mask and the ranking may be NULL. */
int ps_extractor_detect(ps_extractor *extractor, const ps_image *picture, const ps_mask *mask,
                        const ps_ranking_net *ranking, const ps_keypoint **keypoints,
                        ps_error *error);
