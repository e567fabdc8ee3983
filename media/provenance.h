/* What a file says of the camera that took a picture. */
#pragma once

#include <stdint.h>

/* Zero stands for what it does not say. It has no padding. */
typedef struct {
    double focal_length; /* in pixels of the picture as it is now */
    uint32_t device;     /* a checksum of the camera's make, model, serial number and zoom */
    int32_t turns;       /* the right angles, clockwise, that make the picture upright */
} ps_provenance;

struct AVFrame;

/* From the EXIF tags of a decoded frame, and its display matrix, which may be NULL. */
ps_provenance ps_provenance_of(const struct AVFrame *frame, const int32_t *display);
