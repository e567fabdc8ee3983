/* The grey of a colour, which the command and the library must agree on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* BT.601's weights are rounded as OpenCV rounds them, and add up to one, so that a grey stays
 * exactly what it is. */
enum { PS_LUMA_RED = 9798, PS_LUMA_GREEN = 19235, PS_LUMA_BLUE = 3735, PS_LUMA_ONE = 1 << 15 };

static inline uint8_t ps_luma(unsigned red, unsigned green, unsigned blue)
{
    return (uint8_t)((PS_LUMA_RED * red + PS_LUMA_GREEN * green + PS_LUMA_BLUE * blue +
                      PS_LUMA_ONE / 2) /
                     PS_LUMA_ONE);
}

/* The steps are in bytes: to the next pixel, and from red to green as from green to blue. */
static inline void ps_luma_row(uint8_t *restrict grey, const uint8_t *red, ptrdiff_t count,
                               ptrdiff_t pixel_step, ptrdiff_t channel_step)
{
    for (ptrdiff_t x = 0; x < count; x++, red += pixel_step)
        grey[x] = ps_luma(red[0], red[channel_step], red[2 * channel_step]);
}
