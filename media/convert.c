#include "media/convert.h"

#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

void ps_converter_free(ps_converter *converter)
{
    sws_freeContext(converter->scaler);
    free(converter->converted);
    free(converter->turned);
}

/* An untagged video is limited range; RGB, grey and JPEG's formats are full. */
static bool is_full_range(const AVFrame *frame, const AVPixFmtDescriptor *format)
{
    return frame->color_range == AVCOL_RANGE_JPEG || format->nb_components < 3 ||
           format->flags & AV_PIX_FMT_FLAG_RGB || !strncmp(format->name, "yuvj", 4);
}

static bool has_byte_luma(const AVPixFmtDescriptor *format)
{
    return !(format->flags &
             (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM)) &&
           format->comp[0].depth == 8 && format->comp[0].step == 1;
}

/* Several times as fast as swscale, for what nearly every video is. */
static void copy_luma(const AVFrame *frame, bool full_range, uint8_t *pixels, ptrdiff_t stride)
{
    const int width = frame->width;
    for (int y = 0; y < frame->height; y++) {
        const uint8_t *from = frame->data[0] + (ptrdiff_t)y * frame->linesize[0];
        uint8_t *restrict to = pixels + y * stride;
        if (full_range)
            memcpy(to, from, (size_t)width);
        else
            for (int x = 0; x < width; x++) {
                const uint8_t level = (uint8_t)(PS_MIN(PS_MAX(from[x], 16), 235) - 16);
                to[x] = (uint8_t)((uint16_t)(level * 298 + 128) >> 8); /* 255 / 219 */
            }
    }
}

/* BT.601's weights, which add up to one, so that a grey stays exactly what it is. swscale goes
 * through limited range, and does not. */
static uint8_t luma_of(unsigned red, unsigned green, unsigned blue)
{
    return (uint8_t)((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16);
}

static bool has_byte_rgb(const AVPixFmtDescriptor *format)
{
    return format->flags & AV_PIX_FMT_FLAG_PAL ||
           (format->flags & AV_PIX_FMT_FLAG_RGB && !(format->flags & AV_PIX_FMT_FLAG_PLANAR) &&
            format->comp[0].depth == 8);
}

static void weigh_rgb(const AVFrame *frame, const AVPixFmtDescriptor *format, uint8_t *pixels,
                      ptrdiff_t stride)
{
    const bool indexed = format->flags & AV_PIX_FMT_FLAG_PAL;
    uint8_t greys[256];
    for (int i = 0; indexed && i < 256; i++)
        greys[i] =
            luma_of(frame->data[1][4 * i + 2], frame->data[1][4 * i + 1], frame->data[1][4 * i]);
    const int width = frame->width, step = format->comp[0].step;
    const int red = format->comp[0].offset, green = format->comp[1].offset,
              blue = format->comp[2].offset;
    for (int y = 0; y < frame->height; y++, pixels += stride) {
        const uint8_t *from = frame->data[0] + (ptrdiff_t)y * frame->linesize[0];
        for (int x = 0; x < width; x++, from += step)
            pixels[x] = indexed ? greys[*from] : luma_of(from[red], from[green], from[blue]);
    }
}

/* swscale does not look at a frame's own tags, and above 8 bits it ignores a range that is set
 * after it has been initialised. */
static struct SwsContext *make_scaler(const AVFrame *frame, bool full_range, int channels)
{
    const struct {
        const char *name;
        int value;
    } options[] = {{"srcw", frame->width},
                   {"srch", frame->height},
                   {"src_format", frame->format},
                   {"src_range", full_range},
                   {"dstw", frame->width},
                   {"dsth", frame->height},
                   {"dst_format", channels == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24},
                   {"sws_flags", SWS_BILINEAR}};
    struct SwsContext *scaler = sws_alloc_context();
    int code = scaler ? 0 : -1;
    for (int i = 0; i < PS_COUNT(options) && code >= 0; i++)
        code = av_opt_set_int(scaler, options[i].name, options[i].value, 0);
    if (code < 0 || sws_init_context(scaler, NULL, NULL) < 0) {
        sws_freeContext(scaler);
        return NULL;
    }
    if (channels == 3)
        sws_setColorspaceDetails(scaler, sws_getCoefficients(frame->colorspace), full_range,
                                 sws_getCoefficients(SWS_CS_DEFAULT), 1, 0, 1 << 16, 1 << 16);
    return scaler;
}

static int scale(ps_converter *converter, const AVFrame *frame, bool full_range, int stride,
                 ps_error *error)
{
    const int form[] = {frame->width, frame->height, frame->format, full_range, frame->colorspace};
    if (memcmp(form, converter->scaler_made_for, sizeof form) != 0) {
        sws_freeContext(converter->scaler);
        converter->scaler = make_scaler(frame, full_range, converter->channels);
        memcpy(converter->scaler_made_for, form, sizeof form);
    }
    if (converter->scaler &&
        sws_scale(converter->scaler, (const uint8_t *const *)frame->data, frame->linesize, 0,
                  frame->height, (uint8_t *[4]){converter->converted}, (int[4]){stride}) > 0)
        return PS_OK;
    return PS_FAIL(error, "pixel format %s cannot be converted",
                   av_get_pix_fmt_name(frame->format));
}

/* A display matrix m shows (x, y) at (m0 x + m3 y, m1 x + m4 y). It is taken to the nearest of
 * the square's eight symmetries. */
static int turn_upright(ps_converter *converter, const int32_t *m, ps_image *image, ps_error *error)
{
    const bool transposed = llabs(m[1]) > llabs(m[0]);
    const bool x_reversed = m[transposed ? 1 : 0] < 0, y_reversed = m[transposed ? 3 : 4] < 0;
    if (!transposed && !x_reversed && !y_reversed)
        return PS_OK;
    const ptrdiff_t pixel = converter->channels;
    const uint8_t *corner = image->pixels + (x_reversed ? (image->width - 1) * pixel : 0) +
                            (y_reversed ? (image->height - 1) * image->stride : 0);
    const ptrdiff_t along_x = x_reversed ? -pixel : pixel,
                    along_y = y_reversed ? -image->stride : image->stride;
    const ptrdiff_t across = transposed ? along_y : along_x, down = transposed ? along_x : along_y;
    const int width = transposed ? image->height : image->width,
              height = transposed ? image->width : image->height;
    if (!ps_grow(&converter->turned, &converter->turned_capacity, (size_t)width * height,
                 (size_t)pixel))
        return PS_NO_MEMORY(error);
    uint8_t *to = converter->turned;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int c = 0; c < pixel; c++)
                *to++ = corner[y * down + x * across + c];
    *image = (ps_image){converter->turned, width, height, width * pixel};
    return PS_OK;
}

int ps_convert(ps_converter *converter, const AVFrame *frame, const int32_t *display,
               ps_image *image, ps_error *error)
{
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);
    if (!format)
        return PS_FAIL(error, "the pixel format is unknown");
    /* swscale writes whole vectors. */
    const int stride = ps_round_up(frame->width + 16, 32) * converter->channels;
    if (!ps_grow(&converter->converted, &converter->converted_capacity,
                 (size_t)stride * (frame->height + 1), 1))
        return PS_NO_MEMORY(error);
    if (converter->channels == 1 && has_byte_luma(format))
        copy_luma(frame, is_full_range(frame, format), converter->converted, stride);
    else if (converter->channels == 1 && has_byte_rgb(format))
        weigh_rgb(frame, format, converter->converted, stride);
    else
        PS_TRY(scale(converter, frame, is_full_range(frame, format), stride, error));
    *image = (ps_image){converter->converted, frame->width, frame->height, stride};
    return display ? turn_upright(converter, display, image, error) : PS_OK;
}
