/* From a decoded frame of any format to upright, opaque, full-range grey or RGB with square pixels;
 * private to this folder. */
#pragma once

#include <libavutil/frame.h>

#include "core/image.h"
#include "core/memory.h"
#include "media/levels.h"

/* Zero-initialise it, and set `channels` to 1 or 3. */
typedef struct {
    int channels;
    struct SwsContext *scaler, *stretcher;
    int scaler_made_for[5];
    uint8_t *converted, *reshaped[2];
    uint16_t *alpha;
    float *samples; /* a row each of red, green, blue and grey */
    ps_probe *probes;
    size_t converted_capacity, reshaped_capacity[2], alpha_capacity, samples_capacity;
} ps_converter;

/* How a frame is meant to be shown. */
typedef struct {
    const int32_t *display; /* a display matrix, or NULL */
    AVRational pixel_shape; /* width over height; 0 if it is not known */
    bool deinterlace;
    uint8_t background; /* behind what is transparent */
} ps_presentation;

/* Deep samples go through `levels`, which they update. The image is valid until the next call. */
int ps_convert(ps_converter *converter, const AVFrame *frame, const ps_presentation *shown,
               ps_levels *levels, ps_image *image, ps_error *error);
void ps_converter_free(ps_converter *converter);
