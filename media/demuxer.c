#include "media/demuxer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libavcodec/avcodec.h>
#include <libavdevice/version_major.h>
#include <libavutil/parseutils.h>
#include <poll.h>
#include <unistd.h>

#include "core/clock.h"

enum { PIPE_BUFFER = 1 << 16, STOP_CHECK_MS = 100 };

#define CAMERA_POLL_SECONDS 0.002
#define RATE_TOLERANCE 0.01 /* so that 29.97 passes for 30 */

static int should_give_up(void *context)
{
    ps_demuxer *d = context;
    d->timed_out |= d->deadline > 0 && ps_wall_seconds() > d->deadline;
    return d->timed_out || ps_network_refuses(&d->network, d->format) ||
           ps_reading_is_stopped(&d->how);
}

static void start_waiting(ps_demuxer *d)
{
    const bool may_fall_silent = d->kind == PS_INPUT_CAMERA || d->kind >= PS_INPUT_WEB;
    d->deadline = may_fall_silent ? ps_wall_seconds() + d->how.config->timeout : 0;
    d->network.log = ps_av_log_so_far();
}

/* FFmpeg's own pipe reader cannot be interrupted. */
static int read_pipe(void *context, uint8_t *buffer, int size)
{
    const ps_demuxer *d = context;
    ps_spool *spool = d->how.spool;
    while (!ps_reading_is_stopped(&d->how)) {
        if ((!spool || ps_spool_is_drained(spool)) &&
            poll(&(struct pollfd){d->pipe, POLLIN, 0}, 1, STOP_CHECK_MS) <= 0)
            continue;
        const ssize_t got = spool ? ps_spool_read(spool, d->pipe, buffer, (size_t)size)
                                  : read(d->pipe, buffer, (size_t)size);
        if (got >= 0)
            return got ? (int)got : AVERROR_EOF;
        if (errno != EINTR && errno != EAGAIN)
            return AVERROR(errno);
    }
    return AVERROR_EOF;
}

static int attach_pipe(ps_demuxer *d, const char *path)
{
    d->pipe = d->how.pipe || !strcmp(path, "-") ? dup(d->how.pipe)
                                                : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (d->pipe < 0)
        return AVERROR(errno);
    uint8_t *buffer = av_malloc(PIPE_BUFFER);
    if (!buffer ||
        !(d->pipe_io = avio_alloc_context(buffer, PIPE_BUFFER, 0, d, read_pipe, NULL, NULL))) {
        av_free(buffer);
        close(d->pipe);
        return AVERROR(ENOMEM);
    }
    d->format->pb = d->pipe_io;
    if (d->how.spool)
        d->resumed = ps_spool_open(d->how.spool, d->how.input);
    d->packets = d->resumed.frame;
    return 0;
}

/* libavdevice brings two hundred libraries with it, so only a process that needs it loads it. */
static int find_device(const char *name, const AVInputFormat **device, ps_error *error)
{
    static const char file[] = "libavdevice.so." AV_STRINGIFY(LIBAVDEVICE_VERSION_MAJOR);
    void *library = dlopen(file, RTLD_NOW | RTLD_NODELETE);
    void (*register_all)(void) =
        library ? (void (*)(void))dlsym(library, "avdevice_register_all") : NULL;
    if (register_all)
        register_all();
    if (library)
        dlclose(library);
    if (!(*device = av_find_input_format(name)))
        return PS_FAIL(error, "%s input needs %s, which is missing or lacks it", name, file);
    return PS_OK;
}

static bool is_raw(const ps_demuxer *d, const char *path)
{
    return *d->how.config->size &&
           (d->kind == PS_INPUT_PIPE ||
            (d->kind == PS_INPUT_FILE && av_match_ext(path, "raw,yuv,gray,rgb")));
}

/* FFmpeg decodes as it probes. Its SVG decoder is a renderer, which opens other files. */
static int allow_decoders(AVDictionary **options)
{
    ps_bytes names = {0};
    void *at = NULL;
    for (const AVCodec *codec; (codec = av_codec_iterate(&at));)
        if (av_codec_is_decoder(codec) && codec->id != AV_CODEC_ID_SVG)
            ps_bytes_printf(&names, "%s,", codec->name);
    const int code = names.failed ? AVERROR(ENOMEM)
                                  : av_dict_set(options, "codec_whitelist", (char *)names.data, 0);
    ps_bytes_free(&names);
    return code;
}

/* Each demuxer and protocol takes those that it knows. */
static int list_options(const ps_demuxer *d, bool raw, AVDictionary **options)
{
    const ps_source_config *config = d->how.config;
    const bool camera = d->kind == PS_INPUT_CAMERA;
    char rate[32];
    (void)snprintf(rate, sizeof rate, "%.6g", config->rate);
    const char *const list[][2] = {
        {"pattern_type", "none"},       /* a percent sign is part of the name */
        {"protocol_whitelist", "file"}, /* so a playlist on disk cannot lead to the network */
        {"rtsp_transport", config->transport == PS_TRANSPORT_TCP ? "tcp" : "udp"},
        {"overrun_nonfatal", "1"},
        {"analyzeduration", d->kind == PS_INPUT_STREAM || camera ? "500000" : NULL},
        {"video_size", (raw || camera) && *config->size ? config->size : NULL},
        {"framerate", config->rate > 0 ? rate : NULL},
        {camera ? "input_format" : "pixel_format", (raw || camera) && *config->format
                                                       ? config->format
                                                   : raw ? "gray"
                                                         : NULL},
    };
    int code = 0;
    for (int i = 0; i < PS_COUNT(list) && code >= 0; i++)
        code = av_dict_set(options, list[i][0], list[i][1], 0);
    return code < 0 ? code : allow_decoders(options);
}

static int open_container(ps_demuxer *d, const char *path, const AVInputFormat *forced)
{
    const char *bare = path;
    if (d->kind == PS_INPUT_CAMERA || d->kind == PS_INPUT_GRAPH)
        av_stristart(path, d->kind == PS_INPUT_GRAPH ? "lavfi:" : "v4l2:", &bare);
    char *url = d->kind <= PS_INPUT_PIPE ? ps_av_file_url(path) : av_strdup(bare);
    for (char *letter = url; url && d->kind >= PS_INPUT_WEB && *letter != ':'; letter++)
        *letter = (char)av_tolower(*letter);
    AVDictionary *options = NULL;
    int code = url && (d->format = avformat_alloc_context()) ? 0 : AVERROR(ENOMEM);
    if (!code && d->kind == PS_INPUT_PIPE)
        code = attach_pipe(d, path);
    if (!code)
        code = list_options(d, is_raw(d, path), &options);
    if (!code && d->kind >= PS_INPUT_WEB)
        code = ps_network_attach(&d->network, d->format, url, d->how.config, &options);
    if (!code) {
        d->format->interrupt_callback = (AVIOInterruptCB){should_give_up, d};
        /* A camera's blocking read cannot be interrupted. */
        d->format->flags |= d->kind == PS_INPUT_CAMERA ? AVFMT_FLAG_NONBLOCK : 0;
        start_waiting(d);
        code = avformat_open_input(&d->format, url, forced, &options);
        (void)ps_network_refuses(&d->network, d->format);
    }
    av_dict_free(&options);
    av_free(url);
    if (code < 0)
        return code;
    d->still = d->kind == PS_INPUT_FILE &&
               (ps_demuxer_is(d, "image2") || strstr(d->format->iformat->name, "_pipe") ||
                (ps_demuxer_is(d, "gif") && d->format->streams[0]->nb_frames == 1)) &&
               !av_match_ext(path, "mjpeg,mjpg");
    /* That would decode a still image twice, and hold up frames whose form is stated already. */
    if (d->still || forced || ps_demuxer_is(d, "yuv4mpegpipe") || ps_demuxer_needs_clock(d))
        return 0;
    start_waiting(d);
    return avformat_find_stream_info(d->format, NULL);
}

/* The largest picture that is neither cover art nor a text file shown as a terminal. */
static AVStream *choose_stream(const AVFormatContext *format, int wanted)
{
    AVStream *best = NULL;
    for (unsigned i = 0, videos = 0; i < format->nb_streams; i++) {
        AVStream *stream = format->streams[i];
        const AVCodecParameters *codec = stream->codecpar;
        stream->discard = AVDISCARD_ALL;
        if (codec->codec_type != AVMEDIA_TYPE_VIDEO || codec->codec_id == AV_CODEC_ID_ANSI ||
            stream->disposition & AV_DISPOSITION_ATTACHED_PIC)
            continue;
        if (wanted >= 0 ? (int)videos++ == wanted
                        : !best || (int64_t)codec->width * codec->height >
                                       (int64_t)best->codecpar->width * best->codecpar->height)
            best = stream;
    }
    if (best)
        best->discard = AVDISCARD_DEFAULT;
    return best;
}

int ps_demuxer_fail(const ps_demuxer *d, int code, ps_error *error)
{
    if (d->timed_out)
        return PS_FAIL(error, "cannot read %s: timed out after %g s", d->name,
                       d->how.config->timeout);
    if (d->network.refusal)
        return PS_FAIL(error, "cannot read %s: %s", d->name, d->network.refusal);
    if (d->kind == PS_INPUT_CAMERA && code == AVERROR(ENOTTY))
        return PS_FAIL(error, "cannot read %s: it is not a V4L2 camera", d->name);
    if (d->kind == PS_INPUT_GRAPH && !d->stream)
        return PS_FAIL(error, "cannot read %s: `ffmpeg -f lavfi -i` would not take that graph",
                       d->name);
    if (d->kind == PS_INPUT_PIPE && !d->stream && code == AVERROR_INVALIDDATA)
        return PS_FAIL(error,
                       "cannot read %s: it is empty or of no known format; raw frames need "
                       "--size",
                       d->name);
    return ps_av_fail(error, "read", d->name, code);
}

/* A driver takes the mode nearest to the one asked for, to which a calibration would not apply. */
static int check_camera(const ps_demuxer *d, ps_error *error)
{
    const ps_source_config *config = d->how.config;
    const AVCodecParameters *got = d->stream->codecpar;
    const double rate = av_q2d(d->stream->avg_frame_rate); /* NaN if the driver does not say */
    int width, height;
    if (*config->size && av_parse_video_size(&width, &height, config->size) >= 0 &&
        (got->width != width || got->height != height))
        return PS_FAIL(error, "%s cannot give --size %dx%d; its driver offers %dx%d instead",
                       d->name, width, height, got->width, got->height);
    if (config->rate > 0 && rate > 0 && fabs(rate / config->rate - 1) > RATE_TOLERANCE)
        return PS_FAIL(error, "%s cannot give --rate %g at %dx%d; its driver offers %.4g instead",
                       d->name, config->rate, got->width, got->height, rate);
    return PS_OK;
}

int ps_demuxer_open(ps_demuxer *d, const char *path, const char *name, const ps_reading *how,
                    ps_error *error)
{
    *d = (ps_demuxer){.how = *how, .name = name, .kind = ps_input_kind_of(path)};
    const AVInputFormat *forced = is_raw(d, path) ? av_find_input_format("rawvideo") : NULL;
    if (d->kind == PS_INPUT_CAMERA || d->kind == PS_INPUT_GRAPH)
        PS_TRY(find_device(d->kind == PS_INPUT_GRAPH ? "lavfi" : "v4l2", &forced, error));
    const int code = open_container(d, path, forced);
    if (code < 0 || d->timed_out || ps_network_refuses(&d->network, d->format))
        return ps_demuxer_fail(d, code, error);
    const int wanted = d->still ? -1 : how->config->stream;
    if (!(d->stream = choose_stream(d->format, wanted)))
        return wanted < 0 ? PS_FAIL(error, "%s holds no video or picture", name)
                          : PS_FAIL(error, "%s has no video stream %d", name, wanted);
    const AVCodecParameters *codec = d->stream->codecpar;
    if (codec->codec_id == AV_CODEC_ID_SVG)
        return PS_FAIL(error, "%s is an SVG drawing, and those are not read", name);
    if (d->kind == PS_INPUT_CAMERA)
        PS_TRY(check_camera(d, error));
    return ps_check_pixels(name, codec->width, codec->height, error);
}

void ps_demuxer_close(ps_demuxer *d)
{
    start_waiting(d); /* for RTSP's goodbye */
    avformat_close_input(&d->format);
    if (d->pipe_io) {
        av_free(d->pipe_io->buffer);
        close(d->pipe);
    }
    avio_context_free(&d->pipe_io);
    d->stream = NULL;
}

int ps_demuxer_read(ps_demuxer *d, AVPacket *packet)
{
    start_waiting(d);
    int code;
    do {
        av_packet_unref(packet);
        if ((code = av_read_frame(d->format, packet)) == AVERROR(EAGAIN))
            ps_sleep(CAMERA_POLL_SECONDS);
    } while ((code < 0 ? code == AVERROR(EAGAIN) : packet->stream_index != d->stream->index) &&
             !should_give_up(d));
    if (ps_reading_is_stopped(&d->how) && (code < 0 || packet->stream_index != d->stream->index))
        return AVERROR_EOF;
    if (ps_network_refuses(&d->network, d->format))
        return AVERROR(EPERM);
    if (d->timed_out)
        return AVERROR(ETIMEDOUT);
    if (code < 0)
        return code;
    if (d->pipe_io && d->how.spool && packet->pos >= 0 &&
        (packet->flags & AV_PKT_FLAG_KEY || !d->packets)) {
        const int64_t before = ps_demuxer_is(d, "yuv4mpegpipe") ? (int64_t)strlen("FRAME\n") : 0;
        ps_spool_note(d->how.spool,
                      (ps_spool_entry){packet->pos - before, d->packets, packet->pts});
    }
    d->packets++;
    d->read_to = packet->pos + packet->size;
    return 0;
}

bool ps_demuxer_is_cut_short(const ps_demuxer *d)
{
    AVIOContext *file = d->format->pb;
    if (d->kind == PS_INPUT_FILE && ps_demuxer_is(d, "gif"))
        return avio_seek(file, avio_size(file) - 1, SEEK_SET) >= 0 && avio_r8(file) != ';';
    return ps_demuxer_is(d, "yuv4mpegpipe") && avio_tell(file) > d->read_to;
}
