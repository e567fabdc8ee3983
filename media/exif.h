/* A photograph's EXIF tags, as the bytes that its file holds. Damaged ones count as none. */
#pragma once

#include "core/file.h"

/* Puts them into a JPEG that has none and shows the photograph upright, with square pixels. Its
 * orientation, resolution, thumbnail and maker's own notes are left out. A failure is left in
 * `jpeg`. */
void ps_exif_insert(ps_bytes *jpeg, ps_span exif);

/* Returns whether they give a latitude and a longitude, in degrees. The altitude is in metres, and
 * is NaN if they give none. */
bool ps_exif_position(ps_span exif, double position[3]);

/* Whether a JPEG file names its camera, and gives the focal length in millimetres. */
bool ps_exif_names_camera(const char *path);
