/* Decodes one video, still image or pipe. */
#ifndef PS_MEDIA_READER_H
#define PS_MEDIA_READER_H

#include <stdatomic.h>
#include <stdbool.h>

#include "core/error.h"
#include "core/image.h"

typedef struct ps_reader ps_reader;

typedef struct {
    int64_t index;
    double time, rate; /* seconds from the first frame, and frames a second */
    int64_t expected;  /* frames in all, or 0 if the file does not say */
    int64_t damaged;   /* packets so far that did not decode cleanly */
    bool still;
} ps_reader_position;

/* "-" is standard input. Setting `*stop`, if given, ends a wait for a pipe as its end would. */
int ps_reader_open(ps_reader **reader, const char *path, const atomic_bool *stop, ps_error *error);
void ps_reader_close(ps_reader *reader);

/* Returns 1 for a frame, 0 at the end, or a failure. An input with no frame at all is a failure. */
int ps_reader_next(ps_reader *reader, ps_error *error);
ps_reader_position ps_reader_tell(const ps_reader *reader);

/* The current frame, upright. Valid until the next frame. */
int ps_reader_grey(ps_reader *reader, ps_image *image, ps_error *error);
int ps_reader_rgb(ps_reader *reader, ps_image *image, ps_error *error);

/* Whether the path can be read only once: standard input, a named pipe or a device. */
bool ps_is_stream(const char *path);

#endif
