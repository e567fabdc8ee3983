/* What the files of this folder share about FFmpeg; private to it. */
#pragma once

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <stdbool.h>

#include "core/error.h"
#include "core/image.h"

static inline int ps_av_fail(ps_error *error, const char *verb, const char *name, int code)
{
    return PS_FAIL(error, "cannot %s %s: %s", verb, name, av_err2str(code));
}

static inline int ps_check_pixels(const char *name, int width, int height, ps_error *error)
{
    return (int64_t)width * height <= PS_MAX_PIXELS
               ? PS_OK
               : PS_FAIL(error, "%s is %dx%d, over the limit of %d pixels", name, width, height,
                         PS_MAX_PIXELS);
}

/* Makes a frame anew, with the padding that swscale needs, from packed rows of one plane; or leaves
 * it unfilled if `pixels` is NULL. Returns FFmpeg's code. */
int ps_av_frame_copy(AVFrame *frame, enum AVPixelFormat format, int width, int height,
                     const void *pixels);

/* Without the prefix, "cam:1.mp4" would name a protocol. Release it with av_free. */
char *ps_av_file_url(const char *path);

/* Stops FFmpeg from printing, in the whole process: errors come back as values. */
void ps_av_silence(void);

/* What was logged on this thread, which is all that FFmpeg says of some events. */
typedef struct {
    int64_t demuxer_errors, decoder_errors, bad_certificates, barred_protocols;
    int64_t plain_requests; /* rises with each request over HTTP that is not encrypted */
} ps_av_log_counts;

ps_av_log_counts ps_av_log_so_far(void);
