#include "media/canvas.h"

#include <stdbool.h>

/* Five bits a row, the highest on the left: 0 to 9, then A to Z. */
static const uint8_t glyphs[36][PS_GLYPH_HEIGHT] = {
    {14, 17, 17, 17, 17, 17, 14}, {4, 12, 4, 4, 4, 4, 14},      {14, 17, 1, 6, 8, 16, 31},
    {14, 17, 1, 6, 1, 17, 14},    {2, 6, 10, 18, 31, 2, 2},     {31, 16, 30, 1, 1, 17, 14},
    {14, 16, 16, 30, 17, 17, 14}, {31, 1, 2, 2, 4, 4, 4},       {14, 17, 17, 14, 17, 17, 14},
    {14, 17, 17, 15, 1, 1, 14},   {14, 17, 17, 31, 17, 17, 17}, {30, 17, 17, 30, 17, 17, 30},
    {14, 17, 16, 16, 16, 17, 14}, {30, 17, 17, 17, 17, 17, 30}, {31, 16, 16, 30, 16, 16, 31},
    {31, 16, 16, 30, 16, 16, 16}, {14, 17, 16, 19, 17, 17, 14}, {17, 17, 17, 31, 17, 17, 17},
    {14, 4, 4, 4, 4, 4, 14},      {1, 1, 1, 1, 1, 17, 14},      {17, 18, 20, 24, 20, 18, 17},
    {16, 16, 16, 16, 16, 16, 31}, {17, 27, 21, 21, 17, 17, 17}, {17, 25, 25, 21, 19, 19, 17},
    {14, 17, 17, 17, 17, 17, 14}, {30, 17, 17, 30, 16, 16, 16}, {14, 17, 17, 17, 21, 18, 13},
    {30, 17, 17, 30, 18, 17, 17}, {15, 16, 16, 14, 1, 1, 30},   {31, 4, 4, 4, 4, 4, 4},
    {17, 17, 17, 17, 17, 17, 14}, {17, 17, 17, 10, 10, 4, 4},   {17, 17, 17, 21, 21, 27, 17},
    {17, 17, 10, 4, 10, 17, 17},  {17, 17, 10, 4, 4, 4, 4},     {31, 1, 2, 4, 8, 16, 31},
};

static void blend(const ps_canvas *canvas, int x, int y, ps_ink ink, float coverage)
{
    if (coverage <= 0 || x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return;
    uint8_t *pixel = canvas->pixels + 3 * ((size_t)y * canvas->width + x);
    const int weight = (int)(256 * ink.opacity * PS_MIN(coverage, 1));
    for (int c = 0; c < 3; c++)
        pixel[c] = (uint8_t)((pixel[c] * (256 - weight) + ink.rgb[c] * weight) >> 8);
}

/* The pixel at or before a coordinate, held to one beyond the largest picture. */
static int pixel_at(float coordinate)
{
    return (int)(ps_clampf(coordinate, -1, PS_MAX_SIDE) + 1) - 1;
}

void ps_draw_line(const ps_canvas *canvas, ps_point from, ps_point to, float thickness, ps_ink ink)
{
    /* Step along the longer axis, as x. */
    const bool steep = fabsf(to.y - from.y) > fabsf(to.x - from.x);
    const ps_point a = steep ? (ps_point){from.y, from.x} : from,
                   b = steep ? (ps_point){to.y, to.x} : to;
    if (a.x == b.x)
        return;
    const float slope = (b.y - a.y) / (b.x - a.x),
                reach = (thickness * sqrtf(1 + slope * slope) + 1) / 2;
    for (int x = pixel_at(PS_MIN(a.x, b.x)) + 1; x <= pixel_at(PS_MAX(a.x, b.x)); x++) {
        const float middle = a.y + slope * ((float)x - a.x);
        for (int y = pixel_at(middle - reach) + 1; y <= pixel_at(middle + reach); y++)
            blend(canvas, steep ? y : x, steep ? x : y, ink, reach - fabsf((float)y - middle));
    }
}

void ps_draw_ring(const ps_canvas *canvas, ps_point centre, float radius, float thickness,
                  ps_ink ink)
{
    const float reach = (thickness + 1) / 2, outer = radius + reach;
    for (int y = pixel_at(centre.y - outer) + 1; y <= pixel_at(centre.y + outer); y++)
        for (int x = pixel_at(centre.x - outer) + 1; x <= pixel_at(centre.x + outer); x++) {
            const float dx = (float)x - centre.x, dy = (float)y - centre.y;
            blend(canvas, x, y, ink, reach - fabsf(sqrtf(dx * dx + dy * dy) - radius));
        }
}

void ps_draw_box(const ps_canvas *canvas, int left, int top, int width, int height, ps_ink ink)
{
    for (int y = top; y < top + height; y++)
        for (int x = left; x < left + width; x++)
            blend(canvas, x, y, ink, 1);
}

void ps_draw_text(const ps_canvas *canvas, int left, int top, int scale, const char *text,
                  ps_ink ink)
{
    for (; *text; text++, left += PS_GLYPH_WIDTH * scale) {
        const int glyph = *text >= '0' && *text <= '9'   ? *text - '0'
                          : *text >= 'A' && *text <= 'Z' ? *text - 'A' + 10
                                                         : -1;
        for (int row = 0; glyph >= 0 && row < PS_GLYPH_HEIGHT; row++)
            for (int column = 0; column < 5; column++)
                if (glyphs[glyph][row] >> (4 - column) & 1)
                    ps_draw_box(canvas, left + column * scale, top + row * scale, scale, scale,
                                ink);
    }
}
