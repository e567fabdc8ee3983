/* Photographs, and series of them in one TIFF file; private to this folder. libvips reads JPEG,
 * PNG, TIFF, WebP, HEIC and AVIF, and LibRaw the raw files of cameras. */
#pragma once

#include <libavutil/frame.h>
#include <stdbool.h>

#include "core/error.h"

typedef struct ps_photo ps_photo;

typedef struct {
    int frames;
    int left_out; /* other pages, which the file does not mark as thumbnails or the like */
    int missing;  /* frames that are cut off */
} ps_photo_pages;

/* These two do not load libvips. */
bool ps_is_photo(const char *path);
bool ps_is_photo_series(const char *path);

/* Reads only the headers. The path is borrowed. */
int ps_photo_open(ps_photo **photo, const char *path, ps_photo_pages *pages, ps_error *error);
void ps_photo_close(ps_photo *photo);

/* Gives a frame as FFmpeg would: with its display matrix, pixel shape and EXIF tags. The bytes of
 * those are its `opaque_ref`. Samples that hold no data are NaN. Returns 1 if it is damaged and
 * these are the pixels that could be had.
 *
 * This starts threads that libvips would wait for in vain after a fork. So no process that has
 * called it may fork one that calls it. */
int ps_photo_decode(ps_photo *photo, int index, AVFrame *frame, ps_error *error);
