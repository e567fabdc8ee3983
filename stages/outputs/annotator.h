/* Draws keypoints, track trails, followed targets and counts on the footage. */
#pragma once

#include "stages/outputs/output.h"

typedef struct ps_annotator ps_annotator;

/* `track_gap` is how many frames a trail outlasts its keypoint. */
int ps_annotator_create(ps_annotator **annotator, int track_gap, ps_error *error);
void ps_annotator_destroy(ps_annotator *annotator);

/* Frames come in order. `rgb` lasts until the next. */
int ps_annotator_draw(ps_annotator *annotator, const ps_output_frame *frame, ps_image *rgb,
                      ps_error *error);
