/* Decodes one input: a video, a still image, a series in a TIFF file, a pipe, a camera or a network
 * stream. */
#pragma once

#include "core/file.h"
#include "core/image.h"
#include "media/levels.h"
#include "media/provenance.h"
#include "media/reading.h"

typedef struct ps_reader ps_reader;

/* Enough to find a frame again. It has no padding. */
typedef struct {
    int64_t index;
    int64_t stamp;    /* as the file has it, or INT64_MIN if it would not lead back to this frame */
    double time;      /* seconds from the first frame */
    double clock;     /* when it was read, in Unix seconds */
    ps_levels levels; /* as the frames before it left them */
} ps_reader_place;

typedef struct {
    ps_reader_place at;
    double rate;        /* frames a second */
    double origin;      /* the timestamp, in seconds, from which `at` counts its time */
    int64_t expected;   /* frames in all, or 0 if the file does not say */
    int64_t damaged;    /* packets so far that did not decode cleanly, or are missing from a file */
    int64_t lost;       /* frames so far that went by while a source was lost */
    int pages_left_out; /* of a photograph, as in media/photo.h */
    bool photo;         /* so a process that will fork must not decode it */
    bool still;
    bool live, paced; /* whether it will not wait, and whether it needs pacing to be so */
} ps_reader_position;

/* "-" is standard input. `how` may be NULL, for the defaults. */
int ps_reader_open(ps_reader **reader, const char *path, const ps_reading *how, ps_error *error);
void ps_reader_close(ps_reader *reader);
PS_SCOPE_POINTER(ps_reader, ps_reader_close)

/* Returns 1 for a frame, 0 at the end, or a failure. An input with no frame at all is a failure,
 * and so is a camera or a network source that is lost and does not come back. A process that
 * has decoded a still image must not fork one that decodes another (media/photo.h). */
int ps_reader_next(ps_reader *reader, ps_error *error);
ps_reader_position ps_reader_tell(const ps_reader *reader);
const char *ps_reader_name(const ps_reader *reader); /* fit for messages */

/* On a reader that is just opened. Returns 1 if the next frame is the one at that place; or 0 if
 * that cannot be had again, and the next is a later one, with those in between counted as lost. */
int ps_reader_return(ps_reader *reader, ps_reader_place place, ps_error *error);

/* Opens a file with the defaults, and gives its first frame in grey. Close it after a failure too.
 */
int ps_reader_open_grey(ps_reader **reader, const char *path, ps_image *image, ps_error *error);

ps_provenance ps_reader_provenance(const ps_reader *reader); /* of the current frame */

/* The EXIF tags of a photograph, for media/exif.h; or nothing. Valid until the next frame. */
ps_span ps_reader_exif(const ps_reader *reader);

/* The current frame: upright, with square pixels. Valid until the next frame. */
int ps_reader_grey(ps_reader *reader, ps_image *image, ps_error *error);
int ps_reader_rgb(ps_reader *reader, ps_image *image, ps_error *error);
/* Those lay what is transparent over mid grey, against which both black and white marks show. */
int ps_reader_grey_over(ps_reader *reader, uint8_t background, ps_image *image, ps_error *error);
