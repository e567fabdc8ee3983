#include "media/still.h"

#include <libavcodec/avcodec.h>
#include <libavutil/base64.h>

static bool encode(AVCodecContext *encoder, AVFrame *frame, const ps_image *image, AVPacket *packet)
{
    frame->width = encoder->width = image->width;
    frame->height = encoder->height = image->height;
    frame->format = encoder->pix_fmt = AV_PIX_FMT_GRAY8;
    frame->data[0] = (uint8_t *)image->pixels; /* copied, since the frame does not own it */
    frame->linesize[0] = (int)image->stride;
    encoder->time_base = (AVRational){1, 1};
    return avcodec_open2(encoder, NULL, NULL) >= 0 && avcodec_send_frame(encoder, frame) >= 0 &&
           avcodec_send_frame(encoder, NULL) >= 0 && avcodec_receive_packet(encoder, packet) >= 0;
}

static void put_encoded(ps_bytes *out, enum AVCodecID codec, const ps_image *image)
{
    AVCodecContext *encoder = avcodec_alloc_context3(avcodec_find_encoder(codec));
    AVFrame *frame = av_frame_alloc();
    AVPacket *packet = av_packet_alloc();
    if (encoder && frame && packet && encode(encoder, frame, image, packet))
        ps_bytes_append(out, packet->data, (size_t)packet->size);
    else
        out->failed = true;
    av_packet_free(&packet);
    av_frame_free(&frame);
    avcodec_free_context(&encoder);
}

void ps_put_bmp(ps_bytes *out, const ps_image *image)
{
    put_encoded(out, AV_CODEC_ID_BMP, image);
}

void ps_put_png_url(ps_bytes *out, const ps_image *image)
{
    ps_bytes file = {0};
    put_encoded(&file, AV_CODEC_ID_PNG, image);
    ps_bytes_puts(out, "data:image/png;base64,");
    const int size = AV_BASE64_SIZE((int)file.size); /* with the NUL, for which `out` has room */
    char *text = ps_bytes_extend(out, (size_t)size - 1);
    out->failed |= file.failed || !text || !av_base64_encode(text, size, file.data, (int)file.size);
    ps_bytes_free(&file);
}
