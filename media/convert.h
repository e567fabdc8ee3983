/* From a decoded frame of any format to upright, full-range grey or RGB; private to this folder. */
#ifndef PS_MEDIA_CONVERT_H
#define PS_MEDIA_CONVERT_H

#include <libavutil/frame.h>

#include "core/image.h"
#include "core/memory.h"

/* Zero-initialise it, and set `channels` to 1 or 3. */
typedef struct {
    int channels;
    struct SwsContext *scaler;
    int scaler_made_for[5];
    uint8_t *converted, *turned;
    size_t converted_capacity, turned_capacity;
} ps_converter;

/* `display` is a display matrix, or NULL. The image is valid until the next call. */
int ps_convert(ps_converter *converter, const AVFrame *frame, const int32_t *display,
               ps_image *image, ps_error *error);
void ps_converter_free(ps_converter *converter);

#endif
