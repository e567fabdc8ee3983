#include "media/ffmpeg.h"

char *ps_av_file_url(const char *path)
{
    return av_asprintf("file:%s", path);
}

static _Thread_local int64_t complaints;

static void count_complaint(void *context, int level, const char *format, va_list arguments)
{
    (void)format, (void)arguments;
    const AVClass *class = context ? *(const AVClass **)context : NULL;
    complaints += level <= AV_LOG_ERROR && class == avformat_get_class();
}

void ps_av_silence(void)
{
    av_log_set_level(AV_LOG_QUIET);
    av_log_set_callback(count_complaint);
}

int64_t ps_av_complaints(void)
{
    return complaints;
}
