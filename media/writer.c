#include "media/writer.h"

#include <libavcodec/avcodec.h>
#include <libavcodec/bsf.h>
#include <libavutil/imgutils.h>
#include <libswscale/swscale.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"
#include "media/ffmpeg.h"

enum { DELAYED_FRAMES = 256, TICKS_A_SECOND = 10000, SMALL_SIDE = 4095 };

#define MAX_INTERVAL_SECONDS 60.0 /* a longer gap would overflow some formats */
#define ROUNDING_SECONDS 0.00101  /* Matroska's times are whole milliseconds */

struct ps_writer {
    const char *path;
    AVFormatContext *format;
    AVCodecContext *encoder;
    AVFrame *frame;
    AVPacket *packet;
    struct SwsContext *scaler;
    int64_t frames, missing;
    double times[DELAYED_FRAMES]; /* of the last frames, by their number */
    int64_t next_tick;            /* the earliest that the next packet can have */
};

/* The list ends in AV_PIX_FMT_NONE, or is NULL. FFmpeg 7.1 added the call, and 9 lacks the member.
 */
static const enum AVPixelFormat *pixel_formats(const AVCodec *codec)
{
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(61, 13, 100)
    const void *formats;
    const int code =
        avcodec_get_supported_config(NULL, codec, AV_CODEC_CONFIG_PIX_FORMAT, 0, &formats, NULL);
    return code < 0 ? NULL : formats;
#else
    return codec->pix_fmts;
#endif
}

static bool takes_yuv420(const AVCodec *codec)
{
    for (const enum AVPixelFormat *format = codec ? pixel_formats(codec) : NULL;
         format && *format != AV_PIX_FMT_NONE; format++)
        if (*format == AV_PIX_FMT_YUV420P)
            return true;
    return false;
}

static int choose_formats(const char *path, const AVOutputFormat **muxer, const AVCodec **codec,
                          ps_error *error)
{
    *muxer = av_guess_format(NULL, path, NULL);
    *codec = *muxer && !((*muxer)->flags & AVFMT_NOFILE)
                 ? avcodec_find_encoder((*muxer)->video_codec)
                 : NULL;
    if (!takes_yuv420(*codec))
        return PS_REFUSE(error,
                         "cannot write a video named %s; end it in .mp4, .mkv, .mov, .webm or .avi",
                         path);
    return PS_OK;
}

int ps_writer_check(const char *path, ps_error *error)
{
    const AVOutputFormat *muxer;
    const AVCodec *codec;
    return choose_formats(path, &muxer, &codec, error);
}

static int open_encoder(ps_writer *writer, const AVCodec *codec, int width, int height, double rate)
{
    AVCodecContext *encoder = writer->encoder = avcodec_alloc_context3(codec);
    if (!encoder || !(writer->frame = av_frame_alloc()) || !(writer->packet = av_packet_alloc()))
        return AVERROR(ENOMEM);
    writer->frame->width = encoder->width = ps_round_up(width, 2);
    writer->frame->height = encoder->height = ps_round_up(height, 2);
    writer->frame->format = encoder->pix_fmt = AV_PIX_FMT_YUV420P;
    encoder->colorspace = AVCOL_SPC_SMPTE170M; /* swscale's default */
    encoder->framerate = av_d2q(fmin(fmax(rate, 0.1), 1000), 65535);
    encoder->time_base = av_inv_q(encoder->framerate);
    encoder->thread_count = 0;
    encoder->max_b_frames = 0;
    encoder->gop_size = 60;
    if (codec->id != AV_CODEC_ID_H264) /* thin lines need more than the older codecs' default */
        encoder->bit_rate =
            (int64_t)fmin(0.3 * width * height * av_q2d(encoder->framerate) + 1e5, 1e8);
    if (writer->format->oformat->flags & AVFMT_GLOBALHEADER)
        encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    AVDictionary *options = NULL; /* each encoder takes those that it knows */
    int code = av_dict_parse_string(&options,
                                    codec->id == AV_CODEC_ID_H264
                                        ? "preset=superfast:tune=zerolatency"
                                        : "deadline=realtime:cpu-used=8:lag-in-frames=0",
                                    "=", ":", 0);
    if (code >= 0)
        code = avcodec_open2(encoder, codec, &options);
    av_dict_free(&options);
    return code < 0 ? code : av_frame_get_buffer(writer->frame, 0);
}

static bool is_one_of(const ps_writer *writer, const char *formats)
{
    return av_match_name(writer->format->oformat->name, formats);
}

static double *time_of(ps_writer *writer, int64_t frame)
{
    return &writer->times[(frame + DELAYED_FRAMES) % DELAYED_FRAMES];
}

/* In short fragments, each written at once, a video plays as far as it got even if it is never
 * finished. */
static int open_file(ps_writer *writer, const char *path, bool in_fragments)
{
    AVStream *stream = avformat_new_stream(writer->format, NULL);
    char *url = ps_av_file_url(path);
    int code = stream && url ? avcodec_parameters_from_context(stream->codecpar, writer->encoder)
                             : AVERROR(ENOMEM);
    if (code >= 0) {
        const AVRational rate = stream->avg_frame_rate = writer->encoder->framerate;
        /* An AVI has a frame or a gap at every tick. */
        stream->time_base = is_one_of(writer, "avi")
                                ? av_inv_q(rate)
                                : (AVRational){1, rate.num * (1 + TICKS_A_SECOND / rate.num)};
        code = avio_open(&writer->format->pb, url, AVIO_FLAG_WRITE);
    }
    av_free(url);
    AVDictionary *options = NULL;
    if (code >= 0 && in_fragments)
        code = av_dict_parse_string(&options,
                                    "movflags=frag_keyframe+empty_moov:frag_duration=200000:"
                                    "cluster_time_limit=200:flush_packets=1",
                                    "=", ":", 0);
    if (code >= 0)
        code = avformat_write_header(writer->format, &options);
    av_dict_free(&options);
    writer->next_tick = 0;
    return code;
}

static int write_packet(ps_writer *writer, int64_t frame)
{
    AVPacket *packet = writer->packet;
    const double tick = av_q2d(writer->format->streams[0]->time_base),
                 period = av_q2d(writer->encoder->time_base), time = *time_of(writer, frame),
                 even = period * rint(time / period);
    const int64_t at = llrint((fabs(time - even) < ROUNDING_SECONDS ? even : time) / tick);
    packet->pts = packet->dts = PS_MAX(at, writer->next_tick);
    writer->next_tick = packet->pts + 1;
    packet->duration = PS_MAX(llrint(period / tick), 1);
    packet->stream_index = 0;
    return av_interleaved_write_frame(writer->format, packet);
}

static int copy_packets(ps_writer *writer, AVFormatContext *old, int64_t frames)
{
    /* The muxer expects H.264 as the encoder gives it, and not as a container holds it. */
    const AVStream *stream = old->streams[0];
    AVPacket *packet = writer->packet;
    AVBSFContext *filter = NULL;
    int64_t start = 0;
    int code = av_bsf_list_parse_str(
        stream->codecpar->codec_id == AV_CODEC_ID_H264 ? "h264_mp4toannexb" : "null", &filter);
    if (code >= 0 && (code = avcodec_parameters_copy(filter->par_in, stream->codecpar)) >= 0 &&
        av_bsf_init(filter) >= 0)
        while (code >= 0 && writer->frames < frames && av_read_frame(old, packet) >= 0 &&
               !(packet->flags & AV_PKT_FLAG_CORRUPT) && av_bsf_send_packet(filter, packet) >= 0 &&
               av_bsf_receive_packet(filter, packet) >= 0) {
            const int64_t stamp = packet->pts == AV_NOPTS_VALUE ? packet->dts : packet->pts;
            start = writer->frames ? start : stamp;
            *time_of(writer, writer->frames) =
                stamp == AV_NOPTS_VALUE
                    ? (double)writer->frames * av_q2d(writer->encoder->time_base)
                    : ((double)stamp - (double)start) * av_q2d(stream->time_base);
            code = write_packet(writer, writer->frames++);
        }
    av_packet_unref(packet);
    av_bsf_free(&filter);
    return code;
}

static int close_file(ps_writer *writer)
{
    const int code = av_write_trailer(writer->format);
    return code < 0 ? code : avio_closep(&writer->format->pb);
}

/* Copies the file's frames into a new one, which then takes its name. That is either left open for
 * more, with the frames that a killed writer had not saved counted as missing; or it is final. */
static int rewrite(ps_writer *writer, int64_t frames, bool final)
{
    char *real = realpath(writer->path, NULL);
    const char *path = real ? real : writer->path;
    char *url = ps_av_file_url(path), *partial = av_asprintf("%s.partial", path);
    AVFormatContext *old = NULL;
    int code = url && partial ? open_file(writer, partial, !final) : AVERROR(ENOMEM);
    writer->frames = 0;
    if (code >= 0 && avformat_open_input(&old, url, NULL, NULL) >= 0 && old->nb_streams)
        code = copy_packets(writer, old, frames);
    writer->missing = frames - writer->frames;
    if (code >= 0 && final)
        code = writer->missing ? AVERROR(EIO) : close_file(writer);
    if (code >= 0 && rename(partial, path))
        code = AVERROR(errno);
    if (code < 0 && partial)
        unlink(partial);
    avformat_close_input(&old);
    av_free(partial);
    av_free(url);
    free(real);
    return code;
}

static int start_file(ps_writer *writer, const AVCodec *codec, ps_image size, double rate,
                      int64_t written, ps_error *error)
{
    int code = open_encoder(writer, codec, size.width, size.height, rate);
    if (code < 0 && code != AVERROR(ENOMEM) && PS_MAX(size.width, size.height) > SMALL_SIDE)
        return PS_FAIL(error, "cannot write %s: a picture of %dx%d is too large for its codec, %s",
                       writer->path, size.width, size.height, avcodec_get_name(codec->id));
    if (code >= 0)
        code = written ? rewrite(writer, written, false) : open_file(writer, writer->path, true);
    return code < 0 ? ps_av_fail(error, "write", writer->path, code) : PS_OK;
}

int ps_writer_open(ps_writer **out, const char *path, int width, int height, double rate,
                   int64_t written, ps_error *error)
{
    const AVOutputFormat *muxer;
    const AVCodec *codec;
    PS_TRY(choose_formats(path, &muxer, &codec, error));
    ps_writer *writer = ps_alloc(1, sizeof *writer);
    if (!writer)
        return PS_NO_MEMORY(error);
    writer->path = path;
    ps_av_silence();
    const int code = avformat_alloc_output_context2(&writer->format, muxer, NULL, NULL);
    PS_RETURN_NEW(out, writer, ps_writer_destroy,
                  code < 0 ? ps_av_fail(error, "write", path, code)
                           : start_file(writer, codec, (ps_image){.width = width, height}, rate,
                                        written, error));
}

/* NULL drains the encoder. */
static int encode(ps_writer *writer, const AVFrame *frame)
{
    int code = avcodec_send_frame(writer->encoder, frame);
    while (code >= 0 && (code = avcodec_receive_packet(writer->encoder, writer->packet)) >= 0)
        code = write_packet(writer, writer->packet->pts);
    return code == AVERROR(EAGAIN) || code == AVERROR_EOF ? 0 : code;
}

static int clear(AVFrame *frame)
{
    return av_image_fill_black(
        frame->data, (ptrdiff_t[4]){frame->linesize[0], frame->linesize[1], frame->linesize[2]},
        AV_PIX_FMT_YUV420P, AVCOL_RANGE_MPEG, frame->width, frame->height);
}

static int draw(ps_writer *writer, const ps_image *rgb)
{
    AVFrame *frame = writer->frame;
    const double zoom =
        fmin((double)frame->width / rgb->width, (double)frame->height / rgb->height);
    const int width = ps_clamp(ps_round_up((int)lrint(zoom * rgb->width), 2), 2, frame->width);
    const int height = ps_clamp(ps_round_up((int)lrint(zoom * rgb->height), 2), 2, frame->height);
    int code = av_frame_make_writable(frame);
    if (code >= 0 && (width < frame->width || height < frame->height))
        code = clear(frame);
    if (code < 0)
        return code;
    if (!(writer->scaler =
              sws_getCachedContext(writer->scaler, rgb->width, rgb->height, AV_PIX_FMT_RGB24, width,
                                   height, AV_PIX_FMT_YUV420P, SWS_BILINEAR, NULL, NULL, NULL)))
        return AVERROR(EINVAL);
    /* Centred, as nearly as keeps swscale's rows aligned. */
    const int left = (frame->width - width) / 2 & ~31, top = (frame->height - height) / 2 & ~1;
    uint8_t *planes[4] = {0};
    for (int p = 0; p < 3; p++)
        planes[p] = frame->data[p] + (ptrdiff_t)(top >> !!p) * frame->linesize[p] + (left >> !!p);
    return sws_scale(writer->scaler, (const uint8_t *[4]){rgb->pixels}, (int[4]){(int)rgb->stride},
                     0, rgb->height, planes, frame->linesize);
}

static int append(ps_writer *writer, double interval)
{
    const int64_t frame = writer->frame->pts = writer->frames++;
    const double step =
        interval > 0 ? fmin(interval, MAX_INTERVAL_SECONDS) : av_q2d(writer->encoder->time_base);
    *time_of(writer, frame) = frame ? *time_of(writer, frame - 1) + step : 0;
    return encode(writer, writer->frame);
}

static int append_missing(ps_writer *writer)
{
    int code = 0;
    for (; writer->missing && code >= 0; writer->missing--)
        code = append(writer, 0);
    return code;
}

int ps_writer_put(ps_writer *writer, const ps_image *rgb, double interval, ps_error *error)
{
    int code = draw(writer, rgb);
    if (code < 0 || (code = append_missing(writer)) < 0 || (code = append(writer, interval)) < 0)
        return ps_av_fail(error, "write", writer->path, code);
    return PS_OK;
}

/* Some programs, OpenCV among them, cannot count or seek the frames of an MP4 in fragments. */
static int join_fragments(ps_writer *writer)
{
    const AVOutputFormat *muxer = writer->format->oformat;
    struct stat about;
    if (!is_one_of(writer, "mp4,mov,ipod,3gp") || stat(writer->path, &about) ||
        !S_ISREG(about.st_mode))
        return 0;
    avformat_free_context(writer->format);
    int code = avformat_alloc_output_context2(&writer->format, muxer, NULL, NULL);
    if (code >= 0 && (code = rewrite(writer, writer->frames, true)) >= 0)
        (void)chmod(writer->path, about.st_mode & ACCESSPERMS);
    /* A file that can be written may be in a folder that cannot. */
    return code == AVERROR(EACCES) ? 0 : code;
}

int ps_writer_finish(ps_writer *writer, bool in_haste, ps_error *error)
{
    int code = writer->missing ? clear(writer->frame) : 0;
    if (code < 0 || (code = append_missing(writer)) < 0 || (code = encode(writer, NULL)) < 0 ||
        (code = close_file(writer)) < 0 || (!in_haste && (code = join_fragments(writer)) < 0))
        return ps_av_fail(error, "write", writer->path, code);
    return PS_OK;
}

void ps_writer_destroy(ps_writer *writer)
{
    if (!writer)
        return;
    if (writer->format)
        avio_closep(&writer->format->pb);
    avformat_free_context(writer->format);
    avcodec_free_context(&writer->encoder);
    av_frame_free(&writer->frame);
    av_packet_free(&writer->packet);
    sws_freeContext(writer->scaler);
    free(writer);
}
