/* Encodes RGB pictures as a video, in the format that the file's name suggests. */
#pragma once

#include <stdbool.h>

#include "core/error.h"
#include "core/image.h"

typedef struct ps_writer ps_writer;

/* Whether there is a video format and an encoder for this name. Touches no file. */
int ps_writer_check(const char *path, ps_error *error);

/* An odd side is made even. The path is borrowed. If a killed writer had been given `written`
 * frames, the video goes on from those. The next picture stands in for any that it had not saved,
 * or black if there is no next. */
int ps_writer_open(ps_writer **writer, const char *path, int width, int height, double rate,
                   int64_t written, ps_error *error);

/* A picture of another size is scaled to fit, on black. It is shown `interval` seconds after the
 * last; 0 stands for what the rate gives. */
int ps_writer_put(ps_writer *writer, const ps_image *rgb, double interval, ps_error *error);

/* Writes the delayed frames and closes the file. In haste, an MP4 is left in fragments. */
int ps_writer_finish(ps_writer *writer, bool in_haste, ps_error *error);
void ps_writer_destroy(ps_writer *writer);
