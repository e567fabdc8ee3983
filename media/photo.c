#include "media/photo.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libavutil/intreadwrite.h>
#include <pthread.h>
#include <unistd.h>
#include <vips/vips.h>

#include "media/ffmpeg.h"
#include "media/jpeg.h"
#include "media/raw.h"
#include "media/tiff.h"

#define LIBRARY "libvips.so.42"

#define FUNCTIONS(X)                                                                               \
    X(g_free)                                                                                      \
    X(g_log_set_handler)                                                                           \
    X(g_object_unref)                                                                              \
    X(vips_cache_set_max)                                                                          \
    X(vips_cast)                                                                                   \
    X(vips_colourspace)                                                                            \
    X(vips_error_buffer)                                                                           \
    X(vips_error_clear)                                                                            \
    X(vips_extract_band)                                                                           \
    X(vips_image_get_blob)                                                                         \
    X(vips_image_get_n_pages)                                                                      \
    X(vips_image_get_orientation)                                                                  \
    X(vips_image_get_string)                                                                       \
    X(vips_image_get_typeof)                                                                       \
    X(vips_image_hasalpha)                                                                         \
    X(vips_image_write_to_memory)                                                                  \
    X(vips_init)                                                                                   \
    X(vips_source_new_from_file)                                                                   \
    X(vips_source_new_from_memory)                                                                 \
    X(vips_jpegload_source)                                                                        \
    X(vips_pngload_source)                                                                         \
    X(vips_tiffload_source)                                                                        \
    X(vips_webpload_source)                                                                        \
    X(vips_heifload_source)

/* libvips brings a hundred libraries with it, so it is loaded at the first photograph. */
static struct {
#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(DECLARE)
    bool loaded;
} lib;

typedef enum { OTHER, JPEG, PNG, PNG_OF_VIDEO, TIFF, WEBP, HEIF, RAW } file_type;

struct ps_photo {
    const char *path;
    file_type type;
    ps_tiff tiff;
    ps_span page;     /* of a TIFF file, as a file of its own */
    VipsImage *image; /* after the steps so far; its pixels are read only when they are asked for */
};

/* An animated PNG is a video. A pixel shape with no unit is what FFmpeg writes for the frames of a
 * video, and it means the inverse of what the standard does. */
static file_type type_of_png(int file)
{
    file_type type = PNG;
    uint8_t chunk[17];
    for (off_t at = 8; pread(file, chunk, sizeof chunk, at) == sizeof chunk &&
                       memcmp(chunk + 4, "IDAT", 4) != 0 && chunk[4];
         at += 12 + (off_t)AV_RB32(chunk)) {
        if (!memcmp(chunk + 4, "acTL", 4) && AV_RB32(chunk + 8) > 1)
            return OTHER;
        if (!memcmp(chunk + 4, "pHYs", 4) && !chunk[16])
            type = PNG_OF_VIDEO;
    }
    return type;
}

static file_type type_of(const char *path)
{
    static const struct {
        int at, size;
        const char *bytes;
        file_type type;
    } signatures[] = {
        {0, 3, "\xff\xd8\xff", JPEG}, {0, 4, "\x89PNG", PNG},        {0, 4, "II*\0", TIFF},
        {0, 4, "MM\0*", TIFF},        {0, 4, "II+\0", TIFF},         {0, 4, "MM\0+", TIFF},
        {8, 4, "WEBP", WEBP},         {4, 7, "ftyphei", HEIF},       {4, 8, "ftypmif1", HEIF},
        {4, 8, "ftypavif", HEIF},     {4, 7, "\x10\0\0\0CR\2", RAW}, {4, 8, "ftypcrx ", RAW},
        {0, 4, "IIU\0", RAW},         {0, 4, "IIRO", RAW},           {0, 8, "FUJIFILM", RAW}};
    /* These start like a JPEG, but are a video. */
    const int file = av_match_ext(path, "mjpeg,mjpg") ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return OTHER;
    uint8_t start[12];
    file_type type = OTHER;
    const bool long_enough = read(file, start, sizeof start) == sizeof start;
    for (int i = 0; long_enough && i < PS_COUNT(signatures); i++)
        if (!memcmp(start + signatures[i].at, signatures[i].bytes, (size_t)signatures[i].size))
            type = signatures[i].type;
    type = type == PNG ? type_of_png(file) : type;
    close(file);
    return (type == OTHER || type == TIFF) && av_match_ext(path, PS_RAW_ENDINGS) ? RAW : type;
}

bool ps_is_photo(const char *path)
{
    return type_of(path) != OTHER;
}

bool ps_is_photo_series(const char *path)
{
    ps_tiff tiff = {0};
    const bool series = type_of(path) == TIFF && !ps_tiff_list(&tiff, path, &(ps_error){0}) &&
                        !tiff.raw && tiff.count > 1;
    free(tiff.frames);
    return series;
}

static void say_nothing(const char *domain, GLogLevelFlags level, const char *message,
                        void *context)
{
    (void)domain, (void)level, (void)message, (void)context;
}

static void load_library(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE);
    bool found = library;
#define FIND(name) found = found && (lib.name = (__typeof__(name) *)dlsym(library, #name));
    FUNCTIONS(FIND)
    if (!found)
        return;
    lib.g_log_set_handler("VIPS", G_LOG_LEVEL_MASK, say_nothing, NULL);
    if ((lib.loaded = !lib.vips_init("patchstream")))
        lib.vips_cache_set_max(0);
}

static int fail(const ps_photo *photo, ps_error *error)
{
    const char *cause = lib.vips_error_buffer();
    ps_error_set(error, "cannot read %s: %.*s", photo->path, (int)strcspn(cause, "\n"), cause);
    lib.vips_error_clear();
    return PS_FAILED;
}

static void replace_image(ps_photo *photo, VipsImage *next)
{
    if (photo->image)
        lib.g_object_unref(photo->image);
    photo->image = next;
}

/* The loader is named, since libvips's own choice includes renderers of documents. It reads from a
 * source, since in a file's name it would take brackets for options. */
static int read_header(ps_photo *photo, int index, VipsFailOn strictness, ps_error *error)
{
    __typeof__(lib.vips_jpegload_source) const loaders[] = {
        [JPEG] = lib.vips_jpegload_source,        [PNG] = lib.vips_pngload_source,
        [PNG_OF_VIDEO] = lib.vips_pngload_source, [TIFF] = lib.vips_tiffload_source,
        [WEBP] = lib.vips_webpload_source,        [HEIF] = lib.vips_heifload_source};
    replace_image(photo, NULL);
    ps_tiff_unmap(&photo->page);
    if (photo->type == TIFF)
        PS_TRY(ps_tiff_map_frame(&photo->tiff, photo->path, index, &photo->page, error));
    lib.vips_error_clear();
    VipsSource *source = photo->type == TIFF
                             ? lib.vips_source_new_from_memory(photo->page.data, photo->page.size)
                             : lib.vips_source_new_from_file(photo->path);
    if (!source)
        return fail(photo, error);
    const int failed = loaders[photo->type](source, &photo->image, "access", VIPS_ACCESS_SEQUENTIAL,
                                            "fail_on", strictness, NULL);
    lib.g_object_unref(source);
    return failed ? fail(photo, error)
                  : ps_check_pixels(photo->path, photo->image->Xsize, photo->image->Ysize, error);
}

static int count_pages(ps_photo *photo, ps_photo_pages *pages, ps_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const ps_tiff *tiff = &photo->tiff;
    *pages = (ps_photo_pages){.frames = 1};
    if (photo->type == TIFF)
        PS_TRY(ps_tiff_list(&photo->tiff, photo->path, error));
    if (tiff->raw || photo->type == RAW) {
        photo->type = RAW;
        return ps_raw_check(photo->path, error);
    }
    if (photo->type == OTHER || (photo->type == TIFF && !tiff->count))
        return PS_FAIL(error, "%s holds no picture", photo->path);
    if (pthread_once(&once, load_library) || !lib.loaded)
        return PS_FAIL(error, "%s needs " LIBRARY ", which cannot be loaded", photo->path);
    PS_TRY(read_header(photo, 0, VIPS_FAIL_ON_NONE, error));
    if (photo->type == TIFF)
        *pages = (ps_photo_pages){tiff->count, tiff->left_out, tiff->missing};
    else
        pages->left_out = lib.vips_image_get_n_pages(photo->image) - 1;
    return PS_OK;
}

int ps_photo_open(ps_photo **out, const char *path, ps_photo_pages *pages, ps_error *error)
{
    ps_photo *photo = ps_alloc(1, sizeof *photo);
    if (!photo)
        return PS_NO_MEMORY(error);
    *photo = (ps_photo){.path = path, type_of(path), {.no_data = NAN}};
    PS_RETURN_NEW(out, photo, ps_photo_close, count_pages(photo, pages, error));
}

void ps_photo_close(ps_photo *photo)
{
    if (!photo)
        return;
    replace_image(photo, NULL);
    ps_tiff_unmap(&photo->page);
    free(photo->tiff.frames);
    free(photo);
}

/* Makes it grey or RGB, with or without alpha, in bytes, words or floats. Words with gaps
 * become floats, which can mark them. */
static bool simplify(ps_photo *photo)
{
    VipsImage *next;
    if (photo->image->Coding != VIPS_CODING_NONE ||
        photo->image->Type == VIPS_INTERPRETATION_CMYK ||
        photo->image->Type == VIPS_INTERPRETATION_LAB ||
        photo->image->Type == VIPS_INTERPRETATION_LABS) {
        if (lib.vips_colourspace(photo->image, &next, VIPS_INTERPRETATION_sRGB, NULL))
            return false;
        replace_image(photo, next);
    }
    const bool whole = photo->image->BandFmt == VIPS_FORMAT_UCHAR ||
                       (photo->image->BandFmt == VIPS_FORMAT_USHORT && isnan(photo->tiff.no_data));
    const int bands = photo->image->Bands;
    if (bands > 4 || (bands % 2 == 0 && !(whole && lib.vips_image_hasalpha(photo->image)))) {
        if (lib.vips_extract_band(photo->image, &next, 0, "n", bands < 3 ? 1 : 3, NULL))
            return false;
        replace_image(photo, next);
    }
    if (whole)
        return true;
    if (lib.vips_cast(photo->image, &next, VIPS_FORMAT_FLOAT, NULL))
        return false;
    replace_image(photo, next);
    return true;
}

/* FFmpeg keeps floats in planes, with green first. */
static int copy_floats(const VipsImage *image, const float *samples, float no_data, AVFrame *frame)
{
    const int bands = image->Bands;
    const int code = ps_av_frame_copy(frame, bands == 1 ? AV_PIX_FMT_GRAYF32 : AV_PIX_FMT_GBRPF32,
                                      image->Xsize, image->Ysize, NULL);
    for (int plane = 0; code >= 0 && plane < bands; plane++) {
        const float *from = samples + (plane + 1) % bands;
        for (int y = 0; y < frame->height; y++) {
            float *row = (void *)(frame->data[plane] + (ptrdiff_t)y * frame->linesize[plane]);
            for (int x = 0; x < frame->width; x++, from += bands)
                row[x] = *from == no_data ? NAN : *from;
        }
    }
    return code;
}

static int read_pixels(ps_photo *photo, int index, VipsFailOn strictness, AVFrame *frame,
                       ps_error *error)
{
    static const enum AVPixelFormat formats[2][4] = {
        {AV_PIX_FMT_GRAY8, AV_PIX_FMT_YA8, AV_PIX_FMT_RGB24, AV_PIX_FMT_RGBA},
        {AV_PIX_FMT_GRAY16, AV_PIX_FMT_YA16, AV_PIX_FMT_RGB48, AV_PIX_FMT_RGBA64}};
    PS_TRY(read_header(photo, index, strictness, error));
    size_t size;
    void *pixels = simplify(photo) ? lib.vips_image_write_to_memory(photo->image, &size) : NULL;
    if (!pixels)
        return fail(photo, error);
    const VipsImage *image = photo->image;
    const int code =
        image->BandFmt == VIPS_FORMAT_FLOAT
            ? copy_floats(image, pixels, (float)photo->tiff.no_data, frame)
            : ps_av_frame_copy(frame,
                               formats[image->BandFmt != VIPS_FORMAT_UCHAR][image->Bands - 1],
                               image->Xsize, image->Ysize, pixels);
    lib.g_free(pixels);
    return code < 0 ? ps_av_fail(error, "read", photo->path, code) : PS_OK;
}

static int set_orientation(AVFrame *frame, int orientation, ps_error *error)
{
    /* For each of EXIF's orientations, the m0, m1, m3 and m4 of its display matrix. */
    static const int turns[8][4] = {{1, 0, 0, 1}, {-1, 0, 0, 1}, {-1, 0, 0, -1}, {1, 0, 0, -1},
                                    {0, 1, 1, 0}, {0, 1, -1, 0}, {0, -1, -1, 0}, {0, -1, 1, 0}};
    const int *m = turns[ps_clamp(orientation, 1, 8) - 1], one = 1 << 16;
    const int32_t matrix[9] = {m[0] * one, m[1] * one, 0, m[2] * one, m[3] * one, [8] = 1 << 30};
    AVFrameSideData *display =
        av_frame_new_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX, sizeof matrix);
    if (!display)
        return PS_NO_MEMORY(error);
    memcpy(display->data, matrix, sizeof matrix);
    return PS_OK;
}

static int copy_tags(const ps_photo *photo, AVFrame *frame, ps_error *error)
{
    static const char *const names[] = {"exif-ifd0-Make",
                                        "exif-ifd0-Model",
                                        "exif-ifd2-BodySerialNumber",
                                        "exif-ifd2-FocalLength",
                                        "exif-ifd2-FocalLengthIn35mmFilm",
                                        "exif-ifd2-FocalPlaneXResolution",
                                        "exif-ifd2-FocalPlaneResolutionUnit",
                                        "exif-ifd2-PixelXDimension",
                                        "exif-ifd2-PixelYDimension"};
    VipsImage *image = photo->image;
    const char *value;
    for (int i = 0; i < PS_COUNT(names); i++)
        if (lib.vips_image_get_typeof(image, names[i]) &&
            !lib.vips_image_get_string(image, names[i], &value) &&
            av_dict_set(&frame->metadata, strrchr(names[i], '-') + 1, value, 0) < 0)
            return PS_NO_MEMORY(error);
    const void *exif;
    size_t size;
    if (lib.vips_image_get_typeof(image, VIPS_META_EXIF_NAME) &&
        !lib.vips_image_get_blob(image, VIPS_META_EXIF_NAME, &exif, &size)) {
        av_buffer_unref(&frame->opaque_ref);
        if (!(frame->opaque_ref = av_buffer_alloc(size)))
            return PS_NO_MEMORY(error);
        memcpy(frame->opaque_ref->data, exif, size);
    }
    if (image->Xres > 0 && image->Yres > 0)
        frame->sample_aspect_ratio = av_d2q(photo->type == PNG_OF_VIDEO ? image->Xres / image->Yres
                                                                        : image->Yres / image->Xres,
                                            1 << 16);
    return set_orientation(frame, lib.vips_image_get_orientation(image), error);
}

int ps_photo_decode(ps_photo *photo, int index, AVFrame *frame, ps_error *error)
{
    if (photo->type == RAW) {
        int orientation;
        const int damaged = ps_raw_decode(photo->path, frame, &orientation, error);
        PS_TRY(damaged);
        PS_TRY(set_orientation(frame, orientation, error));
        return damaged;
    }
    const bool jpeg = photo->type == JPEG; /* libjpeg only warns of damage */
    const bool doubtful =
        read_pixels(photo, index, jpeg ? VIPS_FAIL_ON_WARNING : VIPS_FAIL_ON_ERROR, frame, error);
    if (doubtful)
        PS_TRY(read_pixels(photo, index, VIPS_FAIL_ON_NONE, frame, error));
    PS_TRY(copy_tags(photo, frame, error));
    return doubtful && !(jpeg && ps_jpeg_is_sound(photo->path));
}
