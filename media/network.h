/* Holds FFmpeg to checked connections; private to this folder. */
#pragma once

#include "media/ffmpeg.h"
#include "media/input.h"

typedef struct {
    const ps_source_config *config;
    bool secure;          /* the user's address is encrypted, so all that it leads to must be */
    ps_av_log_counts log; /* when the call under way began */
    const char *refusal;  /* why the source is not to be read, or NULL */
} ps_network;

/* Prepares a context that is about to open `url`, and keeps a pointer to `network` in it. Returns
 * FFmpeg's code. */
int ps_network_attach(ps_network *network, AVFormatContext *format, const char *url,
                      const ps_source_config *config, AVDictionary **options);

/* Call it from the interrupt callback, which FFmpeg asks before it sends anything, and after a
 * failure. `format` may be NULL. */
bool ps_network_refuses(ps_network *network, const AVFormatContext *format);
