#include "media/ffmpeg.h"

#include <libavcodec/avcodec.h>
#include <libavutil/imgutils.h>
#include <libavutil/opt.h>

char *ps_av_file_url(const char *path)
{
    return av_asprintf("file:%s", path);
}

int ps_av_frame_copy(AVFrame *frame, enum AVPixelFormat format, int width, int height,
                     const void *pixels)
{
    av_frame_unref(frame);
    frame->format = format;
    frame->width = width;
    frame->height = height;
    const int row = av_image_get_linesize(format, width, 0), code = av_frame_get_buffer(frame, 0);
    if (code >= 0 && pixels)
        av_image_copy_plane(frame->data[0], frame->linesize[0], pixels, row, row, height);
    return code;
}

static _Thread_local ps_av_log_counts counts;

static bool is_plain_http(void *connection)
{
    uint8_t *address = NULL;
    const bool plain = av_opt_get(connection, "location", AV_OPT_SEARCH_CHILDREN, &address) >= 0 &&
                       *address && !av_strstart((char *)address, "https:", NULL);
    av_free(address);
    return plain;
}

static void count_message(void *context, int level, const char *format, va_list arguments)
{
    (void)arguments;
    const AVClass *class = context ? *(const AVClass **)context : NULL;
    if (class && !strcmp(class->class_name, "URLContext"))
        counts.plain_requests += is_plain_http(context);
    if (level > AV_LOG_ERROR)
        return;
    counts.demuxer_errors += class == avformat_get_class();
    /* Many webcams put data of their own in a JPEG's APP fields. */
    counts.decoder_errors += class == avcodec_get_class() && !strstr(format, "APP fields");
    counts.bad_certificates += strstr(format, "certificate") != NULL;
    counts.barred_protocols += av_strstart(format, "Protocol '%s' not on whitelist", NULL);
}

void ps_av_silence(void)
{
    av_log_set_level(AV_LOG_QUIET);
    av_log_set_callback(count_message);
}

ps_av_log_counts ps_av_log_so_far(void)
{
    return counts;
}
