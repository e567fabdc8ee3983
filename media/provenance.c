/* FFmpeg's decoders and media/photo.c leave EXIF tags on the frame, as text. */
#include "media/provenance.h"

#include <libavutil/frame.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "core/basics.h"

enum { INCHES = 2, CENTIMETRES = 3, MILLIMETRES = 4 };

#define FILM_DIAGONAL 43.267 /* millimetres, of a frame of 36 x 24 */
#define MIN_FOCAL_LENGTH 0.1 /* in diagonals; beyond these a tag is taken to be wrong */
#define MAX_FOCAL_LENGTH 100

/* Newer versions put the name of a tag's directory before its own. */
static const char *text_of(const AVFrame *frame, const char *name)
{
    for (const AVDictionaryEntry *tag = NULL;
         (tag = av_dict_get(frame->metadata, "", tag, AV_DICT_IGNORE_SUFFIX));) {
        const char *slash = strrchr(tag->key, '/');
        if (!strcmp(slash ? slash + 1 : tag->key, name))
            return tag->value;
    }
    return "";
}

/* A fraction is written as 49:2 or 49/2. */
static double number_of(const AVFrame *frame, const char *name)
{
    char *end;
    const double value = strtod(text_of(frame, name), &end);
    return *end == ':' || *end == '/' ? value / strtod(end + 1, NULL) : value;
}

static double by_sensor(const AVFrame *frame)
{
    const double unit = number_of(frame, "FocalPlaneResolutionUnit"),
                 millimetres = unit == CENTIMETRES           ? 10
                               : unit == MILLIMETRES         ? 1
                               : unit == INCHES || unit == 0 ? 25.4
                                                             : INFINITY;
    /* The resolution is of the picture as it was taken, and it may have been reduced since. */
    const double taken =
        fmax(number_of(frame, "PixelXDimension"), number_of(frame, "PixelYDimension"));
    return number_of(frame, "FocalLength") * number_of(frame, "FocalPlaneXResolution") /
           millimetres * (taken > 0 ? PS_MAX(frame->width, frame->height) / taken : 1);
}

ps_provenance ps_provenance_of(const AVFrame *frame, const int32_t *display)
{
    static const char *const names[] = {"Make", "Model", "BodySerialNumber", "0xA431",
                                        "FocalLength"};
    ps_provenance found = {0};
    for (int i = 0; i < PS_COUNT(names); i++) {
        const char *text = text_of(frame, names[i]);
        found.device = (uint32_t)crc32_z(found.device, (const void *)text, strlen(text));
    }
    const double diagonal = hypot(frame->width, frame->height),
                 lengths[] = {number_of(frame, "FocalLengthIn35mmFilm") / FILM_DIAGONAL * diagonal,
                              by_sensor(frame)};
    for (int i = 0; i < PS_COUNT(lengths) && found.focal_length == 0; i++)
        if (lengths[i] > MIN_FOCAL_LENGTH * diagonal && lengths[i] < MAX_FOCAL_LENGTH * diagonal)
            found.focal_length = lengths[i];
    /* The matrix shows the direction +x along (m0, m1). */
    if (display && llabs(display[1]) > llabs(display[0]))
        found.turns = display[1] > 0 ? 1 : 3;
    else if (display && display[0] < 0)
        found.turns = 2;
    return found;
}
