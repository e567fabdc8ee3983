/* The parts of a web page that stands alone: no scripts, and nothing fetched. A failure is left
 * in the page's bytes. */
#pragma once

#include "core/image.h"
#include "core/memory.h"

void ps_page_begin(ps_bytes *page, const char *title);

/* Ends the page, and writes it. */
int ps_page_save(ps_bytes *page, const char *path, ps_error *error);

/* An element whose content is escaped. */
void ps_page_element(ps_bytes *page, const char *tag, const char *format, ...) PS_PRINTF(3, 4);

typedef struct {
    const char *name; /* in the key, unless it is NULL */
    const ps_point *points;
    int count;
    enum { PS_SERIES_LINE, PS_SERIES_FILLED, PS_SERIES_DOTS } style;
} ps_series;

typedef struct {
    const char *title, *x_label, *y_label;
    ps_point low, high;
    bool log_x;
    float mark_x; /* a dashed line, unless it is NaN */
} ps_plot;

void ps_page_plot(ps_bytes *page, const ps_plot *plot, const ps_series *series, int count);

/* Square tiles in rows. Value (x, y) of tile i is values[i tile_step + (y side + x) pixel_step]. */
typedef struct {
    const float *values;
    int count, side, tile_step, pixel_step;
    int columns, zoom;
    int group; /* this many in a row stand together, with a wider gap after them; 0 is 1 */
    enum {
        PS_TILES_GREY,   /* as they are, from 0 to 255 */
        PS_TILES_SIGNED, /* each scaled by itself, with zero in the middle */
        PS_TILES_SHARED, /* all on one scale, from the least to the greatest */
    } scale;
} ps_tiles;

void ps_page_tiles(ps_bytes *page, const ps_tiles *tiles, const char *caption, ...) PS_PRINTF(3, 4);

/* Pairs of byte patches, one after the other, `across` in a row. */
void ps_page_pairs(ps_bytes *page, const uint8_t *patches, int count, int side, int across,
                   const char *caption);
