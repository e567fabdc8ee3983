/* Pictures for a page that must stand alone. */
#ifndef PS_MEDIA_PNG_H
#define PS_MEDIA_PNG_H

#include "core/image.h"
#include "core/memory.h"

/* Appends a grey picture as "data:image/png;base64,...". A failure is left in `out`. */
void ps_put_png_url(ps_bytes *out, const ps_image *image);

#endif
