/* Focal lengths from COLMAP's table of sensors, for photographs whose EXIF names the camera but
 * does not say how large its sensor is. */
#pragma once

#include "core/sql.h"
#include "stages/outputs/colmap/program.h"

/* Sets them in the open database of a folder. Without COLMAP it changes nothing. */
int ps_look_up_sensors(ps_sql *sql, const char *folder, ps_colmap_listener *listen, void *context,
                       ps_error *error);
