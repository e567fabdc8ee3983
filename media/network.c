/* FFmpeg checks a certificate only when it is told to, and tells only the first connection. So:
 *
 * - HLS opens its playlists, keys and segments through a callback, which tells each of them.
 * - DASH and the like go round that callback, so they get no TLS, and are refused under https.
 * - RTSP before FFmpeg 8 cannot be told at all, so rtsps is refused there.
 * - HTTP follows a redirect to any scheme, with no hook but its log. A request is logged before it
 *   is sent, and the interrupt callback then stops it.
 *
 * With source.verify=no nothing is refused. */
#include "media/network.h"

#include <libavutil/opt.h>

#define PLAIN_PROTOCOLS "http,httpproxy,tcp,udp,rtp,rtmp,srt,crypto"
#define SECURE_PROTOCOLS "https,tls,httpproxy,tcp,crypto"
#define ALL_PROTOCOLS PLAIN_PROTOCOLS ",https,tls"
#define OR_UNCHECKED "; source.verify=no reads it all the same"

static int set_options(const ps_network *network, const char *protocols, AVDictionary **options)
{
    const ps_source_config *config = network->config;
    const bool failed =
        av_dict_set(options, "protocol_whitelist", protocols, 0) < 0 ||
        av_dict_set_int(options, "tls_verify", config->verify, 0) < 0 ||
        av_dict_set(options, "ca_file", *config->certificate ? config->certificate : NULL, 0) < 0;
    return failed ? AVERROR(ENOMEM) : 0;
}

static int open_checked(AVFormatContext *format, AVIOContext **io, const char *url, int flags,
                        AVDictionary **options)
{
    const ps_network *network = format->opaque;
    AVDictionary *own = NULL;
    options = options ? options : &own;
    int code = set_options(network, network->secure ? SECURE_PROTOCOLS : ALL_PROTOCOLS, options);
    if (code >= 0)
        code = avio_open2(io, url, flags, &format->interrupt_callback, options);
    if (code < 0) /* so that it counts as damage: HLS passes over a missing segment */
        av_log(format, AV_LOG_ERROR, "a part is missing");
    av_dict_free(&own);
    return code;
}

static bool rtsp_can_verify(void)
{
    const AVInputFormat *rtsp = av_find_input_format("rtsp");
    return rtsp &&
           av_opt_find((void *)&rtsp->priv_class, "tls_verify", NULL, 0, AV_OPT_SEARCH_FAKE_OBJ);
}

int ps_network_attach(ps_network *network, AVFormatContext *format, const char *url,
                      const ps_source_config *config, AVDictionary **options)
{
    const bool rtsps = av_strstart(url, "rtsps:", NULL);
    *network = (ps_network){config, config->verify && (rtsps || av_strstart(url, "https:", NULL)),
                            ps_av_log_so_far(), NULL};
    format->opaque = network;
    format->io_open = open_checked;
    if (rtsps && config->verify && !rtsp_can_verify()) {
        network->refusal = "this FFmpeg cannot check the certificate of an rtsps server, so an "
                           "impostor could get the password" OR_UNCHECKED;
        return AVERROR(EPERM);
    }
    return set_options(network, config->verify && !rtsps ? PLAIN_PROTOCOLS : ALL_PROTOCOLS,
                       options);
}

bool ps_network_refuses(ps_network *network, const AVFormatContext *format)
{
    if (network->refusal || !network->config || !network->config->verify)
        return network->refusal;
    const ps_av_log_counts now = ps_av_log_so_far(), before = network->log;
    if (now.bad_certificates > before.bad_certificates)
        network->refusal = "its certificate is not trusted, or is for another name; "
                           "source.certificate names one of your own";
    else if (network->secure && format && format->iformat &&
             av_match_name(format->iformat->name, "dash,imf,concat,sdp"))
        network->refusal = "FFmpeg checks no certificate for the parts of such a list" OR_UNCHECKED;
    else if (now.barred_protocols > before.barred_protocols ||
             (network->secure && now.plain_requests > before.plain_requests))
        network->refusal = "it leads to an address that is not https, or whose certificate cannot "
                           "be checked" OR_UNCHECKED;
    return network->refusal;
}
