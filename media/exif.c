#include "media/exif.h"

#include <libexif/exif-data.h>
#include <math.h>
#include <string.h>

enum { MAX_SEGMENT = 0xffff, MAX_BYTES = 1 << 24 };

/* Returns NULL for none. Formats other than JPEG may leave off the heading. */
static ExifData *parse(ps_span exif)
{
    static const char heading[] = "Exif\0";
    if (exif.size < sizeof heading || exif.size > MAX_BYTES)
        return NULL;
    PS_SCOPED(ps_bytes) bytes = {0};
    if (memcmp(exif.data, heading, sizeof heading) != 0)
        ps_bytes_append(&bytes, heading, sizeof heading);
    ps_bytes_append(&bytes, exif.data, exif.size);
    ExifData *data = bytes.failed ? NULL : exif_data_new();
    if (!data)
        return NULL;
    /* With this option it would make up the tags that the standard asks for. */
    exif_data_unset_option(data, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(data, bytes.data, (unsigned)bytes.size);
    return data;
}

static void remove_tag(ExifContent *directory, ExifTag tag)
{
    ExifEntry *entry = exif_content_get_entry(directory, tag);
    if (entry)
        exif_content_remove_entry(directory, entry);
}

static void remove_outdated(ExifData *data)
{
    remove_tag(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    remove_tag(data->ifd[EXIF_IFD_0], EXIF_TAG_X_RESOLUTION);
    remove_tag(data->ifd[EXIF_IFD_0], EXIF_TAG_Y_RESOLUTION);
    remove_tag(data->ifd[EXIF_IFD_EXIF], EXIF_TAG_MAKER_NOTE);
    ExifContent *thumbnail = data->ifd[EXIF_IFD_1];
    while (thumbnail->count)
        exif_content_remove_entry(thumbnail, thumbnail->entries[0]);
    data->size = 0;
}

/* It goes after the start of the image, and after a JFIF segment. */
static void insert_segment(ps_bytes *jpeg, const uint8_t *body, size_t size)
{
    const uint8_t head[] = {0xff, 0xe1, (uint8_t)((size + 2) >> 8), (uint8_t)(size + 2)};
    const size_t before = jpeg->size;
    if (before < 6 || size + 2 > MAX_SEGMENT)
        return;
    const size_t at = jpeg->data[3] == 0xe0 ? 4 + (size_t)(jpeg->data[4] << 8 | jpeg->data[5]) : 2;
    if (at > before || !ps_bytes_extend(jpeg, sizeof head + size))
        return;
    memmove(jpeg->data + at + sizeof head + size, jpeg->data + at, before - at);
    memcpy(jpeg->data + at, head, sizeof head);
    memcpy(jpeg->data + at + sizeof head, body, size);
}

void ps_exif_insert(ps_bytes *jpeg, ps_span exif)
{
    ExifData *data = parse(exif);
    if (!data)
        return;
    unsigned char *body = NULL;
    unsigned size = 0;
    remove_outdated(data);
    exif_data_save_data(data, &body, &size);
    if (body)
        insert_segment(jpeg, body, size);
    jpeg->failed |= !body;
    free(body);
    exif_data_unref(data);
}

/* A number, or degrees, minutes and seconds; negative if its reference is this letter. */
static double gps_value(ExifData *data, int tag, int reference_tag, uint8_t negative)
{
    const ExifEntry *entry = exif_content_get_entry(data->ifd[EXIF_IFD_GPS], (ExifTag)tag),
                    *reference =
                        exif_content_get_entry(data->ifd[EXIF_IFD_GPS], (ExifTag)reference_tag);
    if (!entry || entry->format != EXIF_FORMAT_RATIONAL || entry->size < 8)
        return NAN;
    double value = 0, unit = 1;
    for (unsigned at = 0; at + 8 <= entry->size && at < 3 * 8; at += 8) {
        const ExifRational part =
            exif_get_rational(entry->data + at, exif_data_get_byte_order(data));
        /* Some cameras write 0/0 for no seconds, and all do for no fix. */
        value += at && !part.numerator ? 0 : unit * part.numerator / part.denominator;
        unit /= 60;
    }
    return !isfinite(value)                                               ? NAN
           : reference && reference->size && *reference->data == negative ? -value
                                                                          : value;
}

bool ps_exif_position(ps_span exif, double position[3])
{
    ExifData *data = parse(exif);
    if (!data)
        return false;
    position[0] = gps_value(data, EXIF_TAG_GPS_LATITUDE, EXIF_TAG_GPS_LATITUDE_REF, 'S');
    position[1] = gps_value(data, EXIF_TAG_GPS_LONGITUDE, EXIF_TAG_GPS_LONGITUDE_REF, 'W');
    position[2] = gps_value(data, EXIF_TAG_GPS_ALTITUDE, EXIF_TAG_GPS_ALTITUDE_REF, 1);
    exif_data_unref(data);
    return fabs(position[0]) <= 90 && fabs(position[1]) <= 180;
}

bool ps_exif_names_camera(const char *path)
{
    ExifData *data = exif_data_new_from_file(path);
    if (!data)
        return false;
    const bool named = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_MAKE) &&
                       exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_MODEL) &&
                       exif_content_get_entry(data->ifd[EXIF_IFD_EXIF], EXIF_TAG_FOCAL_LENGTH);
    exif_data_unref(data);
    return named;
}
