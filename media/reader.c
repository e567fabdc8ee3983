#include "media/reader.h"

#include <fcntl.h>
#include <libavcodec/avcodec.h>
#include <libavutil/avstring.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/cpu.h"
#include "media/convert.h"
#include "media/ffmpeg.h"

enum { PIPE_BUFFER = 1 << 16, STOP_CHECK_MS = 100, DISPLAY_MATRIX_BYTES = 36 };

struct ps_reader {
    char *name;
    const atomic_bool *stop;
    int pipe;
    AVIOContext *pipe_io;
    AVFormatContext *format;
    AVStream *stream;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *frame;
    ps_reader_position position;
    double time_offset;
    ps_converter grey, rgb;
};

bool ps_is_stream(const char *path)
{
    struct stat about;
    return !strcmp(path, "-") ||
           (!stat(path, &about) && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode));
}

static bool is_stopped(const ps_reader *reader)
{
    return reader->stop && *reader->stop;
}

/* FFmpeg's own pipe reader cannot be interrupted. */
static int read_pipe(void *context, uint8_t *buffer, int size)
{
    const ps_reader *reader = context;
    while (!is_stopped(reader)) {
        if (poll(&(struct pollfd){reader->pipe, POLLIN, 0}, 1, STOP_CHECK_MS) <= 0)
            continue;
        const ssize_t got = read(reader->pipe, buffer, (size_t)size);
        if (got >= 0)
            return got ? (int)got : AVERROR_EOF;
        if (errno != EINTR && errno != EAGAIN)
            return AVERROR(errno);
    }
    return AVERROR_EOF;
}

static int attach_pipe(ps_reader *reader, const char *path)
{
    reader->pipe =
        strcmp(path, "-") ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : dup(STDIN_FILENO);
    if (reader->pipe < 0)
        return AVERROR(errno);
    uint8_t *buffer = av_malloc(PIPE_BUFFER);
    if (!buffer || !(reader->pipe_io = avio_alloc_context(buffer, PIPE_BUFFER, 0, reader, read_pipe,
                                                          NULL, NULL))) {
        av_free(buffer);
        return AVERROR(ENOMEM);
    }
    reader->format->pb = reader->pipe_io;
    return 0;
}

static int open_container(ps_reader *reader, const char *path)
{
    char *url = ps_av_file_url(path);
    AVDictionary *options = NULL;
    int code = url && (reader->format = avformat_alloc_context()) ? 0 : AVERROR(ENOMEM);
    if (!code && ps_is_stream(path))
        code = attach_pipe(reader, path);
    /* A percent sign is part of the name, and a playlist may not reach the network. */
    if (!code && (code = av_dict_set(&options, "pattern_type", "none", 0)) >= 0 &&
        (code = av_dict_set(&options, "protocol_whitelist", "file", 0)) >= 0)
        code = avformat_open_input(&reader->format, url, NULL, &options);
    av_dict_free(&options);
    av_free(url);
    if (code < 0)
        return code;
    const char *demuxer = reader->format->iformat->name;
    reader->position.still = !reader->pipe_io &&
                             (!strcmp(demuxer, "image2") || strstr(demuxer, "_pipe")) &&
                             !av_match_ext(path, "mjpeg,mjpg");
    /* For a still image that would only decode it twice. */
    return reader->position.still ? 0 : avformat_find_stream_info(reader->format, NULL);
}

/* The largest picture that is neither cover art nor a text file shown as a terminal. */
static AVStream *choose_stream(const AVFormatContext *format)
{
    AVStream *best = NULL;
    for (unsigned i = 0; i < format->nb_streams; i++) {
        AVStream *stream = format->streams[i];
        const AVCodecParameters *codec = stream->codecpar;
        stream->discard = AVDISCARD_ALL;
        if (codec->codec_type == AVMEDIA_TYPE_VIDEO && codec->codec_id != AV_CODEC_ID_ANSI &&
            !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC) &&
            (!best || (int64_t)codec->width * codec->height >
                          (int64_t)best->codecpar->width * best->codecpar->height))
            best = stream;
    }
    if (best)
        best->discard = AVDISCARD_DEFAULT;
    return best;
}

static int open_decoder(ps_reader *reader)
{
    const AVCodec *codec = avcodec_find_decoder(reader->stream->codecpar->codec_id);
    if (!codec)
        return AVERROR_DECODER_NOT_FOUND;
    if (!(reader->decoder = avcodec_alloc_context3(codec)) ||
        !(reader->packet = av_packet_alloc()) || !(reader->frame = av_frame_alloc()))
        return AVERROR(ENOMEM);
    const int code = avcodec_parameters_to_context(reader->decoder, reader->stream->codecpar);
    reader->decoder->max_pixels = PS_MAX_PIXELS;
    reader->decoder->thread_count = reader->position.still ? 1 : ps_clamp(ps_cpu_cores() / 4, 1, 4);
    return code < 0 ? code : avcodec_open2(reader->decoder, codec, NULL);
}

static int start(ps_reader *reader, const char *path, ps_error *error)
{
    if (!(reader->name = strdup(strcmp(path, "-") ? path : "standard input")))
        return PS_NO_MEMORY(error);
    int code = open_container(reader, path);
    if (code < 0)
        return ps_av_fail(error, "read", reader->name, code);
    if (!(reader->stream = choose_stream(reader->format)))
        return PS_FAIL(error, "%s holds no video or picture", reader->name);
    if ((code = open_decoder(reader)) < 0)
        return ps_av_fail(error, "decode", reader->name, code);
    const AVRational rate = av_guess_frame_rate(reader->format, reader->stream, NULL);
    reader->position.rate = rate.num > 0 && rate.den > 0 ? av_q2d(rate) : 25;
    reader->position.expected = reader->position.still ? 1 : PS_MAX(reader->stream->nb_frames, 0);
    return PS_OK;
}

int ps_reader_open(ps_reader **out, const char *path, const atomic_bool *stop, ps_error *error)
{
    ps_reader *reader = ps_alloc(1, sizeof *reader);
    if (!reader)
        return PS_NO_MEMORY(error);
    *reader = (ps_reader){
        .stop = stop, .pipe = -1, .position.index = -1, .grey.channels = 1, .rgb.channels = 3};
    ps_av_silence();
    const int status = start(reader, path, error);
    if (status)
        ps_reader_close(reader);
    else
        *out = reader;
    return status;
}

void ps_reader_close(ps_reader *reader)
{
    if (!reader)
        return;
    ps_converter_free(&reader->grey);
    ps_converter_free(&reader->rgb);
    av_frame_free(&reader->frame);
    av_packet_free(&reader->packet);
    avcodec_free_context(&reader->decoder);
    avformat_close_input(&reader->format);
    if (reader->pipe_io)
        av_free(reader->pipe_io->buffer);
    avio_context_free(&reader->pipe_io);
    if (reader->pipe >= 0)
        close(reader->pipe);
    free(reader->name);
    free(reader);
}

/* Gives the decoder its next packet, or the end of the stream so that it yields its last frames. */
static int feed(ps_reader *reader)
{
    int code;
    do {
        av_packet_unref(reader->packet);
        code = av_read_frame(reader->format, reader->packet);
    } while (code >= 0 && reader->packet->stream_index != reader->stream->index);
    if (code < 0 && code != AVERROR_EOF && code != AVERROR_INVALIDDATA)
        return code;
    const int sent = avcodec_send_packet(reader->decoder, code < 0 ? NULL : reader->packet);
    reader->position.damaged += code == AVERROR_INVALIDDATA || (code >= 0 && sent < 0);
    return sent == AVERROR(ENOMEM) || sent == AVERROR_EOF ? sent : 0;
}

/* Where timestamps are missing or run backward, time goes on at the frame rate. */
static void advance_time(ps_reader *reader)
{
    ps_reader_position *position = &reader->position;
    const double steady = ++position->index ? position->time + 1 / position->rate : 0;
    if (reader->frame->best_effort_timestamp == AV_NOPTS_VALUE) {
        position->time = steady;
        return;
    }
    const double stamp =
        (double)reader->frame->best_effort_timestamp * av_q2d(reader->stream->time_base);
    if (!position->index || stamp + reader->time_offset <= position->time)
        reader->time_offset = steady - stamp;
    position->time = stamp + reader->time_offset;
}

int ps_reader_next(ps_reader *reader, ps_error *error)
{
    if (reader->position.still && reader->position.index == 0)
        return 0;
    int code;
    while ((code = avcodec_receive_frame(reader->decoder, reader->frame)) < 0 &&
           code != AVERROR_EOF) {
        reader->position.damaged += code != AVERROR(EAGAIN);
        if ((code = feed(reader)) == AVERROR_EOF)
            break;
        if (code < 0)
            return ps_av_fail(error, "read", reader->name, code);
    }
    if (code == AVERROR_EOF) {
        if (reader->position.index >= 0 || is_stopped(reader))
            return 0;
        if (reader->pipe_io && strstr(reader->format->iformat->name, "mp4"))
            return PS_FAIL(error,
                           "%s is an MP4 with its index at the end, which a pipe cannot reach; "
                           "name the file instead",
                           reader->name);
        return PS_FAIL(error,
                       "%s has no frame that decodes: it is damaged, empty, or over %d pixels",
                       reader->name, PS_MAX_PIXELS);
    }
    reader->position.damaged += reader->frame->decode_error_flags != 0;
    advance_time(reader);
    return 1;
}

ps_reader_position ps_reader_tell(const ps_reader *reader)
{
    return reader->position;
}

/* A JPEG's turn is on the frame, and an MP4's on the stream. */
static const int32_t *display_matrix(const ps_reader *reader)
{
    const AVFrameSideData *own = av_frame_get_side_data(reader->frame, AV_FRAME_DATA_DISPLAYMATRIX);
    if (own && own->size >= DISPLAY_MATRIX_BYTES)
        return (const void *)own->data;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
    const AVCodecParameters *codec = reader->stream->codecpar;
    const AVPacketSideData *shared = av_packet_side_data_get(
        codec->coded_side_data, codec->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return shared && shared->size >= DISPLAY_MATRIX_BYTES ? (const void *)shared->data : NULL;
#else
    size_t size = 0;
    const void *shared = av_stream_get_side_data(reader->stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
    return size >= DISPLAY_MATRIX_BYTES ? shared : NULL;
#endif
}

static int convert(ps_reader *reader, ps_converter *converter, ps_image *image, ps_error *error)
{
    const int status = ps_convert(converter, reader->frame, display_matrix(reader), image, error);
    if (status)
        ps_error_prefix(error, "%s", reader->name);
    return status;
}

int ps_reader_grey(ps_reader *reader, ps_image *image, ps_error *error)
{
    return convert(reader, &reader->grey, image, error);
}

int ps_reader_rgb(ps_reader *reader, ps_image *image, ps_error *error)
{
    return convert(reader, &reader->rgb, image, error);
}
