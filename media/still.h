/* Encodes pictures, which are grey unless they are named `rgb`. A failure is left in `out`. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

/* Appends an 8-bit BMP file. */
void ps_put_bmp(ps_bytes *out, const ps_image *image);

/* Appends any file in Base64. */
void ps_put_base64(ps_bytes *out, const ps_bytes *file);

/* Appends "data:image/png;base64,...", for a page that must stand alone. */
void ps_put_png_url(ps_bytes *out, const ps_image *image);

void ps_put_png(ps_bytes *out, const ps_image *rgb);
void ps_put_jpeg(ps_bytes *out, const ps_image *rgb);
/* Coarser, and reduced to at most `side` pixels each way. */
void ps_put_draft_jpeg(ps_bytes *out, const ps_image *rgb, int side);
void ps_put_jpeg_url(ps_bytes *out, const ps_image *rgb);
