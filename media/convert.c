#include "media/convert.h"

#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

#include "core/luma.h"

enum { PROBES_A_SIDE = 96 };

#define SQUARE_ENOUGH 0.01
#define NO_DATA 1e30f /* maps mark their gaps with such values */

void ps_converter_free(ps_converter *converter)
{
    sws_freeContext(converter->stretcher);
    sws_freeContext(converter->scaler);
    free(converter->converted);
    free(converter->reshaped[0]);
    free(converter->reshaped[1]);
    free(converter->alpha);
    free(converter->samples);
    free(converter->probes);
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

static bool has_byte_rgb(const AVPixFmtDescriptor *format)
{
    return format->flags & AV_PIX_FMT_FLAG_PAL ||
           (format->flags & AV_PIX_FMT_FLAG_RGB && !(format->flags & AV_PIX_FMT_FLAG_PLANAR) &&
            format->comp[0].depth == 8);
}

/* swscale goes through limited range, which would change a grey. */
static void weigh_rgb(const AVFrame *frame, const AVPixFmtDescriptor *format, uint8_t *pixels,
                      ptrdiff_t stride)
{
    const bool indexed = format->flags & AV_PIX_FMT_FLAG_PAL;
    const AVComponentDescriptor *red = format->comp, *green = red + 1;
    uint8_t greys[256];
    if (indexed)
        ps_luma_row(greys, frame->data[1] + 2, 256, 4, -1);
    for (int y = 0; y < frame->height; y++, pixels += stride) {
        const uint8_t *from = frame->data[0] + (ptrdiff_t)y * frame->linesize[0];
        if (indexed)
            for (int x = 0; x < frame->width; x++)
                pixels[x] = greys[from[x]];
        else
            ps_luma_row(pixels, from + red->offset, frame->width, red->step,
                        green->offset - red->offset);
    }
}

/* Grey or RGB in more than 8 bits. Deep YUV is ordinary video, which uses its range. */
static bool has_deep_samples(const AVPixFmtDescriptor *format)
{
    const int depth = format->comp[0].depth;
    return (format->flags & AV_PIX_FMT_FLAG_FLOAT ? depth == 32 : depth > 8 && depth <= 16) &&
           !(format->flags & AV_PIX_FMT_FLAG_BAYER) &&
           (format->flags & AV_PIX_FMT_FLAG_RGB || format->nb_components < 3);
}

/* Gives a row's red, green, blue and grey, which are one array if it has no colour. */
static void read_samples(const ps_converter *converter, const AVFrame *frame,
                         const AVPixFmtDescriptor *format, int y, float *rows[4])
{
    const bool colour = format->nb_components >= 3, floats = format->flags & AV_PIX_FMT_FLAG_FLOAT;
    for (int c = 0; c < 4; c++)
        rows[c] = converter->samples + (colour ? (ptrdiff_t)c * frame->width : 0);
    for (int c = 0; c < (colour ? 3 : 1); c++) {
        av_read_image_line2(rows[c], (const uint8_t **)frame->data, frame->linesize, format, 0, y,
                            c, frame->width, 0, sizeof(float));
        for (int x = 0; x < frame->width; x++) {
            int32_t whole;
            memcpy(&whole, rows[c] + x, sizeof whole);
            rows[c][x] = !floats ? (float)whole : fabsf(rows[c][x]) < NO_DATA ? rows[c][x] : NAN;
        }
    }
    for (int x = 0; colour && x < frame->width; x++)
        rows[3][x] =
            (float)(((double)rows[0][x] * PS_LUMA_RED + (double)rows[1][x] * PS_LUMA_GREEN +
                     (double)rows[2][x] * PS_LUMA_BLUE) /
                    PS_LUMA_ONE);
}

/* Each row of probes starts at another column, so that a bad column counts for no more than it is.
 */
static int take_probes(const ps_converter *converter, const AVFrame *frame,
                       const AVPixFmtDescriptor *format)
{
    const int across = (frame->width - 1) / PROBES_A_SIDE + 1,
              down = (frame->height - 1) / PROBES_A_SIDE + 1, last = frame->width - 1;
    int count = 0;
    for (int y = down / 2; y < frame->height; y += down) {
        float *rows[4];
        read_samples(converter, frame, format, y, rows);
        const float *grey = rows[3];
        for (int x = y / down % across; x <= last; x += across) {
            const ps_probe p = {
                grey[x],
                {grey[PS_MAX(x - PS_PROBE_NEAR, 0)], grey[PS_MIN(x + PS_PROBE_NEAR, last)]},
                {grey[PS_MAX(x - PS_PROBE_FAR, 0)], grey[PS_MIN(x + PS_PROBE_FAR, last)]}};
            if (!isnan(p.centre + p.near[0] + p.near[1] + p.far[0] + p.far[1]))
                converter->probes[count++] = p;
        }
    }
    return count;
}

/* Where there is no data, the background shows. */
static int spread_levels(ps_converter *converter, const AVFrame *frame,
                         const AVPixFmtDescriptor *format, ps_levels *levels, uint8_t background,
                         int stride, ps_error *error)
{
    if (!ps_grow(&converter->samples, &converter->samples_capacity, 4 * (size_t)frame->width,
                 sizeof(float)) ||
        (!converter->probes &&
         !(converter->probes = ps_alloc((size_t)PROBES_A_SIDE * PROBES_A_SIDE, sizeof(ps_probe)))))
        return PS_NO_MEMORY(error);
    ps_levels_update(levels, converter->probes, take_probes(converter, frame, format),
                     format->flags & AV_PIX_FMT_FLAG_FLOAT ? 0 : 1 << format->comp[0].depth);
    const ps_levels window = *levels;
    const int channels = converter->channels, width = frame->width;
    for (int y = 0; y < frame->height; y++) {
        float *rows[4];
        read_samples(converter, frame, format, y, rows);
        for (int c = 0; c < channels; c++) {
            const float *from = rows[channels == 3 ? c : 3];
            uint8_t *restrict to = converter->converted + (ptrdiff_t)y * stride + c;
            for (int x = 0; x < width; x++)
                to[x * channels] = isnan(from[x]) ? background : ps_level_of(window, from[x]);
        }
    }
    return PS_OK;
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

/* A picture that is transparent all over has only left its alpha unset. */
static int show_background(ps_converter *converter, const AVFrame *frame,
                           const AVPixFmtDescriptor *format, int background, int stride,
                           ps_error *error)
{
    const bool indexed = format->flags & AV_PIX_FMT_FLAG_PAL;
    const int component = indexed ? 3 : format->nb_components - 1, channels = converter->channels;
    const int opaque = indexed ? 255 : (1 << PS_MIN(format->comp[component].depth, 16)) - 1;
    if (format->flags & AV_PIX_FMT_FLAG_FLOAT)
        return PS_OK;
    PS_GROW(converter->alpha, converter->alpha_capacity, (size_t)frame->width * frame->height,
            error);
    int any = 0, all = opaque;
    uint16_t *alpha = converter->alpha;
    for (int y = 0; y < frame->height; y++, alpha += frame->width) {
        const uint8_t *indices = frame->data[0] + (ptrdiff_t)y * frame->linesize[0];
        if (!indexed)
            av_read_image_line(alpha, (const uint8_t **)frame->data, frame->linesize, format, 0, y,
                               component, frame->width, 0);
        for (int x = 0; x < frame->width; x++) {
            alpha[x] = indexed ? frame->data[1][4 * indices[x] + 3] : alpha[x];
            any |= alpha[x];
            all &= alpha[x];
        }
    }
    for (int y = 0; any && all != opaque && y < frame->height; y++) {
        uint8_t *row = converter->converted + (ptrdiff_t)y * stride;
        alpha = converter->alpha + (ptrdiff_t)y * frame->width;
        for (int x = 0; x < frame->width * channels; x++)
            row[x] = (uint8_t)(background + (row[x] - background) * alpha[x / channels] / opaque);
    }
    return PS_OK;
}

/* The other field is of a later moment, and would comb every moving edge. */
static void keep_first_field(const AVFrame *frame, uint8_t *pixels, ptrdiff_t stride)
{
#ifdef AV_FRAME_FLAG_INTERLACED
    const bool interlaced = frame->flags & AV_FRAME_FLAG_INTERLACED,
               top_first = frame->flags & AV_FRAME_FLAG_TOP_FIELD_FIRST;
#else
    const bool interlaced = frame->interlaced_frame, top_first = frame->top_field_first;
#endif
    for (int y = top_first; interlaced && frame->height > 1 && y < frame->height; y += 2) {
        uint8_t *restrict row = pixels + y * stride;
        const uint8_t *above = y ? row - stride : row + stride,
                      *below = y + 1 < frame->height ? row + stride : above;
        for (ptrdiff_t x = 0; x < stride; x++)
            row[x] = (uint8_t)((above[x] + below[x] + 1) >> 1);
    }
}

/* The shorter side of a pixel is kept, so that no detail is lost. */
static int make_pixels_square(ps_converter *converter, AVRational shape, ps_image *image,
                              ps_error *error)
{
    const double ratio = shape.num > 0 && shape.den > 0 ? av_q2d(shape) : 1;
    const double wide = rint(image->width * fmax(ratio, 1)),
                 tall = rint(image->height / fmin(ratio, 1));
    if (wide * tall > PS_MAX_PIXELS)
        return PS_FAIL(error, "a picture of %.0fx%.0f is over the limit of %d pixels", wide, tall,
                       PS_MAX_PIXELS);
    /* Scalers leave such ratios behind when they round a size. */
    if (fabs(ratio - 1) < SQUARE_ENOUGH)
        return PS_OK;
    const int width = (int)wide, height = (int)tall,
              stride = ps_round_up(width + 16, 32) * converter->channels;
    const enum AVPixelFormat format =
        converter->channels == 1 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_RGB24;
    if (!ps_grow(&converter->reshaped[0], &converter->reshaped_capacity[0],
                 (size_t)stride * (height + 1), 1) ||
        !(converter->stretcher =
              sws_getCachedContext(converter->stretcher, image->width, image->height, format, width,
                                   height, format, SWS_BICUBIC, NULL, NULL, NULL)) ||
        sws_scale(converter->stretcher, (const uint8_t *[4]){image->pixels},
                  (int[4]){(int)image->stride}, 0, image->height,
                  (uint8_t *[4]){converter->reshaped[0]}, (int[4]){stride}) <= 0)
        return PS_FAIL(error, "its pixels cannot be made square");
    *image = (ps_image){converter->reshaped[0], width, height, stride};
    return PS_OK;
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
    if (!ps_grow(&converter->reshaped[1], &converter->reshaped_capacity[1], (size_t)width * height,
                 (size_t)pixel))
        return PS_NO_MEMORY(error);
    uint8_t *to = converter->reshaped[1];
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int c = 0; c < pixel; c++)
                *to++ = corner[y * down + x * across + c];
    *image = (ps_image){converter->reshaped[1], width, height, width * pixel};
    return PS_OK;
}

int ps_convert(ps_converter *converter, const AVFrame *frame, const ps_presentation *shown,
               ps_levels *levels, ps_image *image, ps_error *error)
{
    const AVPixFmtDescriptor *format = av_pix_fmt_desc_get(frame->format);
    if (!format)
        return PS_FAIL(error, "the pixel format is unknown");
    /* swscale writes whole vectors. */
    const int stride = ps_round_up(frame->width + 16, 32) * converter->channels;
    if (!ps_grow(&converter->converted, &converter->converted_capacity,
                 (size_t)stride * (frame->height + 1), 1))
        return PS_NO_MEMORY(error);
    if (has_deep_samples(format))
        PS_TRY(spread_levels(converter, frame, format, levels, shown->background, stride, error));
    else if (converter->channels == 1 && has_byte_luma(format))
        copy_luma(frame, is_full_range(frame, format), converter->converted, stride);
    else if (converter->channels == 1 && has_byte_rgb(format))
        weigh_rgb(frame, format, converter->converted, stride);
    else
        PS_TRY(scale(converter, frame, is_full_range(frame, format), stride, error));
    *image = (ps_image){converter->converted, frame->width, frame->height, stride};
    if (format->flags & AV_PIX_FMT_FLAG_ALPHA)
        PS_TRY(show_background(converter, frame, format, shown->background, stride, error));
    if (shown->deinterlace)
        keep_first_field(frame, converter->converted, stride);
    PS_TRY(make_pixels_square(converter, shown->pixel_shape, image, error));
    return shown->display ? turn_upright(converter, shown->display, image, error) : PS_OK;
}
