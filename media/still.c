#include "media/still.h"

#include <libavcodec/avcodec.h>
#include <libavutil/base64.h>
#include <libswscale/swscale.h>

#include "media/ffmpeg.h"

enum { JPEG_QUANTISER = 2, DRAFT_QUANTISER = 6 };

static bool fill_frame(AVFrame *frame, enum AVCodecID codec, enum AVPixelFormat format,
                       const ps_image *image, int draft_side)
{
    const double scale =
        draft_side ? fmin(1, (double)draft_side / fmax(image->width, image->height)) : 1;
    frame->width = (int)fmax(round(scale * image->width), 1);
    frame->height = (int)fmax(round(scale * image->height), 1);
    frame->format = codec == AV_CODEC_ID_MJPEG ? AV_PIX_FMT_YUVJ420P : format;
    if (codec != AV_CODEC_ID_MJPEG) {
        frame->data[0] = (uint8_t *)image->pixels; /* copied, since the frame does not own it */
        frame->linesize[0] = (int)image->stride;
        return true;
    }
    frame->quality = (draft_side ? DRAFT_QUANTISER : JPEG_QUANTISER) * FF_QP2LAMBDA;
    struct SwsContext *scaler = sws_getContext(
        image->width, image->height, format, frame->width, frame->height, frame->format,
        draft_side ? SWS_FAST_BILINEAR : SWS_BILINEAR, NULL, NULL, NULL);
    const bool filled =
        scaler && av_frame_get_buffer(frame, 0) >= 0 &&
        sws_scale(scaler, (const uint8_t *[4]){image->pixels}, (int[4]){(int)image->stride}, 0,
                  image->height, frame->data, frame->linesize) > 0;
    sws_freeContext(scaler);
    return filled;
}

static bool encode(AVCodecContext *encoder, const AVFrame *frame, AVPacket *packet)
{
    encoder->width = frame->width;
    encoder->height = frame->height;
    encoder->pix_fmt = frame->format;
    encoder->flags |= AV_CODEC_FLAG_QSCALE;
    encoder->time_base = (AVRational){1, 1};
    return avcodec_open2(encoder, NULL, NULL) >= 0 && avcodec_send_frame(encoder, frame) >= 0 &&
           avcodec_send_frame(encoder, NULL) >= 0 && avcodec_receive_packet(encoder, packet) >= 0;
}

/* `draft_side` is 0 but for a draft. */
static void put_encoded(ps_bytes *out, enum AVCodecID codec, enum AVPixelFormat format,
                        const ps_image *image, int draft_side)
{
    ps_av_silence();
    AVCodecContext *encoder = avcodec_alloc_context3(avcodec_find_encoder(codec));
    AVFrame *frame = av_frame_alloc();
    AVPacket *packet = av_packet_alloc();
    if (encoder && frame && packet && fill_frame(frame, codec, format, image, draft_side) &&
        encode(encoder, frame, packet))
        ps_bytes_append(out, packet->data, (size_t)packet->size);
    else
        out->failed = true;
    av_packet_free(&packet);
    av_frame_free(&frame);
    avcodec_free_context(&encoder);
}

void ps_put_jpeg(ps_bytes *out, const ps_image *rgb)
{
    put_encoded(out, AV_CODEC_ID_MJPEG, AV_PIX_FMT_RGB24, rgb, 0);
}

void ps_put_draft_jpeg(ps_bytes *out, const ps_image *rgb, int side)
{
    put_encoded(out, AV_CODEC_ID_MJPEG, AV_PIX_FMT_RGB24, rgb, side);
}

void ps_put_png(ps_bytes *out, const ps_image *rgb)
{
    put_encoded(out, AV_CODEC_ID_PNG, AV_PIX_FMT_RGB24, rgb, 0);
}

void ps_put_bmp(ps_bytes *out, const ps_image *image)
{
    put_encoded(out, AV_CODEC_ID_BMP, AV_PIX_FMT_GRAY8, image, 0);
}

void ps_put_base64(ps_bytes *out, const ps_bytes *file)
{
    const int size = AV_BASE64_SIZE((int)file->size); /* with the NUL, for which `out` has room */
    char *text = ps_bytes_extend(out, (size_t)size - 1);
    out->failed |=
        file->failed || !text || !av_base64_encode(text, size, file->data, (int)file->size);
}

static void put_url(ps_bytes *out, enum AVCodecID codec, enum AVPixelFormat format,
                    const char *type, const ps_image *image)
{
    ps_bytes file = {0};
    put_encoded(&file, codec, format, image, 0);
    ps_bytes_printf(out, "data:image/%s;base64,", type);
    ps_put_base64(out, &file);
    ps_bytes_free(&file);
}

void ps_put_png_url(ps_bytes *out, const ps_image *image)
{
    put_url(out, AV_CODEC_ID_PNG, AV_PIX_FMT_GRAY8, "png", image);
}

void ps_put_jpeg_url(ps_bytes *out, const ps_image *rgb)
{
    put_url(out, AV_CODEC_ID_MJPEG, AV_PIX_FMT_RGB24, "jpeg", rgb);
}
