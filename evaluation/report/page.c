#include "evaluation/report/page.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/file.h"
#include "core/text.h"
#include "media/still.h"

enum {
    PLOT_WIDTH = 520,
    PLOT_HEIGHT = 330,
    LEFT = 68,
    RIGHT = 500,
    TOP = 10,
    BOTTOM = 286,
    TILE_GAP = 2,
    TEXT_SIZE = 1024
};

static const char style[] =
    "body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;"
    "max-width:1140px;margin:2em auto;padding:0 1em}"
    "h1,h2,h3{line-height:1.2}h1,h2,h3,p,li,figcaption{overflow-wrap:anywhere}"
    "h2{margin-top:2em;padding-top:.6em;border-top:1px solid #d5dae1}"
    "table{display:block;overflow-x:auto;border-collapse:collapse;"
    "font-variant-numeric:tabular-nums}"
    "tr{border-bottom:1px solid #e4e8ed}th,td{padding:.3em .6em;text-align:right}"
    "td{white-space:nowrap}tr>:nth-child(-n+2){text-align:left;min-width:7em;"
    "white-space:normal;overflow-wrap:anywhere}"
    ".row{display:flex;flex-wrap:wrap;gap:1em 2em;align-items:flex-start;margin:1em 0}"
    "pre{padding:.6em .8em;background:#f1f3f6;white-space:pre-wrap;overflow-wrap:anywhere}"
    "figure{margin:0 0 1em;max-width:100%}"
    "figcaption{margin-top:.3em;font-size:13px;color:#566070;max-width:520px}"
    "img,svg{display:block;max-width:100%;height:auto}img{image-rendering:pixelated}"
    "svg text{font-size:12px;fill:#566070}"
    ".key{display:inline-block;width:1em;height:.3em;margin:0 .3em .2em .8em}"
    "@media(max-width:700px){h1{font-size:24px}h2{font-size:19px}svg "
    "text{font-size:16px}img{image-rendering:auto}"
    "figure tr>*,figure "
    "tr>:nth-child(-n+2){min-width:0;padding:.3em;font-size:11px;white-space:nowrap}"
    ".blocks tbody{display:block}.blocks tr:first-child{display:none}"
    ".blocks tr{display:grid;grid-template-columns:1fr 1fr;gap:0 1.2em;padding:.6em 0}"
    ".blocks td{display:flex;flex-wrap:wrap;justify-content:space-between;gap:0 "
    ".5em;padding:0;font-size:14px}"
    ".blocks "
    "td::before{content:attr(data-heading);color:#566070;font-weight:normal;white-space:nowrap}"
    ".blocks td:nth-child(-n+2){grid-column:1/-1;display:block;font-weight:bold}"
    ".blocks td:nth-child(-n+2)::before{margin-right:.5em}}";

/* Okabe and Ito's colours, which stay apart for the colour-blind. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};

void ps_page_begin(ps_bytes *page, const char *title)
{
    ps_bytes_puts(page, "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta "
                        "name=\"viewport\" content=\"width=device-width\">");
    ps_page_element(page, "title", "%s", title);
    ps_bytes_printf(page, "<style>%s</style>\n", style);
    ps_page_element(page, "h1", "%s", title);
}

int ps_page_save(ps_bytes *page, const char *path, ps_error *error)
{
    ps_bytes_puts(page, "</html>\n");
    return ps_file_save(path, page, error);
}

static void PS_PRINTF(3, 0)
    put_element(ps_bytes *page, const char *tag, const char *format, va_list arguments)
{
    char text[TEXT_SIZE];
    (void)vsnprintf(text, sizeof text, format, arguments);
    ps_bytes_printf(page, "<%s>", tag);
    ps_put_html_text(page, text);
    ps_bytes_printf(page, "</%s>\n", tag);
}

void ps_page_element(ps_bytes *page, const char *tag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_element(page, tag, format, arguments);
    va_end(arguments);
}

static double place_x(const ps_plot *plot, double x)
{
    const double share = plot->log_x ? log(fmax(x, plot->low.x) / plot->low.x) /
                                           log((double)plot->high.x / plot->low.x)
                                     : (x - plot->low.x) / (plot->high.x - plot->low.x);
    return LEFT + (RIGHT - LEFT) * ps_clampf((float)share, 0, 1);
}

static double place_y(const ps_plot *plot, double y)
{
    return BOTTOM - (BOTTOM - TOP) *
                        ps_clampf((float)(y - plot->low.y) / (plot->high.y - plot->low.y), 0, 1);
}

/* Tick `index` at round values from `low` on, or NaN past `high`. */
static double tick(double low, double high, bool logarithmic, int index)
{
    const double rough = fmax(high - low, 1e-30) / 6, power = pow(10, floor(log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    const double value =
        logarithmic ? low * pow(10, index) : (ceil(low / step - 1e-6) + index) * step + 0.0;
    return index < 12 && value <= high + 1e-4 * step ? value : NAN;
}

static void put_axes(ps_bytes *page, const ps_plot *plot)
{
    double value;
    for (int i = 0; !isnan(value = tick(plot->low.x, plot->high.x, plot->log_x, i)); i++)
        ps_bytes_printf(page,
                        "<path d=\"M%.1f %dV%d\" stroke=\"#e4e8ed\"/><text x=\"%.1f\" y=\"%d\" "
                        "text-anchor=\"middle\">%g</text>",
                        place_x(plot, value), TOP, BOTTOM, place_x(plot, value), BOTTOM + 18,
                        value);
    for (int i = 0; !isnan(value = tick(plot->low.y, plot->high.y, false, i)); i++)
        ps_bytes_printf(page,
                        "<path d=\"M%d %.1fH%d\" stroke=\"#e4e8ed\"/><text x=\"%d\" y=\"%.1f\" "
                        "text-anchor=\"end\">%g</text>",
                        LEFT, place_y(plot, value), RIGHT, LEFT - 6, place_y(plot, value) + 4,
                        value);
    ps_bytes_printf(
        page,
        "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text>"
        "<text transform=\"translate(14 %d)rotate(-90)\" text-anchor=\"middle\">%s</text>",
        (LEFT + RIGHT) / 2, PLOT_HEIGHT - 6, plot->x_label, (TOP + BOTTOM) / 2, plot->y_label);
    if (!isnan(plot->mark_x))
        ps_bytes_printf(page, "<path d=\"M%.1f %dV%d\" stroke=\"#1c2430\" stroke-dasharray=\"4\"/>",
                        place_x(plot, plot->mark_x), TOP, BOTTOM);
}

void ps_page_plot(ps_bytes *page, const ps_plot *plot, const ps_series *series, int count)
{
    ps_bytes_printf(page, "<figure><svg role=\"img\" width=\"%d\" viewBox=\"0 0 %d %d\">",
                    PLOT_WIDTH, PLOT_WIDTH, PLOT_HEIGHT);
    put_axes(page, plot);
    for (int s = 0; s < count; s++) {
        const char *colour = colours[s % PS_COUNT(colours)];
        const bool dots = series[s].style == PS_SERIES_DOTS || series[s].count == 1;
        ps_bytes_printf(page,
                        "<path stroke=\"%s\" stroke-width=\"%s\" stroke-linecap=\"round\" "
                        "fill=\"%s\" fill-opacity=\".25\" d=\"",
                        colour,
                        !dots                   ? "1.6"
                        : series[s].count > 100 ? "3.5"
                                                : "6",
                        series[s].style == PS_SERIES_FILLED ? colour : "none");
        for (const ps_point *p = series[s].points; p < series[s].points + series[s].count; p++)
            ps_bytes_printf(page, "%c%.1f %.1fh0", dots || p == series[s].points ? 'M' : 'L',
                            place_x(plot, p->x), place_y(plot, p->y));
        ps_bytes_puts(page, "\"/>");
    }
    ps_bytes_puts(page, "</svg><figcaption>");
    ps_put_html_text(page, plot->title);
    for (int s = 0; s < count; s++) {
        if (!series[s].name)
            continue;
        ps_bytes_printf(page,
                        " <span style=\"display:inline-block\"><span class=\"key\" "
                        "style=\"background:%s\"></span>",
                        colours[s % PS_COUNT(colours)]);
        ps_put_html_text(page, series[s].name);
        ps_bytes_puts(page, "</span>");
    }
    ps_bytes_puts(page, "</figcaption></figure>\n");
}

static float value_at(const ps_tiles *tiles, int tile, int pixel)
{
    return tiles->values[(size_t)tile * tiles->tile_step + (size_t)pixel * tiles->pixel_step];
}

/* The values that become black and white. */
static ps_point range_of(const ps_tiles *tiles, int first, int count)
{
    ps_point range = {INFINITY, -INFINITY};
    for (int tile = first; tile < first + count; tile++)
        for (int pixel = 0; pixel < tiles->side * tiles->side; pixel++)
            range = (ps_point){fminf(range.x, value_at(tiles, tile, pixel)),
                               fmaxf(range.y, value_at(tiles, tile, pixel))};
    const float reach = fmaxf(-range.x, range.y);
    return tiles->scale == PS_TILES_GREY     ? (ps_point){0, 255}
           : tiles->scale == PS_TILES_SIGNED ? (ps_point){-reach, reach}
                                             : range;
}

void ps_page_tiles(ps_bytes *page, const ps_tiles *tiles, const char *caption, ...)
{
    /* A gap as wide as a value would drown small tiles, so those are drawn at the size shown. */
    const bool small = tiles->side < 12 && tiles->zoom > TILE_GAP;
    const int size = small ? ((tiles->side + 1) * tiles->zoom - TILE_GAP) / tiles->side : 1;
    const int side = size * tiles->side, pitch = side + (small ? TILE_GAP : 1);
    const int columns = PS_MIN(tiles->columns, tiles->count);
    const int group = PS_MAX(tiles->group, 1), gap = group > 1 ? side / 6 + 1 : 0;
    const int width = (columns - 1) * pitch + (columns - 1) / group * gap + side;
    const int height = (tiles->count - 1) / columns * (pitch + gap) + side;
    uint8_t *pixels = ps_alloc((size_t)width, (size_t)height);
    if (!pixels) {
        page->failed = true;
        return;
    }
    memset(pixels, 255, (size_t)width * height);
    ps_point range = range_of(tiles, 0, tiles->count);
    for (int tile = 0; tile < tiles->count; tile++) {
        range = tiles->scale == PS_TILES_SIGNED ? range_of(tiles, tile, 1) : range;
        const int column = tile % columns;
        uint8_t *corner = pixels + (size_t)(tile / columns) * (pitch + gap) * width +
                          column * pitch + column / group * gap;
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side; x++) {
                const float value = value_at(tiles, tile, y / size * tiles->side + x / size);
                corner[y * width + x] = (uint8_t)ps_clampf(
                    255 * (value - range.x) / (range.y - range.x) + 0.5f, 0, 255);
            }
    }
    ps_bytes_printf(page, "<figure><img alt=\"\" width=\"%d\" src=\"",
                    small ? width : width * tiles->zoom);
    ps_put_png_url(page, &(ps_image){pixels, width, height, width});
    free(pixels);
    ps_bytes_puts(page, "\">");
    va_list arguments;
    va_start(arguments, caption);
    put_element(page, "figcaption", caption, arguments);
    va_end(arguments);
    ps_bytes_puts(page, "</figure>\n");
}

void ps_page_pairs(ps_bytes *page, const uint8_t *patches, int count, int side, int across,
                   const char *caption)
{
    const size_t size = (size_t)2 * count * side * side;
    float *values = ps_alloc(size, sizeof *values);
    page->failed |= !values;
    if (!values)
        return;
    for (size_t i = 0; i < size; i++)
        values[i] = patches[i];
    ps_page_tiles(page,
                  &(ps_tiles){values, 2 * count, side, side * side, 1, 2 * across,
                              PS_MAX(1, 56 / side), 2, PS_TILES_GREY},
                  "%s", caption);
    free(values);
}
