#include "media/ffmpeg.h"

#include <libavutil/avstring.h>

char *ps_av_file_url(const char *path)
{
    return av_asprintf("file:%s", path);
}

void ps_av_silence(void)
{
    av_log_set_level(AV_LOG_QUIET);
}
