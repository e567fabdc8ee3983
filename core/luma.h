/* The grey of a colour, which the command and the library must agree on. */
#pragma once

#include <stdint.h>

/* For samples of up to 16 bits. BT.601's weights are rounded as OpenCV rounds them, and add up to
 * one, so that a grey stays exactly what it is. */
static inline uint16_t ps_luma(unsigned red, unsigned green, unsigned blue)
{
    return (uint16_t)((9798 * red + 19235 * green + 3735 * blue + (1 << 14)) >> 15);
}
