/* The packets of one video stream, from any kind of input; private to this folder. */
#pragma once

#include "media/network.h"
#include "media/reading.h"

/* Zero-initialise it, and do not move it while it is open. */
typedef struct {
    ps_reading how;
    const char *name; /* for messages */
    ps_input_kind kind;
    AVFormatContext *format;
    AVStream *stream;
    AVIOContext *pipe_io;
    int pipe;
    bool still;
    ps_network network;
    double deadline; /* of the wait under way, or 0 */
    bool timed_out;
    int64_t packets;
    int64_t read_to;        /* the end of the last packet */
    ps_spool_entry resumed; /* where a pipe was taken up */
} ps_demuxer;

/* After a failure too, close it. */
int ps_demuxer_open(ps_demuxer *demuxer, const char *path, const char *name, const ps_reading *how,
                    ps_error *error);
void ps_demuxer_close(ps_demuxer *demuxer);

/* Returns FFmpeg's code. Being stopped is AVERROR_EOF. */
int ps_demuxer_read(ps_demuxer *demuxer, AVPacket *packet);

/* At the end: whether it came within a frame, in a format whose demuxer keeps quiet about that. */
bool ps_demuxer_is_cut_short(const ps_demuxer *demuxer);

/* Words a code, or the time-out that FFmpeg reports as something else. */
int ps_demuxer_fail(const ps_demuxer *demuxer, int code, ps_error *error);

static inline bool ps_demuxer_is(const ps_demuxer *demuxer, const char *names)
{
    return av_match_list(demuxer->format->iformat->name, names, ',');
}

/* Motion JPEG from a server has no timestamps, and FFmpeg makes some up. */
static inline bool ps_demuxer_needs_clock(const ps_demuxer *demuxer)
{
    return demuxer->kind >= PS_INPUT_WEB &&
           (ps_demuxer_is(demuxer, "mpjpeg") ||
            (ps_demuxer_is(demuxer, "mjpeg,jpeg_pipe") && avio_size(demuxer->format->pb) <= 0));
}
