#include "media/raw.h"

#include <libraw.h>

#include "core/image.h"
#include "media/ffmpeg.h"

enum { PATTERNED_PIXEL_GROUPING = 2 }; /* a way of demosaicing, faster than the default */

static int fail(const char *path, int code, ps_error *error)
{
    return PS_FAIL(error, "cannot read %s as a camera's raw file: %s", path,
                   code > 0 ? strerror(code) : libraw_strerror(code));
}

static int read_header(libraw_data_t *raw, const char *path, ps_error *error)
{
    if (!raw)
        return PS_NO_MEMORY(error);
    libraw_set_dataerror_handler(raw, NULL, NULL);
    const int code = libraw_open_file(raw, path);
    return code ? fail(path, code, error)
                : ps_check_pixels(path, raw->sizes.width, raw->sizes.height, error);
}

int ps_raw_check(const char *path, ps_error *error)
{
    libraw_data_t *raw = libraw_init(0);
    const int status = read_header(raw, path, error);
    libraw_close(raw);
    return status;
}

static bool copy_tags(const libraw_data_t *raw, AVDictionary **tags)
{
    return av_dict_set(tags, "Make", raw->idata.make, 0) >= 0 &&
           av_dict_set(tags, "Model", raw->idata.model, 0) >= 0 &&
           av_dict_set(tags, "BodySerialNumber", raw->shootinginfo.BodySerial, 0) >= 0 &&
           av_dict_set_int(tags, "FocalLengthIn35mmFilm", raw->lens.FocalLengthIn35mmFormat, 0) >=
               0;
}

static int develop(libraw_data_t *raw, const char *path, AVFrame *frame, ps_error *error)
{
    raw->params.user_flip = 0;
    raw->params.use_camera_wb = 1;
    raw->params.user_qual = PATTERNED_PIXEL_GROUPING;
    raw->params.output_bps = 16; /* lamps in the picture may leave the rest dim */
    int code;
    libraw_processed_image_t *image;
    if ((code = libraw_unpack(raw)) || (code = libraw_dcraw_process(raw)) ||
        !(image = libraw_dcraw_make_mem_image(raw, &code)))
        return fail(path, code, error);
    code = ps_av_frame_copy(frame, image->colors == 1 ? AV_PIX_FMT_GRAY16 : AV_PIX_FMT_RGB48,
                            image->width, image->height, image->data);
    libraw_dcraw_clear_mem(image);
    return code >= 0 && copy_tags(raw, &frame->metadata) ? PS_OK : PS_NO_MEMORY(error);
}

/* The type of the offset depends on LibRaw's version. */
#if LIBRAW_COMPILE_CHECK_VERSION_NOTLESS(0, 22)
static void note_damage(void *damaged, const char *path, const INT64 offset)
#else
static void note_damage(void *damaged, const char *path, const int offset)
#endif
{
    (void)path, (void)offset;
    *(bool *)damaged = true;
}

int ps_raw_decode(const char *path, AVFrame *frame, int *orientation, ps_error *error)
{
    static const int orientation_of_flip[8] = {1, 2, 4, 3, 5, 8, 6, 7};
    libraw_data_t *raw = libraw_init(0);
    bool damaged = false;
    int status = read_header(raw, path, error);
    if (!status) {
        libraw_set_dataerror_handler(raw, note_damage, &damaged);
        *orientation = orientation_of_flip[raw->sizes.flip & 7];
        status = develop(raw, path, frame, error);
    }
    libraw_close(raw);
    return status ? status : damaged;
}
